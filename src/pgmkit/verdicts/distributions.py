"""What one parameter is compared with: an exact distribution, or reference draws of it.

The tests need a CDF, quantiles, a support, a mean and a standard deviation. SciPy has several kinds
of distribution object, which name these differently and may stand for a whole array of
distributions. Each class here stands for one scalar distribution, under the method names of a
frozen SciPy distribution. Stored reports hold instances of them, so their names and fields stay.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.bayes.beta import BetaPosterior
from pgmkit.bayes.special import beta_cdf, beta_quantile, beta_sd
from pgmkit.core.arrays import Floats, logarithm
from pgmkit.errors import InvalidDataError, InvalidModelError

INTERVAL = (0.03, 0.97)  # the central 94%, which is ArviZ's customary mass
_START_OF_A_TURN = {type(stats.vonmises): -np.pi, type(stats.wrapcauchy): 0}
ACCEPTED = (
    "a pgmkit posterior; a frozen SciPy distribution, continuous or discrete, such as "
    "scipy.stats.norm(0, 1); SciPy's multivariate_normal, multivariate_t, dirichlet or "
    "normal_inverse_gamma; a Bayesian or Markov network; reference draws, as an ArviZ result or an "
    "array; or a dict of these by variable"
)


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


@dataclass(frozen=True, eq=False)
class _Entry:
    """One entry of a frozen distribution. Freezing each anew would take longer than testing it."""

    family: Any
    arguments: tuple[float, ...]
    bounds: tuple[float, float]
    moments: tuple[float, float]
    interval: tuple[float, float]

    def cdf(self, x: Floats) -> Floats:
        return self.family.cdf(x, *self.arguments)

    def logpmf(self, x: Floats) -> Floats:
        return self.family.logpmf(x, *self.arguments)

    def ppf(self, level: Any) -> Floats:
        return self.family.ppf(level, *self.arguments)

    def support(self) -> tuple[float, float]:
        return self.bounds

    def mean(self) -> float:
        return self.moments[0]

    def std(self) -> float:
        return self.moments[1]


class _RandomVariable:
    """One of SciPy's newer objects, such as ``stats.Normal()``, under the older method names."""

    def __init__(self, variable: Any) -> None:
        self.cdf, self.ppf, self.support = variable.cdf, variable.icdf, variable.support
        self.mean, self.std = variable.mean, variable.standard_deviation


class Discrete:
    """Marks a distribution whose draws take separate values. It has ``logpmf`` too."""

    cdf: Any
    logpmf: Any
    ppf: Any


class _DiscreteEntry(_Entry, Discrete):
    pass


class _DiscreteVariable(_RandomVariable, Discrete):
    def __init__(self, variable: Any) -> None:
        super().__init__(variable)
        self.logpmf = variable.logpmf


@dataclass(frozen=True, eq=False)
class Categorical(Discrete):
    """Probabilities of some rising values. A node's are the positions of its ``states``."""

    values: Floats
    probabilities: Floats
    states: Sequence[str] | None = None

    def cdf(self, x: Floats) -> Floats:
        return np.append(0, self.probabilities.cumsum())[np.searchsorted(self.values, x, "right")]

    def logpmf(self, x: Floats) -> Floats:
        at = np.searchsorted(self.values[:-1], x)
        return logarithm(np.where(self.values[at] == x, self.probabilities[at], 0))

    def ppf(self, level: Any) -> Floats:
        return self.values[np.searchsorted(self.probabilities.cumsum()[:-1], level)]

    def support(self) -> tuple[float, float]:
        return float(self.values[0]), float(self.values[-1])

    def mean(self) -> float:
        return float(self.probabilities @ self.values)

    def std(self) -> float:
        return float(np.sqrt(self.probabilities @ (self.values - self.mean()) ** 2))


