import os
import subprocess
import sys

import pytest

SCRIPT = """
import logging
from numba.core import event
from saliency_ros import Pipeline
from saliency_ros.ros.node.warm_up import warm_up_pipeline
from skimage import data

logging.basicConfig(level=logging.INFO)
pipeline = Pipeline(model="ft", device="cpu")
with event.install_recorder("numba:run_pass") as passes:
    warm_up_pipeline(pipeline)
    assert pipeline(data.coffee(), 1.0).regions[0].id == 1
assert not passes.buffer
"""


def test_warm_up_compiles_in_subprocess_when_cache_is_cold(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for is_cold in (True, False):
        process = subprocess.run(
            [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr[-2000:]
        assert ("Compiling kernels" in process.stderr) == is_cold


CRASH = "*(volatile int *)0 = 1;"
DRIVERS = {
    "crashes as it loads": (f"__attribute__((constructor)) void f() {{ {CRASH} }}", "crashed"),
    "crashes as it starts": (f"int cuInit(int flags) {{ {CRASH} }}", "Segmentation fault"),
}


@pytest.mark.ros
@pytest.mark.parametrize("fault", DRIVERS)
def test_node_falls_back_to_cpu_when_gpu_driver_crashes(robot, tmp_path, monkeypatch, fault):
    source, cause = DRIVERS[fault]
    compile_command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compile_command, input=source, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    monkeypatch.chdir(tmp_path)  # For a core dump.
    node = robot.harness.start_saliency_node({"model": "mdc"})
    robot.subscribe("mask")
    assert any(robot.wait_for_output().data)
    assert "Using the CPU, not a GPU" in node.log
    assert cause in node.log
    result = robot.set_parameters(device="cuda")
    assert (result.successful, result.reason.count("cannot use the GPU")) == (False, 1)
    assert cause in result.reason
    assert any(robot.wait_for_output().data)
