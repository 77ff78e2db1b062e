import itertools
import math
import pickle
from collections import defaultdict

import networkx as nx
import numpy as np
import oracles
import pytest
from hypothesis import given
from oracles import colliders, edge_set, is_active, pattern, separated, sides
from pgmpy.base import DAG, PDAG
from strategies import graphs, randoms, reshuffled, shuffled

import pgmkit as pk


def classes_of(n, key):
    classes = defaultdict(list)
    for dag in oracles.all_dags(n):
        classes[key(dag)].append(dag)
    return list(classes.values())


def assert_class(members, representatives):
    arcs = [frozenset(member.edges) for member in members]
    compelled = frozenset.intersection(*arcs)
    for dag in representatives:
        assert pk.count_equivalent_dags(dag) == len(members)
        pdag = pk.cpdag(dag)
        assert pdag.directed_edges == compelled
        assert set(pdag.edges) == frozenset.union(*arcs)
        assert {frozenset(e) for e in pdag.undirected_edges} == {
            frozenset(e) for e in arcs[0] - compelled
        }
        assert pk.is_i_equivalent(dag, members[0])
    listed = [frozenset(member.edges) for member in pk.equivalent_dags(members[-1])]
    assert len(listed) == len(members)
    assert set(listed) == set(arcs)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "dags", "count"), [(1, 1, 1), (2, 3, 2), (3, 25, 11), (4, 543, 185)])
def test_classes_by_their_separations(n, dags, count):
    classes = classes_of(n, oracles.separations)
    assert (sum(map(len, classes)), len(classes)) == (dags, count)
    for members in classes:
        assert_class(members, members)
        for dag in members:
            assert pk.v_structures(dag) == colliders(dag)
            assert pk.immoralities(dag) == pattern(dag)[1]
    for one, other in itertools.combinations(classes, 2):
        assert not pk.is_i_equivalent(one[0], other[-1])
        if edge_set(one[0]) == edge_set(other[0]):
            assert_evidence(one[0], other[-1])


@pytest.mark.slow
def test_classes_on_five_nodes():
    """Every DAG up to a renaming of its nodes, each under two random numberings."""
    rng, ranks = np.random.default_rng(0), list(itertools.permutations(range(5)))
    dags = classes_seen = 0
    for shape in (graph for graph in nx.graph_atlas_g()[:60] if len(graph) == 5):
        for _ in range(2):
            skeleton = nx.relabel_nodes(shape, dict(enumerate(rng.permutation(5).tolist())))
            edges, classes = list(skeleton.edges), defaultdict(list)
            for arcs in {tuple((a, b) if r[a] < r[b] else (b, a) for a, b in edges) for r in ranks}:
                dag = nx.empty_graph(5, nx.DiGraph)
                dag.add_edges_from(arcs)
                classes[pattern(dag)].append(dag)
            for members in classes.values():
                assert_class(members, members)
        renamings = len({frozenset(frozenset((r[a], r[b])) for a, b in edges) for r in ranks})
        dags += renamings * sum(map(len, classes.values()))
        classes_seen += renamings * len(classes)
    assert (dags, classes_seen) == (29_281, 8_782)


def assert_evidence(a, b):
    result = pk.compare_structures(a, b)
    assert bool(result) == pk.is_i_equivalent(a, b) == (pattern(a) == pattern(b))
    assert result.edges_only_in_a == edge_set(a) - edge_set(b)
    assert result.edges_only_in_b == edge_set(b) - edge_set(a)
    assert result.immoralities_only_in_a == pattern(a)[1] - pattern(b)[1]
    assert result.immoralities_only_in_b == pattern(b)[1] - pattern(a)[1]
    if result:
        assert result.witness is None
    else:
        holder, denier = (a, b) if result.holds_in == "a" else (b, a)
        xs, ys, zs = sides(result.witness)
        assert separated(holder, xs, ys, zs)
        assert is_active(denier, result.trail, zs)
        assert {result.trail[0], result.trail[-1]} == xs | ys
        assert str(result.witness) in repr(result)
    assert pickle.loads(pickle.dumps(result)) == result
    return result


