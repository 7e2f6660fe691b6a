# The salient regions of one camera image.

uint8 VERSION=1          # Version of this package's messages; incremented when a field changes

std_msgs/Header header   # The camera image's header
uint32 image_height
uint32 image_width
SalientRegion[] regions  # Most salient first; empty if there are none
