"""Compute marginals in logarithms, so that the rarest event keeps its digits.

The engine's answers are floats, in which an event 1e-308 times as likely as another is lost. Its
passes lose nothing, since they go over to logarithms where floats cannot hold a table. So the
marginal is read off the upward pass itself.
"""

import numpy as np

from pgmkit.circuit.passes import propagate
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.potentials import from_table
from pgmkit.core.arrays import Floats, Scope, logarithm
from pgmkit.errors import TooLargeError
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.solver import Solver

_MOST_AXES = 60  # NumPy allows 64, and the passes add their own
_FEW_CELLS = 512  # on which one slow call to NumPy beats several fast ones


def log_joint(solver: Solver, nodes: Scope, observed: dict[int, int]) -> Floats:
    """The log of the nodes' joint distribution, given the observed states."""
    if len(nodes) > _MOST_AXES:
        raise TooLargeError(f"A test takes at most {_MOST_AXES} variables, not {len(nodes):,}.")
    cards, limit, evidence = solver.model.cards, solver.budget.memory, Evidence(observed, [])
    if factors := solver.relevant(nodes, evidence):
        plan = Plan(cards, [own.scope for own in factors], Goal(keep=nodes), max_memory=limit)
        root = propagate(plan.within(limit), [from_table(own.table) for own in factors]).root
        logs = root.unscaled_logs().ravel()
        if logs.max() > -np.inf:
            return (logs - log_sum(logs, (0,))).reshape([cards[node] for node in nodes])
    raise solver.impossible(evidence)


def log_sum(logs: Floats, axes: tuple[int, ...]) -> Floats:
    """The log of a sum over some axes, which stay with length 1. SciPy's takes longer to call."""
    if logs.size <= _FEW_CELLS:
        return np.logaddexp.reduce(logs, axes, keepdims=True)
    top = np.maximum(logs.max(axes, keepdims=True), np.finfo(float).min)
    return logarithm(np.exp(logs - top).sum(axes, keepdims=True)) + top
