"""A join tree as flat arrays, which is how the kernels read it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Columns of Program.tables. A table's entries are at START in one shared array of values.
START, SIZE, FIRST_AXIS, RANK, PROBED = range(5)
# Columns of Program.steps. A step is dense, or lists its products from FIRST_TRIPLE on.
LEFT, RIGHT, RESULT, MAXIMISE, FIRST_TRIPLE, TRIPLES = range(6)
DENSE = -1


class Program(NamedTuple):
    tables: NDArray[np.int64]  # PROBED: the table is a probe, or depends on one
    steps: NDArray[np.int64]
    axes: NDArray[np.int64]  # every table's variables, slowest first
    cards: NDArray[np.int64]
    triples: NDArray[np.uint32]  # positions within the left, the right and the result
    probes: int  # the first tables
    inputs: int  # the tables that a run supplies, probes included
    scratch: int  # where the spare room for the downward pass starts
