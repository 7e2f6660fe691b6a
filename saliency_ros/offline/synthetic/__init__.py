"""Synthetic robot views with exact instance labels and depth, for training, tests and the demo."""
