"""One plan for all of a model's marginals under any evidence, for an engine that is asked often.

Every node has a probe, which holds its evidence. The plan is listed if that is quicker. A small
list runs in NumPy, until enough calls have earned the kernels.
"""

import math

import numpy as np

from pgmkit.circuit.levels import Levels
from pgmkit.circuit.listing import list_products
from pgmkit.circuit.passes import beliefs, propagate
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.potentials import from_table
from pgmkit.core.arrays import Floats
from pgmkit.core.jit import have_earned_kernels
from pgmkit.core.memory import Budget
from pgmkit.core.model import Model
from pgmkit.core.tables import Tables
from pgmkit.inference.evidence import Evidence

_TOO_WIDE = 2**55  # entries, under the quickest rule
_ONE_ROW = np.ones(1)


class AllMarginals:
    """``cost`` is the nanoseconds of one answer, and infinite if the plan is out of reach.

    The plan is searched for as if for so many ``runs``, and may have up to ``most_work``.
    """

    def __init__(self, model: Model, budget: Budget, runs: int, most_work: int) -> None:
        probes = tuple(zip(range(len(model.nodes))))
        self.probes = Tables(model.cards, probes)
        give_up = _TOO_WIDE if runs else most_work
        self.plan = plan = Plan(
            model.cards, model.scopes, Goal(reported=probes), runs=runs, give_up=give_up
        )
        self.cost, self.listing, self.levels = math.inf, None, None
        if plan.memory > budget.memory or plan.work > most_work:
            return
        self.factors, self.cost = list(map(from_table, model.tables)), plan.cost()
        support = {leaf: table > 0 for leaf, table in enumerate(model.tables, len(probes))}
        listing = list_products(plan, support, budget.memory)
        if listing and listing.cost() < self.cost:
            self.listing, self.cost = listing, listing.cost()
            self.constants = listing.constants([*self.factors[:1] * len(probes), *self.factors])
            self.levels = None if runs else Levels(listing)

    def given(self, evidence: Evidence) -> Floats | None:
        """The marginals end to end, or None if the evidence is impossible.

        No node may have two likelihoods, since their product could underflow.
        """
        probes, spans = np.ones(self.probes.size), self.probes.spans
        for node, likelihood in evidence.likelihoods:
            probes[spans[node]] = likelihood
        for node, code in evidence.observed.items():
            span = spans[node]
            kept = probes[span.start + code]
            probes[span] = 0
            probes[span.start + code] = kept
        if (slopes := self._listed_slopes(probes)) is not None:
            totals = self.probes.row_totals(shares := probes * slopes)
            return shares / totals if totals[0] else None
        leaves = [*map(from_table, self.probes.split(probes)), *self.factors]
        log_masses, _, derivatives = propagate(self.plan, leaves)
        if log_masses[0] == -math.inf:
            return None
        return np.concatenate(beliefs(self.plan, leaves, derivatives))[:, 0]

    def _listed_slopes(self, probes: Floats) -> Floats | None:
        """Up to a constant. None if there is no list, or it cannot hold these numbers."""
        if self.levels and not have_earned_kernels(self.levels.cost - self.cost):
            return self.levels.slopes(self.constants, probes)
        listed = self.listing and self.listing.run(self.constants, probes[:, None].copy(), _ONE_ROW)
        return listed[2][:, 0] if listed else None
