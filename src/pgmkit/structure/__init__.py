"""Questions that a graph answers without its tables."""

from functools import partial

from pgmkit.moved import old_attribute

__getattr__ = partial(old_attribute, __name__)
