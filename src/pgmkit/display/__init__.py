"""Plots, the animation and the HTML report."""
