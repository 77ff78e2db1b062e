import itertools

import networkx as nx
import oracles
import pytest
from hypothesis import given
from oracles import bare, is_active, separated, sides
from pgmpy.base import DAG, PDAG
from pgmpy.independencies import IndependenceAssertion, Independencies
from strategies import graphs, randoms, reshuffled, three_sets

import pgmkit as pk


def test_every_question_on_every_dag_of_four_nodes():
    dags = list(oracles.all_dags(4))
    assert len(dags) == 543
    for dag in dags:
        truth = oracles.separations(dag)
        for x, y, z in oracles.pair_statements(range(4)):
            trail = pk.active_trail(dag, x, y, set(z))
            assert pk.is_separated(dag, x, y, set(z)) == (trail is None) == ((x, y, z) in truth)
            assert trail is None or (is_active(dag, trail, z) and (trail[0], trail[-1]) == (x, y))


@given(graphs(most=7), randoms)
def test_sets_on_every_side(graph, rng):
    xs, ys, zs = three_sets(rng, graph)
    trail = pk.active_trail(graph, xs, ys, zs)
    assert (trail is None) == separated(graph, xs, ys, zs) == pk.is_separated(graph, xs, ys, zs)
    assert trail is None or (is_active(graph, trail, zs) and trail[0] in xs and trail[-1] in ys)
    assert pk.active_trail(reshuffled(rng, graph), xs, ys, zs) == trail


@given(graphs(directed=True, most=8), randoms)
def test_d_separation_is_separation_in_the_moral_ancestral_graph(dag, rng):
    xs, ys, zs = three_sets(rng, dag)
    ancestral = dag.subgraph((xs | ys | zs).union(*(nx.ancestors(dag, n) for n in xs | ys | zs)))
    cut = nx.moral_graph(ancestral).subgraph(set(ancestral) - zs)
    apart = not any(nx.has_path(cut, x, y) for x in xs for y in ys)
    assert pk.is_separated(dag, xs, ys, zs) == apart
    assert pk.is_separated(pk.moralize(ancestral), xs, ys, zs) == apart


@given(graphs(most=7), randoms)
def test_minimal_separator(graph, rng):
    xs, ys, _ = three_sets(rng, graph)
    found = pk.minimal_separator(graph, xs, ys)
    if found is None:
        assert not any(separated(graph, xs, ys, z) for z in oracles.powerset(set(graph) - xs - ys))
    else:
        assert [z for z in oracles.powerset(found) if separated(graph, xs, ys, z)] == [found]
    assert pk.minimal_separator(reshuffled(rng, graph), xs, ys) == found


@given(graphs())
def test_a_blanket_is_the_least_set_that_shields_and_survives_moralising(graph):
    for node in graph:
        others = set(graph) - {node}
        needed = {o for o in others if not separated(graph, [node], [o], others - {o})}
        assert pk.markov_blanket(graph, node) == needed
        if graph.is_directed():
            assert pk.markov_blanket(pk.moralize(graph), node) == needed


def statements(graph, kind, **options):
    result = pk.independencies(graph, kind, **options)
    assert isinstance(result, Independencies)
    return [sides(assertion) for assertion in result.get_assertions()]


@given(graphs(most=5), randoms)
def test_the_three_kinds_of_independencies(graph, rng):
    nodes, directed = set(graph), graph.is_directed()
    local, overall = set(), set()
    for x in graph:
        near = frozenset(graph.predecessors(x) if directed else graph[x])
        rest = nodes - near - {x} - (nx.descendants(graph, x) if directed else set())
        local |= {(frozenset([x]), frozenset(rest), near)} if rest else set()
        for z in oracles.powerset(nodes - {x}):
            apart = frozenset(y for y in nodes - z - {x} if separated(graph, [x], [y], z))
            overall |= {(frozenset([x]), apart, frozenset(z))} if apart else set()
    assert set(statements(graph, "local")) == local
    assert set(statements(graph, "global")) == overall
    assert set(statements(graph, "global", max_given=1)) == {s for s in overall if len(s[2]) <= 1}
    pairwise = statements(graph, "pairwise")
    unjoined = {frozenset(p) for p in itertools.combinations(nodes, 2)} - oracles.edge_set(graph)
    assert len(pairwise) == len(unjoined)
    assert {x | y for x, y, _ in pairwise} == unjoined
    assert all(separated(graph, *statement) for statement in pairwise)
    for kind in ("local", "pairwise", "global"):
        assert statements(reshuffled(rng, graph), kind) == statements(graph, kind)


