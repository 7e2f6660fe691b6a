# The pixels of one salient region.

uint32 id                         # The id of the SalientRegion
sensor_msgs/RegionOfInterest roi  # The crop's bounding box in the camera image
sensor_msgs/Image image           # rgb8, the size of roi
sensor_msgs/Image mask            # mono8, the size of roi: 255 on the region, 0 elsewhere
