"""A whole training run of the objects model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from tqdm.contrib.concurrent import thread_map

from saliency_ros.compute.memory import configure_allocator
from saliency_ros.compute.weights import read_weights, resolve_weights_path
from saliency_ros.detectors.things import WEIGHTS
from saliency_ros.errors import SettingError, format_error
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.synthetic.assets import load_assets
from saliency_ros.offline.training.instance import export
from saliency_ros.offline.training.instance.batches import Batches
from saliency_ros.offline.training.instance.depth_dataset import DepthExamples
from saliency_ros.offline.training.instance.distillation import make_replay_scenes
from saliency_ros.offline.training.instance.export import get_tensors
from saliency_ros.offline.training.instance.fine_tuning import count_steps, fine_tune
from saliency_ros.offline.training.instance.networks import BACKBONE, Networks
from saliency_ros.offline.training.instance.optimisation import fit_network
from saliency_ros.offline.training.instance.rgb_dataset import RgbExamples, flip_and_tint
from saliency_ros.offline.training.instance.scene_cache import SceneCache
from saliency_ros.offline.training.run_directory import claim_run_directory, prepare_torch
from saliency_ros.offline.training.settings import InstanceSettings
from saliency_ros.offline.training.splits import split_by_blocks, split_by_stride

RENDERED_SHARE = 0.44
# Small windows teach the most for their cost; whole frames teach the context that a robot has.
COLOUR_STAGES = ((0.4, (256, 320), 8), (0.85, (320, 416), 6), (1.0, (384, 512), 4))
DEPTH_STAGES = ((0.6, (160, 192), 8), (1.0, (192, 256), 6))
BACKBONE_RATE, DECODER_RATE, DEPTH_RATE = 0.0025, 0.006, 0.012
SCENES, COLOUR_STEPS, DEPTH_STEPS = 5000, 15_000, 6000
STEPS_A_SCENE = 4
"""In fine-tuning."""


def train_instance(
    sets: Sequence[Sequence[MaskSample]], options: InstanceSettings, out: Path, checkpoints: Path
) -> list[MaskSample]:
    """Train, write `out` and return the pairs to score it on.

    A run with the same data and options goes on from `checkpoints`.
    """
    device = prepare_torch(options)
    configure_allocator()
    start = None
    if options.weights or options.fine_tune:
        start = read_weights(resolve_weights_path(options.weights, WEIGHTS), "objects")
    splits = list(map(split_by_blocks if options.fine_tune else split_by_stride, sets))
    learned = [one.training for one in splits]
    scored = [p for one in splits for p in one.validation]
    pairs = [pair for pairs in learned for pair in pairs]
    # A bad file should stop the run now, not hours in. Cutting out reads the other photos.
    unread = [*scored, *(pair for pair in pairs if pair.frame)]
    thread_map(_check, unread, desc="checking", disable=None, max_workers=torch.get_num_threads())
    folder = Path(options.stock).expanduser() if options.stock else None
    stock = load_assets(folder, [pair for pair in pairs if not pair.frame])
    torch.manual_seed(options.seed)
    networks = (export.restore_networks(start) if start else _pretrained()).to(device)
    options = _with_lengths(options, len(pairs))
    names = ("scenes", "steps", "depth_steps", "seed", *["fine_tune"] * options.fine_tune)
    recipe = {name: getattr(options, name) for name in names}
    claim_run_directory(checkpoints, recipe, pairs, start)
    logging.getLogger("saliency_ros").info("Training on %s; checkpoints: %s", device, checkpoints)
    if start and options.fine_tune:
        fine_tune(
            networks.things,
            learned,
            make_replay_scenes(checkpoints, options.scenes, stock),
            steps=options.steps,
            seed=options.seed,
            checkpoint=checkpoints / "things.safetensors",
        )
        replace(start, config=start.config | recipe, tensors=get_tensors(networks)).write(out)
    else:
        _fit_both(networks, learned, SceneCache(checkpoints, options.scenes, stock), options)
        export.export_weights(networks, {"backbone": BACKBONE, **recipe}).write(out)
    return scored


def _check(pair: MaskSample) -> None:
    pair.load()


def _with_lengths(options: InstanceSettings, frames: int) -> InstanceSettings:
    defaults = (count_steps(frames), 0) if options.fine_tune else (COLOUR_STEPS, DEPTH_STEPS)
    steps, depth_steps = defaults
    steps = steps if options.steps < 0 else options.steps
    scenes = min(steps // STEPS_A_SCENE + 1, SCENES) if options.fine_tune else SCENES
    depth_steps = depth_steps if options.depth_steps < 0 else options.depth_steps
    return replace(options, scenes=options.scenes or scenes, steps=steps, depth_steps=depth_steps)


def _fit_both(
    networks: Networks,
    learned: Sequence[Sequence[MaskSample]],
    scenes: SceneCache,
    options: InstanceSettings,
) -> None:
    things, height, seed = networks.things, networks.height, options.seed
    colour = RgbExamples(scenes, learned, RENDERED_SHARE)
    rates = [(things.stages, BACKBONE_RATE), (things.decoder, DECODER_RATE)]
    if next(things.parameters()).is_cuda:  # Only a GPU can afford the finest block.
        rates.append((things.stem[-1].requires_grad_(), BACKBONE_RATE / 2))
    batches = Batches(colour, COLOUR_STAGES, options.steps, seed, flip_and_tint)
    fit_network(things, rates, batches, scenes.directory / "things.safetensors")
    batches = Batches(DepthExamples(scenes), DEPTH_STAGES, options.depth_steps, seed)
    fit_network(height, [(height, DEPTH_RATE)], batches, scenes.directory / "height.safetensors")


def _pretrained() -> Networks:
    try:
        return Networks(pretrained=True)
    except Exception as error:  # timm and the hub client raise many kinds.
        raise SettingError(f"cannot load the backbone {BACKBONE}: {format_error(error)}") from error
