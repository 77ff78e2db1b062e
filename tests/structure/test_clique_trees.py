import csv
import itertools
import math
import pickle

import networkx as nx
import numpy as np
import oracles
import pytest
from hypothesis import given
from oracles import (
    Joint,
    assert_same_distribution,
    edge_set,
    filled_by,
    is_chordless_cycle,
    moral,
)
from strategies import graphs, models, randoms, reshuffled, shuffled

import pgmkit as pk

# Korhonen's Triangulator proved these optimal.
OPTIMA = {
    "alarm": 996,
    "insurance": 23_880,
    "hailfinder": 9_406,
    "hepar2": 2_617,
    "win95pts": 2_684,
    "pathfinder": 182_641,
    "water": 3_028_305,
    "mildew": 3_400_464,
    "barley": 17_140_796,
}


def assert_clique_tree(tree, chordal):
    assert sorted(map(hash, tree.cliques)) == sorted(
        hash(frozenset(clique)) for clique in nx.find_cliques(chordal)
    )
    forest = nx.empty_graph(len(tree.cliques))
    forest.add_edges_from(tree.edges)
    assert nx.is_forest(forest)
    assert nx.number_connected_components(forest) == nx.number_connected_components(chordal)
    for node in chordal:
        assert nx.is_connected(forest.subgraph(i for i in forest if node in tree.cliques[i]))
    assert list(tree.separators) == [tree.cliques[a] & tree.cliques[b] for a, b in tree.edges]
    assert tree.width == max(map(len, tree.cliques)) - 1


@pytest.mark.parametrize(("n", "count"), [(1, 1), (2, 2), (3, 8), (4, 61), (5, 822)])
def test_chordal_graphs_are_counted_and_the_rest_have_a_witness(n, count):
    chordal = 0
    for graph in oracles.all_graphs(n):
        cycle = pk.chordless_cycle(graph)
        chordal += cycle is None
        assert cycle is None or is_chordless_cycle(graph, cycle)
        assert (cycle is None) == (not pk.triangulate(graph).fill_edges)
    assert chordal == count


@given(graphs(most=9), randoms)
def test_triangulations_are_minimal(graph, rng):
    source, result = moral(graph), pk.triangulate(graph)
    assert nx.is_chordal(result.graph)
    assert edge_set(result.graph) == edge_set(source) | {frozenset(e) for e in result.fill_edges}
    assert edge_set(filled_by(source, result.elimination_order)) == edge_set(result.graph)
    for edge in result.fill_edges:
        assert not nx.is_chordal(nx.restricted_view(result.graph, [], [edge]))
    assert_clique_tree(pk.clique_tree(graph), result.graph)
    assert pk.clique_tree(reshuffled(rng, graph)) == pk.clique_tree(graph)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("effort", [0, 0.02])
def test_larger_random_graphs(seed, effort):
    graph = nx.gnm_random_graph(40, 50 + 8 * seed, seed=seed)
    assert is_chordless_cycle(graph, pk.chordless_cycle(graph))
    result = pk.triangulate(graph, effort=effort, seed=seed)
    assert_clique_tree(pk.clique_tree(graph, effort=effort, seed=seed), result.graph)
    assert pk.chordless_cycle(result.graph) is None
    for edge in result.fill_edges:
        thinner = nx.restricted_view(result.graph, [], [edge])
        assert is_chordless_cycle(thinner, pk.chordless_cycle(thinner))


@given(graphs(most=8), randoms)
def test_an_order_is_followed_as_given(graph, rng):
    order = shuffled(rng, graph)
    result = pk.triangulate(graph, elimination_order=order)
    assert list(result.elimination_order) == order
    assert edge_set(result.graph) == edge_set(filled_by(moral(graph), order))
    assert_clique_tree(pk.clique_tree(graph, elimination_order=order), result.graph)


