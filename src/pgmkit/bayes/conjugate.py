"""The closed form: what the prior and the counted rows say of the tables.

The likelihood of counted rows is the product of each entry raised to its count, and a Dirichlet
density has the same form. So each CPD row has the Dirichlet distribution whose parameters, *alpha*,
are its pseudo-counts plus its counts, independently of every other row. Tied nodes add their counts
to one table, which has its prior once.
"""

import math

import numpy as np

from pgmkit.bayes import dirichlet
from pgmkit.bayes.families import Families
from pgmkit.core.arrays import Floats
from pgmkit.core.cached import cached
from pgmkit.core.model import Model


class ConjugatePosterior:
    """It is the whole posterior if no row is open. All its arrays are by entry."""

    def __init__(self, families: Families, prior: Floats, counts: np.ndarray) -> None:
        self.families, self.tables = families, families.tables
        self.prior, self.counts, self.alpha = prior, counts, prior + counts

    @cached
    def mean_network(self) -> Model:
        return self.families.network(self.alpha / self.tables.row_totals(self.alpha))

    def log_evidence(self, more_counts: Floats | float = 0) -> float:
        """The log of the prior probability of the counted rows, and of any more such counts."""
        priors, counts = map(self.tables.split, (self.prior, self.counts + more_counts))
        return math.fsum(map(dirichlet.log_marginal_likelihood, priors, counts))

    def summary(self, prob: float) -> dict[str, np.ndarray]:
        parts = [dirichlet.summarize_entries(a, prob) for a in self.tables.split(self.alpha)]
        columns = {name: self.tables.join([part[name] for part in parts]) for name in parts[0]}
        return {"count": self.counts} | columns
