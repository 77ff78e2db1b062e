"""The Poisson distribution. Its one predictor is the log of the mean."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label
from pgmkit.cpds.form import Form, Inputs, diagonal, some_values

_LARGEST_LOG = 100  # so that a step that goes too far does not overflow


@dataclass(frozen=True)
class Poisson(Form):
    """A node of counts whose log mean is linear in covariates, for ``fit_network``'s ``cpds``.

    Each joint state of its parents has coefficients of its own. The node has no children, and an
    empty cell is summed out.

    Parameters
    ----------
    formula : str
        formulaic's, over columns that are not nodes.

    Examples
    --------
    >>> import networkx as nx, pandas as pd, pgmkit as pk
    >>> frame = pd.DataFrame({"urban": [0, 0, 1, 1], "calls": [1, 3, 5, 11]})
    >>> graph = nx.empty_graph(["calls"], nx.DiGraph)
    >>> fit = pk.fit_network(graph, frame, cpds={"calls": pk.Poisson("urban")})
    >>> fit.coefficients()["estimate"].round(3).tolist()  # ln 2 and ln 4
    [0.693, 1.386]

    Cost: a probability for each distinct row. Reference: McCullagh and Nelder (1989), chapter 6.
    """

    formula: str = "1"
    is_numeric = True

    def formulas(self, states: Sequence[Label]) -> list[str]:
        return [self.formula]

    def check(self, values: Floats) -> str | None:
        are_counts = ~(values < 0) & ~(values % 1 > 0)  # or empty
        return None if are_counts.all() else "whole numbers that are not negative"

    def start(self, inputs: Inputs, shares: Floats, noise: Floats) -> Floats:
        return np.log(some_values(inputs, noise) + 0.5)

    def table(self, eta: Floats, inputs: Inputs) -> Floats:
        eta = np.minimum(eta, _LARGEST_LOG)
        return inputs.values * eta - np.exp(eta) - gammaln(inputs.values + 1)

    def pullback(
        self, eta: Floats, inputs: Inputs, table: Floats, counts: Floats
    ) -> tuple[Floats, Floats]:
        means = np.exp(np.minimum(eta, _LARGEST_LOG))
        return counts * (inputs.values - means), diagonal(counts * means)

    def draw(self, eta: Floats, rng: np.random.Generator | None) -> Floats:
        means = np.exp(eta[:, 0])
        return np.floor(means) if rng is None else rng.poisson(means).astype(float)
