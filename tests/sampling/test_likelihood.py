"""A network inside a PyMC model."""

import itertools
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
from oracles import Joint, log
from strategies import frame_of, models, randoms, rows_with_gaps, shuffled
from studies import four_cycle_network, student_network
from verdicts.runs import assert_agrees_but_for_chance

import pgmkit as pk

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error:Numba will use object mode")]
PYTHON = pytensor.Mode("py", "fast_compile")


def row_logs(model, tables, frame, **options):
    with pm.Model():
        rows = pk.network_likelihood("rows", model, tables, observed=frame, **options)
        return pm.logp(rows, pm.modelcontext(None).rvs_to_values[rows])


def gappy(model, count=40, missing=0.3):
    frame = pk.CliqueTreeInference(model).sample(count, seed=0)
    return frame.mask(np.random.default_rng(0).random(frame.shape) < missing)


@settings(max_examples=20)
@given(models() | models(orders=300), randoms)
def test_each_rows_log_probability(model, rng):
    joint = Joint(model)
    if not joint.mass():
        return
    columns = shuffled(rng, joint.nodes)[:4]
    rows, weights = rows_with_gaps(rng, joint, 20, columns), rng.choice([0, 1, 2.5], 20)
    found = row_logs(model, {}, frame_of(rows, columns), weights=weights).eval(mode=PYTHON)
    assert found == pytest.approx(
        weights * [log(joint.mass(row) / joint.mass()) for row in rows], abs=1e-8
    )


@pytest.mark.parametrize("mode", [PYTHON, "NUMBA"], ids=["python", "numba"])
@pytest.mark.parametrize("directed", [True, False])
def test_the_gradient_passes_pytensors_check(mode, directed):
    """Its random projection also weighs each row differently from how sampling does."""
    model = student_network() if directed else four_cycle_network()
    frame, rng = gappy(model), np.random.default_rng(0)

    def logs(x):
        tied = pt.special.softmax(x, axis=-1)
        tables = (
            {"S": tied, "D": tied[0]}
            if directed
            else {("B", "A"): pt.exp(x), ("C", "D"): pt.exp(x)}
        )
        return row_logs(model, tables, frame, weights=np.arange(40) % 3)

    for function in (logs, lambda x: logs(x).sum()):
        pytensor.gradient.verify_grad(
            function, [rng.normal(size=(2, 2))], rng=rng, mode=mode, n_tests=1
        )


def test_a_scopes_axes_follow_its_key():
    table, frame = np.array([[1.0, 2], [3, 4]]), pd.DataFrame({"a": [0], "b": [1]})
    model = pk.markov_network([(["a", "b"], np.ones((2, 2)))])
    for key, expected in ((("a", "b"), 0.2), (("b", "a"), 0.3)):
        assert np.exp(
            row_logs(model, {key: pt.as_tensor(table)}, frame).eval(mode=PYTHON)
        ) == pytest.approx(expected)


@pytest.mark.parametrize("table", [[0.5, 0.6], [1.5, -0.5], [np.nan, 0.5]])
def test_a_table_that_is_not_a_distribution(student, table):
    logs = row_logs(student, {"D": pt.as_tensor(table)}, gappy(student)).eval(mode=PYTHON)
    assert (logs == -np.inf).all()


@pytest.mark.parametrize("table", [[[1, -1], [1, 1]], np.zeros((2, 2))])
def test_a_potential_that_is_not_one(four_cycle, table):
    logs = row_logs(four_cycle, {("A", "B"): pt.as_tensor(table)}, gappy(four_cycle))
    assert (logs.eval(mode=PYTHON) == -np.inf).all()


def test_faults_are_found_when_the_model_is_built(student, four_cycle):
    frame = gappy(student)
    with pytest.raises(pk.InvalidModelError, match=r"pm\.Model"):
        pk.network_likelihood("rows", student, {}, observed=frame)
    with pm.Model(coords={"three": range(3)}):
        wrong = pm.Dirichlet("wrong", np.ones(3), dims="three")
        with pytest.raises(pk.InvalidModelError, match=r"'D' has shape \(3,\)"):
            pk.network_likelihood("rows", student, {"D": wrong}, observed=frame)
        with pytest.raises(pk.UnknownVariableError, match="Did you mean 'D'"):
            pk.network_likelihood("rows", student, {"d": wrong}, observed=frame)
        with pytest.raises(pk.InvalidModelError, match="no potentials on"):
            pk.network_likelihood(
                "rows", four_cycle, {("A", "C"): wrong}, observed=gappy(four_cycle)
            )
        with pytest.raises(pk.UnknownVariableError, match="'id'"):
            pk.network_likelihood("rows", student, {}, observed=frame.rename(columns={"D": "id"}))
        rows = pk.network_likelihood("rows", student, {}, observed=frame)
    with pytest.raises(ValueError, match="scores no others"):
        pm.logp(rows, np.zeros((40, 5), int)).eval(mode=PYTHON)


