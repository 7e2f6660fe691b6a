"""Readers and writers of data set directories and COCO files."""
