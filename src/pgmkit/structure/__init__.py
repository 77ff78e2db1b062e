"""Questions that a graph answers without its tables."""
