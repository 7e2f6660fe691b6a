"""Decoders for image, depth, video and CameraInfo messages."""
