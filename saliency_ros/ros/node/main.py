"""The entry point of a node's process: start-up, signal handling and shutdown."""

import logging
import signal
import sys
from contextlib import ExitStack
from pkgutil import resolve_name
from threading import Event
from typing import Any

from saliency_ros.compute.memory import configure_allocator
from saliency_ros.errors import SaliencyError, SettingError, format_error
from saliency_ros.runtime.signals import EXIT_SIGNALS, exit_now, ignore_signal, on_interrupt

SHUTDOWN_TIMEOUT_S = 2
"""Time that a stopping node gets to finish a frame or a model load."""
SPIN_TIMEOUT_S = 0.2
"""Python runs signal handlers only between two waits of the executor."""
STOP_REQUESTED = Event()
"""Set by a signal handler, so only ever poll it: waiting would take the handler's lock."""


class _RosLogHandler(logging.Handler):
    """Forwards the library's log records to a node's `logger`."""

    def __init__(self, logger: Any) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy allows only one severity per call site.
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))


def run_node(node_class: str) -> int:
    """Create `node_class` ("module:Class"), call its `start` and spin; return the exit status.

    The class is passed by name, so that a signal during its slow imports is handled too.
    """

    def request_stop(*_: Any) -> None:
        # ros2 launch repeats a terminal's Ctrl-C, which must not restart the shutdown timeout.
        for signum in EXIT_SIGNALS:
            signal.signal(signum, ignore_signal)
        STOP_REQUESTED.set()
        signal.alarm(SHUTDOWN_TIMEOUT_S)

    signal.signal(signal.SIGALRM, lambda *_: exit_now(0))
    for signum in EXIT_SIGNALS:
        signal.signal(signum, request_stop)
    configure_allocator()
    try:
        with ExitStack() as stack, on_interrupt(stack.close):
            executor = _start_node(node_class, stack)
            while not STOP_REQUESTED.is_set():
                executor.spin_once(timeout_sec=SPIN_TIMEOUT_S)
    except BaseException as error:
        if not STOP_REQUESTED.is_set():
            return _report_error(error)
    finally:
        for signum in (*EXIT_SIGNALS, signal.SIGALRM):
            signal.signal(signum, signal.SIG_IGN)
    return 0


def _start_node(node_class: str, stack: ExitStack) -> Any:
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions
    from rclpy.utilities import try_shutdown

    node_type = resolve_name(node_class)
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # rcl's text names a bad parameter file and its line.
        raise SettingError(format_error(error)) from error
    stack.callback(try_shutdown)
    node = node_type()
    stack.callback(node.destroy_node)
    logger, handler = logging.getLogger("saliency_ros"), _RosLogHandler(node.get_logger())
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    stack.callback(logger.removeHandler, handler)
    node.start()
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    return executor


def _report_error(error: BaseException) -> int:
    if isinstance(error, ModuleNotFoundError):
        print(f"error: {sys.executable} has no {error.name}; see docs/install.md", file=sys.stderr)
    elif isinstance(error, SaliencyError):
        print(f"error: {error}", file=sys.stderr)
    else:
        raise error
    return 1