@pytest.mark.parametrize("sampler", ["pymc", "nutpie"])
def test_complete_rows_agree_with_the_closed_form(student, sampler):
    pytest.importorskip(sampler)
    frame = gappy(student, 200, missing=0)
    with pm.Model():
        tables = {"I": pm.Dirichlet("p_I", np.ones(2)), "S": pm.Dirichlet("p_S", np.ones((2, 2)))}
        pk.network_likelihood("rows", student, tables, observed=frame)
        draws = pm.sample(
            1000,
            tune=500,
            cores=2,
            chains=4,
            nuts_sampler=sampler,
            random_seed=0,
            progressbar=False,
        )
    result = pk.compare(
        draws, pk.network_posterior(student, frame), var_name=["I", "S"], alpha=1e-6
    )
    assert_agrees_but_for_chance(result)


def test_an_ising_coupling_matches_quadrature_and_the_result_serves_pymc():
    edges, sign = list(nx.grid_2d_graph(2, 3).edges), np.array([[1.0, -1], [-1, 1]])
    model = pk.markov_network([(edge, np.exp(0.4 * sign)) for edge in edges])
    frame = gappy(model, 30).set_axis([f"case {i}" for i in range(30)])
    spins = np.array(list(itertools.product([0, 1], repeat=6)))
    at = {node: i for i, node in enumerate(frame.columns)}
    energy = sum(sign[spins[:, at[a]], spins[:, at[b]]] for a, b in edges)
    cells = frame.astype(float).to_numpy()[:, None]
    fits = (np.isnan(cells) | (cells == spins)).all(axis=2)
    grid = np.linspace(-1, 2, 3001)
    masses = np.exp(np.outer(energy, grid))
    density = np.exp(np.log(fits @ masses / masses.sum(axis=0)).sum(axis=0) - grid**2 / 2)
    mean = np.average(grid, weights=density)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=density))
    with pm.Model():
        coupling = pm.Normal("coupling")
        pk.network_likelihood(
            "rows", model, dict.fromkeys(edges, pt.exp(coupling * sign)), observed=frame
        )
        draws = pm.sample(
            1500, tune=500, cores=1, chains=4, nuts_sampler="pymc", random_seed=0, progressbar=False
        )
        pm.compute_log_likelihood(draws, progressbar=False)
        predicted = pm.sample_posterior_predictive(
            draws.isel(draw=slice(50)), random_seed=0, progressbar=False
        )
        prior = pm.sample_prior_predictive(5, random_seed=0)
    values = draws.posterior["coupling"].values
    assert (values.mean(), values.std()) == (
        pytest.approx(mean, abs=0.13 * sd),
        pytest.approx(sd, rel=0.1),
    )
    one = np.exp(energy * values[0, 0])
    logs = draws.log_likelihood["rows"]
    assert logs.values[0, 0] == pytest.approx(np.log(fits @ one / one.sum()))
    assert logs["rows_row"].values.tolist() == frame.index.tolist()
    with warnings.catch_warnings(action="ignore"):
        assert az.loo(draws, pointwise=True).pareto_k.shape == (30,)
    rows = predicted.posterior_predictive["rows"].values
    assert rows.shape == (4, 50, 30, 6) and prior.prior_predictive["rows"].min() == 0
    agreement = np.average(spins[:, 0] == spins[:, 1], weights=np.exp(energy * mean))
    assert (rows[..., 0] == rows[..., 1]).mean() == pytest.approx(agreement, abs=0.04)


def test_a_gibbs_run_serves_the_posteriors_own_model(student):
    posterior = pk.network_posterior(nx.DiGraph([("I", "S")]), gappy(student), marginalize=True)
    draws = pk.sample(posterior, method="gibbs", draws=20, tune=20, seed=0)
    with posterior.to_pymc():
        pm.compute_log_likelihood(draws, progressbar=False)
    share, table = draws.posterior["p_I"].values[0, 0], draws.posterior["p_S"].values[0, 0]
    rows = draws.observed_data["rows_with_gaps"].values
    weights = posterior.sampler.data.cases.weights
    assert draws.log_likelihood["rows_with_gaps"].values[0, 0] == pytest.approx(
        weights * np.log(share @ table)[rows[:, 1]]
    )


def test_nested_models_and_nested_lists():
    bn = pk.bayesian_network({"a": [0.5, 0.5], "b": np.full((2, 2), 0.5)}, parents={"b": ["a"]})
    with pm.Model() as model:
        p = pm.Data("p", 0.9)
        for name, column in {"x": [0], "y": [0, 1]}.items():
            with pm.Model(name):
                tables = {"b": [[p, 1 - p], [0.2, 0.8]]}
                pk.network_likelihood("rows", bn, tables, observed=pd.DataFrame({"b": column}))
    assert model.compile_logp()({}) == pytest.approx(np.log(0.55**2 * 0.45))
