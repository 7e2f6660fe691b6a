"""Builds a model-labelled data set from images, videos and bags."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from tqdm import tqdm

from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import Frame
from saliency_ros.errors import InputError
from saliency_ros.io.file_names import make_unique_names
from saliency_ros.io.images import write_image
from saliency_ros.io.masks import VOID
from saliency_ros.offline import frame_sources
from saliency_ros.offline.datasets.writer import CONTACT_SHEET_FILE, DatasetWriter, stage_dataset
from saliency_ros.offline.frame_sources import BagOptions, open_stream, skip_unreadable
from saliency_ros.offline.labelling import pseudo_labels
from saliency_ros.offline.labelling.contact_sheet import draw_contact_sheet, draw_tile
from saliency_ros.offline.labelling.keyframe_selection import FrameSignature, KeyframeSelector
from saliency_ros.offline.labelling.pseudo_labels import make_provisional_labels
from saliency_ros.pipeline import Pipeline
from saliency_ros.runtime.signals import temporary_directory

LOG = logging.getLogger("saliency_ros")
SAMPLE_PERIOD_S = 0.125
"""The minimum interval between processed frames, which is sufficient for tracking."""
MIN_SHARPNESS_RATIO = 0.4
"""A frame below this fraction of its sequence's median sharpness is dropped."""
SCENE_CUT_THRESHOLD = 0.25
"""An image that differs from the previous one in a larger fraction starts a new sequence."""


@dataclass
class LabelSummary:
    """The counts of a labelling run, its mean void fraction, and the skipped sources."""

    input_frames: int = 0
    frames: int = 0
    with_depth: int = 0
    objects: int = 0
    void_fraction: float = 0
    skipped: list[Path] = field(default_factory=list)


@dataclass
class _Sequence:
    """The state of a sequence of consecutive frames."""

    tracks: pseudo_labels.TrackVotes = field(default_factory=pseudo_labels.TrackVotes)
    sharpness: list[float] = field(default_factory=list)
    recent_mask: Array | None = None


@dataclass
class _Keyframe:
    """A selected frame, whose images are stored in `file`."""

    file: Path
    sequence: _Sequence
    camera: Camera | None


def label_sources(
    pipeline: Pipeline,
    sources: frame_sources.Sources,
    output_directory: Path,
    bag_options: BagOptions,
    *,
    max_frames: int,
    empty: bool = False,
    force: bool = False,
) -> LabelSummary:
    """Label at most `max_frames` frames of `sources`, and write them to `output_directory`.

    `pipeline` must run the `objects` model, and `bag_options` applies to bags. `empty` labels every
    frame as background. `force` replaces an earlier, uncorrected data set.
    """
    with (
        stage_dataset(output_directory, force=force) as staging,
        temporary_directory(staging, ".provisional-") as temp_directory,
    ):
        labeller = _Labeller(pipeline, KeyframeSelector(max_frames), temp_directory, empty=empty)
        summary = labeller.summary
        progress = tqdm(sources, desc="files", unit="file", disable=None, leave=False)
        for path, name in zip(progress, make_unique_names(list(sources)), strict=True):
            name = name.replace("\\", "-").lstrip(".") or "frame"
            with skip_unreadable(path, summary.skipped, is_only_source=len(sources) == 1):
                if frame_sources.is_stream(path):
                    labeller.add_stream(name, path, bag_options)
                else:
                    labeller.add_image(name, frame_sources.read_image_frame(path, sources[path]))
        writer, tiles = DatasetWriter(staging), []
        for name, images, camera in labeller.iter_labelled():
            rgb, objects, ground = images["rgb"], images["objects"], images["ground"]
            depth = images.get("depth")
            writer.add_frame(name, rgb, objects, depth=depth, camera=camera, ground=ground)
            tiles.append(draw_tile(name, rgb, objects))
            summary.with_depth += depth is not None
            summary.objects += len(np.setdiff1d(objects, (0, VOID)))
            summary.void_fraction += float(np.mean(objects == VOID))
        if not tiles:
            raise InputError("there is no frame to label: all are blank or cannot be read")
        summary.frames, summary.void_fraction = len(tiles), summary.void_fraction / len(tiles)
        write_image(staging / CONTACT_SHEET_FILE, draw_contact_sheet(tiles))
        writer.finalise(empty=empty, weights=Path(pipeline.settings.weights).name or "shipped")
    if not empty and not summary.with_depth:
        LOG.warning(
            "no frame has depth, so only the model's own stable tracks are labelled; "
            "correct the labels, or pass --empty if the frames contain no objects"
        )
    return summary


