import math
import pickle
import subprocess
import sys
from decimal import Decimal, localcontext
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from oracles import sequence_probability
from scipy import stats

import pgmkit as pk

COIN = pk.beta_posterior(heads=52, tails=48)
pseudo_counts = st.sampled_from([0.01, 0.5, 1, 1.01, 2, 37.5, 99.5, 1e3, 1e6, 1e12])


def log_of(fraction):
    with localcontext(prec=60):
        return float(Decimal(fraction.numerator).ln() - Decimal(fraction.denominator).ln())


def test_worked_example():
    assert (COIN.alpha, COIN.beta) == (53, 49)
    assert COIN.mean == pytest.approx(0.5196078, abs=5e-8)
    assert COIN.predictive().pmf(1) == pytest.approx(0.5196078, abs=5e-8)
    assert COIN.sd == pytest.approx(0.0492286, abs=5e-8)
    assert COIN.interval(kind="eti") == pytest.approx((0.426820, 0.611744), abs=5e-7)
    assert COIN.interval() == pytest.approx((0.427080, 0.612001), abs=5e-7)
    assert COIN.log_evidence == pytest.approx(-71.3197361, abs=5e-8)
    assert COIN.predictive(10).pmf(5) == pytest.approx(0.2331286, abs=5e-8)
    assert pk.beta_posterior([1] * 10).interval() == pytest.approx((0.7743242, 1), abs=5e-8)


@pytest.mark.parametrize(
    "flips",
    [
        [1, 0, 1],
        (True, False, True),
        np.array([1.0, 0.0, 1.0]),
        np.array([1, 0, 1], dtype=np.uint8),
        [np.True_, 0, 1.0],
        pd.Series([1, 0, 1], index=list("xyz")),
        pd.Series([True, False, True], dtype="boolean"),
        pd.Series([1, 0, 1], dtype="category"),
        pd.Series([1, False, 1.0], dtype=object),
        iter([1, 0, 1]),
    ],
)
def test_flips_come_in_any_container(flips):
    assert pk.beta_posterior(flips) == pk.beta_posterior(heads=2, tails=1)


def test_no_flips_leave_the_prior():
    coin = pk.beta_posterior([], prior=(2, 3))
    assert (coin.alpha, coin.beta, coin.log_evidence) == (2, 3, 0)
    assert pk.beta_posterior().interval(0.5) == (0.25, 0.75)
    assert coin.predictive(0).pmf(0) == 1


@given(pseudo_counts, pseudo_counts, st.lists(st.integers(0, 1), max_size=150), st.integers(0, 150))
def test_evidence_is_the_chain_rule_however_the_flips_arrive(a, b, flips, cut):
    coin = pk.beta_posterior(flips[:cut], prior=(a, b)).update(flips[cut:])
    assert coin == pk.beta_posterior(flips, prior=(a, b))
    expected = log_of(sequence_probability(a, b, flips))
    assert coin.log_evidence == pytest.approx(expected, rel=1e-12, abs=1e-11)


