"""tools/find-python selects the interpreter for make's environment from the PATH."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A wrapper that runs this Python with a fake name, version and set of modules.
PROGRAM = """#!{bash}
exec {python} -I -S -c "
import sys, types
sys.executable, sys.version_info = '$0', (3, {minor})
for name in ('ensurepip', 'rclpy', 'rclpy.node'):
    sys.modules[name] = types.ModuleType(name) if name.split('.')[0] in {modules} else None
$2"
"""


@pytest.fixture
def find_python(tmp_path):
    """Return a function of programs in PATH order, which returns the selected index or stderr."""

    def run(*programs, ros=""):
        (tmp_path / "dirname").symlink_to(shutil.which("dirname"))
        bash, files = shutil.which("bash"), []
        for index, (name, minor, *modules) in enumerate(programs):
            file = tmp_path / str(index) / name
            file.parent.mkdir()
            text = PROGRAM.format(bash=bash, python=sys.executable, minor=minor, modules=modules)
            file.write_text(text if minor else f"#!{bash}\nexit 127\n")
            file.chmod(0o755)
            files.append(file)
        path = ":".join(map(str, [*(file.parent for file in files), tmp_path]))
        process = subprocess.run(
            [bash, ROOT / "tools/find-python"],
            env={"PATH": path, "ROS_DISTRO": ros},
            capture_output=True,
            text=True,
        )
        return process.stderr if process.returncode else files.index(Path(process.stdout.strip()))

    return run


def test_find_python_with_several_versions_prefers_project_version(find_python):
    programs = (("python3", 15), ("python3.12", 12), ("python3.14", 14))
    assert find_python(*((*program, "ensurepip") for program in programs)) == 2


def test_find_python_skips_failing_shim_and_python_without_venv(find_python):
    assert find_python(("python3.14", None), ("python3.13", 13), ("python3", 11, "ensurepip")) == 2


def test_find_python_with_sourced_ros_selects_python_with_rclpy(find_python):
    assert find_python(("python3", 14, "ensurepip"), ("python3", 10, "rclpy"), ros="humble") == 1


@pytest.mark.parametrize(
    ("ros", "expected"), [("", "Install Python 3.14"), ("jazzy", "can import rclpy")]
)
def test_find_python_without_usable_python_prints_remedy(find_python, ros, expected):
    assert expected in find_python(
        ("python3", 15, "ensurepip"), ("python3.9", 9, "ensurepip"), ros=ros
    )
