"""The node's settings and ROS 2 parameter files."""
