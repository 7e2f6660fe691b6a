"""Exits the process on SIGINT or SIGTERM, after running the registered clean-up functions.

No KeyboardInterrupt is raised: imports, finalisers and the compiler swallow it, convert it to
another exception or crash on it. Clean-up therefore uses `on_interrupt`, not stack unwinding.
"""

import multiprocessing.util
import os
import secrets
import shutil
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from io import TextIOWrapper
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, NoReturn

EXIT_SIGNALS = (signal.SIGINT, signal.SIGTERM)
EXIT_INTERRUPTED = 128 + signal.SIGINT
CLEANUP_TIMEOUT_S = 30
"""Kills the process if clean-up blocks on a lock that the interrupted code holds."""

_cleanups: list[Callable[[], object]] = []


@contextmanager
def on_interrupt(cleanup: Callable[[], object]) -> Iterator[None]:
    """Register `cleanup` with `exit_now`; it must be safe to call at any point of the block."""
    _cleanups.append(cleanup)
    try:
        yield
    finally:
        _cleanups.remove(cleanup)


@contextmanager
def temporary_directory(parent: Path | None = None, prefix: str = "saliency-") -> Iterator[Path]:
    """Yield a new private directory, which is removed when the block ends or on `exit_now`.

    Its name starts with `prefix`. It is created in `parent`, by default the system's temporary
    directory.
    """
    # A signal may come after the directory is created, but before its name is returned.
    prefix += secrets.token_hex(6)

    def remove_directories() -> None:
        for directory in Path(parent or gettempdir()).glob(f"{prefix}*"):
            shutil.rmtree(directory, ignore_errors=True)

    with on_interrupt(remove_directories), TemporaryDirectory(prefix=prefix, dir=parent) as name:
        yield Path(name)


@contextmanager
def exit_on_signals(message: str = "", signals: Sequence[int] = EXIT_SIGNALS) -> Iterator[None]:
    """Within the block, each of `signals` calls `exit_now(EXIT_INTERRUPTED, message)`."""
    owner_pid = os.getpid()
    if isinstance(sys.stdout, TextIOWrapper):  # `exit_now` does not flush.
        sys.stdout.reconfigure(line_buffering=True)

    def handle_signal(*_: Any) -> None:
        if os.getpid() == owner_pid:  # A forked worker is terminated by its parent.
            exit_now(EXIT_INTERRUPTED, message)

    with ExitStack() as stack:
        for signum in signals:
            # A shell starts background jobs with SIGINT ignored; keep that.
            if (signum, signal.getsignal(signum)) != (signal.SIGINT, signal.SIG_IGN):
                stack.callback(signal.signal, signum, signal.signal(signum, handle_signal))
        yield


def ignore_signal(*_: Any) -> None:
    """Handle a signal by doing nothing. Unlike SIG_IGN, this is not inherited across exec."""


def exit_now(status: int, message: str = "") -> NoReturn:
    """Terminate child processes, run the clean-ups in reverse order, and exit with `status`.

    A non-empty `message` is written to stderr.
    """
    for signum in (*EXIT_SIGNALS, signal.SIGCHLD):
        signal.signal(signum, ignore_signal)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(CLEANUP_TIMEOUT_S)
    # The exit finalisers of multiprocessing remove its sockets and semaphores.
    finalise = multiprocessing.util._run_finalizers  # type: ignore[attr-defined]
    for cleanup in (_terminate_children, *reversed(_cleanups), finalise):
        with suppress(Exception):
            cleanup()
    with suppress(OSError):
        if message:  # On a terminal, a progress bar may occupy the current line.
            os.write(2, b"\n" * os.isatty(2) + f"{message}\n".encode())
    os._exit(status)


def _terminate_children() -> None:
    children = multiprocessing.active_children()
    for child in children:
        child.terminate()
    for child in children:
        child.join()
