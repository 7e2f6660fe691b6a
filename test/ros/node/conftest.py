import time
from array import array
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest

from saliency_ros.ros.message_types import get_stamp
from saliency_ros.ros.node.rclpy_messages import get_message_class, make_message
from saliency_ros.ros.output.messages_2d import MessageBuilder


class FakeRobot:
    """A camera that views a red board at 2 m, and a client of the node, over real DDS."""

    def __init__(self, harness):
        self.harness = harness
        self.received = defaultdict(list)
        self.statuses = {}
        self._publishers = {}
        message_class = get_message_class("diagnostic_msgs/msg/DiagnosticArray")
        harness.listener.create_subscription(
            message_class, "/diagnostics", self._on_diagnostics, 20
        )

    def _on_diagnostics(self, message):
        for status in message.status:
            node, _, name = status.name.partition(": ")
            if f"/{node}" == f"{self.harness.namespace}/saliency":
                self.statuses[name] = status

    def wait_for_status(self, name, text, action=lambda: None):
        """Call `action` until the message of the status `name` contains `text`; return that."""
        self.statuses.pop(name, None)

        def find_status():
            action()
            status = self.statuses.get(name)
            return status if status and text in status.message else None

        return self.harness.wait_until(find_status, f"a status containing {text!r}")

    def get_frame_stats(self):
        """Return the values of a `frames` status that was published after this call."""
        self.wait_for_status("frames", "")
        return {item.key: item.value for item in self.wait_for_status("frames", "").values}

    def subscribe(self, *outputs):
        for output in outputs:
            self.harness.subscribe(output, self.received[output].append)

    def get_stamps(self, output):
        return [
            get_stamp(message.markers[0] if output == "markers" else message)
            for message in self.received[output]
        ]

    def make_rgb(self, width=320, height=240):
        rgb = np.random.default_rng(0).integers(118, 124, (height, width, 3), np.uint8)
        rgb[height * 3 // 8 : height * 11 // 16, width * 35 // 64 : width * 47 // 64] = 220, 30, 30
        return rgb

    def make_image(self, rgb=None, *, stamp=None, **fields):
        header = self.harness.make_header()
        if stamp is not None:
            header.stamp.sec, header.stamp.nanosec = divmod(round(stamp * 1e9), 10**9)
        message = MessageBuilder(make_message, header).build_image(
            self.make_rgb() if rgb is None else rgb
        )
        for name, value in fields.items():
            setattr(message, name, value)
        return message

    def make_depth(self, **fields):
        millimetres = np.where(self.make_rgb()[..., 0] > 200, 2000, 4000).astype("<u2")
        data = array("B", millimetres.tobytes())
        return self.make_image(encoding="16UC1", step=640, data=data, **fields)

    def make_camera_info(self):
        k = [300.0, 0.0, 159.5, 0.0, 300.0, 119.5, 0.0, 0.0, 1.0]
        return make_message("sensor_msgs/msg/CameraInfo", width=320, height=240, k=k)

    def publish(self, topic, message, **qos):
        if topic not in self._publishers:
            typename = f"sensor_msgs/msg/{type(message).__name__}"
            self._publishers[topic] = self.harness.create_publisher(topic, typename, **qos)
        self._publishers[topic].publish(message)
        return message

    def remove_publisher(self, topic):
        self.harness.talker.destroy_publisher(self._publishers.pop(topic))

    def wait_for_output(self, output="mask", make_input=None, topic="image", **qos):
        """Publish new inputs until one gives an `output`, since discovery may be incomplete."""
        sent_stamps = []

        def find_outputs():
            sent_stamps.append(
                get_stamp(self.publish(topic, (make_input or self.make_image)(), **qos))
            )
            time.sleep(0.05)
            return [
                index for index, stamp in enumerate(self.get_stamps(output)) if stamp in sent_stamps
            ]

        return self.received[output][
            self.harness.wait_until(find_outputs, f"a message on {output}")[0]
        ]

    def process_once(self, message, output="mask"):
        """Publish one image `message`, and return its `output`."""
        start_index = len(self.received[output])
        stamp = get_stamp(self.publish("image", message))
        self.harness.wait_until(
            lambda: stamp in self.get_stamps(output)[start_index:], f"a message on {output}"
        )
        return self.received[output][self.get_stamps(output).index(stamp, start_index)]

    def call_service(self, service, typename, **fields):
        service_class = get_message_class(typename)
        client = self.harness.listener.create_client(service_class, f"saliency/{service}")
        self.harness.wait_until(client.service_is_ready, service)
        future = client.call_async(service_class.Request(**fields))
        self.harness.wait_until(future.done, f"a reply from {service}", 600)
        return future.result()

    def set_parameters(self, **values):
        from rclpy.parameter import Parameter

        changes = [
            Parameter(name, value=value).to_parameter_msg() for name, value in values.items()
        ]
        typename = "rcl_interfaces/srv/SetParametersAtomically"
        return self.call_service("set_parameters_atomically", typename, parameters=changes).result

    def get_parameters(self, *names):
        from rclpy.parameter import Parameter

        values = self.call_service(
            "get_parameters", "rcl_interfaces/srv/GetParameters", names=names
        ).values
        make_parameter = partial(make_message, "rcl_interfaces/msg/Parameter")
        return [Parameter.from_parameter_msg(make_parameter(value=item)).value for item in values]


@pytest.fixture
def make_robot():
    """A factory of FakeRobots, each in a separate namespace."""
    pytest.importorskip("rclpy")
    pytest.importorskip("saliency_ros.msg", reason="the package is not built; run make test")
    from saliency_ros.benchmark.node_harness import open_harness

    with ExitStack() as stack:
        yield lambda: FakeRobot(stack.enter_context(open_harness()))


@pytest.fixture
def robot(make_robot):
    return make_robot()
