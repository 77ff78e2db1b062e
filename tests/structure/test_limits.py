"""Graphs that are small to give and huge to work on, and graphs too deep for recursion."""

import itertools
import tracemalloc

import networkx as nx
import pytest
from hypothesis import given
from strategies import graphs

import pgmkit as pk
from pgmkit.core import graph as core

CALLS = {
    "clique_tree": pk.clique_tree,
    "triangulate": pk.triangulate,
    "moralize": pk.moralize,
    "chordless_cycle": pk.chordless_cycle,
    "minimal_imap": lambda dag: pk.minimal_imap(dag, directed=False),
    "minimal_imap, children first": lambda dag: pk.minimal_imap(dag, order=sorted(dag)),
    "find_pmap": lambda dag: pk.find_pmap(dag, directed=False),
    "v_structures": pk.v_structures,
}


def funnels(count, parents):
    return nx.DiGraph(
        (child * parents + at, -1 - child) for child in range(count) for at in range(parents)
    )


def assert_refused_in_little_memory(call, *arguments, **options):
    tracemalloc.start()
    try:
        with pytest.raises(pk.TooLargeError, match="limit"):
            call(*arguments, **options)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("count", "parents"), [(1, 10_000), (12, 2_000)])
def test_many_parents_are_refused_before_they_are_joined(name, count, parents):
    assert_refused_in_little_memory(CALLS[name], funnels(count, parents))


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_an_order_that_would_join_all_leaves(kind):
    star, order = kind((0, leaf) for leaf in range(1, 10_001)), list(range(10_001))
    assert_refused_in_little_memory(pk.triangulate, star, elimination_order=order)
    assert_refused_in_little_memory(pk.minimal_imap, star, order=order[::-1])


@given(graphs(directed=True, most=8, least=4))
def test_the_limit_counts_a_shared_edge_once(dag):
    edges = nx.moral_graph(dag).number_of_edges()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(core, "_edge_limit", lambda: edges)
        assert pk.moralize(dag).number_of_edges() == edges
        if edges:
            patch.setattr(core, "_edge_limit", lambda: edges - 1)
            with pytest.raises(pk.TooLargeError):
                pk.moralize(dag)


@pytest.mark.slow
def test_nothing_recurses_along_a_path():
    size = 3_000
    chain, cycle = nx.path_graph(size, nx.DiGraph), nx.cycle_graph(size)
    assert len(pk.active_trail(chain, 0, size - 1)) == len(pk.chordless_cycle(cycle)) == size
    assert len(pk.minimal_separator(cycle, 0, size // 2)) == 2
    assert len(pk.clique_tree(chain).to_pgmpy()) == size - 1
    assert len(pk.triangulate(cycle, effort=0).fill_edges) == size - 3
    assert not pk.compare_structures(chain, nx.DiGraph([*chain.edges, (0, size - 1)]))
    assert len(list(itertools.islice(pk.equivalent_dags(chain), 3))) == 3
    assert pk.minimal_imap(cycle).number_of_edges() == 2 * size - 3
    assert not pk.check_imap(chain, cycle)


def test_what_is_built_in_bulk_is_what_pgmpy_would_build(student):
    """If a release of pgmpy keeps more about an edge or a table, this is where it shows."""
    for ours in (student, pk.moralize(student), pk.clique_tree(student).to_pgmpy()):
        theirs = type(ours)()
        theirs.add_nodes_from(list(ours))
        theirs.add_edges_from(list(ours.edges))
        if ours.is_directed():
            theirs.add_cpds(*ours.cpds)
        else:
            theirs.add_factors(*ours.factors)
        assert list(ours.edges(data=True)) == list(theirs.edges(data=True))
        for name, value in vars(theirs).items():
            if isinstance(value, list | set):
                assert vars(ours)[name] == value
        assert ours.check_model()
