"""Runs replays sequentially, in subprocesses or on a Dask cluster, isolating their failures."""

import logging
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from tqdm import tqdm

from saliency_ros.bags.replay.task import ReplayManifest, ReplayTask, find_finished_replay
from saliency_ros.errors import InputError, SaliencyError
from saliency_ros.runtime.subprocesses import Subprocess, run_in_subprocess

LOG = logging.getLogger("saliency_ros")
CONNECT_TIMEOUT_S = 10
_REPLAY_LOCK = threading.Lock()

_Result = ReplayManifest | str
"""A replay's manifest, or its error message."""
_Results = Generator[tuple[ReplayTask, _Result], None, None]
_OnProgress = Callable[[ReplayTask, int], None]
"""Called after each frame with the task and its bag's frame count."""


@dataclass(frozen=True)
class ReplayOutcome:
    """The result of one task: a `manifest`, or else an `error` message."""

    task: ReplayTask
    manifest: ReplayManifest | None = None
    error: str = ""
    was_cached: bool = False
    """Whether an earlier run had already completed the task."""


def replay_all(
    tasks: Sequence[ReplayTask], *, jobs: int = 1, scheduler: str = ""
) -> Iterator[ReplayOutcome]:
    """Run `tasks`, and yield each outcome in order of completion.

    `jobs` is the maximum number of local processes. `scheduler` is the address of a Dask scheduler,
    and takes precedence over `jobs`.
    """
    pending = []
    for task in tasks:
        try:
            manifest = find_finished_replay(task)
        except (SaliencyError, OSError) as error:
            yield ReplayOutcome(task, error=str(error))
            continue
        if manifest:
            yield ReplayOutcome(task, manifest, was_cached=True)
        else:
            pending.append(task)
    if not pending:
        return
    bars: dict[ReplayTask, Any] = {}

    def on_progress(task: ReplayTask, frame_count: int) -> None:
        if task not in bars:
            name = task.output_directory.name
            bars[task] = tqdm(None, name, frame_count, unit="frame", disable=None, leave=False)
        bars[task].update()

    if scheduler:
        results = _run_on_cluster(pending, scheduler)
    elif jobs > 1 and len(pending) > 1:
        results = _run_in_processes(pending, jobs, on_progress)
    else:
        results = ((task, _try_replay(task, on_progress)) for task in pending)
    disable = True if len(pending) == 1 and not scheduler else None
    total_bar = tqdm(None, "bags", len(pending), unit="bag", disable=disable, leave=False)
    with total_bar, closing(results):
        for task, result in results:
            total_bar.update()
            if task in bars:
                bars.pop(task).close()
            manifest, failure = (None, result) if isinstance(result, str) else (result, "")
            yield ReplayOutcome(task, manifest, failure)


def _try_replay(task: ReplayTask, on_progress: _OnProgress = lambda *_: None) -> _Result:
    from saliency_ros.bags.replay.run import replay_bag

    try:
        # A Dask worker may have several threads, but thread limits are process-wide.
        with _REPLAY_LOCK:
            return replay_bag(task, lambda frame_count, seconds: on_progress(task, frame_count))
    except SaliencyError as error:
        return str(error)
    except Exception as error:
        return f"{task.bag}: {type(error).__name__}: {error}"


def _run_in_processes(tasks: list[ReplayTask], jobs: int, on_progress: _OnProgress) -> _Results:
    """Run each task in its own process, since one crash would break a process pool."""
    queue = tasks[::-1]
    running: dict[Any, tuple[ReplayTask, Subprocess, ExitStack]] = {}
    with ExitStack() as stack:
        while queue or running:
            while queue and len(running) < jobs:
                task, context = queue.pop(), stack.enter_context(ExitStack())
                process = context.enter_context(run_in_subprocess(_run_worker, task))
                running[process.pipe] = task, process, context
            for pipe in wait(list(running)):
                task, process, context = running[pipe]
                try:
                    message = process.receive()
                except SaliencyError as error:
                    message = f"{task.bag}: {error}"
                if isinstance(message, int):
                    on_progress(task, message)
                else:
                    del running[pipe]
                    context.close()
                    yield task, message


def _run_worker(pipe: Connection, task: ReplayTask) -> _Result:
    return _try_replay(task, lambda _, frame_count: pipe.send(frame_count))


def _run_on_cluster(tasks: list[ReplayTask], scheduler: str) -> _Results:
    from distributed import Client, as_completed
    from distributed.comm.addressing import get_address_host_port

    try:
        get_address_host_port(scheduler)  # Client hangs on a malformed address.
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        if not client.nthreads():
            LOG.warning("%s has no workers yet; waiting for one", scheduler)
        futures = {
            client.submit(_try_replay, task.with_absolute_paths(), pure=False): task
            for task in tasks
        }
        for future in as_completed(futures, loop=client.loop):
            task = futures[future]
            try:
                result = future.result()
            except Exception as error:
                result = f"{task.bag}: the cluster failed: {type(error).__name__}: {error}"
            yield task, result
