import itertools
import pickle

import networkx as nx
import numpy as np
import oracles
import pytest
from hypothesis import given, settings
from oracles import Joint, assert_same_distribution, bare, edge_set, separated, separations, sides
from pgmpy.base import DAG
from pgmpy.factors.discrete import DiscreteFactor, JointProbabilityDistribution
from strategies import graphs, models, randoms, reshuffled, shuffled, three_sets

import pgmkit as pk
from pgmkit.imaps import numeric


def uniform_on(rows, names):
    table = np.zeros((2,) * len(names))
    for row in rows:
        table[tuple(map(int, row))] = 1 / len(rows)
    return DiscreteFactor(list(names), table.shape, table)


XOR = uniform_on(["000", "011", "101", "110"], "abc")
COPIES = uniform_on(["000", "111"], "abc")
# Moussouris (1974): Markov for the four-cycle, yet not a product of its potentials.
MOUSSOURIS = uniform_on(["0000", "1000", "1100", "1110", "0001", "0011", "0111", "1111"], "abcd")

small_models = models(most=4, zeros=(0, 0.3), cards=(2, 2, 2, 3)).filter(
    lambda model: len(model) > 1 and Joint(model).mass()
)
sparse_tables = randoms.map(
    lambda rng: uniform_on({f"{n:04b}" for n in rng.integers(16, size=rng.integers(2, 7))}, "abcd")
)
distributions = small_models | sparse_tables


def random_graph(rng, nodes, directed):
    order = shuffled(rng, nodes)
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(order)
    graph.add_edges_from(e for e in itertools.combinations(order, 2) if rng.random() < 0.7)
    return graph


def without(graph, edge):
    return nx.restricted_view(bare(graph), [], [edge])


def assert_counterexample(check, graph, in_target):
    if not check:
        statement = sides(check.counterexample)
        truths = {"graph": separated(graph, *statement), "target": in_target(*statement)}
        assert [side for side, true in truths.items() if true] == [check.holds_in]
        assert str(check.counterexample) in repr(check)
    assert pickle.loads(pickle.dumps(check)) == check


@given(models(most=5).filter(lambda m: len(m) > 1 and Joint(m).mass()) | sparse_tables, randoms)
def test_is_independent(source, rng):
    joint = Joint(source)
    for _ in range(4):
        statement = three_sets(rng, joint.nodes)
        assert pk.is_independent(source, *statement) == joint.independent(*statement)


@given(graphs(most=5), randoms)
def test_graphs_against_graphs(target, rng):
    nodes, truth = list(target), separations(target)
    for directed in (True, False):
        graph = random_graph(rng, nodes, directed)
        claimed = separations(graph, nodes)
        imap, pmap = pk.check_imap(graph, target), pk.check_pmap(graph, target)
        assert (bool(imap), bool(pmap)) == (claimed <= truth, claimed == truth)
        for check in (imap, pmap):
            assert_counterexample(check, graph, lambda *s: separated(target, *s))
        assert pk.check_pmap(reshuffled(rng, graph), reshuffled(rng, target)) == pmap
        order = shuffled(rng, nodes) if directed else None
        found = pk.minimal_imap(target, order=order, directed=directed)
        assert separations(found, nodes) <= truth
        assert not any(separations(without(found, e), nodes) <= truth for e in found.edges)


@given(distributions, randoms)
def test_graphs_against_distributions(source, rng):
    joint = Joint(source)
    for directed in (True, False):
        graph = random_graph(rng, joint.nodes, directed)
        imap, pmap = pk.check_imap(graph, source), pk.check_pmap(graph, source)
        assert bool(imap) == joint.has_imap(graph)
        same = separations(graph, joint.nodes) == joint.independencies(joint.nodes)
        assert bool(pmap) == (same and bool(imap))
        for check in (imap, pmap):
            assert_counterexample(check, graph, joint.independent)


@pytest.mark.slow
@given(distributions, randoms)
def test_minimal_imaps_of_distributions(source, rng):
    joint = Joint(source)
    order = shuffled(rng, joint.nodes)
    ordered = pk.minimal_imap(source, order=order)
    assert isinstance(ordered, DAG)
    assert all(order.index(a) < order.index(b) for a, b in ordered.edges)
    for found in (ordered, pk.minimal_imap(source), pk.minimal_imap(source, directed=False)):
        assert joint.has_imap(found)
        assert not any(joint.has_imap(without(found, edge)) for edge in found.edges)


@pytest.fixture(scope="module")
def graphical_models():
    """For two to four nodes, directed or not: one graph for each set of separations."""
    return {
        (n, directed): {separations(graph): graph for graph in every(n)}
        for n in (2, 3, 4)
        for directed, every in ((True, oracles.all_dags), (False, oracles.all_graphs))
    }


