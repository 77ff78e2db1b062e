"""The rows or sequences that counts cannot stand for, as the samplers see them."""

from dataclasses import replace

import numpy as np

from pgmkit.bayes.conjugate import ConjugatePosterior
from pgmkit.core.memory import Budget
from pgmkit.core.rows import Cases
from pgmkit.problem.counting import observe, state_layout
from pgmkit.problem.dataset import Dataset
from pgmkit.problem.problem import Problem


class OpenCases:
    """``total_weight`` is that of their steps and the counted ones together."""

    def __init__(
        self, conjugate: ConjugatePosterior, cases: Cases, total_weight: float, budget: Budget
    ) -> None:
        # Sorted, so that the draws do not depend on the order in which the cases came.
        self.conjugate, self.cases, tables = conjugate, cases.canonical(), conjugate.tables
        self.space = replace(conjugate.space, pseudo_counts=conjugate.alpha)
        self.problem = Problem(self.space, budget, Dataset.of(self.cases))
        own = observe(conjugate.specification, self.problem.dataset)
        seen = np.add.reduceat(own.state_counts, state_layout(tables).starts)
        # By variable: whether an open step observes it, and the share of all steps that are open
        # and do not.
        self.is_seen, self.share_empty = seen > 0, (own.weight - seen) / (total_weight or 1)
        # What the open rows observe, with the states and the weight of the counted rows added.
        cpds = tables.by_factor(conjugate.counts)
        counted = tables.join([cpd.reshape(-1, cpd.shape[-1]).sum(axis=0) for cpd in cpds])
        self.observed = own._replace(state_counts=own.state_counts + counted, weight=total_weight)
