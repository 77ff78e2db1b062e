"""A hidden chain between slow, careful answers and fast guesses, which a reward moves.

    PGMKIT_DATA=path/to/data python speed_switching.py

The data are three series of trials by Dutilh and others (2011), from R's depmixS4 package.
rt is the log of the response time, and Pacc the reward for accuracy.
"""

import os
from pathlib import Path

import networkx as nx
import pandas as pd

import pgmkit as pk

trials = pd.read_csv(Path(os.environ["PGMKIT_DATA"]) / "tables" / "speed.csv")
# A move reads the row of the trial that it enters. The published model has the trial before.
trials["reward"] = trials.groupby("series")["Pacc"].shift()

graph = nx.DiGraph((("mode", 0), child) for child in [("mode", 1), ("rt", 0), ("corr", 0)])
options = {"hidden": {"mode": 2}, "sequence": "series", "time": "t"}
steady = pk.fit_network(graph, trials, cpds={"rt": pk.Normal()}, **options)
cpds = {"rt": pk.Normal(), ("mode", 1): pk.Logit("reward")}
fit = pk.fit_network(graph, trials, cpds=cpds, **options)

test = pk.compare_fits({"steady": steady, "by reward": fit})
print("Does the reward move the mode?", test.round(3).to_string(), sep="\n")

lines = pd.concat([fit.coefficients(prob=0.95), fit.summary(prob=0.95).query("state == 'cor'")])
estimates = lines[["estimate", "se", "lower", "upper"]]
print("\nMode 0 is the slow one", estimates.round(3), sep="\n")
