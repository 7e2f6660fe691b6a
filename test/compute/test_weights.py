import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest

from saliency_ros import Pipeline
from saliency_ros.compute.weights import MODELS_DIRECTORY, read_weights
from saliency_ros.errors import WeightsError

VALID_WEIGHTS = MODELS_DIRECTORY / "multilevel.npz"


def make_archive(**entries):
    file = io.BytesIO()
    np.savez(file, **entries)
    return file.getvalue()


def flip_middle_bit(content):
    index = len(content) // 2
    return content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :]


NEWER_MANIFEST = np.frombuffer(
    json.dumps({"format": "saliency-multilevel", "version": 2}).encode(), "u1"
)
CORRUPTIONS = {
    "No such file": None,
    "truncated or damaged": lambda content: content[: len(content) // 2],
    "truncated": lambda _: b"",
    "damaged": flip_middle_bit,
    "not a weights file": lambda _: (MODELS_DIRECTORY / "default.rules").read_bytes(),
    "not of multilevel weights": lambda _: make_archive(other=np.zeros(3)),
    "allow_pickle": lambda _: make_archive(manifest=np.array([print], object)),
    "version 2; this release reads": lambda _: make_archive(manifest=NEWER_MANIFEST),
}


@pytest.mark.parametrize("cause", CORRUPTIONS)
def test_invalid_weights_file_raises_error_with_path_and_cause(cause, tmp_path):
    path = tmp_path / "mine.npz"
    if CORRUPTIONS[cause]:
        path.write_bytes(CORRUPTIONS[cause](VALID_WEIGHTS.read_bytes()))
    with pytest.raises(WeightsError, match=f"{re.escape(str(path))}: .*{cause}"):
        Pipeline(model="multilevel", weights=path)


@pytest.mark.parametrize("field", ["tensors", "config"])
def test_weights_mixed_from_two_models_raise_weights_error(field, tmp_path):
    small, large = (
        read_weights(VALID_WEIGHTS),
        read_weights(MODELS_DIRECTORY / "multilevel-large.npz"),
    )
    replace(small, **{field: getattr(large, field)}).write(tmp_path / "mixed.npz")
    with pytest.raises(WeightsError, match=r"mixed\.npz: its graphs"):
        Pipeline(model="multilevel", weights=tmp_path / "mixed.npz")


def test_shipped_float_graphs_use_only_standard_float_operators():
    import onnx

    for name in ("multilevel", "multilevel-large"):
        graphs = read_weights(MODELS_DIRECTORY / f"{name}.npz").graphs
        for graph in ("coarse.float", "refine.float"):
            nodes = onnx.load_from_string(graphs[graph]).graph.node
            assert {node.domain for node in nodes} == {""}
            assert not [node for node in nodes if re.search("Integer|uantize", node.op_type)]


def test_shipped_model_files_total_at_most_40_mb():
    assert sum(path.stat().st_size for path in MODELS_DIRECTORY.iterdir()) <= 40_000_000
