"""Offline replay of ROS bags, and the comparison of two replays. No ROS is needed."""
