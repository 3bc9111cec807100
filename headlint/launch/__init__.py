"""Where a model is meant to run, and whether it will."""
