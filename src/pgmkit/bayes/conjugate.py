"""The closed form: what the prior and the counted rows say of the tables.

The likelihood of counted rows is the product of each entry raised to its count, and a Dirichlet
density has the same form. So each CPD row has the Dirichlet distribution whose parameters, *alpha*,
are its pseudo-counts plus its counts, independently of every other row. Tied nodes add their counts
to one table, which has its prior once.
"""

import math

import numpy as np
from scipy.special import xlogy

from pgmkit.bayes import dirichlet
from pgmkit.core.arrays import Floats, logarithm
from pgmkit.core.cached import cached
from pgmkit.core.dimensions import Dimensions, name_dimensions
from pgmkit.core.model import Model
from pgmkit.problem.space import ParameterSpace


class ConjugatePosterior:
    """It is the whole posterior if no row is open. All its arrays are by entry.

    A fixed table has no pseudo-counts, and stays as it is whatever the counts.
    """

    def __init__(self, space: ParameterSpace, counts: np.ndarray) -> None:
        self.space, self.specification, self.tables = space, space.specification, space.tables
        self.prior, self.counts = space.pseudo_counts, counts
        self.alpha = (self.prior + counts) * space.is_free

    @cached
    def names(self) -> Dimensions:
        model = self.specification
        parents = {model.nodes[scope[-1]]: model.labels(scope[:-1]) for scope in model.scopes}
        return name_dimensions(dict(zip(model.nodes, model.node_states, strict=True)), parents)

    @cached
    def mean_network(self) -> Model:
        return self.specification.model(self.space.normalised(self.alpha))

    def log_evidence(self, more_counts: Floats | float = 0) -> float:
        """The log of the prior probability of the counted rows, and of any more such counts."""
        space, counts = self.space, (self.counts + more_counts) * ~self.space.is_given
        by_table = zip(*map(self.tables.split, (self.prior, counts)), strict=True)
        logs = [dirichlet.log_marginal_likelihood(*pair) for pair in by_table if pair[0].any()]
        return math.fsum([*logs, *xlogy(counts, space.supplied)[~space.is_free]])

    def draw_logs(self, more_counts: Floats, rng: np.random.Generator) -> Floats:
        """The logs of a draw of the entries, for each line of ``more_counts``."""
        if self.space.is_free.all():
            return dirichlet.draw_log_entries(self.tables, self.alpha + more_counts, rng)
        alpha = np.where(self.space.is_free, self.alpha + more_counts, 1)
        logs = dirichlet.draw_log_entries(self.tables, alpha, rng)
        return np.where(self.space.is_free, logs, logarithm(np.nan_to_num(self.space.supplied)))

    def summary(self, prob: float) -> dict[str, np.ndarray]:
        is_free, supplied = self.space.is_free, self.space.supplied
        alphas = self.tables.split(np.where(is_free, self.alpha, 1))
        parts = [dirichlet.summarize_entries(alpha, prob) for alpha in alphas]
        columns = {"count": self.counts}
        for name in parts[0]:
            values = self.tables.join([part[name] for part in parts])
            columns[name] = np.where(is_free, values, 0 if name == "sd" else supplied)
        return columns
