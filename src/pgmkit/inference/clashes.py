"""Why evidence is impossible: a few findings that clash, none of which could be left out."""

import math
from collections.abc import Callable

from pgmkit.circuit.passes import propagate
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.potentials import from_table
from pgmkit.core.arrays import Codes
from pgmkit.core.memory import Budget
from pgmkit.core.model import Model
from pgmkit.errors import ImpossibleEvidenceError, InvalidModelError, PgmkitError
from pgmkit.inference.evidence import NO_MASS, Evidence, evidence_of
from pgmkit.inference.pruning import conditioned, constraints, has_easy_solution

# The multiplications, or their worth in planning, that a message may cost.
_MOST_WORK, _WORK_PER_FACTOR = 2_000_000_000, 100_000
_MOST_SHOWN = 20


def impossible(model: Model, evidence: Evidence, budget: Budget, where: str = "") -> PgmkitError:
    """The error to raise for evidence that is known to have no mass."""
    if not evidence.nodes():
        return InvalidModelError(NO_MASS)
    observed, left = list(evidence.observed.items()), _MOST_WORK

    def part(chosen: list[int]) -> Evidence:
        return Evidence(
            dict(observed[i] for i in sorted(chosen) if i < len(observed)),
            [evidence.likelihoods[i - len(observed)] for i in sorted(chosen) if i >= len(observed)],
        )

    def clash(chosen: list[int]) -> bool:
        """False where it would cost too much to tell."""
        nonlocal left
        if left < 0:
            return False
        factors = constraints(model, part(chosen), conditioned(model, part(chosen)))
        left -= _WORK_PER_FACTOR * len(factors) + 2_000 * len(model.scopes)
        if has_easy_solution(factors):
            return False
        plan = Plan(
            model.cards, [factor.scope for factor in factors], Goal(), runs=0, give_up=_MOST_WORK
        )
        if plan.memory > budget.memory or plan.work > left / 10:
            return False
        left -= plan.work
        return bool(
            propagate(plan, [from_table(f.table) for f in factors]).log_masses[0] == -math.inf
        )

    everything = list(range(len(evidence.nodes())))
    findings = part(_needed(clash, [], everything)).findings(model)
    count = len(findings)
    if count > _MOST_SHOWN:
        findings[_MOST_SHOWN:] = [f"and {count - _MOST_SHOWN:,} more"]
    note = f" The other {len(everything) - count:,} of the findings are not needed for that."
    return ImpossibleEvidenceError(
        f"{where}The evidence has probability zero: {', '.join(findings)}."
        + (note if count < len(everything) else "")
    )


def impossible_step(model: Model, codes: Codes, budget: Budget, where: str) -> PgmkitError:
    """The same for a row. A step of a sequence has fewer codes than the model has nodes."""
    if len(codes) == len(model.nodes):
        return impossible(model, evidence_of(codes), budget, where)
    return ImpossibleEvidenceError(
        f"{where}What was seen has probability zero, given the steps before."
    )


def _needed(clash: Callable[[list[int]], bool], kept: list[int], open_: list[int]) -> list[int]:
    """The least part of ``open_`` that clashes with ``kept`` (Junker's QuickXplain, 2004)."""
    if len(open_) <= 1:
        return open_
    first, second = open_[: len(open_) // 2], open_[len(open_) // 2 :]
    of_second = [] if clash(kept + first) else _needed(clash, kept + first, second)
    if of_second and clash(kept + of_second):
        return of_second
    return _needed(clash, kept + of_second, first) + of_second
