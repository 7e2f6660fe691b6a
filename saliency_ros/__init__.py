"""Class-agnostic object segmentation, 3D tracking and obstacle detection for robot cameras."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

from saliency_ros.errors import SaliencyError

if TYPE_CHECKING:
    from saliency_ros.core.camera import Camera
    from saliency_ros.core.result import Result
    from saliency_ros.pipeline import Pipeline

__all__ = ["Camera", "Pipeline", "Result", "SaliencyError"]

# colcon generates saliency_ros.msg in a directory outside the source tree.
__path__ = extend_path(__path__, __name__)


def __getattr__(name: str) -> Any:
    # Lazy, so that `saliency --help` and message imports skip Numba's half-second import.
    if name in __all__:
        return getattr(import_module("saliency_ros.pipeline"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
