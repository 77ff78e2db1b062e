"""Posteriors with several modes are right, or say that they may not be."""

import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import exact_means, largest_error
from strategies import as_frame

import pgmkit as pk
from pgmkit.fitting.hidden import LatentNode

STRICT = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")


def with_warnings(call):
    """The result, and the text of pgmkit's warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = call()
    return result, " ".join(str(w.message) for w in caught if w.category is pk.PgmkitWarning)


def classes(parent, children):
    return nx.DiGraph((parent, child) for child in children)


def two_modes():
    """Four labelled rows favour neither way of naming two clear classes."""
    rows = [(None, 1, 1, 1)] * 30 + [(None, 0, 0, 0)] * 30
    rows += [(0, 1, 1, 0), (0, 0, 0, 1), (1, 1, 0, 0), (1, 1, 0, 1)]
    return pd.DataFrame(rows, columns=list("axyz"))


def few_votes(data, order, seed=0):
    frame = pd.read_csv(data / "tables" / "vote.csv")
    party = frame.columns[-1]
    frame.loc[40:, party] = None
    states = {party: ["democrat", "republican"][::order]}
    dag = classes(party, frame.columns[:-1])
    return pk.network_posterior(dag, frame, marginalize=True, states=states, seed=seed)


@STRICT
@pytest.mark.parametrize(("order", "seed"), [(1, 5), (1, 9), (-1, 0)])
def test_a_few_labels_name_the_classes(data, order, seed):
    means = few_votes(data, order, seed).summary()["mean"]
    (found,) = means.filter(regex="physician-fee-freeze=y.*democrat")
    assert found == pytest.approx(0.051, abs=0.003)


@pytest.mark.parametrize("gaps", [False, True], ids=["labels counted", "labels in open rows"])
def test_two_modes_get_their_masses(gaps):
    frame, dag = two_modes(), classes("a", "xyz")
    if gaps:  # an arrow from a node with one state changes nothing, but leaves every row open
        dag.add_edge("one", "a")
    hidden = {"one": 1} if gaps else None
    posterior = pk.network_posterior(dag, frame, marginalize=True, hidden=hidden)
    summary, warned = with_warnings(posterior.summary)
    line = summary.loc["P(x=1 | a=1)"]
    assert abs(line["mean"] - 0.5294) < 5 * line["mcse"] < 0.1
    assert "'a' swap meanings" in warned and "disagree" not in warned


@pytest.mark.slow
def test_nuts_crosses_between_labellings():
    posterior = pk.network_posterior(classes("a", "xyz"), two_modes(), marginalize=True)
    draws, warned = with_warnings(lambda: pk.sample(posterior, draws=300, tune=150, seed=0))
    by_chain = draws.posterior["p_x"].values[..., 1, 1].mean(axis=1)
    assert by_chain == pytest.approx([0.5294] * 4, abs=0.2) and "'a' swap meanings" in warned


@pytest.mark.slow
def test_nutpie_starts_in_both_modes_and_says_that_it_cannot_cross():
    pytest.importorskip("nutpie")
    posterior = pk.network_posterior(classes("a", "xyz"), two_modes(), marginalize=True)
    with pytest.warns(pk.PgmkitWarning, match="chains disagree"):
        pk.sample(posterior, nuts_sampler="nutpie", draws=200, tune=200, seed=0)


def test_an_uneven_prior_weighs_the_labellings(data):
    frame = pd.read_csv(data / "tables" / "carcinoma.csv")
    posterior = pk.network_posterior(
        classes("z", frame), frame, hidden={"z": 2}, prior={"z": [2, 1]}
    )
    with pytest.warns(pk.PgmkitWarning, match="'z' swap meanings"):
        line = posterior.summary().loc["P(A=2 | z=1)"]
    assert abs(line["mean"] - 0.51) < 0.005 + 5 * line["mcse"] < 0.08


@pytest.mark.parametrize("prior", [1e-5, 0.1])
def test_tiny_pseudo_counts_are_right_or_refused(prior):
    rows = [{"a": 0, "b": 0}] * 2 + [{"b": 1}] * 2
    options = {"prior": prior, "states": {"a": [0, 1]}, "marginalize": True}
    posterior = pk.network_posterior(nx.DiGraph(["ab"]), as_frame(rows, ["a", "b"]), **options)
    priors = {"a": np.full(2, prior), "b": np.full((2, 2), prior)}
    means = exact_means({"a": "a", "b": "ab"}, {"a": 2, "b": 2}, rows, priors)
    assert means["a"][1] == pytest.approx(1 / 6, abs=2 * prior)
    if prior < 0.1:
        with pytest.raises(pk.InvalidModelError, match=r"pseudo-count of only.* 0\.1 or more"):
            posterior.summary()
    else:
        assert largest_error(posterior.summary(), means) < 5


def test_peaks_that_tell_different_stories_are_reported():
    """Two classes for three equal clusters: any one of the three may have a class to itself."""
    frame = pd.DataFrame(np.eye(3, dtype=int).repeat(3, axis=1)).add_prefix("x")
    posterior = pk.network_posterior(classes("z", frame), frame, hidden={"z": 2}, weights=[60] * 3)
    with pytest.warns(pk.PgmkitWarning, match="chains disagree"):
        pk.sample(posterior, method="gibbs", draws=100, tune=20, seed=0)
    with pytest.warns(pk.PgmkitWarning, match="3 peaks of comparable mass"):
        pk.sample(posterior, method="gibbs", draws=10, tune=0, chains=1, seed=0)


def test_states_that_no_label_names_are_aligned_with_a_warning():
    rows = [(None, 0, 0, 0, 40), (None, 1, 1, 0, 35), (None, 0, 1, 1, 25), ("a", 0, 0, 0, 5)]
    frame = pd.DataFrame(rows, columns=list("Cxyzn"))
    options = {"weights": "n", "states": {"C": list("abc")}, "marginalize": True}
    with pytest.warns(pk.PgmkitWarning, match="'C' swap meanings"):
        means = pk.network_posterior(classes("C", "xyz"), frame, **options).summary()["mean"]
    assert means[["P(x=1 | C=b)", "P(z=1 | C=c)", "P(y=0 | C=a)"]].min() > 0.85


@STRICT
def test_declared_states_that_are_never_seen_keep_their_prior():
    frame = pd.DataFrame({"a": [0] * 20 + [None], "b": [0, 1] * 10 + [1]})
    options = {"states": {"a": [0, 1, 2]}, "marginalize": True}
    lines = pk.network_posterior(nx.DiGraph(["ab"]), frame, **options).summary()
    assert lines.loc[["P(b=1 | a=1)", "P(b=1 | a=2)"], "mean"].tolist() == pytest.approx(
        [0.5, 0.5], abs=0.04
    )


def assert_numbered_alike(fit, posterior, within):
    means = posterior.mean_network()
    for cpd in fit.network.cpds:
        assert means.get_cpds(cpd.variable).values == pytest.approx(cpd.values, abs=within)


@STRICT
@pytest.mark.slow
def test_election_mixes_and_is_numbered_as_its_fit(data):
    frame = pd.read_csv(data / "tables" / "election.csv")
    model = {"hidden": {"class": 3}, "frame": frame}
    posterior = pk.network_posterior(classes("class", frame), **model)
    assert posterior.summary()["ess"].min() >= 400
    assert_numbered_alike(pk.fit_network(classes("class", frame), **model), posterior, 0.05)


@pytest.mark.parametrize("by", ["size", "the model's tables", "the children's states"])
def test_a_fit_and_a_posterior_follow_one_rule(by):
    tables = {"z": [0.3, 0.7]} | {x: [[0.9, 0.1], [0.1, 0.9]] for x in "abc"}
    model = pk.bayesian_network(tables, parents={x: ["z"] for x in "abc"})
    frame = pk.CliqueTreeInference(model).sample(400, seed=0).drop(columns="z")
    dag = model if by == "the model's tables" else nx.DiGraph(model.edges)
    states = {"a": [1, 0], "b": [1, 0], "c": [1, 0]} if by == "the model's tables" else None
    options = {"hidden": {"z": [0, 1] if by == "the children's states" else 2}, "states": states}
    posterior = pk.network_posterior(dag, frame, **options)
    assert_numbered_alike(pk.fit_network(dag, frame, **options), posterior, 0.05)
    assert (posterior.mean_network().get_cpds("z").values[0] > 0.5) == (by == "size")


def test_aligning_a_chain_of_hidden_nodes_reads_each_table_a_few_times(monkeypatch):
    """So its time is linear. Once, each node went through all the tables."""
    relabel, read = LatentNode.relabel, []

    def counted(node, entries, orders):
        read.append(len(node.places))
        relabel(node, entries, orders)

    monkeypatch.setattr(LatentNode, "relabel", counted)
    dag = nx.DiGraph([(f"h{i}", f"h{i + 1}") for i in range(29)])
    dag.add_edges_from((f"h{i}", f"x{i}") for i in range(30))
    frame = pd.DataFrame({f"x{i}": [0, 1] for i in range(30)})
    sampler = pk.network_posterior(dag, frame, hidden={f"h{i}": 2 for i in range(30)}).sampler
    sampler.pivot = sampler.data.space.uniform
    sampler.align(np.tile(sampler.pivot, (2, 5, 1)))
    assert sum(read) == 3 * 30 - 1


def small_case(seed):
    """Classes over three items, with no, a few or many labels, and everything in a random order."""
    rng = np.random.default_rng(seed)
    count, size = (3, 9) if seed % 4 == 3 else (2, 16)
    labelled = [0, int(rng.integers(1, 4)), size // 2][seed % 3]
    truth = rng.integers(count, size=size)
    profiles = rng.permutation(np.array([[0, 0, 0], [1, 1, 1], [0, 1, 0]])[:count])
    cells = profiles[truth] ^ (rng.random((size, 3)) < 0.1)
    rows = [
        {item: int(cell) for item, cell in zip("xyz", row, strict=True) if rng.random() > 0.05}
        | ({"c": int(state)} if at < labelled else {})
        for at, (row, state) in enumerate(zip(cells, truth, strict=True))
    ]
    priors = {"c": np.ones(count)} | {item: np.ones((count, 2)) for item in "xyz"}
    if not labelled:  # the prior alone then says which class is which
        priors["x"] = np.array([[12.0, 1], [1, 12], [12, 1]])[:count]
        priors["y"] = np.array([[12.0, 1], [1, 12], [1, 12]])[:count]
    cards = {"c": count, "x": 2, "y": 2, "z": 2}
    means = exact_means({"c": "c"} | {item: "c" + item for item in "xyz"}, cards, rows, priors)
    states = {node: rng.permutation(card).tolist() for node, card in cards.items()}
    turned = {
        node: prior[np.ix_(*(states[n] for n in dict.fromkeys(["c", node])))]
        for node, prior in priors.items()
    }
    frame = as_frame(list(rng.permutation(rows)), rng.permutation(list("cxyz")).tolist())
    dag = classes("c", rng.permutation(list("xyz")).tolist())
    options = {"states": states, "prior": turned, "marginalize": True, "seed": seed}
    return pk.network_posterior(dag, frame, **options), means


@pytest.mark.slow
def test_means_are_within_five_stated_errors_or_there_is_a_warning():
    warned = []
    for seed in range(15):
        posterior, means = small_case(seed)
        summary, warning = with_warnings(posterior.summary)
        assert warning or largest_error(summary, means) < 5, seed
        warned.append(bool(warning))
    assert np.mean(warned) <= 1 / 5


def test_a_notebook_shows_the_summary_with_names_as_text():
    frame = pd.DataFrame({"<a>": ["x", "y", None], "b": ["u", "v", "v"]})
    dag = nx.DiGraph([("<a>", "b")])
    page = pk.network_posterior(dag, frame[:2])._repr_html_()
    assert "<th>P(&lt;a&gt;=x)</th>" in page and "<td>0.5</td>" in page and "<a>" not in page
    fractional = pk.network_posterior(dag, frame, marginalize=True, weights=[1, 1, 0.5])
    assert "whole numbers" in fractional._repr_html_()