@pytest.mark.slow
@given(distributions)
def test_a_pmap_is_found_whenever_one_exists(graphical_models, source):
    joint = Joint(source)
    number = joint.nodes.index
    truth = joint.independencies(joint.nodes)
    key = frozenset((number(x), number(y), frozenset(map(number, z))) for x, y, z in truth)
    for directed in (True, False):
        match = graphical_models[len(joint.nodes), directed].get(key)
        exists = match is not None and joint.has_imap(
            nx.relabel_nodes(match, dict(enumerate(joint.nodes)))
        )
        found = pk.find_pmap(source, directed=directed)
        assert (found is not None) == exists
        assert found is None or separations(found, joint.nodes) == truth


def test_pmaps_of_every_graph_on_four_nodes(graphical_models):
    for directed, kind in itertools.product((True, False), repeat=2):
        for truth, target in graphical_models[4, kind].items():
            found = pk.find_pmap(target, directed=directed)
            assert (found is not None) == (truth in graphical_models[4, directed])
            assert found is None or separations(found, range(4)) == truth


def test_sets_are_tested_jointly():
    assert pk.is_independent(XOR, "c", "a")
    assert not pk.is_independent(XOR, "c", {"a", "b"})
    assert pk.find_pmap(XOR) is None
    assert not pk.check_imap(nx.empty_graph("abc", nx.DiGraph), XOR)


def test_rare_events_count():
    joint = DiscreteFactor(["a", "b"], [2, 2], [1 - 1e-9, 0, 0, 1e-9])
    assert not pk.is_independent(joint, "a", "b")
    unrelated = pk.markov_network([(["a", "b"], np.outer([1e100, 1e-100], [1e100, 1e-100]))])
    assert pk.is_independent(unrelated, "a", "b")


def test_two_dependent_coins():
    joint = JointProbabilityDistribution(["a", "b"], [2, 2], [0.45, 0.05, 0.05, 0.45])
    assert list(pk.minimal_imap(joint).edges) == list(pk.find_pmap(joint).edges) == [("a", "b")]
    check = pk.check_imap(nx.empty_graph("ab"), joint)
    assert "P(a=0 | b=1) = 0.1, but P(a=0) = 0.5" in check.reason


def test_the_numbers_overrule_a_needless_edge():
    model = pk.bayesian_network({"a": [0.3, 0.7], "b": [[0.2, 0.8]] * 2}, parents={"b": ["a"]})
    assert pk.is_independent(model, "a", "b")
    assert pk.check_pmap(model, model).holds_in == "target"
    assert not pk.minimal_imap(model).edges


def test_student_network(student):
    moral = pk.moralize(student)
    assert pk.check_imap(moral, student)
    assert not pk.check_pmap(moral, student)
    assert edge_set(pk.minimal_imap(student, directed=False)) == edge_set(moral)
    assert pk.check_pmap(student, student)
    assert pk.is_i_equivalent(pk.find_pmap(student), student)
    sizes = [len(pk.minimal_imap(student, order=o).edges) for o in ("DISGL", "LSGID", "LDSIG")]
    assert sizes == [4, 7, 9]
    assert pk.check_imap(nx.DiGraph(itertools.combinations("LSGID", 2)), student)


def test_four_cycle(four_cycle):
    assert pk.find_pmap(four_cycle) is pk.find_pmap(bare(four_cycle)) is None
    assert edge_set(pk.minimal_imap(four_cycle, directed=False)) == edge_set(four_cycle)
    assert pk.hammersley_clifford(four_cycle, four_cycle)


def test_three_copies_of_one_coin():
    assert len(pk.minimal_imap(COPIES, directed=False).edges) == 2
    result = pk.hammersley_clifford(nx.empty_graph("abc"), COPIES)
    assert result.pairwise_markov
    assert not (result.positive or result.local_markov or result.global_markov or result.factorizes)
    assert Joint(COPIES).mass(result.positive.counterexample) == 0


def test_local_without_global():
    graph, joint = nx.Graph(["ab", "cd"]), uniform_on(["0000", "1111"], "abcd")
    result = pk.hammersley_clifford(graph, joint)
    assert result.local_markov
    assert not result.global_markov


def test_local_without_global_beside_a_chordless_cycle():
    graph = nx.Graph(["ab", "bc", "cd", "da", "ef"])
    check = pk.check_imap(graph, uniform_on(["000000", "111111"], "abcdef"))
    assert not check
    assert separated(graph, *sides(check.counterexample))


def test_global_without_factorising():
    result = pk.hammersley_clifford(nx.cycle_graph("abcd"), MOUSSOURIS)
    assert result.global_markov
    assert not result.factorizes
    assert result.network is None
    assert Joint(MOUSSOURIS).mass(result.factorizes.counterexample) == 0


def test_a_support_that_factorises_under_values_that_do_not():
    table = np.zeros((4,) * 4)
    for a, b, c, d in itertools.product(range(2), repeat=4):
        # Each node holds the bits of its two edges, so two opposite nodes fix all the others.
        table[2 * a + b, 2 * b + c, 2 * c + d, 2 * d + a] = 2 if a + b + c + d == 4 else 1
    joint = DiscreteFactor(list("abcd"), table.shape, table)
    result = pk.hammersley_clifford(nx.cycle_graph("abcd"), joint)
    assert result.global_markov
    assert "off by" in result.factorizes.reason


