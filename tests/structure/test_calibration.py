"""Messages, beliefs and the ordering of a clique tree, against their definitions."""

import itertools
import math
import pickle
import tracemalloc
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from oracles import Joint, assert_same_distribution, entry, log
from strategies import graphs, models, randoms, shuffled, some_evidence

import pgmkit as pk


def cells(factor):
    """Each joint state of a factor, by name, with its value."""
    for states in itertools.product(*(factor.state_names[node] for node in factor.variables)):
        named = dict(zip(factor.variables, states, strict=True))
        yield named, entry(factor, named)


def close_to(exact):
    return pytest.approx(float(exact), rel=1e-10, abs=0)


def some_tree(model, rng):
    order = shuffled(rng, model.nodes) if rng.random() < 0.5 else None
    return pk.clique_tree(model, elimination_order=order)


def forest_of(tree):
    forest = nx.empty_graph(len(tree.cliques))
    forest.add_edges_from(tree.edges)
    return forest


@given(models(), randoms)
def test_potentials_and_beliefs_match_the_joint_table(model, rng):
    joint, tree = Joint(model), some_tree(model, rng)
    evidence, _ = some_evidence(rng, joint)
    found = tree.calibrate(evidence, root=rng.integers(len(tree.cliques)))
    rows = list(joint.rows(evidence))
    for named, weight in joint.rows():
        product = math.prod(entry(potential, named) for potential in found.potentials)
        assert product == close_to(weight if (named, weight) in rows else 0)
    for scopes, factors in (
        (tree.cliques, found.beliefs),
        (tree.separators, found.separator_beliefs),
    ):
        assert [set(factor.variables) for factor in factors] == list(scopes)
        for named, value in itertools.chain(*map(cells, factors)):
            assert value == close_to(sum(w for row, w in rows if named.items() <= row.items()))
    assert found.log_partition == pytest.approx(log(joint.mass(evidence)), abs=1e-10)


@given(models(most=6, cards=(1, 2, 2)), randoms)
def test_a_message_sums_the_potentials_behind_it_and_waits_for_them(model, rng):
    joint, tree = Joint(model), some_tree(model, rng)
    root, forest = rng.integers(len(tree.cliques)), forest_of(tree)
    found = tree.calibrate(some_evidence(rng, joint)[0], root=root)
    sent = [(message.sender, message.receiver) for message in found.messages]
    assert sorted(sent) == sorted(forest.to_directed().edges)
    for at, (sender, receiver, factor) in enumerate(found.messages):
        assert {(other, sender) for other in forest[sender] if other != receiver} <= set(sent[:at])
        assert sender != root or at >= len(tree.edges)
        assert set(factor.variables) == tree.cliques[sender] & tree.cliques[receiver]
        cut = nx.restricted_view(forest, [receiver], [])
        behind = nx.node_connected_component(cut, sender)
        summed = list(set().union(*(tree.cliques[c] for c in behind)) - tree.cliques[receiver])
        for named, value in cells(factor):
            total = Fraction(0)
            for states in itertools.product(*(joint.states[node] for node in summed)):
                row = named | dict(zip(summed, states, strict=True))
                total += math.prod(Fraction(entry(found.potentials[c], row)) for c in behind)
            assert value == close_to(total)


def test_the_four_cycle_prints_as_a_worked_example(four_cycle):
    tree = pk.clique_tree(four_cycle, elimination_order="CDBA")
    calibration = pickle.loads(pickle.dumps(tree.calibrate()))
    lines = [" ".join(line.split()) for line in repr(calibration).splitlines()]
    start = lines.index("Message 1, from clique 1 to 0: potential 1, summed over C")
    assert lines[start + 1 : start + 3] == ["B=0, D=0 200", "B=0, D=1 10,001"]
    assert "Belief of clique 0: potential 0 * message 1" in lines
    assert "A=0, B=1, D=0 5,000,500" in lines
    assert lines[-1] == "Each belief sums to 7,201,840."
    assert calibration.separator_beliefs[0].values.tolist() == [
        [600_200, 1_300_130],
        [5_100_510, 201_000],
    ]


def test_a_large_calibration_prints_in_part_and_a_forest_says_so():
    chain = pk.markov_network([((i, i + 1), np.full((5, 5), 0.2)) for i in range(30)])
    text = repr(pk.clique_tree(chain).calibrate())
    assert "... 9 more" in text and "... and more" in text and "other trees" not in text
    apart = pk.clique_tree(pk.markov_network([(["a"], [1, 2]), (["b"], [3, 4])])).calibrate()
    assert [belief.values.tolist() for belief in apart.beliefs] == [[7, 14], [9, 12]]
    assert "potential 1 * the other trees' masses" in repr(apart)


