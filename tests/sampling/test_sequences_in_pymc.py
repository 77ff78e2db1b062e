"""Two-slice models inside a PyMC model."""

import warnings

import arviz as az
import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import over_all_paths
from scipy.special import log_softmax
from strategies import randoms
from verdicts.runs import from_arviz

import pgmkit as pk

pytestmark = pytest.mark.slow
CHAIN = nx.DiGraph([(("z", 0), ("z", 1))])
HMM = nx.DiGraph([*CHAIN.edges, (("z", 0), ("y", 0))])
TABLES = {("z", 0): [0.6, 0.4], "z": [[0.9, 0.1], [0.3, 0.7]], "y": [[0.8, 0.2], [0.25, 0.75]]}
STATES = {"z": 2, "y": 2}


@pytest.fixture(autouse=True, scope="module")
def without_compiling():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def sequence_logs(graph, tables, frame, **options):
    with pm.Model() as model:
        rows = pk.network_likelihood("rows", graph, tables, observed=frame, time="t", **options)
    return pm.logp(rows, model.rvs_to_values[rows])


@settings(max_examples=15)
@given(randoms, st.booleans(), st.sampled_from([(-3, 3), (-800, 0), (-1e5, 1e3)]))
def test_values_and_gradients_match_brute_force(rng, moves_vary, span):
    """The rows are shuffled, and unless the moves vary by row, some times are skipped."""
    steps = [(at, at + t) for at in range(3) for t in range(rng.integers(1, 5))]
    frame = pd.DataFrame(steps, columns=["id", "t"]).sample(
        frac=1 if moves_vary else 0.7, random_state=rng
    )
    frame["y"], count = rng.choice([0, 1, np.nan], len(frame)), len(frame)
    frame["n"] = rng.choice([0, 1, 2.5], 3)[frame["id"]]
    shapes = [(3,), (count, 3, 3) if moves_vary else (3, 3), (count, 3, 2)]
    values = [*(rng.normal(0, 3, shape) for shape in shapes), rng.uniform(*span, (count, 3))]
    inputs = [pt.tensor(shape=value.shape) for value in values]
    tables = {key: pt.special.softmax(x, axis=-1) for key, x in zip(TABLES, inputs, strict=False)}
    options = {"states": {"z": 3, "y": 2}, "log_likelihoods": {"z": inputs[-1]}, "weights": "n"}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Every gap")
        logs = sequence_logs(HMM, tables, frame, sequence="id", **options)
    total = pm.pytensorf.rewrite_pregrad(logs.sum())
    found, *gradients = pytensor.function(inputs, [logs, *pt.grad(total, inputs)])(*values)

    def expected(*values):
        tables = [log_softmax(value, axis=-1) for value in values[:-1]]
        return frame.groupby("id")["n"].first().to_numpy() * over_all_paths(
            frame, *tables, values[-1]
        )

    assert found == pytest.approx(expected(*values), abs=1e-8)
    for at, gradient in enumerate(gradients):
        step = 1e-3 * rng.normal(size=gradient.shape)
        up, down = (
            expected(*values[:at], values[at] + s, *values[at + 1 :]) for s in (step, -step)
        )
        assert (gradient * step).sum() == pytest.approx((up - down).sum() / 2, abs=5e-8)


def test_the_geyser_has_hmmlearns_density(data):
    hmm = pytest.importorskip("hmmlearn.hmm")
    eruptions = pd.read_csv(data / "tables" / "geyser.csv").to_numpy()
    peer = hmm.GaussianHMM(3, "full", random_state=0).fit(eruptions)
    logs = pm.logp(pm.MvNormal.dist(peer.means_, peer.covars_), eruptions[:, None])
    found = sequence_logs(
        CHAIN,
        {("z", 0): peer.startprob_, "z": peer.transmat_},
        pd.DataFrame({"t": range(len(eruptions))}),
        states={"z": 3},
        log_likelihoods={"z": logs},
    )
    assert found.eval() == pytest.approx([peer.score(eruptions)], rel=1e-10)


@pytest.mark.parametrize("kept", [0, 1])
def test_a_model_may_leave_out_either_copy_of_a_table(kept):
    tables = {("z", 0): TABLES["z", 0], ("z", 1): TABLES["z"], ("y", kept): TABLES["y"]}
    model = pk.bayesian_network(tables, parents={("z", 1): [("z", 0)], ("y", kept): [("z", kept)]})
    frame = pd.DataFrame({"t": [0, 1, 3], "y": [0, 1, 1]})
    expected = pk.CliqueTreeInference(model).log_likelihood(frame, time="t").to_numpy()
    assert sequence_logs(model, {}, frame).eval() == pytest.approx(expected)
    assert sequence_logs(HMM, tables, frame, states=STATES).eval() == pytest.approx(expected)


