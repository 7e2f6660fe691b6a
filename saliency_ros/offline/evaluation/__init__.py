"""Metrics and reports for saliency maps, instances and tracking."""
