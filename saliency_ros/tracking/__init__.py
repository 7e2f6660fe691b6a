"""Descriptors, data association, track states and the object map."""
