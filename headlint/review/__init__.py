"""Posting findings to a GitHub pull request."""
