"""Sequences on a two-slice model, and the choice between four routes through them.

- ``"plain"``: messages from step to step, in NumPy (``factored.py``). It needs no compiler.
- ``"listed"``: the same, with the messages sent by a kernel.
- ``"dense"``: a transfer matrix on the interface's joint states (``dense.py``).
- ``"parts"``: short sequences, each as a row of the unrolled network (``short.py``).

They agree to rounding, and the choice is by cost, as it is for rows.
"""

import contextlib
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from pgmkit.circuit.listing import COST_PER_PRODUCT, cost_of_listing
from pgmkit.circuit.plan import COST_PER_STEP
from pgmkit.circuit.questions import Gradient, Scores
from pgmkit.circuit.rows import Cost, Route, RowPlanner, cheapest_route, for_each_chain
from pgmkit.core.arrays import Bools, Codes, Floats, owners_of
from pgmkit.core.cached import cached
from pgmkit.core.memory import check_memory
from pgmkit.errors import TooLargeError
from pgmkit.sequences.cases import Sequences
from pgmkit.sequences.dense import DenseChain, cost_of_recursions
from pgmkit.sequences.factored import FactoredChain
from pgmkit.sequences.short import are_short, cost_in_parts, in_parts
from pgmkit.sequences.slices import two_slices

T = TypeVar("T")

# Nanoseconds, timed on chains of 3 to 64 states: around a message in NumPy for each time, around
# one in the kernel for each step, and to look up a step's evidence and add its slopes.
_AROUND_A_TIME, _AROUND_A_STEP, _AROUND_A_ROW = 6 * COST_PER_STEP, 100, 200
_BYTES_PER_COPIED_STEP = 100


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
        self.weights = np.tile(weights.astype(float), chains)
        self._stacked = Sequences(codes, np.tile(lengths, chains), self.weights)
        self._first, self._later = two_slices(question, names, codes)
        self._costs, self._dense, self._unrolled = self._estimated_costs(), None, None
        if self._cheapest() == "dense":  # its cost is known only once its distinct rows are
            try:
                self._dense = DenseChain(self._first, self._later, names, self._stacked)
                self._costs["dense"] = self._dense.cost
            except TooLargeError:
                del self._costs["dense"]
        route = self._cheapest()
        if route != "dense":
            self._dense = None
        if route == "parts":
            self._unrolled = in_parts(planner.question, names, sequences, runs, chains)
        if not (self._dense or self._unrolled):
            self._factored  # noqa: B018 (what is too large is refused now)
        self.cost, self.work = self._costs[route].each_run, len(codes) * self._later.forward.work

    def gradient(self, entries: Floats) -> Gradient:
        if self._unrolled:
            return self._unrolled.gradient(entries)
        log_mass, values = self._ask(lambda chain: chain.gradient(entries.ravel()))
        return Gradient(log_mass, values.reshape(entries.shape))

    def scores(self, entries: Floats, filtered: bool = False) -> Scores:
        if self._unrolled:
            return self._unrolled.scores(entries)
        return self._ask(lambda chain: chain.scores(entries.ravel(), filtered))

    def impossible_steps(self, entries: Floats) -> Bools:
        """Those by which a sequence has seen something of probability zero."""
        return self._ask(lambda chain: chain.impossible_steps(entries.ravel()))

    def complete(self, entries: Floats, rng: np.random.Generator | None) -> Codes:
        """Without ``rng`` this is the Viterbi path."""
        return self._ask(lambda chain: chain.complete(entries.ravel(), rng))

    def draw_counts(self, entries: Floats, rng: np.random.Generator) -> Floats:
        if self._unrolled:
            return self._unrolled.draw_counts(entries, rng)
        counts = self._each_once._ask(lambda chain: chain.draw_counts(entries.ravel(), rng))
        return counts.reshape(entries.shape)

    def _ask(self, question: Callable[[DenseChain | FactoredChain], T]) -> T:
        """What is out of the dense recursions' range is done again by messages, in logs."""
        if self._dense:
            with contextlib.suppress(FloatingPointError):
                return question(self._dense)
        return question(self._factored)

    @cached
    def _factored(self) -> FactoredChain:
        is_listed = self._cheapest("plain", "listed") == "listed"
        return FactoredChain(self._first, self._later, self.names, self._stacked, is_listed)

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
        copies = self.sequences.take(owners_of(weights.astype(np.int64)))
        copies = copies._replace(weights=np.ones(len(copies.lengths)))
        return SequenceLikelihood(self.planner, self.names, copies, self.runs, self.chains)

    def _cheapest(self, *routes: Route) -> Route:
        costs = {route: self._costs[route] for route in routes or self._costs}
        route = self.planner.route
        return route if route in costs else cheapest_route(costs, self.runs)

    def _estimated_costs(self) -> dict[Route, Cost]:
        """Of a gradient. By messages it takes two for each step, and then the steps as rows."""
        later, question = self._later, self.planner.question
        count, longest = len(self._stacked.codes), int(self.sequences.lengths.max(initial=0))
        batches = 2 + count // later.leaves.rows_per_batch(later.beliefs, question.budget.memory)
        as_rows = later.beliefs.cost(count, batches) + _AROUND_A_ROW * count
        times = longest if later.width > 1 else 0
        in_numpy = times * _AROUND_A_TIME + later.forward.cost(count, times)
        by_kernel = count * (_AROUND_A_STEP + COST_PER_PRODUCT * later.forward.work)
        costs: dict[Route, Cost] = {
            "plain": Cost(0, as_rows + 2 * in_numpy),
            "listed": Cost(2 * cost_of_listing(later.forward), as_rows + 2 * by_kernel),
        }
        if self.runs > 1 and are_short(question, self.names, self.sequences):
            costs["parts"] = cost_in_parts(longest * self.names, count * later.forward.work)
        dense = Cost(0, cost_of_recursions(count, later.width))
        # A fit often runs longer than foreseen, so no smaller set-up makes up for a slower pass.
        is_slower = "parts" in costs and costs["parts"].each_run < dense.each_run
        if is_slower and cheapest_route(costs, self.runs) == "parts":
            return costs
        if times > 1 and set(question.reported).issubset(self._first.future):
            costs["dense"] = dense
        return costs
