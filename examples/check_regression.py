"""Check your own PyMC regression against its closed form, and catch a planted bug.

    python check_regression.py [folder]

Writes a report on each model to the folder (./pgmkit-output).
"""

import sys
from pathlib import Path

import numpy as np
import pymc as pm
from scipy import stats

import pgmkit as pk

rng = np.random.default_rng(1)
x = rng.normal(2, 1, size=40)
y = rng.normal(1, 1.5, size=40)
y -= np.polyfit(x, y, 1)[0] * x  # With no trend, the bug below shows only in a correlation.


def closed_form():
    """With beta ~ N(0, 100 s2 I) and s2 ~ InverseGamma(2, 2), the posterior is conjugate."""
    design = np.column_stack([np.ones_like(x), x])
    precision = design.T @ design + np.eye(2) / 100
    mean = np.linalg.solve(precision, design.T @ y)
    a, b = 2 + len(y) / 2, 2 + (y @ y - mean @ precision @ mean) / 2
    return {
        "beta": stats.multivariate_t(mean, b / a * np.linalg.inv(precision), df=2 * a),
        "s2": stats.invgamma(a, scale=b),
    }


def main(folder="pgmkit-output"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    reports = []
    for name, sign in [("right", 1), ("sign_flipped", -1)]:
        with pm.Model():
            s2 = pm.InverseGamma("s2", 2, 2)
            beta = pm.Normal("beta", 0, 10 * s2**0.5, shape=2)
            pm.Normal("y", beta[0] + sign * beta[1] * x, s2**0.5, observed=y)
            draws = pm.sample(
                1000,
                tune=500,
                chains=4,
                cores=1,
                target_accept=0.9,
                random_seed=1,
                progressbar=False,
            )
        reports.append(pk.report(draws, closed_form(), alpha=1e-5))
        reports[-1].save(Path(folder, f"regression_{name}.html"))
        print(f"\nThe {name.replace('_', '-')} model\n{reports[-1]}")
    return reports


if __name__ == "__main__":
    main(*sys.argv[1:2])
