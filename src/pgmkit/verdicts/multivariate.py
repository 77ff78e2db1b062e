"""The joint distributions that draws can be tested against: margins, transforms and exact draws.

The Rosenblatt transform replaces each parameter by its CDF given the parameters before it. For
right draws that value is uniform whatever the earlier ones were, so the values are independent,
whatever the distribution. One set of tests of independence then serves for all of them. Each class
here knows its own conditional distributions. Reference: Rosenblatt (1952).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy import linalg, special, stats

from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.bayes.dirichlet import draw_log_rows
from pgmkit.bayes.special import beta_cdf, beta_sd
from pgmkit.core.arrays import Floats, sum_of_others
from pgmkit.errors import InvalidModelError
from pgmkit.verdicts.distributions import Categorical, ExactBeta, read_exact
from pgmkit.verdicts.transforms import normal_scores


@dataclass(frozen=True, eq=False)
class Transformed:
    normal: dict[int, Floats]  # the normal scores of each parameter that is free, given the others
    fault: str = ""  # how the draws break a constraint of the distribution


class Joint(Protocol):
    def margins(self) -> Sequence[Any]: ...

    def transform(
        self, values: np.ndarray, margins: Sequence[Floats], rng: np.random.Generator
    ) -> Transformed:
        """Of (parameter, chain, draw) values, whose margins have these normal scores."""

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """With the axes (parameter, draw)."""


@dataclass(frozen=True, eq=False)
class Elliptical:
    """The multivariate t, or with infinite ``freedom`` the normal. It may be singular."""

    centre: Floats
    shape: Floats
    freedom: float

    def margins(self) -> Sequence[Any]:
        family = stats.norm if np.isinf(self.freedom) else partial(stats.t, self.freedom)
        margins = read_exact(family(self.centre, self._scales()))
        for at in np.flatnonzero(self.shape.diagonal() == 0):
            margins[at] = Categorical(self.centre[[at]], np.ones(1))
        return list(margins)

    def transform(
        self, values: np.ndarray, margins: Sequence[Floats], rng: np.random.Generator
    ) -> Transformed:
        order, factor = self._factor()
        rank, scales = factor.shape[1], self._scales()[order]
        flat = values.reshape(len(values), -1)[order]
        standard = (flat - self.centre[order, None]) / scales[:, None]
        white = linalg.solve_triangular(factor[:rank], standard[:rank], lower=True)
        white = white.clip(-1e100, 1e100)  # so that its squares are finite
        rounding = np.finfo(values.dtype).eps * np.abs(flat).max(axis=1) / scales
        errors = np.abs(standard[rank:] - factor[rank:] @ white)
        off = np.count_nonzero((errors > 1e-3 + 100 * rounding.max()).any(axis=0))
        if np.isfinite(self.freedom):
            # Given the k whitened entries before it, whose squares sum to q, the next is Student's
            # t with ν + k degrees of freedom and the squared scale (ν + q) / (ν + k).
            freedom = self.freedom + np.arange(rank)[:, None]
            before = np.cumsum(np.vstack([np.zeros_like(white[:1]), white[:-1] ** 2]), axis=0)
            white *= np.sqrt(freedom / (self.freedom + before))
            white = normal_scores(special.stdtr(freedom, white))
        # What is left of a parameter, given the others, may be too small for its floats to hold.
        clear = np.flatnonzero(factor.diagonal() > 10 * np.maximum.accumulate(rounding)[:rank])
        normal = {int(order[at]): white[at].clip(-7, 7).reshape(values.shape[1:]) for at in clear}
        fault = f"{off:,} of the draws lie off the plane of the singular covariance"
        return Transformed(normal, fault if off else "")

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        order, factor = self._factor()
        noise = (factor @ rng.normal(size=(factor.shape[1], count)))[np.argsort(order)]
        if np.isfinite(self.freedom):
            noise /= np.sqrt(rng.chisquare(self.freedom, count) / self.freedom)
        return self.centre[:, None] + self._scales()[:, None] * noise

    def _scales(self) -> Floats:
        return np.sqrt(np.where(self.shape.diagonal() > 0, self.shape.diagonal(), 1))

    def _factor(self) -> tuple[np.ndarray, Floats]:
        """An order of the parameters, and in it the Cholesky factor of their correlations."""
        correlations = self.shape / np.outer(self._scales(), self._scales())
        # Exact ones, so that rounding does not choose the first pivot.
        np.fill_diagonal(correlations, self.shape.diagonal() > 0)
        factor, pivots, rank, _ = linalg.lapack.dpstrf(correlations, tol=1e-10, lower=True)
        return pivots - 1, np.tril(factor)[:, :rank]


@dataclass(frozen=True, eq=False)
class Dirichlet:
    alpha: Floats

    def margins(self) -> Sequence[Any]:
        return list(map(ExactBeta, self.alpha.tolist(), sum_of_others(self.alpha).tolist()))

    def transform(
        self, values: np.ndarray, margins: Sequence[Floats], rng: np.random.Generator
    ) -> Transformed:
        """Stick breaking: each entry's share of what earlier ones left is its own Beta."""
        order, eps = np.argsort(self.alpha, kind="stable"), float(np.finfo(values.dtype).eps)
        alpha, entries = self.alpha[order], values[order].astype(np.float64).clip(0)
        rests, rest_alpha = np.cumsum(entries[::-1], axis=0)[::-1], np.cumsum(alpha[::-1])[::-1]
        normal = {int(order[0]): margins[order[0]]}
        for at in range(1, len(alpha) - 1):
            a, b = alpha[at], rest_alpha[at + 1]
            if beta_sd(a, b) > 100 * eps * a / (a + b):
                scores = _stick_scores(a, b, entries[at], rests[at + 1], 32 * eps, rng)
                normal[int(order[at])] = normal_scores(scores)
        # Loose enough for draws that were written out with a few digits.
        sd = beta_sd(alpha[-1], alpha[:-1].sum())
        errors = np.abs(rests[0] - 1)
        off = np.count_nonzero(errors > max(min(0.1 * sd, 0.01), 32 * eps * len(alpha)))
        worst = rests[0].flat[errors.argmax()]
        fault = f"{off:,} of the draws do not sum to 1, and one sums to {worst:.6g}"
        return Transformed(normal, fault if off else "")

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return np.exp(draw_log_rows(np.tile(self.alpha, (count, 1)), rng)).T


