"""Reasoning from assertions, against the rules applied to whole sets by brute force."""

import itertools
import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import (
    Joint,
    all_dags,
    all_graphs,
    apply_rule,
    bare,
    both_ways,
    brute_closure,
    edge_set,
    frozen,
    pair_statements,
    separated,
    separations,
    sides,
)
from pgmpy.factors.discrete import DiscreteFactor
from pgmpy.independencies import IndependenceAssertion, Independencies
from strategies import NAMES, graphs, models, randoms, shuffled, three_sets

import pgmkit as pk

MISCONCEPTION = [("A", "C", ["B", "D"]), ("B", "D", ["A", "C"])]
XOR = DiscreteFactor(list("abc"), [2, 2, 2], np.array([1, 0, 0, 1, 0, 1, 1, 0]) / 4)
COPIES = DiscreteFactor(list("abc"), [2, 2, 2], np.array([1, 0, 0, 0, 0, 0, 0, 1]) / 2)


def all_statements(nodes):
    for roles in itertools.product("xyz-", repeat=len(nodes)):
        x, y, z = ([n for n, r in zip(nodes, roles, strict=True) if r == s] for s in "xyz")
        if x and y:
            yield frozen((x, y, z))


def confirm(result, premises, claim, positive=False):
    """Replay a derivation, or test a refutation."""
    assert frozen(sides(result.claim)) == frozen(claim)
    if result:
        stated, proved = set().union(*map(both_ways, premises)), set()
        for assertion, rule, sources in result.derivation:
            assert all(sides(source) in proved for source in sources)
            assert positive or rule != "intersection"
            turns = itertools.product(*(both_ways(sides(source)) for source in sources))
            allowed = stated
            if rule != "premise":
                allowed = set().union(*(apply_rule(rule, *turn) for turn in turns))
            assert both_ways(sides(assertion)) & allowed
            proved |= both_ways(sides(assertion))
        assert sides(result.derivation[-1].assertion) == frozen(claim)
        assert len(repr(result).splitlines()) == 1 + len(result.derivation)
    elif isinstance(result.refutation, nx.Graph):
        assert all(separated(result.refutation, *premise) for premise in premises)
        assert not separated(result.refutation, *claim)
    elif result.refutation is not None:
        joint = Joint(result.refutation)
        assert all(joint.independent(*premise) for premise in premises)
        assert not joint.independent(*claim)
        assert result.refutation.values.sum() == pytest.approx(1)
        assert not positive or result.refutation.values.all()


def ask(premises, claim, positive=False):
    result = pk.entails(premises, *map(list, claim), positive=positive)
    confirm(result, premises, claim, positive)
    return result


def spelt(text):
    """The text "a bc d, a b" is (a ⟂ b, c | d) and (a ⟂ b)."""
    return [[*map(list, part.split()), []][:3] for part in text.split(",")]


def listed(*arguments, **options):
    return [sides(a) for a in pk.independencies(*arguments, **options).get_assertions()]


@st.composite
def problems(draw, most=5):
    rng = draw(randoms)
    nodes = shuffled(rng, NAMES)[: rng.integers(3, most + 1)]
    return nodes, [three_sets(rng, nodes) for _ in range(rng.integers(1, 8))], draw(st.booleans())


def assert_local_gives_the_separations(dag, statements):
    premises = listed(dag)
    for x, y, z in statements:
        result = ask(premises, ([x], [y], z))
        assert result.status == ("derived" if nx.is_d_separator(dag, x, y, set(z)) else "refuted")


@pytest.mark.slow
def test_local_assertions_of_every_dag_on_four_nodes():
    for dag in all_dags(4):
        assert_local_gives_the_separations(dag, pair_statements(range(4)))


@pytest.mark.slow
@settings(max_examples=30)
@given(graphs(directed=True, least=5, most=8), randoms)
def test_local_assertions_of_larger_dags(dag, rng):
    dag = nx.convert_node_labels_to_integers(dag)
    premises = listed(dag)
    statements = shuffled(rng, pair_statements(list(dag)))
    true = [s for s in statements if nx.is_d_separator(dag, s[0], s[1], set(s[2]))]
    assert_local_gives_the_separations(dag, statements[:10] + true[:10])
    # All of them at once: each separation is entailed, and the graph has all that is entailed.
    assert pk.check_imap([([x], [y], z) for x, y, z in true], premises)
    assert all(separated(dag, *premise) for premise in premises)


