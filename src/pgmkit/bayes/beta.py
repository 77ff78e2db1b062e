"""The posterior of a coin's bias.

With p ~ Beta(a, b) and flips ~ Bernoulli(p), h heads and t tails leave p ~ Beta(a + h, b + t).
Nothing but the counts matters, so everything here costs the same for any number of flips.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Set
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmkit.adapters.pymc_models import coin_model
from pgmkit.bayes.flips import count_flips
from pgmkit.bayes.special import (
    beta_quantile,
    beta_sd,
    equal_density_interval,
    log_sequence_probability,
)
from pgmkit.core.arguments import one_of, positive, probability, whole_number
from pgmkit.core.versioned import Versioned
from pgmkit.errors import InvalidDataError, InvalidModelError

if TYPE_CHECKING:
    import pymc


@dataclass(frozen=True, repr=False)
class BetaPosterior(Versioned):
    """What is known of a coin after some flips. ``beta_posterior`` makes one."""

    heads: int
    tails: int
    prior: tuple[float, float]

    @property
    def alpha(self) -> float:
        return self.prior[0] + self.heads

    @property
    def beta(self) -> float:
        return self.prior[1] + self.tails

    @property
    def mean(self) -> float:
        """The mean of p, which is also the probability that the next flip is heads."""
        return self.alpha / (self.alpha + self.beta)

    @property
    def sd(self) -> float:
        return float(beta_sd(self.alpha, self.beta))

    @property
    def log_evidence(self) -> float:
        """The natural log of the prior probability of all the flips, in their order."""
        return float(log_sequence_probability(*self.prior, float(self.heads), float(self.tails)))

    def interval(self, prob: float = 0.94, kind: str = "hdi") -> tuple[float, float]:
        """The highest-density ("hdi") or equal-tailed ("eti") interval that holds ``prob``.

        Under a flat density all intervals are as short, and the central one is given. A U-shaped
        density has no highest-density interval, so asking for one is an error.

        Examples
        --------
        >>> import pgmkit as pk
        >>> [round(end, 4) for end in pk.beta_posterior(heads=10, tails=0).interval()]
        [0.7743, 1.0]
        """
        prob, a, b = probability(prob, "prob"), self.alpha, self.beta
        if one_of(kind, "kind", "hdi", "eti") == "eti" or a == b == 1:
            low, high = beta_quantile(a, b, [(1 - prob) / 2, (1 + prob) / 2]).tolist()
            return low, high
        if a <= 1 <= b:
            return 0.0, float(beta_quantile(a, b, prob))
        if b <= 1 <= a:
            return float(beta_quantile(a, b, 1 - prob)), 1.0
        if a > 1:
            return equal_density_interval(a, b, prob)
        low, high = equal_density_interval(a, b, 1 - prob)
        raise InvalidDataError(
            f"Beta({a:g}, {b:g}) is U-shaped, so it has no single highest-density interval: its "
            f"densest {100 * prob:g}% is 0 to {low:.6g} and {high:.6g} to 1. "
            "Pass kind='eti' for the equal-tailed interval."
        )

    def predictive(self, n: int = 1) -> Any:
        """The number of heads in ``n`` more flips, as a frozen SciPy beta-binomial distribution.

        Examples
        --------
        >>> import pgmkit as pk
        >>> round(float(pk.beta_posterior(heads=52, tails=48).predictive(10).pmf(5)), 4)
        0.2331

        SciPy's ``cdf`` and ``ppf`` sum over the outcomes, so they cost in proportion to ``n``.
        """
        from pgmkit.bayes.predictive import beta_binomial

        return beta_binomial(whole_number(n, "n"), self.alpha, self.beta)

    def update(
        self, flips: Any = None, *, heads: float | None = None, tails: float | None = None
    ) -> BetaPosterior:
        """A new posterior that has also seen these flips, or these counts.

        Examples
        --------
        >>> import pgmkit as pk
        >>> pk.beta_posterior([1, 0]).update([1, 1]).alpha
        4.0
        """
        more_heads, more_tails = count_flips(flips, heads, tails)
        return BetaPosterior(self.heads + more_heads, self.tails + more_tails, self.prior)

    def to_scipy(self) -> Any:
        """The posterior of p as a frozen ``scipy.stats.beta``."""
        from scipy import stats

        # Floats, because whole numbers overflow in SciPy's moments.
        return stats.beta(float(self.alpha), float(self.beta))

    def to_pymc(self) -> pymc.Model:
        """A new PyMC model: the Beta prior on "p", and one Binomial for the counts."""
        return coin_model(*self.prior, self.heads, self.tails)

    def __repr__(self) -> str:
        return (
            f"Beta({self.alpha:.15g}, {self.beta:.15g}) after {self.heads:,} heads and "
            f"{self.tails:,} tails: mean {self.mean:.{digits_for(self.sd)}g}, sd {self.sd:.6g}"
        )


def digits_for(sd: float) -> int:
    """Enough to show how a probability differs from 1, where its spread is this small."""
    return min(16, max(6, 2 + math.ceil(-math.log10(sd or 1))))


def beta_posterior(
    flips: Any = None,
    *,
    prior: tuple[float, float] = (1, 1),
    heads: float | None = None,
    tails: float | None = None,
) -> BetaPosterior:
    """The exact posterior of a coin's probability of heads, from flips or from counts.

    Parameters
    ----------
    flips : list, array or Series, optional
        Of 0 and 1, or False and True. With no data the result is the prior.
    prior : (float, float)
        The two parameters of a Beta distribution, heads first.
    heads, tails : int, optional
        Counts, in place of ``flips``.

    Returns
    -------
    BetaPosterior

    Raises
    ------
    InvalidDataError
        If a flip is not 0 or 1, or a count is not whole.
    InvalidModelError
        If the prior is not two positive numbers.

    Examples
    --------
    >>> import pgmkit as pk
    >>> pk.beta_posterior(heads=52, tails=48)
    Beta(53, 49) after 52 heads and 48 tails: mean 0.519608, sd 0.0492286

    Cost: one pass over the flips. Reference: Koller and Friedman (2009), section 17.3.1.
    """
    return BetaPosterior(*count_flips(flips, heads, tails), _read_prior(prior))


def _read_prior(prior: Any) -> tuple[float, float]:
    is_ordered = np.iterable(prior) and not isinstance(prior, Set | Mapping)
    parts = list(islice(prior, 3)) if is_ordered else []
    if len(parts) != 2:
        raise InvalidModelError(f"prior must be a pair such as (1, 1), not {prior!r}.")
    a, b = parts
    name = f"Each part of the prior {prior!r}"
    return positive(a, name, InvalidModelError), positive(b, name, InvalidModelError)
