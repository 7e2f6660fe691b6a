"""`saliency train`: networks, rules or logistic weights, from labelled images."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Any

from saliency_ros.cli import options
from saliency_ros.cli.console import print_stderr, print_table
from saliency_ros.errors import InputError
from saliency_ros.offline.training import settings
from saliency_ros.offline.training.settings import InstanceSettings, RuleSettings

if TYPE_CHECKING:
    from saliency_ros.offline.datasets.mask_dataset import MaskSample
    from saliency_ros.offline.evaluation.validation_comparison import ValidationScores

_COMPARISON_MESSAGES = {
    "better": "The model got better on these frames.",
    "the same": "The model is no better and no worse on these frames.",
    "mixed": "The model got worse in one way and better in another; check it before you use it.",
    "worse": "The model got WORSE on these frames. Keep the old one, and check the labels.",
}
_CHECKPOINT_FILES = (
    "run.json",
    *(f"{name}.safetensors" for name in ("level1", "level3", "things", "height")),
)
_FOLD_SCORES = {"mask_f": "mask F", "mask_precision": "precision", "mask_recall": "recall"}


def add_parser(subparsers: Any) -> None:
    """Add the `train` command, with a subcommand for each model, to `subparsers`."""
    summary = "Train a model on images with ground-truth masks or objects."
    parser = subparsers.add_parser("train", help=summary, description=summary)
    models = parser.add_subparsers(
        title="models", dest="model_type", metavar="MODEL", required=True
    )
    multilevel_text = "The multi-level saliency model; rerun to resume."
    for name, settings_class, run, text in (
        ("objects", InstanceSettings, _train_objects, "The objects model; rerun to resume."),
        ("rules", RuleSettings, _train_fusion, "Rough-set rules over base maps, by MODLEM."),
        ("pixelwise", settings.SamplingSettings, _train_fusion, "Logistic weights for base maps."),
        ("multilevel", settings.MultilevelSettings, _train_multilevel, multilevel_text),
    ):
        model_parser = models.add_parser(name, help=text, description=text)
        add = model_parser.add_argument
        nargs = "+" if run is _train_objects else None
        dataset_help = "A directory with images/, and masks/ or objects/."
        add("dataset", type=options.to_path, nargs=nargs, metavar="DATASET", help=dataset_help)
        add("--out", type=options.to_path, required=True, metavar="FILE", help="The file to write.")
        if run is _train_fusion:
            parse_folds = options.make_range_parser(int, 2, 100)
            add("--folds", type=parse_folds, metavar="N", help="Also run N-fold cross-validation.")
        options.add_force(model_parser)
        options.add_settings(model_parser, settings_class)
        model_parser.set_defaults(run=run, settings_class=settings_class)


def _parse_settings(arguments: Namespace) -> Any:
    settings_class = arguments.settings_class
    return settings_class(**options.get_explicit_settings(arguments, settings_class))


def _train_fusion(arguments: Namespace) -> None:
    from saliency_ros.io.atomic_output import stage_file
    from saliency_ros.offline.datasets.mask_dataset import find_mask_samples
    from saliency_ros.offline.training.fusion_learning import learn_logistic, learn_rules
    from saliency_ros.offline.training.pixel_samples import sample_pixels

    config, samples = _parse_settings(arguments), find_mask_samples(arguments.dataset)
    learner: Callable[..., str] = learn_rules if arguments.model_type == "rules" else learn_logistic
    learn = partial(learner, options=config)
    if arguments.folds:
        from saliency_ros.offline.evaluation.cross_validation import cross_validate

        if arguments.folds > len(samples):
            raise InputError(f"--folds ({arguments.folds}) exceeds the {len(samples)} images")
    with stage_file(arguments.out, force=arguments.force) as file:
        pixels = sample_pixels(samples, config)
        file.write_text(learn(pixels), encoding="utf-8")
    _print_usage_hint(arguments, arguments.model_type)
    if arguments.folds:
        kwargs = {"model": arguments.model_type, "seed": config.seed}
        folds = list(cross_validate(samples, pixels, learn, fold_count=arguments.folds, **kwargs))
        rows = {str(fold): scores for fold, scores in enumerate(folds, 1)}
        rows["mean"] = {key: mean(scores[key] for scores in folds) for key in _FOLD_SCORES}
        table = [[name, *(f"{row[key]:.3f}" for key in _FOLD_SCORES)] for name, row in rows.items()]
        print_table([["fold", *_FOLD_SCORES.values()], *table])


def _train_multilevel(arguments: Namespace) -> None:
    from saliency_ros.offline.datasets.mask_dataset import find_mask_samples

    config, samples = _parse_settings(arguments), find_mask_samples(arguments.dataset)
    with _stage_training_run(arguments, config, config.model) as (file, checkpoints, validation):
        from saliency_ros.offline.training.multilevel.run import train_multilevel

        validation += train_multilevel(samples, config, file, checkpoints)


def _train_objects(arguments: Namespace) -> None:
    from saliency_ros.offline.datasets.mask_dataset import find_mask_samples

    config = _parse_settings(arguments)
    datasets = [find_mask_samples(directory) for directory in arguments.dataset]
    with _stage_training_run(arguments, config, "objects") as (file, checkpoints, validation):
        from saliency_ros.offline.training.instance.run import train_instance

        validation += train_instance(datasets, config, file, checkpoints)


@contextmanager
def _stage_training_run(
    arguments: Namespace, config: Any, model: str
) -> Iterator[tuple[Path, Path, list["MaskSample"]]]:
    """Yield the staged weights path, the checkpoint directory and a list for validation samples.

    On success, remove the checkpoints and print the validation scores before and after training.
    """
    from saliency_ros.compute.weights import resolve_weights_path
    from saliency_ros.io.atomic_output import remove_files, stage_file
    from saliency_ros.offline.evaluation.validation_comparison import score_pipeline
    from saliency_ros.pipeline import Pipeline

    checkpoints = arguments.out.with_name(f"{arguments.out.name}.checkpoints")
    validation: list[MaskSample] = []
    with stage_file(arguments.out, force=arguments.force) as file:
        yield file, checkpoints, validation
        # Score while the file is staged, because it can replace the initial weights.
        files = {"before": resolve_weights_path(config.weights, f"{model}.npz"), "after": file}
        scores = {
            stage: score_pipeline(Pipeline(model=model, weights=path, device="cpu"), validation)
            for stage, path in files.items()
            if validation and path.exists()
        }
    scenes = [path.name for path in checkpoints.glob("scene-*")]
    remove_files(checkpoints, [*_CHECKPOINT_FILES, *scenes])
    _print_usage_hint(arguments, model)
    _print_scores(scores, len(validation))


def _print_scores(scores: dict[str, "ValidationScores"], frame_count: int) -> None:
    from saliency_ros.offline.evaluation.validation_comparison import compare_scores

    if not scores:
        print_stderr("warning: a single frame leaves no validation split; the model was not scored")
        return
    columns = [score.format_rows() for score in scores.values()]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table([[f"frames kept out: {frame_count}", *scores], *rows])
    if "before" in scores:
        print(_COMPARISON_MESSAGES[compare_scores(scores["before"], scores["after"])])


def _print_usage_hint(arguments: Namespace, model: str) -> None:
    print_stderr(f"wrote {arguments.out}; use it with --model {model} --weights {arguments.out}")
