"""One question's factors with their plan, run whole or slice by slice.

A plan that fixes a *cutset* is run once for each joint state of it. The slices' masses add up to
the whole mass, and any other answer is their answers' average, weighted by mass.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from pgmkit.circuit.decoding import Assignment, Completions, best_first, decode
from pgmkit.circuit.passes import beliefs, propagate, upward
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.potentials import Potential, from_table
from pgmkit.circuit.slicing import slice_count
from pgmkit.core.arrays import Codes, Floats
from pgmkit.core.memory import Budget
from pgmkit.core.progress import progress_bar
from pgmkit.core.rows import blank_codes
from pgmkit.core.threads import in_order
from pgmkit.inference.pruning import selector
from pgmkit.inference.simplifying import Simplified

T = TypeVar("T")


class Answer(NamedTuple):
    log_mass: float
    values: Floats  # the goal's distributions, end to end; meaningless without mass


class Computation:
    """``goal`` is as it was asked. The plan's own goal leaves out the cutset."""

    def __init__(self, plan: Plan, problem: Simplified, goal: Goal, budget: Budget) -> None:
        self.plan, self.problem, self.goal = plan, problem, goal
        self.cutset = sorted(plan.goal.sliced)
        self.threads = int(max(1, min(budget.threads, budget.memory / plan.memory)))

    def answer(self) -> Answer:
        if not self.cutset:
            log_mass, values = self._answer_of_slice(0)
        else:
            log_mass, values = -math.inf, np.zeros(1)
            for answer in self._each_slice(self._answer_of_slice):
                before, log_mass = log_mass, float(np.logaddexp(log_mass, answer.log_mass))
                share = math.exp(answer.log_mass - log_mass) if log_mass > -math.inf else 0
                rest = math.exp(before - log_mass) if log_mass > -math.inf else 0
                values = rest * values + share * answer.values
        return Answer(log_mass, self.problem.restore_answer(self.goal, values))

    def best(self, count: int) -> list[Assignment]:
        """Up to this many possible assignments, from the best down."""
        peaks = self._log_masses() if self.cutset else np.array([math.inf])
        found: list[Assignment] = []
        for number in np.argsort(-peaks, kind="stable")[:count].tolist():
            if peaks[number] <= (found[-1].log_mass if len(found) == count else -math.inf):
                break
            tables = upward(self.plan, self._leaves(number))
            found += islice(best_first(self.plan, tables, self._cases(number, 1).codes), count)
            found = sorted(found, key=lambda assignment: -assignment.log_mass)[:count]
            del tables
        for assignment in found:
            self.problem.restore_codes(assignment.codes)
        return found

    def draw(self, count: int, rng: np.random.Generator) -> Codes | None:
        """Exact draws, or None if there is no mass. Each first draws its slice."""
        log_masses = self._log_masses() if self.cutset else np.zeros(1)
        if log_masses.max() == -math.inf:
            return None
        shares = np.exp(log_masses - log_masses.max())
        counts, drawn = rng.multinomial(count, shares / shares.sum()), []
        with progress_bar("Drawing", int(np.count_nonzero(counts))) as advance:
            for number in np.flatnonzero(counts).tolist():
                tables = upward(self.plan, self._leaves(number))
                if tables[self.plan.root].logs().max() == -math.inf:
                    return None
                drawn.append(
                    decode(self.plan, tables, self._cases(number, counts[number]), rng).codes
                )
                del tables
                advance()
        codes = rng.permutation(np.concatenate(drawn)) if self.cutset else drawn[0]
        self.problem.restore_codes(codes)
        return codes

    def _fixed(self, number: int) -> dict[int, int]:
        """The cutset's states in a slice."""
        states = {}
        for variable in self.cutset:
            number, states[variable] = divmod(number, self.problem.cards[variable])
        return states

    def _cases(self, number: int, count: int) -> Completions:
        codes = blank_codes(count, self.problem.old_cards)
        codes[:, self.cutset] = list(self._fixed(number).values())
        return Completions(codes, np.zeros(count, np.int64))

    def _leaves(self, number: int) -> list[Potential]:
        fixed, shapes = self._fixed(number), self.plan.shapes[: self.plan.first_factor]
        probes = [Potential(np.ones((*shape, 1)), 0.0, 1.0, 1.0) for shape in shapes]
        return probes + [
            from_table(table[selector(scope, fixed)] if fixed else table)
            for scope, table, _ in self.problem.factors
        ]

    def _answer_of_slice(self, number: int) -> Answer:
        plan, leaves, fixed = self.plan, self._leaves(number), self._fixed(number)
        log_masses, root, derivatives = propagate(plan, leaves)
        if not self.goal.reported:
            values = root.normalised()[0][:, 0] if self.goal.keep else np.empty(0)
            return Answer(float(log_masses[0]), values)
        found = iter(beliefs(plan, leaves, derivatives))
        marginals = [
            np.arange(plan.cards[v]) == fixed[v] if v in fixed else next(found)[:, 0]
            for (v,) in self.goal.reported
        ]
        return Answer(float(log_masses[0]), np.concatenate(marginals, dtype=float))

    def _log_masses(self) -> Floats:
        return np.array([answer.log_mass for answer in self._each_slice(self._answer_of_slice)])

    def _each_slice(self, run: Callable[[int], T]) -> Iterator[T]:
        with progress_bar("Running slices", slice_count(self.plan)) as advance:
            for result in in_order(run, range(slice_count(self.plan)), self.threads):
                yield result
                advance()
