"""Posteriors of nodes that share one table."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import exact_means, largest_error
from scipy.special import betaln
from strategies import as_frame

import pgmkit as pk

CHAIN, TIED = nx.DiGraph(["ab", "bc"]), [["b", "c"]]
FRAME = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 1, 1], "c": [0, 1, 1, 0]})
FAMILIES, CARDS = {"a": "a", "b": "ab", "c": "bc"}, dict.fromkeys("abc", 2)
PRIORS = {"a": np.ones(2), "b": np.array([[2.0, 1], [1, 3]])}
GAPPY = [*FRAME.to_dict("records"), {"a": 0, "c": 1}, {"c": 0}, {"b": 0, "c": 0}]


def exact(rows):
    return exact_means(FAMILIES, CARDS, rows, PRIORS, {"c": "b"})


def posterior_of(rows, **options):
    options |= {"tied": TIED, "prior": {"c": PRIORS["b"]}, "marginalize": True}
    return pk.network_posterior(CHAIN, as_frame(rows, list("abc")), **options)


def test_the_closed_form_adds_the_counts_and_has_the_prior_once():
    posterior = pk.network_posterior(CHAIN, FRAME, tied=TIED)
    assert posterior.counts["b"].tolist() == posterior.counts["c"].tolist() == [[2, 1], [1, 4]]
    assert posterior.log_evidence == pytest.approx(betaln(3, 3) + betaln(3, 2) + betaln(2, 5))
    means = posterior.summary()["mean"]
    assert means[["P(b=1 | a=1)", "P(c=1 | b=1)"]].tolist() == pytest.approx([5 / 7] * 2)
    assert "3 CPD rows" in repr(posterior)


def test_updates_partitions_and_pickles_keep_the_ties():
    whole = pk.network_posterior(CHAIN, FRAME, tied=TIED, states=dict.fromkeys("abc", (0, 1)))
    first = pk.network_posterior(CHAIN, FRAME[:1], tied=TIED)
    rest = pk.network_posterior(CHAIN, FRAME[1:], tied=[["c", "b"]], states={"b": [1, 0]})
    unpickled = pickle.loads(pickle.dumps(first))
    assert unpickled.update(FRAME[1:]).summary().equals(whole.summary())
    assert whole.combine(rest).counts["c"].tolist() == [[2, 2], [2, 8]]
    with pytest.raises(pk.InvalidModelError, match="same tables"):
        whole.combine(pk.network_posterior(CHAIN, FRAME))
    dask = pytest.importorskip("dask.dataframe")
    in_parts = pk.network_posterior(CHAIN, dask.from_pandas(FRAME, 3), tied=TIED)
    assert in_parts.summary().equals(whole.summary())


def test_members_must_agree_on_states_and_priors():
    with pytest.raises(pk.InvalidModelError, match=r"'b'.*'c'"):
        pk.network_posterior(CHAIN, FRAME, tied=TIED).update(FRAME.assign(c=2))
    with pytest.raises(pk.InvalidModelError, match="priors differ"):
        pk.network_posterior(CHAIN, FRAME, tied=TIED, prior={"b": 1, "c": 2})


def test_gibbs_matches_the_enumerated_posterior():
    assert largest_error(posterior_of(GAPPY).summary(), exact(GAPPY)) < 5


@pytest.mark.slow
def test_nuts_matches_it_too_and_serves_the_pymc_model():
    import pymc as pm

    posterior = posterior_of(GAPPY)
    draws = pk.sample(posterior, draws=500, tune=200, seed=0)
    for node, means in exact(GAPPY).items():
        assert draws.posterior[f"p_{node}"].mean(("chain", "draw")).values == pytest.approx(
            means, abs=0.03
        )
    model = posterior.to_pymc()
    assert [variable.name for variable in model.free_RVs] == ["p_a", "p_b"]
    pm.compute_log_likelihood(draws, model=model, progressbar=False)
    assert set(draws.log_likelihood) == {"counts_a", "counts_b", "rows_with_gaps"}


def test_a_query_draws_the_shared_table_once():
    """P(c=1 | a=1) is (1 − p) q + p², where p is Beta(5, 2) and q is Beta(2, 3)."""
    answer = pk.network_posterior(CHAIN, FRAME, tied=TIED).query(
        "c", {"a": 1}, new_case=False, seed=0, draws=10**5
    )
    assert answer.loc[1, "mean"] == pytest.approx(2 / 7 * 2 / 5 + 5 * 6 / (7 * 8), abs=0.003)


def test_a_new_case_is_one_more_row_under_the_ties():
    rows = GAPPY[:4]
    both, zero, one = (exact([*rows, {"c": 1} | a])["a"][0] for a in ({}, {"a": 0}, {"a": 1}))
    found = posterior_of(rows).query("a", {"c": 1}, new_case=True, seed=0).loc[0]
    assert abs(found["mean"] - (both - one) / (zero - one)) < 5 * found["mcse"] < 0.03


def test_compare_tests_a_shared_table_once():
    tied = pk.network_posterior(CHAIN, FRAME, tied=TIED)
    draws = pk.sample(tied, method="gibbs", tune=0, seed=0)
    comparison = pk.compare(draws, tied, alpha=1e-6)
    assert comparison.verdict == "agree" and len(comparison.table) == 6
    apart = pk.sample(pk.network_posterior(CHAIN, FRAME), method="gibbs", tune=0, seed=0)
    assert pk.compare(apart, tied).verdict == "disagree"


@pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
def test_the_hidden_states_of_a_tied_chain_are_aligned_together():
    hidden, shown = [f"h{i}" for i in range(4)], [f"x{i}" for i in range(4)]
    parents = dict(zip(hidden[1:] + shown, zip(hidden[:-1] + hidden), strict=True))
    tables = {"h0": [0.7, 0.3]} | dict.fromkeys(parents, np.array([[0.9, 0.1], [0.15, 0.85]]))
    model = pk.bayesian_network(tables, parents={n: list(above) for n, above in parents.items()})
    frame = pk.CliqueTreeInference(model).sample(300, seed=0)[shown]
    options = {"hidden": dict.fromkeys(hidden, 2), "tied": [hidden[1:], shown]}
    means = pk.network_posterior(nx.DiGraph(model.edges), frame, **options).mean_network()
    for cpd in model.cpds:
        assert means.get_cpds(cpd.variable).values == pytest.approx(cpd.values, abs=0.1)
