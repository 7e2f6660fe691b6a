"""The `objects` model, and the extraction of regions from any model's saliency map."""
