"""Questions about a model, in integers: each is pruned, given a cached plan, and run."""

import math
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from pgmkit.circuit.circuit import BoundCircuit, Circuit
from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.cached import cached
from pgmkit.core.model import Model
from pgmkit.errors import TooLargeError
from pgmkit.inference.evidence import Evidence, impossible
from pgmkit.inference.pruning import (
    Factor,
    conditioned,
    constraints,
    has_easy_solution,
    needed_tables,
    split,
)

# Steps of search that a table entry is worth in a plan that serves any evidence.
_USES_OF_A_SHARED_PLAN = 200
# Past this many multiplications, slicing out the evidence saves more than a new plan costs.
_MOST_SHARED_WORK = 200_000_000


class Slots:
    """The states of some nodes, laid end to end."""

    def __init__(self, model: Model, nodes: Scope) -> None:
        cards = [model.cards[node] for node in nodes]
        starts = list(accumulate(cards, initial=0))
        self.nodes = nodes
        self.spans = [slice(start, end) for start, end in pairwise(starts)]
        self.owner = np.repeat(np.arange(len(nodes)), cards)
        self.state = np.arange(starts[-1]) - np.repeat(starts[:-1], cards)

    def indicators(self, codes: np.ndarray) -> Floats:
        """From a state for each node, or -1 if unobserved: 1 for each state still possible."""
        observed = codes.take(self.owner, axis=-1)
        return ((observed < 0) | (observed == self.state)).astype(np.float64)


class Solver:
    """Safe to share between threads: plans never change, and each run has its own work space."""

    def __init__(self, model: Model, limit: float) -> None:
        self.model, self.limit = model, limit
        self._plan = lru_cache(128)(partial(Circuit, model.cards, limit=limit))
        self.shared_plan = lru_cache(4)(partial(_shared_plan, model, limit))

    def plan(self, factors: list[Factor], **goal: Any) -> Circuit:
        return self._plan(tuple([factor.scope for factor in factors]), **goal)

    def run(self, factors: list[Factor], **goal: Any) -> tuple[float, Floats]:
        circuit = self.plan(factors, **goal)
        return circuit.run(circuit.pack([factor.table for factor in factors]))

    def log_mass(self, factors: list[Factor]) -> float:
        return self.run(factors)[0] if factors else 0.0

    def relevant(self, targets: Scope, evidence: Evidence) -> list[Factor]:
        """The factors that shape the targets' distribution, once the others prove possible."""
        near, far = split(conditioned(self.model, evidence, targets), targets)
        binding = constraints(self.model, evidence, far)
        if not has_easy_solution(binding) and self.log_mass(binding) == -math.inf:
            raise impossible(self.model, evidence)
        return near

    def joint(self, targets: Scope, evidence: Evidence) -> Floats:
        table = self._answer(targets, evidence, keep=targets)
        return table.reshape([self.model.cards[node] for node in targets])

    def beliefs(self, targets: Scope, evidence: Evidence) -> Floats:
        """The targets' marginals, end to end, from a plan made for this evidence."""
        slots = Slots(self.model, targets)
        codes = np.array([evidence.observed.get(node, -1) for node in targets])
        beliefs = slots.indicators(codes)
        free = tuple([node for node in targets if node not in evidence.observed])
        probes = tuple([(node,) for node in free])
        if free:
            beliefs[codes[slots.owner] < 0] = self._answer(free, evidence, probes=probes)
        else:
            self.relevant(free, evidence)
        return beliefs

    def all_beliefs(self, evidence: Evidence) -> Floats:
        """Every node's marginal, end to end."""
        shared, slots, weighted = self._whole_plan, self.slots, dict(evidence.likelihoods)
        # Two likelihoods on one node stay apart, since their product could underflow.
        if shared is None or len(weighted) < len(evidence.likelihoods):
            return self.beliefs(slots.nodes, evidence)
        codes = [-1] * len(slots.nodes)
        for node, code in evidence.observed.items():
            codes[node] = code
        row = slots.indicators(np.fromiter(codes, np.int64, len(codes)))
        for node, likelihood in weighted.items():
            row[slots.spans[node]] *= likelihood
        masses, beliefs = shared.run_rows(row[None])
        if masses[0] == -math.inf:
            raise impossible(self.model, evidence)
        return beliefs[0]

    def best_states(self, targets: Scope, evidence: Evidence) -> list[int]:
        factors = self.relevant(targets, evidence)
        circuit = self.plan(factors, maximised=frozenset(targets), decoded=True)
        codes = circuit.decode(circuit.pack([factor.table for factor in factors]), 1, None)
        if codes is None:
            raise impossible(self.model, evidence)
        best = dict(zip(circuit.variables, codes[:, 0].tolist(), strict=True))
        return [best[node] for node in targets]

    @cached
    def log_partition(self) -> float:
        return self.log_mass(conditioned(self.model, Evidence({}, [])))

    @cached
    def slots(self) -> Slots:
        return Slots(self.model, tuple(range(len(self.model.nodes))))

    @cached
    def _whole_plan(self) -> BoundCircuit | None:
        return _shared_plan(self.model, self.limit, self.slots.nodes)

    def _answer(self, targets: Scope, evidence: Evidence, **goal: Any) -> Floats:
        mass, answer = self.run(self.relevant(targets, evidence), **goal)
        if mass == -math.inf:
            raise impossible(self.model, evidence)
        return answer


def _shared_plan(model: Model, limit: float, probed: Scope) -> BoundCircuit | None:
    """One plan for any evidence on the probed nodes, or None if that would be too costly."""
    sources = needed_tables(model, probed)
    scopes, probes = [model.scopes[i] for i in sources], [(node,) for node in probed]
    try:
        circuit = Circuit(
            model.cards, scopes, probes=probes, limit=limit, uses=_USES_OF_A_SHARED_PLAN
        )
    except TooLargeError:
        return None
    if circuit.work > _MOST_SHARED_WORK:
        return None
    return BoundCircuit(circuit, [model.tables[i] for i in sources])
