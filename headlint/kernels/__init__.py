"""Kernel and engine support, and the smoke test."""
