"""Site occupancy: a species that is never seen at a site may still live there.

Forest cover sets the odds that a site is occupied, and the wind on each visit the odds of seeing
the species if it is. The number of occupied sites is a sum over the recovered states.
"""

import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import expit

import pgmkit as pk

SITES, VISITS = 200, ["April", "May", "June"]


def main():
    rng = np.random.default_rng(0)
    forest, wind = rng.normal(size=SITES), rng.normal(size=(len(VISITS), SITES))
    is_occupied = rng.random(SITES) < expit(0.3 + forest)
    is_seen = is_occupied & (rng.random(wind.shape) < expit(-0.3 - wind))
    sightings = pd.DataFrame(is_seen.T, columns=VISITS)

    with pm.Model():
        a, b = pm.Normal("a", 0, 1.5, shape=2), pm.Normal("b", 0, 1.5, shape=2)
        occupancy = pm.math.sigmoid(a[0] + a[1] * forest)
        # (visit, site, occupied): an empty site never gives a sighting.
        detection = pm.math.sigmoid(b[0] + b[1] * wind)[..., None] * np.array([0, 1])
        cpds = pm.math.stack([1 - detection, detection], axis=-1)
        tables = {visit: cpds[at] for at, visit in enumerate(VISITS)}
        tables["occupied"] = pm.math.stack([1 - occupancy, occupancy], axis=-1)
        graph = nx.DiGraph(("occupied", visit) for visit in VISITS)
        pk.network_likelihood("sites", graph, tables, observed=sightings, states={"occupied": 2})
        draws = pm.sample(500, tune=500, random_seed=0)
        occupied = pk.recover(draws, "sites", seed=0)["occupied"].sum("sites_row")
    print(
        f"occupied {float(occupied.mean()):.0f}, sd {float(occupied.std()):.0f}; "
        f"seen at {is_seen.any(axis=0).sum()}; the truth is {is_occupied.sum()}"
    )


if __name__ == "__main__":
    main()