@settings(max_examples=40)
@given(models(most=5, cards=(2, 3)).filter(lambda m: len(m) > 1 and Joint(m).mass()), randoms)
def test_potentials_are_recovered_from_the_joint_table(model, rng):
    joint = Joint(model)
    values = [float(p) for p in joint.marginal(joint.nodes).values()]
    table = DiscreteFactor(
        joint.nodes, [len(s) for s in joint.states.values()], values, joint.states
    )
    graph = nx.moral_graph(bare(model)) if model.is_directed() else bare(model)
    result = pk.hammersley_clifford(graph, table)
    assert result.pairwise_markov and result.local_markov and result.global_markov
    assert bool(result.positive) == all(values)
    assert result.network.check_model()
    assert edge_set(result.network) == edge_set(graph)
    assert_same_distribution(result.network, model)
    if graph.edges and all(values):
        broken = pk.hammersley_clifford(without(graph, shuffled(rng, graph.edges)[0]), table)
        assert not (broken.pairwise_markov or broken.factorizes or broken.network)


def test_limits_and_bad_input(student):
    chain = pk.markov_network([((i, i + 1), [[2, 1], [1, 2]]) for i in range(40)])
    assert pk.check_imap(chain, chain)
    for enumerate_all in (lambda: pk.check_pmap(chain, chain), lambda: pk.find_pmap(chain)):
        with pytest.raises(pk.TooLargeError, match="max_cells"):
            enumerate_all()
    with pytest.raises(pk.TooLargeError, match="max_memory"):
        pk.is_independent(chain, range(0, 41, 2), range(1, 41, 2))
    with pytest.raises(pk.InvalidModelError, match="only the target has"):
        pk.check_imap(nx.Graph(["DI"]), student)
    with pytest.raises(pk.InvalidModelError, match="no tables"):
        pk.is_independent(bare(student), "D", "I")
    with pytest.raises(pk.InvalidModelError, match="conditional"):
        pk.is_independent(student.get_cpds("G"), "D", "I")
    with pytest.raises(pk.InvalidDataError, match="misses"):
        pk.minimal_imap(student, order=["D"])


def test_alarm(data):
    alarm = pk.load(data / "bnlearn" / "alarm.bif.gz")
    assert not pk.is_independent(alarm, "HISTORY", "CVP")
    assert pk.is_independent(alarm, "HISTORY", "CVP", "LVFAILURE")
    assert pk.check_imap(pk.moralize(alarm), alarm)
    assert set(pk.minimal_imap(alarm).edges) <= set(alarm.edges)
    for edge in alarm.edges:
        assert not pk.check_imap(without(alarm, edge), alarm)
    assert pk.check_imap(pk.minimal_imap(alarm, directed=False), alarm)


@given(models(most=6, cards=(2,)).filter(lambda m: len(m) > 2 and Joint(m).mass()), randoms)
def test_shortcuts_round_a_large_marginal_change_no_answer(model, rng):
    joint = Joint(model)
    x, y, *rest = shuffled(rng, joint.nodes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numeric, "_FEW_CELLS", 4)
        for known in (rest, rest[1:]):
            assert pk.is_independent(model, x, y, known) == joint.independent([x], [y], known)


@pytest.mark.parametrize(
    "middle", [[[2, 1], [1, 2]], [[1, 2], [3, 6]]], ids=["needed", "a product"]
)
def test_two_hubs_are_tested_without_the_table_of_their_blankets(middle):
    spokes = [((hub, f"{hub}{i}"), [[3, 1], [1, 2]]) for hub in "ab" for i in range(30)]
    model = pk.markov_network([(("a", "b"), middle), *spokes])
    graph = pk.minimal_imap(model, directed=False, max_memory=1e7)
    assert (graph.has_edge("a", "b"), len(graph.edges) - 60) == (middle[0][0] == 2,) * 2


def test_every_check_of_a_distribution_obeys_max_memory(four_cycle):
    path = nx.path_graph("ABCD")
    for check in (pk.check_imap, pk.check_pmap, pk.hammersley_clifford):
        with pytest.raises(pk.TooLargeError, match="max_memory"):
            check(path, four_cycle, max_memory=10)
    for build in (pk.minimal_imap, pk.find_pmap):
        with pytest.raises(pk.TooLargeError, match="max_memory"):
            build(four_cycle, max_memory=10, max_cells=1e6)


def test_states_cannot_be_given(student):
    with pytest.raises(pk.InvalidDataError, match="not their states"):
        pk.is_independent(student, "D", "I", given={"G": 0})


def test_a_tiny_probability_is_not_taken_for_a_zero():
    path = nx.path_graph("abcde")
    edges = [(edge, [[1, 1e-120], [1e-120, 1]]) for edge in path.edges]
    model = pk.markov_network([*edges, (list("ace"), np.ones((2, 2, 2)))])
    result = pk.hammersley_clifford(path, model)
    assert result
    assert_same_distribution(result.network, model)
