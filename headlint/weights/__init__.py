"""Saved weights, as far as their names and shapes tell."""
