"""Per-frame features that detectors share, computed lazily and cached."""
