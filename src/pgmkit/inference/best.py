"""The best assignment: by the clique tree, or by branch and bound where that is cheaper."""

import math

import numpy as np

from pgmkit.adapters import toulbar2
from pgmkit.circuit.decoding import Assignment
from pgmkit.circuit.plan import Goal
from pgmkit.core.arrays import Scope, logarithm
from pgmkit.core.model import Model
from pgmkit.errors import TooLargeError
from pgmkit.inference.planner import Planner
from pgmkit.inference.pruning import Factor, mentions_of
from pgmkit.inference.simplifying import Simplified, determined_by, simplify

# Branch and bound gets the worth of this many multiplications before any plan is searched for.
_FIRST_TRY = 1_000_000_000


class UnprovenError(TooLargeError):
    """Its attributes hold what the search reached."""

    best: dict | None  # the best assignment found
    log_mass: float  # the log of the product of the tables there
    bound: float  # which no assignment's can pass


def best_assignments(
    planner: Planner, factors: list[Factor], targets: Scope, count: int, model: Model
) -> list[Assignment]:
    """Up to ``count`` of them, best first, with the factors' other variables summed out."""
    asked, everything = frozenset(targets), frozenset(mentions_of(factors))
    # A sum with one term is its maximum, and with no sums any order of elimination will do.
    wider = asked if asked == everything else determined_by(factors, asked)
    choices = [wider] if wider in (asked, everything) else [asked, wider]
    goals = [Goal(maximised=maximised, decoded=True) for maximised in choices]
    for goal in goals:
        if easy := planner.easy(factors, goal):
            return easy.best(count)
    problem, budget = simplify(model.cards, factors), planner.budget
    entries = sum(factor.table.size for factor in problem.factors)
    can_branch = count == 1 and wider == everything
    can_branch &= toulbar2.BYTES_PER_ENTRY * entries <= budget.memory
    search, spent = None, 0.0

    def branch(work: float) -> bool:
        """Whether a search of this much work settles it."""
        nonlocal search, spent
        if not (can_branch and toulbar2.is_installed()) or work < 2 * spent:
            return False
        tables = [(factor.scope, logarithm(factor.table)) for factor in problem.factors]
        search, spent = toulbar2.search(problem.cards, tables, work, budget.memory), work
        return search.is_proven

    if not branch(min(_FIRST_TRY, budget.work)):
        plan = min((planner.searched(problem, goal) for goal in goals), key=lambda plan: plan.work)
        if not branch(min(plan.work, 2 * budget.work) / 2):
            try:
                return planner.prepare_plan(problem, plan).best(count)
            except TooLargeError as error:
                if search is not None:
                    raise _unproven(error, search, problem, targets, model) from None
                if can_branch:
                    raise TooLargeError(
                        f"{error} Or install pgmkit[toulbar2], whose branch and bound finds most "
                        "such assignments."
                    ) from None
                raise
    assert search is not None
    return [] if search.codes is None else [_scored(search.codes, problem)]


def _scored(codes: np.ndarray, problem: Simplified) -> Assignment:
    """By the tables themselves, since toulbar2 works on rounded ones."""
    entries = [table[tuple(codes[list(scope)])] for scope, table, _ in problem.factors]
    codes = codes.astype(np.int32)
    problem.restore_codes(codes)
    return Assignment(math.fsum(logarithm(np.array(entries))), codes)


def _unproven(
    error: TooLargeError,
    search: toulbar2.BranchAndBound,
    problem: Simplified,
    targets: Scope,
    model: Model,
) -> UnprovenError:
    best, log_mass = None, -math.inf
    if search.codes is not None:
        log_mass, codes = _scored(search.codes, problem)
        best = {model.nodes[node]: model.states[node][codes[node]] for node in targets}
    found = (
        "found no assignment"
        if best is None
        else f"found one with the log mass {log_mass:.8g}, which is in this error's .best"
    )
    unproven = UnprovenError(
        f"{error} Branch and bound {found}; it {search.ending}, and the best could be as high as "
        f"{search.bound:.8g}."
    )
    unproven.best, unproven.log_mass, unproven.bound = best, log_mass, search.bound
    return unproven
