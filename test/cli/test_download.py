"""`saliency download` and `HubModel`, with a small cache and a local server as the hub."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from saliency_ros.compute.hub import DETR, DINOV2, SAM2, SIGLIP2
from saliency_ros.errors import WeightsError


@pytest.fixture(autouse=True)
def hub_requests(tmp_path, monkeypatch):
    """Cache all models but DETR, and return the requests to a hub that drops each connection."""
    for model in (DINOV2, SIGLIP2, SAM2):
        name = f"models--{model.repository.replace('/', '--')}"
        snapshot = tmp_path / "cache" / name / "snapshots" / model.revision
        snapshot.mkdir(parents=True)
        for file in model.files:
            (snapshot / file).write_text(f"{model.repository} {file}")
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        yield requests
        server.shutdown()


def test_download_with_cached_models_fills_model_directory_offline(run_cli, tmp_path, hub_requests):
    status, output, _ = run_cli("download", "--out", tmp_path / "models")
    assert (status, len(output.splitlines()), hub_requests) == (0, 2, [])
    for model in (DINOV2, SIGLIP2):
        for name in model.files:
            path = model.locate(str(tmp_path / "models")) / name
            assert path.read_text() == f"{model.repository} {name}"
    with pytest.raises(WeightsError, match=r"lacks config\.json.*download labelling --out"):
        SAM2.locate(str(tmp_path / "models"))


def test_download_without_network_or_copy_fails_after_one_request(run_cli, hub_requests):
    status, _, error = run_cli("download", "labelling")
    assert (status, len(hub_requests)) == (2, 1)
    assert f"cannot download {DETR.repository}" in error
    assert "saliency download labelling --out DIRECTORY" in error


def test_download_replaces_changed_file_only_with_force(run_cli, tmp_path):
    argv = ("download", "large", "--out", tmp_path / "models")
    assert run_cli(*argv)[0] == run_cli(*argv)[0] == 0
    assert not (tmp_path / "models" / SIGLIP2.repository).exists()
    path = tmp_path / "models" / DINOV2.repository / "model.safetensors"
    path.write_text("fine-tuned")
    assert "pass --force" in run_cli(*argv)[2]
    assert path.read_text() == "fine-tuned"
    assert run_cli(*argv, "--force")[0] == 0
    assert path.read_text().startswith(DINOV2.repository)


def test_download_with_unknown_purpose_lists_choices(run_cli):
    assert "one of large, recognition, labelling; not 'all'" in run_cli("download", "all")[2]
