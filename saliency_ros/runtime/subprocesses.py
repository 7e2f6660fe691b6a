"""Runs subprocesses, which are stopped when their block ends or the parent is interrupted."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from subprocess import DEVNULL, Popen, TimeoutExpired
from typing import Any, NamedTuple

from saliency_ros.errors import ChildError, SaliencyError
from saliency_ros.runtime.signals import exit_on_signals, ignore_signal, on_interrupt

LOG = logging.getLogger("saliency_ros")
STOP_TIMEOUT_S = 60.0
"""The time between the stop signal and SIGKILL."""
_SCRIPT = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as m; m.run_job(sys.argv[1])"


@contextmanager
def run_program(
    command: Sequence[str], *, stop_signal: int = signal.SIGTERM, **options: Any
) -> Iterator["Popen[bytes]"]:
    """Start `command`, and stop it with `stop_signal` when the block ends.

    `options` are passed to Popen.
    """
    process = Popen(command, stdin=DEVNULL, **options)

    def stop_in_handler() -> None:
        # The interrupted code may hold the lock of Popen.wait.
        if process.returncode is None:
            os.kill(process.pid, stop_signal)
            os.waitpid(process.pid, 0)

    with on_interrupt(stop_in_handler):
        try:
            yield process
        finally:
            stop_process(process, stop_signal)


def stop_process(process: "Popen[bytes]", stop_signal: int) -> int:
    """Send `stop_signal` to `process` and return its exit status; kill it after STOP_TIMEOUT_S."""
    process.send_signal(stop_signal)
    try:
        return process.wait(STOP_TIMEOUT_S)
    except TimeoutExpired:
        process.kill()
        return process.wait()


class _LogEntry(NamedTuple):
    level: int
    text: str


class Subprocess(NamedTuple):
    """A worker process and the parent's end of its pipe; see `run_in_subprocess`."""

    pipe: Connection
    process: "Popen[bytes]"

    def receive(self, on_poll: Callable[[], object] = lambda: None) -> Any:
        """Return the next message from the process, calling `on_poll` every 50 ms while waiting.

        Re-raise a SaliencyError from the process. Raise ChildError if it died.
        """
        while True:
            while not self.pipe.poll(0.05):
                on_poll()
            try:
                message = self.pipe.recv()
            except (EOFError, ConnectionError):
                status = self.process.wait()
                cause = f"({signal.strsignal(-status)})" if status < 0 else f"with status {status}"
                raise ChildError(f"its process died {cause}") from None
            if isinstance(message, SaliencyError):
                raise message
            if not isinstance(message, _LogEntry):
                return message
            LOG.log(*message)


@contextmanager
def run_in_subprocess(
    job: Callable[..., Any], *arguments: Any, **options: Any
) -> Iterator[Subprocess]:
    """Run `job(pipe, *arguments)` in a new interpreter, which sends its log and then the result.

    `options` are passed to `run_program`.
    """
    parent_pipe, child_pipe = Pipe()
    command = [sys.executable, "-c", _SCRIPT, str(child_pipe.fileno()), *sys.path]
    with parent_pipe, ExitStack() as stack:
        # The child inherits the signal mask, which blocks SIGINT until it has a handler.
        old_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            program = run_program(command, pass_fds=[child_pipe.fileno()], **options)
            process = stack.enter_context(program)
        finally:
            child_pipe.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, old_mask)
        with suppress(ConnectionError):  # `receive` reports that the process died.
            parent_pipe.send((LOG.getEffectiveLevel(), job, arguments))
        yield Subprocess(parent_pipe, process)


def run_job(descriptor: str) -> None:
    """Run the job of `run_in_subprocess`, received on the pipe with the file `descriptor`."""
    pipe = Connection(int(descriptor))
    os.set_inheritable(pipe.fileno(), False)

    class PipeHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            pipe.send(_LogEntry(record.levelno, record.getMessage()))

    LOG.addHandler(PipeHandler())
    # If SIGINT terminated the child first, the parent would report a crash.
    signal.signal(signal.SIGINT, ignore_signal)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    with exit_on_signals(signals=[signal.SIGTERM]), suppress(ConnectionError, EOFError):
        level, job, arguments = pipe.recv()
        LOG.setLevel(level)
        try:
            result = job(pipe, *arguments)
        except SaliencyError as error:
            result = error
        pipe.send(result)
