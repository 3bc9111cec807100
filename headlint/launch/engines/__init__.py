"""What each engine reads, and what it demands of a model's shape as it starts. One table for each."""