def _stick_scores(
    a: float, b: float, entry: Floats, rest: Floats, floor: float, rng: np.random.Generator
) -> Floats:
    """Below ``floor`` a number may be what rounding left of 1 less the others, so it is spread."""
    small_entry, small_rest = entry < floor, rest < floor
    entry, rest = np.maximum(entry, floor), np.maximum(rest, floor)
    scores = beta_cdf(a, b, entry / (entry + rest))
    return rng.uniform(np.where(small_entry, 0, scores), np.where(small_rest, 1, scores))


@dataclass(frozen=True)
class NormalInverseGamma:
    """Of a mean and a variance, in that order."""

    mu: float
    precision: float
    a: float
    b: float

    def margins(self) -> Sequence[Any]:
        # Given the variance v the mean is normal with variance v / precision. Averaged over the
        # inverse gamma of v, that is Student's t.
        scale = np.sqrt(self.b / (self.a * self.precision))
        return [
            read_exact(stats.t(2 * self.a, self.mu, scale)).item(),
            read_exact(stats.invgamma(self.a, scale=self.b)).item(),
        ]

    def transform(
        self, values: np.ndarray, margins: Sequence[Floats], rng: np.random.Generator
    ) -> Transformed:
        mean, variance = values.astype(np.float64)
        given = (mean - self.mu) * np.sqrt(self.precision / variance.clip(1e-300))
        return Transformed({1: margins[1], 0: given.clip(-7, 7)})

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        variance = self.b / rng.gamma(self.a, size=count).clip(1e-300)
        return np.stack([rng.normal(self.mu, np.sqrt(variance / self.precision)), variance])


def read_joint(exact: Any) -> Joint | None:
    """None for anything but the frozen SciPy distributions that are known here."""
    if is_a(exact, "multivariate_normal_frozen"):
        return Elliptical(exact.mean, exact.cov, np.inf)
    if is_a(exact, "multivariate_t_frozen"):
        return Elliptical(exact.loc, exact.shape, float(exact.df))
    if is_a(exact, "dirichlet_frozen"):
        if len(exact.alpha) < 2:
            raise InvalidModelError("A Dirichlet distribution needs at least two entries.")
        return Dirichlet(exact.alpha.astype(float))
    if not is_a(exact, "normal_inverse_gamma_frozen"):
        return None
    numbers = exact._shapes  # SciPy gives them no public name
    if any(map(np.ndim, numbers)) or not (np.isfinite(numbers).all() and min(numbers[1:]) > 0):
        raise InvalidModelError(
            "normal_inverse_gamma needs one number for each of mu, lmbda, a and b, and the last "
            f"three above 0, not {numbers}."
        )
    return NormalInverseGamma(*map(float, numbers))
