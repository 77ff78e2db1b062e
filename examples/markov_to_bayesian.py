"""A Markov network's clique tree is calibrated, and becomes a Bayesian network.

    python markov_to_bayesian.py [folder]

The four-cycle is from Koller and Friedman, Probabilistic Graphical Models (2009), chapter 4.
"""

import sys
from pathlib import Path

import numpy as np

import pgmkit as pk


def build():
    return pk.markov_network(
        [
            (["A", "B"], [[30, 5], [1, 10]]),
            (["B", "C"], [[100, 1], [1, 100]]),
            (["C", "D"], [[1, 100], [100, 1]]),
            (["D", "A"], [[100, 1], [1, 100]]),
        ]
    )


def main(folder="pgmkit-output"):
    markov, order = build(), ["A", "B", "D", "C"]
    engine = pk.CliqueTreeInference(markov)
    print(f"Partition function: {np.exp(engine.log_partition()):,.0f}")
    best = engine.map_query()
    print(f"Most probable: {best}, with probability {np.exp(engine.log_probability(best)):.6f}")
    print("A cycle without a chord:", *pk.chordless_cycle(markov))

    triangulation = pk.triangulate(markov, elimination_order=order[::-1])
    tree = pk.clique_tree(triangulation)
    print("Fill edges:", *triangulation.fill_edges)
    print("Cliques:", *map(sorted, tree.cliques), "with separator", *map(sorted, tree.separators))

    calibration = tree.calibrate(root={"A"})
    print(f"\n{calibration}\n")

    print(f"The nodes by the first clique that holds them:\n{tree.ordering(root={'A'})}")
    bayesian = pk.to_bayesian_network(tree, root={"A"})
    for cpd in bayesian.get_cpds():
        node, *parents = cpd.variables
        print(f"P({node}=0 given {parents}) = {cpd.get_values()[0].round(6)}")
    difference = pk.CliqueTreeInference(bayesian).query(order).values - engine.query(order).values
    print(f"Largest difference between the two joint tables: {abs(difference).max():.0e}")

    Path(folder).mkdir(parents=True, exist_ok=True)
    pk.plot_graph(triangulation).figure.savefig(Path(folder) / "triangulated.png")
    pk.plot_clique_tree(tree).figure.savefig(Path(folder) / "clique_tree.png")
    pk.plot_clique_tree(calibration).figure.savefig(Path(folder) / "messages.png")
    pk.plot_graph(bayesian).figure.savefig(Path(folder) / "converted.png")


if __name__ == "__main__":
    main(*sys.argv[1:2])
