"""Posteriors from weights, by-node priors, gaps and hidden nodes."""

import itertools
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import chain_mixture
from scipy import stats
from verdicts.runs import assert_agrees_but_for_chance

import pgmkit as pk

EDGE, CHAIN = nx.DiGraph([("a", "b")]), nx.DiGraph([("a", "b"), ("b", "c")])
BINARY = {node: [0, 1] for node in "abc"}


def tiny_case(seed):
    rng = np.random.default_rng(seed)
    rows = [
        [int(cell) if rng.random() < 0.65 else None for cell in rng.integers(2, size=3)]
        for _ in range(5)
    ]
    rows += [[None, 1, 0]] * 2
    priors = {"a": rng.uniform(0.5, 3, 2), **{node: rng.uniform(0.5, 3, (2, 2)) for node in "bc"}}
    frame = pd.DataFrame(rows, columns=list("abc"))
    return (
        rows,
        priors,
        pk.network_posterior(CHAIN, frame, prior=priors, states=BINARY, marginalize=True),
    )


@pytest.mark.parametrize(
    ("method", "seed"),
    [("gibbs", 0), ("gibbs", 1), ("gibbs", 2), pytest.param("nuts", 3, marks=pytest.mark.slow)],
)
def test_the_samplers_match_an_enumerated_mixture(method, seed):
    rows, priors, posterior = tiny_case(seed)
    draws = pk.sample(posterior, method=method, seed=seed, draws=1500, tune=300).posterior
    flat = np.hstack([draws[f"p_{node}"].values.reshape(6000, -1) for node in "abc"])
    mean, sd = chain_mixture(rows, priors)
    # Over five standard errors, at a quarter of the draws' number.
    assert (np.abs(flat.mean(axis=0) - mean) < 0.14 * sd).all()
    assert flat.std(axis=0) == pytest.approx(sd, rel=0.1)


def test_summary_and_mean_network_come_from_seeded_draws():
    rows, priors, posterior = tiny_case(0)
    summary, (mean, _) = posterior.summary(), chain_mixture(rows, priors)
    assert (np.abs(summary["mean"] - mean) < 5.5 * summary["mcse"]).all() and summary[
        "ess"
    ].min() >= 400
    assert posterior.mean_network().get_cpds("a").values == pytest.approx(
        summary["mean"][:2].tolist()
    )
    assert pickle.loads(pickle.dumps(posterior)).summary().equals(summary)
    for member in ("counts", "log_evidence"):
        with pytest.raises(pk.InvalidModelError, match=f"{member} needs a closed form"):
            getattr(posterior, member)
    assert "no closed form" in repr(posterior)


def test_gaps_with_nothing_observed_below_keep_the_closed_form():
    frame = pd.DataFrame(
        {"a": [0, 1, 1, None], "b": [0, 1, None, None], "c": [1, None, None, None]}
    )
    posterior = pk.network_posterior(CHAIN, frame, states=BINARY, marginalize=True)
    assert posterior.has_closed_form and posterior.rows == 4
    assert [posterior.counts[node].sum() for node in "abc"] == [3, 2, 1]
    assert np.exp(posterior.log_evidence) == pytest.approx(1 / 12 / 4 / 2)


def test_update_and_combine_keep_the_distinct_rows_as_states_grow():
    frame = pd.DataFrame({"a": ["y", None, "x", None, None], "b": ["v", "v", "u", "u", "v"]})
    whole, first, rest = (
        pk.network_posterior(EDGE, own, marginalize=True) for own in (frame, frame[:2], frame[2:])
    )
    for joined in (first.update(frame[2:]), first.combine(rest)):
        assert joined.rows == 5 and joined.summary().equals(whole.summary())
        assert joined.to_pymc()["rows_with_gaps"].type.shape == (2, 2)


def test_weights_count_rows_through_update_and_combine():
    table = pd.DataFrame({"a": [0, 0, 1], "b": [0, 1, 1], "n": [3, 1, 2]})
    rows = table.loc[table.index.repeat(table["n"]), ["a", "b"]]
    weighted, plain = (
        pk.network_posterior(EDGE, table, weights="n"),
        pk.network_posterior(EDGE, rows),
    )
    assert (
        weighted.summary().equals(plain.summary()) and weighted.log_evidence == plain.log_evidence
    )
    for doubled in (
        weighted.update(table),
        weighted.update(rows),
        plain.update(table, weights="n"),
        plain.combine(weighted),
    ):
        assert doubled.counts["b"].tolist() == [[6, 2], [0, 4]]
    halved = pk.network_posterior(EDGE, table, weights=table["n"] / 4)
    assert (halved.rows, halved.counts["a"].tolist()) == (1.5, [1, 0.5])


