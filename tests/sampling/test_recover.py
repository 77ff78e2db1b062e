"""The states that a PyMC model summed out, drawn again."""

import arviz as az
import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr
from scipy import stats
from studies import four_cycle_network, student_network

import pgmkit as pk

pytestmark = pytest.mark.slow
PAIR = nx.DiGraph([("z", "y")])


@pytest.fixture(autouse=True)
def without_compiling():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def any_draws(chains, draws):
    return {"unrelated": np.zeros((chains, draws))}


@pytest.mark.parametrize(
    ("network", "evidence"), [(student_network(), {"L": 1}), (four_cycle_network(), {"A": 1})]
)
def test_the_joint_agrees_with_the_engine(network, evidence):
    with pm.Model():
        pk.network_likelihood("rows", network, {}, observed=pd.DataFrame([evidence] * 2))
        drawn = pk.recover(any_draws(4, 2000), "rows", seed=0).isel(rows_row=1, drop=True)
    assert all((drawn[node] == state).all() for node, state in evidence.items())
    hidden = [node for node in network if node not in evidence]
    exact = pk.CliqueTreeInference(network).query(hidden, evidence)
    assert pk.compare(drawn[hidden], exact, alpha=1e-6).verdict == "agree"


def test_rows_follow_their_own_tables_and_log_likelihoods():
    shares, answers = np.array([[0.2, 0.8], [0.7, 0.3]]), np.array([[0.9, 0.1], [0.3, 0.7]])
    logs = np.array([[-1e4, -1e4 - 1], [2, 0]])
    with pm.Model():
        options = {"states": {"z": 2, "y": 2}, "log_likelihoods": {"z": logs}}
        frame = pd.DataFrame({"y": [1, None]})
        pk.network_likelihood("rows", PAIR, {"z": shares, "y": answers}, observed=frame, **options)
        drawn = pk.recover(any_draws(4, 2000), "rows", variables="z", seed=1)
    odds = np.array([4 * 7 / np.e, 3 / 7 / np.e**2])
    assert pk.compare(drawn, stats.bernoulli(odds / (1 + odds)), alpha=1e-6).verdict == "agree"


def copying_model(rows=3, **options):
    """z is certain, given the draw of ``which``."""
    with pm.Model() as model:
        pm.Normal("unused")
        which, seen = pm.Bernoulli("which", 0.5), pm.Normal("seen", observed=1.0)
        tables = {"z": [seen - which, which], "y": np.eye(2)}
        frame = pd.DataFrame({"y": None}, index=[f"case {at}" for at in range(rows)])
        states = {"z": ["lo", "hi"], "y": 2}
        pk.network_likelihood("rows", PAIR, tables, observed=frame, states=states, **options)
    return model


@pytest.mark.parametrize("max_memory", [None, 20_000])
def test_each_draw_gets_its_own_states_in_any_batches(max_memory):
    which = np.random.default_rng(0).integers(2, size=(2, 37))
    draws = xr.Dataset({"which": (("draw", "chain"), which.T)}, {"draw": np.arange(37) * 5})
    drawn = pk.recover(draws, "rows", model=copying_model(max_memory=max_memory))
    assert drawn["z"].dims == ("chain", "draw", "rows_row")
    assert (drawn["z"] == which[..., None]).all() and (drawn["y"] == drawn["z"]).all()
    assert drawn["draw"].equals(draws["draw"]) and drawn["z"].attrs["states"] == ["lo", "hi"]
    assert az.summary(drawn, kind="stats").index[0] == "y[case 0]"


def test_a_seed_gives_the_same_draws_whichever_variables_are_kept(student):
    with pm.Model(), pm.Model("inner"):
        pk.network_likelihood("rows", student, {}, observed=pd.DataFrame({"L": [0, 1]}))
        everything = pk.recover(any_draws(1, 50), "rows", seed=3)
        assert pk.recover(any_draws(1, 50), "rows", variables="G", seed=3).equals(everything[["G"]])


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"name": "seen"}, pk.UnknownVariableError, "It added 'rows'"),
        ({"variables": "Z"}, pk.UnknownVariableError, "mean 'z'"),
        ({"draws": {"unused": [[0.0]]}}, pk.InvalidDataError, "'which', which the draws lack"),
        ({"draws": {"which": 1}}, pk.InvalidDataError, r"\(chain, draw, ...\)"),
        ({"draws": {"which": [[2]]}}, pk.InvalidModelError, "not a distribution"),
        ({"draws": {"which": np.zeros((4, 10**6), int)}}, pk.TooLargeError, "thin the draws"),
        ({"model": None}, pk.InvalidModelError, r"pm\.Model"),
    ],
)
def test_faults_are_named(changes, error, message):
    options = {"draws": {"which": [[1]]}, "name": "rows", "model": copying_model(max_memory=1e7)}
    with pytest.raises(error, match=message):
        pk.recover(**options | changes)


def test_an_impossible_row_is_not_completed():
    with pm.Model():
        tables, frame = {"z": [1, 0], "y": np.eye(2)}, pd.DataFrame({"y": [0, 1]})
        pk.network_likelihood("rows", PAIR, tables, observed=frame, states={"z": 2}, weights=[1, 0])
        with pytest.raises(pk.ImpossibleEvidenceError, match="position 1"):
            pk.recover(any_draws(1, 3), "rows")
