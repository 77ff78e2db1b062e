"""Sequences whose interface stays a product of small tables, as a factorial model's must.

This drives the engine, and adds no arithmetic. Once each step has the forward message from its past
and the backward message from its future (``messages.py``), it is independent of all the others. It
is then just a row (``steps.py``), with those two messages as factors of its own, and the engine's
ordinary passes give its beliefs and its share of the gradient. Without the backward message, they
give the filter. It needs no compiler, and no number is too small for it.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pgmkit.circuit.decoding import Completions, choose, decode
from pgmkit.circuit.kernels import LOG_MAX, LOG_SUM, SUM
from pgmkit.circuit.passes import beliefs, propagate, upward
from pgmkit.circuit.potentials import Potential
from pgmkit.circuit.questions import Gradient, Scores
from pgmkit.core.arrays import Bools, Codes, Floats
from pgmkit.sequences.cases import Sequences
from pgmkit.sequences.messages import Messages
from pgmkit.sequences.slices import Slice
from pgmkit.sequences.steps import Steps, Stretch

_MOST_WORK_LISTED = 100  # multiplications of a step, as in a chain of fewer than ten states


class FactoredChain:
    """As ``SequenceLikelihood``, on flat entries. If it ``is_listed``, a kernel sends messages."""

    def __init__(
        self, first: Slice, later: Slice, names: int, sequences: Sequences, is_listed: bool
    ) -> None:
        self.names, self.sequences = names, sequences
        self.steps = Steps(first, later, names, sequences)
        plans = (later.forward, later.backward) if is_listed else ()
        self._listings = {plan: later.leaves.listing(plan) for plan in plans}
        # A gradient's steps as rows are matrix products, which only small tables leave to Python.
        is_differentiated = bool(later.leaves.goal.differentiated)
        if is_listed and is_differentiated and later.beliefs.work <= _MOST_WORK_LISTED:
            self._listings |= {
                own.beliefs: own.leaves.listing(own.beliefs) for own in (first, later)
            }

    def gradient(self, entries: Floats) -> Gradient:
        stretches, gradient = self.steps.stretches(entries), np.zeros(len(entries))
        forward, backward = self._forward(stretches), self._backward(stretches)
        for stretch in stretches:
            of_slice, leaves = stretch.of_slice, _with_messages(stretch, forward, backward)
            weights = self.sequences.weights[self.steps.sequence_of[stretch.steps]]
            listing = self._listings.get(of_slice.beliefs)
            listed = listing.propagate(leaves, weights) if listing else None
            passed = listed or propagate(of_slice.beliefs, leaves, weights)
            found = of_slice.leaves.slopes(entries, stretch.batch, leaves, passed)
            for positions, slopes in found:
                np.add.at(gradient, positions.ravel(), slopes.ravel())
        total = (self.sequences.weights * self._log_masses(forward)).sum()
        return Gradient(float(total), gradient)

    def scores(self, entries: Floats, filtered: bool) -> Scores:
        steps, question = self.steps, self.steps.first.leaves.question
        stretches = steps.stretches(entries)
        forward = self._forward(stretches)
        answers = np.empty((len(steps), sum(question.tables.cards[v] for v in question.reported)))
        if question.reported:
            backward = self._backward([] if filtered else stretches)
            for stretch in stretches:
                plan, leaves = stretch.of_slice.beliefs, _with_messages(stretch, forward, backward)
                found = beliefs(plan, leaves, propagate(plan, leaves).derivatives)
                answers[steps.order[stretch.steps]] = np.concatenate(found).T
        return Scores(self._log_masses(forward), answers)

    def impossible_steps(self, entries: Floats) -> Bools:
        is_impossible = np.empty(len(self.steps), bool)
        forward = self._forward(self.steps.stretches(entries))
        is_impossible[self.steps.order] = forward.log_scales == -math.inf
        return is_impossible

    def complete(self, entries: Floats, rng: np.random.Generator | None) -> Codes:
        completed = np.empty((len(self.steps), self.names), self.sequences.codes.dtype, order="F")
        for stretch, cases in self._decoded(entries, rng):
            first = 0 if stretch.of_slice is self.steps.first else self.names
            completed[self.steps.order[stretch.steps]] = cases.codes[:, first : first + self.names]
        return completed

    def draw_counts(self, entries: Floats, rng: np.random.Generator) -> Floats:
        counts = np.zeros(len(entries))
        for stretch, cases in self._decoded(entries, rng):
            stretch.of_slice.leaves.add_counts(counts, stretch.batch, cases)
        return counts

    def _forward(self, stretches: list[Stretch], arithmetic: int = SUM) -> Messages:
        messages = Messages(len(self.steps), self.steps.width, arithmetic)
        for stretch in stretches:
            plan = stretch.of_slice.forward
            if stretch.of_slice.past:
                is_held = messages.send(plan, self._listings.get(plan), stretch, True)
            else:
                is_held = messages.keep(stretch.steps, plan, stretch.leaves)
            if not is_held:
                return self._forward(stretches, LOG_SUM)
        return messages

    def _backward(self, stretches: list[Stretch], arithmetic: int = SUM) -> Messages:
        messages = Messages(len(self.steps), self.steps.width, arithmetic)
        plan = self.steps.later.backward
        for stretch in reversed(stretches):
            if stretch.of_slice.past and not messages.send(
                plan, self._listings.get(plan), stretch, False
            ):
                return self._backward(stretches, LOG_SUM)
        return messages

    def _log_masses(self, forward: Messages) -> Floats:
        # This adds in pairs, so that the rounding of a million steps does not pile up.
        totals = np.add.reduceat(forward.log_scales[self.steps.places], self.steps.starts)
        if forward.arithmetic == SUM:  # then the last message sums to 1
            return totals
        return totals + forward.at(self.steps.last).log_masses()

    def _decoded(
        self, entries: Floats, rng: np.random.Generator | None
    ) -> Iterator[tuple[Stretch, Completions]]:
        """Each stretch's completed rows, from the last stretch to the first.

        A step can be completed once the next has chosen the state of their interface. So that a
        stretch need not wait for itself, its steps are completed for *every* such state at once.
        Each completion then points to the one to take from the step before (Viterbi, 1967).
        """
        stretches, width, last = self.steps.stretches(entries), self.steps.width, self.steps.last
        forward = self._forward(stretches, LOG_MAX if rng is None else SUM)
        chosen = np.zeros(len(self.steps), np.int64)  # by step, the state of its interface
        chosen[last] = choose(forward.at(last).normalised()[0], np.arange(len(last)), rng)
        for stretch in reversed(stretches):
            of_slice, batch, _, steps, previous, cuts = stretch
            plan, rows = of_slice.forward, np.arange(len(steps))
            cases = Completions(batch.codes, rows).take(rows.repeat(width))
            of_slice.write_states(cases.codes, np.tile(np.arange(width), len(rows)))
            decode(plan, upward(plan, _with_messages(stretch, forward), rng is None), cases, rng)
            if of_slice.past and width > 1:
                past_states = tuple(cases.codes[:, of_slice.past[0]].T)
                pointers = np.ravel_multi_index(past_states, of_slice.shape).reshape(-1, width)
                for first, end in reversed(list(pairwise(cuts.tolist()))):
                    at = slice(first, end)
                    chosen[previous[at]] = pointers[rows[at], chosen[steps[at]]]
            yield stretch, cases.take(rows * width + chosen[steps])._replace(rows=rows)


def _with_messages(
    stretch: Stretch, forward: Messages, backward: Messages | None = None
) -> list[Potential]:
    past = [forward.at(stretch.previous)] if stretch.of_slice.past else []
    return [*stretch.leaves, *past, *([backward.at(stretch.steps)] if backward else [])]
