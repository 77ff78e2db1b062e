"""One question's factors with their circuit, run whole or slice by slice."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from pgmkit.circuit.circuit import Answer, Bound, Circuit
from pgmkit.circuit.decoding import Assignment, best_first, draw
from pgmkit.circuit.kernels.arithmetic import Logs, Row
from pgmkit.circuit.kernels.program import Results, RowCodes
from pgmkit.circuit.plan import Goal
from pgmkit.core.arrays import Floats, Ints, Scope
from pgmkit.core.progress import progress_bar
from pgmkit.inference.simplifying import Simplified

_OPERATIONS_PER_BATCH = 1_000_000_000


class Computation:
    """``goal`` is as it was asked, and ``cutset`` holds the variables that the circuit fixes."""

    def __init__(
        self, circuit: Circuit, problem: Simplified, goal: Goal, cutset: Scope = ()
    ) -> None:
        if cutset:
            # Slices reuse their work spaces, which go when this computation does.
            circuit = Circuit(circuit.program, circuit.slots, False, circuit.budget, math.inf)
        self.bound = circuit.bind([factor.table for factor in problem.factors])
        if goal.maximised:
            with np.errstate(divide="ignore"):
                logs = np.log(self.bound.entries, out=self.bound.entries)
            self.bound = Bound(circuit, logs, in_logs=True)
        self.problem, self.goal, self.cutset = problem, goal, cutset

    def answer(self) -> Answer:
        answer = self._sum_of_slices() if self.cutset else self.bound.run_row()
        return answer._replace(values=self.problem.restore_answer(self.goal, answer.values))

    def best(self, count: int) -> list[Assignment]:
        """Up to this many possible assignments, from the best down."""
        peaks = self._log_masses() if self.cutset else np.array([math.inf])
        found: list[Assignment] = []
        for number in np.argsort(-peaks, kind="stable")[:count]:
            if peaks[number] == -math.inf or (
                len(found) == count and peaks[number] <= found[-1].log_mass
            ):
                break
            found += islice(best_first(self.bound, self._rows(number[None])), count)
            found = sorted(found, key=lambda assignment: -assignment.log_mass)[:count]
        for assignment in found:
            self.problem.restore_codes(assignment.codes)
        return found

    def draw(self, count: int, rng: np.random.Generator) -> RowCodes | None:
        """Exact draws, or None if there is no mass."""
        if not self.cutset:
            codes = self.bound.circuit.unobserved(count)
            if not draw(self.bound, codes, rng):
                return None
        else:
            log_masses = self._log_masses()
            if log_masses.max() == -math.inf:
                return None
            shares = np.exp(log_masses - log_masses.max())
            numbers = np.sort(rng.choice(len(shares), count, p=shares / shares.sum()))
            codes = self._rows(numbers)
            groups = np.split(codes, np.flatnonzero(np.diff(numbers)) + 1)
            with progress_bar("Drawing from slices", len(groups)) as advance:
                for group in groups:
                    draw(self.bound, group, rng)
                    advance()
            rng.shuffle(codes)
        self.problem.restore_codes(codes)
        return codes

    def _rows(self, numbers: Ints) -> RowCodes:
        """For each slice's number, a row that observes its states of the cutset."""
        codes = self.bound.circuit.unobserved(len(numbers))
        for variable in self.cutset:
            numbers, codes[:, variable] = np.divmod(numbers, self.problem.cards[variable])
        return codes

    def _batches(self) -> Iterator[tuple[RowCodes, Results]]:
        circuit, cards = self.bound.circuit, self.problem.cards
        slices, budget = math.prod(cards[variable] for variable in self.cutset), circuit.budget
        held = budget.memory / (20 * (4 * len(cards) + 8 * circuit.slots + 100))
        size = max(
            budget.threads,
            int(min(held, budget.threads * _OPERATIONS_PER_BATCH / circuit.operations)),
        )
        with progress_bar("Running slices", slices) as advance:
            for first in range(0, slices, size):
                codes = self._rows(np.arange(first, min(first + size, slices)))
                plan = circuit.schedule_rows(
                    np.ones(len(codes)), Logs if self.bound.in_logs else Row
                )
                yield codes, self.bound.run(codes, plan)
                advance(len(codes))
        for idle in circuit.idle.values():
            idle.clear()

    def _log_masses(self) -> Floats:
        return np.concatenate([results.log_masses for _, results in self._batches()])

    def _sum_of_slices(self) -> Answer:
        """The slices' answers, averaged by mass. A fixed variable's belief is those masses."""
        cards, log_mass = self.problem.cards, -math.inf
        fixed = [v for (v,) in self.goal.reported if v in self.cutset]
        values = np.zeros(self.bound.circuit.slots + sum(cards[v] for v in fixed))
        for codes, results in self._batches():
            before, log_mass = (
                log_mass,
                float(np.logaddexp(log_mass, np.logaddexp.reduce(results.log_masses))),
            )
            if log_mass > -math.inf:
                weights = np.exp(results.log_masses - log_mass)
                more: list[np.ndarray] = [weights[weights > 0] @ results.answers[weights > 0]]
                more += [np.bincount(codes[:, v], weights, cards[v]) for v in fixed]
                values = values * math.exp(before - log_mass) + np.concatenate(more)
        if fixed:
            order = [*(v for (v,) in self.goal.reported if v not in self.cutset), *fixed]
            beliefs = dict(
                zip(
                    order,
                    np.split(values, np.cumsum([cards[v] for v in order[:-1]], dtype=int)),
                    strict=True,
                )
            )
            values = np.concatenate([beliefs[v] for (v,) in self.goal.reported])
        return Answer(log_mass, values, np.empty(0))
