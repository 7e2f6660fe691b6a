import inspect
import operator
import platform
import subprocess
import sys
import threading

import numpy as np
import pytest

from saliency_ros.compute.backend import MAX_CACHED_SIZES
from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.compute.kernel import Inline, Kernel, add
from saliency_ros.compute.memory import ImagePool


@Kernel
def _add_flat_index(y, start, stop, output):
    for x in range(start, stop):
        output[y, x] += y * output.shape[1] + x


@Kernel
def _count_elements(y, start, stop, total):
    for _ in range(start, stop):
        add(total, (0, 0), 1)


def test_cpu_run_with_threads_visits_each_element_once():
    backend, shape = CpuBackend(threads=3), (1001, 2000)
    output, total = backend.zeros(shape, np.int32), backend.zeros((1, 1), np.int32)
    backend.run(_add_flat_index, shape, output)
    backend.run(_count_elements, shape, total)
    assert np.array_equal(output.ravel(), np.arange(output.size))
    assert total[0, 0] == output.size


def test_buffer_pool_reuses_buffers_until_frame_size_is_evicted():
    backend = CpuBackend()

    def allocate_frame(side):
        backend.start_frame((side, side))
        return [
            backend.empty((side, 2)),
            backend.empty((side, 2)),
            backend.get_constant(np.eye, side),
        ]

    first = allocate_frame(1)
    assert first[0] is not first[1]
    for side in range(1, MAX_CACHED_SIZES + 1):
        allocate_frame(side)
    assert all(map(operator.is_, allocate_frame(1), first))
    for side in range(2, MAX_CACHED_SIZES + 2):
        allocate_frame(side)
    assert not any(map(operator.is_, allocate_frame(1), first))


def test_image_pool_reuses_memory_only_after_last_view_is_deleted():
    pool = ImagePool()
    corner = pool.acquire((40, 60))[:2, :2].T
    address = corner.ctypes.data
    assert not any(np.shares_memory(corner, pool.acquire((40, 60))) for _ in range(3))
    del corner
    images = [pool.acquire((40, 60)) for _ in range(3)]
    assert [image.ctypes.data for image in images].count(address) == 1


@pytest.mark.parametrize(
    ("threads", "cores", "expected_threads"), [(1, 1, 1), (2, 8, 1), (2, 2, 2)]
)
def test_run_concurrently_uses_second_thread_only_when_all_cores_are_used(
    threads, cores, expected_threads, monkeypatch
):
    monkeypatch.setattr("saliency_ros.compute.cpu.count_cores", lambda: cores)
    thread_ids = []
    CpuBackend(threads).run_concurrently(*[lambda: thread_ids.append(threading.get_ident())] * 2)
    assert (len(thread_ids), len(set(thread_ids))) == (2, expected_threads)


def test_cpu_empty_aligns_buffer_of_any_size_to_cache_line():
    for length in range(1, 20):
        buffer = CpuBackend().empty((length, 3), np.int16)
        assert (buffer.ctypes.data % 64, buffer.shape, buffer.dtype) == (0, (length, 3), np.int16)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="requires glibc's mallopt")
def test_configure_process_prevents_page_faults_on_repeated_frames(monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")  # As in a Dask worker.
    script = """
import numpy as np, resource
from saliency_ros import Pipeline
from saliency_ros.compute.process_settings import configure_process
configure_process(1)
pipeline, frame = Pipeline(model="sf", device="cpu"), np.zeros((1080, 1920, 3), np.uint8)
frame[300:700, 600:1200] = 200
for _ in range(2):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    assert all(pipeline(frame).regions for _ in range(10))
    messages = [bytearray(2160 * 3840 * 3) for _ in range(8)]  # A 4K frame with every output.
    del messages
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 500


_helper = Inline(lambda: 1)


def test_launcher_cache_name_changes_when_inline_helper_changes(monkeypatch):
    kernel = Kernel(lambda y, start, stop, output: _helper())

    def get_cache_name():
        return kernel.make_launcher(
            "def launch({arguments}): pass", lambda function: function
        ).__qualname__

    before = get_cache_name()
    assert get_cache_name() == before
    monkeypatch.setattr(_helper, "function", lambda: 2)
    assert get_cache_name() != before


def test_launcher_source_lookup_returns_kernel_source():
    launch = _add_flat_index.make_launcher(
        "\ndef launch({arguments}): pass", lambda function: function
    )
    assert inspect.getsource(launch) == inspect.getsource(_add_flat_index.function)


def test_compute_import_disables_onnx_runtime_telemetry_by_default(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    code = "import os, saliency_ros.compute; assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_host_function_recompiles_when_imported_dependency_changes(tmp_path):
    header = "from saliency_ros.compute.cpu import host_function\n"
    outer = "from inner import get_value\n@host_function\ndef double():\n    return 2 * get_value()"
    (tmp_path / "outer.py").write_text(header + outer)
    script = f"import sys; sys.path.append({str(tmp_path)!r}); import outer; print(outer.double())"
    for value in (1, 10):
        inner = f"@host_function\ndef get_value():\n    return {value}"
        (tmp_path / "inner.py").write_text(header + inner)
        assert int(subprocess.check_output([sys.executable, "-c", script])) == 2 * value
