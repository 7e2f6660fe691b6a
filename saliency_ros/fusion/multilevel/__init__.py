"""The multi-level model: a coarse network, superpixel ranking and a refinement network."""