def test_student_network(student):
    assert pk.markov_blanket(student, "I") == set("DGS")
    assert pk.markov_blanket(pk.moralize(student), "I") == set("DGS")
    answers = [pk.is_separated(student, "D", "I", z) for z in ((), "S", "G", "L")]
    assert answers == [True, True, False, False]
    found = pk.independencies(student, "global").get_assertions()
    assert len(found) == 38
    for x, ys, zs in (("L", "DIS", "G"), ("S", "DGL", "I"), ("D", "IS", "")):
        assert IndependenceAssertion(x, list(ys), list(zs)) in found
    pairs = {(a.event1 | {y}, a.event3) for a in found for y in a.event2}
    assert len(pairs) == 25


def test_four_cycle(four_cycle):
    assert pk.markov_blanket(four_cycle, "A") == set("BD")
    expected = [("A", "C", "BD"), ("B", "D", "AC"), ("C", "A", "BD"), ("D", "B", "AC")]
    assert statements(four_cycle, "global") == [tuple(map(frozenset, s)) for s in expected]


def test_a_complete_dag_asserts_nothing():
    assert statements(nx.DiGraph(itertools.combinations(range(4), 2)), "global") == []


def test_node_zero_is_a_node():
    assert pk.is_separated(DAG([(1, 0), (0, 2)]), 1, 2, 0)
    assert ({0}, {2}, {1}) in statements(DAG([(0, 1), (1, 2)]), "global")


def test_a_tuple_is_a_node_if_the_graph_has_it_and_else_a_collection():
    graph = nx.Graph([("x", (0, 1)), ((0, 1), "y"), (0, 1)])
    assert pk.is_separated(graph, "x", "y", (0, 1))
    assert not pk.is_separated(graph, "x", "y", (1, 0))


def test_no_recursion_limit():
    chain = nx.path_graph(30_000, nx.DiGraph)
    assert len(pk.active_trail(chain, 29_999, 0)) == 30_000


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("D", "g"), pk.UnknownVariableError, "'g'. Did you mean 'G'"),
        (("D", "IS"), pk.UnknownVariableError, "'IS'"),
        (("D", [["I"]]), pk.UnknownVariableError, r"\['I'\]"),
        (("D", ["D", "I"]), pk.InvalidDataError, "overlap.*'D'"),
        (("D", "I", "I"), pk.InvalidDataError, "y and given.*'I'"),
        (("D", []), pk.InvalidDataError, "at least one"),
    ],
)
def test_bad_sets(student, arguments, error, message):
    with pytest.raises(error, match=message):
        pk.is_separated(student, *arguments)


def test_bad_graphs():
    dag = DAG([("a", "b"), ("b", "c"), ("c", "d")])
    dag.add_edge("c", "a")
    with pytest.raises(pk.InvalidModelError, match="'a' -> 'b' -> 'c' -> 'a'"):
        pk.is_separated(dag, "a", "d")
    with pytest.raises(pk.InvalidModelError, match="edge to itself"):
        pk.markov_blanket(nx.Graph([(1, 1)]), 1)
    with pytest.raises(pk.InvalidModelError, match="list"):
        pk.markov_blanket([("a", "b")], "a")
    with pytest.raises(pk.InvalidModelError, match="undirected edges"):
        pk.is_separated(PDAG([("a", "b")], [("b", "c")]), "a", "c")


def test_limits_on_listing(student):
    chain = nx.path_graph(37, nx.DiGraph)
    with pytest.raises(pk.TooLargeError, match="max_given"):
        pk.independencies(chain, "global")
    assert len(statements(chain, "global", max_given=1)) == 35 * 36
    with pytest.raises(pk.TooLargeError, match="max_steps"):
        pk.independencies(nx.path_graph(2_000), "pairwise")
    with pytest.raises(pk.InvalidDataError, match="Did you mean 'global'"):
        pk.independencies(bare(student), "globl")
