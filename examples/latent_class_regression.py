"""Latent class regression: each person's age sets the odds of two classes, which answer six items.

The table of the class differs from person to person, so it has one more axis in front.
"""

import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import expit

import pgmkit as pk

PEOPLE, ITEMS = 600, list("ABCDEF")


def main():
    rng = np.random.default_rng(0)
    age = rng.normal(size=PEOPLE)
    is_keen = rng.random(PEOPLE) < expit(-0.5 + 1.2 * age)
    chances = np.where(is_keen, 0.8, 0.25)[:, None]
    answers = pd.DataFrame(rng.random((PEOPLE, len(ITEMS))) < chances, columns=ITEMS)
    answers = answers.mask(rng.random(answers.shape) < 0.1)

    with pm.Model():
        intercept, slope = pm.Normal("intercept", 0, 2), pm.Normal("slope", 0, 2)
        keen = pm.math.sigmoid(intercept + slope * age)
        # This prior says which class is which, so that the labels cannot swap.
        cpds = pm.Dirichlet("cpds", np.tile([[4, 1], [1, 4]], (len(ITEMS), 1, 1)))
        tables = {item: cpds[at] for at, item in enumerate(ITEMS)}
        tables["class"] = pm.math.stack([1 - keen, keen], axis=-1)
        graph = nx.DiGraph(("class", item) for item in ITEMS)
        pk.network_likelihood(
            "answers", graph, tables, observed=answers, states={"class": ["cool", "keen"]}
        )
        slopes = pm.sample(500, tune=500, random_seed=0).posterior["slope"]
    print(f"slope {float(slopes.mean()):.2f}, sd {float(slopes.std()):.2f}; the truth is 1.2")


if __name__ == "__main__":
    main()
