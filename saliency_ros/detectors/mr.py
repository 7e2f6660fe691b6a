"""MR: graph-based manifold ranking (Yang et al., CVPR 2013)."""

from saliency_ros.compute.kernel import Buffer
from saliency_ros.scene.manifold_ranking import rank_superpixels
from saliency_ros.scene.scene import Scene

DELTA_SQUARED = 0.14


def detect(scene: Scene) -> Buffer:
    """Return a map that is high for superpixels with low ranking relevance to all four borders."""
    segments = scene.superpixels
    return segments.paint(rank_superpixels(segments, segments.colours, delta_squared=DELTA_SQUARED))
