"""The saliency node: its life cycle, parameters and publishers."""

import logging
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile

from saliency_ros.compute.memory import trim_memory
from saliency_ros.compute.process_settings import configure_process
from saliency_ros.errors import SaliencyError
from saliency_ros.ros.input.frame_queue import EVERY_FRAME_QUEUE_SIZE
from saliency_ros.ros.node import rclpy_private
from saliency_ros.ros.node.camera_stream import CameraStream
from saliency_ros.ros.node.diagnostic_publisher import DiagnosticPublisher
from saliency_ros.ros.node.diagnostic_status import ERROR, WARN, Status, describe_devices
from saliency_ros.ros.node.parameters import declare_settings
from saliency_ros.ros.node.rclpy_messages import get_message_class, make_message
from saliency_ros.ros.node.rclpy_private import get_lifecycle_state
from saliency_ros.ros.node.warm_up import disable_gpu_if_faulty, warm_up_pipeline
from saliency_ros.ros.parameters.parameter_file import NODE_NAME
from saliency_ros.ros.parameters.settings import READ_ONLY_SETTINGS, NodeSettings
from saliency_ros.ros.processor import Processor

LOG = logging.getLogger("saliency_ros")
SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
DISCOVERY_PERIOD_S, DIAGNOSTICS_PERIOD_S = 0.2, 1.0
OUTPUT_QUEUE_SIZE = 5
FIND_QUEUE_SIZE = 1000
"""DDS discards a request that overflows the queue, with no reply. The default size is 10."""


