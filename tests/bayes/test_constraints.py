"""Posteriors with given nodes, fixed tables, bound zeros and experience, by every method."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import exact_means, largest_error
from panels import table
from scipy import stats
from strategies import as_frame
from studies import asia_network
from verdicts.runs import assert_agrees_but_for_chance

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
FAMILIES, CARDS = {"a": "a", "b": "ab", "c": "bc"}, {"a": 2, "b": 3, "c": 2}
TABLES = {
    "a": np.array([0.4, 0.6]),
    "b": np.array([[0, 0.7, 0.3], [0.5, 0.25, 0.25]]),
    "c": np.array([[1, 0], [0.4, 0.6], [0.2, 0.8]]),
}
MODEL = pk.bayesian_network(TABLES, parents={"b": ["a"], "c": ["b"]})
WHOLE = [dict(zip("abc", map(int, row), strict=True)) for row in ("011", "010", "100", "121")]
GAPS = [*WHOLE, {"a": 1, "c": 1}, {"a": 1, "c": 0}, {"a": 0, "c": 1}]
FLAT = {node: 1.0 * (values > 0) for node, values in TABLES.items()}
SURE = 1e7  # a table that is worth so many rows is as good as fixed
# By name: the keywords, and the pseudo-counts that they come to.
KINDS = {
    "zeros": ({}, FLAT),
    "no zeros": ({"keep_zeros": False}, {n: np.ones(own.shape) for n, own in TABLES.items()}),
    "given": ({"given": "a"}, FLAT),
    "fixed": ({"fixed": "c"}, FLAT | {"c": SURE * TABLES["c"]}),
    "experience": ({"experience": 5}, {node: 5 * own for node, own in TABLES.items()}),
    "some experience": (
        {"experience": {"b": 5}},
        {node: (5 if node == "b" else SURE) * own for node, own in TABLES.items()},
    ),
}
each_kind = pytest.mark.parametrize("kind", KINDS)
with_or_without_gaps = pytest.mark.parametrize("rows", [WHOLE, GAPS], ids=["whole", "gaps"])


def posterior_of(rows, kind):
    return pk.network_posterior(
        MODEL, as_frame(rows, list("abc")), marginalize=True, **KINDS[kind][0]
    )


def means_of(rows, kind):
    priors = {node: np.maximum(own, 1e-200) for node, own in KINDS[kind][1].items()}
    return exact_means(FAMILIES, CARDS, rows, priors)


@each_kind
@with_or_without_gaps
def test_the_summary_and_the_mean_network(rows, kind):
    posterior, means = posterior_of(rows, kind), means_of(rows, kind)
    summary, network = posterior.summary(), posterior.mean_network()
    assert not summary[["mean", "sd", "lower", "upper"]].isna().any(axis=None)
    for line in summary.itertuples():
        at = (*line.given, line.state)
        error, prior = 1e-6 + 5 * getattr(line, "mcse", 0), KINDS[kind][1][line.variable][at]
        assert line.mean == pytest.approx(means[line.variable][at], abs=error)
        assert line.mean == pytest.approx(table(network, line.variable)[at])
        if not 0 < prior < 100:
            assert (line.lower, line.upper, line.sd) == pytest.approx([line.mean, line.mean, 0])


@each_kind
@with_or_without_gaps
def test_a_query_for_a_new_case(rows, kind):
    """The chance of a row, given those before, is a product of means as its cells come in."""
    posterior, seen = posterior_of(rows, kind), {"a": 1, "c": 1}
    answer = posterior.query("b", seen, seed=0)
    means = means_of([*rows, {"a": 1}], kind)
    masses = [
        means["b"][1, b] * means_of([*rows, {"a": 1, "b": b}], kind)["c"][b, 1] for b in range(3)
    ]
    assert list(answer["mean"]) == pytest.approx(np.divide(masses, sum(masses)), abs=0.02)
    assert (answer.loc[0, "upper"] == 0) == (kind != "no zeros")
    if kind != "no zeros":
        with pytest.raises(pk.ImpossibleEvidenceError):
            posterior.query("c", {"a": 0, "b": 0})


@each_kind
@with_or_without_gaps
def test_an_update_and_a_combination_are_one_pass(rows, kind):
    whole, first = (
        posterior_of(rows, kind),
        pickle.loads(pickle.dumps(posterior_of(rows[:2], kind))),
    )
    updated = first.update(as_frame(rows[2:], list("abc")))
    for both in (updated, first.combine(posterior_of(rows[2:], kind))):
        pd.testing.assert_frame_equal(both.summary(), whole.summary())
    for other in KINDS.keys() - {kind}:
        with pytest.raises(pk.InvalidModelError, match=r"different priors|the same nodes"):
            first.combine(posterior_of(rows[2:], other))


@each_kind
def test_the_evidence_is_the_product_of_each_rows_chance(kind):
    total = 0
    for count, row in enumerate(WHOLE):
        means = means_of(WHOLE[:count], kind) if count else KINDS[kind][1]
        for node in "bc" if kind == "given" else "abc":
            line = means[node][tuple(row[parent] for parent in FAMILIES[node][:-1])]
            total += np.log(line[row[node]] / line.sum())
    assert posterior_of(WHOLE, kind).log_evidence == pytest.approx(total, abs=1e-5)


def test_a_query_is_for_a_new_case_unless_the_evidence_is_only_supposed():
    frame = pd.DataFrame({"a": [0] * 8 + [1], "b": [0] * 8 + [1]})
    posterior = pk.network_posterior(nx.DiGraph(["ab"]), frame)
    assert posterior.query("a", {"b": 1}, seed=0).loc[1, "mean"] == pytest.approx(
        (2 * 2 / 3) / (2 * 2 / 3 + 9 / 10), abs=0.015
    )
    p, q, r = (stats.beta(*n).rvs(10**5, at) for at, n in enumerate([(2, 9), (2, 1), (1, 9)]))
    supposed = posterior.query("a", {"b": 1}, new_case=False, seed=0).loc[1, "mean"]
    assert supposed == pytest.approx((p * q / (p * q + (1 - p) * r)).mean(), abs=0.015)


def test_a_patient_whose_findings_are_rare():
    asia, seen = asia_network(), dict.fromkeys(["asia", "xray", "dysp"], "yes")
    frame = pd.DataFrame(columns=list(asia))
    posterior = pk.network_posterior(asia, frame, prior=asia, equivalent_sample_size=100)
    mean = posterior.query("tub", seen, seed=0, draws=40_000).loc["yes", "mean"]
    assert mean == pytest.approx(0.392, abs=0.02)


@pytest.mark.parametrize("method", ["summary", "mean_network", "gibbs"])
def test_tiny_pseudo_counts_with_gaps_are_refused_and_the_advice_is_right(method):
    frame, options = as_frame(GAPS, list("abc")), {"marginalize": True, "keep_zeros": False}
    posterior = pk.network_posterior(MODEL, frame, prior=0.01, **options)
    with pytest.raises(pk.InvalidModelError, match=r"pseudo-counts of 0\.1 or more"):
        pk.sample(posterior, method=method) if method == "gibbs" else getattr(posterior, method)()
    priors = {node: np.full(own.shape, 0.1) for node, own in TABLES.items()}
    summary = pk.network_posterior(MODEL, frame, prior=0.1, **options).summary()
    assert largest_error(summary, exact_means(FAMILIES, CARDS, GAPS, priors)) < 5


def assert_right(result, rows, kind):
    means, draws = means_of(rows, kind), result["posterior"]
    sampled = [node for node, prior in KINDS[kind][1].items() if prior.max() < 100]
    assert set(draws.data_vars) == {f"p_{node}" for node in sampled}
    for node in sampled:
        values = draws[f"p_{node}"].values
        assert values.mean(axis=(0, 1)) == pytest.approx(means[node], abs=0.04)
        assert not values[:, :, KINDS[kind][1][node] == 0].any()


@pytest.mark.slow
@each_kind
@with_or_without_gaps
@pytest.mark.parametrize("method", ["gibbs", "nuts"])
def test_the_samplers_and_their_verdicts(rows, kind, method):
    posterior = posterior_of(rows, kind)
    result = pk.sample(posterior, method=method, draws=800, tune=400, chains=2, seed=0)
    assert_right(result, rows, kind)
    exact = posterior if rows is WHOLE else pk.sample(posterior, method="gibbs", seed=1)
    assert_agrees_but_for_chance(pk.compare(result, exact, alpha=1e-7), least_ess=150)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["zeros", "given", "fixed", "some experience"])
@with_or_without_gaps
def test_the_pymc_model(rows, kind):
    import pymc as pm

    posterior = posterior_of(rows, kind)
    with posterior.to_pymc():
        result = pm.sample(
            800, tune=400, chains=2, cores=1, random_seed=0, progressbar=False, nuts_sampler="pymc"
        )
        prior = pm.draw(pm.modelcontext(None)["p_b"], 2000, random_seed=0)
    assert_right(result, rows, kind)
    counts = KINDS[kind][1]["b"]
    assert prior.mean(axis=0) == pytest.approx(counts / counts.sum(1, keepdims=True), abs=0.03)
    if rows is WHOLE:
        assert_agrees_but_for_chance(pk.compare(result, posterior, alpha=1e-7), least_ess=150)
