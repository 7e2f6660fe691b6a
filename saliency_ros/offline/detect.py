"""Runs a pipeline over images, videos and bags, and writes its masks, overlays and regions."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from saliency_ros.core.region import Box
from saliency_ros.errors import InputError
from saliency_ros.io.atomic_output import stage_entries
from saliency_ros.io.file_names import make_unique_names
from saliency_ros.io.images import write_image
from saliency_ros.io.video import VideoWriter
from saliency_ros.offline import frame_sources
from saliency_ros.offline.datasets.instance_dataset import LabelledFrame
from saliency_ros.offline.detect_manifest import REGIONS_FILE, list_output_files
from saliency_ros.offline.frame_sources import BagOptions, Sources, skip_unreadable
from saliency_ros.ros.parameters.settings import NodeSettings
from saliency_ros.visualisation.overlay import draw_result

if TYPE_CHECKING:
    from saliency_ros.core.result import Result
    from saliency_ros.pipeline import Pipeline

FORMAT_VERSION = 1
ENTRY_NAMES = ("masks", "maps", "overlays", REGIONS_FILE)


@dataclass
class DetectSummary:
    """The frame and region counts of a run, and the unreadable sources that it skipped."""

    frames: int = 0
    regions: int = 0
    skipped: list[Path] = field(default_factory=list)


def find_inputs(inputs: Sequence[Path], output_directory: Path) -> Sources:
    """Return the distinct sources under `inputs`, except earlier outputs in `output_directory`.

    Raise InputError if an output would replace an input, or files that another program wrote.
    """
    outputs = [(output_directory / entry).resolve() for entry in ENTRY_NAMES]

    def is_output(path: Path) -> bool:
        return any(path.is_relative_to(output) for output in outputs)

    for output in outputs:
        # A data set has a masks/ directory too, which --force must not replace.
        if output.exists() and not (output_directory / REGIONS_FILE).exists():
            raise InputError(f"{output} is not an output of saliency detect; choose another --out")
    sources = {}
    for input_path in inputs:
        if is_output(input_path.resolve()):
            raise InputError(f"{input_path} would be replaced by the results; choose another --out")
        for path, files in frame_sources.find_sources(input_path).items():
            sources[path.parent.resolve() / path.name] = path, files
    return dict(source for resolved, source in sources.items() if not is_output(resolved))


def detect_sources(
    pipeline: "Pipeline",
    files: Sources,
    output_directory: Path,
    bag_options: BagOptions | None = None,
    *,
    force: bool = False,
    maps: bool = False,
    on_frame: Callable[["Result"], object] = lambda result: None,
) -> DetectSummary:
    """Run `pipeline` on `files`, skipping unreadable ones, and write into `output_directory`.

    `bag_options` defaults to the pipeline's settings. `force` replaces an earlier output, `maps`
    also writes the saliency maps, and `on_frame` is called with each frame's result.
    """
    summary = DetectSummary()
    bag_options = bag_options or BagOptions(NodeSettings(**asdict(pipeline.settings)))
    previous = partial(list_output_files, output_directory)
    with (
        stage_entries(output_directory, ENTRY_NAMES, force=force, list_previous=previous) as root,
        (root / REGIONS_FILE).open("w", encoding="utf-8", errors="backslashreplace") as manifest,
        tqdm(files, desc="files", unit="file", disable=None, leave=False) as progress,
    ):
        for path, name in zip(progress, make_unique_names(list(files)), strict=True):
            if frame_sources.is_stream(path):
                results = _detect_stream(bag_options, pipeline, path, name, root)
            else:
                results = _detect_image(files[path], pipeline, path, name, root)
            with skip_unreadable(path, summary.skipped, is_only_source=len(files) == 1):
                for stem, position, result in results:
                    mask_file, map_file = f"masks/{stem}.png", f"maps/{stem}.png" if maps else None
                    write_image(root / mask_file, result.mask)
                    if map_file:
                        write_image(root / map_file, result.saliency)
                    record = {"version": FORMAT_VERSION, "source": str(path), **position}
                    record |= {"mask": mask_file, "map": map_file, **_serialise_result(result)}
                    print(json.dumps(record, ensure_ascii=False), file=manifest)
                    summary.frames += 1
                    summary.regions += len(result.regions)
                    on_frame(result)
        if not summary.frames:
            raise InputError(f"none of the {len(files)} files could be read")
    return summary


_Results = Iterator[tuple[str, dict[str, Any], "Result"]]


def _detect_image(
    files: LabelledFrame | None, pipeline: "Pipeline", path: Path, name: str, root: Path
) -> _Results:
    frame = frame_sources.read_image_frame(path, files)
    result = pipeline.locate(frame, pipeline.detect(frame))
    write_image(root / f"overlays/{name}.jpg", draw_result(frame, result))
    yield name, {}, result


def _detect_stream(
    bag_options: BagOptions, pipeline: "Pipeline", path: Path, name: str, root: Path
) -> _Results:
    pipeline.reset()
    with (
        frame_sources.open_stream(path, pipeline, bag_options) as (rate, frames),
        VideoWriter(root / f"overlays/{name}.mp4", rate) as writer,
    ):
        for index, frame in frames:
            result = pipeline.locate(frame, pipeline.detect(frame))
            writer.write_frame(draw_result(frame, result))
            position: dict[str, Any] = {"frame": index, "seconds": round(frame.stamp or 0, 4)}
            if frame.pose is not None:
                position["fixed_frame"] = bag_options.settings.fixed_frame
            yield f"{name}/{index:06d}", position, result


def _serialise_box(box: Box) -> dict[str, Any]:
    fields = ("center", "size", "rotation")
    return {name: getattr(box, name).astype(float).round(4).tolist() for name in fields}


def _serialise_result(result: "Result") -> dict[str, Any]:
    height, width = result.mask.shape
    integer_fields = ("id", "x", "y", "width", "height", "area")
    regions = [
        {
            **{key: int(getattr(region, key)) for key in integer_fields},
            "score": round(float(region.score), 4),
            "centroid": [round(float(value), 2) for value in region.centroid],
            **({"box": _serialise_box(region.box)} if region.box else {}),
        }
        for region in result.regions
    ]
    return {"width": width, "height": height, "regions": regions}
