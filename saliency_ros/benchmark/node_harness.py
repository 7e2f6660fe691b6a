"""Runs the installed nodes as subprocesses, and communicates with them over loopback DDS."""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar
from uuid import uuid4

import rclpy
from ament_index_python.packages import get_package_prefix, get_package_share_path
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Header

from saliency_ros.errors import SaliencyError
from saliency_ros.ros.message_types import IMAGE_TYPE, Message
from saliency_ros.ros.node.dds_profile import get_loopback_environment
from saliency_ros.ros.node.rclpy_messages import get_message_class
from saliency_ros.ros.output.topics import OUTPUT_TYPES
from saliency_ros.runtime.signals import on_interrupt
from saliency_ros.runtime.subprocesses import run_program, stop_process

DEFAULT_TIMEOUT_S = 60.0
START_TIMEOUT_S = 600.0
"""The first start compiles kernels, which is slow on a loaded machine."""
Value = TypeVar("Value")


class Process:
    """A subprocess that runs `command` with captured output, and is stopped when `stack` closes."""

    def __init__(self, stack: ExitStack, command: Sequence[str], **options: Any) -> None:
        self._log = log = stack.enter_context(TemporaryFile())  # noqa: SIM115
        # ros2 launch stops its nodes only at SIGINT.
        self.popen = stack.enter_context(
            run_program(command, stop_signal=signal.SIGINT, stdout=log, stderr=log, **options)
        )
        self.stopped = False

    @property
    def log(self) -> str:
        """The stdout and stderr so far."""
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def stop(self, stop_signal: int = signal.SIGINT) -> int:
        """Send `stop_signal`, and return the exit status."""
        self.stopped = True
        return stop_process(self.popen, stop_signal)


class NodeHarness:
    """A unique ROS namespace, with a listener node on a background thread. See `open_harness`."""

    def __init__(self, stack: ExitStack) -> None:
        config = get_package_share_path("saliency_ros") / "config"
        os.environ.update(get_loopback_environment(config))
        self.namespace = f"/run_{uuid4().hex[:8]}"
        self._stack = stack
        self._processes: list[Process] = []
        ros_stack = ExitStack()  # Separate from the processes, which handle signals themselves.
        stack.enter_context(on_interrupt(ros_stack.close))
        stack.enter_context(ros_stack)
        context = Context()
        context.init(args=[], initialize_logging=False)
        ros_stack.callback(context.try_shutdown)
        # Publishers belong to a node that never spins, so creating or destroying one is safe.
        self.listener, self.talker = (
            rclpy.create_node(
                name,
                context=context,
                namespace=self.namespace,
                enable_rosout=False,
                start_parameter_services=False,
            )
            for name in ("listener", "talker")
        )
        ros_stack.callback(self.listener.destroy_node)
        ros_stack.callback(self.talker.destroy_node)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(self.listener)
        self._done = threading.Event()
        thread = threading.Thread(target=self._spin, args=[executor])
        thread.start()
        ros_stack.callback(thread.join)
        ros_stack.callback(self._done.set)

    def run_program(self, command: Sequence[str], **options: Any) -> Process:
        """Start `command` with Popen `options`. It is stopped when the harness closes."""
        process = Process(self._stack, command, **options)
        self._processes.append(process)
        return process

    def start_node(
        self,
        executable: str,
        parameters: Mapping[str, Any] | None = None,
        arguments: Sequence[str] = (),
    ) -> Process:
        """Start the package's `executable` in the namespace, with extra ROS `arguments`."""
        path = Path(get_package_prefix("saliency_ros"), "lib", "saliency_ros", executable)
        command = [sys.executable, str(path), "--ros-args", *arguments]
        command += ["-r", f"__ns:={self.namespace}"]
        for name, value in (parameters or {}).items():
            if value not in ((), []):
                command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        return self.run_program(command)

    def start_saliency_node(
        self, parameters: Mapping[str, Any] | None = None, arguments: Sequence[str] = ()
    ) -> Process:
        """Start the saliency node as `start_node` does, and wait until it is active."""
        process = self.start_node("fusion_node", parameters, arguments)
        description = "the node to start"
        self.wait_until(lambda: "active; listening" in process.log, description, START_TIMEOUT_S)
        return process

    def create_publisher(
        self, topic: str, typename: str = IMAGE_TYPE, *, reliable: bool = True
    ) -> Any:
        """Return a publisher of `typename` on `topic`, once it has a subscriber."""
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=5, reliability=policy)
        publisher = self.talker.create_publisher(get_message_class(typename), topic, qos)
        self.wait_until(publisher.get_subscription_count, f"a subscriber on {topic}")
        return publisher

    def subscribe(
        self, output: str, callback: Callable[[Message], None], *, raw: bool = False
    ) -> None:
        """Call `callback` on the listener's thread with each message of the node's `output`.

        With `raw`, it receives the CDR bytes, which avoids the cost of deserialisation.
        """
        msg_type = get_message_class(OUTPUT_TYPES.get(output, IMAGE_TYPE))
        self.listener.create_subscription(msg_type, f"saliency/{output}", callback, 100, raw=raw)

    def make_header(self, frame_id: str = "camera") -> Message:
        """Return a header with `frame_id` and the current time."""
        return Header(stamp=self.talker.get_clock().now().to_msg(), frame_id=frame_id)

    def wait_until(
        self, predicate: Callable[[], Value], description: str, timeout: float = DEFAULT_TIMEOUT_S
    ) -> Value:
        """Poll `predicate`, and return its first true result.

        Raise SaliencyError, naming `description`, after `timeout` seconds; also if a process exits.
        """
        deadline = time.monotonic() + timeout
        while not (value := predicate()):
            self.check_processes()
            if time.monotonic() > deadline:
                logs = "".join(process.log for process in self._processes)
                raise SaliencyError(f"timed out waiting for {description}\n{logs}")
            time.sleep(0.02)
        return value

    def check_processes(self) -> None:
        """Raise SaliencyError if a process has exited without a call of `stop`."""
        for process in self._processes:
            if not process.stopped and process.popen.poll() is not None:
                status = process.popen.returncode
                raise SaliencyError(f"a node exited with status {status}:\n{process.log.strip()}")

    def _spin(self, executor: SingleThreadedExecutor) -> None:
        while not self._done.is_set():
            executor.spin_once(timeout_sec=0.1)


@contextmanager
def open_harness() -> Iterator[NodeHarness]:
    """Yield a `NodeHarness`, and stop its nodes and processes on exit."""
    with ExitStack() as stack:
        yield NodeHarness(stack)
