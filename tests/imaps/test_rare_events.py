"""A dependence counts however rare the event that shows it, even past the range of a float."""

import itertools
import re

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from pgmpy.factors.discrete import DiscreteFactor
from strategies import randoms

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FLAT, COUPLED, PRODUCT = [[1, 1], [1, 1]], [[9, 1], [1, 9]], [[3, 1], [21, 7]]


def with_rare_z(rare_slice, factors=310):
    table = np.stack([FLAT, rare_slice], axis=-1)
    return pk.markov_network([(["x", "y", "z"], table), *[(["z"], [10, 1])] * factors])


@pytest.mark.slow
@pytest.mark.parametrize("factors", [200, 299, 310, 330, 5000])
def test_a_dependence_given_a_rare_state(factors):
    assert not pk.is_independent(with_rare_z(COUPLED, factors), "x", "y", "z")
    assert pk.is_independent(with_rare_z(PRODUCT, factors), "x", "y", "z")
    assert pk.is_independent(with_rare_z(COUPLED, factors), "x", "y")


def test_graphs_are_held_to_it():
    model, triangle = with_rare_z(COUPLED, 400), nx.complete_graph("xyz")
    for kind in (nx.Graph, nx.DiGraph):
        assert not pk.check_imap(nx.empty_graph("xyz", kind), model)
    reason = pk.check_imap(nx.Graph(["xz", "yz"]), model).reason
    assert re.search(r"z=1\) = 0\.[19], but P\(x=. \| z=1\) = 0\.5$", reason)
    assert len(pk.minimal_imap(model, order="zxy").in_edges("y")) == 2
    assert nx.utils.graphs_equal(pk.minimal_imap(model, directed=False), triangle)
    assert not pk.check_pmap(nx.empty_graph("xyz"), model)
    result = pk.hammersley_clifford(nx.Graph(["xz", "yz"]), model)
    assert result.positive
    assert not any([result.pairwise_markov, result.local_markov, result.factorizes])


def test_a_rare_state_on_one_side_is_shown_with_its_probability():
    model = pk.markov_network([(["x", "y"], [[1, 1], [1, 3]]), *[(["x"], [10, 1])] * 400])
    reason = pk.check_imap(nx.empty_graph("xy"), model).reason
    assert reason.endswith("P(x=1 | y=0) = 1e-400, but P(x=1) = 2e-400")


def test_a_state_that_a_chain_makes_rare():
    tables = {0: [1, 1e-100], **{node: [[1, 0], [1, 1e-100]] for node in range(1, 6)}}
    tables |= {"x": [0.5, 0.5], "y": [[[0.5, 0.5]] * 2, [[0.9, 0.1], [0.1, 0.9]]]}
    parents = {node: [node - 1] for node in range(1, 6)} | {"y": [5, "x"]}
    model = pk.bayesian_network(tables, parents=parents)
    assert not pk.is_independent(model, "x", "y", 5)
    assert ("x", "y") in pk.minimal_imap(model).edges


def test_a_joint_table_with_tiny_entries():
    table = np.stack([FLAT, np.array(COUPLED) * 1e-305], axis=-1)
    assert not pk.is_independent(DiscreteFactor(list("xyz"), table.shape, table), "x", "y", "z")


def test_a_marginal_of_many_cells():
    sides = np.arange(1.0, 21)
    for bump, holds in ((0, True), (1e-6, False)):
        table = np.stack([np.outer(sides, sides)] * 2 + [np.zeros((20, 20))], axis=-1)
        table[3, 4, 1] *= 1 + bump
        model = pk.markov_network([(["x", "y", "z"], table), *[(["z"], [1, 1e-200, 1])] * 3])
        assert pk.is_independent(model, "x", "y", "z") == holds


def test_a_conditioning_set_too_large_to_list():
    others = [(["x", node], FLAT) for node in range(20)]
    model = pk.markov_network([*[(["x", "y"], [[1, 1], [1e-200, 2e-200]])] * 2, *others])
    assert not pk.is_independent(model, "x", "y", range(20))


@pytest.mark.parametrize("rare_slice", [PRODUCT, [[3, 0], [21, 0]]])
def test_recovered_potentials_keep_the_rare_states(rare_slice):
    model = with_rare_z(rare_slice, 900)
    result = pk.hammersley_clifford(nx.Graph(["xz", "yz"]), model)
    assert result.factorizes
    found = pk.CliqueTreeInference(result.network).log_probability({"x": 1, "y": 0, "z": 1})
    assert found == pytest.approx(np.log(21 / 4) - 900 * np.log(10), abs=1e-7)


@pytest.mark.slow
@given(randoms)
def test_against_exact_integers(rng):
    """Slices of a table are products or not, under unary factors that span 2,700 decades."""
    table = np.stack([np.outer(*rng.integers(0, 4, (2, 3))) for _ in range(3)], axis=-1)
    table[tuple(rng.integers(3, size=3))] += 1
    scales = [(axis, 2.0 ** -rng.choice([0, 1000], 3)) for axis in rng.integers(3, size=9).tolist()]
    model = pk.markov_network([([0, 1, 2], table), *(([axis], own) for axis, own in scales)])
    exact = table.astype(object)
    for cell, (axis, own) in itertools.product(np.ndindex(3, 3, 3), scales):
        exact[cell] *= int(own[cell[axis]] * 2.0**1000)  # a common factor changes nothing
    for x, y, z in itertools.permutations(range(3)):
        for given_z, joint in (([z], exact), ([], exact.sum(z, keepdims=True))):
            left = joint * joint.sum((x, y), keepdims=True)
            right = joint.sum(x, keepdims=True) * joint.sum(y, keepdims=True)
            holds = (abs(left - right) * 10**9 <= np.maximum(left, right)).all()
            assert pk.is_independent(model, x, y, given_z) == holds


def test_enumerating_and_fitting_keep_to_max_memory():
    table = np.ones([2] * 12)
    table[(0,) * 2] = 0
    joint = DiscreteFactor(list(range(12)), table.shape, table)
    with pytest.raises(pk.TooLargeError, match="P-map needs"):
        pk.find_pmap(joint, max_memory=1e6)
    with pytest.raises(pk.TooLargeError, match="Recovering potentials needs"):
        pk.hammersley_clifford(nx.path_graph(12), joint, max_memory=1e6)
