"""Fusion of base maps into one saliency map, and the `Model` interface."""
