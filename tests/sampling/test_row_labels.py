"""What PyMC and ``recover`` give by row can be joined to the frame."""

import arviz as az
import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import pgmkit as pk

pytestmark = pytest.mark.slow

INDEXES = {
    "dates": pd.to_datetime(["2020-03-01", "2020-01-01", "2020-02-01"]),
    "dates in a zone": pd.date_range("2020-01-01", periods=3, tz="Europe/Paris"),
    "floats": pd.Index([2.5, 0.5, 1.0], name="dose"),
    "text": pd.Index(["c", "a", "b"]),
    "pairs": pd.MultiIndex.from_tuples([("b", 1), ("a", 2), ("a", 1)], names=["id", "visit"]),
    "unnamed pairs": pd.MultiIndex.from_tuples([("b", 1), ("a", 2), ("a", 1)]),
    "pairs named as axes": pd.MultiIndex.from_tuples(
        [("b", 1), ("a", 2), ("a", 1)], names=["chain", "ill"]
    ),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_recovered_states_keep_the_frames_labels(index):
    frame = pd.DataFrame({"test": [0, 1, 1]}, index)
    with pm.Model():
        share = pm.Dirichlet("share", [1, 1])
        tables = {"ill": share, "test": np.eye(2)}
        graph = nx.DiGraph([("ill", "test")])
        pk.network_likelihood("rows", graph, tables, observed=frame, states={"ill": [0, 1]})
        ill = pk.recover({"share": [[[0.5, 0.5]] * 3]}, "rows", seed=0)["ill"]
    frame["ill"] = ill.mean(["chain", "draw"]).to_series()
    assert frame["ill"].tolist() == [0, 1, 1]


def test_sequences_of_one_row_each_keep_their_own_log_likelihoods():
    frame = pd.DataFrame(
        {"id": ["c", "a", "b"], "t": [3, 0, 1], "s": [0, 1, 2], "w": [1, 2, 3]}, [10, 20, 30]
    )
    start = np.array([0.2, 0.3, 0.5])
    with pm.Model():
        tables = {("s", 0): pm.Dirichlet("start", np.ones(3)), ("s", 1): np.full((3, 3), 1 / 3)}
        graph = nx.DiGraph([(("s", 0), ("s", 1))])
        pk.network_likelihood(
            "rows", graph, tables, observed=frame, sequence="id", time="t", weights="w"
        )
        draws = {"start": start[None, None]}
        result = az.from_dict(draws if az.__version__.startswith("0.") else {"posterior": draws})
        logs = pm.compute_log_likelihood(result, progressbar=False).log_likelihood["rows"]
        states = pk.recover(draws, "rows")["s"]
    found = logs.squeeze(["chain", "draw"]).to_series()
    assert found.index.tolist() in ([10, 20, 30], ["c", "a", "b"])
    np.testing.assert_allclose(found, [1, 2, 3] * np.log(start))
    assert states.to_series().tolist() == [0, 1, 2]
