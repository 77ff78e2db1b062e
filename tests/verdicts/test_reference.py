"""Reference draws in place of an exact distribution."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats
from verdicts.runs import (
    as_result,
    assert_calibrated,
    chains,
    choices,
    correlated,
    judged,
    verdict,
)

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error")


def test_every_form_of_reference_gives_one_answer(rng):
    draws, reference = chains(rng), chains(rng, 0, (2, 5000))
    expected = judged(draws, reference)
    assert expected.verdict == "agree"
    row = expected.table.loc["x"]
    assert row[["exact_mean", "exact_sd", "exact_lower"]].tolist() == pytest.approx(
        [reference.mean(), reference.std(ddof=1), np.percentile(reference, 3)]
    )
    error = (draws.mean() - reference.mean()) / np.sqrt(1 / 4000 + 1 / 10_000)
    assert row["error_in_mcse"] == pytest.approx(error, rel=0.3)
    result = as_result({"x": reference})
    for form in ({"x": reference}, result, result["posterior"], {"x": result}, reference.tolist()):
        pd.testing.assert_frame_equal(judged({"x": draws}, form).table, expected.table)


@pytest.mark.parametrize(
    ("fault", "word"),
    [
        (lambda z: z + 0.3, "location"),
        (lambda z: z + 1e6, "location"),
        (lambda z: z * 1.25, "spread"),
        (lambda z: 12**0.5 * (special.ndtr(z) - 0.5), "shape"),
    ],
)
def test_faults_are_caught_and_named(rng, fault, word):
    result = judged(fault(chains(rng)), chains(rng, 0, (4, 2500)))
    assert result.verdict == "disagree"
    assert any(reason.startswith(f"The {word} of x") for reason in result.reasons)


def test_a_wrong_correlation_is_caught(rng):
    result = judged(correlated(rng, -0.2), correlated(rng, -0.5, draws=2500))
    assert result.reasons[0].startswith("The dependence of x[0] and x[1]")


def test_a_wrong_count_is_caught(rng):
    draws, reference = rng.random((2, 4, 1000)) < np.array([0.04, 0.002])[:, None, None]
    assert verdict(draws, reference) == "disagree"


@pytest.mark.slow
@pytest.mark.parametrize("lengths", [(4000, 400), (400, 4000)])
def test_the_error_of_both_runs_is_allowed_for(rng, lengths):
    def run(length):
        return {
            "b": correlated(rng, 0.7, 0.2, length),
            "k": choices(rng, [0.6, 0.398, 0.002], 0, length),
        }

    assert_calibrated(lambda: map(run, lengths))


def test_a_poor_reference_is_inconclusive(rng):
    draws, diverging = chains(rng), np.eye(4, 1000, dtype=bool)
    for reference, words in [
        (chains(rng, 0, (4, 30)) + 3, "needs 400"),
        (chains(rng) + np.arange(4)[:, None], "chains disagree"),
        (as_result({"x": chains(rng) + 3}, diverging=diverging), "diverged"),
        (np.zeros((4, 1000)), "never moved"),
    ]:
        result = pk.compare({"x": draws}, reference)
        assert result.verdict == "inconclusive"
        assert result.reasons[0].startswith("The reference is too poor")
        assert any(words in reason for reason in result.reasons)


def table_draws(rng):
    """A CPD whose second row is fixed by the prior, and whose first has an entry fixed at 0."""
    values = np.zeros((4, 1000, 2, 3))
    values[:, :, 0, :2], values[:, :, 1, 2] = rng.dirichlet([2, 9], (4, 1000)), 1
    coords = {"a": ["x", "y"], "b": [2, 0, 1]}
    return xr.Dataset({"p_b": (["chain", "draw", "a", "b"], values)}, coords)


def test_axes_and_states_are_matched_by_name_and_constants_are_kept(rng):
    draws, reference = table_draws(rng), table_draws(rng)
    draws["p_b"].values[:, ::3, 1, 2] -= 2e-16
    expected = judged(draws, reference)
    assert expected.verdict == "agree"
    assert expected.table.loc["p_b[y, 1]", "p_value"] == 1
    shuffled = draws.sel(a=["y", "x"], b=[0, 1, 2]).transpose("b", "draw", "a", "chain")
    pd.testing.assert_frame_equal(judged(shuffled, reference).table, expected.table)
    result = judged(draws, reference.sel(b=[0, 1, 2]))
    assert sorted(result.table.index) == sorted(expected.table.index)
    assert result.verdict == "agree"
    with pytest.raises(pk.InvalidDataError, match="'x', 'z'"):
        pk.compare(draws.assign_coords(a=["x", "z"]), reference)
    draws["p_b"].values[:, :, 1] = [0, 1, 0]
    assert verdict(draws, reference) == "disagree"
    draws["p_b"].values[:, :, 1] = rng.dirichlet([1, 1, 99], (4, 1000))
    assert verdict(draws, reference) == "disagree"


def test_runs_in_different_precisions_agree(rng):
    draws, reference = rng.beta(20, 0.1, (2, 4, 1000))
    assert verdict(draws.astype(np.float32), reference) == "agree"


def test_variables_of_only_one_run_are_named(rng):
    draws = {"mu": chains(rng), "offset": chains(rng)}
    result = judged(draws, as_result({"mu": chains(rng), "raw": chains(rng)}))
    assert (result.verdict, result.table.index.tolist()) == ("agree", ["mu"])
    assert "'offset', 'raw'" in result.reasons[-1]
    assert verdict(draws, {"mu": chains(rng), "offset": stats.norm()}) == "agree"
    with pytest.raises(pk.InvalidDataError, match=r"'mu', 'offset'.*'other'"):
        pk.compare(draws, as_result({"other": chains(rng)}))
    with pytest.raises(pk.InvalidDataError, match="the reference's mu is nan"):
        pk.compare(draws, {"mu": np.full((4, 100), np.nan)})
    with pytest.raises(pk.InvalidDataError, match=r"\(chain, draw, 2\)"):
        pk.compare(draws, {"mu": correlated(rng, 0)})
