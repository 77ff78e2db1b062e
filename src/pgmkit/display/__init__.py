"""Plots, the animation and the HTML report."""

from functools import partial

from pgmkit.moved import old_attribute

# The limits on pictures are set as, for instance, pgmkit.display.graphs.MAX_NODES.
__getattr__ = partial(old_attribute, __name__)
