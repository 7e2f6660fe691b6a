"""`saliency evaluate`: metrics, curves and a report for models and precomputed maps."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from saliency_ros.cli import options
from saliency_ros.cli.console import print_stderr, print_table
from saliency_ros.core.settings import Settings
from saliency_ros.errors import InputError

if TYPE_CHECKING:
    from saliency_ros.offline.datasets.mask_dataset import MaskSample
    from saliency_ros.offline.evaluation.evaluate import MethodResult
    from saliency_ros.offline.evaluation.methods import Method
    from saliency_ros.pipeline import Pipeline

JSON_VERSION = 1
EMPTY_SCENE_COUNT = 180


def add_parser(subparsers: Any) -> None:
    """Add the `evaluate` command to `subparsers`."""
    summary = "Score models or precomputed maps against ground-truth masks or objects."
    parser = subparsers.add_parser("evaluate", help=summary, description=summary)
    add = parser.add_argument
    help_text = "A directory with images/, and masks/, objects/, a COCO file or poses.txt."
    add("dataset", type=options.to_path, metavar="DATASET", help=help_text)
    help_text = f"Can be repeated. {options.format_help(Settings.get_specs()['model'])}"
    add_list = partial(add, action="extend", type=options.make_list_parser(str))
    add_list("--model", dest="models", metavar="NAME[=WEIGHTS]", help=help_text)
    help_text = "A directory of precomputed maps, named like the images. Can be repeated."
    add("--maps", action="append", default=[], type=options.to_path, metavar="DIR", help=help_text)
    add("--base-maps", action="store_true", help="Also score each map or level that a model fuses.")
    help_text = "Whether models that use depth receive the dataset's depth. Default: %(default)s."
    add("--depth", choices=("both", "use", "withhold"), default="both", help=help_text)
    parse_stride = options.make_range_parser(int, 1, 10**6)
    add("--stride", type=parse_stride, default=1, metavar="N", help="Use every Nth image.")
    parse_count = options.make_range_parser(int, 0, 10**5)
    help_text = "Number of generated empty scenes to test each model on. Default: %(default)s."
    add("--empty-scenes", type=parse_count, default=EMPTY_SCENE_COUNT, metavar="N", help=help_text)
    add("--unscaled", action="store_true", help="Do not min-max scale maps before scoring.")
    add("--json", action="store_true", help="Print JSON instead of the table.")
    add("--curves", action="store_true", help="Print JSON that includes the curves.")
    help_text = "Write a self-contained HTML report."
    add("--report", type=options.to_path, metavar="FILE", help=help_text)
    options.add_force(parser)
    options.add_params_file(options.add_settings(parser, skip=["model"]))
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    """Score each requested method on `arguments.dataset`, and print the results."""
    from saliency_ros.io.atomic_output import stage_file
    from saliency_ros.offline.datasets.instance_dataset import read_manifest
    from saliency_ros.offline.datasets.mask_dataset import find_mask_samples

    settings = options.get_explicit_settings(arguments)
    if _is_sequence(arguments):
        _run_sequence(arguments, settings)
        return
    samples = find_mask_samples(arguments.dataset)[:: arguments.stride]

    from saliency_ros.offline.evaluation.evaluate import evaluate_methods

    metadata = {
        "dataset": str(arguments.dataset),
        "photos": len(samples),
        "stride": arguments.stride,
        "scaled": not arguments.unscaled,
    }
    has_instances = any(sample.frame for sample in samples)
    if has_instances and (labels := read_manifest(arguments.dataset).get("labels")):
        metadata["labels"] = labels
        print_stderr(f"{arguments.dataset} is {labels}, so its ground truth may be wrong")
    maps_only = arguments.maps and not arguments.models
    report = arguments.report and stage_file(arguments.report, force=arguments.force)
    with report or nullcontext() as report_path:
        models = [] if maps_only else _make_model_methods(arguments, settings, samples)
        methods = models + _make_map_methods(arguments, settings, samples)
        count = 0 if maps_only else arguments.empty_scenes
        results = evaluate_methods(
            samples, methods, scale=not arguments.unscaled, empty_scene_count=count
        )
        if arguments.json or arguments.curves:
            rows = [_to_json(result, curves=arguments.curves) for result in results]
            print(json.dumps({"version": JSON_VERSION, **metadata, "results": rows}, indent=2))
        else:
            _print_tables(results)
        if report_path:
            from saliency_ros.offline.evaluation.report import write_report

            write_report(report_path, results, metadata)


def _is_sequence(arguments: Namespace) -> bool:
    from saliency_ros.offline.datasets.instance_dataset import has_instance_labels
    from saliency_ros.offline.datasets.sequence_dataset import LANDMARKS_FILE, find_pose_file

    directory = arguments.dataset
    if not find_pose_file(directory):
        return False
    has_landmarks = (directory / LANDMARKS_FILE).exists()
    return has_landmarks or not (has_instance_labels(directory) or (directory / "masks").is_dir())


def _run_sequence(arguments: Namespace, settings: dict[str, Any]) -> None:
    from tqdm import tqdm

    from saliency_ros.offline.datasets.sequence_dataset import read_landmarks, read_sequence
    from saliency_ros.offline.evaluation import tracking_metrics

    for option in ("maps", "base_maps", "report", "curves"):
        if getattr(arguments, option):
            flag = option.replace("_", "-")
            raise InputError(f"--{flag} requires masks, but {arguments.dataset} is a sequence")
    frames = read_sequence(arguments.dataset)[:: arguments.stride]
    landmarks, depth = read_landmarks(arguments.dataset), arguments.depth != "withhold"
    summaries = {
        name: tracking_metrics.score_sequence(
            pipeline, tqdm(frames, name, disable=None, leave=False), landmarks, depth=depth
        )
        for name, pipeline in _iter_pipelines(arguments, settings)
    }
    if arguments.json:
        metadata = {"dataset": str(arguments.dataset), "stride": arguments.stride}
        results = [{"name": name, **summary} for name, summary in summaries.items()]
        print(json.dumps({"version": JSON_VERSION, **metadata, "results": results}, indent=2))
        return
    for label_columns, table in enumerate(tracking_metrics.make_sequence_tables(summaries), 1):
        print_table(table, label_columns=label_columns)
        print()


def _iter_pipelines(
    arguments: Namespace, settings: dict[str, Any]
) -> Iterator[tuple[str, "Pipeline"]]:
    from saliency_ros.compute.process_settings import configure_process
    from saliency_ros.pipeline import Pipeline

    for name in dict.fromkeys(arguments.models or [Settings(**settings).model]):
        model, _, weights = name.partition("=")
        overrides = {"model": model} | ({"weights": options.to_path(weights)} if weights else {})
        pipeline = Pipeline(**settings | overrides)
        configure_process(pipeline.settings.thread_count)
        yield name, pipeline


def _print_tables(results: list["MethodResult"]) -> None:
    from saliency_ros.offline.evaluation.tables import make_object_tables, make_pixel_table

    for table in make_object_tables(results):
        print_table(table, label_columns=2)
        print()
    print_table(make_pixel_table(results))


def _make_model_methods(
    arguments: Namespace, settings: dict[str, Any], samples: list["MaskSample"]
) -> list["Method"]:
    from saliency_ros.offline.evaluation.methods import PipelineMethod, needs_depth

    has_depth = any(sample.frame and sample.frame.depth_path for sample in samples)
    methods: list[Method] = []
    for name, pipeline in _iter_pipelines(arguments, settings):
        can_use_depth = has_depth and pipeline.uses_depth
        withheld = {name: can_use_depth and arguments.depth == "withhold"}
        if can_use_depth and arguments.depth == "both" and not needs_depth(pipeline):
            withheld[f"{name} without depth"] = True
        methods += [
            PipelineMethod(row_name, pipeline, base_maps=arguments.base_maps, withhold=withhold)
            for row_name, withhold in withheld.items()
        ]
    return methods


def _make_map_methods(
    arguments: Namespace, settings: dict[str, Any], samples: list["MaskSample"]
) -> list["Method"]:
    from saliency_ros.offline.evaluation.methods import DirectoryMethod

    # The trailing slash distinguishes a directory named ds from the model.
    paths = dict.fromkeys(arguments.maps)
    return [DirectoryMethod(f"{path}/", path, samples, Settings(**settings)) for path in paths]


def _to_json(result: "MethodResult", *, curves: bool) -> dict[str, Any]:
    summary = result.summarise()
    if curves and result.image_scores:
        arrays = vars(result.metrics.compute_curves()).items()
        summary["curves"] = {name: curve.round(5).tolist() for name, curve in arrays}
    return summary
