import pickle
from collections import Counter

import arviz as az
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from verdicts.runs import (
    NOMINAL,
    SURE,
    assert_calibrated,
    assert_rate_is_nominal,
    chains,
    from_arviz,
    judged,
    verdict,
)

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error")
COIN = pk.beta_posterior(heads=7, tails=3)
NORMAL = stats.norm(0, 1)


def verdicts(count, make, exact, **options):
    return Counter(pk.compare(make(), exact, **options).verdict for _ in range(count))


def test_the_check_of_calibration_tells_the_nominal_rate_from_twice_that(rng):
    def passes(rate):
        try:
            assert_rate_is_nominal(lambda: "disagree" if rng.random() < rate else "agree")
        except AssertionError:
            return False
        return True

    assert sum(passes(NOMINAL) for _ in range(300)) >= 299
    assert sum(passes(2 * NOMINAL) for _ in range(300)) <= 15


@pytest.mark.parametrize("rho", [-0.5, 0, 0.5])
def test_false_alarms_are_held_to_alpha(rng, rho):
    assert_calibrated(lambda: (chains(rng, rho), NORMAL))


@pytest.mark.parametrize("rho", [-0.5, 0, 0.5, 0.9])
def test_right_draws_rarely_disagree_whatever_their_correlation(rng, rho):
    # At a true rate of 1%, more than 8 of 100 has probability 1e-6.
    seen = verdicts(100, lambda: chains(rng, rho), NORMAL)
    assert seen["disagree"] <= 8
    # At 0.9 a run is worth about 210 independent draws, which is too few to vouch for it.
    assert seen["agree"] == 0 if rho == 0.9 else seen["agree"] >= 88


@pytest.mark.parametrize(
    ("fault", "exact", "word"),
    [
        (lambda z: z + 0.15, NORMAL, "location"),
        (lambda z: z * 1.1, NORMAL, "spread"),
        (lambda z: z * 0.9, NORMAL, "spread"),
        (lambda z: special.betaincinv(7, 3, special.ndtr(z)), COIN, "location"),
        (lambda z: 12**0.5 * (special.ndtr(z) - 0.5), NORMAL, "shape"),
        (lambda z: z + 1000, NORMAL, "location"),
        (lambda z: z, COIN, "support"),
    ],
    ids=["shift", "wide", "narrow", "jacobian", "same moments", "far away", "untransformed"],
)
def test_faults_are_caught_and_named(rng, fault, exact, word):
    results = [pk.compare(fault(chains(rng, 0.5)), exact) for _ in range(20)]
    assert sum(r.verdict == "disagree" and f"The {word} " in r.reasons[0] for r in results) >= 16


def test_many_parameters_share_alpha(rng):
    exact = stats.norm(np.zeros(60), 1)
    # Were each parameter tested at 0.05, nineteen runs in twenty would fail.
    seen = verdicts(10, lambda: chains(rng, 0, (4, 250, 60)), exact, alpha=0.05)
    assert seen["disagree"] <= 5
    draws = chains(rng, 0, (4, 1000, 60))
    draws[..., 41] += 0.25
    result = judged({"mu": draws}, exact)
    assert "The location of mu[41] is off" in result.reasons[0]
    heading = str(result).split("exact_mean")[0].splitlines()[-1]
    assert heading.split()[0] == "mu[41]"


def test_a_chain_that_only_changes_sides_does_not_agree(rng):
    sides = (-1) ** np.arange(1000)
    result = pk.compare(sides * chains(rng, 0.995), NORMAL)
    assert result.verdict != "agree"
    assert "side to side" in result.reasons[-1]
    assert result.table["ess_bulk"].item() > 4000


@pytest.mark.parametrize("frozen", [[0], [0, 1, 2, 3]])
def test_a_frozen_chain_does_not_agree(rng, frozen):
    draws = chains(rng)
    draws[frozen] = 0.0
    result = pk.compare(draws, NORMAL)
    assert result.verdict != "agree"
    assert any("Chain 0 of x never moved" in reason for reason in result.reasons)


def test_each_alarm_alone_withholds_agreement(rng):
    draws, diverging = chains(rng), np.zeros((4, 1000), bool)
    assert verdict(from_arviz({"x": draws}, diverging=diverging), NORMAL) == "agree"
    diverging[2, 5] = True
    unequal = draws * np.array([[0.7], [0.7], [1.25], [1.25]])
    for source, words in [
        (from_arviz({"x": draws}, diverging=diverging), "1 of 4,000 transitions diverged"),
        (draws[:, :50], "needs 400"),
        (unequal, "R-hat is 1.0"),
    ]:
        result = pk.compare(source, NORMAL, alpha=1e-12)
        assert result.verdict == "inconclusive"
        assert any(words in reason for reason in result.reasons)


