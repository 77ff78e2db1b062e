"""The normal distribution. Its predictors are the mean, and the log of the standard deviation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label
from pgmkit.cpds.form import Form, Inputs, diagonal, some_values

# A standard deviation stays within this factor of the column's own. At the lower end it has
# collapsed: it is within a few digits of the values' rounding.
_LOG_RANGE = math.log(1e9)


@dataclass(frozen=True)
class Normal(Form):
    """A numeric node whose mean is linear in covariates, for ``fit_network``'s ``cpds``.

    Each joint state of its parents has coefficients of its own, and a standard deviation, "sd". The
    node has no children, and an empty cell is summed out.

    Parameters
    ----------
    formula : str
        formulaic's, over columns that are not nodes.

    Examples
    --------
    >>> import networkx as nx, pandas as pd, pgmkit as pk
    >>> frame = pd.DataFrame({"height": [150, 152, 154, 178, 182]})
    >>> graph, cpds = nx.DiGraph([("kind", "height")]), {"height": pk.Normal()}
    >>> fit = pk.fit_network(graph, frame, hidden={"kind": 2}, cpds=cpds)
    >>> fit.coefficients()["estimate"].round(1).tolist()
    [152.0, 1.6, 180.0, 2.0]

    Cost: a density for each distinct row. Reference: McLachlan and Peel (2000), chapter 3.
    """

    formula: str = "1"
    is_numeric = True
    log_scales: ClassVar[dict[int, str]] = {1: "sd"}

    def formulas(self, states: Sequence[Label]) -> list[str]:
        return [self.formula, "1"]

    def units(self, scale: float) -> Floats:
        return np.array([scale, 1])

    def start(self, inputs: Inputs, shares: Floats, noise: Floats) -> Floats:
        log_sd = np.full(noise.shape, math.log(inputs.scale))
        return np.concatenate([some_values(inputs, noise), log_sd], axis=-1)

    def table(self, eta: Floats, inputs: Inputs) -> Floats:
        scores, log_sd = self._standardised(eta, inputs)
        return -(scores**2) / 2 - log_sd - math.log(2 * math.pi) / 2

    def pullback(
        self, eta: Floats, inputs: Inputs, table: Floats, counts: Floats
    ) -> tuple[Floats, Floats]:
        scores, log_sd = self._standardised(eta, inputs)
        precision = np.exp(-log_sd)
        gradient = np.concatenate([scores * precision, scores**2 - 1], axis=-1)
        information = np.concatenate([precision**2, np.full(scores.shape, 2.0)], axis=-1)
        return counts * gradient, diagonal(counts * information)

    def has_collapsed(self, eta: Floats, inputs: Inputs) -> bool:
        return bool(eta[..., 1].min() <= math.log(inputs.scale) - _LOG_RANGE)

    def draw(self, eta: Floats, rng: np.random.Generator | None) -> Floats:
        return eta[:, 0] if rng is None else rng.normal(eta[:, 0], np.exp(eta[:, 1]))

    def _standardised(self, eta: Floats, inputs: Inputs) -> tuple[Floats, Floats]:
        usual = math.log(inputs.scale)
        log_sd = eta[..., 1:].clip(usual - _LOG_RANGE, usual + _LOG_RANGE)
        return (inputs.values - eta[..., :1]) * np.exp(-log_sd), log_sd
