"""A training run exports usable weights, even if int8 is too coarse for them."""

import numpy as np
import torch

from saliency_ros import Pipeline
from saliency_ros.compute.weights import read_weights
from saliency_ros.offline.datasets.mask_dataset import find_mask_samples
from saliency_ros.offline.training.multilevel.config import MultilevelConfig
from saliency_ros.offline.training.multilevel.export import TorchNetworks
from saliency_ros.offline.training.multilevel.precision_selection import export_verified


def test_export_verified_with_large_quantisation_error_keeps_matrices_in_float(
    dataset_dir, tmp_path, draw_disc, caplog
):
    torch.manual_seed(0)
    config = MultilevelConfig(layers=(0, 1, 2), size=64, backbone_size=56)
    networks = TorchNetworks(config, pretrained=False).eval()
    with torch.no_grad():
        networks.coarse.head.weight *= 300
        for lateral in networks.coarse.laterals:
            # Normalised features sum to 0, so the offset changes only the int8 step size.
            lateral.weight *= 10
            lateral.weight += 30
    export_verified(
        networks, config, None, find_mask_samples(dataset_dir)[:3], tmp_path / "trained.npz"
    )
    assert "in float" in caplog.text
    tensors = read_weights(tmp_path / "trained.npz").tensors
    assert tensors["coarse.laterals.0.weight"].dtype == np.float32
    assert any(name.endswith("qkv.weight.int8") for name in tensors)
    pipeline = Pipeline(model="multilevel", weights=tmp_path / "trained.npz", device="cpu")
    assert np.ptp(pipeline(draw_disc()[0]).saliency) > 0
