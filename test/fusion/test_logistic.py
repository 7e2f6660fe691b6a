import numpy as np
import pytest
from scipy.special import expit

from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.errors import WeightsError
from saliency_ros.fusion.logistic import read_logistic

VERSION_1 = "saliency-pixelwise 1\nbias -3\nmdc 4.5\nrc -0.25\nend\n"


def test_logistic_fusion_from_file_returns_sigmoid_of_weighted_maps(tmp_path):
    (tmp_path / "mine").write_text(VERSION_1)
    logistic = read_logistic(tmp_path / "mine")
    maps = np.random.default_rng(0).random((2, 5, 7), "f")
    assert logistic.detectors == ("mdc", "rc")
    expected = expit(-3 + 4.5 * maps[0] - 0.25 * maps[1])
    np.testing.assert_allclose(logistic.fuse(CpuBackend(), list(maps)), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("4.5", "4,5", "line 3: expected a name and a number"),
        ("4.5", "nan", "line 3: a weight's magnitude"),
        ("bias -3\n", "", "must be the bias"),
        ("rc", "mdc", "named twice"),
        ("pixelwise", "rules", "starts with 'saliency-pixelwise 1'"),
    ],
)
def test_read_logistic_on_invalid_file_names_path_and_cause(old, new, cause, tmp_path):
    (tmp_path / "mine").write_text(VERSION_1.replace(old, new))
    with pytest.raises(WeightsError, match=f"mine.*{cause}"):
        read_logistic(tmp_path / "mine")