@given(pseudo_counts, pseudo_counts, st.integers(0, 12))
def test_predictive_is_the_chain_rule(a, b, n):
    expected = [
        float(math.comb(n, k) * sequence_probability(a, b, [1] * k + [0] * (n - k)))
        for k in range(n + 1)
    ]
    predictive = pk.beta_posterior(prior=(a, b)).predictive(n)
    assert predictive.pmf(range(n + 1)) == pytest.approx(expected, rel=1e-10, abs=0)
    assert predictive.cdf(n // 2) == pytest.approx(sum(expected[: n // 2 + 1]), rel=1e-10)
    assert predictive.mean() == pytest.approx(n * a / (a + b))


@given(pseudo_counts, pseudo_counts, st.sampled_from([0.5, 0.94, 0.999]))
def test_highest_density_interval_holds_its_mass_and_none_is_shorter(a, b, prob):
    # Mirrored, so that the mass lies where floats can tell it apart.
    a, b = min(a, b), max(a, b)
    assume(b >= 1)
    low, high = pk.beta_posterior(prior=(a, b)).interval(prob)
    exact = stats.beta(a, b * (1 + 1e-15))
    assert exact.cdf(high) - exact.cdf(low) == pytest.approx(prob, abs=1e-8)
    for shift in (-1e-3 * (high - low), 1e-3 * (high - low)):
        assert exact.cdf(high + shift) - exact.cdf(low + shift) <= prob + 1e-8
    mirrored = pk.beta_posterior(prior=(b, a)).interval(prob)
    assert mirrored == pytest.approx((1 - high, 1 - low), abs=1e-13)


@pytest.mark.parametrize("heads", [5 * 10**11, 7 * 10**11])
def test_a_trillion_flips_are_normal(heads):
    coin = pk.beta_posterior(heads=heads, tails=1e12 - heads)
    p = heads / 1e12
    sd = math.sqrt(p * (1 - p) / 1e12)
    reach = NormalDist().inv_cdf(0.97) * sd
    assert (coin.sd, coin.to_scipy().std()) == pytest.approx((sd, sd), rel=1e-9, abs=0)
    for kind in ("hdi", "eti"):
        assert coin.interval(kind=kind) == pytest.approx((p - reach, p + reach), abs=1e-5 * sd)
    entropy = -p * math.log(p) - (1 - p) * math.log(1 - p)
    laplace = -1e12 * entropy + math.log(sd * math.sqrt(2 * math.pi))
    assert coin.log_evidence == pytest.approx(laplace, rel=1e-13)


def test_a_trillion_heads():
    coin = pk.beta_posterior(heads=10**12, tails=0)
    assert coin.log_evidence == pytest.approx(-math.log(10**12 + 1), rel=1e-13)
    assert coin.interval() == pytest.approx((0.06 ** (1 / (1e12 + 1)), 1), abs=3e-16)


def test_quantiles_that_scipy_gets_wrong():
    coin = pk.beta_posterior(heads=999, tails=10**9 - 1)
    gamma_limit = stats.gamma(1000).ppf([0.03, 0.97]) / 1e9
    assert coin.interval(kind="eti") == pytest.approx(gamma_limit, rel=1e-5)


def test_a_spike_at_the_edge_keeps_its_mass():
    coin = pk.beta_posterior(heads=100, tails=0, prior=(0.01, 0.01))
    low, high = coin.interval()
    assert (high, stats.beta(100.01, 0.01).sf(low)) == (1, pytest.approx(0.94))


def test_a_u_shape_has_two_pieces():
    coin = pk.beta_posterior(prior=(0.5, 0.5))
    with pytest.raises(pk.InvalidDataError, match=r"U-shaped.*0\.146447 and 0\.853553.*'eti'"):
        coin.interval(0.5)
    assert coin.interval(0.5, "eti") == pytest.approx((0.146447, 0.853553), abs=5e-7)


@pytest.mark.parametrize(
    ("flips", "message"),
    [
        ([1, 0.7], "position 1 is 0.7"),
        ([0, 1, np.nan], "position 2 is nan"),
        ([1, None], "position 1 is None"),
        ([1, 2], "position 1 is 2"),
        ([-1], "position 0 is -1"),
        ([1, "0"], "position 1 is '0'"),
        ([1, [0, 1]], r"position 1 is \[0, 1\]"),
        (pd.Series([True, pd.NA], dtype="boolean"), "position 1 is <NA>"),
        (np.ma.array([1, 1], mask=[0, 1]), "position 1 is None"),
        ([[1, 0], [0, 1]], r"shape \(2, 2\)"),
        ("0101", "'0101'"),
        ({0: 5, 1: 3}, "sequence"),
        (52, "is 52.*heads="),
    ],
)
def test_bad_flips_are_named(flips, message):
    for use in (pk.beta_posterior, COIN.update):
        with pytest.raises(pk.InvalidDataError, match=message):
            use(flips)


@pytest.mark.parametrize("count", [-1, 0.5, math.nan, math.inf, "3", True, 10**400])
def test_bad_counts_are_named(count):
    with pytest.raises(pk.InvalidDataError, match=f"tails.*{count}"):
        pk.beta_posterior(heads=1, tails=count)


@pytest.mark.parametrize(
    "prior", [(0, 1), (1, -2), (math.nan, 1), (1, math.inf), 1, (1, 1, 1), "ab"]
)
def test_bad_priors_are_named(prior):
    with pytest.raises(pk.InvalidModelError) as caught:
        pk.beta_posterior([1], prior=prior)
    assert repr(prior) in str(caught.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pk.beta_posterior([1], heads=1), "not both"),
        (lambda: COIN.interval(94), "prob.*94"),
        (lambda: COIN.interval(kind="hpd"), "'hdi' or 'eti', not 'hpd'"),
        (lambda: COIN.predictive(-1), "n must.*-1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(pk.InvalidDataError, match=message):
        call()


def test_results_pickle():
    assert pickle.loads(pickle.dumps(COIN)) == COIN
    assert pickle.loads(pickle.dumps(COIN.predictive(3))).pmf(2) == COIN.predictive(3).pmf(2)


def test_the_closed_form_imports_nothing_heavy():
    script = (
        "import sys, pgmkit as pk; coin = pk.beta_posterior([1, 0]).update([1]);"
        "repr(coin), coin.interval(), coin.log_evidence;"
        "heavy = {'pymc', 'pgmpy', 'arviz', 'numba', 'pandas', 'scipy.stats', 'matplotlib'};"
        "print(sorted(heavy & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
