"""Measures how transformers' families treat attention geometry."""
