"""One question's factors, with the plan that will answer it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from pgmkit.circuit.circuit import Answer, Bound, Circuit
from pgmkit.circuit.decoding import Assignment, best_first, draw
from pgmkit.circuit.kernels.program import RowCodes
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.core.arrays import Scope, logarithm
from pgmkit.core.memory import Budget
from pgmkit.inference.pruning import Factor


class Computation:
    def __init__(self, bound: Bound) -> None:
        self.bound = bound

    def answer(self) -> Answer:
        return self.bound.run_row()

    def best_first(self) -> Iterator[Assignment]:
        return best_first(self.bound, self.bound.circuit.unobserved())

    def draw(self, codes: RowCodes, rng: np.random.Generator) -> bool:
        return draw(self.bound, codes, rng)


class Planner:
    def __init__(self, cards: Sequence[int], budget: Budget) -> None:
        self.circuit = lru_cache(128)(partial(_circuit, cards, budget))

    def prepare(self, factors: list[Factor], goal: Goal) -> Computation:
        circuit = self.circuit(tuple([factor.scope for factor in factors]), goal)
        bound = circuit.bind([factor.table for factor in factors])
        if goal.maximised:
            bound = Bound(circuit, logarithm(bound.entries), in_logs=True)
        return Computation(bound)


def _circuit(
    cards: Sequence[int], budget: Budget, scopes: tuple[Scope, ...], goal: Goal
) -> Circuit:
    return Plan(cards, scopes, goal, max_memory=budget.memory).compile(budget)
