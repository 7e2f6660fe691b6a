"""Reads a data set's calibration from JSON or YAML, with the checks that CameraInfo gets."""

import logging
import re
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import yaml

from saliency_ros.core.camera import Camera
from saliency_ros.errors import InputError, format_error
from saliency_ros.io.json_files import parse_json
from saliency_ros.ros.decoding.camera_info import decode_camera, list_calibration_warnings

LOG = logging.getLogger("saliency_ros")
MAX_FILE_BYTES = 1 << 20
_MAX_LIST_LENGTH = 16
# The names that ROS, OpenCV, Open3D, BOP and librealsense use, in lower case without separators.
_ALIASES = {
    "width": ("imagewidth", "w"),
    "height": ("imageheight", "h"),
    "cx": ("ppx",),
    "cy": ("ppy",),
    "k": ("cameramatrix", "intrinsicmatrix", "camk"),
    "d": ("distortion", "distortioncoefficients", "distortioncoeffs", "distcoeffs", "coeffs"),
    "r": ("rectificationmatrix",),
    "p": ("projectionmatrix",),
    "distortionmodel": ("model",),
}
_KEYS = {alias: key for key, aliases in _ALIASES.items() for alias in aliases}
_PINHOLE_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_FISHEYE_TERMS = ("k1", "k2", "k3", "k4")
_ROI_FIELDS = ("x_offset", "y_offset", "width", "height")
_BOOLEANS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


class Calibration(NamedTuple):
    """The content of a calibration file."""

    camera: Camera
    depth_unit: float | None
    """Metres per depth value, if the file states that."""


def find_calibration_file(directory: Path) -> Path | None:
    """Return camera.json in `directory`, or its one YAML file with a camera matrix, or None."""
    for name in ("camera.json", "camera.yaml", "camera.yml"):
        if (directory / name).exists():
            return directory / name
    paths = [
        path
        for path in sorted([*directory.glob("[!.]*.yaml"), *directory.glob("[!.]*.yml")])
        if b"camera_matrix" in _read_head(path)
    ]
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} are calibrations; name one camera.yaml")
    return paths[0] if paths else None


def read_calibration(path: Path) -> Calibration:
    """Return the calibration in the JSON or YAML file `path`, or raise InputError."""
    return _parse_calibration(path, _read_head(path))


def _read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


@lru_cache(maxsize=8)  # All frames usually share one file, whose warnings are logged once.
def _parse_calibration(path: Path, content: bytes) -> Calibration:
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        fields = _Fields(
            parse_json(path, content) if path.suffix == ".json" else _load_yaml(content)
        )
        info, rectified = _build_camera_info(fields), fields.pop_bool("rectified")
        width = (info.roi.width or info.width) // max(info.binning_x, 1)
        height = (info.roi.height or info.height) // max(info.binning_y, 1)
        camera = decode_camera(info, width, height, rectified=rectified)
        depth_scale = fields.pop_number("depthscale", 0)
        calibration = Calibration(camera, _to_depth_unit(depth_scale) if depth_scale else None)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: {format_error(error)}") from error
    for warning in list_calibration_warnings(info, camera, ""):
        LOG.warning("%s: %s", path, warning)
    if unknown := fields.list_unused("cameraname", "header"):
        LOG.warning("%s: ignoring unknown keys: %s", path, ", ".join(unknown[:10]))
    return calibration


def _load_yaml(content: bytes) -> Any:
    # OpenCV writes an invalid directive, and `ros2 topic echo` ends each message with "---".
    # BaseLoader ignores OpenCV's tags, and leaves 1e-05 to float(), which reads it as ROS does.
    return next(yaml.load_all(content.removeprefix(b"%YAML:1.0"), yaml.BaseLoader), None)


