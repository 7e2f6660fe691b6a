"""Metrics, summary and contact sheet of a comparison between two replays."""