class _Labeller:
    def __init__(
        self, pipeline: Pipeline, selector: KeyframeSelector, temp_directory: Path, *, empty: bool
    ) -> None:
        self._pipeline, self._selector, self._empty = pipeline, selector, empty
        self._temp_directory = temp_directory
        self._keyframes: dict[str, _Keyframe] = {}
        self._sequence, self._last_stamp = _Sequence(), -math.inf
        self._last_image: FrameSignature | None = None
        self.summary = LabelSummary()

    def add_stream(self, name: str, path: Path, bag_options: BagOptions) -> None:
        self._start_sequence()
        with open_stream(path, self._pipeline, bag_options, self._is_due) as (_, frames):
            for index, frame in frames:
                self._add_frame(f"{name}-{index:06d}", frame, FrameSignature(frame.rgb))

    def add_image(self, name: str, frame: Frame) -> None:
        signature, previous = FrameSignature(frame.rgb), self._last_image
        if not previous or signature.compute_difference(previous) > SCENE_CUT_THRESHOLD:
            self._start_sequence()
        self._last_image, stamp = signature, SAMPLE_PERIOD_S * self.summary.input_frames
        self._add_frame(name, replace(frame, stamp=stamp), signature)

    def iter_labelled(self) -> Iterator[tuple[str, dict[str, Array], Camera | None]]:
        sharpness = self._selector.selected
        for name, keyframe in self._keyframes.items():
            if sharpness[name] >= MIN_SHARPNESS_RATIO * median(keyframe.sequence.sharpness):
                with np.load(keyframe.file) as archive:
                    images = dict(archive)
                final = {"objects": pseudo_labels.finalise_labels(images, keyframe.sequence.tracks)}
                yield name, images | final, keyframe.camera

    def _start_sequence(self) -> None:
        self._pipeline.reset()
        self._sequence, self._last_stamp, self._last_image = _Sequence(), -math.inf, None

    def _is_due(self, stamp: float) -> bool:
        # A frame whose stamp does not increase is never skipped.
        if 0 < stamp - self._last_stamp < SAMPLE_PERIOD_S:
            return False
        self._last_stamp = stamp
        return True

    def _add_frame(self, name: str, frame: Frame, signature: FrameSignature) -> None:
        self.summary.input_frames += 1
        sequence = self._sequence
        sequence.sharpness.append(signature.sharpness)
        name += f"-{self.summary.input_frames}" * (name in self._keyframes)
        if self._empty:
            if self._select_frame(name, signature):
                ground = self._pipeline(frame.rgb, maps=["ground"]).maps["ground"] >= 128
                blank = np.zeros(frame.shape, np.uint8)
                self._store_frame(
                    name, frame, objects=blank, ground=ground, tracks=np.empty((0, 2))
                )
            return
        result = self._pipeline.detect(frame, pseudo_labels.EVIDENCE_MAPS)
        evidence = pseudo_labels.Evidence.from_result(frame, result)
        sequence.tracks.add(result, evidence)
        map_size = evidence.depth_objectness.shape[::-1]
        recent = cv2.resize(result.mask, map_size, interpolation=cv2.INTER_AREA)
        if sequence.recent_mask is not None and sequence.recent_mask.shape == recent.shape:
            recent = np.maximum(recent, sequence.recent_mask // 2)
        sequence.recent_mask = recent
        if self._select_frame(name, signature):
            labels = make_provisional_labels(frame, result, evidence, recent)
            self._store_frame(name, frame, **labels)

    def _select_frame(self, name: str, signature: FrameSignature) -> bool:
        dropped = self._selector.add_candidate(name, signature)
        if dropped in self._keyframes:
            self._keyframes.pop(dropped).file.unlink()
        return dropped != name

    def _store_frame(self, name: str, frame: Frame, **images: Array) -> None:
        camera = frame.camera if frame.depth else None
        if frame.depth and camera:
            images["depth"] = frame.depth.to_metres()
        file = self._temp_directory / f"{self.summary.input_frames}.npz"
        np.savez(file, rgb=frame.rgb, **images)  # type: ignore[arg-type]
        self._keyframes[name] = _Keyframe(file, self._sequence, camera)
