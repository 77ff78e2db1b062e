"""Check PyMC against two conjugate pairs, in its posterior and in its predictive draws.

    python conjugate_pairs.py

The closed forms are SciPy's distributions. SciPy's gamma takes a scale, where PyMC takes a rate.
"""

import numpy as np
import pymc as pm
from scipy import stats

import pgmkit as pk

rng = np.random.default_rng(1)
counts = rng.poisson(3, size=12)
errors = rng.normal(0, 2, size=6)  # their mean is known to be 0
A, B = 2, 1  # the shape and the rate of the Gamma prior, on the rate and on the precision


def poisson():
    """The rate has a Gamma posterior. A Poisson mixed over a Gamma is negative binomial."""
    a, b = A + counts.sum(), B + len(counts)
    return stats.gamma(a, scale=1 / b), stats.nbinom(a, b / (b + 1))


def gaussian():
    """The precision has a Gamma posterior. A Gaussian mixed over it is Student's t."""
    a, b = A + len(errors) / 2, B + errors @ errors / 2
    return stats.gamma(a, scale=1 / b), stats.t(2 * a, scale=np.sqrt(b / a))


def main():
    with pm.Model():
        rate, precision = pm.Gamma("rate", A, B), pm.Gamma("precision", A, B)
        pm.Poisson("counts", rate, observed=counts)
        pm.Normal("errors", 0, tau=precision, observed=errors)
        draws = pm.sample(
            1000, tune=400, chains=4, cores=1, target_accept=0.9, random_seed=1, progressbar=False
        )
        pm.Poisson("next_count", rate)
        pm.Normal("next_error", 0, tau=precision)
        ahead = pm.sample_posterior_predictive(
            draws, var_names=["next_count", "next_error"], random_seed=2, progressbar=False
        )
    (of_rate, of_count), (of_precision, of_error) = poisson(), gaussian()
    posterior = pk.compare(draws, {"rate": of_rate, "precision": of_precision}, alpha=1e-5)
    predictive = pk.compare(
        ahead["posterior_predictive"], {"next_count": of_count, "next_error": of_error}, alpha=1e-5
    )
    print(f"\nThe posterior: {posterior}\n\nThe predictive: {predictive}")
    return posterior, predictive


if __name__ == "__main__":
    main()
