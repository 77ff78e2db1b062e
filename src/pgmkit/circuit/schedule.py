"""How jobs are divided: between lanes and single rows, and into shares for the threads."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.kernels.arithmetic import Lanes, Row, Workspace
from pgmkit.circuit.kernels.program import Jobs, Program
from pgmkit.circuit.kernels.vectors import LANES
from pgmkit.core.arrays import Ints

# Past this a block of lanes falls out of the processor's cache, and single rows are as fast.
_MOST_ENTRIES_IN_LANES = 2**18
_FEWEST_JOBS_IN_LANES = 5
LANE_COST = 0.25  # of a row in a lane, against one on its own
_OPERATIONS_PER_SHARE, _MOST_SHARES = 1_000_000, 64


class Share(NamedTuple):
    """Some jobs that one thread runs in one call."""

    kind: type[Workspace]
    span: slice
    entries: int  # of its largest tree
    operations: float


class Schedule(NamedTuple):
    jobs: Jobs
    places: Ints  # where each of the jobs as given now stands
    shares: list[Share]

    @property
    def operations(self) -> float:
        return sum(share.operations for share in self.shares)

    @property
    def cost(self) -> float:
        return sum(s.operations * (LANE_COST if s.kind is Lanes else 1) for s in self.shares)


def schedule(
    program: Program, jobs: Jobs, max_memory: float, kind: type[Workspace] | None = None
) -> Schedule:
    """The shares do not depend on the number of threads, so neither does any sum over them."""
    trees = program.trees
    in_lanes = np.zeros(len(trees), bool)
    if kind is None:
        most = min(_MOST_ENTRIES_IN_LANES, max_memory / (4 * 8 * LANES))
        in_lanes = np.bincount(jobs.trees, minlength=len(trees)) >= _FEWEST_JOBS_IN_LANES
        in_lanes &= trees["entries"] <= most
    order = np.argsort(jobs.trees + len(trees) * ~in_lanes[jobs.trees], kind="stable")
    jobs = jobs.take(order)
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    before = np.concatenate([[0], np.cumsum(trees["operations"][jobs.trees], dtype=float)])
    entries = trees["entries"][jobs.trees]
    # Each share has a gradient of its own, to be cleared, held and added.
    gradient = program.layout.size + 1
    most_shares = min(_MOST_SHARES, max_memory / (8 * 8 * gradient))
    shares, middle = [], int(np.count_nonzero(in_lanes[jobs.trees]))
    for own, first, end in ((Lanes, 0, middle), (kind or Row, middle, len(order))):
        cost = (before[end] - before[first]) * (LANE_COST if own is Lanes else 1)
        count = int(max(1, min(most_shares, cost / max(_OPERATIONS_PER_SHARE, 20 * gradient))))
        cuts = np.searchsorted(before, np.linspace(before[first], before[end], count + 1)[:-1])
        for a, b in pairwise(sorted({*cuts.tolist(), end})):
            shares.append(Share(own, slice(a, b), int(entries[a:b].max()), before[b] - before[a]))
    return Schedule(jobs, places, shares)
