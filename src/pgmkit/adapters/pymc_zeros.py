"""Dirichlet rows in which some entries must be zero, which PyMC's own cannot hold."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from scipy.special import gammaln

from pgmkit.core.arrays import Bools, Floats


class _LogRatios(Transform):
    """Each possible entry's log ratio to the first in its row.

    The other places keep the table's shape. They affect nothing, and are standard normals.
    """

    name, ndim_supp = "ratios", 1

    def __init__(self, is_possible: Bools) -> None:
        self.is_possible, self.is_first = is_possible, is_possible & (is_possible.cumsum(-1) == 1)
        self.is_free = is_possible & ~self.is_first

    def logs(self, table: Any) -> Any:
        return pt.log(pt.where(self.is_possible, table, 1))

    def forward(self, table: Any, *_: Any) -> Any:
        logs = self.logs(table)
        return (logs - (logs * self.is_first).sum(-1, keepdims=True)) * self.is_free

    def backward(self, ratios: Any, *_: Any) -> Any:
        ratios = ratios * self.is_free
        weights = pt.exp(ratios - ratios.max(-1, keepdims=True)) * self.is_possible
        # Selecting, unlike multiplying, keeps a log's infinite slope at a zero from spreading.
        return pt.where(self.is_possible, weights / weights.sum(-1, keepdims=True), 0)

    def log_jac_det(self, ratios: Any, *_: Any) -> Any:
        return (self.logs(self.backward(ratios)) - ratios**2 * ~self.is_free / 2).sum(-1)


def dirichlet_with_zeros(name: str, alpha: Floats, dims: Any) -> Any:
    is_possible, transform = alpha > 0, _LogRatios(alpha > 0)
    filled = np.where(is_possible, alpha, 1)
    constant = gammaln(alpha.sum(-1)) - gammaln(filled).sum(-1)

    def dist(shapes: Any, size: Any) -> Any:
        gammas = pm.Gamma.dist(shapes, 1) * is_possible
        return gammas / gammas.sum(-1, keepdims=True)

    def logp(table: Any, shapes: Any) -> Any:
        return constant + ((shapes - 1) * transform.logs(table)).sum(-1)

    mean = alpha / alpha.sum(-1, keepdims=True)
    return pm.CustomDist(
        name,
        filled,
        dist=dist,
        logp=logp,
        support_point=lambda *_: pt.as_tensor(mean),
        signature="(k)->(k)",
        default_transform=transform,
        dims=dims,
    )