def read_exact(exact: Any, accepted: str = ACCEPTED) -> np.ndarray:
    """A scalar distribution for each entry of a coin's posterior or a SciPy distribution."""
    if isinstance(exact, BetaPosterior):
        return np.array(ExactBeta(exact.alpha, exact.beta))
    # SciPy does not export these classes, so they are known by name.
    kinds = ("ContinuousDistribution", "DiscreteDistribution", "Mixture")
    if any(is_a(exact, kind) for kind in kinds):
        return np.array(_read_random_variable(exact))
    if is_a(exact, "rv_sample"):
        exact = exact()
    family: Any = getattr(exact, "dist", None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise InvalidModelError(f"Cannot use this {type(exact).__name__}. Pass {accepted}.")
    defaults = {"loc": 0, "scale": 1} if isinstance(family, stats.rv_continuous) else {"loc": 0}
    keys = [*(family.shapes or "").replace(",", " ").split(), *defaults]
    given = defaults | dict(zip(keys, exact.args, strict=False)) | exact.kwds
    if is_a(family, "rv_sample"):
        return np.array(Categorical(family.xk + float(given["loc"]), family.pk))
    if is_a(family, "poisson_binom_gen"):  # its one parameter is a vector
        low, high = exact.support()
        values = np.arange(low, high + 1.0)
        return np.array(Categorical(values, exact.pmf(values)))
    # Floats, because whole numbers overflow in SciPy's moments.
    arguments = [np.asarray(given[key], dtype=float) for key in keys]
    with np.errstate(all="ignore"):
        low, high = family.support(*arguments)
        if np.isnan(low).any():
            raise InvalidModelError(f"SciPy's {family.name} does not allow the parameters {given}.")
        lower, upper = (family.ppf(level, *arguments) for level in INTERVAL)
        facts = low, high, family.mean(*arguments), family.std(*arguments), lower, upper
        return np.vectorize(partial(_entry, family), [object])(*facts, *arguments)


def _entry(
    family: Any,
    low: float,
    high: float,
    mean: float,
    sd: float,
    lower: float,
    upper: float,
    *arguments: float,
) -> _Entry | ExactBeta:
    if isinstance(family, type(stats.beta)) and arguments[2:] == (0, 1):
        return ExactBeta(*arguments[:2])
    kind = _Entry if isinstance(family, stats.rv_continuous) else _DiscreteEntry
    return kind(family, arguments, (low, high), (mean, sd), (lower, upper))


def wrap_angles(values: np.ndarray, exact: Any) -> np.ndarray:
    """The draws, moved by whole turns onto the one where a circular distribution's CDF is right.

    SciPy's CDF of ``vonmises`` rises from 0 to 1 on loc ± π scale, and that of ``wrapcauchy`` from
    loc to loc + 2π scale. But a sampler may give an angle on any turn, and SciPy's own ``rvs``
    folds its draws into a fixed interval of length 2π, whatever loc and scale are.
    """
    start = _START_OF_A_TURN.get(type(getattr(exact, "family", None)))
    if start is None:
        return values
    *_, loc, scale = exact.arguments
    is_folded = (start <= values).all() and (values <= start + 2 * np.pi).all()
    if scale > 1 and is_folded and np.ptp(exact.cdf(start + np.array([0, 2 * np.pi]))) < 0.99:
        raise InvalidDataError(
            "These draws lie within one turn of 2π, as SciPy's rvs leaves them, but a turn of "
            f"this {exact.family.name} is {scale:g} times that. Compare in radians, with scale=1."
        )
    low, turn = loc + start * scale, 2 * np.pi * max(scale, 1)
    return np.where((values < low) | (values > low + turn), low + (values - low) % turn, values)


def central_interval(exact: Any) -> Sequence[float]:
    return exact.interval if isinstance(exact, _Entry) else exact.ppf(INTERVAL)


def _read_random_variable(variable: Any) -> _RandomVariable:
    name, (low, _) = type(variable).__name__, variable.support()
    if np.ndim(low):
        raise InvalidModelError(
            f"This {name} has array parameters, which SciPy cannot take apart. Compare one entry "
            "at a time, or pass a frozen distribution, such as scipy.stats.norm([0, 1], 1)."
        )
    if np.isnan(low):
        raise InvalidModelError(f"SciPy's {name} does not allow the parameters it was given.")
    kind = _DiscreteVariable if is_a(variable, "DiscreteDistribution") else _RandomVariable
    return kind(variable)


@dataclass(frozen=True, eq=False)
class Reference:
    values: np.ndarray  # (chain, draw)

    def ppf(self, level: Any) -> Floats:
        return np.quantile(self.values.astype(np.float64), level)

    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def mean(self) -> float:
        return float(self.values.mean(dtype=np.float64))

    def std(self) -> float:
        return float(self.values.std(dtype=np.float64, ddof=1))


def without_rounding(values: np.ndarray, reference: np.ndarray) -> tuple[Floats, Floats]:
    """Both runs, less the differences that come from arithmetic alone.

    Two right samplers round a probability near 1, or the diagonal of a correlation matrix, each in
    its own way, and ranks would show it.
    """
    coarsest = np.finfo(np.float32 if np.float32 in (values.dtype, reference.dtype) else float)
    anchor = float(reference.flat[0]) if is_constant(reference) else 1.0

    def tidy(draws: np.ndarray) -> Floats:
        draws = draws.astype(np.float64)
        draws[np.abs(draws) < coarsest.tiny] = 0
        draws[np.abs(draws - anchor) <= 32 * float(coarsest.eps) * abs(anchor)] = anchor
        return draws

    return tidy(values), tidy(reference)


def is_constant(values: np.ndarray) -> bool:
    """Whether all draws are equal, but for their last few bits."""
    low, high = float(values.min()), float(values.max())
    return high - low <= 8 * float(np.finfo(values.dtype).eps) * abs(high)
