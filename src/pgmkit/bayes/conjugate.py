"""The closed form: what the prior and the counted rows say of the tables.

The likelihood of counted rows is the product of each entry raised to its count, and a Dirichlet
density has the same form. So each CPD row has the Dirichlet distribution whose parameters, *alpha*,
are its pseudo-counts plus its counts, independently of every other row. Tied nodes add their counts
to one table, which has its prior once.
"""

import numpy as np
from scipy.special import xlogy

from pgmkit.bayes.dirichlet import draw_log_entries
from pgmkit.bayes.special import beta_quantile, beta_sd, log_rising
from pgmkit.core.arrays import Floats, logarithm, sum_of_others
from pgmkit.core.cached import cached
from pgmkit.core.dimensions import Dimensions, name_dimensions
from pgmkit.core.labels import Label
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

    @cached
    def drawn(self) -> dict[int, Label]:
        """By position, the nodes whose CPDs are variables: not fixed, and of several states."""
        nodes, priors = self.specification.nodes, self.tables.by_factor(self.prior)
        return {at: nodes[at] for at, own in enumerate(priors) if own.shape[-1] > 1 and own.any()}

    def log_evidence(self, more_counts: Floats | float = 0) -> float:
        """The log of the prior probability of the counted rows, and of any more such counts.

        For a CPD row that is B(prior + counts) / B(prior). With B(a) = Π Γ(a) / Γ(Σ a), it is a
        rising factorial for each entry over one for the row.
        """
        space, counts = self.space, (self.counts + more_counts) * ~self.space.is_given
        by_entry = np.array([self.prior, counts * space.is_free])
        by_row = np.add.reduceat(by_entry, self.tables.row_starts, axis=1)
        above, below = (log_rising(*own[:, own[1] > 0]) for own in (by_entry, by_row))
        return float(
            above.sum() - below.sum() + xlogy(counts, space.supplied)[~space.is_free].sum()
        )

    def draw_logs(self, more_counts: Floats, rng: np.random.Generator) -> Floats:
        """The logs of a draw of the entries, for each line of ``more_counts``."""
        is_free = self.space.is_free
        logs = draw_log_entries(self.tables, np.where(is_free, self.alpha + more_counts, 1), rng)
        logs[:, ~is_free] = logarithm(self.space.supplied[~is_free])
        return logs

    def summary(self, prob: float) -> dict[str, np.ndarray]:
        """An entry alone is Beta(its alpha, the sum of the others in its row), or else is known."""
        others = self.tables.join(list(map(sum_of_others, self.tables.split(self.alpha))))
        varies, mean = (self.alpha > 0) & (others > 0), self.space.normalised(self.alpha)
        a, b, sd, ends = self.alpha[varies], others[varies], 0 * mean, np.array([mean, mean])
        sd[varies] = beta_sd(a, b)
        ends[:, varies] = beta_quantile(a, b, [[(1 - prob) / 2], [(1 + prob) / 2]])
        return {"count": self.counts, "mean": mean, "sd": sd, "lower": ends[0], "upper": ends[1]}