@given(problems(), randoms)
def test_entails_is_the_closure_of_the_rules(problem, rng):
    nodes, premises, positive = problem
    truth, claims = brute_closure(premises, positive), shuffled(rng, all_statements(nodes))
    for claim in claims[:4] + [claim for claim in claims if claim in truth][:10]:
        assert bool(ask(premises, claim, positive)) == (claim in truth)


def test_what_pgmpy_gets_wrong():
    contraction = Independencies(["X", "W", ["Y", "Z"]], ["X", "Y", "Z"])
    assert repr(pk.entails(contraction, "X", ["Y", "W"], "Z")).splitlines() == [
        "Yes: (X ⟂ W, Y | Z) follows.",
        "1. (X ⟂ Y | Z)     premise",
        "2. (X ⟂ W | Y, Z)  premise",
        "3. (X ⟂ W, Y | Z)  contraction of 1 and 2",
    ]
    assert ask(spelt("X W YZQ, X Y Z"), *spelt("X YW Z")).status == "refuted"


@pytest.mark.parametrize(
    ("premises", "claim", "kind", "if_positive"),
    [
        ("a b", "a b c", nx.DiGraph, "refuted"),
        ("a c bd, b d ac", "a c b", nx.Graph, "refuted"),
        ("a b, a c", "a bc", DiscreteFactor, "refuted"),  # composition
        ("a b c, a c b", "a bc", DiscreteFactor, "derived"),  # intersection
        ("a b, a b c, a c d, b c d", "a c", nx.DiGraph, "refuted"),
    ],
)
def test_rules_that_do_not_hold(premises, claim, kind, if_positive):
    result = ask(spelt(premises), *spelt(claim))
    assert (bool(result), result.status) == (False, "refuted")
    assert isinstance(result.refutation, kind)
    assert ask(spelt(premises), *spelt(claim), positive=True).status == if_positive


@pytest.mark.parametrize("positive", [False, True])
def test_a_true_claim_that_the_rules_miss(positive):
    """The premises' four mutual informations sum to the same as these four, so those are zero."""
    for claim in spelt("c d ab, a b c, a b d, c d"):
        result = ask(spelt("a b cd, c d a, c d b, a b"), claim, positive)
        assert (bool(result), result.status, result.refutation) == (False, "not derivable", None)
        assert "may still follow" in repr(result)


def test_the_search_stops_at_max_steps():
    premises, claim = spelt("a b c, a c b"), ("a", "b")
    assert pk.entails(premises, *claim, max_steps=0).status == "not derivable"


def test_results_repeat_and_pickle():
    premises = listed(nx.DiGraph(["ab", "bc", "cd", "de", "fe"]))
    for claim in spelt("a ef c, a f e, a d f"):
        result = ask(premises, claim)
        assert repr(pk.entails(premises[::-1], *claim)) == repr(result)
        copy = pickle.loads(pickle.dumps(result))
        assert isinstance(copy, pk.Entailment)
        assert copy == result
        confirm(copy, premises, claim)


