"""Shares and a logit from a stratified sample of clusters, with errors that follow its design.

    PGMKIT_DATA=path/to/data python nhanes_survey.py

The data are from the US National Health and Nutrition Examination Survey of 2009-2010, as in R's
survey package. cholesterol is 1 where it is high, and gender is 2 for a woman.
"""

import os
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import pgmkit as pk

people = pd.read_csv(Path(os.environ["PGMKIT_DATA"]) / "tables" / "nhanes.csv")
design = pk.Survey("weight", cluster="psu", strata="stratum")
columns = ["estimate", "se", "lower", "upper"]

graph = nx.DiGraph([("age", "cholesterol")])
graph.add_node("race")
shares = pk.fit_network(graph, people, weights=design).summary(prob=0.95)[columns]
print("Shares", shares.round(4), sep="\n")

alone, cpds = nx.DiGraph({"cholesterol": []}), {"cholesterol": pk.Logit("age + C(gender)")}
logit = pk.fit_network(alone, people, weights=design, cpds=cpds).coefficients(prob=0.95)
print("\nLog odds of high cholesterol", logit[[*columns, "p"]].round(3), sep="\n")
print("\nAs odds ratios", np.exp(logit[["estimate", "lower", "upper"]][1:]).round(2), sep="\n")
