"""Span edits, and writing them to files."""
