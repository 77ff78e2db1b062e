"""One question under many draws of a Bayesian network's tables."""

from collections.abc import Callable

import numpy as np

from pgmkit.circuit.passes import propagate
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.potentials import from_logs, from_table
from pgmkit.core.arrays import Floats
from pgmkit.core.memory import check_memory
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.pruning import LIKELIHOOD, selector
from pgmkit.inference.solver import Solver

_ENTRIES_PER_BATCH = 1_000_000


def query_many(
    solver: Solver,
    draw_table: Callable[[int, slice], Floats],
    count: int,
    target: int,
    evidence: Evidence,
) -> Floats:
    """For each of ``count`` draws, the target's distribution.

    ``draw_table(node, batch)`` gives the logarithms of those draws of a CPD. It is called only for
    the nodes that the query needs. Each draw is a row of one pass.
    """
    model, budget = solver.model, solver.budget
    needed = 8 * 3 * count * model.cards[target]  # the answers, and copies to summarise them
    check_memory(needed, budget.memory, f"A query with {count:,} draws", " or ask for fewer draws")
    factors = solver.relevant((target,), evidence)
    if factors is None:
        raise solver.impossible(evidence)
    scopes, goal = [factor.scope for factor in factors], Goal(keep=(target,))
    plan = Plan(model.cards, scopes, goal, max_memory=budget.memory).within(budget.memory)
    width = sum(plan.sizes) + max(model.tables[factor.source].size for factor in factors)
    size = max(1, min(count, int(min(_ENTRIES_PER_BATCH, budget.memory / 100) // width)))
    log_masses, answers = np.empty(count), np.empty((count, model.cards[target]))
    for first in range(0, count, size):
        batch, leaves = slice(first, min(first + size, count)), []
        for _, table, source in factors:
            if source == LIKELIHOOD:
                leaves.append(from_table(table))
            else:
                logs = draw_table(source, batch)[selector(model.scopes[source], evidence.observed)]
                leaves.append(from_logs(np.moveaxis(logs, 0, -1)))
        shares, log_masses[batch] = propagate(plan, leaves).root.normalised()
        answers[batch] = shares.T
    if not np.isfinite(log_masses).all():
        raise solver.impossible(evidence)
    return answers
