"""Tests of the CUDA back end that need no GPU."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from runpy import run_path

import numba
import numpy as np
import pytest

from saliency_ros import Camera, Pipeline
from saliency_ros.compute import kernel as kernels
from saliency_ros.compute.backend import Backend
from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.compute.kernel import Kernel

SCRIPT = Path(__file__).with_name("launches.py")
HELPERS = run_path(str(SCRIPT))
FLOAT64 = re.compile(r"\.f64\b")


@pytest.fixture(scope="module")
def launches():
    return HELPERS["record_launches"]()


def compile_ptx(kernel, arguments, capability):
    from numba import cuda

    from saliency_ros.compute.cuda import make_grid_function

    signature = tuple(numba.typeof(argument) for argument in (1, 1, 1, *arguments))
    return cuda.compile_ptx(make_grid_function(kernel), signature, cc=capability)[0]


def test_recorded_launches_include_every_kernel(launches):
    assert {kernel.name for kernel, *_ in launches} == HELPERS["list_kernel_names"]()


@pytest.mark.parametrize("capability", [(8, 7), (9, 0)])
def test_kernels_compiled_to_ptx_contain_no_float64(launches, capability):
    float64_kernels = []
    for kernel, _, arguments, _ in launches:
        code = compile_ptx(kernel, arguments, capability)
        assert ".target sm_{}{}".format(*capability) in code
        float64_kernels += [kernel.name] * bool(FLOAT64.search(code))
    assert not float64_kernels


def test_float64_check_detects_implicit_promotion():
    @Kernel
    def scale_by_column(y, start, stop, output):
        output[y, start] = output[y, start] * start + 0.1

    assert FLOAT64.search(compile_ptx(scale_by_column, [np.zeros((1, 1), np.float32)], (8, 7)))


@pytest.mark.parametrize("check", ["kernels", "frames"])
def test_cuda_backend_in_simulator_matches_cpu(check):
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    process = subprocess.run(
        [sys.executable, SCRIPT, check], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr[-3000:]


class TracedArray:
    """An array wrapper that records which spans read and write each element."""

    span = None

    def __init__(self, array):
        self.array, self.shape = array, array.shape
        self.accessors, self.writers, self.values = (defaultdict(set) for _ in range(3))
        self.read_indices = set()

    def _record_access(self, index):
        key = tuple(map(int, index if isinstance(index, tuple) else (index,)))
        assert all(0 <= i < n for i, n in zip(key, self.shape, strict=True)), "out of bounds"
        self.accessors[key].add(TracedArray.span)
        return key

    def __getitem__(self, index):
        self.read_indices.add(key := self._record_access(index))
        return self.array[key]

    def __setitem__(self, index, value):
        key = self._record_access(index)
        self.array[key] = value
        self.writers[key].add(TracedArray.span)
        self.values[key].add(self.array[key])

    def has_race(self):
        shared_keys = (key for key in self.writers if len(self.accessors[key]) > 1)
        return any(key in self.read_indices or len(self.values[key]) > 1 for key in shared_keys)


def has_race(kernel, extent, arguments):
    traced = [TracedArray(a.copy()) if isinstance(a, np.ndarray) else a for a in arguments]
    for row, column in np.ndindex(extent):
        TracedArray.span = (row, column)
        kernel.function(row, column, column + 1, *traced)
    return any(array.has_race() for array in traced if isinstance(array, TracedArray))


def test_kernels_with_one_column_spans_have_no_race_or_out_of_bounds_access(launches, monkeypatch):
    # Trace an atomic addition as a read: it conflicts only with a plain write.
    monkeypatch.setattr(kernels.add, "function", lambda totals, index, _: totals[index])
    assert not [
        kernel.name for kernel, extent, before, _ in launches if has_race(kernel, extent, before)
    ]


def test_race_check_detects_dependency_between_spans():
    @Kernel
    def accumulate_row(y, start, stop, values):
        values[y, start + 1] += values[y, start]

    assert has_race(accumulate_row, (1, 3), [np.ones((1, 4))])


@pytest.mark.parametrize(
    ("model", "min_launches"), [("ds", 20), ("rules", 20), ("multilevel", 20), ("objects", 12)]
)
def test_pipeline_repeats_launch_sequence_for_frames_of_equal_size(
    model, min_launches, real_images, monkeypatch
):
    pipeline, queues = Pipeline(model=model, device="cpu"), []
    original_run = CpuBackend.run

    def record_run(backend, kernel, extent, *arguments):
        queues[-1].append((kernel, extent, [a if isinstance(a, int) else id(a) for a in arguments]))
        original_run(backend, kernel, extent, *arguments)

    def upload_to_pool(backend, array):
        buffer = backend.empty(array.shape, array.dtype)
        buffer[...] = array
        return buffer

    monkeypatch.setattr(CpuBackend, "run", record_run)
    monkeypatch.setattr(CpuBackend, "upload", upload_to_pool)
    monkeypatch.setattr(CpuBackend, "allocate_result", Backend.allocate_result)
    for stamp, image in enumerate(real_images):
        queues.append([])
        depth = 1 + image[:300, :400, 0] / 500
        pipeline(image[:300, :400], stamp, depth=depth, camera=Camera(400, 300, 400, 400, 200, 150))
    assert len(queues[1]) > min_launches
    assert queues[1] == queues[2] == queues[3]
