"""A hidden chain with Gaussian observations: calm and stormy days, and which days were which.

The measurements are no column of the frame. They enter as a log density for each day and regime.
"""

import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm

import pgmkit as pk

DAYS = 500


def main():
    rng = np.random.default_rng(0)
    is_stormy = np.cumsum(rng.random(DAYS) < 0.05) % 2
    wind = rng.normal(3 + 3 * is_stormy, 1 + is_stormy)

    with pm.Model():
        # The order of the means says which regime is which, so that the labels cannot swap.
        mean = pm.Normal(
            "mean", [2, 7], 3, transform=pm.distributions.transforms.ordered, initval=[2, 7]
        )
        spread = pm.HalfNormal("spread", 3, shape=2)
        pk.network_likelihood(
            "days",
            nx.DiGraph([(("regime", 0), ("regime", 1))]),
            {("regime", 0): [0.5, 0.5], ("regime", 1): pm.Dirichlet("moves", np.ones((2, 2)))},
            observed=pd.DataFrame({"day": range(DAYS)}),
            time="day",
            states={"regime": ["calm", "stormy"]},
            log_likelihoods={"regime": pm.logp(pm.Normal.dist(mean, spread), wind[:, None])},
        )
        draws = pm.sample(500, tune=500, random_seed=0)
        regime = pk.recover(draws, "days", seed=0)["regime"]
    changes = (regime.diff("days_row") != 0).sum("days_row")
    print(f"changes {float(changes.mean()):.0f}; the truth is {np.abs(np.diff(is_stormy)).sum()}")
    likeliest = regime.mean(("chain", "draw")).round().values
    print(f"right {np.mean(likeliest == is_stormy):.2f} of the time")


if __name__ == "__main__":
    main()
