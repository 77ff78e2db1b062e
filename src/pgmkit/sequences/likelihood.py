"""Sequences on a two-slice model: their likelihood, its gradient, beliefs and completions.

This drives the engine, and adds no arithmetic. Once each step has the forward message from its past
and the backward message from its future (``messages.py``), it is independent of all the others. It
is then just a row, with those two messages as factors of its own, and the engine's ordinary passes
give its beliefs and its share of the gradient. Without the backward message, they give the filter.

The variables are the n names in slice 0, then in slice 1, and then any that a step always
observes, such as its row's number. A factor that has a variable of slice 1 belongs to the later
steps, and any other to the first.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.decoding import Cases, choose, decode
from pgmkit.circuit.kernels import LOG_MAX, LOG_SUM, SUM
from pgmkit.circuit.listing import COST_PER_PRODUCT, cost_of_listing
from pgmkit.circuit.one_tree import Batch, Leaves
from pgmkit.circuit.passes import beliefs, propagate, upward
from pgmkit.circuit.plan import COST_PER_STEP, Goal, Plan
from pgmkit.circuit.potentials import Potential
from pgmkit.circuit.questions import Gradient, Question, Scores
from pgmkit.circuit.rows import Cost, Route, RowPlanner, cheapest_route
from pgmkit.core.arrays import EMPTY, Bools, Codes, Floats, Scope
from pgmkit.core.cached import cached
from pgmkit.core.memory import check_memory
from pgmkit.sequences.long_frames import Sequences
from pgmkit.sequences.messages import Messages, Stretch
from pgmkit.sequences.short import are_short, cost_in_parts, in_parts

_ADVICE = " or let fewer hidden nodes cross between the slices"
# Nanoseconds around one message: in NumPy for each time, and in the kernel for each step.
_AROUND_A_TIME, _AROUND_A_STEP = 6 * COST_PER_STEP, 100
_AROUND_A_ROW = 200  # looking up a step's evidence and messages, and adding its slopes
_BYTES_PER_STEP, _BYTES_PER_CELL = 100, 16


class _Slice:
    """The first steps, or the later ones, as rows: their leaves, plans and batches."""

    def __init__(
        self, question: Question, seen: tuple[Bools, Bools], past: Scope | None, future: Scope
    ) -> None:
        self.leaves, self.future = Leaves(question, *seen), future
        self.past = [] if past is None else [past]
        self.beliefs = self._plan(self.leaves.goal, [*self.past, future])
        self.forward = self._plan(self.leaves.upward_goal(keep=future, decoded=True), self.past)
        self.batches: list[Batch] = []

    @cached
    def backward(self) -> Plan:
        return self._plan(self.leaves.upward_goal(keep=self.past[0]), [self.future])

    @cached
    def best(self) -> Plan:
        maximised = frozenset(self.forward.variables).difference(self.future)
        return self._plan(self.forward.goal._replace(maximised=maximised), self.past)

    def _plan(self, goal: Goal, messages: list[Scope]) -> Plan:
        question = self.leaves.question
        scopes, limit = [*self.leaves.scopes, *messages], question.budget.memory
        return Plan(question.tables.cards, scopes, goal, runs=10, max_memory=limit).within(
            limit, _ADVICE
        )


class _Laid(NamedTuple):
    """A batch of steps under some entries."""

    kind: _Slice
    batch: Batch
    stretch: Stretch


class SequenceLikelihood:
    """A ``RowLikelihood`` whose log masses are by sequence, and whose beliefs and codes by step.

    The planner's ``reported`` are numbers of names. ``sequences.codes`` has a column for each of
    the ``names``, and then one for each further variable. ``runs`` and ``chains`` are as for rows.
    """

    def __init__(
        self, planner: RowPlanner, names: int, sequences: Sequences, runs: int = 1, chains: int = 1
    ) -> None:
        self.codes, self.sequences = sequences.codes, sequences
        self._arguments, self.names = (planner, names, runs, chains), names
        if chains > 1:
            planner, count = planner.stacked(chains), len(sequences.lengths)
            codes, *rest = sequences.take(np.tile(np.arange(count), chains))
            numbers = np.arange(chains, dtype=np.min_scalar_type(-chains)).repeat(len(self.codes))
            sequences = Sequences(np.vstack([codes.T, numbers]).T, *rest)
        self._put_in_order_of_time(sequences)
        self._plan_slices(planner.question, sequences.codes.T.take(self.order, axis=1).T)
        later, steps = self.later, len(self.order)
        # With no interface the steps are independent, and one pass takes a whole batch.
        times = len(self.cuts) if self.width > 1 else 0
        as_rows = later.beliefs.cost(steps, len(later.batches) + 1) + _AROUND_A_ROW * steps
        around_times = times * (_AROUND_A_TIME + later.forward.cost(0))
        costs: dict[Route, Cost] = {
            "plain": Cost(0, as_rows + 2 * (around_times + later.forward.cost(steps, 0))),
            "listed": Cost(
                2 * cost_of_listing(later.forward),
                as_rows + 2 * steps * (_AROUND_A_STEP + COST_PER_PRODUCT * later.forward.work),
            ),
        }
        if runs > 1 and are_short(self._arguments[0].question, self.sequences):
            costs["parts"] = cost_in_parts(len(self.cuts) * names, steps * later.forward.work)
        route = planner.route if planner.route in costs else cheapest_route(costs, runs)
        self._listings, self._as_one_row = {}, None
        if route == "listed":
            self._listings = {p: later.leaves.listing(p) for p in (later.forward, later.backward)}
        if route == "parts":
            self._as_one_row = in_parts(self._arguments[0].question, self.sequences, runs, chains)
        self.cost = costs[route].each_run
        self.work = steps * later.forward.work

    def gradient(self, entries: Floats) -> Gradient:
        if self._as_one_row:
            return self._as_one_row.gradient(entries)
        shape, entries = entries.shape, entries.ravel()
        laid, gradient = self._lay(entries), np.zeros(len(entries))
        forward = self._forward(laid, SUM)
        for (kind, batch, stretch), leaves in self._as_rows(laid, forward, self._backward(laid)):
            passed = propagate(kind.beliefs, leaves, self.weights[self.sequence_of[stretch.steps]])
            for positions, slopes in kind.leaves.slopes(entries, batch, leaves, passed):
                np.add.at(gradient, positions.ravel(), slopes.ravel())
        return Gradient(
            float((self.weights * self._log_masses(forward)).sum()), gradient.reshape(shape)
        )

    def scores(self, entries: Floats, filtered: bool = False) -> Scores:
        if self._as_one_row:
            return self._as_one_row.scores(entries)
        laid = self._lay(entries.ravel())
        forward, plan = self._forward(laid, SUM), self.first.beliefs
        answers = np.empty((len(self.order), sum(plan.sizes[: len(plan.goal.reported)])))
        if plan.goal.reported:
            backward = (
                Messages(len(self.order), self.width, SUM) if filtered else self._backward(laid)
            )
            for (kind, _, stretch), leaves in self._as_rows(laid, forward, backward):
                found = beliefs(kind.beliefs, leaves, propagate(kind.beliefs, leaves).derivatives)
                answers[self.order[stretch.steps]] = np.concatenate(found).T
        return Scores(self._log_masses(forward), answers)

    def impossible_steps(self, entries: Floats) -> Bools:
        """Those by which a sequence has seen something of probability zero."""
        is_impossible = np.empty(len(self.order), bool)
        forward = self._forward(self._lay(entries.ravel()), SUM)
        is_impossible[self.order] = forward.log_scales == -math.inf
        return is_impossible

    def complete(self, entries: Floats, rng: np.random.Generator | None) -> Codes:
        """Without ``rng`` this is the Viterbi path."""
        completed = np.empty((len(self.order), self.names), self.codes.dtype, order="F")
        for (kind, _, stretch), cases in self._decoded(entries.ravel(), rng):
            first = self.names * len(kind.past)
            completed[self.order[stretch.steps]] = cases.codes[:, first : first + self.names]
        return completed

    def draw_counts(self, entries: Floats, rng: np.random.Generator) -> Floats:
        if self._as_one_row:
            return self._as_one_row.draw_counts(entries, rng)
        counts, each_once = np.zeros(entries.size), self._each_once
        for (kind, batch, _), cases in each_once._decoded(entries.ravel(), rng):
            kind.leaves.add_counts(counts, batch, cases)
        return counts.reshape(entries.shape)

    @cached
    def _each_once(self) -> "SequenceLikelihood":
        """With a copy of a sequence for each unit of its weight."""
        (planner, names, runs, chains), (_, lengths, weights) = self._arguments, self.sequences
        if (weights == 1).all():
            return self
        needed, limit = _BYTES_PER_STEP * (lengths @ weights), planner.question.budget.memory
        check_memory(needed, limit, "Drawing each copy of these sequences", " or use method='nuts'")
        copies = self.sequences.take(np.arange(len(lengths)).repeat(weights.astype(np.int64)))
        ones = np.ones(len(copies.lengths))
        return SequenceLikelihood(planner, names, copies._replace(weights=ones), runs, chains)

    def _put_in_order_of_time(self, sequences: Sequences) -> None:
        """From here on a step is known by its place in ``order``, with the first steps first."""
        lengths, starts, self.weights = sequences.lengths, sequences.starts, sequences.weights
        times = np.arange(len(sequences.codes)) - starts.repeat(lengths)
        self.order = np.argsort(times, kind="stable")
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places))
        self.previous, self.last_steps = places[self.order - 1], places[starts + lengths - 1]
        self.sequence_of = np.arange(len(lengths)).repeat(lengths)[self.order]
        self.cuts = np.cumsum(np.bincount(times))

    def _plan_slices(self, question: Question, codes: Codes) -> None:
        """A later step's row has what it saw in slice 1, and the step before's in slice 0."""
        n, scopes, count = self.names, question.tables.scopes, len(self.weights)
        always, ever = codes.min(axis=0, initial=0) >= 0, codes.max(axis=0, initial=EMPTY) >= 0
        is_later = {f: any(n <= v < 2 * n for v in scopes[f]) for f in question.factors}
        crossing = {v for f in question.factors if is_later[f] for v in scopes[f] if v < n}
        interface = tuple(sorted(v for v in crossing if not always[v]))
        self.width = math.prod(question.tables.cards[v] for v in interface)
        # A node of the interface has a child in the next step, and so is no leaf.
        cpds = {f for f in question.cpds if scopes[f][-1] % n not in interface}
        always, both = np.concatenate([always[:n], always]), []
        for shift, past, before in ((0, None, ever[:n]), (n, interface, always[:n])):
            of_slice = question._replace(
                factors=[f for f in question.factors if is_later[f] == (past is not None)],
                reported=tuple(name + shift for name in question.reported),
                cpds=cpds,
            )
            seen = always, np.concatenate([before, ever])
            both.append(_Slice(of_slice, seen, past, tuple(v + shift for v in interface)))
        self.first, self.later = both
        held = sum(self.later.beliefs.sizes[: self.later.leaves.first_constant])
        held += sum(
            math.prod(question.tables.cards[v] for v in s) for s in self.later.leaves.groups
        )
        needed = len(codes) * (8 * (held + 2 * self.width) + _BYTES_PER_CELL * n + _BYTES_PER_STEP)
        check_memory(
            1.25 * needed, question.budget.memory, f"A pass over {len(codes):,} steps", _ADVICE
        )
        rows = np.vstack([codes.T[:n].take(self.previous, axis=1), codes.T])
        rows[:n, :count] = codes.T[:n, :count]
        for kind, span in ((self.first, slice(count)), (self.later, slice(count, None))):
            size = kind.leaves.rows_per_batch(kind.beliefs, question.budget.memory - needed)
            kind.batches = kind.leaves.batches(rows.T[span], size)

    def _lay(self, entries: Floats) -> list[_Laid]:
        laid, first = [], 0
        for kind in (self.first, self.later):
            constants = kind.leaves.constants(entries)
            for batch in kind.batches:
                end = first + len(batch.codes)
                inner = self.cuts[slice(*np.searchsorted(self.cuts, [first + 1, end]))] - first
                cuts = [0, *(inner.tolist() if self.width > 1 else ()), end - first]
                leaves = kind.leaves.potentials(entries, constants, batch)
                stretch = Stretch(leaves, np.arange(first, end), self.previous[first:end], cuts)
                laid.append(_Laid(kind, batch, stretch))
                first = end
        return laid

    def _forward(self, laid: list[_Laid], arithmetic: int) -> Messages:
        messages = Messages(len(self.order), self.width, arithmetic)
        for kind, _, stretch in laid:
            plan = kind.best if arithmetic == LOG_MAX else kind.forward
            if kind is self.first:
                is_held = messages.keep(
                    stretch.steps, upward(plan, stretch.leaves)[len(plan.sizes) - 1]
                )
            else:
                is_held = messages.send(plan, self._listings.get(kind.forward), stretch, True)
            if not is_held:
                return self._forward(laid, LOG_SUM)
        return messages

    def _backward(self, laid: list[_Laid], arithmetic: int = SUM) -> Messages:
        messages = Messages(len(self.order), self.width, arithmetic)
        for kind, _, stretch in reversed(laid[len(self.first.batches) :]):
            if not messages.send(kind.backward, self._listings.get(kind.backward), stretch, False):
                return self._backward(laid, LOG_SUM)
        return messages

    def _log_masses(self, forward: Messages) -> Floats:
        totals = np.bincount(self.sequence_of, forward.log_scales, len(self.weights))
        return totals + forward.at(self.last_steps).normalised()[1]

    def _as_rows(
        self, laid: list[_Laid], forward: Messages, backward: Messages
    ) -> Iterator[tuple[_Laid, list[Potential]]]:
        """Each batch, with all the leaves of its plan for beliefs."""
        for each in laid:
            leaves, steps, previous, _ = each.stretch
            past = [forward.at(previous) for _ in each.kind.past]
            yield each, [*leaves, *past, backward.at(steps)]

    def _decoded(
        self, entries: Floats, rng: np.random.Generator | None
    ) -> Iterator[tuple[_Laid, Cases]]:
        """Each batch's completed rows, from the last batch to the first.

        A step can be completed once the next has chosen the state of their interface. So that a
        batch need not wait for itself, its steps are completed for *every* such state at once, and
        then each one's completion points to the one to take from the step before (Viterbi, 1967).
        """
        laid = self._lay(entries)
        forward = self._forward(laid, LOG_MAX if rng is None else SUM)
        chosen = np.zeros(len(self.order), np.int64)  # by step, the state of its interface
        ends = forward.at(self.last_steps).normalised()[0]
        chosen[self.last_steps] = choose(ends, np.arange(len(self.last_steps)), rng)
        for each in reversed(laid):
            kind, batch, (leaves, steps, previous, cuts) = each
            plan, rows = kind.best if rng is None else kind.forward, np.arange(len(steps))
            tables = upward(plan, [*leaves, *(forward.at(previous) for _ in kind.past)])
            cases, shape = (
                Cases(batch.codes, rows).take(rows.repeat(self.width)),
                [plan.cards[v] for v in kind.future],
            )
            states = np.indices(shape).reshape(len(shape), self.width)
            cases.codes[:, kind.future] = np.tile(states, len(rows)).T
            decode(plan, tables, cases, rng)
            for past in kind.past if self.width > 1 else ():
                pointers = np.ravel_multi_index(tuple(cases.codes[:, past].T), shape, mode="clip")
                pointers = pointers.reshape(len(rows), self.width)
                for first, end in reversed(list(pairwise(cuts))):
                    chosen[previous[first:end]] = pointers[
                        rows[first:end], chosen[steps[first:end]]
                    ]
            yield each, cases.take(rows * self.width + chosen[steps])._replace(rows=rows)
