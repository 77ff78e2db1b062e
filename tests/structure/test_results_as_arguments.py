"""What one call returns goes into the next, and what cannot is told the spelling that works."""

import itertools

import networkx as nx
import pytest
from hypothesis import given
from oracles import Joint, all_dags, edge_set, pair_statements, separated, separations
from pgmpy.base import PDAG
from strategies import graphs, models

import pgmkit as pk


@given(models(zeros=(0,)))
def test_a_clique_tree_or_a_triangulation_is_its_model(model):
    joint = Joint(model)
    for source in (pk.clique_tree(model), pk.triangulate(model)):
        marginals = pk.CliqueTreeInference(source).marginals()
        for node in joint.nodes:
            expected = sorted(map(float, joint.marginal([node]).values()))
            assert sorted(marginals[node]) == pytest.approx(expected)
        assert pk.chordless_cycle(source) is None
        assert pk.clique_tree(source).table_size == pk.clique_tree(model).table_size
        assert pk.check_imap(pk.to_bayesian_network(source), source)


def test_a_tree_without_tables_is_a_graph():
    tree = pk.clique_tree(nx.cycle_graph("ABCD"), elimination_order="ABCD")
    assert pk.markov_blanket(tree, "B") == set("ACD")
    with pytest.raises(pk.InvalidModelError, match="CliqueTree has no tables"):
        pk.CliqueTreeInference(tree)


@given(graphs(directed=True, most=5))
def test_a_cpdag_stands_for_its_class(dag):
    pdag = pk.cpdag(dag)
    members = {frozenset(member.edges) for member in pk.equivalent_dags(dag)}
    assert {frozenset(member.edges) for member in pk.equivalent_dags(pdag)} == members
    assert pk.count_equivalent_dags(pdag) == len(members)
    assert set(pk.cpdag(pdag).edges) == set(pdag.edges)
    assert pk.immoralities(pdag) == pk.immoralities(dag)
    assert pk.is_i_equivalent(pdag, dag) and pk.compare_structures(dag, pdag)
    assert pk.check_pmap(pdag, dag) and pk.check_imap(dag, pdag)
    assert edge_set(pk.moralize(pdag)) == edge_set(nx.moral_graph(dag))
    assert pk.independencies(pdag, "blanket") == pk.independencies(dag, "blanket")
    for x, y, z in pair_statements(list(dag)):
        assert pk.is_separated(pdag, [x], [y], z) == separated(dag, [x], [y], z)


@pytest.mark.parametrize("size", [3, pytest.param(4, marks=pytest.mark.slow)])
def test_just_the_completed_pdags_are_taken(size):
    classes = {}
    for dag in all_dags(size):
        classes.setdefault(separations(dag), []).append(set(dag.edges))
    sizes = {frozenset().union(*members): len(members) for members in classes.values()}
    pairs = list(itertools.combinations(range(size), 2))
    for kinds in itertools.product(["none", "link", 1, -1], repeat=len(pairs)):
        marked = list(zip(pairs, kinds, strict=True))
        links = [pair for pair, kind in marked if kind == "link"]
        pdag = PDAG([pair[::kind] for pair, kind in marked if kind in (1, -1)], links)
        pdag.add_nodes_from(range(size))
        if frozenset(pdag.edges) in sizes:
            assert pk.count_equivalent_dags(pdag) == sizes[frozenset(pdag.edges)]
        elif links:
            with pytest.raises(pk.InvalidModelError, match=r"to_dag|cycle"):
                pk.count_equivalent_dags(pdag)


def test_what_differs_within_a_class_needs_a_member(student):
    pdag = pk.cpdag(student)
    for call in (pk.v_structures, pk.independencies, lambda g: pk.moralize(g, ancestors_of="S")):
        with pytest.raises(pk.InvalidModelError, match="to_dag"):
            call(pdag)
    assert pk.v_structures(pdag.to_dag()) == pk.v_structures(student)


@pytest.mark.parametrize("name", ["min-fill", "MinFill", "greedy"])
def test_a_heuristic_is_no_order(four_cycle, name):
    for call, argument in [
        (pk.triangulate, "elimination_order"),
        (pk.clique_tree, "elimination_order"),
        (pk.to_bayesian_network, "order"),
        (pk.minimal_imap, "order"),
    ]:
        with pytest.raises(pk.UnknownVariableError, match=f"'{name}'.* leave {argument} out"):
            call(four_cycle, **{argument: name})
    assert len(pk.triangulate(four_cycle).fill_edges) == 1


@pytest.mark.parametrize("kind", [list, tuple, set, lambda edges: nx.DiGraph(edges).edges])
def test_edges_are_told_to_become_a_graph(kind):
    edges = kind([("a", "c"), ("b", "c")])
    for call in (
        pk.cpdag,
        pk.clique_tree,
        pk.plot_graph,
        lambda graph: pk.is_separated(graph, "a", "b"),
        lambda graph: pk.check_imap(graph, nx.path_graph("abc")),
    ):
        with pytest.raises(pk.InvalidModelError, match=r"nx.DiGraph\(edges\).* nx.Graph\(edges\)"):
            call(edges)
    assert pk.is_separated(nx.DiGraph(edges), "a", "b")
    assert not pk.is_separated(nx.Graph(edges), "a", "b")
