"""The standard depth baseline: points above the dominant plane are objects.

Usage: python tools/remove_planes.py DATASET OUT
Then: saliency evaluate DATASET --maps OUT

DATASET needs depth/ and camera.json. Each mask in OUT is split at depth discontinuities, so that
its connected components are the objects.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from saliency_ros.io.images import write_image
from saliency_ros.offline.datasets.instance_dataset import find_frames

INLIER_DISTANCE_M = 0.01
"""Points within this distance of a plane belong to it."""
MAX_DEPTH_STEP = 0.02
"""Adjacent pixels belong to different objects if their depths differ by this fraction."""
RANSAC_ITERATIONS, SAMPLE_COUNT = 300, 5000


def fit_dominant_plane(points):
    """Return the camera-facing unit normal and a point of the RANSAC plane of N×3 `points`."""
    rng = np.random.default_rng(0)
    points = rng.choice(points, SAMPLE_COUNT)
    a, b, c = rng.choice(points, (3, RANSAC_ITERATIONS))
    normals = np.cross(b - a, c - a)
    distances = abs(normals @ points.T - (normals * a).sum(axis=1, keepdims=True))
    is_inlier = distances < INLIER_DISTANCE_M * np.linalg.norm(normals, axis=1, keepdims=True)
    inliers = points[is_inlier[is_inlier.sum(axis=1).argmax()]]
    centre = inliers.mean(axis=0)
    normal = np.linalg.svd(inliers - centre, full_matrices=False)[2][2]
    return -np.sign(normal @ centre) * normal, centre


def compute_object_mask(depth, camera):
    """Return an H×W bool mask for H×W `depth` in metres, in which 0 is no measurement."""
    valid = depth > 0
    if not valid.any():
        return valid
    points = np.moveaxis(camera.make_ray_grid(depth.shape)[2] * depth, 0, -1)
    normal, centre = fit_dominant_plane(points[valid])
    # Remove only the far side of a discontinuity, so that the nearer object keeps its contour.
    nearest = cv2.erode(np.where(valid, depth, np.inf), np.ones((3, 3), np.uint8))
    return (
        valid
        & ((points - centre) @ normal > INLIER_DISTANCE_M)
        & (depth - nearest < MAX_DEPTH_STEP * depth)
    )


def main(dataset, output_directory):
    for frame in find_frames(Path(dataset), labelled=False):
        if not (frame.depth_path and frame.camera_path):
            sys.exit(f"error: {frame.image_path} has no depth, or its dataset has no camera.json")
        mask = compute_object_mask(frame.read_depth() / 1000, frame.read_camera())
        write_image(Path(output_directory, f"{frame.name}.png"), np.uint8(255) * mask)


if __name__ == "__main__":
    main(*sys.argv[1:])
