"""Python source: the geometry it writes and the quantities it computes."""
