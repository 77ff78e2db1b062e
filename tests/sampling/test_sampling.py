import importlib.util
import io
import math
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from processes import python
from scipy import special, stats
from verdicts.runs import assert_agrees_but_for_chance

import pgmkit as pk
from pgmkit.core import progress

COIN = pk.beta_posterior(heads=52, tails=48)
HMC = {"method": "hmc", "step_size": 0.05, "n_steps": 10}
SHORT = {"draws": 50, "tune": 50, "chains": 2}


def values(result, name="p"):
    return result["posterior"][name].values


def assert_right(draws, exact):
    """Like ``assert_agrees``, with every threshold far from where right draws fall.

    That one fails once in a hundred runs, and more often through a stray divergence or R-hat.
    """
    comparison = pk.compare(draws, exact, alpha=1e-7)
    assert_agrees_but_for_chance(comparison, least_ess=150)
    return comparison


def log_density(model, point):
    """Of the model's variables on their own scale. Python mode spares a compilation."""
    plain = pm.model.transform.conditioning.remove_value_transforms(model)
    return float(plain.compile_logp(mode="FAST_COMPILE")(point))


@pytest.fixture
def student_fit(student):
    return pk.network_posterior(student, pk.CliqueTreeInference(student).sample(300, seed=0))


@pytest.mark.parametrize(("heads", "tails"), [(7, 3), (0, 0), (3 * 10**9, 2 * 10**9)])
def test_the_coins_model_is_prior_times_likelihood(heads, tails):
    with pm.Model() as outer:
        model = pk.beta_posterior(heads=heads, tails=tails, prior=(2, 0.5)).to_pymc()
    assert not outer.named_vars
    assert [rv.name for rv in model.free_RVs] == ["p"]
    expected = stats.beta(2, 0.5).logpdf(0.6) + stats.binom(heads + tails, 0.6).logpmf(heads)
    assert log_density(model, {"p": 0.6}) == pytest.approx(
        expected, abs=1e-4 if heads > 9 else 1e-9
    )


def test_a_networks_model_is_prior_times_likelihood(student, student_fit):
    model = student_fit.to_pymc()
    assert model.named_vars_to_dims["p_G"] == ("I", "D", "G")
    assert model.coords["G"] == (0, 1, 2)
    point = {f"p_{cpd.variable}": np.moveaxis(cpd.values, 0, -1) for cpd in student.cpds}
    expected = 0.0
    for node, counts in student_fit.counts.items():
        for row in np.ndindex(counts.shape[:-1]):
            p = point[f"p_{node}"][row]
            expected += math.lgamma(len(p)) + stats.multinomial.logpmf(
                counts[row], counts[row].sum(), p
            )
    assert log_density(model, point) == pytest.approx(expected)


def test_nuts_agrees_and_returns_what_pymc_would():
    result = pk.sample(COIN, seed=0)
    assert type(result).__name__ == ("InferenceData" if pm.__version__ < "6" else "DataTree")
    assert values(result).shape == (4, 1000)
    assert {"diverging", "energy", "lp", "tree_depth"} <= set(result["sample_stats"].data_vars)
    assert result["posterior"].attrs["nuts_sampler"] == "pymc"
    assert all(column.dtype != object for column in result["sample_stats"].data_vars.values())
    assert_right(result, stats.beta(53, 49))


@pytest.mark.parametrize(
    ("sampled", "claimed"),
    [((2, 0), (3, 1)), ((52, 48), (55, 45)), ((52, 48), (33, 30)), ((10**9, 1), (10**9, 0))],
    ids=["no Jacobian", "shifted", "too narrow", "one flip too many"],
)
@pytest.mark.slow
def test_the_check_of_these_tests_catches_a_wrong_sampler(sampled, claimed):
    sampled, claimed = (pk.beta_posterior(heads=h, tails=t) for h, t in (sampled, claimed))
    with pytest.raises(AssertionError, match="is off"):
        assert_right(pk.sample(sampled, seed=0, tune=300, draws=3000), claimed)