def test_ways_to_write_assertions():
    assert pk.entails(IndependenceAssertion("x", ["y", "z"]), "z", "x", None)
    assert pk.entails(iter([(0, (1, 2), None)]), 0, 1, iter([2]))
    assert pk.entails([([(0, 1)], {(1, 1), 0}, ())], (0, 1), (1, 1), 0)
    grid = nx.grid_2d_graph(1, 3)
    assert pk.check_pmap(grid, [((0, 0), (0, 2), (0, 1))])
    assert pk.check_imap([((0, 0), (0, 2), (0, 1))], grid)
    assert "No premise mentions 'BD'" in repr(pk.entails(MISCONCEPTION, "A", "C", "BD"))
    assert pk.entails([], "a", "b").status == "refuted"


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: pk.entails(nx.path_graph(3), 0, 2), pk.InvalidModelError, "pk.independencies"),
        (lambda: pk.entails(("a", "b", "c"), "a", "b"), pk.InvalidModelError, "not 'a'"),
        (lambda: pk.check_imap([("a", "b")], XOR), pk.InvalidModelError, "edges as nx.DiGraph"),
        (lambda: pk.entails([("a", "b", "a")], "a", "b"), pk.InvalidDataError, "In the .*overlap"),
        (lambda: pk.entails([("a", [], ())], "a", "b"), pk.InvalidDataError, "at least one"),
        (lambda: pk.entails([], "a", "a"), pk.InvalidDataError, "overlap"),
        (lambda: pk.entails([], "a", "b", {"c": 1}), pk.InvalidDataError, "not their states"),
        (lambda: pk.entails([], "a", [["b"]]), pk.InvalidDataError, "cannot name"),
        (lambda: pk.entails([], "a", "b", positive="no"), pk.InvalidDataError, "True or False"),
        (lambda: pk.check_imap([("a", "z", ())], XOR), pk.UnknownVariableError, "'z'"),
        (lambda: pk.check_imap(nx.Graph(["AB"]), MISCONCEPTION), pk.UnknownVariableError, "'C'"),
        (lambda: pk.check_pmap(MISCONCEPTION, XOR), pk.InvalidModelError, "only as its target"),
        (lambda: pk.find_pmap(XOR, positive=True), pk.InvalidDataError, "positive applies"),
        (lambda: pk.find_pmap(XOR, variables="d"), pk.InvalidDataError, "variables applies"),
        (lambda: pk.minimal_imap(MISCONCEPTION, order="ABC"), pk.InvalidDataError, "misses 'D'"),
        (lambda: pk.independencies(XOR), pk.InvalidModelError, "'distribution'"),
        (lambda: pk.independencies(nx.Graph(), "distribution"), pk.InvalidModelError, "no tables"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_limits():
    def chain(size):
        return [(n, range(n - 1), n - 1) for n in range(2, size)]

    assert pk.entails(chain(16), 0, 15, 7)
    for size in (17, 300):
        with pytest.raises(pk.TooLargeError, match=f"{size} variables.*max_cells"):
            pk.entails(chain(size), 0, 15, 7)
    with pytest.raises(pk.TooLargeError, match="max_cells"):
        pk.find_pmap(chain(4), max_cells=23)
    assert pk.find_pmap(chain(4), max_cells=24) is not None
    coins = pk.markov_network([([n], [1, 2]) for n in range(30)])
    assert pk.check_imap(chain(30), coins)
    with pytest.raises(pk.TooLargeError, match="max_cells"):
        pk.independencies(coins, "distribution")


def test_two_assertions_give_no_dag_and_the_four_cycle(four_cycle):
    assert pk.find_pmap(MISCONCEPTION) is None
    assert edge_set(pk.find_pmap(MISCONCEPTION, directed=False)) == edge_set(nx.cycle_graph("ABCD"))
    numbered = [(0, 2, [1, 3]), (1, 3, [0, 2])]
    assert not any(pk.check_pmap(dag, numbered) for dag in all_dags(4))
    assert pk.check_imap(MISCONCEPTION, four_cycle)
    assert len(pk.minimal_imap(MISCONCEPTION).edges) == 5


def has_imap(truth, graph):
    pairs = separations(graph)
    return all(
        (x, y, z) in truth
        for x, y, z in all_statements(list(graph))
        if all((a, b, z) in pairs or (b, a, z) in pairs for a in x for b in y)
    )


@given(problems(), randoms)
def test_graphs_against_assertions(problem, rng):
    nodes, premises, positive = problem
    truth, order = brute_closure(premises, positive), shuffled(rng, nodes)
    for graph in (
        pk.minimal_imap(premises, order=order, positive=positive),
        pk.minimal_imap(premises, directed=False, variables=nodes, positive=positive),
    ):
        thinner = [nx.restricted_view(bare(graph), [], [edge]) for edge in graph.edges]
        assert has_imap(truth, graph)
        assert pk.check_imap(graph, premises, positive=positive)
        for other in thinner:
            assert not has_imap(truth, other)
            check = pk.check_imap(other, premises, positive=positive)
            assert check.holds_in == "graph"
            assert separated(other, *sides(check.counterexample))
            assert sides(check.counterexample) not in truth
        check = pk.check_pmap(graph, premises, positive=positive)
        assert bool(check) == all(separated(graph, *statement) for statement in truth)
        if not check:
            assert sides(check.counterexample) in truth
            assert not separated(graph, *sides(check.counterexample))


@pytest.mark.slow
def test_find_pmap_finds_one_whenever_there_is_one():
    rng, nodes = np.random.default_rng(0), [0, 1, 2, 3]
    kinds = {True: all_dags(4), False: all_graphs(4)}
    kinds = {directed: set(map(separations, every)) for directed, every in kinds.items()}
    for _ in range(300):
        premises = [three_sets(rng, nodes) for _ in range(rng.integers(5))]
        truth = brute_closure(premises, False)
        pairs = frozenset(
            s for s in pair_statements(nodes) if frozen((s[:1], s[1:2], s[2])) in truth
        )
        for directed, possible in kinds.items():
            found = pk.find_pmap(premises, directed=directed, variables=nodes)
            assert (found is not None) == (pairs in possible)
            assert found is None or separations(found, nodes) == pairs


@settings(max_examples=20)
@given(randoms)
def test_a_graph_with_a_chordless_cycle_needs_every_separation(rng):
    graph = nx.gnp_random_graph(6, 0.3, seed=int(rng.integers(2**30)))
    graph.update(nx.cycle_graph(4))
    graph.remove_edges_from([(0, 2), (1, 3)])
    needed = [([x], [y], sorted(z)) for x, y, z in separations(graph)]
    premises = [*listed(graph), *(own for own in sorted(needed) if rng.random() < 0.1)]
    expected = pk.check_imap(needed, premises)
    assert bool(pk.check_imap(graph, premises)) == bool(expected)
    assert pk.check_imap(graph, needed)


def test_local_assertions_of_an_undirected_graph_need_positivity():
    path = nx.path_graph(5)
    assert pk.check_pmap(path, listed(path), positive=True)
    check = pk.check_imap(path, listed(path))
    assert ask(listed(path), sides(check.counterexample)).status == "refuted"
    assert pk.check_pmap(path, listed(path, "global"))


small_models = models(most=4, zeros=(0, 0.4), cards=(1, 2, 2, 2, 3)).filter(
    lambda model: len(model) > 1 and Joint(model).mass()
)
sparse_tables = randoms.map(
    lambda rng: DiscreteFactor(
        list("abcd"), [2] * 4, np.bincount(rng.integers(16, size=rng.integers(2, 5)), minlength=16)
    )
)


@pytest.mark.slow
@given(small_models | sparse_tables | st.sampled_from([XOR, COPIES]), randoms)
def test_assertions_and_numbers(source, rng):
    joint = Joint(source)
    truth = {s for s in all_statements(joint.nodes) if joint.independent(*s)}
    found = listed(source, "distribution")
    largest = {
        (x, y, z)
        for x, y, z in truth
        if len(x) == 1 and not any((a, c) == (x, z) and y < b for a, b, c in truth)
    }
    assert (set(found), len(found)) == (largest, len(largest))
    assert brute_closure(found, False) == truth
    assert listed(source, "distribution", max_given=0) == [s for s in found if not s[2]]
    assert pk.check_imap(found, source)
    claim = frozen(three_sets(rng, joint.nodes))
    check = pk.check_imap([*found, [*map(list, claim)]], source)
    assert bool(check) == (claim in truth)
    assert check or (sides(check.counterexample), check.holds_in) == (claim, "assertions")


def test_a_counterexample_in_numbers(student):
    assert repr(pk.check_imap([("a", "b", ()), ("c", ["a", "b"], ())], XOR)) == (
        "No: (c ⟂ a, b) is asserted, but in the target P(c=1 | a=0, b=0) = 0, but P(c=1) = 0.5."
    )
    assert pk.independencies(student, "distribution") == pk.independencies(student, "global")


@given(graphs(most=6))
def test_blanket_assertions(graph):
    moral = nx.moral_graph(graph) if graph.is_directed() else graph
    expected = {frozen(([n], set(graph) - {n, *moral[n]}, moral[n])) for n in graph}
    found = listed(graph, "blanket")
    assert set(found) == {statement for statement in expected if statement[1]}
    assert all(separated(graph, *statement) for statement in found)


@pytest.mark.slow
def test_published_networks(data):
    asia, sachs, alarm = (
        pk.load(data / "bnlearn" / f"{name}.bif.gz") for name in ("asia", "sachs", "alarm")
    )
    assert pk.is_i_equivalent(pk.find_pmap(pk.independencies(sachs)), sachs)
    for kind in ("local", "blanket"):
        assert pk.check_imap(pk.independencies(alarm, kind), alarm)
    # "either" is a function of its parents, so the numbers have more than the graph shows.
    numbers = pk.independencies(asia, "distribution")
    assert pk.check_imap(asia, numbers)
    assert pk.check_pmap(asia, numbers).holds_in == "target"
    assert pk.entails(numbers, "xray", "either", ["tub", "lung"])
