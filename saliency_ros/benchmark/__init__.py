"""The benchmark: time and memory of each interface, with a baseline model in the same run."""