def test_a_root_may_be_named_by_nodes_and_a_number_is_a_position():
    tree = pk.clique_tree(pk.markov_network([((i, i + 1), np.ones((2, 2))) for i in range(3)]))
    assert tree.cliques == ({0, 1}, {1, 2}, {2, 3})
    for root, position in ((None, 0), (2, 2), ({2}, 1), ({2, 3}, 2), (tree.cliques[1], 1)):
        assert tree.calibrate(root=root).messages[2].sender == position
        assert tree.ordering(root)["clique"].iloc[0] == position


@given(models(zeros=(0,)) | graphs(), randoms)
def test_the_ordering_is_what_conversion_does_from_every_root(source, rng):
    tree = some_tree(source, rng)
    for root in [None, *range(len(tree.cliques))]:
        steps, network = tree.ordering(root), pk.to_bayesian_network(tree, root=root)
        cliques, earlier = list(dict.fromkeys(steps["clique"])), set()
        assert cliques[0] == (root or 0) and sorted(cliques) == list(range(len(tree.cliques)))
        assert root is None or list(network) == list(steps.index)
        for node, clique, parents in steps.itertuples():
            assert clique == next(at for at in cliques if node in tree.cliques[at])
            assert set(parents) == tree.cliques[clique] & earlier == set(network.get_parents(node))
            earlier.add(node)
        assert earlier == set(source) and not pk.immoralities(network)
        if network.cpds:
            assert_same_distribution(network, source)


def test_the_ordering_of_six_nodes():
    graph = nx.compose_all(map(nx.complete_graph, ["ABC", "BCE", "BDE", "CEF"]))
    steps = pk.clique_tree(graph, elimination_order="FDEBCA").ordering()
    parents = [(node, "".join(own)) for node, own in steps["parents"].items()]
    assert parents == [("A", ""), ("C", "A"), ("B", "AC"), ("E", "CB"), ("D", "BE"), ("F", "CE")]
    network = pk.to_bayesian_network(graph, root={"F"})
    assert set(list(network)[:3]) == set("CEF") and set(network.get_parents("A")) == set("BC")


def test_bad_input(student, four_cycle):
    tree = pk.clique_tree(student)
    for root in (3, -1, 0.5, {"L", "S"}):
        for call in (tree.calibrate, tree.ordering):
            with pytest.raises(pk.InvalidDataError, match="position, below 3, or a set of nodes"):
                call(root=root)
    with pytest.raises(pk.UnknownVariableError, match="'Z'"):
        tree.calibrate(root={"Z"})
    with pytest.raises(pk.UnknownStateError, match="not a state of 'L'"):
        tree.calibrate({"L": 2})
    with pytest.raises(pk.InvalidModelError, match="no tables"):
        pk.clique_tree(nx.path_graph(3)).calibrate()
    with pytest.raises(pk.InvalidDataError, match="order or root"):
        pk.to_bayesian_network(four_cycle, order="ABCD", root=0)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_numbers_beyond_floats_are_left_to_the_engine(scale):
    chain = pk.markov_network([((i, i + 1), np.full((2, 2), scale)) for i in range(5)])
    tree = pk.clique_tree(chain)
    with pytest.raises(pk.InvalidModelError, match="CliqueTreeInference"):
        tree.calibrate()
    assert pk.CliqueTreeInference(tree).log_partition() == pytest.approx(
        5 * np.log(scale) + 6 * np.log(2)
    )


def test_it_keeps_within_max_memory_or_is_refused():
    chain = pk.markov_network([(range(i, i + 15), np.ones([2] * 15)) for i in range(6)])
    tree = pk.clique_tree(chain)
    limit = 56 * tree.table_size
    with pytest.raises(pk.TooLargeError, match="max_memory"):
        tree.calibrate(max_memory=limit - 1)
    tracemalloc.start()
    tree.calibrate(max_memory=limit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert limit / 2 < peak < limit


@pytest.mark.slow
@pytest.mark.parametrize("name", ["alarm", "hailfinder", "win95pts"])
def test_public_networks_agree_with_the_engine(data, name):
    network = pk.load(data / "bnlearn" / f"{name}.bif.gz")
    engine = pk.CliqueTreeInference(network)
    evidence = engine.sample(1, seed=0).iloc[0, ::5].to_dict()
    found, marginals = pk.clique_tree(network).calibrate(evidence), engine.marginals(evidence)
    assert found.log_partition == pytest.approx(engine.log_probability(evidence))
    for belief in found.beliefs:
        first = belief.values.reshape(len(belief.values), -1).sum(axis=1)
        assert first / np.exp(found.log_partition) == pytest.approx(marginals[belief.variables[0]])
