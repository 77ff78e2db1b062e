"""Time for memory: fix a few variables, and run the plan once for each of their joint states.

This is cutset conditioning (Pearl, 1988); the choice of variables follows Gray and Kourtis (2021).
Fixing a variable of k states divides by k every table that has it. If those tables are a share m of
the memory, the memory becomes 1 - m (1 - 1/k) of what it was. If the steps that have it are a share
w of the work, one slice does 1 - w (1 - 1/k) of the work, and all k of them k - w (k - 1). A
variable's merit is the fall in the log of the memory over the rise in the log of the work.
"""

import math
from collections import Counter
from collections.abc import Collection

from pgmkit.circuit.plan import Plan
from pgmkit.core.memory import Budget

_WORK_PER_STEP = 10_000  # that a slice costs before any product
_LEAST_RISE = 0.02  # so that, among variables that add no work, the memory saved decides
_CHEAP = 1.3  # times the work, for a further slicing that lets one more thread run


def slice_count(plan: Plan) -> int:
    return math.prod(plan.cards[variable] for variable in plan.goal.sliced)


def total_work(plan: Plan) -> int:
    """The multiplications of all the slices, on the way down too."""
    steps = len(plan.tree.steps) if plan.tree else 0
    passes = 3 if plan.goal.reported else 1
    return slice_count(plan) * passes * (plan.work + _WORK_PER_STEP * steps)


def slice_to_fit(plan: Plan, budget: Budget, candidates: Collection[int]) -> Plan:
    """A plan within the memory if any can be found, whatever its work."""
    best = _fixed_until(plan, budget.memory, candidates)
    for threads in range(2, min(budget.threads, 64) + 1):
        room = budget.memory / threads
        smaller = _fixed_until(best, room, candidates)
        if smaller.memory > room or total_work(smaller) > _CHEAP * total_work(best):
            break
        best = smaller
    return best


def _fixed_until(plan: Plan, memory: float, candidates: Collection[int]) -> Plan:
    while plan.memory > memory and plan.tree is not None:
        chosen = _choose(plan, plan.memory / memory, candidates)
        if not chosen:
            break
        sliced = plan.goal.sliced.union(chosen)
        reported = tuple(scope for scope in plan.goal.reported if scope[0] not in sliced)
        goal = plan.goal._replace(
            sliced=sliced, reported=reported, maximised=plan.goal.maximised - sliced
        )
        order = [variable for variable in plan.order if variable not in sliced]
        plan = Plan(plan.cards, plan.scopes, goal, order=order)
    return plan


def _choose(plan: Plan, excess: float, candidates: Collection[int]) -> list[int]:
    """Variables that between them shrink the tables by about the root of ``excess``.

    Each is the one that saves the most memory for the work that it adds.
    """
    tree, cards = plan.tree, plan.tree_cards
    assert tree is not None
    leaves = len(tree.scopes) - len(tree.steps)
    spans = [{*tree.scopes[a], *tree.scopes[b]} for a, b, _ in tree.steps]
    results = [set(scope) for scope in tree.scopes[leaves:]]
    terms, sizes = list(tree.terms), [math.prod(cards[v] for v in scope) for scope in results]
    open_ = {v for v in range(len(cards)) if plan.variables[v] in candidates}
    chosen: list[int] = []
    target = sum(sizes) / math.sqrt(excess)
    while not chosen or sum(sizes) > target:
        work, memory = _shares(spans, terms), _shares(results, sizes)
        merits = {
            v: -math.log1p(-share * (1 - 1 / cards[v]))
            / (_LEAST_RISE + math.log(cards[v] - work[v] * (cards[v] - 1)))
            for v, share in sorted(memory.items())
            if v in open_
        }
        if not merits:
            break
        variable = max(merits, key=merits.__getitem__)
        chosen.append(plan.variables[variable])
        for scopes, numbers in ((spans, terms), (results, sizes)):
            for at, scope in enumerate(scopes):
                if variable in scope:
                    scope.remove(variable)
                    numbers[at] //= cards[variable]
    return chosen


def _shares(scopes: list[set[int]], amounts: list[int]) -> Counter[int]:
    """For each variable, the share of the total in the scopes that have it."""
    total, shares = sum(amounts), Counter[int]()
    for scope, amount in zip(scopes, amounts, strict=True):
        if 10_000 * amount > total or len(scopes) * amount >= total:
            shares.update(dict.fromkeys(scope, amount / total))
    return shares