@given(graphs(directed=True, most=7), randoms)
def test_witnesses(a, rng):
    order = shuffled(rng, a)
    b = nx.DiGraph()
    b.add_nodes_from(order)
    b.add_edges_from(sorted(e, key=order.index) for e in a.edges if rng.random() < 0.95)
    result = assert_evidence(a, b)
    assert pk.compare_structures(reshuffled(rng, a), reshuffled(rng, b)) == result
    assert pk.is_i_equivalent(a, reshuffled(rng, a))


@given(graphs(directed=True, most=7), randoms)
def test_counting_agrees_with_listing(dag, rng):
    members = list(itertools.islice(pk.equivalent_dags(dag), 300))
    assert len({frozenset(m.edges) for m in members}) == min(pk.count_equivalent_dags(dag), 300)
    assert len(members) == min(pk.count_equivalent_dags(dag), 300)
    assert all(pattern(m) == pattern(dag) and nx.is_directed_acyclic_graph(m) for m in members)
    assert all(isinstance(m, DAG) and set(m) == set(dag) for m in members)
    assert list(next(pk.equivalent_dags(reshuffled(rng, dag))).edges) == list(members[0].edges)


def test_student_network(student):
    assert pk.immoralities(student) == {(frozenset("DI"), "G")}
    assert pk.count_equivalent_dags(student) == 2
    assert isinstance(pk.cpdag(student), PDAG)
    assert pk.cpdag(student).undirected_edges == {("I", "S")}


def test_only_immoralities_count():
    a, b = DAG(["ab", "ac", "bc"]), DAG(["cb", "ca", "ba"])
    assert pk.v_structures(a) != pk.v_structures(b)
    assert pk.is_i_equivalent(a, b)
    assert pk.is_i_equivalent(DAG(["AD", "BD", "CD"]), DAG(["CD", "BD", "AD"]))


def test_a_complete_dag_is_counted_and_begun_without_listing():
    complete = nx.DiGraph(itertools.combinations(range(30), 2))
    assert pk.count_equivalent_dags(complete) == math.factorial(30)
    assert next(pk.equivalent_dags(complete)).number_of_edges() == 435


def chordal_dag(rng, size, keep):
    """Each node's parents are part of an earlier family, so there is no immorality."""
    families, dag = [[0]], nx.empty_graph(size, nx.DiGraph)
    for node in range(1, size):
        family = families[-1] if rng.random() < 0.5 else families[rng.integers(node)]
        parents = [other for other in family if rng.random() < keep]
        dag.add_edges_from((parent, node) for parent in parents)
        families.append([*parents, node])
    return nx.relabel_nodes(dag, dict(enumerate(rng.permutation(size).tolist())))


@pytest.mark.slow
@given(randoms)
def test_counting_agrees_with_trying_every_order(rng):
    dag = chordal_dag(rng, 7, rng.uniform(0.6, 0.95))
    neighbors = {node: set(nx.all_neighbors(dag, node)) for node in dag}
    found = set()
    for order in itertools.permutations(dag):
        parents = {}
        for node in order:
            parents[node] = own = frozenset(neighbors[node] & parents.keys())
            if any(own - neighbors[parent] != {parent} for parent in own):
                break
        else:
            found.add(frozenset(parents.items()))
    assert pk.count_equivalent_dags(dag) == len(found)


@given(randoms)
def test_counting_agrees_with_cliquepicking(rng):
    cliquepicking = pytest.importorskip("cliquepicking")
    dag = chordal_dag(rng, rng.integers(10, 200), rng.uniform(0.6, 1))
    arcs = [*dag.edges, *dag.reverse().edges]
    assert pk.count_equivalent_dags(dag) == cliquepicking.mec_size(arcs)


