"""The steps of sequences, in batches of rows and in order of time.

All the first steps come first, then all the second, and so on. A step is then known by its place in
that order.
"""

import math
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.one_tree import Batch
from pgmkit.circuit.potentials import Potential
from pgmkit.core.arrays import Floats, Ints, owners_of
from pgmkit.core.memory import check_memory
from pgmkit.core.rows import take_rows
from pgmkit.sequences.cases import Sequences
from pgmkit.sequences.slices import ADVICE, Slice

_BYTES_PER_STEP, _BYTES_PER_CELL = 100, 16  # for the arrays of places, and for codes and look-ups


class Stretch(NamedTuple):
    """A batch of steps, under some entries."""

    of_slice: Slice
    batch: Batch
    leaves: list[Potential]  # all but the messages
    steps: Ints
    previous: Ints  # the step before each
    cuts: Ints  # between two of these, no step waits for another's message


class Steps:
    """``order`` has each step's line in the sequences' own codes, and ``places`` is its inverse."""

    def __init__(self, first: Slice, later: Slice, names: int, sequences: Sequences) -> None:
        self.first, self.later, self.width = first, later, later.width
        lengths, starts = sequences.lengths, sequences.starts
        times = np.arange(len(sequences.codes)) - starts.repeat(lengths)
        self.order = np.argsort(times, kind="stable")
        self.starts, self.places = starts, np.argsort(self.order)
        previous, self.last = self.places[self.order - 1], self.places[sequences.lasts]
        self.sequence_of = owners_of(lengths)[self.order]

        # Every step holds its evidence and its two messages.
        leaves, cards = later.leaves, later.leaves.question.tables.cards
        by_step = [*zip(leaves.question.reported + leaves.probed), *leaves.groups]
        numbers = 2 * self.width + sum(math.prod(cards[v] for v in scope) for scope in by_step)
        held = len(times) * (8 * numbers + _BYTES_PER_CELL * names + _BYTES_PER_STEP)
        limit = leaves.question.budget.memory
        check_memory(1.25 * held, limit, f"A pass over {len(times):,} steps", ADVICE)

        rows = take_rows(sequences.as_rows(names)[0], self.order)
        # With a message of one entry, no step depends on another.
        ends = np.cumsum(np.bincount(times)) if self.width > 1 else np.arange(0)
        self._bare: list[Stretch] = []  # with no leaves, which are all that the entries change
        for of_slice, begin, end in ((first, 0, len(lengths)), (later, len(lengths), len(times))):
            size = of_slice.leaves.rows_per_batch(of_slice.beliefs, limit - held)
            for batch in of_slice.leaves.batches(rows[begin:end], size):
                steps = begin + batch.span.start + np.arange(len(batch.codes))
                inner = ends[slice(*np.searchsorted(ends, [steps[0] + 1, steps[-1] + 1]))]
                cuts = np.r_[0, inner - steps[0], len(steps)]
                self._bare.append(Stretch(of_slice, batch, [], steps, previous[steps], cuts))

    def __len__(self) -> int:
        return len(self.order)

    def stretches(self, entries: Floats) -> list[Stretch]:
        constants = {s: s.leaves.constants(entries) for s in (self.first, self.later)}
        return [
            stretch._replace(
                leaves=stretch.of_slice.leaves.potentials(
                    entries, constants[stretch.of_slice], stretch.batch
                )
            )
            for stretch in self._bare
        ]