def test_one_chain(rng):
    draws = rng.beta(8, 4, (1, 2001))
    assert verdict(draws, COIN) == verdict(draws[0], COIN) == "agree"
    assert pk.compare(np.sort(draws), COIN).table["r_hat"].item() > 1.5


@pytest.mark.parametrize(
    ("a", "b", "dtype", "expected"),
    [
        (100, 0.07, np.float64, "agree"),
        (0.02, 5, np.float32, "agree"),
        (1000, 1e9, np.float32, "agree"),
        (7e11, 3e11, np.float32, "agree"),
        # Over a quarter of the mass of each of these rounds to 1.
        (0.01, 0.01, np.float64, "inconclusive"),
        (100, 0.05, np.float64, "inconclusive"),
        (100, 0.05, np.float32, "inconclusive"),
    ],
)
def test_rounding_is_not_taken_for_a_fault(rng, a, b, dtype, expected):
    log_gammas = np.log(rng.gamma([a + 1, b + 1], size=(4, 1000, 2)))
    log_gammas -= rng.exponential(size=(4, 1000, 2)) / [a, b]
    draws = np.exp(log_gammas[..., 0] - np.logaddexp.reduce(log_gammas, axis=-1)).astype(dtype)
    assert verdict(draws, pk.beta_posterior(prior=(a, b))) == expected


@pytest.mark.parametrize(
    "exact", [stats.cauchy(3, 2), stats.gamma(a=0.3, scale=1e-20), stats.beta(2, 3, loc=5, scale=2)]
)
def test_any_continuous_scipy_distribution(rng, exact):
    draws = exact.rvs((4, 1000), random_state=rng)
    assert verdict(draws, exact) == "agree"
    assert pk.compare(exact.ppf(exact.cdf(draws) ** 1.3), exact).verdict == "disagree"


def test_whole_number_parameters_do_not_overflow(rng):
    table = pk.compare(rng.beta(4e6, 4e6, (4, 100)), stats.beta(4_000_000, 4_000_000)).table
    assert table["exact_sd"].item() == pytest.approx(0.5 / 8_000_001**0.5)


def test_the_table_holds_exact_values_and_arviz_diagnostics(rng):
    draws = special.betaincinv(53, 49, special.ndtr(chains(rng, 0.5)))
    row = pk.compare(draws, pk.beta_posterior(heads=52, tails=48)).table.loc["p"]
    exact = row[["exact_mean", "exact_sd", "exact_lower", "exact_upper"]].tolist()
    assert exact == pytest.approx([0.5196078, 0.0492286, 0.426820, 0.611744], abs=5e-7)
    sampled = [draws.mean(), draws.std(ddof=1), *np.percentile(draws, [3, 97])]
    assert row[["mean", "sd", "lower", "upper"]].tolist() == pytest.approx(sampled)
    result = from_arviz({"p": draws})
    mcse = az.mcse(result)["p"].item()
    assert row["mcse"] == pytest.approx(mcse)
    assert row["error_in_mcse"] == pytest.approx((draws.mean() - 53 / 102) / mcse)
    assert row["r_hat"] == pytest.approx(az.rhat(result)["p"].item())
    assert row["ess_bulk"] == pytest.approx(az.ess(result)["p"].item(), rel=1e-3)


def test_every_form_of_draws_gives_one_answer(rng):
    draws = rng.beta(8, 4, (4, 300))
    result = from_arviz({"p": draws, "other": draws + 1})
    labelled = xr.DataArray(draws.T, dims=["draw", "chain"], name="p")
    tree = xr.DataTree.from_dict({"posterior": labelled.to_dataset()})
    expected = pk.compare(draws, COIN).table
    for source in (draws.tolist(), {"p": draws}, result, result["posterior"], labelled, tree):
        pd.testing.assert_frame_equal(pk.compare(source, COIN).table, expected)
    assert pk.compare(result, COIN, var_name="other").verdict == "disagree"


@settings(max_examples=15)
@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e3), st.floats(-0.2, 0.2))
def test_the_units_do_not_matter(loc, scale, shift):
    draws = chains(np.random.default_rng(0), 0.3, (2, 400)) + shift
    plain = pk.compare(draws, NORMAL).table
    moved = pk.compare(loc + scale * draws, stats.norm(loc, scale)).table
    columns = ["p_value", "error_in_mcse", "ess_least"]
    assert moved[columns].values == pytest.approx(plain[columns].values, rel=1e-5, abs=1e-6)


