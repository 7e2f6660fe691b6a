"""Builds each output message, for rclpy and rosbags alike."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.frame import Frame
from saliency_ros.core.region import Region
from saliency_ros.core.result import Result
from saliency_ros.ros.input.optical_frame import OPTICAL
from saliency_ros.ros.message_types import Message, MessageFactory
from saliency_ros.ros.output import messages_3d
from saliency_ros.ros.output.messages_3d import POINT_TYPE, VECTOR_TYPE, MessageBuilder3D, build_xyz
from saliency_ros.visualisation.overlay import draw_result

ENCODINGS = {(2, 1): "mono8", (2, 2): "16UC1", (3, 1): "rgb8"}
UINT32, FLOAT32 = 6, 7
"""Constants of PointField."""
JPEG_QUALITY = 85


class MessageBuilder:
    """Builds the outputs of one camera message with `make`; each gets a copy of `header`.

    The copy's frame_id has no leading slash, which tf2 would reject. `transform` is the 4×4 matrix
    from the optical frame, in which results are given, to the header's frame.
    """

    def __init__(self, make: MessageFactory, header: Message, transform: Array = OPTICAL) -> None:
        self._make, self._transform = make, transform
        typename = "builtin_interfaces/msg/Time"
        stamp = make(typename, sec=header.stamp.sec, nanosec=header.stamp.nanosec)
        self.header = make("std_msgs/msg/Header", stamp=stamp, frame_id=header.frame_id.lstrip("/"))

    def build_image(self, pixels: Array) -> Message:
        """Return `pixels` as an Image: H×W uint8 as mono8, H×W uint16 as 16UC1, H×W×3 as rgb8."""
        return self._make(
            "sensor_msgs/msg/Image",
            header=self.header,
            height=pixels.shape[0],
            width=pixels.shape[1],
            encoding=ENCODINGS[pixels.ndim, pixels.itemsize],
            step=pixels[0].nbytes,
            data=pixels.ravel().view(np.uint8),
        )

    def build_overlay(self, frame: Frame, result: Result) -> Message:
        """Return an rgb8 Image of `result` drawn on `frame`."""
        return self.build_image(draw_result(frame, result))

    def build_compressed_overlay(self, frame: Frame, result: Result) -> Message:
        """Return `result` drawn on `frame` as a JPEG CompressedImage for image_transport."""
        bgr = cv2.cvtColor(draw_result(frame, result), cv2.COLOR_RGB2BGR)
        _, jpeg = cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))
        typename = "sensor_msgs/msg/CompressedImage"
        image_format = "rgb8; jpeg compressed bgr8"
        return self._make(typename, header=self.header, format=image_format, data=jpeg.ravel())

    def build_regions(self, result: Result) -> Message:
        """Return the regions of `result` as a SalientRegionArray."""
        height, width = result.mask.shape
        typename = "saliency_ros/msg/SalientRegionArray"
        regions = [self._build_region(region) for region in result.regions]
        return self._make(
            typename, header=self.header, image_height=height, image_width=width, regions=regions
        )

    def build_detections(self, regions: Sequence[Region]) -> Message:
        """Return `regions` as a vision_msgs/Detection2DArray."""
        typename = "vision_msgs/msg/Detection2DArray"
        detections = [self._build_detection(region) for region in regions]
        return self._make(typename, header=self.header, detections=detections)

    def build_crops(self, rgb: Array, regions: Sequence[Region]) -> Message:
        """Return a RegionCropArray of `regions`, cropped from the H×W×3 uint8 image `rgb`."""
        typename, crops = "saliency_ros/msg/RegionCrop", []
        for region in regions:
            pixels = rgb[region.y : region.y + region.height, region.x : region.x + region.width]
            image, mask = self.build_image(pixels), self.build_image(region.mask)
            roi = self._build_roi(region)
            crops.append(self._make(typename, id=int(region.id), roi=roi, image=image, mask=mask))
        return self._make("saliency_ros/msg/RegionCropArray", header=self.header, crops=crops)

    def build_cloud(self, points: Array | None, ids: Array | None = None) -> Message:
        """Return a PointCloud2 of float32 x, y, z and uint32 id, or None if `points` is None.

        `points` is N×3, in metres in the optical frame. `ids` has N elements; without it, the cloud
        has no id field.
        """
        if points is None:
            return None
        names = ("x", "y", "z") if ids is None else ("x", "y", "z", "id")
        records = np.empty((len(points), len(names)), "<f4")
        records[:, :3] = self._to_frame(points)
        if ids is not None:
            records.view("<u4")[:, 3] = ids
        make_field = partial(self._make, "sensor_msgs/msg/PointField", count=1)
        fields = [
            make_field(name=name, offset=4 * index, datatype=UINT32 if name == "id" else FLOAT32)
            for index, name in enumerate(names)
        ]
        return self._make(
            "sensor_msgs/msg/PointCloud2",
            header=self.header,
            height=1,
            width=len(points),
            fields=fields,
            point_step=4 * len(names),
            row_step=records.nbytes,
            data=records.ravel().view(np.uint8),
            is_dense=True,
        )

    def make_builder_3d(self, fixed_frame: str, cache: messages_3d.PartCache) -> MessageBuilder3D:
        """Return the builder for boxes in `fixed_frame` or, if that is "", in the optical frame.

        `cache` persists across the frames of a stream.
        """
        if not fixed_frame:
            up = np.array([0, -1, 0])
            return MessageBuilder3D(self._make, self.header, self._transform, up, cache)
        header = self._make("std_msgs/msg/Header", stamp=self.header.stamp, frame_id=fixed_frame)
        return MessageBuilder3D(self._make, header, np.eye(4), np.array([0, 0, 1]), cache)

    def _build_region(self, region: Region) -> Message:
        box = region.optical_box
        size = abs(self._transform[:3, :3]) @ box.size if box else None
        bearing = None if region.bearing is None else self._rotate(region.bearing)
        return self._make(
            "saliency_ros/msg/SalientRegion",
            id=int(region.id),
            roi=self._build_roi(region),
            score=float(region.score),
            area=int(region.area),
            centroid=build_xyz(self._make, POINT_TYPE, (*region.centroid, 0)),
            has_bearing=region.bearing is not None,
            bearing=build_xyz(self._make, VECTOR_TYPE, bearing),
            has_box=box is not None,
            center=build_xyz(self._make, POINT_TYPE, self._to_frame(box.center) if box else None),
            size=build_xyz(self._make, VECTOR_TYPE, size),
        )

    def _build_detection(self, region: Region) -> Message:
        make, box_3d = self._make, region.optical_box
        x, y = float(region.x + region.width / 2), float(region.y + region.height / 2)
        position = make("vision_msgs/msg/Point2D", x=x, y=y)
        typename = "vision_msgs/msg/BoundingBox2D"
        center = make("vision_msgs/msg/Pose2D", position=position)
        box = make(typename, center=center, size_x=float(region.width), size_y=float(region.height))
        pose = messages_3d.build_pose(make, self._to_frame(box_3d.center) if box_3d else None)
        typename = "vision_msgs/msg/Detection2D"
        results = [messages_3d.build_hypothesis(make, region.score, pose)]
        return make(typename, header=self.header, results=results, bbox=box, id=str(region.id))

    def _build_roi(self, region: Region) -> Message:
        x, y, width, height = map(int, (region.x, region.y, region.width, region.height))
        typename = "sensor_msgs/msg/RegionOfInterest"
        return self._make(typename, x_offset=x, y_offset=y, height=height, width=width)

    def _to_frame(self, points: Array) -> Array:
        """Transform ...×3 `points` from the optical frame to the header's frame."""
        is_identity = self._transform is OPTICAL
        return points if is_identity else self._rotate(points) + self._transform[:3, 3]

    def _rotate(self, vectors: Array) -> Array:
        """Rotate ...×3 `vectors` from the optical frame to the header's frame."""
        return vectors if self._transform is OPTICAL else vectors @ self._transform[:3, :3].T
