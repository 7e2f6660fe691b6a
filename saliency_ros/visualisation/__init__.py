"""Overlays and captions."""
