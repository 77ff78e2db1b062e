"""Multiple imputation: latent classes fill a survey's gaps, and the analyses are pooled.

    PGMKIT_DATA=path/to/data python election_imputation.py

The data are ratings of Gore and Bush in the 2000 American National Election Study, from R's poLCA
package. Each says how well a trait fits, from 1, extremely, to 4.
"""

import os
from pathlib import Path

import networkx as nx
import pandas as pd

import pgmkit as pk

ratings = pd.read_csv(Path(os.environ["PGMKIT_DATA"]) / "tables" / "election.csv")
print(f"{ratings.isna().any(axis=1).mean():.0%} of the rows have a gap.")

# The model that imputes must hold every relation that the analysis will look at.
graph = nx.DiGraph(("class", item) for item in ratings)
graph.add_edge("MORALB", "DISHONB")
fit = pk.fit_network(graph, ratings, hidden={"class": 3})
frames = fit.imputations(ratings, m=20, seed=0)


def shares(frame):
    return pk.fit_network(nx.DiGraph({"DISHONB": []}), frame).summary()


def logit(frame):
    frame, cpds = frame.assign(dishonest=frame["DISHONB"] <= 2), {"dishonest": pk.Logit("MORALB")}
    return pk.fit_network(nx.DiGraph({"dishonest": []}), frame, cpds=cpds).coefficients()


pooled_shares = pk.pool_estimates([shares(frame) for frame in frames], prob=0.95)
print("\nIs Bush dishonest?", pooled_shares.drop(columns="p").round(3), sep="\n")
pooled_logit = pk.pool_estimates([logit(frame) for frame in frames], prob=0.95)
print("\nIts log odds, by how moral he seems", pooled_logit.round(3), sep="\n")
