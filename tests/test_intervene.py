"""Interventions against the truncated product: each forced node's CPD is struck from the joint."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from oracles import Joint, entry
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DynamicBayesianNetwork
from strategies import bayesian_networks, randoms, shuffled, some_evidence

import pgmkit as pk


@given(bayesian_networks(), randoms)
def test_against_the_truncated_product(network, rng):
    joint, edges = Joint(network), set(network.edges)
    forced, chances = {}, {}
    for node in shuffled(rng, joint.nodes)[: rng.integers(4)]:
        states = shuffled(rng, joint.states[node])[: rng.integers(1, 3)]
        chances[node] = dict(zip(states, rng.dirichlet(np.ones(len(states))), strict=True))
        forced[node] = chances[node] if len(states) > 1 else states[0]
    cut = pk.intervene(network, forced)
    assert cut.check_model()
    assert list(cut) == list(network)
    assert set(cut.edges) == {edge for edge in edges if edge[1] not in forced}
    assert (set(network.edges), Joint(network).weights) == (edges, joint.weights)

    kept = [cpd for cpd in network.cpds if cpd.variable not in forced]
    for named, _ in list(joint.rows()):
        terms = [entry(cpd, named) for cpd in kept]
        terms += [chances[node].get(named[node], 0) for node in forced]
        joint.weights[tuple(named.values())] = math.prod(map(Fraction, terms))
    engine, known = pk.CliqueTreeInference(cut), some_evidence(rng, joint)
    if not joint.mass(*known):
        with pytest.raises(pk.ImpossibleEvidenceError):
            engine.marginals(*known)
        return
    query = [node for node in joint.nodes if isinstance(known[0].get(node, set()), set)]
    if query:
        found = engine.query(query, *known)
        for states, p in joint.marginal(query, *known).items():
            named = dict(zip(query, states, strict=True))
            assert entry(found, named) == pytest.approx(float(p), abs=1e-12)


def test_asia(data):
    asia = pk.load(data / "bnlearn" / "asia.bif.gz")

    def chance(node, forced, seen):
        cut = pk.intervene(asia, {forced: "yes"})
        return pk.CliqueTreeInference(cut).marginals({seen: "yes"})[node][0]

    assert chance("bronc", "lung", "dysp") == pytest.approx(0.405 / (0.405 + 0.385))
    assert chance("dysp", "either", "smoke") == pytest.approx(0.82)


@pytest.fixture
def barrier():
    tables = {"barrier": {"holds": 1, "fails": 0}, "flood": [[0.99, 0.01], [0.4, 0.6]]}
    return pk.bayesian_network(tables, parents={"flood": ["barrier"]})


def test_a_state_of_probability_zero_can_be_forced(barrier):
    cut = pk.intervene(barrier, {"barrier": "fails"})
    assert pk.CliqueTreeInference(cut).marginals()["flood"] == pytest.approx([0.4, 0.6])


def test_nodes_keep_their_attributes_in_a_copy(barrier):
    barrier.nodes["flood"].update(label="A flood", pos=(3, 4))
    barrier.latents = {"barrier"}
    cut = pk.intervene(barrier, {"flood": 1})
    assert (cut.latents, cut.nodes["flood"]) == ({"barrier"}, {"label": "A flood", "pos": (3, 4)})
    cut.latents = {"flood"}
    assert barrier.latents == {"barrier"}


def test_a_forced_zero_is_no_longer_an_estimate(barrier):
    barrier.get_cpds("barrier").estimated_zeros = marks = {frozenset({("barrier", "fails")})}
    assert pk.intervene(barrier, {"flood": 1}).get_cpds("barrier").estimated_zeros == marks
    forced = pk.intervene(barrier, {"barrier": "holds"}).get_cpds("barrier")
    assert not hasattr(forced, "estimated_zeros")


START, MOVE, EMIT = np.array([0.6, 0.4]), np.array([[0.9, 0.1], [0.3, 0.7]]), np.eye(2) * 0.6 + 0.2


def chain(with_later_copy=True):
    tables = {("s", 0): START, ("s", 1): MOVE, ("y", 0): EMIT}
    parents = {("s", 1): [("s", 0)], ("y", 0): [("s", 0)]}
    if with_later_copy:
        tables["y", 1], parents["y", 1] = EMIT, [("s", 1)]
    return pk.bayesian_network(tables, parents=parents)


def dynamic_chain():
    """As pgmpy allows, y has no CPD in the later slice."""
    network = DynamicBayesianNetwork([(("s", 0), ("s", 1)), (("s", 0), ("y", 0))])
    network.add_cpds(
        TabularCPD(("s", 0), 2, START[:, None]),
        TabularCPD(("s", 1), 2, MOVE.T, [("s", 0)], [2]),
        TabularCPD(("y", 0), 2, EMIT.T, [("s", 0)], [2]),
    )
    return network


def chances_of_y(network):
    frame = pd.DataFrame({"t": range(3), "y": None})
    found = pk.CliqueTreeInference(network).predict_proba(frame, "y", time="t")["y"][1].tolist()
    unrolled = pk.CliqueTreeInference(pk.unroll(network, 3)).marginals()
    assert found == pytest.approx([unrolled["y", step][1] for step in range(3)])
    return found


@pytest.mark.parametrize("make", [chain, dynamic_chain])
@pytest.mark.parametrize(
    ("forced", "expected"),
    [
        ({("s", 0): 1}, [0.8, 0.62, 0.512]),
        ({("s", 1): 1}, [0.44, 0.8, 0.8]),
        ({"s": 1}, [0.8, 0.8, 0.8]),
        ({("s", 0): 0, "s": 1}, [0.2, 0.8, 0.8]),
        ({("y", 0): 1}, [1, 0.404, 0.3824]),
        ({("y", 1): {0: 0.5, 1: 0.5}}, [0.44, 0.5, 0.5]),
    ],
)
def test_in_time(make, forced, expected):
    network = make()
    network.nodes["s", 1].update(label="State", roles={"latents"})
    cut = pk.intervene(network, forced)
    assert type(cut) is type(network)
    assert (cut.nodes["s", 1]["label"], cut.latents) == ("State", network.latents)
    assert chances_of_y(cut) == pytest.approx(expected)


def test_a_table_that_serves_every_step_is_not_forced_by_accident():
    network = chain(with_later_copy=False)
    with pytest.raises(pk.InvalidModelError, match=r"name 'y'.*pk\.unroll"):
        pk.intervene(network, {("y", 0): 1})
    assert chances_of_y(pk.intervene(network, {"y": 1})) == pytest.approx([1, 1, 1])
    once = pk.CliqueTreeInference(pk.intervene(pk.unroll(network, 3), {("y", 0): 1})).marginals()
    assert [once["y", step][1] for step in range(3)] == pytest.approx([1, 0.404, 0.3824])


@pytest.mark.parametrize(
    ("forced", "error", "message"),
    [
        ({"barier": "fails"}, pk.UnknownVariableError, "Did you mean 'barrier'"),
        ({"barrier": "fail"}, pk.UnknownStateError, "Did you mean 'fails'"),
        ({"barrier": None}, pk.UnknownStateError, "None is not a state"),
        ({"barrier": {"holds", "fails"}}, pk.UnknownStateError, "is not a state"),
        ({"barrier": {"fails": 0.3}}, pk.InvalidModelError, "sums to 0.3"),
        ({"barrier": {"fails": math.nan}}, pk.InvalidModelError, "must be finite"),
        (["barrier"], pk.InvalidModelError, "forced must be a dict"),
        (None, pk.InvalidModelError, "forced must be a dict"),
    ],
)
def test_bad_interventions(barrier, forced, error, message):
    with pytest.raises(error, match=message):
        pk.intervene(barrier, forced)


def test_a_markov_network_has_no_causes(four_cycle):
    with pytest.raises(pk.InvalidModelError, match="pass it as evidence"):
        pk.intervene(four_cycle, {"A": 0})
