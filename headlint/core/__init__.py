"""The types that every layer shares. Nothing here knows a file format or a model."""
