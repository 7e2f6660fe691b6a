import numpy as np
import pytest

from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.fusion.dempster_shafer import fuse_maps


def compute_reference(beliefs):
    """Return the paper's Eqs. 4-14 for one pixel's `beliefs`, in float64."""
    n = len(beliefs)
    masses = [{"FG": p, "BG": 1 - p} for p in beliefs]

    def compute_similarity(i, j):
        agreement = sum(i[a] * j[b] for a in i for b in j if a == b)
        return agreement / np.sqrt(sum(v**2 for v in i.values()) * sum(v**2 for v in j.values()))

    support = [sum(compute_similarity(i, j) for j in masses) for i in masses]
    average = sum(s / sum(support) * m["FG"] for s, m in zip(support, masses, strict=True))
    combined = average**n / (average**n + (1 - average) ** n)
    return 0.35 * average + 0.65 * combined


@pytest.mark.parametrize("count", [2, 3, 4, 9, 16, 31])
def test_fuse_maps_on_random_maps_matches_paper_equations(count):
    rng = np.random.default_rng(count)
    maps = rng.random((count, 6, 9), np.float32)
    maps[:, 0] = rng.integers(0, 2, (count, 9))
    maps[:, 1, :3] = 0, 0.5, 1
    expected = np.apply_along_axis(compute_reference, 0, maps.astype(float))
    np.testing.assert_allclose(fuse_maps(CpuBackend(), list(maps)), expected, atol=1e-5)
    np.testing.assert_allclose(
        fuse_maps(CpuBackend(), list(1 - maps[::-1])), 1 - expected, atol=1e-5
    )


def test_fuse_maps_ignores_map_with_zero_weight():
    maps = list(np.random.default_rng(0).random((4, 6, 8), np.float32))
    zeros = np.zeros((6, 8), np.float32)
    weighted = fuse_maps(CpuBackend(), maps, [None, zeros + 1, None, zeros])
    np.testing.assert_allclose(weighted, fuse_maps(CpuBackend(), maps[:3]), atol=1e-4)
    assert not fuse_maps(CpuBackend(), maps, [zeros] * 4).any()
