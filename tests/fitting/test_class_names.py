"""Which hidden state is which: by name, between groups, and between waves."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import Joint
from panels import table

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
GRAPH = nx.DiGraph(("ill", test) for test in "abc")
NAMES = ["no", "yes"]
each_learner = pytest.mark.parametrize("learn", [pk.fit_network, pk.network_posterior])


def clinic(results=("neg", "pos"), prevalence=0.7, accuracy=0.9):
    rows = [[accuracy, 1 - accuracy], [1 - accuracy, accuracy]]
    return pk.bayesian_network(
        {"ill": [1 - prevalence, prevalence], **dict.fromkeys("abc", rows)},
        parents=dict(GRAPH.pred),
        states={"ill": NAMES, **dict.fromkeys("abc", results)},
    )


def expected_counts(model, columns, total=1000):
    shares = Joint(model).marginal(list(columns))
    frame = pd.DataFrame(list(shares), columns=list(columns))
    return frame.assign(n=[round(total * share) for share in shares.values()])


def shares(result):
    network = result.network if isinstance(result, pk.NetworkFit) else result.mean_network()
    return dict(zip(network.states["ill"], table(network, "ill"), strict=True))


RESULTS = expected_counts(clinic(), "abc")
LABELLED = pd.DataFrame([{"ill": "yes", "a": "pos", "b": "pos", "c": "pos", "n": 8}])


@each_learner
@pytest.mark.parametrize("names", [NAMES, [False, True], ["False", "True"]])
def test_names_that_nothing_pins_down_are_refused(learn, names):
    with pytest.raises(pk.InvalidModelError, match=r"rough guess, a prior, some labelled rows"):
        learn(GRAPH, RESULTS, hidden={"ill": names}, weights="n")


@each_learner
def test_nor_do_flat_tables_pin_them(learn):
    with pytest.raises(pk.InvalidModelError, match="Nothing says which state of 'ill'"):
        learn(clinic(prevalence=0.5, accuracy=0.5), RESULTS, hidden="ill", weights="n")


def test_nor_does_an_update_slip_past():
    options = {"hidden": {"ill": NAMES}, "states": dict.fromkeys("abc", ("neg", "pos"))}
    with pytest.raises(pk.InvalidModelError, match="Nothing says which state of 'ill'"):
        pk.network_posterior(GRAPH, RESULTS[:0], weights="n", **options).update(RESULTS).summary()


@each_learner
@pytest.mark.parametrize(
    ("model", "frame", "options"),
    [
        (clinic(prevalence=0.2, accuracy=0.6), RESULTS, {"hidden": "ill"}),
        (GRAPH, RESULTS, {"hidden": {"ill": NAMES}, "prior": {"a": [[12, 1], [1, 12]]}}),
        (GRAPH, pd.concat([RESULTS, LABELLED]), {"states": {"ill": NAMES}}),
        (GRAPH, expected_counts(clinic(NAMES), "abc"), {"hidden": {"ill": NAMES}}),
        (GRAPH, expected_counts(clinic(NAMES), "abc"), {"hidden": {"ill": NAMES[::-1]}}),
    ],
    ids=["guess", "prior", "labelled", "children", "children reversed"],
)
def test_each_way_to_pin_them(learn, model, frame, options):
    more = {} if learn is pk.fit_network else {"marginalize": True}
    found = shares(learn(model, frame, weights="n", **options, **more))
    assert found["yes"] == pytest.approx(0.7, abs=0.015)


@each_learner
def test_a_child_may_have_more_states(learn):
    unsure = pd.DataFrame([dict.fromkeys("abc", "unsure") | {"n": 1}])
    frame = pd.concat([expected_counts(clinic(NAMES), "abc"), unsure])
    found = shares(learn(GRAPH, frame, hidden={"ill": NAMES}, weights="n"))
    assert found["yes"] == pytest.approx(0.7, abs=0.015)


@each_learner
@pytest.mark.parametrize("names", [2, [1, 2], ["1", "2"]])
def test_numbers_go_by_size(learn, names):
    found = shares(learn(GRAPH, RESULTS, hidden={"ill": names}, weights="n"))
    assert list(found.values()) == pytest.approx([0.7, 0.3], abs=0.015)


def test_classes_named_one_two_three():
    profiles = {
        item: [[p, 1 - p] for p in own]
        for item, own in zip("abcde", itertools.permutations([0.9, 0.5, 0.1]), strict=False)
    }
    model = pk.bayesian_network(
        {"ill": [0.2, 0.5, 0.3], **profiles}, parents={item: ["ill"] for item in profiles}
    )
    frame = expected_counts(model, "abcde", 10**6)
    fit = pk.fit_network(nx.DiGraph(model.edges), frame, hidden={"ill": [1, 2, 3]}, weights="n")
    assert shares(fit) == pytest.approx({1: 0.5, 2: 0.3, 3: 0.2}, abs=0.005)


def grouped():
    """The commoner class differs between the groups."""
    items = [[[0.9, 0.1], [0.2, 0.8]], [[0.8, 0.2], [0.1, 0.9]], [[0.85, 0.15], [0.15, 0.85]]]
    tables = {"group": [0.5, 0.3, 0.2], "ill": [[0.8, 0.2], [0.3, 0.7], [0.4, 0.6]]}
    parents = {"ill": ["group"]} | {item: ["group", "ill"] for item in "abc"}
    return pk.bayesian_network(tables | dict.fromkeys("abc", items), parents=parents)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("given", [(), "group"])
def test_classes_match_between_groups(seed, given):
    frame, graph = expected_counts(grouped(), ["group", *"abc"], 10**5), nx.DiGraph(grouped().edges)
    fit = pk.fit_network(graph, frame, hidden={"ill": 2}, weights="n", given=given, seed=seed)
    assert table(fit.network, "ill")[:, 0] == pytest.approx([0.8, 0.3, 0.4], abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_and_in_a_posterior(seed):
    frame, graph = expected_counts(grouped(), ["group", *"abc"], 3000), nx.DiGraph(grouped().edges)
    posterior = pk.network_posterior(graph, frame, hidden={"ill": 2}, weights="n", seed=seed)
    assert table(posterior.mean_network(), "ill")[:, 0] == pytest.approx([0.8, 0.3, 0.4], abs=0.03)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "learn", [pk.fit_network, pytest.param(pk.network_posterior, marks=pytest.mark.slow)]
)
def test_classes_match_between_waves(learn, seed):
    """The commoner class differs between the waves."""
    moves, items = [[0.6, 0.4], [0.05, 0.95]], [[0.9, 0.1], [0.15, 0.85]]
    parents = {"later": ["first"]} | {n: ["first" if n in "abc" else "later"] for n in "abcdef"}
    tables = {"first": [0.6, 0.4], "later": moves} | dict.fromkeys("abcdef", items)
    model = pk.bayesian_network(tables, parents=parents)
    frame, hidden = expected_counts(model, "abcdef", 4000), {"first": 2, "later": 2}
    result = learn(nx.DiGraph(model.edges), frame, hidden=hidden, weights="n", seed=seed)
    network = result.network if learn is pk.fit_network else result.mean_network()
    assert table(network, "later") == pytest.approx(np.array(moves), abs=0.02)