def test_priors_by_node_and_by_entry():
    frame = pd.DataFrame({"a": ["x", "y"], "b": ["u", "v"], "c": ["s", "t"]})
    table = pd.DataFrame({"v": {"y": 4, "x": 2}, "u": {"y": 3, "x": 1}})
    options = {"prior": {"b": table}, "equivalent_sample_size": {"c": 20}}
    posterior = pk.network_posterior(CHAIN, frame, **options)
    assert posterior.states["b"] == ("v", "u")
    assert [own.tolist() for own in posterior.pseudo_counts.values()] == [
        [1, 1],
        [[2, 1], [4, 3]],
        [[5, 5], [5, 5]],
    ]
    grown = posterior.update(frame.assign(c="w"))
    assert (
        grown.pseudo_counts["c"].sum() == pytest.approx(20) and grown.combine(posterior).rows == 6
    )
    with pytest.raises(pk.UnknownStateError, match="'z'"):
        posterior.update(frame.assign(a="z"))
    with pytest.raises(pk.InvalidModelError, match="different priors"):
        posterior.combine(pk.network_posterior(CHAIN, frame))


def test_a_plain_prior_on_parents_in_doubtful_order_is_refused():
    frame = pd.DataFrame({node: [0, 1] for node in "abc"})
    with pytest.raises(pk.InvalidModelError, match="'b', 'a' as the edges list them, or 'a', 'b'"):
        pk.network_posterior(
            nx.DiGraph([("b", "c"), ("a", "c")]), frame, prior={"c": np.ones((2, 2, 2))}
        )


def test_bad_input():
    frame = pd.DataFrame({"a": [0, None], "b": [0, 1]}, ["p", "q"])
    with pytest.raises(pk.InvalidDataError, match="not both"):
        pk.network_posterior(EDGE, frame, marginalize=True, drop_incomplete=True)
    with pytest.raises(pk.ImpossibleEvidenceError, match="Row 'q'"):
        pk.network_posterior(EDGE, frame, marginalize=True, prior={"b": [[1, 0]]})
    with pytest.raises(pk.InvalidDataError, match="whole numbers"):
        pk.network_posterior(
            EDGE, frame, marginalize=True, weights=[1, 0.5], states={"a": [0, 1]}
        ).summary()
    with pytest.raises(pk.InvalidDataError, match="for networks"):
        pk.sample(pk.beta_posterior([1]), method="gibbs")


def test_a_new_case_informs_the_tables():
    """With b's table all but known, the answer is a function of P(a), whose density is a Beta."""
    prior = {"a": [2, 0.3], "b": np.array([[0.99, 0.01], [0.1, 0.9]]) * 1e12}
    empty = pd.DataFrame({"a": [], "b": []})
    posterior = pk.network_posterior(EDGE, empty, prior=prior, states={"a": [0, 1], "b": [0, 1]})
    found = posterior.query("a", {"b": 1}, new_case=True, seed=0, draws=40_000).loc[1]
    p = stats.beta(0.3, 2).ppf((np.arange(100_000) + 0.5) / 100_000)
    weights = 0.9 * p + 0.01 * (1 - p)
    answers = 0.9 * p / weights
    assert found["mean"] == pytest.approx(np.average(answers, weights=weights), abs=0.005)
    assert weights[answers < found["lower"]].sum() / weights.sum() == pytest.approx(0.03, abs=0.005)
    supposed = posterior.query("a", {"b": 1}, new_case=False, seed=0, draws=40_000).loc[1, "mean"]
    assert supposed == pytest.approx(answers.mean(), abs=0.01)


@pytest.mark.parametrize("finding", [1, {1}], ids=["as a row", "by reweighting"])
def test_a_new_case_without_the_closed_form(finding):
    """Its mean is P(a = 0 | c = 1) for the next row: a ratio of the data's probabilities."""
    rows, priors, posterior = tiny_case(1)
    mean, _ = chain_mixture([*rows, [None, None, 1]], priors)
    before, _ = chain_mixture([*rows, [0, None, 1]], priors)
    other, _ = chain_mixture([*rows, [1, None, 1]], priors)
    expected = (mean[0] - other[0]) / (before[0] - other[0])
    found = posterior.query("a", {"c": finding}, new_case=True, seed=0).loc[0]
    assert abs(found["mean"] - expected) < 6 * found["mcse"] < 0.05


def classes(count):
    tables = {"z": [0.35, 0.65]} | {x: [[0.9, 0.1], [0.15, 0.85]] for x in "abc"}
    model = pk.bayesian_network(tables, parents={x: ["z"] for x in "abc"})
    return nx.DiGraph(model.edges), pk.CliqueTreeInference(model).sample(count, seed=0).drop(
        columns="z"
    )


