"""The multi-level model's networks, their training and their export."""