@pytest.mark.parametrize("seed", range(8))
def test_state_counts_lead_to_the_smallest_tables(seed):
    graph = nx.cycle_graph(6)
    graph.add_edge(0, 3 + seed % 2)
    cards = np.random.default_rng(seed).integers(2, 9, 6).tolist()
    model = pk.markov_network([(e, np.ones([cards[n] for n in e])) for e in graph.edges])
    least = min(
        sum(math.prod(cards[n] for n in c) for c in nx.find_cliques(filled_by(graph, order)))
        for order in itertools.permutations(range(6))
    )
    assert pk.clique_tree(model).table_size == least


@given(models())
def test_tables_survive(model):
    if not Joint(model).mass():
        return
    triangulated = pk.triangulate(model).graph
    junction_tree = pickle.loads(pickle.dumps(pk.clique_tree(model))).to_pgmpy()
    for result in (triangulated, junction_tree):
        assert result.check_model()
        assert_same_distribution(result, model)
    tree = pk.clique_tree(model)
    sizes = {frozenset(f.variables): f.values.size for f in junction_tree.factors}
    assert sum(sizes[clique] for clique in tree.cliques) == tree.table_size
    assert len(sizes) == 2 * len(tree.cliques) - len(tree.edges) - 1


def test_pgmpy_can_copy_and_propagate_on_a_forest():
    from pgmpy.inference import BeliefPropagation

    parts = [(["a", "b"], [[1, 2], [3, 4]]), (["c", "d"], [[1, 0], [1, 2]]), (["e"], [1, 4])]
    engine = BeliefPropagation(pk.clique_tree(pk.markov_network(parts)).to_pgmpy().copy())
    for node, first in {"a": 0.3, "b": 0.4, "c": 0.25, "d": 0.5, "e": 0.2}.items():
        found = engine.query([node], show_progress=False).values
        assert found[0] / found.sum() == pytest.approx(first)


def test_four_cycle_with_its_chord(four_cycle):
    tree = pk.clique_tree(four_cycle, elimination_order=list("ACBD"))
    assert set(tree.cliques) == {frozenset("ABD"), frozenset("BCD")}
    assert tree.separators == (frozenset("BD"),)


@pytest.mark.slow
def test_long_graphs():
    assert pk.clique_tree(nx.path_graph(30_000)).table_size == 4 * 29_999
    assert pk.clique_tree(nx.star_graph(30_000)).width == 1
    assert len(pk.chordless_cycle(nx.cycle_graph(30_000))) == 30_000
    assert pk.clique_tree(nx.cycle_graph(3_000), effort=0.01).width == 2


def test_bad_arguments(four_cycle):
    with pytest.raises(pk.InvalidDataError, match="misses 'D'"):
        pk.triangulate(four_cycle, elimination_order=list("ABC"))
    with pytest.raises(pk.InvalidDataError, match="'A' more than once"):
        pk.clique_tree(four_cycle, elimination_order=list("AABCD"))
    with pytest.raises(pk.InvalidDataError, match="effort"):
        pk.clique_tree(four_cycle, effort=-1)
    with pytest.raises(pk.TooLargeError, match="edges"):
        pk.clique_tree(nx.star_graph(10_000), elimination_order=range(10_001))
    with pytest.raises(pk.TooLargeError, match="max_memory"):
        pk.clique_tree(four_cycle).to_pgmpy(max_memory=10)


@pytest.mark.slow
@pytest.mark.parametrize("name", OPTIMA)
def test_proven_optima(data, name):
    assert pk.clique_tree(pk.load(data / "bnlearn" / f"{name}.bif.gz")).table_size == OPTIMA[name]


@pytest.mark.slow
def test_widths_of_the_treewidth_challenge(data):
    ratios = []
    for row in csv.DictReader((data / "pace" / "INDEX.csv").read_text().splitlines()):
        lines = (data / "pace" / row["file"]).read_text().splitlines()
        graph = nx.parse_edgelist((line for line in lines if line[0].isdigit()), nodetype=int)
        ratios.append(pk.clique_tree(graph, effort=0.2).width / int(row["optimal_treewidth"]))
    assert min(ratios) >= 1
    assert np.mean(ratios) <= 1.15
