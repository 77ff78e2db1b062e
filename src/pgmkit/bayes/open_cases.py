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
        self.cases, self.total_weight = cases.canonical(), total_weight
        self.space = replace(conjugate.space, pseudo_counts=conjugate.alpha)
        self.problem = Problem(self.space, budget, Dataset.of(self.cases))
        self.observed = observe(conjugate.specification, self.problem.dataset)
        by_state = state_layout(conjugate.tables).split(self.observed.state_counts)
        seen = np.array([counts.sum() for counts in by_state])
        # By variable: whether an open step observes it, and the share of all steps that are open
        # and do not.
        self.is_seen = seen > 0
        self.share_empty = (self.observed.weight - seen) / (total_weight or 1)
