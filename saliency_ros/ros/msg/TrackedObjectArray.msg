# The tracked objects at the time of one camera image.

uint8 VERSION=1          # Version of this package's messages; incremented when a field changes

std_msgs/Header header   # The image's stamp; fixed_frame, or without a pose the image's frame
TrackedObject[] objects  # In order of first observation
