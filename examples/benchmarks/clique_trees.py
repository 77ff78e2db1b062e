"""Table sizes beside pyAgrum's, and widths beside networkx's min-fill and the optimum."""

import csv
import math
import statistics

import networkx as nx
import pyagrum
from common import agrum_network, data_folder, header, network, row, sized, timed
from networkx.algorithms.approximation import treewidth_min_fill_in

import pgmkit as pk

NETWORKS = """alarm insurance hailfinder hepar2 win95pts pathfinder water mildew barley andes pigs
diabetes munin1 munin2 munin3 munin4 munin link"""


def check(tree, graph):
    """The cliques cover every edge, and those that hold any one node are connected."""
    holders = {node: set() for node in graph}
    for i, clique in enumerate(tree.cliques):
        for node in clique:
            holders[node].add(i)
    forest = nx.empty_graph(len(tree.cliques))
    forest.add_edges_from(tree.edges)
    assert nx.is_forest(forest)
    assert all(holders[a] & holders[b] for a, b in graph.edges)
    assert all(nx.is_connected(forest.subgraph(cliques)) for cliques in holders.values())


def agrum_size(bn):
    tree = pyagrum.JunctionTreeGenerator().junctionTree(bn)
    cliques = (tree.clique(i) for i in tree.nodes())
    return sum(math.prod(bn.variable(node).domainSize() for node in clique) for clique in cliques)


def table_sizes():
    header("Network", "pgmkit", "pyAgrum", "Ratio", "pgmkit s", "pyAgrum s")
    for name in sized(NETWORKS.split(), ["alarm"]):
        model = network(name)
        seconds, tree = timed(pk.clique_tree, model)
        check(tree, nx.moral_graph(nx.DiGraph(model)))
        their_seconds, theirs = timed(agrum_size, agrum_network(name))
        sizes = f"{tree.table_size:,}", f"{theirs:,}", f"{tree.table_size / theirs:.2f}"
        row(name, *sizes, f"{seconds:.2f}", f"{their_seconds:.3f}")


def widths():
    header("Graph", "pgmkit", "networkx", "Optimum", "pgmkit s", "networkx s")
    folder, ratios = data_folder() / "pace", []
    entries = list(csv.DictReader((folder / "INDEX.csv").read_text().splitlines()))
    for entry in sized(entries, entries[:1]):
        lines = (folder / entry["file"]).read_text().splitlines()
        graph = nx.parse_edgelist((line for line in lines if line[0].isdigit()), nodetype=int)
        seconds, tree = timed(pk.clique_tree, graph)
        check(tree, graph)
        their_seconds, (theirs, _) = timed(treewidth_min_fill_in, graph)
        optimum = int(entry["optimal_treewidth"])
        ratios.append(tree.width / optimum)
        row(entry["file"], tree.width, theirs, optimum, f"{seconds:.1f}", f"{their_seconds:.1f}")
    print(f"\nMean width over the optimum: {statistics.mean(ratios):.3f}")


def long_graphs():
    header("100,000 nodes", "Width", "Seconds")
    size = sized(100_000, 100)
    for name, graph in {
        "chain": nx.path_graph(size),
        "random tree": nx.random_labeled_tree(size, seed=0),
        "ladder": nx.ladder_graph(size // 2),
    }.items():
        seconds, tree = timed(pk.clique_tree, graph)
        row(name, tree.width, f"{seconds:.1f}")


if __name__ == "__main__":
    pk.clique_tree(nx.grid_2d_graph(4, 4))  # loads the kernel
    table_sizes()
    widths()
    long_graphs()
