# One salient region. In pixel coordinates, (0, 0) is the centre of the image's top-left pixel.
# 3D values are in the camera's optical frame: x right, y down, z forward, in metres.

uint32 id                         # Track id; constant while the object stays in view
sensor_msgs/RegionOfInterest roi  # Bounding box in the image
float32 score                     # Saliency, from 0 to 1
uint32 area                       # Number of pixels
geometry_msgs/Point centroid      # Mean pixel coordinates; z is 0

bool has_bearing                  # False without a calibration; bearing is then zero
geometry_msgs/Vector3 bearing     # Unit vector from the camera through the centroid

bool has_box                      # False without depth on the region; center and size are then zero
geometry_msgs/Point center        # Centre of the axis-aligned box around its visible surface
geometry_msgs/Vector3 size        # That box's extent