def test_a_networks_draws_are_matched_by_name(rng):
    frame = pd.DataFrame({"a": list("xxxxy"), "b": list("uuuvv")})
    fit = pk.network_posterior(nx.DiGraph([("a", "b")]), frame)
    a = rng.dirichlet([5, 2], (4, 1000))
    b = np.stack([rng.dirichlet(row, (4, 1000)) for row in ([4, 2], [1, 2])], axis=2)
    labelled = xr.Dataset(
        {"p_a": (["chain", "draw", "a"], a), "p_b": (["chain", "draw", "a", "b"], b)},
        {"a": ["x", "y"], "b": ["u", "v"]},
    )
    expected = judged({"p_a": a, "p_b": b}, fit)
    assert expected.verdict == "agree"
    shuffled = labelled.sel(a=["y", "x"]).transpose("b", "draw", "a", "chain")
    pd.testing.assert_frame_equal(pk.compare(shuffled, fit).table, expected.table)
    assert pk.compare(b[..., ::-1], fit, var_name="b").verdict == "disagree"
    assert pk.compare(labelled, fit, var_name="p_a").table.index.tolist() == ["P(a=x)", "P(a=y)"]
    with pytest.raises(pk.InvalidDataError, match="'x', 'z'"):
        pk.compare(labelled.assign_coords(a=["x", "z"]), fit)
    with pytest.raises(pk.UnknownVariableError, match="'p_b'"):
        pk.compare({"p_a": a}, fit)
    with pytest.raises(pk.InvalidDataError, match=r"\(chain, draw, 2, 2\)"):
        pk.compare({"p_a": a, "p_b": a}, fit)


GOOD = np.linspace(0.1, 0.9, 400).reshape(4, 100)
HOLED = np.where(np.arange(400).reshape(4, 100) == 217, np.nan, GOOD)


@pytest.mark.parametrize(
    ("draws", "exact", "options", "error", "message"),
    [
        (HOLED, COIN, {}, pk.InvalidDataError, "Draw 17 of chain 2 of p is nan"),
        (np.ma.masked_invalid(HOLED), COIN, {}, pk.InvalidDataError, "Draw 17 of chain 2"),
        (GOOD.reshape(4, 50, 2), COIN, {}, pk.InvalidDataError, r"\(4, 50, 2\).*\(chain, draw\)"),
        (GOOD.T, COIN, {}, pk.InvalidDataError, "100 chains of 4 draws"),
        ([], COIN, {}, pk.InvalidDataError, "0 draws"),
        ([[1, 2], [3]], COIN, {}, pk.InvalidDataError, "not an array"),
        ("draws.nc", COIN, {}, pk.InvalidDataError, "draws.nc"),
        (None, COIN, {}, pk.InvalidDataError, "not None"),
        ({"a": GOOD, "b": GOOD}, NORMAL, {}, pk.InvalidDataError, "'a', 'b'.*var_name"),
        ({"theta": GOOD}, COIN, {"var_name": "teta"}, pk.UnknownVariableError, "mean 'theta'"),
        (xr.DataTree.from_dict({"prior": None}), COIN, {}, pk.InvalidDataError, "only 'prior'"),
        (GOOD, stats.wishart(3, 1), {}, pk.InvalidModelError, "dirichlet.*network.*reference"),
        (GOOD, stats.norm, {}, pk.InvalidModelError, "frozen"),
        (GOOD, stats.norm(0, -1), {}, pk.InvalidModelError, "'scale': -1"),
        (GOOD, None, {}, pk.InvalidModelError, "pk.report"),
        (GOOD, COIN, {"alpha": 0}, pk.InvalidDataError, "alpha"),
    ],
)
def test_bad_input_is_named(draws, exact, options, error, message):
    with pytest.raises(error, match=message):
        pk.compare(draws, exact, **options)


def test_assert_agrees_fails_on_anything_else(rng):
    draws = chains(rng)
    pk.assert_agrees(draws, NORMAL, alpha=SURE)
    with pytest.raises(AssertionError, match=r"disagree\n- The location"):
        pk.assert_agrees(draws + 1, NORMAL)
    with pytest.raises(AssertionError, match="inconclusive"):
        pk.assert_agrees(draws[:, :20], NORMAL, alpha=1e-9)


