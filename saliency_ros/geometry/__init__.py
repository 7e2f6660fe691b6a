"""Depth registration, ground contact, and the 3D points and boxes of regions."""
