import networkx as nx
import numpy as np
import pytest
from studies import student_network

import pgmkit as pk

dd, distributed = pytest.importorskip("dask.dataframe"), pytest.importorskip("distributed")
pytestmark = pytest.mark.slow
DAG = nx.DiGraph(student_network().edges)


@pytest.fixture(scope="module")
def cluster():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as local, distributed.Client(local):
        yield


@pytest.fixture(scope="module")
def frame():
    """Sorted, so that no partition sees every state."""
    rows = pk.CliqueTreeInference(student_network()).sample(600, seed=0).astype(float)
    return rows.sort_values("G", ignore_index=True).assign(n=np.arange(600) % 3)


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("structure", [DAG, list(map(set, DAG.edges))], ids=["Bayesian", "Markov"])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_fit_is_the_one_in_memory(frame, structure, missing):
    frame = frame.mask(
        (np.random.default_rng(0).random(frame.shape) < missing) & (frame.columns != "n")
    )
    here = pk.fit_network(structure, frame, weights="n")
    there = pk.fit_network(structure, dd.from_pandas(frame, npartitions=4), weights="n")
    assert (there.rows, there.deviance) == (here.rows, pytest.approx(here.deviance))
    assert there.log_likelihood == pytest.approx(here.log_likelihood, abs=1e-8)
    joints = [
        pk.CliqueTreeInference(fit.network).query(list("DIGSL")).values for fit in (here, there)
    ]
    np.testing.assert_allclose(*joints, atol=1e-6)


@pytest.mark.usefixtures("cluster")
def test_a_posterior_is_the_one_in_memory(frame):
    parts = dd.from_pandas(frame, npartitions=4)
    here, there = (pk.network_posterior(DAG, own, weights="n") for own in (frame, parts))
    assert there.summary().equals(here.summary())
    assert there.update(parts).rows == 2 * here.rows
    with pytest.raises(pk.InvalidDataError, match="name of one of its columns"):
        pk.network_posterior(DAG, parts, weights=np.ones(600))
    with pytest.raises(pk.UnknownStateError, match=r"Row \d+, column 'G'"):
        pk.network_posterior(DAG, parts, states={"G": [0, 1]})


@pytest.mark.usefixtures("cluster")
def test_ties_conditions_and_errors_are_those_in_memory(frame):
    frame = frame.mask((np.arange(600) % 5 == 0)[:, None] & (frame.columns == "S"))
    dag, options = nx.DiGraph(["IS", "DL"]), {"tied": [["S", "L"]], "given": "I", "restarts": 1}
    here, there = (
        pk.fit_network(dag, rows, **options)
        for rows in (frame, dd.from_pandas(frame, npartitions=4))
    )
    assert (there.parameters, there.degrees_of_freedom) == (3, here.degrees_of_freedom)
    np.testing.assert_allclose(there.summary()["se"], here.summary()["se"], rtol=1e-5)