def test_the_result_pickles_escapes_names_and_leaves_the_draws_alone(rng):
    draws = chains(rng) + 1
    before = draws.copy()
    result = pickle.loads(pickle.dumps(pk.compare({"<b>x": draws}, NORMAL)))
    assert not result
    assert "&lt;b&gt;x" in result._repr_html_()
    assert "<b>x" not in result._repr_html_()
    assert (draws == before).all()


@pytest.mark.parametrize(
    ("exact", "start"),
    [(NORMAL, 1e6), (NORMAL, -8), (stats.beta(5300, 4900), 0.99), (stats.beta(53, 49), 0)],
)
def test_a_starting_point_left_among_the_draws_disagrees(rng, exact, start):
    draws = exact.rvs((4, 1000), random_state=rng)
    assert verdict(draws, exact) == "agree"
    draws[2, 0] = start
    result = pk.compare(draws, exact, alpha=1e-5)
    assert result.verdict == "disagree"
    assert f"draw 0 of chain 2 is {start:g}" in result.reasons[0]


def test_a_draw_that_rounds_to_the_edge_is_not_wild(rng):
    draws = rng.beta(3, 0.9, (4, 1000)).astype(np.float32)
    draws[0, 0] = 1
    assert verdict(draws, stats.beta(3, 0.9)) == "agree"


def test_copies_of_one_chain_count_once(rng):
    results = [pk.compare(np.tile(rng.normal(size=1000), (4, 1)), NORMAL) for _ in range(30)]
    assert Counter(result.verdict for result in results)["inconclusive"] >= 25
    assert all("Chains 0 and 1 of x are identical" in str(result) for result in results)
    assert max(result.table["ess_bulk"].item() for result in results) < 2000


def test_coordinates_may_be_the_states_themselves(rng):
    fit = pk.network_posterior(
        nx.empty_graph("a", nx.DiGraph), pd.DataFrame({"a": [0.5] * 9 + [1.5]})
    )
    values = rng.dirichlet([2, 10], (4, 1000))
    draws = xr.Dataset({"p_a": (["chain", "draw", "a"], values)}, {"a": [1.5, 0.5]})
    assert verdict(draws, fit) == "agree"


newer_scipy = pytest.mark.skipif(not hasattr(stats, "Normal"), reason="needs SciPy 1.15")


@newer_scipy
@pytest.mark.parametrize(
    ("make", "frozen"),
    [
        (lambda: stats.Normal(mu=1, sigma=2), stats.norm(1, 2)),
        (lambda: stats.truncate(stats.Normal(), 0, 2), stats.truncnorm(0, 2)),
        (lambda: stats.exp(stats.Normal()), stats.lognorm(1)),
        (lambda: 3 * stats.make_distribution(stats.gamma)(a=0.5), stats.gamma(0.5, scale=3)),
    ],
)
def test_a_scipy_random_variable_is_judged_as_its_frozen_twin(rng, make, frozen):
    draws = frozen.rvs((4, 1000), random_state=rng)
    for values, expected in [(draws, "agree"), (draws + 0.3 * frozen.std(), "disagree")]:
        result = judged(values, make())
        assert result.verdict == expected
        pd.testing.assert_frame_equal(result.table, pk.compare(values, frozen).table, rtol=1e-6)


@newer_scipy
def test_a_missed_mode_of_a_mixture(rng):
    modes = [stats.Normal(mu=-4, sigma=1), stats.Normal(mu=4, sigma=1)]
    mixture = stats.Mixture(modes, weights=[0.1, 0.9])
    one_mode = rng.normal(4, 1, (4, 1000))
    both = one_mode - 8 * (rng.random(one_mode.shape) < 0.1)
    report = pk.report(both, mixture, alpha=SURE)
    assert report.verdict == "agree"
    assert report.table["exact_mean"].item() == pytest.approx(3.2)
    assert pickle.loads(pickle.dumps(report)).verdict == "agree"
    result = judged(one_mode, mixture)
    assert result.verdict == "disagree"
    assert "missed mode of x" in result.reasons[0]
    assert "10% of the draws should lie around -4," in result.reasons[0]
    assert "Jacobian" not in str(result)
    assert "missed mode" in judged(one_mode, both).reasons[0]
    assert "missed mode" not in str(judged(both + 0.5, mixture))


@newer_scipy
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: stats.Normal(mu=[0, 1], sigma=1), "one entry at a time"),
        (lambda: stats.Normal(mu=0, sigma=-1), "does not allow"),
        (lambda: stats.Normal, "frozen"),
    ],
)
def test_random_variables_that_cannot_be_used(make, words):
    with pytest.raises(pk.InvalidModelError, match=words):
        pk.compare(GOOD, make())
