"""The requirements that setup.py declares, depending on the installed packages."""

import ctypes.util
import os
import runpy
import site
from pathlib import Path
from types import SimpleNamespace

import pytest
import setuptools

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run_setup(tmp_path, monkeypatch):
    def run(**versions):
        for name, version in versions.items():
            directory = tmp_path / f"{name}-{version}.dist-info"
            directory.mkdir()
            (directory / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        arguments = {}
        monkeypatch.delenv("SALIENCY_ONNXRUNTIME", raising=False)
        monkeypatch.setattr(site, "getsitepackages", lambda: [str(tmp_path)])
        monkeypatch.setattr(site, "ENABLE_USER_SITE", False)
        monkeypatch.setattr(setuptools, "setup", arguments.update)
        monkeypatch.chdir(ROOT)
        runpy.run_path("setup.py")
        return arguments

    return run


@pytest.fixture
def get_requirements(run_setup):
    def run(extra=None, **versions):
        arguments = run_setup(**versions)
        return arguments["install_requires"] + arguments["extras_require"].get(extra, [])

    return run


@pytest.mark.parametrize(
    ("installed", "capped"),
    [({}, False), ({"numpy": "1.21.5"}, True), ({"numpy": "2.3.5"}, False)],
)
def test_setup_with_numpy_1_installed_caps_numpy(get_requirements, installed, capped):
    (numpy,) = (name for name in get_requirements(**installed) if name.startswith("numpy"))
    assert numpy.endswith(",<2") == capped


@pytest.mark.parametrize("installed", [False, True])
def test_setup_requires_opencv_only_if_absent(get_requirements, tmp_path, installed):
    if installed:
        (tmp_path / "cv2.py").touch()
    assert installed + sum(name.startswith("opencv") for name in get_requirements()) == 1


@pytest.mark.parametrize("ros", ["", "jazzy"])
def test_setup_caps_opencv_at_4_only_with_ros(get_requirements, monkeypatch, ros):
    monkeypatch.setenv("ROS_DISTRO", ros)
    (opencv,) = (name for name in get_requirements() if name.startswith("opencv"))
    assert opencv.endswith(",<5") == bool(ros)


@pytest.mark.parametrize("extra", ["evaluate", "test"])
def test_setup_extras_list_pysodmetrics_dependencies_but_not_pysodmetrics(get_requirements, extra):
    names = set(get_requirements(extra))
    assert {"scikit-image", "scikit-learn"} <= names
    assert not any(name.startswith("pysodmetrics") for name in names)


@pytest.mark.parametrize("build", ["onnxruntime", "onnxruntime_gpu"])
def test_setup_with_onnx_runtime_installed_requires_only_that_build(get_requirements, build):
    names = [name.split(">")[0] for name in get_requirements(**{build: "1.23.0"})]
    assert [name for name in names if name.startswith("onnxruntime")] == [build.replace("_", "-")]


def test_setup_with_ubuntu_22_04_setuptools_packages_every_file(run_setup):
    """That version reads no [project] table, and its "**" matches only one directory level."""
    arguments = run_setup()
    assert "\n[project" not in (ROOT / "pyproject.toml").read_text()
    assert arguments["name"] == "saliency_ros"
    assert f"<version>{arguments['version']}<" in (ROOT / "package.xml").read_text()
    assert arguments["entry_points"]["console_scripts"][0].startswith("saliency =")
    packed = {
        file
        for name in arguments["packages"]
        for pattern in ("*.py", *arguments["package_data"][""])
        for file in ROOT.joinpath(*name.split(".")).glob(pattern.replace("**", "*"))
    }
    files = {file for file in ROOT.glob("saliency_ros/**/*.*") if "__pycache__" not in file.parts}
    assert not files - packed


@pytest.mark.parametrize("extra", ["cuda", "test"])
@pytest.mark.parametrize(
    ("machine", "runtime", "old_bindings"),
    [
        ("x86_64", None, False),
        ("aarch64", "libcudart.so.12", True),
        ("aarch64", None, True),
        ("aarch64", "libcudart.so.13", False),
    ],
)
def test_setup_cuda_extra_pins_numpy_and_bindings_for_numba_cuda(
    get_requirements, monkeypatch, extra, machine, runtime, old_bindings
):
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(machine=machine))
    monkeypatch.setattr(ctypes.util, "find_library", {"cudart": runtime}.get)
    names = get_requirements(extra)
    assert "numpy<2.5" in names
    assert ("cuda-bindings<13" in names) == old_bindings
    assert "numpy<2.5" not in get_requirements()
