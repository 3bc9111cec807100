"""File formats as values with spans."""
