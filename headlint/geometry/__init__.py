"""What the loader will build from a config."""
