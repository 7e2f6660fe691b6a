# A confirmed object, in view or retained in the map. Lengths are in metres, in the array's frame.

uint32 id                          # Also the id of its regions and its cloud points
geometry_msgs/Pose pose            # The centre of its box; in a fixed frame the box is upright
geometry_msgs/Vector3 size         # The box's extent along the pose's axes
geometry_msgs/Vector3 velocity     # Metres per second
float32 score                      # Saliency when last observed, from 0 to 1
float32 age                        # Seconds since its first observation
builtin_interfaces/Time last_seen  # The stamp of the last image in which it was a region
bool in_view                       # True if it is a region of this image
bool is_cut                        # True if the image border truncates that region
float32[] descriptor               # Unit vector from its best view; compare by dot product
