import numpy as np
import pytest
import torch

from saliency_ros.cli.main import main
from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.compute.weights import MODELS_DIRECTORY, read_weights
from saliency_ros.offline.training.instance.batches import ECHOES, GPU_FACTOR, Batches
from saliency_ros.offline.training.instance.export import restore_networks
from saliency_ros.offline.training.instance.losses import compute_loss
from saliency_ros.offline.training.instance.networks import (
    BOX_OFFSETS,
    EDGE,
    OBJECTNESS,
    decode_box_offsets,
)
from saliency_ros.offline.training.instance.targets import flip_targets, make_targets
from saliency_ros.scene.networks import ObjectNetworks


def test_make_targets_marks_edges_only_between_objects_and_upweights_small_objects():
    objects = np.zeros((60, 80), np.uint8)
    objects[10:50, 10:40], objects[10:50, 40:70], objects[54:57, 4:7], objects[:4] = 1, 2, 3, 255
    truth, weight = make_targets(objects)
    assert set(np.nonzero(truth[EDGE, 11:49])[1]) == {39, 40}
    assert weight[OBJECTNESS, 55, 5] > 5 * weight[OBJECTNESS, 30, 20] > 0
    assert not weight[:, :3].any()


def test_compute_loss_is_minimal_at_true_box_offsets():
    objects = np.zeros((32, 48), np.uint8)
    objects[4:28, 8:24], objects[12:28, 24:44] = 1, 2
    y, x = np.mgrid[2:32:4, 2:48:4] + 0.5
    offsets = np.where(x < 24, [x - 8, y - 4, 24 - x, 28 - y], [x - 24, y - 12, 44 - x, 28 - y])
    coarse, targets = torch.zeros(1, 8, 8, 12), torch.from_numpy(make_targets(objects))[None]

    def compute_scaled_loss(scale):
        coarse[0, BOX_OFFSETS] = torch.from_numpy(scale * offsets.clip(0.1) / 8).log()
        return compute_loss(torch.zeros(1, 4, 32, 48), coarse, targets)

    assert compute_scaled_loss(1) < min(compute_scaled_loss(0.95), compute_scaled_loss(1.05))


def test_flip_targets_equals_targets_of_flipped_frame():
    objects = np.random.default_rng(0).integers(0, 4, (6, 8), np.uint8).repeat(5, 0).repeat(5, 1)
    targets, expected = (
        torch.from_numpy(make_targets(ids.copy()))[None] for ids in (objects, objects[:, ::-1])
    )
    assert torch.equal(flip_targets(targets), expected)


@pytest.mark.filterwarnings("ignore:.*pin_memory", "ignore:.*fork")
def test_batches_with_data_echoing_repeat_each_example_four_times():
    def make_example(rng, shape):
        return np.full((1, *shape), rng.integers(256), np.uint8), np.ones(1, np.float32)

    batches = Batches(make_example, [(0.9, (2, 2), 1), (1, (2, 4), 1)], 60, 0)
    actual = [inputs for inputs, _ in batches._echoed(range(60), torch.device("cpu"))]
    new = [batches._drawn(step, GPU_FACTOR)[0] for step in range(60)]
    assert torch.equal(actual[50], torch.cat([new[50 - age] for age in (0, *ECHOES)]))
    assert torch.equal(actual[55], torch.cat([new[55], *[new[54]] * 3]))  # A new shape.


def test_train_objects_updates_both_networks_and_exports_dynamic_shapes(dataset_dir, tmp_path):
    path = tmp_path / "trained.npz"
    options = "--weights shipped:objects.npz --steps 2 --depth-steps 2 --scenes 2 --device cpu"
    assert main(["train", "objects", str(dataset_dir), "--out", str(path), *options.split()]) == 0
    assert not path.with_name("trained.npz.checkpoints").exists()
    before, after = (
        read_weights(file, "objects") for file in (MODELS_DIRECTORY / "objects.npz", path)
    )
    backend, rng = CpuBackend(), np.random.default_rng(0)
    exported, trained = ObjectNetworks(backend, path), restore_networks(after).eval()
    for name, shape, max_value in (("things", (3, 64, 160), 255), ("height", (8, 32, 80), 1)):
        head = f"{name}.decoder.head.weight"
        assert not np.array_equal(before.tensors[head], after.tensors[head])
        planes = max_value * rng.random(shape, np.float32)
        maps = getattr(exported, name)(backend, planes, shapes=[(32, 80)] * 3 + [(4, 8, 20)])
        with torch.no_grad():
            (logits,), (coarse,) = getattr(trained, name)(torch.from_numpy(planes)[None])
        for actual, expected in zip(
            maps, [*logits[:3].sigmoid(), decode_box_offsets(coarse[BOX_OFFSETS])], strict=False
        ):
            assert actual == pytest.approx(expected.numpy(), rel=1e-3, abs=1e-3)
