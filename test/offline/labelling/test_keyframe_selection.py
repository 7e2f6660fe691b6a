import cv2
import numpy as np
from skimage import data

from saliency_ros.offline.labelling.keyframe_selection import FrameSignature, KeyframeSelector

SCENE = cv2.resize(data.coffee(), (900, 600))


def make_signature(left, blur=0):
    window = SCENE[180:420, left : left + 320]
    return FrameSignature(cv2.blur(window, (blur, 1)) if blur else window)


def test_selector_with_static_camera_keeps_sharpest_and_changed_frames():
    selector, changed = KeyframeSelector(10), SCENE[180:420, :320].copy()
    changed[100:150, 60:110] = (20, 60, 230)
    signatures = {
        "blurred": make_signature(0, 9),
        "sharp": make_signature(1),
        "soft": make_signature(2, 4),
        "black": FrameSignature(np.zeros((240, 320, 3), np.uint8)),
        "changed": FrameSignature(changed),
    }
    dropped = [selector.add_candidate(name, signature) for name, signature in signatures.items()]
    assert dropped == [None, "blurred", "soft", "black", None]
    assert list(selector.selected) == ["sharp", "changed"]


def test_selector_with_long_pan_spreads_keyframes_over_its_length():
    selector = KeyframeSelector(5)
    for left in range(0, 580, 6):
        selector.add_candidate(str(left), make_signature(left))
    offsets = sorted(map(int, selector.selected))
    assert len(offsets) == 5
    assert np.diff(offsets).min() >= 24
    assert offsets[-1] - offsets[0] > 300
