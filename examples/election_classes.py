"""Latent classes of voters: how many, and how party identification sets the odds of each.

    PGMKIT_DATA=path/to/data python election_classes.py [replicates]

The data are ratings of Gore and Bush in the 2000 American National Election Study, from R's poLCA
package. Each replicate of the bootstrap takes a few seconds.
"""

import os
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import pgmkit as pk

tables = Path(os.environ["PGMKIT_DATA"]) / "tables"
replicates = int(sys.argv[1]) if sys.argv[1:] else 19
ratings = pd.read_csv(tables / "election.csv")
graph = nx.DiGraph(("class", item) for item in ratings)

fits = {count: pk.fit_network(graph, ratings, hidden={"class": count}) for count in (2, 3, 4)}
choice = pk.compare_fits(fits, bootstrap=replicates, frame=ratings)
print("The number of classes", choice.round(2).to_string(), sep="\n")

# As in most large surveys, each further class fits better. Three have a plain meaning: the
# undecided, and those who favour each candidate. PARTY runs from 1, strong Democrat, to 7.
voters = ratings.join(pd.read_csv(tables / "election_covariates.csv")).dropna(subset="PARTY")
fit = pk.fit_network(graph, voters, hidden={"class": 3}, cpds={"class": pk.Logit("PARTY")})
slopes = fit.coefficients(prob=0.95).query("term == 'PARTY'")
odds_ratios = np.exp(slopes[["estimate", "lower", "upper"]])
print("\nOdds ratios against class 0, for a step of PARTY", odds_ratios.round(2), sep="\n")


def shares(fit):
    return fit.predict_proba(pd.DataFrame({"PARTY": [1, 4, 7]}, index=[1, 4, 7]), "class")


print("\nThe classes' shares, by PARTY", fit.estimate(shares, prob=0.95).round(3), sep="\n")
