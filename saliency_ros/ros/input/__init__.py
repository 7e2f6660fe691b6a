"""Synchronisation of images, depth, calibration and TF into Frames."""
