"""Batch tools: data sets, detection, labelling, synthetic scenes, training and evaluation."""
