"""Compute marginals in logarithms, so that the rarest event keeps its digits.

The engine's answers are floats, in which an event 1e-308 times as likely as another is lost. So
where an answer may have lost some cells, the engine is asked again, given the event F that one of
those cells occurs. For such a cell c, log P(c) = log P(c | F) + log P(F), and the engine gives the
second term as a logarithm. This repeats until every cell is either trusted or a true zero.
"""

import math
from dataclasses import replace

import numpy as np

from pgmkit.core.arrays import Bools, Floats, Scope, logarithm
from pgmkit.core.cached import cached
from pgmkit.core.memory import Budget
from pgmkit.core.model import Model
from pgmkit.errors import ImpossibleEvidenceError
from pgmkit.inference.engine import CliqueTreeInference
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.solver import Solver

_LOG_LEAST_TRUSTED = math.log(1e-250)
_FEW_CELLS = 512  # on which one slow call to NumPy beats several fast ones


class LogMarginals:
    def __init__(self, model: Model, limit: float) -> None:
        self.model, self.limit = model, limit
        self.solver = Solver(model, Budget(limit))

    @cached
    def _may_underflow(self) -> bool:
        return _log_least_probability(self.model) < _LOG_LEAST_TRUSTED

    def joint(self, nodes: Scope, observed: dict[int, int]) -> Floats:
        """The log of the nodes' joint distribution, given the observed states."""
        logs = logarithm(self.solver.joint(nodes, Evidence(observed, [])))
        doubtful = logs < _LOG_LEAST_TRUSTED
        flag = len(self.model.nodes)
        while doubtful.any() and self._may_underflow:
            flagged, raised = _with_flag(self.model, nodes, doubtful), observed | {flag: 1}
            try:
                among = logarithm(
                    Solver(flagged, self.solver.budget).joint(nodes, Evidence(raised, []))
                )
            except ImpossibleEvidenceError:
                break  # The rest are true zeros.
            log_mass = CliqueTreeInference(flagged, max_memory=self.limit).log_partition
            logs[doubtful] = among[doubtful] + (log_mass(raised) - log_mass(observed))
            doubtful &= among < _LOG_LEAST_TRUSTED
        return logs


def log_sum(logs: Floats, axes: tuple[int, ...]) -> Floats:
    """The log of a sum over some axes, which stay with length 1. SciPy's takes longer to call."""
    if logs.size <= _FEW_CELLS:
        return np.logaddexp.reduce(logs, axes, keepdims=True)
    top = np.maximum(logs.max(axes, keepdims=True), np.finfo(float).min)
    return logarithm(np.exp(logs - top).sum(axes, keepdims=True)) + top


def _log_least_probability(model: Model) -> float:
    """A bound below the probability of any event that can occur, whatever is given."""
    spans = (
        math.log(table.max()) - math.log(table[table > 0].min())
        for table in model.tables
        if table.any()
    )
    return -sum(spans) - sum(map(math.log, model.cards))


def _with_flag(model: Model, nodes: Scope, cells: Bools) -> Model:
    """With one more node, which is 1 in just these cells. Nodes and states become numbers."""
    cards = (*model.cards, 2)
    return replace(
        model,
        nodes=tuple(range(len(cards))),
        states=tuple(tuple(range(card)) for card in cards),
        scopes=(*model.scopes, (*nodes, len(model.nodes))),
        tables=(*model.tables, np.stack([~cells, cells], axis=-1).astype(np.float64)),
    )