class SaliencyNode(LifecycleNode):
    """Configuring loads the model and advertises the outputs; activating subscribes."""

    def __init__(self) -> None:
        super().__init__(NODE_NAME)
        self._settings = declare_settings(self, NodeSettings, read_only=READ_ONLY_SETTINGS)
        self._processor: Processor | None = None
        self._stream: CameraStream | None = None
        self._output_publishers: dict[str, Any] = {}
        self._start_error = ""
        self._diagnostics = DiagnosticPublisher(self)
        self._has_vision_msgs = find_spec("vision_msgs") is not None
        if not self._has_vision_msgs:
            self.get_logger().info("vision_msgs is not installed, so there are no ~/detections")
        service_type = get_message_class("saliency_ros/srv/Find")
        find_qos = QoSProfile(depth=FIND_QUEUE_SIZE)
        self.create_service(service_type, "~/find", self._on_find, qos_profile=find_qos)
        self.add_on_set_parameters_callback(self._on_parameters)
        steady_clock = rclpy_private.make_steady_clock()
        self.create_timer(DISCOVERY_PERIOD_S, self._update_subscriptions, clock=steady_clock)
        self.create_timer(DIAGNOSTICS_PERIOD_S, self._publish_diagnostics, clock=steady_clock)
        rclpy_private.reject_invalid_transitions(self)

    def start(self) -> None:
        """Become active if autostart is set, or raise SaliencyError."""
        if self._settings.autostart and (
            self.trigger_configure() != SUCCESS or self.trigger_activate() != SUCCESS
        ):
            raise SaliencyError(f"the node cannot start: {self._start_error}")

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Load the model."""
        try:
            self._install_processor(self._load_processor(self._settings))
        except Exception as error:
            return self._fail_transition(error)
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Start processing frames, with no tracks or depth from an earlier activation."""
        try:
            assert self._processor
            pipeline = self._processor.pipeline.new_stream()
            self._processor = Processor(self._settings, make_message, pipeline)
            self._stream = CameraStream(self, self._processor, self._output_publishers)
        except Exception as error:
            return self._fail_transition(error)
        LOG.info("active; listening on %s", self.resolve_topic_name("image"))
        return SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Unsubscribe from the inputs."""
        if self._stream:
            self._stream.close()
        self._stream, self._start_error = None, ""
        return SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Unload the model."""
        self.on_deactivate(state)
        self._advertise({})
        self._processor = None
        return SUCCESS

    on_shutdown = on_cleanup

    def _fail_transition(self, error: Exception) -> TransitionCallbackReturn:
        # rclpy would discard the exception without logging it.
        self._start_error = str(error)
        LOG.error("%s", error, exc_info=not isinstance(error, SaliencyError))
        return FAILURE

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        specs = NodeSettings.get_specs()
        changes = {item.name: item.value for item in parameters if item.name in specs}
        try:
            settings = replace(self._settings, **changes)
            if self._processor and settings != self._settings:
                self._apply_settings(self._processor, settings)
        except Exception as error:
            LOG.warning("rejected: %s", error, exc_info=not isinstance(error, SaliencyError))
            return SetParametersResult(successful=False, reason=str(error))
        self._settings = settings
        return SetParametersResult(successful=True)

    def _apply_settings(self, processor: Processor, settings: NodeSettings) -> None:
        """Apply `settings`. Steps that can fail run first, so a rejected change has no effect."""
        current = processor.settings
        if settings.list_reload_changes(current):
            self._install_processor(self._load_processor(settings))
            return
        if (settings.ignore_mask, settings.smoothing) != (current.ignore_mask, current.smoothing):
            # Both settings enable kernels that may not be loaded yet.
            warm_up_pipeline(processor.pipeline.new_stream(**settings.to_pipeline_kwargs()))
        processor.configure(settings)

    def _load_processor(self, settings: NodeSettings) -> Processor:
        """Return a new, warmed-up processor for `settings`, without changing the node's state."""
        LOG.info("loading %s", settings.model)
        with disable_gpu_if_faulty(settings.to_pipeline_kwargs()):
            processor = Processor(settings, make_message)
        warm_up_pipeline(processor.pipeline)
        LOG.info("loaded %s (%s)", settings.model, describe_devices(processor))
        return processor

    def _install_processor(self, processor: Processor) -> None:
        configure_process(processor.settings.thread_count)
        self._advertise(processor.topics)
        self._processor, self._start_error = processor, ""
        if self._stream:
            processor.assembler.copy_inputs_from(self._stream.processor.assembler)
            processor.requires_depth = self._stream.processor.requires_depth
            self._stream.processor = processor
        trim_memory()

    def _advertise(self, topics: dict[str, str]) -> None:
        for name in self._output_publishers.keys() - topics.keys():
            self.destroy_publisher(self._output_publishers.pop(name))
        queue_size = EVERY_FRAME_QUEUE_SIZE if self._settings.every_frame else OUTPUT_QUEUE_SIZE
        for name, typename in topics.items():
            is_installed = self._has_vision_msgs or "vision_msgs" not in typename
            if is_installed and name not in self._output_publishers:
                callbacks = rclpy_private.make_empty_callbacks()
                self._output_publishers[name] = self.create_publisher(
                    get_message_class(typename), f"~/{name}", queue_size, event_callbacks=callbacks
                )

    def _on_find(self, request: Any, response: Any) -> Any:
        try:
            if not self._stream:
                raise SaliencyError(f"not active: the node is {get_lifecycle_state(self)}")
            response.regions, response.success = self._stream.find_regions(request.image), True
        except Exception as error:  # A failed request must not terminate the node.
            response.message = str(error)
            LOG.warning("~/find failed: %s", error, exc_info=not isinstance(error, SaliencyError))
        return response

    def _update_subscriptions(self) -> None:
        if self._stream:
            self._stream.update_subscriptions()

    def _publish_diagnostics(self) -> None:
        if self._stream:
            statuses = self._stream.get_statuses()
        elif self._start_error:
            statuses = {"frames": Status(ERROR, "cannot start", self._start_error, {})}
        else:
            state = get_lifecycle_state(self)
            statuses = {"frames": Status(WARN, "not active", f"the node is {state}", {})}
        self._diagnostics.publish(statuses)
