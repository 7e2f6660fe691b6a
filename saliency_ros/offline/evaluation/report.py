"""The self-contained HTML report of an evaluation."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
from jinja2 import Environment, StrictUndefined

from saliency_ros.core.arrays import Array
from saliency_ros.io.images import encode_image
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.evaluation.evaluate import MethodResult
from saliency_ros.offline.evaluation.instance_images import draw_objects
from saliency_ros.offline.evaluation.instance_metrics import MATCH_OUTCOMES, score_objects
from saliency_ros.offline.evaluation.plots import draw_plots, get_line_style
from saliency_ros.offline.evaluation.tables import make_object_tables, make_pixel_table

EXAMPLE_COUNT = 4
"""The number of best, and of worst, images shown for each method."""
WORST_FRAME_COUNT = 6
"""The number of frames with labelled objects shown for each method."""
THUMBNAIL_SIZE = 240


def write_report(path: Path, results: Sequence[MethodResult], metadata: dict[str, Any]) -> None:
    """Write the report of `results` to `path`.

    `metadata` has the keys dataset, photos, stride, scaled and, optionally, labels.
    """
    scored = [result for result in results if result.image_scores]
    plots = draw_plots([result.metrics.compute_curves() for result in scored])
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        **metadata,
        pixel_table=make_pixel_table(results),
        object_tables=make_object_tables(results),
        worst_frames={r.name: _render_worst_frames(r) for r in results if r.frame_scores},
        plots={title: _to_data_uri("svg+xml", content) for title, content in plots.items()},
        legend=[(result.name, *get_line_style(index)) for index, result in enumerate(scored)],
        scene_types=list(dict.fromkeys(key for result in results for key in result.empty_counts)),
        results=results,
        galleries={r.name: _render_gallery(r) for r in scored if not r.frame_scores},
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _render_worst_frames(result: MethodResult) -> list[dict[str, Any]]:
    with_errors = [(score, sample) for score, sample in result.frame_scores if score.error_count]
    with_errors.sort(key=lambda frame: (-frame[0].error_count, frame[0].overlap_f or 0))
    return [_render_frame(result, sample) for _, sample in with_errors[:WORST_FRAME_COUNT]]


def _render_frame(result: MethodResult, sample: MaskSample) -> dict[str, Any]:
    assert sample.frame
    rgb, objects = sample.frame.load()
    labels = result.method.predict(rgb, sample)[result.name].labels()
    score = score_objects(labels, objects)
    counts = Counter(outcome for outcome, _ in score.objects.values())
    counts["extra"] = len(score.extra)
    views = draw_objects(rgb, objects, labels, score)
    count_texts = (f"{counts[key]} {key}" for key in (*MATCH_OUTCOMES, "extra") if counts[key])
    images = {title: _encode_jpeg(image) for title, image in views.items()}
    return {"name": sample.name, "counts": ", ".join(count_texts), "images": images}


def _render_gallery(result: MethodResult) -> dict[str, list[dict[str, Any]]]:
    ranked = sorted(result.image_scores, key=lambda entry: entry[0])
    worst = ranked[: min(EXAMPLE_COUNT, len(ranked) // 2)]
    best = ranked[len(worst) :][::-1][:EXAMPLE_COUNT]
    return {
        title: [_render_example(result, f, sample) for f, sample in entries]
        for title, entries in (("Best", best), ("Worst", worst))
    }


def _render_example(result: MethodResult, f: float, sample: MaskSample) -> dict[str, Any]:
    # Predicting these few images again avoids storing every image's maps.
    rgb, truth, void = sample.load_with_void()
    truth[void] = 128
    prediction = result.method.predict(rgb, sample)[result.name]
    views = {"image": rgb, "truth": truth, "map": prediction.saliency, "mask": prediction.mask}
    images = {label: _encode_thumbnail(image) for label, image in views.items()}
    return {"name": sample.name, "f": f, "images": images}


def _encode_thumbnail(image: Array) -> str:
    scale = min(THUMBNAIL_SIZE / max(image.shape), 1)
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    return _encode_jpeg(cv2.resize(image, size, interpolation=cv2.INTER_AREA))


def _encode_jpeg(image: Array) -> str:
    return _to_data_uri("jpeg", encode_image(image, ".jpg"))


def _to_data_uri(subtype: str, content: bytes) -> str:
    return f"data:image/{subtype};base64,{b64encode(content).decode()}"
