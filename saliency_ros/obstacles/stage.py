"""The obstacle stage: a frame's obstacle points, or the sensor fault that makes it blind."""

from typing import NamedTuple

from saliency_ros.core.arrays import Array
from saliency_ros.core.faults import FaultReport, SensorFault
from saliency_ros.geometry.stage import Localisation
from saliency_ros.imaging.self_mask import SelfMask
from saliency_ros.obstacles.marking import collect_points, downsample_points
from saliency_ros.obstacles.sensor_health import FreezeDetector, find_image_fault, find_region_fault
from saliency_ros.scene.scene import Scene
from saliency_ros.tracking.stage import StreamStep, Tracks

NO_POSE = SensorFault.NO_POSE.report("objects that were near cannot be marked without one")


class Obstacles(NamedTuple):
    """The stage's output: either a `fault` or a cloud. `Result` describes the fields."""

    fault: FaultReport | None
    points: Array | None = None
    point_ids: Array | None = None


class ObstacleStage:
    """Checks one camera's sensor health, and builds its marking cloud."""

    def __init__(self) -> None:
        self._freeze = FreezeDetector()

    def check_image(
        self, scene: Scene, self_mask: SelfMask | None, step: StreamStep
    ) -> tuple[FaultReport | None, tuple[FaultReport, ...]]:
        """Return `Result.fault` and `Result.stream_faults`, as far as the image determines them."""
        if step.is_restart:
            self._freeze = FreezeDetector()
        repeats = None if step.time is None else self._freeze.add_image(scene.luma, step.time)
        is_masked = scene.kept(self_mask.resize, scene.luma.shape) if self_mask else None
        return find_image_fault(scene.luma, is_masked), tuple(filter(None, (step.fault, repeats)))

    def mark(
        self, localisation: Localisation, tracks: Tracks, fault: FaultReport | None, max_points: int
    ) -> Obstacles:
        """Return at most `max_points` points, unless an earlier `fault` or a new one is present."""
        geometry, sources = localisation.geometry, localisation.boxes.depth_sources
        if localisation.time is not None:
            fault = fault or self._freeze.find_fault(geometry, localisation.time)
        fault = fault or (NO_POSE if tracks.needs_pose else None)
        for i in localisation.boxes.unresolved:
            if tracks.regions[i].id not in tracks.mapped_ids:
                fault = fault or find_region_fault(tracks.regions[i], sources[i], geometry)
        if fault:
            return Obstacles(fault)
        points, ids = collect_points(localisation, tracks)
        return Obstacles(None, *downsample_points(points, ids, max_points))
