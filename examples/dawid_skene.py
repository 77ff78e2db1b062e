"""Dawid and Skene's (1979) model: each item's true grade, from raters who err in their own ways.

Each rater sees two thirds of the items. The first rates twice, so two columns read one table.
"""

import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm

import pgmkit as pk

ITEMS, GRADES = 300, ["low", "middle", "high"]
RATER_OF = {"first": 0, "first again": 0, "second": 1, "third": 2, "fourth": 3}
CARE = [0.8, 0.7, 0.5, 0.1]  # how often each rater does not guess


def main():
    rng = np.random.default_rng(0)
    truth, ratings = rng.choice(3, ITEMS, p=[0.5, 0.3, 0.2]), pd.DataFrame()
    for column, rater in RATER_OF.items():
        grades = np.where(rng.random(ITEMS) < CARE[rater], truth, rng.choice(3, ITEMS))
        ratings[column] = pd.Series(np.take(GRADES, grades)).where(rng.random(ITEMS) < 2 / 3)

    with pm.Model():
        # Raters are expected to beat chance, which says which hidden state is which grade.
        errors = pm.Dirichlet("errors", np.tile(1 + 3 * np.eye(3), (len(CARE), 1, 1)))
        tables = {column: errors[rater] for column, rater in RATER_OF.items()}
        tables["grade"] = pm.Dirichlet("shares", np.ones(3))
        graph = nx.DiGraph(("grade", column) for column in RATER_OF)
        pk.network_likelihood(
            "ratings", graph, tables, observed=ratings, states=dict.fromkeys(graph, GRADES)
        )
        draws = pm.sample(500, tune=500, random_seed=0)
        grade = pk.recover(draws, "ratings", variables="grade", seed=0)["grade"]
    chances = pd.DataFrame(
        {name: (grade == at).mean(("chain", "draw")).to_series() for at, name in enumerate(GRADES)}
    )
    print(ratings.join(chances.round(2)).head().to_string())
    print(f"right {np.mean(chances.to_numpy().argmax(axis=1) == truth):.2f} of the time")


if __name__ == "__main__":
    main()
