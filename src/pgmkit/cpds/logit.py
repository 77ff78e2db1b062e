"""The multinomial logit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label
from pgmkit.cpds.form import Form, Inputs, diagonal


@dataclass(frozen=True)
class Logit(Form):
    """A node whose log odds are linear in covariates, for ``fit_network``'s ``cpds``.

    Each joint state of its parents has coefficients of its own. The reference is its first state.
    In time it reads the row of the step that it enters.

    Parameters
    ----------
    formula : str
        formulaic's, over columns that are not nodes.

    Examples
    --------
    >>> import networkx as nx, pandas as pd, pgmkit as pk
    >>> frame = pd.DataFrame({"dose": [0, 0, 0, 1, 1, 1], "cured": [0, 0, 1, 0, 1, 1]})
    >>> graph = nx.empty_graph(["cured"], nx.DiGraph)
    >>> fit = pk.fit_network(graph, frame, cpds={"cured": pk.Logit("dose")})
    >>> fit.coefficients().set_index("term")["estimate"].round(3).to_dict()
    {'Intercept': -0.693, 'dose': 1.386}

    Cost: a table for each distinct row of covariates. Reference: Agresti (2013), chapter 8.
    """

    formula: str = "1"
    has_reference = True

    def formulas(self, states: Sequence[Label]) -> list[str]:
        return [self.formula] * len(states)

    def start(self, inputs: Inputs, shares: Floats, noise: Floats) -> Floats:
        return np.log(shares + 0.01)

    def table(self, eta: Floats, inputs: Inputs) -> Floats:
        eta = np.where(inputs.support, eta, -np.inf)
        odds = np.exp(eta - eta.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def pullback(
        self, eta: Floats, inputs: Inputs, table: Floats, counts: Floats
    ) -> tuple[Floats, Floats]:
        expected = counts.sum(axis=-1, keepdims=True) * table
        return counts - expected, diagonal(expected) - expected[..., None] * table[..., None, :]
