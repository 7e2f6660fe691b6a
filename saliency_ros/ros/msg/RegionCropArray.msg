# The pixels of every salient region of one camera image.

uint8 VERSION=1         # Version of this package's messages; incremented when a field changes

std_msgs/Header header  # The camera image's header
RegionCrop[] crops      # Most salient first