@pytest.mark.slow
def test_counting_on_long_and_bushy_clique_trees():
    strip = nx.DiGraph((a, b) for a in range(25_000) for b in (a + 1, a + 2) if b < 25_000)
    assert pk.count_equivalent_dags(strip) == 99_994
    # The source is the hub, or lies in one triangle, which leaves that four of its six orders.
    blades = 10_000
    windmill = nx.DiGraph(arc for a in range(1, blades + 1) for arc in [(0, a), (0, -a), (a, -a)])
    assert pk.count_equivalent_dags(windmill) == 2**blades + blades * 4 * 2 ** (blades - 1)
    assert pk.count_equivalent_dags(nx.DiGraph()) == 1


def test_a_pdag_whose_edge_sets_are_read_only(monkeypatch):
    class Marked(nx.MultiGraph):
        """As pgmpy's development branch keeps it."""

        def __init__(self, edge_list=()):
            super().__init__()
            self.add_edges_from((a, b, {"kind": (a, b, mark)}) for a, b, mark in edge_list)

        def marked(self, mark):
            return {kind[:2] for *_, kind in self.edges(data="kind") if kind[2] == mark}

        directed_edges = property(lambda self: self.marked("->"))
        undirected_edges = property(lambda self: self.marked("--"))

    class Derived(nx.DiGraph):
        def __init__(self, directed_ebunch=(), undirected_ebunch=()):
            backwards = [link[::-1] for link in undirected_ebunch]
            super().__init__([*directed_ebunch, *undirected_ebunch, *backwards])

        directed_edges = property(lambda self: self.edges - {e[::-1] for e in self.edges})
        undirected_edges = property(
            lambda self: {e for e in self.edges if e > e[::-1] in self.edges}
        )

    dag = nx.DiGraph(["ac", "bc", "bd"])
    dag.add_node("z")
    for kind in (PDAG, Marked, Derived):
        monkeypatch.setattr("pgmpy.base.PDAG", kind)
        pdag = pk.cpdag(dag)
        assert (type(pdag), set(pdag)) == (kind, set(dag))
        assert pdag.directed_edges == {("a", "c"), ("b", "c")}
        assert list(map(set, pdag.undirected_edges)) == [{"b", "d"}]


@pytest.mark.slow
def test_long_and_wide_graphs():
    chain = nx.path_graph(20_000, nx.DiGraph)
    assert pk.count_equivalent_dags(chain) == 20_000
    assert len(pk.cpdag(chain).undirected_edges) == 19_999
    assert next(pk.equivalent_dags(chain)).number_of_edges() == 19_999
    funnel = nx.DiGraph((parent, 0) for parent in range(1, 20_000))
    assert pk.is_i_equivalent(funnel, funnel)
    with pytest.raises(pk.TooLargeError, match="colliders"):
        pk.immoralities(funnel)


def test_labels_that_cannot_be_sorted():
    a, b, c = object(), object(), object()
    assert pk.is_i_equivalent(nx.DiGraph([(a, b), (b, c)]), nx.DiGraph([(c, b), (b, a)]))
    assert not pk.is_i_equivalent(nx.DiGraph([(a, b), (b, c)]), nx.DiGraph([(b, a), (a, c)]))


def test_bad_input():
    with pytest.raises(pk.InvalidModelError, match="only the first has 'b' and only the second"):
        pk.is_i_equivalent(nx.DiGraph(["ab"]), nx.DiGraph(["ac"]))
    for function in (pk.cpdag, pk.equivalent_dags, pk.count_equivalent_dags, pk.immoralities):
        with pytest.raises(pk.InvalidModelError, match="cycle"):
            function(nx.DiGraph(["ab", "bc", "ca"]))
        with pytest.raises(pk.InvalidModelError, match="undirected"):
            function(nx.Graph(["ab"]))