@pytest.mark.slow
def test_the_studys_hmc_is_right_but_antithetic():
    result = pk.sample(COIN, seed=0, **HMC)
    assert (result["sample_stats"]["n_steps"] == 10).all()
    comparison = assert_right(result, COIN)
    assert comparison.table["ess_bulk"].item() > 4000 > 2000 > comparison.table["ess_least"].item()


@pytest.mark.parametrize(("size", "steps"), [(0.05, 10), (0.1, 3), (0.07, 1)])
@pytest.mark.parametrize("dimensions", [1, 2])
def test_hmc_moves_by_exactly_these_leapfrog_steps(size, steps, dimensions):
    """Find the momentum that explains each move, and see that it explains the energy error too."""
    if dimensions == 1:
        result = pk.sample(COIN, method="hmc", step_size=size, n_steps=steps, seed=0, **SHORT)
        x = special.logit(values(result)[0])[:, None]
    else:
        frame = pd.DataFrame({node: [0] * 52 + [1] * 48 for node in "ab"})
        fit = pk.network_posterior(nx.empty_graph("ab", nx.DiGraph), frame)
        result = pk.sample(fit, method="hmc", step_size=size, n_steps=steps, seed=0, **SHORT)
        x = special.logit(np.stack([values(result, name)[0, :, 0] for name in ("p_a", "p_b")], 1))

    def leapfrog(q, v):
        for _ in range(steps):
            v = v + size / 2 * (53 - 102 * special.expit(q))
            q = q + size * v
            v = v + size / 2 * (53 - 102 * special.expit(q))
        return q, v

    def energy(q, v):
        return (v**2 / 2 - 53 * special.log_expit(q) - 49 * special.log_expit(-q)).sum(axis=1)

    low, high = np.full_like(x[1:], -6), np.full_like(x[1:], 6)
    for _ in range(60):
        middle = (low + high) / 2
        short = leapfrog(x[:-1], middle)[0] < x[1:]
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    expected = energy(*leapfrog(x[:-1], low)) - energy(x[:-1], low)
    statistics = result["sample_stats"]
    moved = statistics["accepted"].values[0, 1:]
    assert moved.sum() > 30
    assert statistics["energy_error"].values[0, 1:][moved] == pytest.approx(
        expected[moved], abs=1e-9
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("coin", "options"),
    [
        (pk.beta_posterior(heads=78, tails=78), HMC),
        (pk.beta_posterior(heads=7000, tails=3000), HMC),
        (pk.beta_posterior(prior=(0.01, 0.01)), {}),
    ],
    ids=["resonant", "frozen", "mass at the edges"],
)
def test_failing_runs_do_not_agree(coin, options):
    assert pk.compare(pk.sample(coin, seed=0, tune=300, **options), coin).verdict != "agree"


@pytest.mark.slow
@pytest.mark.parametrize(("heads", "tails"), [(6 * 10**8, 4 * 10**8), (7e11, 3e11), (10**9, 0)])
def test_many_flips_are_sampled_with_no_more_work(heads, tails):
    coin = pk.beta_posterior(heads=heads, tails=tails)
    result = pk.sample(coin, seed=0, tune=300, draws=2000, target_accept=0.9)
    assert_right(result, coin)
    untuned = pk.sample(coin, seed=0, draws=200, tune=0)
    assert max(run["sample_stats"]["n_steps"].mean() for run in (result, untuned)) < 16


def test_new_data_compiles_nothing(monkeypatch):
    import pytensor

    pk.sample(COIN, **SHORT)
    monkeypatch.setattr(pytensor, "function", lambda *_, **__: pytest.fail("compiled again"))
    result = pk.sample(pk.beta_posterior(heads=5, tails=9000, prior=(3, 2)), seed=0, **SHORT)
    assert values(result).max() < 0.01
    pk.sample(COIN, **SHORT, **HMC)


