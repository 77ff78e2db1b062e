"""A model and its data, read once. Fits, posteriors, PyMC and the engine's rows all start here.

``structure``, ``slices``, ``ties`` and ``keywords`` read a model into a ``specification``.
``reading`` and ``timeline`` read a frame into a ``dataset``, which ``counting`` sums up. With a
``space`` of tables, those make a ``problem``, which is all that the algorithms above it see.
"""
