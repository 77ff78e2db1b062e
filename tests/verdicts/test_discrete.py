"""Discrete distributions and networks."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from verdicts.runs import assert_calibrated, choices, judged, verdict

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error")
POISSON = stats.poisson(2)
FIRST, SECOND = np.array([0.3, 0.7]), np.array([[0.9, 0.1, 0], [0.2, 0.7999, 0.0001]])
STATES = {"a": ["no", "yes"], "b": [1, "two", (3, 3)]}
PAIR = pk.bayesian_network({"a": FIRST, "b": SECOND}, parents={"b": ["a"]}, states=STATES)
COUPLING = np.array([[4.0, 1], [1, 4]])
RING = pk.markov_network([(list(edge), COUPLING) for edge in ("AB", "BC", "CD", "DA")])


def pair_draws(rng, rho=0.0):
    cells = choices(rng, (FIRST[:, None] * SECOND).ravel(), rho)
    codes = dict(zip("ab", np.unravel_index(cells, SECOND.shape), strict=True))
    return {node: pd.Series(STATES[node]).to_numpy()[own] for node, own in codes.items()}


def gibbs_on_the_ring(rng, *, all_at_once):
    state, draws = rng.integers(2, size=(4, 4)), []
    for _ in range(3050):
        seen = state.copy() if all_at_once else state
        for node in range(4):
            weights = COUPLING[seen[node - 1]] * COUPLING[seen[(node + 1) % 4]]
            state[node] = rng.random(4) * weights.sum(axis=1) < weights[:, 1]
        draws.append(state.copy())
    return dict(zip("ABCD", np.stack(draws[50:], axis=-1), strict=True))


@pytest.mark.parametrize(
    "exact",
    [
        POISSON,
        stats.poisson(1e6, loc=-5),
        stats.bernoulli(0.3),
        stats.bernoulli(1e-4),
        stats.binom(5, 1),
        stats.geom(0.01),
        stats.rv_discrete(values=([-1, 0.5, 7], [0.2, 0.5, 0.3])),
        pk.beta_posterior(heads=7, tails=3).predictive(10),
    ],
)
def test_any_discrete_scipy_distribution(rng, exact):
    draws = exact.rvs(size=(4, 1000), random_state=rng) * 1.0
    result = judged(draws, exact)
    assert result.verdict == "agree"
    assert result.table["exact_mean"].item() == pytest.approx(exact.mean())
    draws[1, 5] += 0.25
    assert "1 of the draws are impossible" in judged(draws, exact).reasons[0]


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")
def test_scipys_newer_and_odder_discrete_distributions(rng):
    draws = rng.binomial(3, 0.3, (4, 1000))
    for make in (lambda p: stats.Binomial(n=3, p=p), lambda p: stats.poisson_binom([p] * 3)):
        assert (verdict(draws, make(0.3)), verdict(draws, make(0.4))) == ("agree", "disagree")


def test_faults_are_caught_and_named(rng):
    assert "location" in judged(rng.poisson(2.4, (4, 1000)), POISSON).reasons[0]
    assert "spread" in judged(rng.binomial(4, 0.5, (4, 1000)), POISSON).reasons[0]
    assert "impossible, such as -1" in judged(rng.poisson(2, (4, 1000)) - 1, POISSON).reasons[0]
    assert verdict(rng.random((4, 1000)) < 0.02, stats.bernoulli(0.001)) == "disagree"
    draws = rng.poisson(2, (4, 1000))
    draws[0, 0] = 40
    assert "draw 0 of chain 0 is 40" in judged(draws, POISSON).reasons[0]
    # One value is never drawn, which hardly moves any quantile.
    draws = rng.poisson(50, (4, 2000))
    draws[draws == 50] += rng.choice([-3, -2, -1, 1, 2, 3], (draws == 50).sum())
    assert "0% of the draws are 50, where 5.63%" in judged(draws, stats.poisson(50)).reasons[0]


def test_draws_made_from_common_seeds_are_not_special():
    for seed in range(3):
        assert (
            verdict(POISSON.ppf(np.random.default_rng(seed).random((4, 1000))), POISSON) == "agree"
        )


@pytest.mark.slow
@pytest.mark.parametrize("rho", [0, 0.5])
def test_rare_states_raise_no_false_alarms(rng, rho):
    assert_calibrated(lambda: (choices(rng, [0.999, 0.001], rho), stats.bernoulli(0.001)))
    assert_calibrated(lambda: (choices(rng, POISSON.pmf(range(30)), rho), POISSON))
    assert_calibrated(lambda: (pair_draws(rng, rho), PAIR))


def test_one_long_visit_to_a_rare_state_is_one_visit():
    draws = np.zeros((4, 1000))
    draws[2, 300:330] = 1
    result = pk.compare(draws, stats.bernoulli(0.001))
    assert result.verdict == "inconclusive"
    assert result.table["p_value"].item() > 0.01


def test_a_networks_states_are_matched_by_name(rng):
    draws = pair_draws(rng)
    result = judged(draws, PAIR)
    assert result.verdict == "agree"
    assert result.table["exact_mean"].tolist() == pytest.approx([0.7, 0.03 + 0.7 * 0.8001])
    labelled = xr.Dataset({node: (["draw", "chain"], own.T) for node, own in draws.items()})
    for same, exact in [(labelled, PAIR), ({"x": draws["a"], "y": draws["b"]}, {("x", "y"): PAIR})]:
        assert np.array_equal(judged(same, exact).table, result.table, equal_nan=True)
    assert verdict(draws["a"].tolist(), PAIR, var_name="a") == "agree"
    assert (
        verdict(pd.DataFrame({node: own.ravel() for node, own in draws.items()}), PAIR) == "agree"
    )
    swapped = np.where(draws["a"] == "no", "yes", "no")
    assert "frequency of a is off" in judged(swapped, PAIR, var_name="a").reasons[0]


def test_one_impossible_draw_disagrees(rng):
    draws = pair_draws(rng)
    draws["a"][3, 7], draws["b"][3, 7] = "no", (3, 3)
    result = judged(draws, PAIR)
    assert result.verdict == "disagree"
    assert "1 of the draws are impossible, such as a=no, b=(3, 3)" in result.reasons[0]


def test_columns_shuffled_apart(rng, student):
    frame = pk.CliqueTreeInference(student).sample(4000, seed=rng)
    assert verdict(frame, student) == "agree"
    result = judged({node: rng.permutation(own.to_numpy()) for node, own in frame.items()}, student)
    assert result.reasons[0].startswith("The joint frequency of ")
    assert set(result.joint["parameters"]) == {"I, D and G", "I and S", "G and L"}
    assert result.joint["p_value"].max() < 1e-15


def test_a_gibbs_sampler_is_judged(rng):
    assert verdict(gibbs_on_the_ring(rng, all_at_once=False), RING) == "agree"
    result = judged(gibbs_on_the_ring(rng, all_at_once=True), RING)
    assert result.reasons[0].startswith("The joint frequency of ")


def test_a_chain_that_cannot_leave_its_state_does_not_agree():
    copies = pk.bayesian_network({"a": [0.5, 0.5], "b": np.eye(2)}, parents={"b": ["a"]})
    stuck = np.repeat([[0], [1], [0], [1]], 1000, axis=1)
    assert "never moved" in pk.compare({"a": stuck, "b": stuck}, copies).reasons[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["asia", "alarm", "hailfinder"])
def test_exact_draws_of_public_networks_agree(rng, data, name):
    network = pk.load(data / "bnlearn" / f"{name}.bif.gz")
    assert verdict(pk.CliqueTreeInference(network).sample(4000, seed=rng), network) == "agree"


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"a": np.full((4, 1000), "maybe")}, pk.UnknownStateError, "'maybe' is not a state of 'a'"),
        ({"a": np.full((4, 1000), None)}, pk.InvalidDataError, "Draw 0 of chain 0 of a is empty"),
        ({"a": np.full((4, 500), "no")}, pk.InvalidDataError, "same chains and draws"),
        ({"a": np.full((4, 1000, 2), "no")}, pk.InvalidDataError, r"\(chain, draw\)"),
    ],
)
def test_bad_draws_are_named(rng, change, error, message):
    with pytest.raises(error, match=message):
        pk.compare(pair_draws(rng) | change, PAIR)


def test_every_node_needs_draws(rng):
    with pytest.raises(pk.UnknownVariableError, match="'b'"):
        pk.compare({"a": pair_draws(rng)["a"]}, PAIR)
