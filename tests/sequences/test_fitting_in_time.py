"""Fits of two-slice models: against counting, a plain Baum-Welch step, and published values."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import pgmkit as pk

CHAIN = nx.DiGraph([(("z", 0), ("z", 1)), (("z", 0), ("y", 0))])
IN_TIME = {"sequence": "id", "time": "t"}
START, MOVES, SEEN = [0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]], [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]]


def chain(start=START, moves=MOVES, seen=SEEN, states=None):
    tables = {("z", 0): start, ("z", 1): moves, ("y", 0): seen}
    parents = {("z", 1): [("z", 0)], ("y", 0): [("z", 0)]}
    return pk.bayesian_network(tables, parents=parents, states=states)


def table(network, node):
    (cpd,) = [cpd for cpd in network.cpds if tuple(cpd.variable) == node]
    return np.moveaxis(cpd.values, 0, -1)


@pytest.fixture(scope="module")
def panel():
    """Sequences of unequal lengths, shuffled, with the true states."""
    rng, rows = np.random.default_rng(0), []
    for person in range(150):
        state = rng.choice(2, p=START)
        for time in range(rng.integers(1, 9)):
            rows.append((person, time + person % 3, state, rng.choice(3, p=SEEN[state])))
            state = rng.choice(2, p=MOVES[state])
    return pd.DataFrame(rows, columns=["id", "t", "z", "y"]).sample(frac=1, random_state=0)


def test_complete_sequences_are_counted(panel):
    fit, ordered = pk.fit_network(CHAIN, panel, **IN_TIME), panel.sort_values(["id", "t"])
    moves = pd.crosstab(ordered.groupby("id")["z"].shift(), ordered["z"], normalize="index")
    assert table(fit.network, ("z", 1)) == pytest.approx(moves.to_numpy())
    assert table(fit.network, ("z", 0))[1] == pytest.approx(
        ordered.groupby("id")["z"].first().mean()
    )
    for copy in (("y", 0), ("y", 1)):
        seen = pd.crosstab(panel["z"], panel["y"], normalize="index")
        assert table(fit.network, copy) == pytest.approx(seen.to_numpy())
    assert (fit.parameters, fit.rows, fit.iterations) == (7, len(panel), 1)
    assert type(fit.network).__name__ == "DynamicBayesianNetwork"


@pytest.mark.filterwarnings("ignore:The fit had not converged")
def test_one_iteration_is_a_step_of_baum_welch(panel):
    start, moves, seen = map(np.array, (START, MOVES, SEEN))
    counts = [np.zeros(2), np.zeros((2, 2)), np.zeros((2, 3))]
    for _, rows in panel.sort_values("t").groupby("id"):
        y = rows["y"].to_numpy()
        alpha, beta = [start * seen[:, y[0]]], [np.ones(2)]
        for early, late in zip(y[1:], y[:0:-1], strict=True):
            alpha.append(alpha[-1] @ moves * seen[:, early])
            beta.insert(0, moves @ (seen[:, late] * beta[0]))
        mass = alpha[-1].sum()
        counts[0] += alpha[0] * beta[0] / mass
        for t in range(len(y)):
            counts[2][:, y[t]] += alpha[t] * beta[t] / mass
            if t:
                counts[1] += np.outer(alpha[t - 1], seen[:, y[t]] * beta[t]) * moves / mass
    fit = pk.fit_network(
        chain(), panel.drop(columns="z"), hidden="z", restarts=1, max_iterations=1, **IN_TIME
    )
    for node, expected in zip([("z", 0), ("z", 1), ("y", 1)], counts, strict=True):
        assert table(fit.network, node) == pytest.approx(expected / expected.sum(-1, keepdims=True))


def test_a_hidden_chain_with_errors_weights_and_a_round_trip(panel, tmp_path):
    frame = panel.drop(columns="z")
    fit = pk.fit_network(CHAIN, frame, hidden={"z": 2}, restarts=4, **IN_TIME)
    summary = pickle.loads(pickle.dumps(fit)).summary()
    assert fit.is_identified and summary["se"].between(0.005, 0.3).all()
    doubled = pk.fit_network(fit.network, frame.assign(n=2), weights="n", restarts=1, **IN_TIME)
    assert doubled.log_likelihood == pytest.approx(2 * fit.log_likelihood)
    assert doubled.summary()["se"].to_numpy() == pytest.approx(summary["se"] / 2**0.5, rel=1e-2)
    with pytest.warns(pk.PgmkitWarning):  # that the states come back as text
        pk.save(fit.network, tmp_path / "chain.bif")
    for network in (fit.network, pk.load(tmp_path / "chain.bif")):
        logs = pk.CliqueTreeInference(network).log_likelihood(frame, **IN_TIME)
        assert logs.sum() == pytest.approx(fit.log_likelihood)


def test_given_inputs_fixed_tables_and_priors_by_name(panel):
    fit = pk.fit_network(CHAIN, panel, given="z", **IN_TIME)
    seen = pd.crosstab(panel["z"], panel["y"])
    expected = (seen * np.log(seen.div(seen.sum(axis=1), axis=0))).sum().sum()
    assert (fit.log_likelihood, fit.parameters) == (pytest.approx(expected), 4)
    fit = pk.fit_network(chain(), panel, fixed="y", prior={("z", 1): 1e9}, **IN_TIME)
    assert table(fit.network, ("y", 1)) == pytest.approx(np.array(SEEN)) and fit.parameters == 3
    assert table(fit.network, ("z", 1)) == pytest.approx(0.5, abs=1e-5)
    with pytest.raises(pk.InvalidDataError, match="must be filled"):
        pk.fit_network(CHAIN, panel[panel["t"] != 3], given="z", **IN_TIME)


def test_a_step_that_kept_zeros_rule_out_is_named():
    frame = pd.DataFrame({"id": list("aabb"), "t": [0, 1, 4, 5], "z": [0, 1, 1, 0], "y": 0})
    with pytest.raises(pk.ImpossibleEvidenceError, match="Sequence 'b', time 5"):
        pk.fit_network(chain(moves=[[0.5, 0.5], [0, 1]]), frame, keep_zeros=True, **IN_TIME)
    with pytest.raises(pk.InvalidDataError, match="'a' has rows of different weights"):
        pk.fit_network(CHAIN, frame, weights=[1, 2, 3, 3], **IN_TIME)


def test_sequences_that_span_dask_partitions_are_put_together(panel):
    dask = pytest.importorskip("dask.dataframe")
    fits = [pk.fit_network(CHAIN, f, **IN_TIME) for f in (panel, dask.from_pandas(panel, 3))]
    assert fits[0].log_likelihood == pytest.approx(fits[1].log_likelihood)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("states", "expected", "parameters"),
    [(1, -14943.73, 4), (2, -13921.09, 11), (3, -13557.20, 20), (4, -13392.93, 31)],
)
def test_rlms(data, states, expected, parameters):
    frame = pd.read_csv(data / "tables" / "rlms.csv").set_axis(["id", "t", "y"], axis=1)
    fit = pk.fit_network(CHAIN, frame, hidden={"z": states}, **IN_TIME)
    assert (fit.log_likelihood, fit.parameters) == (pytest.approx(expected, abs=0.01), parameters)


@pytest.mark.slow
def test_cav(data):
    frame = pd.read_csv(data / "tables" / "cav.csv").set_axis(["id", "t", "y"], axis=1)
    moves = [[0.7, 0.1, 0.1, 0.1], [0, 0.8, 0.1, 0.1], [0, 0, 0.9, 0.1], [0, 0, 0, 1]]
    seen = [[0.9, 0.1, 0, 0], [0.1, 0.8, 0.1, 0], [0, 0.1, 0.9, 0], [0, 0, 0, 1]]
    start = chain([1, 0, 0, 0], moves, seen, {node: [1, 2, 3, 4] for node in CHAIN})
    fit = pk.fit_network(start, frame, hidden="z", keep_zeros=True, **IN_TIME)
    assert (fit.log_likelihood, fit.parameters) == (pytest.approx(-1713.3798, abs=1e-3), 10)
    assert table(fit.network, ("z", 1))[0] == pytest.approx(
        [0.8758, 0.0761, 0.0058, 0.0424], abs=1e-4
    )


@pytest.mark.slow
def test_mvad(data):
    wide = pd.read_csv(data / "tables" / "mvad.csv").rename_axis("id").reset_index()
    frame = wide.melt("id", var_name="t", value_name="y")
    assert pk.fit_network(CHAIN, frame, hidden={"z": 5}, **IN_TIME).log_likelihood >= -16250.035
