"""Exact distributions of one parameter, each with the methods of a frozen SciPy distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from pgmkit.bayes.beta import BetaPosterior
from pgmkit.bayes.special import beta_cdf, beta_quantile, beta_sd
from pgmkit.core.arrays import Floats
from pgmkit.errors import InvalidModelError


@dataclass(frozen=True)
class ExactBeta:
    """Stands in for a frozen ``scipy.stats.beta``, whose quantiles cannot be trusted."""

    a: float
    b: float

    def cdf(self, x: Floats) -> Floats:
        return beta_cdf(self.a, self.b, np.clip(x, 0, 1))

    def ppf(self, level: Any) -> Floats:
        return beta_quantile(self.a, self.b, level)

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def mean(self) -> float:
        return self.a / (self.a + self.b)

    def std(self) -> float:
        return float(beta_sd(self.a, self.b))


class _RandomVariable:
    """One of SciPy's newer objects, such as ``stats.Normal()``, under the older method names."""

    def __init__(self, variable: Any) -> None:
        self.cdf, self.ppf, self.support = variable.cdf, variable.icdf, variable.support
        self.mean, self.std = variable.mean, variable.standard_deviation


def read_exact(exact: Any) -> np.ndarray:
    """A scalar distribution for each entry of a coin's posterior or a SciPy distribution."""
    if isinstance(exact, BetaPosterior):
        return np.array(ExactBeta(exact.alpha, exact.beta))
    # SciPy does not export the base class of its random variables, so it is known by name.
    if {"ContinuousDistribution", "Mixture"} & {kind.__name__ for kind in type(exact).__mro__}:
        return np.array(_read_random_variable(exact))
    family: Any = getattr(exact, "dist", None)
    if not isinstance(family, stats.rv_continuous):
        raise InvalidModelError(
            "Expected a pgmkit posterior or a frozen continuous SciPy distribution, such as "
            f"scipy.stats.norm(0, 1), not this {type(exact).__name__}."
        )
    keys = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(keys, exact.args, strict=False)) | exact.kwds
    # Floats, because whole numbers overflow in SciPy's moments.
    arrays = np.broadcast_arrays(*(np.asarray(given[key], dtype=float) for key in keys))
    distributions = np.empty(arrays[0].shape, dtype=object)
    for at in np.ndindex(distributions.shape):
        own = [float(array[at]) for array in arrays]
        if np.isnan(family.support(*own)).any():
            raise InvalidModelError(f"SciPy's {family.name} does not allow the parameters {given}.")
        is_beta = isinstance(family, type(stats.beta)) and own[2:] == [0, 1]
        distributions[at] = ExactBeta(*own[:2]) if is_beta else family(*own)
    return distributions


def _read_random_variable(variable: Any) -> _RandomVariable:
    name, (low, _) = type(variable).__name__, variable.support()
    if np.ndim(low):
        raise InvalidModelError(
            f"This {name} has array parameters, which SciPy cannot take apart. Compare one entry "
            "at a time, or pass a frozen distribution, such as scipy.stats.norm([0, 1], 1)."
        )
    if np.isnan(low):
        raise InvalidModelError(f"SciPy's {name} does not allow the parameters it was given.")
    return _RandomVariable(variable)
