"""Two imperfect tests and no gold standard: how many people have the infection?

The counts and the priors are those of Joseph, Gyorkos and Coupal, "Bayesian estimation of disease
prevalence and the parameters of diagnostic tests in the absence of a gold standard" (1995), on
Strongyloides infection.
"""

import networkx as nx
import pandas as pd

import pgmkit as pk

counts = pd.DataFrame({"stool": [1, 1, 0, 0], "serology": [1, 0, 1, 0], "people": [38, 2, 87, 35]})
# A row for the healthy and one for the infected: the pseudo-counts of a negative and a positive.
prior = {"stool": [[71.25, 3.75], [13.31, 4.44]], "serology": [[4.1, 1.76], [5.49, 21.96]]}
dag = nx.DiGraph([("infected", "stool"), ("infected", "serology")])

posterior = pk.network_posterior(dag, counts, weights="people", hidden={"infected": 2}, prior=prior)
print(posterior.summary(0.95)[["mean", "sd", "lower", "upper", "mcse"]].round(3))

print("\nA new patient, whose stool is negative and whose serology is positive:")
print(posterior.query("infected", {"stool": 0, "serology": 1}).round(3))
