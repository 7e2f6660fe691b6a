"""Fusion by rough-set rules: the rule types, their file format and their lookup table."""
