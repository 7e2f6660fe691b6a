import os
import resource
import shutil
import signal
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation
from skimage import data

from saliency_ros import Camera, Pipeline
from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.core.frame import Frame
from saliency_ros.fusion.model import Model
from saliency_ros.offline.synthetic.renderer import look_at
from saliency_ros.scene.scene import Scene

COLOURS = np.array([(220, 30, 30), (30, 60, 220), (30, 200, 40), (230, 210, 20), (200, 30, 210)])
FLOOR_OBJECT_CENTRES = ((272, 300), (380, 237), (497, 283), (305, 375), (453, 366))
ROOT = Path(__file__).parents[1]


def pytest_sessionstart():
    """Let the nodes, which run colcon's copy of the package, share the source's compiled kernels.

    Numba caches a kernel beside its source file, and validates it against that file's content.
    """
    for copy in ROOT.glob("install/saliency_ros/**/*-packages/saliency_ros"):
        for package in (ROOT / "saliency_ros").rglob("__init__.py"):
            cache = package.with_name("__pycache__")
            link = copy / cache.relative_to(ROOT / "saliency_ros")
            cache.mkdir(exist_ok=True)
            if link.parent.is_dir() and not link.is_symlink() and link.resolve() != cache.resolve():
                shutil.rmtree(link, ignore_errors=True)
                link.symlink_to(cache)


@pytest.fixture(scope="session")
def data_dir():
    default = ROOT.parent / "shared" / "data"
    directory = Path(os.environ.get("SALIENCY_DATA", default))
    if not directory.is_dir():
        pytest.skip(f"no benchmark data at {directory}; set SALIENCY_DATA")
    return directory


@pytest.fixture(scope="session")
def floor_scene(data_dir):
    """An RGB image of five objects on a floor, and a label image of discs at their centres."""
    with AnyReader([data_dir / "bags" / "raw.bag"]) as bag:
        topic = bag.topics["/spot/camera/hand_color/image"]
        _, _, raw = next(bag.messages(topic.connections))
        rgb = bag.deserialize(raw, topic.msgtype).data.reshape(480, 640, 3)
    labels = np.zeros((480, 640), np.uint8)
    for label, centre in enumerate(FLOOR_OBJECT_CENTRES, 1):
        cv2.circle(labels, centre, 22, label, cv2.FILLED)
    return rgb, labels


@pytest.fixture(scope="session")
def real_images():
    return [data.astronaut(), data.chelsea(), data.coffee(), data.stereo_motorcycle()[0]]


@pytest.fixture(scope="session")
def compute_masks(real_images):
    """Return a function that gives a pipeline's masks of `real_images`, stacked vertically."""
    frames = [cv2.resize(image, (640, 480)) for image in real_images]
    return lambda pipeline: np.vstack([pipeline(frame).mask for frame in frames])


@pytest.fixture
def make_scene():
    return lambda rgb, *shapes, **fields: Scene(CpuBackend(), Frame(rgb, **fields), shapes)


@pytest.fixture(scope="session")
def draw_disc():
    """Return a function that draws a disc on a noisy background: the image and its mask."""

    def draw(centre=(160, 120), radius=45, colour=(200, 40, 30), wall=(110, 120, 125), seed=0):
        mask = cv2.circle(np.zeros((240, 320), np.uint8), centre, radius, 1, cv2.FILLED) > 0
        noise = np.random.default_rng(seed).normal(0, 2, (240, 320, 3))
        frame = np.where(mask[..., None], colour, wall) + noise
        return frame.clip(0, 255).astype(np.uint8), mask

    return draw


@pytest.fixture(scope="session")
def compute_iou():
    return lambda a, b: np.logical_and(a, b).sum() / np.logical_or(a, b).sum()


class ParseTimeout(BaseException):
    """Not an Exception, so that no parser catches it as a parse error."""


@pytest.fixture
def run_fuzzer():
    """Return a function that calls `parse` on `count` mutations of `sample`, with resource limits.

    Half of the mutations are in the first `focus` bytes. It returns the set of outcomes: "parsed",
    and "rejected" for an exception of type `allowed`.
    """

    def mutate(sample, random, focus):
        content = bytearray(sample)
        for _ in range(random.integers(1, 4)):
            i = int(random.integers(min(len(content), random.choice([focus, len(content)])) or 1))
            extreme = [b"\xff" * 4, b"\xff\xff\xff\x7f", bytes(8), b"\xff" * 8][random.integers(4)]
            operation, length = random.integers(8), int(random.integers(1, 64))
            if operation < 3:
                content[i : i + 1] = random.bytes(1)
            elif operation < 5:
                content[i : i + len(extreme)] = extreme
            elif operation < 7:
                content[i : i + length] = content[i : i + length] * int(2 * (operation - 5))
            else:
                del content[i:]
        return bytes(content)

    def raise_timeout(*_):
        raise ParseTimeout

    def run(parse, sample, allowed, count, focus=64):
        parse(sample)
        random, outcomes = np.random.default_rng(0), set()
        limits, handler = resource.getrlimit(resource.RLIMIT_AS), signal.getsignal(signal.SIGPROF)
        signal.signal(signal.SIGPROF, raise_timeout)
        in_use = psutil.Process().memory_info().vms
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29, limits[1]))
        try:
            for _ in range(count * int(os.environ.get("SALIENCY_FUZZ_TIMES", 1))):
                signal.setitimer(signal.ITIMER_PROF, 3)
                try:
                    parse(mutate(sample, random, focus))
                    outcomes.add("parsed")
                except allowed:
                    outcomes.add("rejected")
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.signal(signal.SIGPROF, handler)
            resource.setrlimit(resource.RLIMIT_AS, limits)
        return outcomes

    return run


