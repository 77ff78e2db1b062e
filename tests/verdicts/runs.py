"""Synthetic runs. No test rests on a lucky seed: right draws are judged at ``SURE``."""

from collections import Counter

import numpy as np
import xarray as xr
from scipy import signal, special

import pgmkit as pk

SURE = 1e-6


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


def judged(draws, exact, **options):
    return pk.compare(draws, exact, alpha=SURE, **options)


def verdict(draws, exact, **options):
    return judged(draws, exact, **options).verdict


def assert_calibrated(make):
    """At a true rate of 10%, more than 17 of 60 has probability 1e-5."""
    seen = Counter(pk.compare(*make(), alpha=0.1).verdict for _ in range(60))
    assert seen["disagree"] <= 17
    assert seen["agree"] >= 30
