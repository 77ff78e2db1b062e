"""Latent transitions in job satisfaction, and whether the moves are the same in every wave.

    PGMKIT_DATA=path/to/data python rlms_transitions.py

The data are 1,718 people over seven waves of the Russia Longitudinal Monitoring Survey, from R's
LMest package. Satisfaction runs from 1, the highest, to 5.
"""

import os
from pathlib import Path

import networkx as nx
import pandas as pd

import pgmkit as pk

panel = pd.read_csv(Path(os.environ["PGMKIT_DATA"]) / "tables" / "rlms.csv")
graph = nx.DiGraph([(("mood", 0), ("mood", 1)), (("mood", 0), ("satisfaction", 0))])
in_time = {"sequence": "id", "time": "wave"}

fits = {n: pk.fit_network(graph, panel, hidden={"mood": n}, **in_time) for n in (1, 2, 3, 4)}
choice = pk.compare_fits(fits)
print("The number of states", choice[["log_likelihood", "parameters", "bic"]].round(2), sep="\n")

# Four states fit better, but three are enough to show the method.
fit = fits[3]
print("\nEstimates", fit.summary(prob=0.95)[["estimate", "lower", "upper"]].round(3), sep="\n")

# With the wave as a parent, each wave has a table of moves of its own.
graph.add_edge(("wave", 1), ("mood", 1))
by_wave = pk.fit_network(graph, panel, hidden={"mood": 3}, given="wave", **in_time)
test = pk.compare_fits({"the same": fit, "by wave": by_wave})
print("\nAre the moves the same in every wave?", test.round(4).to_string(), sep="\n")

moves = by_wave.estimate(lambda fit: fit.chain("mood", at={"wave": 4}).matrix, prob=0.95)
print("\nThe moves into wave 4", moves.round(3), sep="\n")
