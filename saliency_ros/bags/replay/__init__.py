"""Replay of bags through the node's processor, for `saliency replay`."""
