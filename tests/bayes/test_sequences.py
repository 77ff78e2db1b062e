"""Posteriors of two-slice models, beside the enumerated posterior of the unrolled network."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import exact_means, largest_error

import pgmkit as pk

H0, H1, X0, X1 = ("h", 0), ("h", 1), ("x", 0), ("x", 1)
HMM, LONG = nx.DiGraph([(H0, H1), (H0, X0)]), {"sequence": "id", "time": "t"}
FRAME = pd.DataFrame({"id": [1, 1, 1, 2, 2], "t": [5, 6, 7, 0, 1], "h": [0, 0, 1, 1, 1]})
FRAME["x"] = [0, 1, 1, 1, 1]


def test_complete_sequences_are_counted():
    posterior = pk.network_posterior(HMM, FRAME[::-1], prior={"x": 2}, **LONG)
    assert [posterior.counts[node].tolist() for node in (H0, H1, X1)] == [
        [1, 1],
        [[1, 1], [0, 1]],
        [[1, 1], [0, 3]],
    ]
    assert posterior.pseudo_counts[X0].sum() == 8 and posterior.rows == 5
    first = pickle.loads(pickle.dumps(pk.network_posterior(HMM, FRAME[3:], prior={"x": 2}, **LONG)))
    assert first.update(FRAME[:3]).summary().equals(posterior.summary())
    assert posterior.mean_network().get_cpds(H1).values[1, 1] == pytest.approx(2 / 3)
    dag = nx.DiGraph([*HMM.edges, (H0, ("y", 0))])
    twice = pk.network_posterior(dag, FRAME.assign(y=FRAME["x"]), tied=[["x", "y"]], **LONG)
    assert twice.counts["y", 1].tolist() == [[2, 2], [0, 6]]


def test_hidden_and_skipped_steps_match_the_unrolled_network():
    frame = pd.DataFrame({"id": [1, 1, 1, 2, 2, 3], "t": [0, 1, 2, 0, 2, 0]})
    frame["x"], frame["n"] = [0, 0, 1, 1, 1, 0], [2, 2, 2, 1, 1, 1]
    emissions = np.array([[9.0, 1], [1, 9]])
    options = {"hidden": {"h": 2}, "prior": {"x": emissions}, "weights": "n"}
    posterior = pk.network_posterior(HMM, frame, **options, **LONG)
    h, x = [("h", t) for t in range(3)], [("x", t) for t in range(3)]
    families = {h[t]: h[max(t - 1, 0) : t + 1] for t in range(3)} | {
        x[t]: (h[t], x[t]) for t in range(3)
    }
    rows = [dict(zip(x, [0, 0, 1], strict=True))] * 2 + [{x[0]: 1, x[2]: 1}, {x[0]: 0}]
    priors = {H0: np.ones(2), H1: np.ones((2, 2)), X0: emissions}
    ties = {h[2]: H1, x[1]: X0, x[2]: X0}
    means = exact_means(families, dict.fromkeys(families, 2), rows, priors, ties)
    assert largest_error(posterior.summary(), means) < 5
    assert posterior.query(H1, {X0: 1}, new_case=True, seed=0)["mean"].sum() == pytest.approx(1)
    assert pk.sample(posterior, method="gibbs", draws=5, tune=0).posterior.sizes["draw"] == 5
    by_nuts = pk.sample(posterior, chains=2, draws=1500, seed=0).posterior
    listed = [name for name in by_nuts if name != "p_('x', 1)"]  # the summary has that table once
    found = np.concatenate([by_nuts[name].mean(["chain", "draw"]) for name in listed], axis=None)
    assert found == pytest.approx(posterior.summary()["mean"].to_numpy(), abs=0.05)
    with pytest.raises(pk.InvalidModelError, match="network_likelihood"):
        posterior.to_pymc()


def test_the_slices_of_a_hidden_chain_are_aligned_together():
    stay = [[0.9, 0.1], [0.2, 0.8]]
    tables = {H0: [0.7, 0.3], H1: stay, X0: [[0.95, 0.05], [0.1, 0.9]]}
    model = pk.bayesian_network(tables, parents={H1: [H0], X0: [H0]})
    wide = pk.CliqueTreeInference(pk.unroll(model, 4)).sample(200, seed=0)
    steps = [pd.DataFrame({"id": wide.index, "t": t, "x": wide["x", t]}) for t in range(4)]
    posterior = pk.network_posterior(HMM, pd.concat(steps), hidden={"h": 2}, **LONG)
    assert pytest.approx(np.array(stay), abs=0.1) == posterior.mean_network().get_cpds(H1).values.T