def test_seeds_repeat_even_across_threads():
    coins = [pk.beta_posterior(heads=heads, tails=50) for heads in (1, 10, 100, 1000)]
    alone = [values(pk.sample(coin, seed=3, **SHORT)) for coin in coins]
    filters = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda coin: values(pk.sample(coin, seed=3, **SHORT)), coins))
    assert np.array_equal(alone, together)
    assert warnings.filters == filters
    assert not np.array_equal(*alone[0])
    assert not np.array_equal(alone[0], values(pk.sample(coins[0], seed=4, **SHORT)))


@pytest.mark.slow
def test_a_script_needs_no_guard_and_prints_nothing(tmp_path, monkeypatch):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import pgmkit as pk\n"
        "coin = pk.beta_posterior(prior=(0.01, 0.01))\n"
        "pk.report(pk.sample(coin, draws=20, tune=20, chains=1), coin).save('report.html')\n"
    )
    # ArviZ 0.23 notes here that it has given its daily warning.
    (tmp_path / "cache").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    run = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")


@pytest.mark.parametrize(("terminal", "patience"), [(True, 0), (True, math.inf), (False, 0)])
def test_progress_shows_only_for_long_work_in_a_terminal(monkeypatch, terminal, patience):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", patience)
    monkeypatch.setenv("TERM", "xterm")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    pk.sample(COIN, **SHORT)
    assert ("Sampling" in screen.getvalue()) == (terminal and not patience)


@pytest.mark.slow
def test_nutpie_is_used_only_by_name():
    pytest.importorskip("nutpie")
    first, again = (pk.sample(COIN, seed=0, nuts_sampler="nutpie") for _ in range(2))
    assert first["posterior"].attrs["inference_library"] == "nutpie"
    assert np.array_equal(values(first), values(again))
    assert {"diverging", "lp", "tree_depth"} <= set(first["sample_stats"].data_vars)
    assert_right(first, COIN)


def test_a_missing_nutpie_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(pk.InvalidDataError, match="pip install nutpie"):
        pk.sample(COIN, nuts_sampler="nutpie")


@pytest.mark.slow
def test_nuts_agrees_on_the_student_network(student_fit):
    result = pk.sample(student_fit, seed=0)
    assert result["posterior"]["p_G"].dims == ("chain", "draw", "I", "D", "G")
    assert_right(result, student_fit)
    counts = student_fit.counts["G"][1, 0]
    one_entry = result["posterior"]["p_G"].sel(I=1, D=0, G=2)
    assert_right(one_entry, stats.beta(1 + counts[2], 2 + counts[:2].sum()))


@pytest.mark.slow
def test_nuts_agrees_on_asia(data):
    asia = pk.load(data / "bnlearn" / "asia.bif.gz")
    fit = pk.network_posterior(asia, pk.CliqueTreeInference(asia).sample(1000, seed=0))
    assert_right(pk.sample(fit, seed=0), fit)


@pytest.mark.slow
def test_tiny_pseudo_counts_do_not_agree():
    frame = pd.DataFrame({"a": [0] * 50})
    dag = nx.empty_graph("a", nx.DiGraph)
    fit = pk.network_posterior(dag, frame, prior=0.01, states={"a": [0, 1]})
    comparison = pk.compare(pk.sample(fit, seed=0, tune=300), fit)
    assert not comparison
    assert any("Floating point" in reason for reason in comparison.reasons)  # under any seed


@pytest.mark.slow
def test_small_pseudo_counts_are_sampled_well():
    frame = pd.DataFrame({"a": [0] * 50, "b": [0] * 50})
    states = {"a": [0, 1], "b": [0, 1]}
    fit = pk.network_posterior(nx.DiGraph([("a", "b")]), frame, prior=0.1, states=states)
    # These tails mix slowly, so they need a long run.
    assert_right(pk.sample(fit, seed=0, target_accept=0.99, draws=3000), fit)