def test_a_given_input_drives_the_moves_and_needs_every_step():
    graph = nx.DiGraph([(("x", 1), ("z", 1)), *CHAIN.edges])
    moves = np.array([np.eye(2), [[0.3, 0.7], [0.4, 0.6]]])
    frame = pd.DataFrame({"t": [0, 1, 2, 3], "x": [1, 0, 1, 1], "z": [0, None, None, 1]})
    tables = {("z", 0): [0.5, 0.5], "z": moves}
    found = sequence_logs(graph, tables, frame, given="x").eval()
    assert np.exp(found) == pytest.approx([0.5 * (0.3 * 0.7 + 0.7 * 0.6)])
    with pytest.raises(pk.InvalidDataError, match="a row for each skipped time"):
        sequence_logs(graph, tables, frame.drop(2), given="x")


def test_recovered_paths_agree_with_the_unrolled_network():
    frame = pd.DataFrame({"t": [3, 0, 1, 5], "id": [1, 1, 1, 0], "y": [1, 0, None, 1]})
    with pm.Model():
        options = {"time": "t", "sequence": "id", "states": STATES}
        pk.network_likelihood("rows", HMM, TABLES, observed=frame, **options)
        drawn = pk.recover({"unrelated": np.zeros((4, 2000))}, "rows", seed=0)
    assert drawn["z"].shape == (4, 2000, 4) and (drawn["y"][..., [0, 1, 3]] == [1, 0, 1]).all()
    tables = {("z", 0): TABLES["z", 0], ("z", 1): TABLES["z"], ("y", 0): TABLES["y"]}
    model = pk.bayesian_network(tables, parents={("z", 1): [("z", 0)], ("y", 0): [("z", 0)]})
    paths = {("z", t): drawn["z"].values[..., row] for row, t in enumerate([3, 0, 1])}
    paths["y", 1] = drawn["y"].values[..., 2]
    engine = pk.CliqueTreeInference(pk.unroll(model, 4))
    exact = engine.query(list(paths), {("y", 0): 0, ("y", 3): 1})
    assert pk.compare(paths, exact, alpha=1e-6).verdict == "agree"


def test_leave_one_out_is_by_sequence_and_predictions_by_row():
    rng, names = np.random.default_rng(0), ["ann", "bob", "cy"]
    frame = pd.DataFrame({"id": names * 4, "t": np.arange(12) // 3, "y": rng.integers(2, size=12)})
    with pm.Model():
        tables = TABLES | {"z": np.eye(2), "y": pm.Dirichlet("p", np.ones((2, 2)))}
        options = {"time": "t", "sequence": "id", "states": STATES}
        pk.network_likelihood("rows", HMM, tables, observed=frame.assign(z=None), **options)
        values = {"p": rng.dirichlet([20, 20], (2, 100, 2))}
        draws = from_arviz(values)
        pm.compute_log_likelihood(draws, progressbar=False)
        predicted = pm.sample_posterior_predictive(draws.isel(draw=slice(5)), progressbar=False)
    assert draws.log_likelihood["rows"]["rows_dim_0"].values.tolist() == names
    with warnings.catch_warnings(action="ignore"):
        assert az.loo(draws, pointwise=True).pareto_k.shape == (3,)
    hidden = predicted.posterior_predictive["rows"].sel(rows_node="z").values
    assert hidden.shape == (2, 5, 12) and (hidden[..., 3:] == hidden[..., :-3]).all()


@pytest.mark.parametrize("sampler", ["pymc", "nutpie"])
def test_a_chain_samples_in_other_processes_and_threads(sampler):
    """The means are far apart, so each has the Normal posterior of its own steps."""
    pytest.importorskip(sampler)
    seen = np.array([-50.5, -49, 51, 50, 49.5, -50])
    with pm.Model():
        mean = pm.Normal("mean", [-50, 50], 1)
        pk.network_likelihood(
            "rows",
            CHAIN,
            {("z", 0): [0.5, 0.5], "z": TABLES["z"]},
            observed=pd.DataFrame({"t": range(6)}),
            time="t",
            states={"z": 2},
            log_likelihoods={"z": -((seen[:, None] - mean) ** 2) / 2},
        )
        options = {"mp_ctx": "spawn"} if sampler == "pymc" else {}
        options |= {"nuts_sampler": sampler, "random_seed": 0, "progressbar": False}
        draws = pm.sample(300, tune=100, chains=2, cores=2, **options).posterior["mean"]
    assert draws.mean(("chain", "draw")).values == pytest.approx([-49.875, 50.125], abs=0.15)
