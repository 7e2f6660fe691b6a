"""Image, mask, video and JSON files, and atomic output."""
