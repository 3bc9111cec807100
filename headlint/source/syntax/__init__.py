"""From the bytes of a Python file or a notebook to syntax trees, and from a node back to its text."""
