"""Ever more effort, until a question has a plan: a quick one, a simplified search, then slices."""

from collections.abc import Sequence
from functools import lru_cache, partial

from pgmkit.circuit.plan import ADVICE, Goal, Plan
from pgmkit.circuit.slicing import slice_count, slice_to_fit, total_work
from pgmkit.core.arrays import Scope
from pgmkit.core.memory import Budget, format_bytes, format_count
from pgmkit.errors import TooLargeError
from pgmkit.inference.computation import Computation
from pgmkit.inference.pruning import Factor
from pgmkit.inference.simplifying import Simplified, simplify

# Below this many multiplications, looking at the numbers would cost more than it could save.
EASY_WORK = 30_000_000
# Up to this many times max_work a plan is still sliced, so that the error can say what it needs.
_WORTH_SLICING = 1000


class Planner:
    """Plans are cached by their scopes and their goal."""

    def __init__(self, cards: Sequence[int], budget: Budget) -> None:
        self.cards, self.budget = tuple(cards), budget
        self._easy = lru_cache(128)(partial(_easy_plan, cards, budget))
        self._searched = lru_cache(8)(partial(_searched_plan, budget))
        self._sliced = lru_cache(8)(partial(_sliced_plan, budget))

    def prepare(self, factors: list[Factor], goal: Goal) -> Computation:
        if easy := self.easy(factors, goal):
            return easy
        problem = simplify(self.cards, factors)
        return self.prepare_plan(problem, self.searched(problem, goal))

    def easy(self, factors: list[Factor], goal: Goal) -> Computation | None:
        plan = self._easy(tuple([factor.scope for factor in factors]), goal)
        problem = Simplified(self.cards, factors, {}, self.cards)
        return None if plan is None else Computation(plan, problem, goal, self.budget)

    def searched(self, problem: Simplified, goal: Goal) -> Plan:
        return self._searched(problem.cards, tuple([f.scope for f in problem.factors]), goal)

    def prepare_plan(self, problem: Simplified, plan: Plan) -> Computation:
        goal, budget = plan.goal, self.budget
        if plan.memory > budget.memory and budget.work:
            needs = (
                f"This exact computation needs {format_bytes(plan.memory)}, "
                f"but the limit is {format_bytes(budget.memory)}."
            )
            plan = self._sliced(plan)
            if total_work(plan) > budget.work:
                how = (
                    f"In {slice_count(plan):,} slices that fit it"
                    if plan.memory <= budget.memory
                    else "Even in slices it"
                )
                raise TooLargeError(
                    f"{needs} {how} would take {format_count(total_work(plan))} multiplications, "
                    f"and max_work is {format_count(budget.work)}. Raise max_work or "
                    f"max_memory{ADVICE}."
                )
        return Computation(plan.within(budget.memory), problem, goal, budget)


def _easy_plan(
    cards: Sequence[int], budget: Budget, scopes: tuple[Scope, ...], goal: Goal
) -> Plan | None:
    plan = Plan(cards, scopes, goal, give_up=EASY_WORK)
    is_easy = plan.tree is not None and plan.work <= EASY_WORK and plan.memory <= budget.memory
    return plan if is_easy else None


def _searched_plan(
    budget: Budget, cards: Sequence[int], scopes: tuple[Scope, ...], goal: Goal
) -> Plan:
    return Plan(
        cards,
        scopes,
        goal,
        runs=3 if goal.reported or goal.maximised else 1,
        max_memory=budget.memory,
    )


def _sliced_plan(budget: Budget, plan: Plan) -> Plan:
    if plan.tree is None or plan.work > _WORTH_SLICING * budget.work or plan.work > 2**200:
        return plan
    # A sum cannot be taken outside a maximum, and the variables of a joint stay whole.
    candidates = plan.goal.maximised or set(plan.variables).difference(plan.goal.keep)
    sliced = slice_to_fit(plan, budget, candidates)
    return sliced if sliced.memory <= budget.memory else plan
