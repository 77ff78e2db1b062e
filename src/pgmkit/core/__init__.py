"""Snapshots, labels, array types, argument checks and the memory limit."""
