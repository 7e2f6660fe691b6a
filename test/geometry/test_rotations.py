from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from saliency_ros.geometry.rotations import matrix_to_quaternion, quaternion_to_matrix, slerp


def test_rotations_match_scipy_including_identity_and_180_degrees():
    random = np.random.default_rng(0)
    quaternions = np.vstack([random.normal(size=(40, 4)), np.eye(4), np.eye(4)[3:]])
    for first, second in pairwise(quaternions[:-4]):
        (start, end), fraction = map(Rotation.from_quat, (first, second)), 2 * random.random()
        expected = start * Rotation.from_rotvec(fraction * (start.inv() * end).as_rotvec())
        assert np.allclose(
            quaternion_to_matrix(slerp(first, second, fraction)), expected.as_matrix()
        )
    for quaternion in quaternions:
        matrix = Rotation.from_quat(quaternion).as_matrix()
        assert np.allclose(quaternion_to_matrix(matrix_to_quaternion(matrix)), matrix)
        assert np.allclose(quaternion_to_matrix(slerp(quaternion, -quaternion, 0.3)), matrix)
