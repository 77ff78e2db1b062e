"""The messages between the steps of sequences: the forward and backward recursions.

One small plan, with the message as one more factor, takes a message on one slice's interface to a
message on the next. It is repeated for every step, and each message is normalised, so that no
length underflows. The logs of the normalisers add up to the log-likelihood.

The steps are kept in order of time, so that all the sequences that have a t-th step take it in one
pass of the engine. Where that leaves few rows to a pass, a kernel runs them one after another.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pgmkit.circuit.kernels import LOG_MAX, SMALLEST, SUM, run_chain
from pgmkit.circuit.listing import Listing
from pgmkit.circuit.passes import upward
from pgmkit.circuit.plan import Plan
from pgmkit.circuit.potentials import Potential, bounds_of, from_logs
from pgmkit.core.arrays import Ints, logarithm
from pgmkit.sequences.steps import Stretch


class Messages:
    """A message for each step. They are plain numbers under SUM, and otherwise logs."""

    def __init__(self, steps: int, width: int, arithmetic: int) -> None:
        self.arithmetic = arithmetic
        self.values = np.full((steps, width), 1.0 if arithmetic == SUM else 0.0)
        self.log_scales = np.zeros(steps)

    def at(self, steps: Ints) -> Potential:
        values = np.ascontiguousarray(self.values.take(steps, axis=0).T)
        if self.arithmetic == SUM:
            return Potential(values, 0.0, *bounds_of(values))
        return from_logs(values)

    def keep(self, steps: Ints, plan: Plan, leaves: Sequence[Potential]) -> bool:
        """Store an upward pass's result, normalised. False if plain numbers cannot hold it."""
        root = upward(plan, leaves, self.arithmetic == LOG_MAX)[plan.root]
        if self.arithmetic != SUM:
            logs = root.logs().reshape(self.values.shape[1], -1)
            self.log_scales[steps] = peaks = logs.max(axis=0)
            self.values[steps] = (logs - np.where(peaks > -math.inf, peaks, 0)).T
            return True
        shares, self.log_scales[steps] = root.normalised()
        self.values[steps] = shares.T
        if root.is_in_logs:
            return False
        is_positive = root.values.reshape(shares.shape) > 0
        return bool(shares.min(where=is_positive, initial=1) >= SMALLEST)

    def send(self, plan: Plan, listing: Listing | None, stretch: Stretch, forwards: bool) -> bool:
        """Through a stretch: from each step's previous one, or to it. False as ``keep``."""
        _, _, leaves, steps, previous, cuts = stretch
        sources, targets = (previous, steps) if forwards else (steps, previous)
        if listing is not None:
            return self._send_by_kernel(listing, leaves, sources, targets, not forwards)
        for first, end in list(pairwise(cuts.tolist()))[:: 1 if forwards else -1]:
            rows = slice(first, end)
            with_message = [*(_rows_of(leaf, rows) for leaf in leaves), self.at(sources[rows])]
            if not self.keep(targets[rows], plan, with_message):
                return False
        return True

    def _send_by_kernel(
        self,
        listing: Listing,
        leaves: Sequence[Potential],
        sources: Ints,
        targets: Ints,
        backwards: bool,
    ) -> bool:
        varying, count = [leaves[leaf] for leaf in listing.varying[:-1]], len(sources)
        constants, is_plain = listing.constants(leaves), self.arithmetic == SUM
        if is_plain and any(leaf.is_in_logs for leaf in varying):
            return False
        tables = [leaf.values if is_plain else leaf.unscaled_logs() for leaf in varying]
        evidence = np.concatenate([np.empty((0, count)), *(t.reshape(-1, count) for t in tables)])
        values, log_scales = np.empty(listing.addresses), np.empty(count)
        values[: len(constants)] = constants if is_plain else logarithm(constants)
        arguments = listing.products, values, len(constants), evidence, backwards, sources, targets
        if not run_chain(*arguments, self.values, log_scales, self.arithmetic):
            return False
        self.log_scales[targets] = log_scales + sum(leaf.log_scale for leaf in varying)
        return True


def _rows_of(potential: Potential, rows: slice) -> Potential:
    values, log_scale, least, most = potential
    if values.shape[-1] == 1:
        return potential
    log_scale = log_scale[rows] if isinstance(log_scale, np.ndarray) else log_scale
    return Potential(values[..., rows], log_scale, least, most)
