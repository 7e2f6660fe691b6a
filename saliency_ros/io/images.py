"""Reading and writing of image and saliency map files."""

import re
from pathlib import Path

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.settings import MAX_PIXELS
from saliency_ros.errors import InputError
from saliency_ros.imaging import bit_depth
from saliency_ros.imaging.bit_depth import convert_uint16_image
from saliency_ros.io.alpha import MIN_OPAQUE_ALPHA, flatten_alpha, read_rgba

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif")
IMAGE_SUFFIXES = frozenset(
    (*JPEG_SUFFIXES, ".png", ".bmp", ".tif", ".tiff", ".webp", ".jp2", ".pbm", ".pgm", ".ppm")
)

# Unlike IMREAD_UNCHANGED, these flags apply the EXIF rotation.
IMREAD_UPRIGHT = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
# Includes the length and component count: phones append videos that contain the bare marker.
_JPEG_SCAN = re.compile(rb"\xff\xda\x00(\x08\x01|\x0a\x02|\x0c\x03|\x0e\x04)")


def read_image(path: Path) -> Array:
    """Return the image at `path` as upright H×W×3 uint8 RGB, with any alpha flattened."""
    return read_image_with_visibility(path)[0]


def read_image_with_visibility(path: Path) -> tuple[Array, Array | None]:
    """Return `read_image(path)`, and an H×W bool mask of its opaque pixels, or None if all are."""
    # OpenCV cannot convert a grey float TIFF to colour while decoding.
    decoded = decode_image_file(path, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    image = _to_uint8(decoded, is_camera_image=True)
    rgb = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if image.ndim == 2 else cv2.COLOR_BGR2RGB)
    rgba = read_rgba(path)
    return (rgb, None) if rgba is None else (flatten_alpha(rgba), rgba[..., 3] >= MIN_OPAQUE_ALPHA)


def read_map(path: Path) -> Array:
    """Return the greyscale saliency map at `path` as H×W uint8."""
    return _to_uint8(decode_image_file(path, cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH))


def encode_image(image: Array, suffix: str) -> bytes:
    """Encode `image`, H×W grey or H×W×3 RGB uint8, in the format of `suffix`, such as ".png"."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    success, content = cv2.imencode(suffix, pixels)
    if not success:
        raise InputError(f"a {image.shape[1]}×{image.shape[0]} image cannot be saved as {suffix}")
    return content.tobytes()


def write_image(path: Path, image: Array) -> None:
    """Write `image`, H×W grey or H×W×3 RGB, to `path` in the format of its suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(image, path.suffix))


def is_truncated_jpeg(content: bytes) -> bool:
    """Return whether `content` is a JPEG with an unterminated scan, which OpenCV 4.5 would pad."""
    is_jpeg = content.startswith(b"\xff\xd8")
    return is_jpeg and bool(_JPEG_SCAN.search(content, content.rfind(b"\xff\xd9") + 1))


def decode_image_file(path: Path, flags: int) -> Array:
    """Decode `path` with the cv2.IMREAD `flags`, in BGR order; raise InputError if that fails."""
    size_error = InputError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels")
    try:
        content = Path(path).read_bytes()
        is_complete = content and not is_truncated_jpeg(content)
        image = cv2.imdecode(np.frombuffer(content, np.uint8), flags) if is_complete else None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            raise size_error from error
        image = None
    if image is None:
        raise InputError(f"cannot read {path}: it is corrupt, or not a supported image format")
    if image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise size_error
    return image


def _to_uint8(image: Array, *, is_camera_image: bool = False) -> Array:
    if image.dtype == np.uint8:
        return image
    is_grey = is_camera_image and (image.ndim == 2 or np.array_equal(image[..., 0], image[..., 2]))
    if image.dtype.kind == "f":
        if is_camera_image:
            return bit_depth.convert_float_image(image, maybe_thermal=is_grey)
        return bit_depth.convert_float_map(image)
    return convert_uint16_image(image.clip(0, 65535).astype(np.uint16), maybe_thermal=is_grey)
