"""Following boxes over time."""
