"""The examples on real tables give what R's poLCA, msm, LMest, depmixS4 and survey give."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import statsmodels.formula.api as smf

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("data"),
    pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning"),
]


@pytest.fixture
def run(monkeypatch):
    def names_after(script, *arguments):
        path = str(Path(__file__).parents[1] / "examples" / f"{script}.py")
        monkeypatch.setattr(sys, "argv", [path, *arguments])
        return runpy.run_path(path, run_name="__main__")

    return names_after


def wald_ratios(*pairs):
    """From each published log ratio and its error, the ratio and its 95% interval."""
    return np.exp([[log, log - 1.96 * error, log + 1.96 * error] for log, error in pairs])


def test_election_classes(run):
    found = run("election_classes", "2")
    assert found["choice"].loc[3, "log_likelihood"] == pytest.approx(-21311.5357, abs=1e-3)
    # No simulated ratio comes near the hundreds that were seen.
    assert found["choice"]["p"].tolist()[1:] == pytest.approx([1 / 3, 1 / 3])
    assert found["fit"].log_likelihood == pytest.approx(-20609.273, abs=1e-3)
    wanted = wald_ratios((0.77961, 0.05584), (-0.60176, 0.05459))
    assert found["odds_ratios"].to_numpy() == pytest.approx(wanted, rel=1e-3)


def test_cav_progression(run):
    found, rates = run("cav_progression"), [0.08963, 0.04136, 0.25869, 0.03326, 0.30763]
    assert found["test"]["log_likelihood"].tolist() == pytest.approx(
        [-1966.8690, -1963.3138], abs=1e-3
    )
    assert found["test"].loc["by sex", "p"] == pytest.approx(np.exp(-7.1104 / 2), rel=1e-3)
    assert found["rates"]["estimate"].tolist() == pytest.approx(rates, rel=5e-3)
    misread = [f"P(reading={b} | grade={a})" for a, b in ((1, 2), (2, 1), (2, 3), (3, 2))]
    assert found["readings"].loc[misread, "estimate"].tolist() == pytest.approx(
        [0.02691, 0.17491, 0.06317, 0.11510], abs=1e-4
    )
    stays = 1 / np.add.reduceat(rates, [0, 2, 4])
    assert found["sojourns"]["estimate"].tolist() == pytest.approx(stays, rel=1e-3)
    wanted = wald_ratios((-0.70542, 0.29812), (0.18649, 0.28102))
    assert found["hazard_ratios"].to_numpy() == pytest.approx(wanted, rel=2e-3)
    now = found["fit"].predict_proba(found["seen"], "grade").iloc[-1].to_numpy()
    ahead, risk = found["fit"].chain("grade").transitions(5), found["forecast"].loc["grade", 4]
    assert ahead.loc[1].tolist() == pytest.approx([0.51948, 0.15991, 0.08755, 0.23306], abs=1e-3)
    assert risk["lower"] < risk["estimate"] == pytest.approx(now @ ahead[4])
    assert risk["upper"] - risk["lower"] == pytest.approx(2 * 1.96 * risk["se"], rel=0.05)


def test_rlms_transitions(run):
    found = run("rlms_transitions")
    assert found["choice"]["log_likelihood"].tolist() == pytest.approx(
        [-14943.73, -13921.09, -13557.20, -13392.93], abs=0.01
    )
    assert found["choice"]["parameters"].tolist() == [4, 11, 20, 31]
    # Five more tables of six free moves each.
    assert found["test"].loc["by wave", "df"] == 30 and found["test"].loc["by wave", "p"] < 0.01


def test_speed_switching(run):
    found = run("speed_switching")
    assert found["test"]["log_likelihood"].tolist() == pytest.approx(
        [-296.1078, -248.9722], abs=1e-3
    )
    # The published log odds are of the slow mode, so their signs are turned.
    wanted = [[3.3759, 0.9934], [-15.8125, 3.1563], [4.2184, 0.8421], [-9.1201, 2.6213]]
    moves = found["estimates"].filter(like="previous", axis=0)[["estimate", "se"]]
    assert moves.to_numpy() == pytest.approx(np.array(wanted), rel=1e-3)


def test_nhanes_survey(run):
    found = run("nhanes_survey")
    shares, logit = (found[name][["estimate", "se"]] for name in ("shares", "logit"))
    assert shares.loc["P(race=1)"].tolist() == pytest.approx([0.150552, 0.0299], rel=2e-3)
    by_age = [[0.008660, 0.078891, 0.178494, 0.155297], [0.002667, 0.009069, 0.010985, 0.012568]]
    assert shares.filter(like="cholesterol=1", axis=0).T.to_numpy() == pytest.approx(
        np.array(by_age), rel=1e-3
    )
    assert logit.iloc[-1].tolist() == pytest.approx([0.205616, 0.086324], rel=1e-3)


def test_election_imputation(run):
    """Nothing is published of this, so statsmodels analyses the same frames."""
    found = run("election_imputation")
    peers = [smf.logit("I(1 * (DISHONB <= 2)) ~ MORALB", f).fit(disp=0) for f in found["frames"]]
    slopes, errors = np.array([[p.params["MORALB"], p.bse["MORALB"]] for p in peers]).T
    error = np.sqrt(np.mean(errors**2) + 1.05 * slopes.var(ddof=1))
    line = found["pooled_logit"].iloc[1]
    assert [line["estimate"], line["se"]] == pytest.approx([slopes.mean(), error], rel=1e-4)
    seen = found["ratings"]["DISHONB"].value_counts(normalize=True).sort_index()
    assert found["pooled_shares"]["estimate"].tolist() == pytest.approx(seen.tolist(), abs=0.01)
