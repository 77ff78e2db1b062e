"""What ``pk.sample`` returns serves PyMC and ArviZ as a result of ``pm.sample`` does."""

import pickle

import arviz as az
import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import pgmkit as pk

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning:(?!pytensor)")]

COIN = pk.beta_posterior(heads=90, tails=10)
RUN = {"seed": 0, "draws": 500, "tune": 200, "chains": 2}


@pytest.fixture(scope="module")
def network():
    """Text, Boolean and single states, a row without data, and a name that ArviZ has taken."""
    frame = pd.DataFrame({"rain fall": ["no"] * 90 + ["oui é"] * 10, "one": 7})
    frame["draw"] = frame.index % 10 > 0
    dag = nx.DiGraph([("rain fall", "draw"), ("one", "draw")])
    return pk.network_posterior(dag, frame, states={"rain fall": ["no", "oui é", "unseen"]})


@pytest.fixture(scope="module", params=["pymc", "hmc", "nutpie"])
def options(request):
    if request.param == "hmc":
        return RUN | {"method": "hmc", "step_size": 0.1, "n_steps": 5}
    pytest.importorskip(request.param)
    return RUN | {"nuts_sampler": request.param}


def predicted(result, model):
    more = pm.sample_posterior_predictive(result, model, random_seed=0, progressbar=False)
    return more["posterior_predictive"]


def assert_binomial(counts, n, p):
    """Given the draws of p the counts are independent, so six standard errors are safe."""
    assert abs((counts - n * p).sum()) < 6 * np.sqrt((n * p * (1 - p)).sum())
    assert 0.6 < ((counts - n * p) ** 2).sum() / (n * p * (1 - p)).sum() < 1.4


def test_a_coins_predictions_follow_its_posterior(options):
    result = pk.sample(COIN, **options)
    seen = predicted(result, COIN.to_pymc())["seen"].values
    assert_binomial(seen, 100, result["posterior"]["p"].values)
    assert seen.mean() == pytest.approx(89.2, abs=1.5)
    assert seen.std() == pytest.approx(4.3, abs=1.2)


def test_predictions_for_another_number_of_flips():
    coin = pk.beta_posterior(heads=3 * 10**9, tails=10**9, prior=(0.3, 7))
    result, model = pk.sample(coin, **RUN), coin.to_pymc()
    pm.set_data({"heads": 0.0, "tails": 40.0}, model=model)
    assert_binomial(predicted(result, model)["seen"].values, 40, result["posterior"]["p"].values)


def test_a_networks_predictions_follow_its_posterior(network, options):
    result = pk.sample(network, **options)
    counts, p = predicted(result, network.to_pymc()), result["posterior"]
    no = {"rain fall": "no"}
    assert_binomial(counts["counts_rain fall"].sel(no).values, 100, p["p_rain fall"].sel(no).values)
    wet = no | {"draw.2": "True"}
    assert_binomial(counts["counts_draw.2"].sel(wet).values, 90, p["p_draw.2"].sel(wet).values)
    assert not counts["counts_draw.2"].sel({"rain fall": "unseen"}).any()


def test_log_likelihoods(network):
    result = pk.sample(COIN, **RUN)
    pm.compute_log_likelihood(result, model=COIN.to_pymc(), progressbar=False)
    expected = stats.binom.logpmf(90, 100, result["posterior"]["p"].values)
    np.testing.assert_allclose(result["log_likelihood"]["seen"].squeeze(), expected, rtol=1e-6)

    result = pk.sample(network, **RUN)
    pm.compute_log_likelihood(result, model=network.to_pymc(), progressbar=False)
    expected = stats.multinomial.logpmf([90, 10, 0], 100, result["posterior"]["p_rain fall"].values)
    found = result["log_likelihood"]
    np.testing.assert_allclose(found["counts_rain fall"].squeeze(), expected, rtol=1e-6)
    assert np.isfinite(found["counts_draw.2"]).all()


def test_summaries(network, options):
    for posterior, variable, row, rows in (
        (COIN, "p", "p", 1),
        (network, "p_rain fall", "p_rain fall[no]", 9),
    ):
        result = pk.sample(posterior, **options)
        summary = az.summary(result)
        first = result["posterior"][variable].values.reshape(1000, -1)[:, 0]
        assert len(summary) == rows
        assert float(summary.loc[row, "mean"]) == pytest.approx(first.mean(), abs=0.01)
        assert result["sample_stats"].attrs["tuning_steps"] == 200


@pytest.mark.parametrize("way", ["netcdf", "pickle"])
def test_a_saved_result_loads_whole_and_still_predicts(network, options, way, tmp_path):
    if way == "netcdf":
        pytest.importorskip("h5py")
    for name, posterior in (("coin", COIN), ("network", network)):
        result = pk.sample(posterior, **options | {"draws": 20})
        if way == "netcdf":
            result.to_netcdf(str(tmp_path / name))
            loaded = az.from_netcdf(str(tmp_path / name))
        else:
            loaded = pickle.loads(pickle.dumps(result))
        assert set(loaded) == set(result)
        for group in result:
            assert all(loaded[group][key].equals(own) for key, own in result[group].items())
        assert loaded["posterior"].attrs["seed"] == "0"
        if options.get("nuts_sampler") == "pymc" and way == "netcdf":
            before, after = (predicted(run, posterior.to_pymc()) for run in (result, loaded))
            assert all(after[key].equals(own) for key, own in before.items())
