"""One plan for all of a model's marginals under any evidence, for an engine that is asked often.

Every node has a probe, which holds its evidence. The plan is searched for at length, and listed for
the kernels if that is quicker, so it costs more to make than many single questions do.
"""

import math

import numpy as np

from pgmkit.circuit.listing import list_products
from pgmkit.circuit.passes import beliefs, propagate
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.potentials import from_table
from pgmkit.core.arrays import Floats
from pgmkit.core.memory import Budget
from pgmkit.core.model import Model
from pgmkit.core.tables import Tables
from pgmkit.inference.evidence import Evidence

_RUNS = 200  # that the plan can expect
# Past this many multiplications, slicing out the evidence saves more than a new plan costs.
_MOST_WORK = 200_000_000
_TOO_WIDE = 2**55  # entries, under the quickest rule
_ONE_ROW = np.ones(1)


class AllMarginals:
    """``cost`` is the nanoseconds of one answer, and infinite if the plan is out of reach."""

    def __init__(self, model: Model, budget: Budget) -> None:
        probes = tuple(zip(range(len(model.nodes))))
        self.probes = Tables(model.cards, probes)
        self.plan = plan = Plan(
            model.cards, model.scopes, Goal(reported=probes), runs=_RUNS, give_up=_TOO_WIDE
        )
        self.cost, self.listing = math.inf, None
        if plan.memory > budget.memory or plan.work > _MOST_WORK:
            return
        self.factors, self.cost = list(map(from_table, model.tables)), plan.cost()
        support = {leaf: table > 0 for leaf, table in enumerate(model.tables, len(probes))}
        listing = list_products(plan, support, budget.memory)
        if listing and listing.cost() < self.cost:
            self.listing, self.cost = listing, listing.cost()
            self.constants = listing.constants([*self.factors[:1] * len(probes), *self.factors])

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
        listed = self.listing and self.listing.run(self.constants, probes[:, None].copy(), _ONE_ROW)
        if listed:
            log_masses, _, slopes = listed
            shares = probes * slopes[:, 0]
            # They sum to 1 already, but only this makes an observed state's exactly 1.
            return shares / self.probes.row_totals(shares) if log_masses[0] > -math.inf else None
        leaves = [*map(from_table, self.probes.split(probes)), *self.factors]
        log_masses, _, derivatives = propagate(self.plan, leaves)
        if log_masses[0] == -math.inf:
            return None
        return np.concatenate(beliefs(self.plan, leaves, derivatives))[:, 0]
