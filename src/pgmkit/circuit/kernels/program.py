"""What the kernels read and write: join trees as flat records, and the numbers of one run."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmkit.core.arrays import Bools, Floats, Ints

Records = NDArray[Any]
Record = Any
RowCodes = NDArray[np.int32]  # (row, variable); negative where unobserved

# A table's kind. A leaf is a whole factor, the slice of one that a row's observations pick, a
# probe, or the number 1. A probe carries a row's evidence on its last variable.
FACTOR, SLICE, PROBE, ONE = range(4)
# Any other table is a step: the product of two earlier tables, summed or maximised over the
# variables that it lacks. A listed step names its products one by one.
DENSE, LISTED, MAXIMISED = range(4, 7)
NOWHERE = -1


def _record(*fields: str) -> np.dtype[Any]:
    return np.dtype([(field, np.int64) for field in fields])


TABLE_RECORD = _record(
    "kind",
    "factor",  # of a FACTOR or a SLICE
    "left",  # the operands of a step
    "right",
    "first_axis",  # its variables, slowest first, are in Program.axes from here on
    "rank",
    "size",  # the entries stored, which may be fewer than its variables' joint states
    "terms",  # the products of a step
    "varies",  # whether it must be made anew for each row
    "wanted",  # whether the downward pass must reach it
    "slot",  # the first column of its belief among a row's answers, or NOWHERE
    "start",  # its place in the work space
    "down",  # the place of the message to it: a leaf's is apart, and a step's overwrites it
    "first_listed",  # of a step, in Program.products; of a leaf, in Program.gathered, or NOWHERE
)
# A tree is a run of tables, each after its operands. Its work space ends in some scratch room.
TREE_RECORD = _record("first", "end", "scratch", "entries", "operations")
FACTOR_RECORD = _record("start", "size", "first_axis", "rank")


class Layout(NamedTuple):
    """The shapes of a model's factors, whose entries lie end to end in one array."""

    factors: Records
    axes: Ints
    cards: Ints
    first_states: Ints  # of each variable, among all variables' states
    size: int  # of that array


class Program(NamedTuple):
    layout: Layout
    trees: Records
    tables: Records
    axes: Ints
    products: NDArray[np.uint32]  # places in the work space: left, right and result
    gathered: Ints  # for each entry of a leaf, where it is in its factor


class Numbers(NamedTuple):
    """What a program is bound to, in the work space's own arithmetic."""

    entries: Floats
    likelihoods: Floats  # a weight for every state, by which the probes are multiplied
    # For each factor, and last for the likelihoods: the least entry above zero and the greatest.
    ranges: Floats


class Jobs(NamedTuple):
    """Each job is one tree run on one row. Those of a tree are adjacent."""

    trees: Ints
    rows: Ints
    weights: Floats

    def take(self, which: Any) -> "Jobs":
        return Jobs(self.trees[which], self.rows[which], self.weights[which])


class Results(NamedTuple):
    log_masses: Floats  # by job
    spilled: Bools  # by job: it left the range of its arithmetic, and has added nothing
    answers: Floats  # (row, slot)
    gradient: Floats  # by entry, of the weighted sum of the log masses
