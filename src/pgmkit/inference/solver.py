"""Questions about a model, in integers: each is pruned, given a cached plan, and run."""

import math
from functools import lru_cache, partial
from itertools import accumulate, pairwise

import numpy as np

from pgmkit.circuit.circuit import Bound
from pgmkit.circuit.kernels.program import RowCodes
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.rows import PLANNING_PER_FACTOR, RowPlanner
from pgmkit.circuit.sparsity import compile_for_reuse
from pgmkit.core.arrays import EMPTY, Floats, Scope
from pgmkit.core.cached import cached
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.model import Model
from pgmkit.errors import PgmkitError, TooLargeError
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

_RUNS_OF_A_SHARED_PLAN = 200
# Past this many multiplications, slicing out the evidence saves more than a new plan costs.
_MOST_SHARED_WORK = 200_000_000
_TOO_WIDE_TO_SHARE = 2**55  # entries, under the quickest rule
_PLANS_BEFORE_SHARING, _SLICING_PER_FACTOR = 4, 3_000
_MOST_AXES = 64
_COPIES_OF_A_JOINT = 3  # in the work space, in the answer, and in pgmpy's factor


def spans_of(model: Model, nodes: Scope) -> list[slice]:
    """Where each node's states are, when those of all these nodes lie end to end."""
    starts = accumulate((model.cards[node] for node in nodes), initial=0)
    return [slice(start, end) for start, end in pairwise(starts)]


class Solver:
    """Safe to share between threads: plans never change, and each run has its own work space."""

    def __init__(self, model: Model, budget: Budget) -> None:
        self.model, self.budget = model, budget
        self.planner = Planner(model.cards, budget)
        self.row_planner = lru_cache(4)(partial(_row_planner, model, budget))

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

    def beliefs(self, targets: Scope, evidence: Evidence) -> Floats:
        """The targets' marginals, end to end."""
        if self._should_share(evidence):
            every = self.all_beliefs(evidence)
            return np.concatenate([every[self.spans[node]] for node in targets])
        return self._own_beliefs(targets, evidence)

    def _should_share(self, evidence: Evidence) -> bool:
        """Whether the shared plan is the cheaper way, as it is when the evidence keeps changing.

        It is made once the plans for single questions have cost about as much as it would.
        """
        planner, factors = self.planner, len(self.model.scopes)
        if (
            "_shared" not in vars(self)
            and planner.planned_factors < _PLANS_BEFORE_SHARING * factors
        ):
            return False
        per_question = planner.planned_factors * PLANNING_PER_FACTOR / max(planner.questions, 1)
        slicing = _SLICING_PER_FACTOR * len(needed_tables(self.model, evidence.nodes()))
        return self._shared is not None and self._shared.circuit.operations < per_question + slicing

    def _own_beliefs(self, targets: Scope, evidence: Evidence) -> Floats:
        beliefs = self.beliefs_if_possible(targets, evidence)
        if beliefs is None:
            raise self.impossible(evidence)
        return beliefs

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

    def all_beliefs(self, evidence: Evidence) -> Floats:
        """Every node's marginal, end to end."""
        shared, weighted = self._shared, dict(evidence.likelihoods)
        # Two likelihoods on one node stay apart, since their product could underflow.
        if shared is None or len(weighted) < len(evidence.likelihoods):
            return self._own_beliefs(tuple(range(len(self.model.nodes))), evidence)
        likelihoods = np.ones(self.spans[-1].stop) if weighted else None
        for node, likelihood in weighted.items():
            likelihoods[self.spans[node]] = likelihood  # type: ignore[index]
        answer = shared.run_row(self.row_of(evidence), likelihoods)
        if answer.log_mass == -math.inf:
            raise self.impossible(evidence)
        return answer.values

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

    def row_of(self, evidence: Evidence) -> RowCodes:
        row = self._unobserved.copy()
        codes = row.data
        for node, code in evidence.observed.items():
            codes[0, node] = code
        return row

    @cached
    def _unobserved(self) -> RowCodes:
        return np.full((1, len(self.model.nodes)), EMPTY, np.int32)

    @cached
    def log_partition(self) -> float:
        return self.log_mass(conditioned(self.model, Evidence({}, [])))

    @cached
    def spans(self) -> list[slice]:
        return spans_of(self.model, tuple(range(len(self.model.nodes))))

    @cached
    def _shared(self) -> Bound | None:
        """One plan for all marginals under any evidence, or None if that would be too costly."""
        model, goal = self.model, Goal(reported=tuple(zip(range(len(self.model.nodes)))))
        plan = Plan(
            model.cards, model.scopes, goal, runs=_RUNS_OF_A_SHARED_PLAN, give_up=_TOO_WIDE_TO_SHARE
        )
        if plan.memory > self.budget.memory or plan.work > _MOST_SHARED_WORK:
            return None
        support = [table > 0 for table in model.tables]
        return compile_for_reuse(plan, self.budget, support).bind(model.tables)

    def _answer(self, targets: Scope, evidence: Evidence, goal: Goal) -> Floats | None:
        factors = self.relevant(targets, evidence)
        if not factors:
            return None if factors is None else np.empty(0)
        answer = self.compute(factors, goal).answer()
        return None if answer.log_mass == -math.inf else answer.values


def _row_planner(model: Model, budget: Budget, targets: Scope, columns: Scope) -> RowPlanner:
    among, support = (
        needed_tables(model, [*targets, *columns]),
        [table > 0 for table in model.tables],
    )
    return RowPlanner(
        model.cards, model.scopes, budget, reported=targets, support=support, among=among
    )
