"""Obstacle points and sensor health."""
