"""Sequences on a two-slice model: their likelihood, its gradient, beliefs and completions.

This drives the engine, and adds no arithmetic. Once each step has the forward message from its past
and the backward message from its future (``messages.py``), it is independent of all the others. It
is then just a row (``steps.py``), with those two messages as factors of its own, and the engine's
ordinary passes give its beliefs and its share of the gradient. Without the backward message, they
give the filter.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pgmkit.circuit.decoding import Completions, choose, decode
from pgmkit.circuit.kernels import LOG_MAX, LOG_SUM, SUM
from pgmkit.circuit.listing import COST_PER_PRODUCT, Listing, cost_of_listing
from pgmkit.circuit.passes import beliefs, propagate, upward
from pgmkit.circuit.plan import COST_PER_STEP, Plan
from pgmkit.circuit.potentials import Potential
from pgmkit.circuit.questions import Gradient, Scores
from pgmkit.circuit.rows import Cost, Route, RowPlanner, cheapest_route, for_each_chain
from pgmkit.core.arrays import Bools, Codes, Floats
from pgmkit.core.cached import cached
from pgmkit.core.memory import check_memory
from pgmkit.sequences.cases import Sequences
from pgmkit.sequences.messages import Messages
from pgmkit.sequences.short import are_short, cost_in_parts, in_parts
from pgmkit.sequences.steps import Steps, Stretch

# Nanoseconds, timed on chains of 3 to 64 states: around a message in NumPy for each time, around
# one in the kernel for each step, and to look up a step's evidence and add its slopes.
_AROUND_A_TIME, _AROUND_A_STEP, _AROUND_A_ROW = 6 * COST_PER_STEP, 100, 200
_BYTES_PER_COPIED_STEP = 100
_MOST_WORK_LISTED = 100  # multiplications of a step, as in a chain of fewer than ten states


class SequenceLikelihood:
    """A ``RowLikelihood`` whose log masses are by sequence, and whose beliefs and codes by step.

    The planner's ``reported`` are numbers of names. ``sequences.codes`` has a column for each of
    the ``names``, and then one for each further variable. ``runs`` and ``chains`` are as for rows.
    """

    def __init__(
        self, planner: RowPlanner, names: int, sequences: Sequences, runs: int = 1, chains: int = 1
    ) -> None:
        self.planner, self.names, self.sequences = planner, names, sequences
        self.codes, self.runs, self.chains = sequences.codes, runs, chains
        question, (codes, lengths, weights) = planner.question, sequences
        if chains > 1:
            question, codes = planner.stacked(chains).question, for_each_chain(codes, chains)
        self.weights = np.tile(weights, chains)
        self.steps = Steps(
            question, names, Sequences(codes, np.tile(lengths, chains), self.weights)
        )
        costs, later = self._costs(), self.steps.later
        route = planner.route if planner.route in costs else cheapest_route(costs, runs)
        self.cost, self.work = costs[route].each_run, len(self.steps) * later.forward.work
        self._unrolled = (
            in_parts(planner.question, names, sequences, runs, chains) if route == "parts" else None
        )
        self._listings: dict[Plan, Listing | None] = {}
        if route == "listed":
            self._listings = {p: later.leaves.listing(p) for p in (later.forward, later.backward)}
            # The steps as rows are matrix products, which only small tables leave to Python.
            if runs > 1 and later.beliefs.work <= _MOST_WORK_LISTED:
                for of_slice in (self.steps.first, later):
                    self._listings[of_slice.beliefs] = of_slice.leaves.listing(of_slice.beliefs)

    def gradient(self, entries: Floats, at_zeros: bool = True) -> Gradient:
        if self._unrolled:
            return self._unrolled.gradient(entries)
        flat, gradient = entries.ravel(), np.zeros(entries.size)
        stretches = self.steps.stretches(flat)
        forward, backward = self._forward(stretches), self._backward(stretches)
        for stretch in stretches:
            of_slice, leaves = stretch.of_slice, _with_messages(stretch, forward, backward)
            weights = self.weights[self.steps.sequence_of[stretch.steps]]
            listing = self._listings.get(of_slice.beliefs)
            listed = listing.propagate(leaves, weights) if listing else None
            passed = listed or propagate(of_slice.beliefs, leaves, weights)
            found = of_slice.leaves.slopes(flat, stretch.batch, leaves, passed, at_zeros)
            for positions, slopes in found:
                np.add.at(gradient, positions.ravel(), slopes.ravel())
        total = (self.weights * self._log_masses(forward)).sum()
        return Gradient(float(total), gradient.reshape(entries.shape))

    def scores(self, entries: Floats, filtered: bool = False) -> Scores:
        if self._unrolled:
            return self._unrolled.scores(entries)
        steps, question = self.steps, self.planner.question
        stretches = steps.stretches(entries.ravel())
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
        """Those by which a sequence has seen something of probability zero."""
        is_impossible = np.empty(len(self.steps), bool)
        forward = self._forward(self.steps.stretches(entries.ravel()))
        is_impossible[self.steps.order] = forward.log_scales == -math.inf
        return is_impossible

    def complete(self, entries: Floats, rng: np.random.Generator | None) -> Codes:
        """Without ``rng`` this is the Viterbi path."""
        completed = np.empty((len(self.steps), self.names), self.codes.dtype, order="F")
        for stretch, cases in self._decoded(entries.ravel(), rng):
            first = 0 if stretch.of_slice is self.steps.first else self.names
            completed[self.steps.order[stretch.steps]] = cases.codes[:, first : first + self.names]
        return completed

    def draw_counts(self, entries: Floats, rng: np.random.Generator) -> Floats:
        if self._unrolled:
            return self._unrolled.draw_counts(entries, rng)
        counts = np.zeros(entries.size)
        for stretch, cases in self._each_once._decoded(entries.ravel(), rng):
            stretch.of_slice.leaves.add_counts(counts, stretch.batch, cases)
        return counts.reshape(entries.shape)

    @cached
    def _each_once(self) -> "SequenceLikelihood":
        """With a copy of a sequence for each unit of its weight."""
        _, lengths, weights = self.sequences
        if (weights == 1).all():
            return self
        needed = _BYTES_PER_COPIED_STEP * float(lengths @ weights)
        limit = self.planner.question.budget.memory
        check_memory(
            needed, limit, "Drawing each copy of these sequences", " or use pk.fit_network"
        )
        copies = self.sequences.take(np.arange(len(lengths)).repeat(weights.astype(np.int64)))
        copies = copies._replace(weights=np.ones(len(copies.lengths)))
        return SequenceLikelihood(self.planner, self.names, copies, self.runs, self.chains)

    def _costs(self) -> dict[Route, Cost]:
        """Of a gradient: two messages a step, and then the steps as rows."""
        later, count, longest = self.steps.later, len(self.steps), len(self.steps.ends_of_times)
        as_rows = later.beliefs.cost(count, len(later.batches) + 1) + _AROUND_A_ROW * count
        times = longest if self.steps.width > 1 else 0
        in_numpy = times * _AROUND_A_TIME + later.forward.cost(count, times)
        by_kernel = count * (_AROUND_A_STEP + COST_PER_PRODUCT * later.forward.work)
        costs: dict[Route, Cost] = {
            "plain": Cost(0, as_rows + 2 * in_numpy),
            "listed": Cost(2 * cost_of_listing(later.forward), as_rows + 2 * by_kernel),
        }
        if self.runs > 1 and are_short(self.planner.question, self.names, self.sequences):
            costs["parts"] = cost_in_parts(longest * self.names, count * later.forward.work)
        return costs

    def _forward(self, stretches: list[Stretch], arithmetic: int = SUM) -> Messages:
        messages = Messages(len(self.steps), self.steps.width, arithmetic)
        for stretch in stretches:
            of_slice = stretch.of_slice
            plan = of_slice.best if arithmetic == LOG_MAX else of_slice.forward
            if of_slice.past:
                is_held = messages.send(plan, self._listings.get(of_slice.forward), stretch, True)
            else:
                is_held = messages.keep(stretch.steps, upward(plan, stretch.leaves)[plan.root])
            if not is_held:
                return self._forward(stretches, LOG_SUM)
        return messages

    def _backward(self, stretches: list[Stretch], arithmetic: int = SUM) -> Messages:
        messages = Messages(len(self.steps), self.steps.width, arithmetic)
        for stretch in reversed(stretches[len(self.steps.first.batches) :]):
            plan = stretch.of_slice.backward
            if not messages.send(plan, self._listings.get(plan), stretch, False):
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
            plan, rows = of_slice.best if rng is None else of_slice.forward, np.arange(len(steps))
            cases = Completions(batch.codes, rows).take(rows.repeat(width))
            shape = [plan.cards[v] for v in of_slice.future]
            every_state = np.indices(shape).reshape(len(shape), width)
            cases.codes[:, of_slice.future] = np.tile(every_state, len(rows)).T
            decode(plan, upward(plan, _with_messages(stretch, forward)), cases, rng)
            if of_slice.past and width > 1:
                past_states = tuple(cases.codes[:, of_slice.past[0]].T)
                pointers = np.ravel_multi_index(past_states, shape).reshape(len(rows), width)
                for first, end in reversed(list(pairwise(cuts.tolist()))):
                    at = slice(first, end)
                    chosen[previous[at]] = pointers[rows[at], chosen[steps[at]]]
            yield stretch, cases.take(rows * width + chosen[steps])._replace(rows=rows)


def _with_messages(
    stretch: Stretch, forward: Messages, backward: Messages | None = None
) -> list[Potential]:
    past = [forward.at(stretch.previous)] if stretch.of_slice.past else []
    return [*stretch.leaves, *past, *([backward.at(stretch.steps)] if backward else [])]