class _Fields:
    """The entries of a mapping by canonical key. Reading one removes it; errors are ValueError."""

    def __init__(self, document: Any) -> None:
        if not isinstance(document, dict):
            raise ValueError("expected a mapping with width, height, fx, fy, cx and cy")
        self._entries: dict[str, tuple[str, Any]] = {}
        for name, value in document.items():
            key = re.sub(r"[\W_]", "", name.lower())
            key = _KEYS.get(key, key)
            if value not in (None, "") and self._entries.setdefault(key, (name, value))[0] != name:
                raise ValueError(
                    f"{self._entries[key][0]} and {name} give the same value; keep one"
                )

    def pop(self, key: str, default: Any) -> Any:
        return self._entries.pop(key, (key, default))[1]

    def pop_bool(self, key: str) -> bool:
        if (text := str(self.pop(key, False)).strip().lower()) not in _BOOLEANS:
            raise ValueError(f"{key} must be true or false, not {text[:40]!r}")
        return _BOOLEANS[text]

    def pop_number(self, key: str, default: float | None = None) -> float:
        if values := self.pop_numbers(key, 1):
            return values[0]
        if default is None:
            raise ValueError(f"it must give width, height, fx, fy, cx and cy, but has no {key}")
        return default

    def pop_numbers(self, key: str, count: int | None = None) -> list[float]:
        """Return a scalar, list or matrix as a flat list, of `count` values unless it is empty."""
        name, value = self._entries.pop(key, (key, []))
        values: list[Any] = [value.get("data") if isinstance(value, dict) else value]
        for _ in "rows", "columns":
            lists = [item if isinstance(item, list) else [item] for item in values]
            values = [item for items in lists for item in items[: _MAX_LIST_LENGTH + 1]]
        try:
            numbers = [float(item) for item in values]
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{name} must be numeric: {format_error(error)[:80]}") from error
        if len(numbers) > _MAX_LIST_LENGTH or (count and len(numbers) not in (0, count)):
            raise ValueError(f"{name} must have {count or 'at most 14'} values, not {len(numbers)}")
        return numbers

    def list_unused(self, *ignored: str) -> list[str]:
        return [name[:40] for key, (name, _) in self._entries.items() if key not in ignored]


def _build_camera_info(fields: _Fields) -> SimpleNamespace:
    k, p = fields.pop_numbers("k", 9), fields.pop_numbers("p", 12)
    if k and k[6] and not k[2]:  # Open3D writes columns first.
        k = k[0::3] + k[1::3] + k[2::3]
    matrix = k or [0.0] * 9
    for name, index in (("fx", 0), ("fy", 4), ("cx", 2), ("cy", 5)):
        value = fields.pop_number(name, matrix[index] if k or p else None)
        if k and abs(value - k[index]) > 0.5:
            raise ValueError(f"{name} is {value:g}, but the camera matrix has {k[index]:g}")
        matrix[index] = value
    fisheye, model = fields.pop_bool("fisheye"), str(fields.pop("distortionmodel", "plumb_bob"))
    model = "equidistant" if fisheye else model
    names = _FISHEYE_TERMS if model == "equidistant" else _PINHOLE_TERMS
    distortion, terms = fields.pop_numbers("d"), [fields.pop_number(name, 0) for name in names]
    if any(terms) and any(distortion) and terms != (distortion + [0.0] * 8)[: len(terms)]:
        raise ValueError(f"the distortion list differs from {', '.join(names)}; keep one")
    roi = _Fields(fields.pop("roi", {}))
    return SimpleNamespace(
        width=_pop_size(fields, "width", minimum=1),
        height=_pop_size(fields, "height", minimum=1),
        distortion_model=model,
        k=matrix,
        d=terms if any(terms) else distortion,
        r=fields.pop_numbers("r", 9) or [0.0] * 9,
        p=p or [0.0] * 12,
        binning_x=_pop_size(fields, "binningx"),
        binning_y=_pop_size(fields, "binningy"),
        roi=SimpleNamespace(
            **{name: _pop_size(roi, name.replace("_", "")) for name in _ROI_FIELDS}
        ),
    )


def _pop_size(fields: _Fields, key: str, minimum: int = 0) -> int:
    """Return a pixel count, which is required if its `minimum` is not 0."""
    value = fields.pop_number(key, None if minimum else 0.0)
    if not (value.is_integer() and minimum <= value < 2**31):
        raise ValueError(f"{key} must be a whole number of at least {minimum}, not {value:g}")
    return int(value)


def _to_depth_unit(depth_scale: float) -> float:
    """Return metres per depth value. Only one of three conventions gives 0.05 mm to 1 cm."""
    # librealsense gives metres per value, BOP millimetres per value, and Open3D values per metre.
    for unit in (depth_scale, depth_scale / 1000, 1 / depth_scale):
        if 5e-5 <= unit <= 0.0101:
            return unit
    raise ValueError(f"depth_scale must be metres per value, such as 0.001, not {depth_scale:g}")
