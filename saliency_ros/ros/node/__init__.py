"""The saliency node."""
