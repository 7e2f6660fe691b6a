import numpy as np
import pytest

from saliency_ros.ros.decoding.errors import MessageError
from saliency_ros.ros.decoding.point_cloud import decode_points
from saliency_ros.ros.typestore import make_message

POINTS = np.random.default_rng(0).integers(-99, 99, (4, 5, 3))


def make_cloud(dtype="<f4", datatype=7, padding=0, offsets=(9, 17, 1), **overrides):
    layout = {"names": list("xyz"), "formats": [dtype] * 3, "offsets": offsets, "itemsize": 26}
    records = np.zeros((4, 5), layout)
    records["x"], records["y"], records["z"] = np.moveaxis(POINTS, 2, 0)
    rows = np.pad(records.view(np.uint8), ((0, 0), (0, padding)))
    fields = [
        make_message("sensor_msgs/msg/PointField", name=name, offset=offset, datatype=datatype)
        for name, offset in zip("xyz", offsets, strict=True)
    ]
    values = {"height": 4, "width": 5, "point_step": 26, "row_step": rows.shape[1]}
    values |= {"fields": fields, "is_bigendian": dtype[0] == ">", "data": rows.ravel()}
    return make_message("sensor_msgs/msg/PointCloud2", **values | overrides)


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"dtype": ">f8", "datatype": 8},
        {"dtype": "<i2", "datatype": 3, "padding": 3},
        {"height": 1, "width": 20, "row_step": 0},
    ],
)
def test_decode_points_reads_any_layout(layout):
    assert np.array_equal(decode_points(make_cloud(**layout)), POINTS.reshape(-1, 3))


def test_decode_points_of_empty_cloud_returns_no_points():
    assert decode_points(make_message("sensor_msgs/msg/PointCloud2")).shape == (0, 3)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"height": 5}, "need 650"),
        ({"fields": []}, "no numeric field x"),
        ({"datatype": 0}, "no numeric field x"),
        ({"point_step": 20}, "exceeds point_step"),
        ({"width": 2**31}, "over the limit"),
    ],
)
def test_decode_points_rejects_invalid_cloud(fields, cause):
    with pytest.raises(MessageError, match=cause):
        decode_points(make_cloud(**fields))
