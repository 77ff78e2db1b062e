"""Mappings, joint distributions and a network's posterior."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from verdicts.runs import assert_calibrated, chains, correlated, judged, verdict

import pgmkit as pk
from pgmkit.verdicts.joint_tests import BLOCK
from pgmkit.verdicts.multivariate import read_joint

pytestmark = pytest.mark.filterwarnings("error")
COIN = pk.beta_posterior(heads=7, tails=3)
NORMAL = stats.norm(0, 1)
SHAPE = np.array([[4, -1.2, 0.5], [-1.2, 1, 0.1], [0.5, 0.1, 2]])
FIT = pk.network_posterior(
    nx.DiGraph([("a", "b")]), pd.DataFrame({"a": list("xxxxyy"), "b": list("uuvwvv")})
)
JOINTS = {
    "normal": stats.multivariate_normal([1, 2, 3], SHAPE),
    "t": stats.multivariate_t([1, 2, 3], SHAPE, df=3),
    "dirichlet": stats.dirichlet([5, 0.5, 2, 3]),
}
if hasattr(stats, "normal_inverse_gamma"):
    JOINTS["normal-inverse-gamma"] = stats.normal_inverse_gamma(1, 4, 3, 2)
each_joint = pytest.mark.parametrize("exact", JOINTS.values(), ids=list(JOINTS))


def bivariate(r):
    return stats.multivariate_normal(cov=[[1, r], [r, 1]])


def scipy_draws(exact, rng):
    draws = exact.rvs((4, 1000), random_state=rng)
    return np.stack(draws, axis=-1) if isinstance(draws, tuple) else draws


def tables(rng):
    rows = [rng.dirichlet(row, (4, 1000)) for row in ([3, 2, 2], [1, 3, 1])]
    return {"p_a": rng.dirichlet([5, 3], (4, 1000)), "p_b": np.stack(rows, axis=2)}


def test_a_mapping_gives_one_table(rng):
    draws = {"theta": rng.beta(8, 4, (4, 1000)), "b": chains(rng, 0, (4, 1000, 2, 3)), "z": "text"}
    exact = {"theta": COIN, "b": NORMAL}
    result = judged(draws, exact)
    assert result.verdict == "agree"
    assert result.table.index.tolist()[:3] == ["theta", "b[0, 0]", "b[0, 1]"]
    draws["b"][..., 2] += 5
    assert "location of b[0, 2] (and 1 more)" in judged(draws, exact).reasons[0]
    assert verdict(draws, exact | {"b": stats.norm([0, 0, 5])}) == "agree"
    assert judged(draws, exact, var_name="theta").table.index.tolist() == ["theta"]


def test_a_mapping_holds_margins_and_claims_no_independence(rng):
    a, b = np.moveaxis(correlated(rng, 0.9), -1, 0)
    assert verdict({"a": a, "b": b}, {"a": NORMAL, "b": NORMAL}) == "agree"
    assert verdict({"a": a, "b": b}, {("a", "b"): bivariate(0)}) == "disagree"
    assert verdict({"a": a, "b": b}, {("a", "b"): bivariate(0.9)}, var_name="b") == "agree"
    assert verdict({"a": a, "b": b}, bivariate(0.9), var_name=["a", "b"]) == "agree"


def test_a_users_names_are_paired_with_a_posteriors(rng):
    own = dict(zip(["first", "second"], tables(rng).values(), strict=True))
    expected = judged({"p_a": own["first"], "p_b": own["second"]}, FIT)
    for exact in ({("first", "second"): FIT}, {"first": (FIT, "a"), "second": (FIT, "p_b")}):
        result = judged(own, exact)
        assert result.verdict == "agree"
        pd.testing.assert_frame_equal(result.table, expected.table)
        pd.testing.assert_frame_equal(result.joint, expected.joint)
    assert verdict({"p_b": own["second"]}, {"p_b": FIT}) == "agree"


@each_joint
def test_right_margins_are_not_enough(rng, exact):
    draws = scipy_draws(exact, rng)
    assert verdict(draws, exact) == verdict(draws.astype(np.float32), exact) == "agree"
    result = judged(rng.permuted(draws, axis=1), exact)
    assert result.verdict == "disagree"
    assert result.table["p_value"].min() > 1e-6


@each_joint
def test_exact_draws_and_margins_are_scipys(rng, exact):
    joint, theirs = read_joint(exact), scipy_draws(exact, rng)
    for margin, column in zip(joint.margins(), np.moveaxis(theirs, -1, 0), strict=True):
        assert stats.kstest(column.ravel(), margin.cdf).pvalue > 1e-6
    assert verdict(joint.draw(4000, rng).T.reshape(theirs.shape), theirs) == "agree"


@pytest.mark.slow
@each_joint
def test_false_alarms_are_held_to_alpha(rng, exact):
    # Repeated draws, as of a Metropolis sampler that refuses half of its proposals.
    def sticky():
        at = np.cumsum(rng.random((4, 1000)) < 0.6, axis=1).clip(max=999)
        return np.take_along_axis(scipy_draws(exact, rng), at[..., None], axis=1), exact

    assert_calibrated(sticky)


def test_a_flipped_correlation_is_named(rng):
    result = pickle.loads(pickle.dumps(judged({"b": correlated(rng, 0.89)}, bivariate(-0.89))))
    (reason,) = result.reasons
    assert reason.startswith("The dependence of b[0] and b[1] is off")
    words = reason.replace(",", "").split()
    drawn, right = words[words.index("correlation") + 2], words[words.index("about") + 1]
    assert (float(drawn), float(right[:-1])) == pytest.approx((0.89, -0.89), abs=0.025)
    assert result.joint["p_value"].is_monotonic_increasing
    assert verdict(correlated(rng, -0.25), bivariate(-0.5)) == "disagree"


def test_the_pair_at_fault_is_found_among_many(rng):
    right = 0.6 ** np.abs(np.subtract.outer(np.arange(12), np.arange(12)))
    wrong = right.copy()
    wrong[3, 9] = wrong[9, 3] = -0.25
    draws = rng.multivariate_normal(np.zeros(12), wrong, (4, 1000))
    reason = judged(draws, stats.multivariate_normal(cov=right)).reasons[0]
    assert reason.startswith("The dependence of x[3] and x[9]")


def test_a_wrong_margin_is_not_blamed_on_the_dependence(rng):
    (reason,) = judged(correlated(rng, 0.5) + np.array([1, 0]), bivariate(0.5)).reasons
    assert reason.startswith("The location of x[0]")


def test_a_small_error_across_a_narrow_ridge(rng):
    result = judged(correlated(rng, 0.9999) + np.array([0.01, 0]), bivariate(0.9999))
    assert "given the others, x[1] is about 0." in result.reasons[0]


def test_uncorrelated_is_not_independent(rng):
    exact = stats.multivariate_t(shape=np.eye(2), df=3)
    assert verdict(rng.standard_t(3, (4, 2000, 2)), exact) == "disagree"


def test_draws_that_blew_up_disagree_quietly(rng):
    assert verdict(1e200 * chains(rng, 0, (4, 1000, 3)), JOINTS["t"]) == "disagree"


def test_a_singular_normal(rng):
    exact = stats.multivariate_normal(cov=np.eye(3) - 1 / 3, allow_singular=True)
    draws = chains(rng, 0, (4, 1000, 3))
    centred = draws - draws.mean(axis=-1, keepdims=True)
    assert verdict(centred, exact) == "agree"
    assert "off the plane" in judged(draws * (2 / 3) ** 0.5, exact).reasons[0]
    fixed = stats.multivariate_normal([0, 0, 7], np.diag([1, 1, 0]), allow_singular=True)
    assert verdict(draws * [1, 1, 0] + [0, 0, 7], fixed) == "agree"


@pytest.mark.parametrize("alpha", [[0.1, 0.1, 0.1, 0.1], [0.05, 30, 2], [1e9, 3e9, 1000]])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_in_a_dirichlet_is_no_fault(rng, alpha, dtype):
    logs = np.log(rng.gamma(np.add(alpha, 1), size=(4, 1000, len(alpha))))
    draws = special.softmax(logs - rng.exponential(size=logs.shape) / alpha, axis=-1)
    assert judged(draws.astype(dtype), stats.dirichlet(alpha)).joint["p_value"].min() > 1e-6


def test_a_posterior_is_tested_within_and_between_rows(rng):
    draws = tables(rng)
    assert verdict(draws, FIT) == "agree"
    apart = draws | {"p_a": rng.permuted(draws["p_a"], axis=1)}
    assert "do not sum to 1" in judged(apart, FIT).reasons[0]
    # Each row is right, but two of them rise and fall together.
    order = np.argsort(np.argsort(draws["p_a"][..., 0], axis=1), axis=1)
    for chain, row in enumerate(draws["p_b"][:, :, 1]):
        row[:] = row[np.argsort(row[:, 0])][order[chain]]
    reason = judged(draws, FIT).reasons[0]
    assert reason.startswith("The dependence of P(a=")
    assert "P(b=u | a=y)" in reason


@pytest.mark.slow
def test_thousands_of_pairs_share_a_few_tests(rng):
    size = 2 * BLOCK + 10
    exact, draws = stats.multivariate_normal(np.zeros(size)), chains(rng, 0, (4, 1000, size))
    result = judged(draws, exact)
    assert (result.verdict, len(result.joint)) == ("agree", 4)
    shared = 0.999 * draws + (1 - 0.999**2) ** 0.5 * chains(rng)[..., None]
    assert judged(shared, exact).joint.set_index("test")["p_value"]["sum"] < 1e-6
    draws[..., -1] = 0.8 * draws[..., -1] + 0.6 * draws[..., -50]
    assert f"x[{size - 50}] and x[{size - 1}]" in judged(draws, exact).reasons[0]


def test_copies_of_a_chain_do_not_look_dependent(rng):
    draws = np.tile(chains(rng, 0, (1, 1000, 30)), (8, 1, 1))
    assert verdict(draws, stats.multivariate_normal(np.zeros(30))) == "inconclusive"


def test_a_posterior_with_no_closed_form_says_so(rng):
    frame = pd.DataFrame({"a": [0, 1, None], "b": [0, 1, 1]})
    posterior = pk.network_posterior(nx.DiGraph([("a", "b")]), frame, marginalize=True)
    with pytest.raises(pk.InvalidModelError, match="reference draws"):
        pk.compare({"p_a": rng.dirichlet([1, 1], (4, 100))}, posterior)


GOOD = np.linspace(0.1, 0.9, 400).reshape(4, 100)


@pytest.mark.parametrize(
    ("draws", "exact", "error", "message"),
    [
        ({"a": GOOD}, {}, pk.InvalidModelError, "empty"),
        ({"theta": GOOD}, {"teta": COIN}, pk.UnknownVariableError, "mean 'theta'"),
        ({"a": GOOD}, {"a": 0.5}, pk.InvalidModelError, "this float.*posterior.*reference"),
        ({"a": GOOD}, {"a": None}, pk.InvalidModelError, r"exact\['a'\]"),
        (GOOD, {"a": COIN, "b": COIN}, pk.InvalidDataError, "one variable"),
        (GOOD, bivariate(0), pk.InvalidDataError, r"\(chain, draw, 2\)"),
        ({"a": GOOD}, {"a": stats.norm([0, 1])}, pk.InvalidDataError, r"\(chain, draw, 2\)"),
        ({"a": GOOD, "b": GOOD[:2]}, {("a", "b"): bivariate(0)}, pk.InvalidDataError, "jointly"),
        ({"t": GOOD}, {"t": FIT}, pk.InvalidDataError, r"\(posterior, node\)"),
        ({"t": GOOD}, {"t": (FIT, "c")}, pk.UnknownVariableError, "'c'"),
    ],
)
def test_bad_input_is_named(draws, exact, error, message):
    with pytest.raises(error, match=message):
        pk.compare(draws, exact)
