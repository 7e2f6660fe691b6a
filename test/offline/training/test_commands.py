"""`saliency train`, from a dataset directory to a model that the pipeline runs."""

import numpy as np
import pytest

from saliency_ros import Pipeline
from saliency_ros.cli.main import main
from saliency_ros.compute.weights import read_weights
from saliency_ros.offline.datasets.mask_dataset import find_mask_samples
from saliency_ros.offline.training.multilevel.augmentation import augment_sample
from saliency_ros.offline.training.pixel_samples import sample_pixels
from saliency_ros.offline.training.settings import SamplingSettings


def run_train(*arguments):
    return main(["train", *map(str, arguments)])


@pytest.mark.parametrize("model", ["rules", "pixelwise"])
def test_train_fusion_with_folds_cross_validates_and_writes_usable_model(
    model, dataset_dir, tmp_path, draw_disc, compute_iou, capsys
):
    command = (model, dataset_dir, "--out", tmp_path / "weights", "--detectors", "mdc", "hc")
    assert run_train(*command, "--folds", 3) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row[0] for row in rows] == ["fold", "1", "2", "3", "mean"]
    assert float(rows[-1][1]) > 0.9
    pipeline, (frame, truth) = Pipeline(model=model, weights=tmp_path / "weights"), draw_disc()
    assert pipeline.map_names == ("mdc", "hc")
    assert compute_iou(pipeline(frame).mask, truth) > 0.9
    assert run_train(*command) != 0
    assert "--force" in capsys.readouterr().err


def test_sample_pixels_with_paper_settings_gives_exact_class_counts(dataset_dir):
    samples = sample_pixels(
        find_mask_samples(dataset_dir), SamplingSettings(samples=100, salient_share=0.1)
    )
    assert np.bincount(samples.image_index).tolist() == [100] * 12
    assert np.bincount(samples.image_index[samples.salient]).tolist() == [10] * 12


def test_augment_sample_keeps_masks_aligned_and_generates_empty_scenes(dataset_dir):
    samples, rng = find_mask_samples(dataset_dir), np.random.default_rng(0)
    frames = [augment_sample(rng, samples[n % 12], samples, 96) for n in range(120)]
    assert 2 <= sum(not mask.any() for _, mask in frames) <= 15
    deviations = [
        rgb[mask == 255].std(0).max() for rgb, mask in frames if (mask == 255).sum() > 500
    ]
    assert np.median(deviations) < 3


def test_train_multilevel_after_interrupt_resumes_to_identical_weights(
    dataset_dir, tmp_path, monkeypatch, draw_disc, compute_iou, capsys
):
    from saliency_ros.offline.training import loop
    from saliency_ros.offline.training.multilevel import fit_coarse

    options = ("--fine-tune", "--epochs", 0.5, "--refine-epochs", 0.6, "--batch", 2)
    options += ("--device", "cpu")
    assert run_train("multilevel", dataset_dir, "--out", tmp_path / "full.npz", *options) == 0
    frame, truth = draw_disc()
    pipeline = Pipeline(model="multilevel", weights=tmp_path / "full.npz")
    assert compute_iou(pipeline(frame).mask, truth) > 0.9

    calls = []

    def interrupt_loss(*arguments):
        calls.append(None)
        if len(calls) == 5:  # In the third step.
            raise KeyboardInterrupt
        return loop.compute_mask_loss(*arguments)

    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_S", 0)
    monkeypatch.setattr(fit_coarse, "compute_mask_loss", interrupt_loss)
    command = ("multilevel", dataset_dir, "--out", tmp_path / "resumed.npz", *options)
    with pytest.raises(KeyboardInterrupt):
        run_train(*command)
    assert not (tmp_path / "resumed.npz").exists()
    assert run_train(*command, "--seed", 1) != 0
    assert "other images or options" in capsys.readouterr().err
    assert run_train(*command) == 0
    assert len(calls) == 7
    full, resumed = (read_weights(tmp_path / name) for name in ("full.npz", "resumed.npz"))
    assert full.digest == resumed.digest
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "full.npz", "resumed.npz"]


def test_train_multilevel_with_convolutional_backbone_writes_usable_model(
    dataset_dir, tmp_path, monkeypatch, draw_disc
):
    import timm

    create = timm.create_model
    # Random weights replace the hub's 500 MB download.
    monkeypatch.setattr(timm, "create_model", lambda n, **o: create(n, **o | {"pretrained": False}))
    options = ("--backbone", "timm/vgg16.tv_in1k", "--epochs", 0.1, "--refine-epochs", 0.1)
    assert (
        run_train("multilevel", dataset_dir, "--out", tmp_path / "vgg.npz", "--batch", 2, *options)
        == 0
    )
    assert read_weights(tmp_path / "vgg.npz").config["backbone"] == "timm/vgg16.tv_in1k"
    result = Pipeline(model="multilevel", weights=tmp_path / "vgg.npz")(
        draw_disc()[0], maps=["ranking"]
    )
    assert np.ptp(result.maps["ranking"]) > 200
