"""The networks of the `objects` model, their training data and their export."""
