"""Questions about a model, in integers: each is pruned, given a cached plan, and run."""

import math

import numpy as np

from pgmkit.circuit.plan import PLANNING_PER_FACTOR, Goal
from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.cached import cached
from pgmkit.core.jit import have_earned_kernels
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.model import Model
from pgmkit.core.tables import Tables
from pgmkit.errors import PgmkitError, TooLargeError
from pgmkit.inference.all_marginals import AllMarginals
from pgmkit.inference.best import best_assignments
from pgmkit.inference.clashes import impossible
from pgmkit.inference.computation import Computation
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.planner import Planner
from pgmkit.inference.pruning import (
    Factor,
    conditioned,
    constraints,
    has_easy_solution,
    needed_tables,
    split,
)

# The plan for all marginals costs about as much to make as this many plans of the whole model.
_PLANS_BEFORE_SHARING = 4
# It can expect so many runs. Past so many multiplications, slicing out the evidence saves more than
# a new plan costs.
_SHARED_RUNS, _MOST_SHARED_WORK = 200, 200_000_000
# A model within these is listed, with no search, in little more time than one question takes.
_FEW_NODES, _LITTLE_WORK = 100, 200_000
_MOST_AXES = 64
_COPIES_OF_A_JOINT = 3  # in the root, in the answer, and in pgmpy's factor


def spans_of(model: Model, nodes: Scope) -> list[slice]:
    """Where each node's states are, when those of all these nodes lie end to end."""
    return Tables(model.cards, list(zip(nodes))).spans


class Solver:
    """Safe to share between threads: plans never change, and each run has its own arrays."""

    def __init__(self, model: Model, budget: Budget) -> None:
        self.model, self.budget = model, budget
        self.planner = Planner(model.cards, budget)
        self._shared: AllMarginals | None = None
        self._spent_on_single_plans = 0.0

    def compute(self, factors: list[Factor], goal: Goal) -> Computation:
        return self.planner.prepare(factors, goal)

    def log_mass(self, factors: list[Factor]) -> float:
        return self.compute(factors, Goal()).answer().log_mass if factors else 0.0

    def impossible(self, evidence: Evidence, where: str = "") -> PgmkitError:
        return impossible(self.model, evidence, self.budget, where)

    def relevant(self, targets: Scope, evidence: Evidence) -> list[Factor] | None:
        """The factors that shape the targets' distribution; None if the others are impossible."""
        near, far = split(conditioned(self.model, evidence, targets), targets)
        binding = constraints(self.model, evidence, far)
        if not has_easy_solution(binding) and self.log_mass(binding) == -math.inf:
            return None
        return near

    def joint(self, targets: Scope, evidence: Evidence) -> Floats:
        shape = [self.model.cards[node] for node in targets]
        work = f"The joint distribution of {len(targets):,} variables"
        advice = ", ask about fewer, or pass joint=False for their marginals"
        check_memory(8 * _COPIES_OF_A_JOINT * math.prod(shape), self.budget.memory, work, advice)
        if len(targets) > _MOST_AXES:
            raise TooLargeError(
                f"{work} has more axes than NumPy's {_MOST_AXES}. Pass joint=False."
            )
        if len(targets) == 1:
            return self.beliefs(targets, evidence)
        table = self._answer(targets, evidence, Goal(keep=targets))
        if table is None:
            raise self.impossible(evidence)
        return table.reshape(shape)

    def beliefs(self, targets: Scope | None, evidence: Evidence) -> Floats:
        """The targets' marginals end to end, or with None every node's."""
        if shared := self._shared_if_cheaper(targets, evidence):
            beliefs = shared.given(evidence)
            if beliefs is not None and targets is not None:
                beliefs = np.concatenate([beliefs[self.spans[node]] for node in targets])
        else:
            targets = tuple(range(len(self.model.nodes))) if targets is None else targets
            beliefs = self.beliefs_if_possible(targets, evidence)
        if beliefs is None:
            raise self.impossible(evidence)
        return beliefs

    def _shared_if_cheaper(self, targets: Scope | None, evidence: Evidence) -> AllMarginals | None:
        """The plan for all marginals, if it is cheaper than a plan for these targets (None: all).

        It is made once plans for single questions have cost about as much as it would.
        """
        if evidence.likelihoods and len(dict(evidence.likelihoods)) < len(evidence.likelihoods):
            return None
        whole = PLANNING_PER_FACTOR * len(self.model.scopes)
        if targets is None:
            single, spent = math.inf, _PLANS_BEFORE_SHARING * whole
        else:
            needed = needed_tables(self.model, [*targets, *evidence.nodes()])
            single = spent = PLANNING_PER_FACTOR * len(needed)
        if targets is None and self._shared is None:
            self._shared = self._shared_from_the_start
        if self._shared is None:
            is_due = self._spent_on_single_plans >= _PLANS_BEFORE_SHARING * whole
            self._spent_on_single_plans += spent
            if not (is_due and have_earned_kernels(min(single, 2 * whole))):
                return None
            self._shared = AllMarginals(self.model, self.budget, _SHARED_RUNS, _MOST_SHARED_WORK)
        return self._shared if self._shared.cost < single else None

    @cached
    def _shared_from_the_start(self) -> AllMarginals | None:
        if not 0 < len(self.model.nodes) <= _FEW_NODES:
            return None
        shared = AllMarginals(self.model, self.budget, 0, _LITTLE_WORK)
        return shared if shared.levels else None

    def beliefs_if_possible(self, targets: Scope, evidence: Evidence) -> Floats | None:
        """From a plan made for this evidence."""
        free = tuple([node for node in targets if node not in evidence.observed])
        goal = Goal(keep=free) if len(free) == 1 else Goal(reported=tuple(zip(free)))
        found = self._answer(free, evidence, goal)
        if found is None or len(free) == len(targets):
            return found
        spans = spans_of(self.model, targets)
        beliefs, is_free = np.zeros(spans[-1].stop), np.ones(spans[-1].stop, bool)
        for node, span in zip(targets, spans, strict=True):
            if node in evidence.observed:
                beliefs[span.start + evidence.observed[node]], is_free[span] = 1, False
        beliefs[is_free] = found
        return beliefs

    def best_states(self, targets: Scope, evidence: Evidence) -> list[int]:
        factors = self.relevant(targets, evidence)
        if factors == []:
            return []
        best = (
            []
            if factors is None
            else best_assignments(self.planner, factors, targets, 1, self.model)
        )
        if not best:
            raise self.impossible(evidence)
        return best[0].codes[list(targets)].tolist()

    @cached
    def tables(self) -> Tables:
        return Tables(self.model.cards, self.model.scopes)

    @cached
    def log_partition(self) -> float:
        return self.log_mass(conditioned(self.model, Evidence({}, [])))

    @cached
    def spans(self) -> list[slice]:
        return spans_of(self.model, tuple(range(len(self.model.nodes))))

    def _answer(self, targets: Scope, evidence: Evidence, goal: Goal) -> Floats | None:
        factors = self.relevant(targets, evidence)
        if not factors:
            return None if factors is None else np.empty(0)
        answer = self.compute(factors, goal).answer()
        return None if answer.log_mass == -math.inf else answer.values