@pytest.mark.slow
def test_states_that_the_prior_rules_out_stay_at_zero():
    tables = {"a": [0.5, 0, 0.25, 0.25, 0], "b": [0, 1], "one": [1]}
    prior = pk.bayesian_network(tables)
    frame = pd.DataFrame({"a": [0, 2, 3], "b": 1, "one": 0})
    fit = pk.network_posterior(prior, frame, prior=prior, equivalent_sample_size=8)
    result = pk.sample(fit, seed=0, tune=300)
    assert set(result["posterior"].data_vars) == {"p_a", "p_b"}
    assert not values(result, "p_a")[..., [1, 4]].any()
    assert (values(result, "p_b") == [0, 1]).all()
    assert_right(values(result, "p_a")[..., [0, 2, 3]], stats.beta([5, 3, 3], [6, 8, 8]))
    assert pk.compare(result, fit).table.index.tolist() == ["P(a=0)", "P(a=2)", "P(a=3)"]
    by_pymc = pm.sample(
        1000, tune=500, chains=2, cores=1, model=fit.to_pymc(), random_seed=0, progressbar=False
    )
    assert not values(by_pymc, "p_a")[..., [1, 4]].any()
    assert_right(values(by_pymc, "p_a")[..., [0, 2, 3]], stats.beta([5, 3, 3], [6, 8, 8]))


def test_awkward_names_each_get_a_dimension_of_their_own():
    nodes = [1, "1", "chain", "a/b", ("t", 0), "x__", "p_1", "a::b"]
    frame = pd.DataFrame([[1] * 8, ["1"] * 8], columns=pd.Index(nodes, tupleize_cols=False))
    states = {node: [1, "1"] for node in nodes}
    fit = pk.network_posterior(nx.path_graph(nodes, nx.DiGraph), frame, states=states)
    result, model = pk.sample(fit, seed=0, **SHORT), fit.to_pymc()
    assert set(result["posterior"].data_vars) == {rv.name for rv in model.free_RVs}
    table = pk.compare(result, fit).table
    assert table.index.is_unique
    assert table.index.tolist() == fit.summary().index.tolist()
    assert len(table) == 2 + 7 * 4


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "slice"}, pk.InvalidDataError, "or 'gibbs', not 'slice'"),
        ({"method": "gibbs"}, pk.InvalidDataError, "is for networks"),
        ({"method": "hmc"}, pk.InvalidDataError, "needs step_size and n_steps"),
        ({"step_size": 0.1}, pk.InvalidDataError, "need method='hmc'"),
        (HMC | {"step_size": 0}, pk.InvalidDataError, "step_size.*not 0"),
        (HMC | {"n_steps": 2.5}, pk.InvalidDataError, "n_steps.*2.5"),
        (HMC | {"nuts_sampler": "nutpie"}, pk.InvalidDataError, "method='nuts' only"),
        ({"nuts_sampler": "stan"}, pk.InvalidDataError, "'stan'"),
        ({"target_accept": 1}, pk.InvalidDataError, "target_accept"),
        ({"draws": 0}, pk.InvalidDataError, "draws"),
        ({"chains": -1}, pk.InvalidDataError, "chains"),
        ({"seed": "a"}, pk.InvalidDataError, "seed.*'a'"),
        ({"draws": 10**13}, pk.TooLargeError, "fewer draws"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        pk.sample(COIN, **options)


def test_only_a_posterior_can_be_sampled():
    with pytest.raises(pk.InvalidModelError, match=r"pm\.sample"):
        pk.sample(COIN.to_pymc())


def test_a_generator_that_cannot_spawn_is_a_seed_too():
    seeds = [np.random.Generator(np.random.Philox(key=3)) for _ in range(2)]
    coin = pk.beta_posterior(heads=3, tails=4)
    first, second = (pk.sample(coin, draws=10, tune=10, seed=s).posterior["p"] for s in seeds)
    assert first.equals(second)


@pytest.mark.slow
def test_draws_are_in_double_precision_whatever_pytensors_is():
    script = """
import pgmkit as pk, pytensor
p = pk.sample(pk.beta_posterior(heads=7, tails=3), draws=200, tune=100, seed=0).posterior["p"]
print(p.dtype, pytensor.config.floatX, abs(float(p.mean()) - 2 / 3) < 0.05)
"""
    done = python("-c", script, PYTENSOR_FLAGS="floatX=float32")
    assert done.stdout.split() == ["float64", "float32", "True"]
