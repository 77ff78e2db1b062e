"""Synthetic runs. No test rests on a lucky seed: right draws are judged at ``SURE``."""

import re
from collections import Counter

import numpy as np
import xarray as xr
from scipy import signal, special

import pgmkit as pk

SURE = 1e-6
NOMINAL = 0.2


def chains(rng, rho=0.0, shape=(4, 1000)):
    """Stationary standard normal chains with this lag-1 correlation."""
    noise = rng.normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1)


def correlated(rng, r, rho=0.0, draws=1000):
    return chains(rng, rho, (4, draws, 2)) @ np.linalg.cholesky([[1, r], [r, 1]]).T


def choices(rng, probabilities, rho=0.0, draws=1000):
    return np.searchsorted(np.cumsum(probabilities), special.ndtr(chains(rng, rho, (4, draws))))


def as_result(posterior, attrs=None, **statistics):
    def labelled(arrays):
        return {
            name: (["chain", "draw", *(f"{name}_{at}" for at in range(own.ndim - 2))], own)
            for name, own in arrays.items()
        }

    groups = {"posterior": xr.Dataset(labelled(posterior), attrs=attrs)}
    return xr.DataTree.from_dict(groups | {"sample_stats": xr.Dataset(labelled(statistics))})


def from_arviz(posterior, **statistics):
    """In the class of the installed ArviZ."""
    import arviz as az

    groups = {"posterior": posterior} | ({"sample_stats": statistics} if statistics else {})
    return az.from_dict(**groups) if az.__version__.startswith("0.") else az.from_dict(groups)


def judged(draws, exact, **options):
    return pk.compare(draws, exact, alpha=SURE, **options)


def verdict(draws, exact, **options):
    return judged(draws, exact, **options).verdict


def assert_agrees_but_for_chance(result, least_ess=400):
    """For a real sampler, which a stray divergence or R-hat can make "inconclusive" on any seed.

    Every test must pass, with the power of ``least_ess`` draws. Any alarm must be a near miss.
    """
    assert result.verdict in ("agree", "inconclusive"), result
    assert min([*result.table["p_value"], *result.joint["p_value"]]) > SURE / 10, result
    assert result.table["ess_least"].min() > least_ess, result
    assert result.table["r_hat"].max() < 1.03, result
    for reason in () if result else result.reasons:
        found = re.search(r"([\d,]+) of ([\d,]+) transitions diverged", reason)
        if found:
            diverged, total = (int(count.replace(",", "")) for count in found.groups())
            assert diverged < total / 100, result
        else:
            assert "R-hat is" in reason or (least_ess < 400 and "needs 400" in reason), result


def assert_calibrated(make):
    """Right draws, which ``make`` gives with their distribution, disagree at the rate alpha."""
    assert_rate_is_nominal(lambda: pk.compare(*make(), alpha=NOMINAL).verdict)


def assert_rate_is_nominal(next_verdict):
    """Wald's sequential test of the nominal rate of "disagree" against twice that rate.

    It fails the nominal rate with probability below 1e-5, and passes twice that below 1%.
    """
    seen, odds_of_twice = Counter(), 1.0
    while 0.01 < odds_of_twice < 1e5:
        seen[found := next_verdict()] += 1
        odds_of_twice *= 2 if found == "disagree" else (1 - 2 * NOMINAL) / (1 - NOMINAL)
    assert odds_of_twice < 1, seen
    assert seen["agree"] > seen["inconclusive"], seen
