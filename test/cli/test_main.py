import subprocess
import sys
from pathlib import Path

import pytest

from saliency_ros.cli.main import build_parser
from saliency_ros.cli.options import get_explicit_settings
from saliency_ros.core.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"
COMMANDS = ("detect", "replay", "compare", "evaluate", "bench")


def parse_detect(*argv):
    return build_parser().parse_args(["detect", "x.jpg", "--out", "out", *argv])


def test_build_parser_imports_no_heavy_library():
    code = "import sys, saliency_ros.cli.main as m; m.build_parser(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "saliency_ros.cli.bench" in loaded
    assert not {"numpy", "cv2", "numba", "onnxruntime", "rosbags", "tqdm", "yaml"} & set(loaded)


@pytest.mark.parametrize("command", COMMANDS)
def test_command_with_help_prints_usage(command, run_cli, capsys):
    with pytest.raises(SystemExit, match="0"):
        run_cli(command, "--help")
    assert f"usage: saliency {command}" in capsys.readouterr().out


def test_get_explicit_settings_parses_an_option_for_every_setting():
    for name, spec in Settings.get_specs().items():
        option, value = f"--{name.replace('_', '-')}", spec.default
        if isinstance(value, bool):
            argv, value = [option], True
        elif isinstance(value, tuple):
            argv, value = [option, *spec.choices], spec.choices
        else:
            argv = [option, str(value)]
        assert get_explicit_settings(parse_detect(*argv)) == {name: value}


@pytest.mark.parametrize("argv", [["mbs", "mdc"], ["mbs,mdc"], ["mbs,", "mdc"], ["mbs, mdc"]])
def test_list_option_with_spaces_or_commas_gives_same_value(argv):
    assert get_explicit_settings(parse_detect("--detectors", *argv)) == {
        "detectors": ("mbs", "mdc")
    }


def test_main_with_missing_module_names_its_extra(run_cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "distributed", None)
    (tmp_path / "a.mcap").touch()
    argv = (tmp_path / "a.mcap", "--out", tmp_path, "--scheduler", "tcp://127.0.0.1:1")
    status, _, errors = run_cli("replay", *argv)
    assert status == 2
    assert "pip install '.[dask]'" in errors


@pytest.mark.parametrize("module", ["py_sod_metrics", "sklearn", "skimage.measure"])
def test_main_with_missing_metrics_module_prints_both_install_commands(
    run_cli, monkeypatch, module
):
    def run(_):
        raise ModuleNotFoundError(name=module)

    monkeypatch.setattr("saliency_ros.cli.evaluate.run", run)
    status, _, errors = run_cli("evaluate", "dataset")
    assert status == 2
    assert "pip install '.[evaluate]' && pip install --no-deps pysodmetrics" in errors


@pytest.mark.parametrize("command", COMMANDS)
def test_docs_list_every_command_specific_option(command, run_cli, capsys):
    with pytest.raises(SystemExit):
        run_cli(command, "--help")
    section = capsys.readouterr().out.partition("\noptions:")[2].partition("\nsettings:")[0]
    options = {line.split()[0] for line in section.splitlines() if line.startswith("  --")}
    page = "replay.md" if command in ("replay", "compare") else "command-line.md"
    text = (DOCS / page).read_text(encoding="utf-8")
    assert options
    assert not [option for option in options if f"`{option}" not in text]
