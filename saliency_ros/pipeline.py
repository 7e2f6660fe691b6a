"""`Pipeline`: calls the segmentation, geometry, tracking and obstacle stages in order."""

from collections.abc import Collection
from copy import copy
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any

from saliency_ros.compute.process_settings import limit_blas_threads, log_compilation
from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import Depth, Frame
from saliency_ros.core.result import LocalisationContext, Result
from saliency_ros.core.settings import Settings
from saliency_ros.errors import SettingError
from saliency_ros.fusion.loading import LoadedModel, load_on_device
from saliency_ros.geometry.frame_geometry import FrameGeometry
from saliency_ros.geometry.stage import add_bearings, localise_regions
from saliency_ros.imaging.self_mask import SelfMask
from saliency_ros.io.masks import read_mask
from saliency_ros.obstacles.clearing import compute_clearing_points
from saliency_ros.obstacles.sensor_health import find_geometry_fault
from saliency_ros.obstacles.stage import ObstacleStage
from saliency_ros.scene.scene import Scene, make_stream_cache
from saliency_ros.segmentation.stage import SegmentationStage
from saliency_ros.tracking.stage import TrackingStage
from saliency_ros.warm_up import make_test_pattern, warm_up_stages


class Pipeline:
    """One camera's stream through a loaded model. Takes the fields of `Settings` as keywords."""

    def __init__(self, **settings: Any) -> None:
        Settings.check_names(settings)
        self.settings = Settings(**settings)
        self._self_mask = _read_self_mask(self.settings.ignore_mask)
        self._start_stream(load_on_device(self.settings, self._run_self_test))

    @property
    def map_names(self) -> tuple[str, ...]:
        """The names of the base maps that a call can request."""
        return self._loaded.model.map_names

    @property
    def uses_depth(self) -> bool:
        """Whether the model segments with depth. The geometry stage uses depth with any model."""
        return "depth" in self._loaded.model.uses

    @property
    def devices(self) -> dict[str, str]:
        """The devices that run the "kernels" and the "networks"."""
        networks = self._backend.network_device if self._loaded.model.has_network else "none"
        return {"kernels": self._backend.name, "networks": networks}

    def new_stream(self, **changes: Any) -> "Pipeline":
        """Return a pipeline for another camera that shares this one's loaded model.

        It has its own tracks and buffers, and takes the `changes` that `configure` does.
        """
        stream = copy(self)._start_stream(self._loaded)
        stream.configure(**changes)
        return stream

    def configure(self, **changes: Any) -> None:
        """Apply `changes` to the settings and keep the tracks.

        Raise SettingError, and change nothing, if a value is invalid or would reload the model.
        """
        Settings.check_names(changes)
        settings, self_mask = replace(self.settings, **changes), self._self_mask
        if names := settings.list_reload_changes(self.settings):
            raise SettingError(f"a change of {', '.join(names)} needs a new Pipeline")
        if settings.ignore_mask != self.settings.ignore_mask:
            self_mask = _read_self_mask(settings.ignore_mask)
        with self._loaded.lock:
            if settings.smoothing != self.settings.smoothing:
                self._tracking.reset_motion()  # This restarts the temporal filter.
            self.settings, self._self_mask = settings, self_mask

    def reset(self) -> None:
        """Start a new stream: discard all tracks and objects, and allocate ids from 1 again."""
        self._tracking, self._obstacles = TrackingStage(), ObstacleStage()

    def clear_objects(self) -> None:
        """Discard the 3D state and keep the image tracks, as a change of fixed frame requires."""
        self._tracking.clear_maps()
        self._obstacles = ObstacleStage()

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that the first frame has no extra latency."""
        stream = self.new_stream()
        warm_up_stages(self._loaded.model, stream.detect, stream.locate)

    def __call__(
        self,
        rgb: Array,
        stamp: float | None = None,
        maps: Collection[str] = (),
        *,
        depth: Array | None = None,
        camera: Camera | None = None,
        pose: Array | None = None,
    ) -> Result:
        """Process H×W×3 uint8 `rgb`, independently or, given its `stamp` in seconds, in a stream.

        `maps` names the base maps to return. `depth` is registered to `rgb`, at any size, in float
        metres or uint16 millimetres; with `camera` it gives boxes and points. `pose` is 4×4, from
        the optical frame to a fixed frame with z up; without depth, objects are localised on that
        frame's ground plane. Raise FrameError for an invalid input.
        """
        frame = Frame(rgb, stamp, camera, None if depth is None else Depth.from_array(depth), pose)
        return self.locate(frame, self.detect(frame, maps))

    def detect(self, frame: Frame, maps: Collection[str] = ()) -> Result:
        """Run the 2D half of a call: segment `frame`, and track its regions in the image."""
        if unknown := set(maps) - set(self.map_names):
            available = ", ".join(self.map_names)
            raise SettingError(f"model {self.settings.model} has maps {available}, not {unknown}")
        with self._loaded.lock, limit_blas_threads(), log_compilation():
            start, shapes, cache = perf_counter(), self._loaded.model.shapes(frame), self._cache
            self_mask, settings = self._self_mask, self.settings
            scene = Scene(self._backend, frame, shapes, self_mask=self_mask, stream_cache=cache)
            prediction = self._segmentation.predict(scene, self_mask, maps)
            step = self._tracking.advance(scene)
            segmentation = self._segmentation.segment(prediction, step.motion, settings)
            regions = self._tracking.track_regions(segmentation.regions, frame, step, settings)
            fault, stream_faults = self._obstacles.check_image(scene, self_mask, step)
            times = {"": start, **self._segmentation.end_times, "regions": perf_counter()}
        timings = {name: end - begin for (_, begin), (name, end) in pairwise(times.items())}
        saliency, mask, _, base_maps, ground = segmentation
        result = Result(saliency, mask, regions, base_maps, timings)
        context = LocalisationContext(scene.luma, ground, step.time)
        return replace(result, fault=fault, stream_faults=stream_faults, context=context)

    def locate(self, frame: Frame, result: Result) -> Result:
        """Run the 3D half: return `result` of `detect` with bearings, boxes, objects and points.

        It does not read `frame.rgb`, so depth that arrives after `detect` can be added to `frame`.
        """
        if frame.camera is None:
            return result
        start = perf_counter()
        if frame.depth is None and frame.pose is None:
            result = replace(result, regions=add_bearings(result.regions, frame.camera))
        else:
            with self._loaded.lock, limit_blas_threads(), log_compilation():
                result = self._run_3d_stages(self._make_geometry(frame), result)
        return replace(result, timings=result.timings | {"boxes": perf_counter() - start})

    def compute_clearing_points(self, frame: Frame, result: Result) -> Array | None:
        """Return N×3 optical-frame endpoints of free rays, or None if `result.points` is None."""
        if result.points is None or result.context is None:
            return None
        geometry, limit = self._make_geometry(frame), self.settings.max_points
        return compute_clearing_points(geometry, limit, result.mask, result.context.ground)

    def _run_3d_stages(self, geometry: FrameGeometry, result: Result) -> Result:
        assert result.context
        settings, mask = self.settings, result.mask
        localisation = localise_regions(result.regions, geometry, result.context.time, settings)
        fault = result.fault or find_geometry_fault(geometry, result.context)
        tracks = self._tracking.update_map(localisation, mask, settings, is_blind=bool(fault))
        obstacles = self._obstacles.mark(localisation, tracks, fault, settings.max_points)._asdict()
        return replace(result, regions=tracks.regions, objects=tracks.objects, **obstacles)

    def _make_geometry(self, frame: Frame) -> FrameGeometry:
        return FrameGeometry(frame, self._cache, self._self_mask, self.settings.ground_height)

    def _start_stream(self, loaded: LoadedModel) -> "Pipeline":
        self._loaded, self._segmentation = loaded, SegmentationStage(loaded.model)
        self._backend, self._cache = loaded.backend.fork(), make_stream_cache()
        self.reset()
        return self

    def _run_self_test(self, loaded: LoadedModel) -> list[Array]:
        # On a GPU the first frame launches kernels one by one; the second captures and runs graphs.
        stream = copy(self)._start_stream(loaded)
        return [stream.detect(make_test_pattern()).saliency for _ in range(2)]


def _read_self_mask(path: str) -> SelfMask | None:
    return SelfMask(read_mask(Path(path).expanduser())) if path else None
