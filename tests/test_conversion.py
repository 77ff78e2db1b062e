import itertools
import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from oracles import (
    Joint,
    assert_same_distribution,
    bare,
    edge_set,
    entry,
    is_minimal_imap,
    separated,
    separations,
)
from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork
from strategies import bayesian_networks, graphs, markov_networks, randoms, shuffled, three_sets

import pgmkit as pk


def parents_of(network):
    return {node: "".join(sorted(network.predecessors(node))) for node in network}


@given(markov_networks(most=6) | markov_networks(orders=300), randoms)
def test_conversion_keeps_the_joint(source, rng):
    before = pickle.dumps(source.factors), list(source.edges)
    if not Joint(source).mass():
        with pytest.raises(pk.InvalidModelError, match="every assignment"):
            pk.to_bayesian_network(source)
        return
    order = shuffled(rng, source)
    for start, wanted in itertools.product((source, pk.clique_tree(source)), (None, order)):
        network = pk.to_bayesian_network(start, order=wanted)
        assert network.check_model()
        assert_same_distribution(network, source)
        nodes = list(network)
        assert wanted is None or nodes == order
        assert all(nodes.index(a) < nodes.index(b) for a, b in network.edges)
    assert (pickle.dumps(source.factors), list(source.edges)) == before


@given(markov_networks(zeros=(0.25,), cards=(2, 3)))
def test_rows_that_cannot_occur_are_uniform(source):
    joint = Joint(source)
    for cpd in pk.to_bayesian_network(source).cpds if joint.mass() else ():
        node, *parents = cpd.variables
        for states, p in joint.marginal(parents).items():
            row = dict(zip(parents, states, strict=True))
            values = {entry(cpd, {**row, node: state}) for state in joint.states[node]}
            assert p or values == {1 / len(joint.states[node])}


@given(bayesian_networks())
def test_there_and_back(network):
    moral = pk.moralize(network)
    assert isinstance(moral, DiscreteMarkovNetwork)
    assert moral.check_model()
    assert edge_set(moral) == edge_set(nx.moral_graph(bare(network)))
    assert_same_distribution(moral, network)
    assert_same_distribution(pk.to_bayesian_network(moral), network)
    assert_same_distribution(pk.to_bayesian_network(pk.clique_tree(network).to_pgmpy()), network)


@given(graphs(directed=True, most=5))
def test_a_moral_graph_is_a_minimal_imap_and_perfect_without_immoralities(dag):
    moral, truth = pk.moralize(dag), separations(dag)
    assert is_minimal_imap(moral, truth, list(dag))
    perfect = separations(moral, list(dag)) == truth
    assert perfect == (not pk.immoralities(dag)) == bool(pk.check_pmap(moral, dag))


@given(graphs(directed=False, most=5, least=4) | graphs(directed=False, most=6, least=6))
def test_a_converted_graph_is_a_minimal_imap_and_perfect_if_chordal(graph):
    network, truth = pk.to_bayesian_network(graph), separations(graph)
    assert isinstance(network, DiscreteBayesianNetwork)
    assert edge_set(nx.moral_graph(bare(network))) == edge_set(network)
    assert is_minimal_imap(network, truth, list(graph))
    perfect = separations(network, list(graph)) == truth
    assert perfect == nx.is_chordal(graph) == bool(pk.check_pmap(network, graph))


def test_four_cycle(four_cycle):
    network = pk.to_bayesian_network(four_cycle, order=list("ABDC"))
    expected = {
        "A": ("A", [0.819448]),
        "B": ("BA", [0.152508, 0.769278]),
        "D": ("DAB", [0.666644, 0.999800, 0.000200, 0.333356]),
        "C": ("CBD", [0.5, 0.9999, 0.0001, 0.5]),
    }
    for node, (scope, values) in expected.items():
        assert network.get_cpds(node).variables == list(scope)
        np.testing.assert_allclose(network.get_cpds(node).get_values()[0], values, atol=5e-7)


def test_parents_from_a_clique_tree():
    cliques = ["ABC", "BCE", "BDE", "CEF"]
    graph = nx.Graph(pair for clique in cliques for pair in itertools.combinations(clique, 2))
    tree = pk.clique_tree(graph)
    assert set(tree.cliques) == set(map(frozenset, cliques))
    expected = {"A": "", "C": "A", "B": "AC", "E": "BC", "D": "BE", "F": "CE"}
    for source in (graph, tree, tree.to_pgmpy()):
        assert parents_of(pk.to_bayesian_network(source, order=list("ACBEDF"))) == expected


def test_an_order_that_does_not_fit_the_tree():
    network = pk.to_bayesian_network(nx.Graph(["ab", "bc"]), order=list("acb"))
    assert parents_of(network) == {"a": "", "c": "a", "b": "ac"}


def test_student_network(student):
    assert edge_set(pk.moralize(student)) == edge_set(student) | {frozenset("DI")}


def test_a_row_far_too_rare_for_a_float_keeps_its_values():
    source = pk.markov_network([(["a"], [1, 1e-300])] * 3 + [(["a", "b"], [[1, 1], [1, 3]])])
    cpd = pk.to_bayesian_network(source, order=["a", "b"]).get_cpds("b")
    np.testing.assert_allclose(cpd.values[:, 1], [0.25, 0.75])


def test_bad_input(student, four_cycle):
    with pytest.raises(pk.InvalidDataError, match="order must list every node, but misses 'C'"):
        pk.to_bayesian_network(four_cycle, order=list("ABD"))
    with pytest.raises(pk.UnknownVariableError, match="'E'"):
        pk.to_bayesian_network(four_cycle, order=list("ABCDE"))
    with pytest.raises(pk.InvalidModelError, match="moralize"):
        pk.to_bayesian_network(student)
    with pytest.raises(pk.InvalidModelError, match="undirected"):
        pk.moralize(four_cycle)
    star = pk.markov_network([((0, leaf), [[2, 1], [1, 2]]) for leaf in range(1, 60)])
    with pytest.raises(pk.TooLargeError, match="another order"):
        pk.to_bayesian_network(star, order=range(59, -1, -1))


@given(graphs(directed=True, most=7), randoms)
def test_separation_in_the_ancestral_moral_graph_is_d_separation(dag, rng):
    x, y, z = three_sets(rng, dag)
    moral = pk.moralize(dag, ancestors_of=[*x, *y, *z])
    kept = (x | y | z).union(*(nx.ancestors(dag, node) for node in x | y | z))
    assert set(moral) == kept
    assert edge_set(moral) == edge_set(nx.moral_graph(dag.subgraph(kept)))
    assert separated(moral, x, y, z) == separated(dag, x, y, z)


@given(bayesian_networks(), randoms)
def test_the_ancestral_moral_graph_keeps_the_marginal(network, rng):
    node = shuffled(rng, network)[0]
    moral = pk.moralize(network, ancestors_of=node)
    assert set(moral) == {node} | nx.ancestors(network, node)
    assert Joint(moral).marginal(list(moral)) == pytest.approx(Joint(network).marginal(list(moral)))


def test_ancestors_of_no_node_and_of_an_unknown_one(student):
    assert not pk.moralize(student, ancestors_of=[]).nodes
    with pytest.raises(pk.UnknownVariableError, match="'Z'"):
        pk.moralize(student, ancestors_of="Z")