@pytest.fixture(scope="session")
def encode_video():
    """Return a function that encodes RGB or planar YUV frames, for (index, packet) pairs."""
    import av

    def encode(frames, encoder="libx264", key_every=100, b_frames=0):
        context = av.CodecContext.create(encoder, "w")
        frames = [
            av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.ndim == 3 else "yuv420p")
            for pixels in frames
        ]
        context.height, context.width = frames[0].height, frames[0].width
        context.pix_fmt, context.time_base = "yuv420p", Fraction(1, 30)
        context.gop_size, context.max_b_frames, context.thread_count = key_every, b_frames, 1
        x26x_params = f"scenecut=0:b-adapt=0:bframes={b_frames}:open-gop=0"
        context.options = {
            "libx264": {"crf": "12", "x264-params": x26x_params},
            "libx265": {"crf": "12", "x265-params": f"{x26x_params}:log-level=none:pools=none"},
        }.get(encoder, {"crf": "12", "lag-in-frames": "0"})
        packets = []
        for index, frame in enumerate(frames):
            frame.pts = index
            packets += context.encode(frame)
        return [(packet.pts, bytes(packet)) for packet in packets + context.encode(None)]

    return encode


@dataclass(frozen=True)
class Block:
    x: float
    y: float = 0.0
    size: tuple = (0.2, 0.2, 0.2)
    yaw: float = 0.0
    colour: int = 0
    depth_mode: str = "valid"
    """Or "missing", like a black object, or "transparent", like glass."""
    z: float = 0.0

    @property
    def center(self):
        return np.array([self.x, self.y, self.z + self.size[2] / 2])

    @property
    def rotation(self):
        return Rotation.from_euler("z", self.yaw, degrees=True).as_matrix()

    def contains(self, points, margin):
        return (
            abs((points - self.center) @ self.rotation) <= np.divide(self.size, 2) + margin
        ).all(1)


class Room:
    """A ray-traced grey floor at z = 0 and a lighter wall. Block colour -1 is the floor's."""

    camera = Camera(320, 240, 260, 260, 159.5, 119.5)
    make_block = Block
    _rays = camera.make_ray_grid((240, 320))[2].reshape(3, -1)
    _noise = np.random.default_rng(0).integers(-2, 3, (240 * 320 + 1000, 1)).astype(np.int16)

    def make_pose(self, x=0.0, y=0.0, yaw=0.0, pitch=15.0, height=0.5, roll=0.0):
        yaw, pitch, eye = np.radians(yaw), np.radians(pitch), np.array([x, y, height])
        return look_at(eye, eye + np.array([np.cos(yaw), np.sin(yaw), -np.tan(pitch)]), roll)

    def render(self, blocks, pose, wall=4.0, seed=0):
        """Return the RGB image and its depth in metres. `wall` is its x from the camera."""
        rays, eye = np.float32(pose[:3, :3]) @ self._rays, pose[:3, 3]
        floor = np.float32(eye[2]) / np.maximum(-rays[2], 1e-6)
        walls = np.float32(wall) / np.maximum(abs(rays[0]), 1e-6)
        nearest = np.minimum(floor, walls)
        depth, colour_index = nearest.copy(), (walls < floor).astype(np.intp)
        for block in blocks:
            inverse = 1 / (np.float32(block.rotation.T) @ rays + np.float32(1e-9))
            t_center = np.float32((block.center - eye) @ block.rotation)[:, None] * inverse
            half = np.float32(block.size)[:, None] / 2 * abs(inverse)
            enter, leave = (t_center - half).max(0), (t_center + half).min(0)
            hit = (enter < leave) & (enter > 0) & (enter < nearest)
            nearest[hit], colour_index[hit] = (
                enter[hit],
                2 + block.colour if block.colour >= 0 else 0,
            )
            if block.depth_mode != "transparent":
                depth[hit] = enter[hit] if block.depth_mode == "valid" else 0
        palette = np.int16([(115, 115, 115), (140, 140, 140), *COLOURS])
        rgb = palette.take(colour_index, 0) + self._noise[seed % 1000 :][: len(colour_index)]
        depth[depth > 20] = 0
        return rgb.astype(np.uint8).reshape(240, 320, 3), depth.reshape(240, 320)

    def run_pipeline(
        self, pipeline, blocks, pose=None, stamp=None, *, depth=True, reported_pose=None, **kwargs
    ):
        """Return the result. The pipeline gets `reported_pose`, or no pose if that is False."""
        pose = self.make_pose() if pose is None else pose
        rgb, depth_m = self.render(blocks, pose, seed=round(100 * (stamp or 0)), **kwargs)
        if reported_pose is not None:
            pose = None if reported_pose is False else reported_pose
        return pipeline(rgb, stamp, depth=depth_m if depth else None, camera=self.camera, pose=pose)

    def to_world(self, points, pose):
        return points @ pose[:3, :3].T + pose[:3, 3]


class ColourModel(Model):
    """Segments each of COLOURS as one region, so that tests do not depend on a detector."""

    map_names = ()

    def __call__(self, scene):
        return scene.backend.zeros(scene.shape)

    def base_maps(self, scene, names):
        return {}

    def enlarge(self, scene, values):
        return np.uint8(255) * (self.separate(scene) > 0)

    def separate(self, scene, *_):
        red, green, blue = np.moveaxis(scene.frame.rgb > 170, 2, 0).astype(np.uint16)
        return (red + 2 * green + 4 * blue) % 7


@pytest.fixture(scope="session")
def room():
    return Room()


@pytest.fixture
def exact_pipeline():
    pipeline = Pipeline(model="ft", device="cpu", smoothing=0, min_area=0)
    return pipeline._start_stream(replace(pipeline._loaded, model=ColourModel()))
