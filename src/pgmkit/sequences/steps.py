"""The steps of sequences, laid out as rows of the engine.

The variables are the n names in slice 0, then in slice 1, and then any that a step always observes,
such as its row's number. A factor that has a variable of slice 1 belongs to the later steps, and
any other to the first. A later step's row has what it saw in slice 1, and what the step before saw
in slice 0.

The steps are put in order of time: all the first steps, then all the second, and so on. A step is
then known by its place in that order.
"""

import math
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.one_tree import Batch, Leaves
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.potentials import Potential
from pgmkit.circuit.questions import Question
from pgmkit.core.arrays import EMPTY, Bools, Floats, Ints, Scope
from pgmkit.core.cached import cached
from pgmkit.core.memory import check_memory
from pgmkit.sequences.cases import Sequences

_ADVICE = " or let fewer hidden nodes cross between the slices"
_BYTES_PER_STEP, _BYTES_PER_CELL = 100, 16  # for the arrays of places, and for codes and look-ups


class Slice:
    """The first steps, or the later ones: their leaves, and the plans that they all share.

    ``past`` and ``future`` are the scopes of the messages that meet a step. The first has no past.
    """

    def __init__(self, leaves: Leaves, past: list[Scope], future: Scope) -> None:
        self.leaves, self.past, self.future = leaves, past, future
        self.beliefs = self._plan(leaves.goal, [*past, future])
        self.forward = self._plan(leaves.upward_goal(keep=future, decoded=True), past)
        self.batches: list[Batch] = []

    @cached
    def backward(self) -> Plan:
        return self._plan(self.leaves.upward_goal(keep=self.past[0]), [self.future])

    @cached
    def best(self) -> Plan:
        """As ``forward``, with maxima in place of sums."""
        maximised = frozenset(self.forward.variables).difference(self.future)
        return self._plan(self.forward.goal._replace(maximised=maximised), self.past)

    def _plan(self, goal: Goal, messages: list[Scope]) -> Plan:
        cards, limit = self.leaves.question.tables.cards, self.leaves.question.budget.memory
        plan = Plan(cards, [*self.leaves.scopes, *messages], goal, runs=10, max_memory=limit)
        return plan.within(limit, _ADVICE)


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

    def __init__(self, question: Question, names: int, sequences: Sequences) -> None:
        lengths, starts = sequences.lengths, sequences.starts
        times = np.arange(len(sequences.codes)) - starts.repeat(lengths)
        self.order = np.argsort(times, kind="stable")
        self.starts, self.places = starts, np.argsort(self.order)
        self.previous, self.last = self.places[self.order - 1], self.places[starts + lengths - 1]
        self.sequence_of = np.arange(len(lengths)).repeat(lengths)[self.order]
        self.ends_of_times = np.cumsum(np.bincount(times))

        columns = sequences.codes.T
        always, ever = columns.min(axis=1, initial=0) >= 0, columns.max(axis=1, initial=EMPTY) >= 0
        self.first, self.later = _slices(question, names, always, ever)
        cards, leaves = question.tables.cards, self.later.leaves
        self.width = math.prod(cards[v] for v in self.later.future)  # of a message

        # Every step holds its evidence and its two messages.
        by_step = [*zip(leaves.question.reported + leaves.probed), *leaves.groups]
        numbers = 2 * self.width + sum(math.prod(cards[v] for v in scope) for scope in by_step)
        held = len(times) * (8 * numbers + _BYTES_PER_CELL * names + _BYTES_PER_STEP)
        limit = question.budget.memory
        check_memory(1.25 * held, limit, f"A pass over {len(times):,} steps", _ADVICE)

        firsts, laters = slice(len(lengths)), slice(len(lengths), None)
        rows = sequences.as_rows(names)[0].take(self.order).codes
        for of_slice, span in ((self.first, firsts), (self.later, laters)):
            size = of_slice.leaves.rows_per_batch(of_slice.beliefs, limit - held)
            of_slice.batches = of_slice.leaves.batches(rows[span], size)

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
            for stretch in self._bare_stretches
        ]

    @cached
    def _bare_stretches(self) -> list[Stretch]:
        """With no leaves, which are all that the entries change."""
        # With a message of one entry, no step depends on another.
        ends = self.ends_of_times if self.width > 1 else self.ends_of_times[:0]
        stretches, first = [], 0
        for of_slice in (self.first, self.later):
            for batch in of_slice.batches:
                end = first + len(batch.codes)
                inner = ends[slice(*np.searchsorted(ends, [first + 1, end]))]
                steps, cuts = np.arange(first, end), np.r_[first, inner, end] - first
                stretches.append(Stretch(of_slice, batch, [], steps, self.previous[steps], cuts))
                first = end
        return stretches


def _slices(question: Question, names: int, always: Bools, ever: Bools) -> tuple[Slice, Slice]:
    """``always`` and ``ever`` say of each column whether all the steps observe it, and any."""
    scopes = question.tables.scopes
    later = [f for f in question.factors if any(names <= v < 2 * names for v in scopes[f])]
    first = [f for f in question.factors if f not in later]
    interface = tuple(sorted({v for f in later for v in scopes[f] if v < names and not always[v]}))
    # A node of the interface has a child in the next step, and so is no leaf.
    cpds = {f for f in question.cpds if scopes[f][-1] % names not in interface}
    in_both = np.concatenate([always[:names], always])
    of_first = Leaves(
        question._replace(factors=first, cpds=cpds), in_both, np.concatenate([ever[:names], ever])
    )
    # What the step before saw of the interface is in its message, and must not count twice.
    reported = tuple(name + names for name in question.reported)
    of_later = Leaves(
        question._replace(factors=later, cpds=cpds, reported=reported),
        in_both,
        np.concatenate([always[:names], ever]),
    )
    future = tuple(name + names for name in interface)
    return Slice(of_first, [], interface), Slice(of_later, [interface], future)
