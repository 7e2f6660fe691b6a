"""Example nodes: the demo camera and recognition by descriptor."""