def test_exchangeable_hidden_states_are_aligned():
    posterior = pk.network_posterior(*classes(12), hidden={"z": 2})
    rows = posterior.mean_network().get_cpds("a").values[0]
    assert abs(rows[0] - rows[1]) > 0.15  # averaged over swaps, the two would be equal


@pytest.mark.slow
def test_hidden_states_that_swap_under_a_weak_prior_are_reported():
    posterior = pk.network_posterior(*classes(12), hidden={"z": 2}, prior={"z": [1, 1.01]})
    with pytest.warns(pk.PgmkitWarning, match="'z' swap"):
        posterior.summary()


def test_draws_that_have_not_mixed_warn(monkeypatch):
    monkeypatch.setattr("pgmkit.bayes.sampler._MOST_COST", 1)
    frame = pd.DataFrame({"a": [None, None], "b": [0, 1]})
    posterior = pk.network_posterior(
        EDGE, frame, weights=[5e4, 5e4], marginalize=True, states={"a": [0, 1]}
    )
    with pytest.warns(pk.PgmkitWarning, match="not mixed"):
        posterior.mean_network()


@pytest.mark.slow
def test_strongyloides(data):
    frame = pd.read_csv(data / "tables" / "strongyloides.csv")
    prior = {"stool": [[71.25, 3.75], [13.31, 4.44]], "serology": [[4.1, 1.76], [5.49, 21.96]]}
    dag = nx.DiGraph([("ill", "stool"), ("ill", "serology")])
    posterior = pk.network_posterior(dag, frame, weights="count", hidden={"ill": 2}, prior=prior)
    exact = [
        ("p_ill", (1,), 0.75899, 0.10131),
        ("p_stool", (1, 1), 0.31033, 0.05231),
        ("p_stool", (0, 0), 0.95705, 0.02134),
        ("p_serology", (1, 1), 0.88390, 0.04189),
        ("p_serology", (0, 0), 0.68782, 0.16069),
    ]
    gibbs = pk.sample(posterior, method="gibbs", thin=20, seed=0)
    nuts = pk.sample(posterior, draws=2000, target_accept=0.95, seed=0)
    for draws, (name, at, mean, sd) in itertools.product((gibbs, nuts), exact):
        values = draws.posterior[name].values[(..., *at)]
        assert (values.mean(), values.std()) == (
            pytest.approx(mean, abs=0.13 * sd),
            pytest.approx(sd, rel=0.15),
        )
    assert_agrees_but_for_chance(pk.compare(nuts, gibbs, alpha=1e-6))


@pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
def test_a_node_seen_only_in_complete_rows_is_not_hidden():
    """The counts are symmetric in a, so relabelling its draws would pull them apart."""
    rows = [(0, 0, 0), (0, 1, 0), (1, 0, 0), (1, 1, 0), (None, 1, 0)]
    posterior = pk.network_posterior(
        CHAIN, pd.DataFrame(rows, columns=list("abc")), states=BINARY, marginalize=True
    )
    summary, ones = posterior.summary(), {"a": [1, 1], "b": np.ones((2, 2)), "c": np.ones((2, 2))}
    assert (abs(summary["mean"] - chain_mixture(rows, ones)[0]) < 6 * summary["mcse"]).all()


def test_gibbs_refuses_more_rows_than_it_can_count():
    frame = pd.DataFrame({"a": [0, 1, None], "b": [0, 1, 1]})
    with pytest.raises(pk.InvalidDataError, match="whole numbers"):
        pk.network_posterior(EDGE, frame, weights=[1e19] * 3, marginalize=True).summary()


def test_priors_given_by_position_are_compared_by_name():
    first, second = (
        pk.network_posterior(
            EDGE, pd.DataFrame({"a": pd.Categorical([0, 1], order), "b": b}), prior={"a": [1, 9]}
        )
        for order, b in (([1, 0], [0, 1]), ([0, 1], [1, 2]))
    )
    with pytest.raises(pk.InvalidModelError, match="different priors on 'a'"):
        first.combine(second)


def test_a_labelled_prior_declares_the_states_of_its_parents():
    table = pd.DataFrame([[1, 2], [3, 4]], ["x", "y"], ["u", "v"])
    posterior = pk.network_posterior(
        EDGE, pd.DataFrame({"a": ["y"], "b": ["u"]}), prior={"b": table}
    )
    assert posterior.mean_network().get_cpds("b").values[0] == pytest.approx([1 / 3, 1 / 2])


def test_a_query_takes_a_likelihood():
    posterior = pk.network_posterior(
        EDGE, pd.DataFrame({"a": [0, 1], "b": [0, 1]}), weights=[1e9] * 2
    )
    answer = posterior.query("a", virtual_evidence={"b": [1, 3]}, seed=0)
    assert answer["mean"].tolist() == pytest.approx([0.25, 0.75], abs=1e-4)
