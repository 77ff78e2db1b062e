"""The coupling of an Ising model on a 4 x 4 grid, from pictures with a third of their pixels lost.

The likelihood holds the exact log Z, so plain NUTS can sample what is otherwise doubly intractable.
"""

import networkx as nx
import numpy as np
import pymc as pm

import pgmkit as pk

AGREEMENT = np.array([[1, -1], [-1, 1]])


def main():
    edges = list(nx.grid_2d_graph(4, 4).edges)
    grid = pk.markov_network([(edge, np.exp(0.35 * AGREEMENT)) for edge in edges])
    pictures = pk.CliqueTreeInference(grid).sample(200, seed=0)
    pictures = pictures.mask(np.random.default_rng(1).random(pictures.shape) < 1 / 3)

    with pm.Model():
        coupling = pm.Normal("coupling", 0, 1)
        potential = pm.math.exp(coupling * AGREEMENT)
        pk.network_likelihood("pictures", grid, dict.fromkeys(edges, potential), observed=pictures)
        draws = pm.sample(500, tune=500, random_seed=0).posterior["coupling"]
    print(f"coupling {float(draws.mean()):.3f}, sd {float(draws.std()):.3f}; the truth is 0.35")


if __name__ == "__main__":
    main()
