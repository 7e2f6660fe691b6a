import subprocess
import sys
from pathlib import Path

import pytest

from saliency_ros.errors import InputError, SettingError
from saliency_ros.ros.parameters.parameter_file import read_parameter_file
from saliency_ros.ros.parameters.settings import NodeSettings

ROOT = Path(__file__).parents[3]


@pytest.fixture
def read_params(tmp_path):
    def read_params(text, *node):
        (tmp_path / "params.yaml").write_text(text)
        return read_parameter_file(tmp_path / "params.yaml", *node)

    return read_params


def test_shipped_file_lists_every_parameter_at_its_default():
    values = read_parameter_file(ROOT / "config" / "saliency.yaml")
    assert list(values) == list(NodeSettings.get_specs())
    assert NodeSettings(**values) == NodeSettings()


def test_shipped_file_and_docs_table_match_the_setting_specs():
    command = [sys.executable, ROOT / "tools" / "write_reference.py", "--check"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.stdout + process.stderr, process.returncode) == ("", 0)


@pytest.mark.parametrize(
    ("node", "threshold"),
    [((), 0.3), (("/",), 0.3), (("rear",), 0.8), (("/rear/left/",), 0.8), (("front", "eyes"), 0.6)],
)
def test_read_selects_sections_by_namespace_and_name(read_params, node, threshold, caplog):
    text = """
    /**: {ros__parameters: {threshold: 0.3, use_sim_time: true}}
    /rear/**: {ros__parameters: {threshold: 0.8}}
    front: {eyes: {ros__parameters: {threshold: 0.6}}}
    planner: {ros__parameters: {threads: 9, speed: 1}}
    """
    assert read_params(text, *node) == {"threshold": threshold}
    assert not caplog.text


def test_read_prefers_later_section_and_merges_repeated_one_into_first(read_params):
    text = """
    saliency: {ros__parameters: {threshold: 0.7}}
    /**: {ros__parameters: {threshold: 0.6, threads: 2}}
    saliency: {ros__parameters: {threads: 3, max_rate: 5}}
    """
    assert read_params(text) == {"threshold": 0.6, "threads": 2, "max_rate": 5}


def test_read_infers_value_types_as_rcl_does(read_params):
    text = "/**: {ros__parameters: {min_area: 1e-3, rectified: y, detectors: [], threads: 010}}"
    assert read_params(text) == {
        "min_area": 0.001,
        "rectified": True,
        "detectors": [],
        "threads": 8,
    }


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("", "sets nothing for the node /saliency"),
        ("/eyes: {ros__parameters: {max_rate: 5}}", "another namespace or name: /eyes"),
        ("{/**: {ros__parameters: {use_sim_time: y}}, a/saliency: {ros__parameters: {}}}", "a/sal"),
        ("/**: {ros__parameters: {robot: {radius: 0.5}}}", "sets nothing"),
        ("/**: {ros__parameters: {treshold: 0.5}}", "did you mean threshold"),
    ],
)
def test_read_warns_when_file_has_no_effect(read_params, caplog, text, expected_text):
    assert read_params(text) == {}
    assert expected_text in caplog.text


def test_read_does_not_warn_for_launch_generated_file(read_params, caplog):
    assert read_params("/saliency: {ros__parameters: {use_sim_time: true}}") == {}
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "error_type", "expected_text"),
    [
        ("threshold: 0.5", InputError, "line 1: a value must be under"),
        ("a: {", InputError, "cannot read"),
        ("!!python/name:os.getcwd", InputError, "a name is missing"),
        ("/**: {ros__parameters: {a: &x 1, b: *x}}", InputError, "no aliases"),
        ("/**:\n  ros__parameters:\n    weights:\n", InputError, "weights has no value"),
        ("/**: {ros__parameters: {threshold: 7.0}}", SettingError, "params.yaml: threshold"),
        ("/**: {ros__parameters: {threshold: []}}", SettingError, "must be of type float"),
        ("/**: {ros__parameters: {format_version: 2}}", SettingError, "format_version"),
    ],
)
def test_read_rejects_invalid_file(read_params, text, error_type, expected_text):
    with pytest.raises(error_type, match=expected_text):
        read_params(text)


@pytest.mark.parametrize("node", [("a b",), ("a//b",), ("1st",), ("", "a/b"), ("/**",)])
def test_read_rejects_invalid_node_name_or_namespace(read_params, node):
    with pytest.raises(SettingError, match="invalid node name"):
        read_params("", *node)


def test_settings_module_imports_no_heavy_dependency():
    code = "import sys, saliency_ros.ros.parameters.settings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "saliency_ros.core.settings" in loaded
    assert not {"numpy", "numba", "cv2", "rclpy"} & set(loaded)
