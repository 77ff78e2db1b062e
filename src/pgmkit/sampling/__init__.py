"""Samplers for the posteriors, and a network as a PyMC likelihood."""
