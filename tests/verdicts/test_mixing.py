"""Effective sizes, R-hat and ranks against ArviZ and SciPy; and the alarms."""

import arviz as az
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from verdicts.runs import as_result, chains, judged, verdict

import pgmkit as pk
from pgmkit.core.effective_sizes import effective_size
from pgmkit.verdicts.mixing import measure_mixing
from pgmkit.verdicts.transforms import quantiles, ranks

pytestmark = pytest.mark.filterwarnings("error")
NORMAL = stats.norm(0, 1)


@given(
    st.integers(0, 2**32),
    st.sampled_from([-0.95, -0.5, 0, 0.5, 0.9, 0.999]),
    st.integers(2, 5),
    st.integers(8, 400),
    st.booleans(),
)
def test_the_estimators_are_arvizs(seed, rho, count, length, with_ties):
    values = chains(np.random.default_rng(seed), rho, (count, length))
    values = np.round(20 * values) if with_ties else values
    assert effective_size(values) == pytest.approx(max(1, az.ess(values, method="mean")))
    even = values[:, length % 2 :]
    with np.errstate(all="ignore"):
        expected = az.rhat(even)
    if expected < 1e6:
        assert measure_mixing(even).r_hat == pytest.approx(expected)


@given(st.lists(st.integers(0, 6), min_size=1, max_size=30))
def test_ranks_and_quantiles(values):
    assert ranks(np.array(values, float)).tolist() == stats.rankdata(values).tolist()
    assert quantiles(np.array(values, float), [0, 0.03, 0.97, 1]) == pytest.approx(
        np.percentile(values, [0, 3, 97, 100])
    )


def test_chains_in_different_modes_are_not_told_to_draw_more(rng):
    reasons = pk.report(chains(rng) + np.array([[-4], [-4], [4], [4]])).reasons
    assert len(reasons) == 1
    assert "chains disagree" in reasons[0]
    assert "different modes" in reasons[0]
    two_modes = stats.dweibull(8, scale=4)
    stuck = np.abs(two_modes.rvs((4, 1000), random_state=rng)) * np.array([[-1], [1], [1], [1]])
    assert "different modes" in pk.compare(stuck, two_modes).reasons[0]
    slow = " ".join(pk.report(chains(rng, 0.999)).reasons)
    assert "times as many" in slow
    assert "modes" not in slow


def test_low_bfmi_raises_an_alarm(rng):
    draws, energy = {"x": chains(rng)}, chains(rng, 0.5)
    assert verdict(as_result(draws, energy=energy), NORMAL) == "agree"
    energy[2] = chains(rng, 0.98)[0]
    result = judged(as_result(draws, energy=energy), NORMAL)
    assert result.verdict == "inconclusive"
    expected = np.mean(np.diff(energy[2]) ** 2) / energy[2].var(ddof=1)
    assert f"BFMI of chain 2 is {expected:.2f}" in result.reasons[0]


@pytest.mark.parametrize(
    ("name", "attrs"),
    [("reached_max_treedepth", {}), ("maxdepth_reached", {}), ("tree_depth", {"max_depth": ["1"]})],
)
def test_saturated_tree_depth_raises_an_alarm(rng, name, attrs):
    draws, flags = {"x": chains(rng)}, np.zeros((4, 1000), bool)
    flags[:, :10] = True
    assert pk.report(as_result(draws, attrs, **{name: flags}))
    flags[1, :300] = True
    page = pk.report(as_result(draws, attrs, **{name: flags}))
    assert not page
    assert "Chain 1 reached the maximum tree depth in 30%" in page.reasons[0]


def test_a_constant_raises_no_alarm_unless_nothing_moves(rng):
    matrix = np.ones((4, 1000, 2, 2))
    matrix[..., 0, 1] = matrix[..., 1, 0] = np.tanh(chains(rng))
    matrix[..., 1, 1] = matrix[..., 0, 1] ** 2 + np.sqrt(1 - matrix[..., 0, 1] ** 2) ** 2
    assert np.ptp(matrix[..., 1, 1]) > 0
    page = pk.report({"corr": matrix})
    assert page
    assert "corr[0, 0] (and 1 more) never changes" in page.reasons[1]
    assert "never moved" in pk.report(np.ones((4, 1000, 2))).reasons[0]
    matrix[3, :, 0, 1] = 0.5
    assert "Chain 3 of corr[0, 1] never moved" in pk.report({"corr": matrix}).reasons[0]


def test_a_rare_flag_may_stay_down_in_a_chain():
    flag = np.zeros((4, 1000))
    flag[0, 100] = flag[1, 100] = flag[2, 700] = 1
    assert pk.report(flag)


@pytest.mark.parametrize("shape", [(40, 600), (40, 600, 3), (200, 100), (10, 500)])
def test_emcees_axes_are_named(rng, shape):
    walkers = chains(rng, 0.9, shape)
    with pytest.raises(pk.InvalidDataError, match=r"\(chain, draw\).*\(draw, walker\).*swapaxes"):
        pk.compare(walkers.swapaxes(0, 1), NORMAL)
    # Each half of a walker is worth under 20 draws, too few for R-hat to fall to 1.01.
    result = judged(walkers, NORMAL)
    assert result.verdict == "inconclusive"
    assert result.reasons[0].startswith("The chains disagree")


def test_many_short_chains_are_not_taken_for_walkers(rng):
    # With a lag-1 correlation of 0.5, each half of a chain is worth 17 draws, which R-hat shows.
    for rho, expected in [(-0.5, "agree"), (0, "agree"), (0.5, "inconclusive")]:
        assert verdict(chains(rng, rho, (500, 100)), NORMAL) == expected
    labelled = xr.DataArray(chains(rng, 0, (500, 20)), dims=["chain", "draw"])
    assert verdict(labelled, NORMAL) == "agree"
