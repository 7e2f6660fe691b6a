"""Data augmentation for the RGB network."""
