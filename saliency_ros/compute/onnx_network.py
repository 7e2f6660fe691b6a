"""Networks that read and write a back end's buffers in place."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from saliency_ros.compute.backend import Backend, Shape
from saliency_ros.compute.kernel import Buffer
from saliency_ros.compute.onnx_session import open_session
from saliency_ros.compute.weights import Weights
from saliency_ros.errors import DeviceError, WeightsError, format_error

Opened = TypeVar("Opened")


class Network:
    """One graph of a weights file, in the number format that suits the device."""

    def __init__(self, backend: Backend, weights: Weights, name: str) -> None:
        device = backend.network_device
        quantised = device == "cpu" and f"{name}.int8" in weights.graphs
        graph = f"{name}.int8" if quantised else f"{name}.float"
        self._session = open_session(
            weights.graphs[graph],
            device=device,
            threads=backend.threads,
            weights={tensor: weights.get_tensor(tensor) for tensor in weights.inputs[graph]},
            stream=backend.stream,
            engine_name=weights.digest if device == "tensorrt" else "",
        )
        self._memory = "cpu" if device == "cpu" else "cuda"
        self._binding = self._session.io_binding()
        self._bound: dict[str, Buffer] = {}
        self.inputs = [(port.name, tuple(port.shape)) for port in self._session.get_inputs()]
        self._outputs = [(port.name, tuple(port.shape)) for port in self._session.get_outputs()]

    def __call__(
        self,
        backend: Backend,
        *inputs: Buffer,
        shapes: Sequence[Shape] = (),
        concurrent_work: Callable[[], object] | None = None,
    ) -> list[Buffer]:
        """Return the outputs. `concurrent_work` is work that the back end may do while it waits.

        Where the graph leaves its sizes open, `shapes` gives those of its outputs.
        """
        outputs = [
            backend.empty(shapes[n] if shapes else own) for n, (_, own) in enumerate(self._outputs)
        ]
        input_ports = (self._binding.bind_input, self.inputs, inputs)
        for bind, ports, buffers in (
            input_ports,
            (self._binding.bind_output, self._outputs, outputs),
        ):
            for (name, own), buffer in zip(ports, buffers, strict=True):
                if self._bound.get(name) is buffer:
                    continue
                if not shapes and buffer.shape != own:
                    raise WeightsError(f"the network's {name} is {own}, not {buffer.shape}")
                kind = np.dtype(buffer.dtype).type
                bind(name, self._memory, 0, kind, buffer.shape, backend.get_address(buffer))
                self._bound[name] = buffer
        backend.flush()
        run = partial(self._session.run_with_iobinding, self._binding)
        if concurrent_work:
            backend.run_concurrently(run, concurrent_work)
        else:
            run()
        return outputs


def open_networks(kind: Callable[[Backend, Path], Opened], backend: Backend, path: Path) -> Opened:
    """Return the networks of a weights file, opened once for each back end."""
    key = (kind, path)
    if key not in backend.networks:
        backend.networks[key] = kind(backend, path)
    return backend.networks[key]


@contextmanager
def wrap_load_errors(path: Path) -> Iterator[None]:
    """Raise any error of the block, except DeviceError, as a WeightsError that names `path`."""
    try:
        yield
    except DeviceError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class.
        cause = format_error(error)
        raise WeightsError(f"{path}: its graphs and tensors do not load: {cause}") from error
