"""One question under many draws of a Bayesian network's tables."""

from collections.abc import Callable

import numpy as np

from pgmkit.circuit.circuit import Bound
from pgmkit.circuit.kernels.arithmetic import Logs
from pgmkit.circuit.layout import end_to_end
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.core.arrays import Floats, logarithm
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
    the nodes that the query needs. The draw's number is one more variable, which each row observes.
    """
    model, budget, draw = solver.model, solver.budget, len(solver.model.nodes)
    needed = 8 * 3 * count * model.cards[target]  # the answers, and copies to summarise them
    check_memory(needed, budget.memory, f"A query with {count:,} draws", " or ask for fewer draws")
    factors = solver.relevant((target,), evidence)
    if factors is None:
        raise solver.impossible(evidence)
    scopes = [f.scope if f.source == LIKELIHOOD else (draw, *f.scope) for f in factors]
    width = sum(f.table.size for f in factors) + max(model.tables[f.source].size for f in factors)
    size = max(1, min(count, int(min(_ENTRIES_PER_BATCH, budget.memory / 100) // width)))
    goal = Goal(keep=(target,), sliced=frozenset([draw]))
    circuit = Plan([*model.cards, size], scopes, goal, max_memory=budget.memory).compile(budget)
    log_masses, answers = np.empty(count), np.empty((count, model.cards[target]))
    codes = circuit.unobserved(size)
    codes[:, draw] = np.arange(size)
    for first in range(0, count, size):
        batch, drawn = slice(first, min(first + size, count)), min(size, count - first)
        tables = []
        for _, table, source in factors:
            if source == LIKELIHOOD:
                tables.append(logarithm(table))
            else:
                logs = draw_table(source, batch)[selector(model.scopes[source], evidence.observed)]
                tables.append(np.resize(logs, (size, *table.shape)))
        bound = Bound(circuit, end_to_end(tables), in_logs=True)
        results = bound.run(codes[:drawn], circuit.schedule_rows(np.ones(drawn), Logs))
        log_masses[batch], answers[batch] = results.log_masses, results.answers
    if not np.isfinite(log_masses).all():
        raise solver.impossible(evidence)
    return answers
