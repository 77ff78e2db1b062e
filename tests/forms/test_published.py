"""Fits by R's poLCA, depmixS4, msm and survey, and by statsmodels, with default arguments."""

import runpy
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
BENCHMARKS = Path(__file__).parents[2] / "examples" / "benchmarks"


@pytest.fixture
def models(data, monkeypatch):
    """The benchmark states each model once."""
    monkeypatch.syspath_prepend(BENCHMARKS)
    return runpy.run_path(str(BENCHMARKS / "forms.py"))


def assert_reaches(fit, log_likelihood, lines=None):
    assert fit and fit.log_likelihood == pytest.approx(log_likelihood, abs=0.01)
    for name, (estimate, error) in (lines or {}).items():
        line = fit.coefficients().loc[name]
        assert line["estimate"] == pytest.approx(estimate, abs=0.01 * error)
        assert line["se"] == pytest.approx(error, rel=0.02)


@pytest.mark.slow
def test_latent_class_regression(models):
    fit = models["election"]()()
    slopes = {"class=1: PARTY": (0.79327, 0.06280), "class=2: PARTY": (-0.57436, 0.06201)}
    assert_reaches(fit, -16222.323, slopes | {"class=1: Intercept": (-3.81813, 0.31548)})
    assert (fit.parameters, fit.is_identified) == (112, True)
    slopes = {"class=1: PARTY": (0.77961, 0.05584), "class=2: PARTY": (-0.60176, 0.05459)}
    assert_reaches(models["election"](complete=False)(), -20609.273, slopes)


@pytest.mark.slow
def test_response_times(models):
    means = {"rt | z=0: Intercept": (6.38549, 0.01633), "rt | z=1: Intercept": (5.51114, 0.01631)}
    assert_reaches(models["speed"](["rt"], None)(), -84.3417, means)
    fits = [models["speed"](moves=None)(), models["speed"]()()]
    assert_reaches(fits[0], -296.1078)
    # State 1 is the fast one, so these are the published log odds with their signs turned.
    moves = {
        "z=1 | previous z=1: before": (-9.1201, 2.6213),
        "z=1 | previous z=0: Intercept": (3.3759, 0.9934),
    }
    assert_reaches(fits[1], -248.9722, moves)
    table = pk.compare_fits(fits)
    assert table["parameters"].tolist() == [9, 11] and table["p"][1] < 1e-20


def test_grades_as_read(models):
    fit = models["cav_as_read"]([4])()
    assert_reaches(fit, -1984.3990)
    sojourns = fit.estimate(lambda fit: fit.chain("grade").sojourn[:3])
    assert sojourns["estimate"].tolist() == pytest.approx([5.8699, 1.6448, 2.2879], rel=1e-3)
    assert sojourns["se"].tolist() == pytest.approx([0.3308, 0.1288, 0.2744], rel=0.02)
    inexact = models["cav_as_read"]([])()
    assert_reaches(inexact, -1993.0436)
    with pytest.raises(pk.InvalidDataError, match="same data"):
        pk.compare_fits([fit, inexact])


@pytest.mark.slow
def test_misread_grades(models):
    fit, by_sex = (models["cav_misread"](formula)() for formula in ("1", "sex"))
    assert_reaches(fit, -1966.8690)
    rates = np.exp(fit.coefficients()["estimate"])
    assert rates.tolist() == pytest.approx([0.08963, 0.04136, 0.25869, 0.03326, 0.30763], rel=5e-3)
    five_years = fit.estimate(lambda fit: fit.chain("z").transitions(5).loc[1], prob=0.95)
    assert five_years["estimate"].tolist() == pytest.approx(
        [0.51948, 0.15991, 0.08755, 0.23306], abs=1e-3
    )
    assert five_years.loc[4, ["lower", "upper"]].tolist() == pytest.approx([0.21, 0.28], abs=0.02)
    effects = {
        "z=2 | previous z=1: sex": (-0.70542, 0.29812),
        "z=4 | previous z=1: sex": (0.18649, 0.28102),
    }
    assert_reaches(by_sex, -1963.3138, effects)
    test = pk.compare_fits([fit, by_sex]).loc[1, ["statistic", "df", "p"]]
    assert test.tolist() == pytest.approx([7.1104, 2, np.exp(-7.1104 / 2)], rel=1e-3)


def test_a_survey(data):
    frame = pd.read_csv(data / "tables" / "nhanes.csv")
    design, race = (
        pk.Survey("weight", cluster="psu", strata="stratum"),
        nx.empty_graph(["race"], nx.DiGraph),
    )
    for weights, error in (design, 0.0299), (pk.Survey("weight"), 0.0034), ("weight", 0.0034):
        line = pk.fit_network(race, frame, weights=weights).summary().loc["P(race=1)"]
        assert [line["estimate"], line["se"]] == [
            pytest.approx(0.150552, abs=1e-6),
            pytest.approx(error, rel=0.02),
        ]
    for given in (), "age":
        lines = pk.fit_network(
            nx.DiGraph([("age", "cholesterol")]), frame, weights=design, given=given
        ).summary()
        errors = lines.query("variable == 'cholesterol' and state == 1")["se"]
        assert errors.tolist() == pytest.approx([0.002667, 0.009069, 0.010985, 0.012568], rel=0.02)
    cpds, alone = (
        {"cholesterol": pk.Logit("age + gender")},
        nx.empty_graph(["cholesterol"], nx.DiGraph),
    )
    line = pk.fit_network(alone, frame, weights=design, cpds=cpds).coefficients().iloc[-1]
    assert [line["estimate"], line["se"]] == pytest.approx([0.205616, 0.086324], rel=1e-3)


@pytest.mark.parametrize("form", ["binary", "multinomial", "normal", "poisson"])
def test_with_no_hidden_node_it_is_statsmodels(form):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=400), "g": rng.choice(list("abc"), 400)})
    eta, formula = 0.5 * frame["x"] + (frame["g"] == "b"), "x + g + I(x**2)"
    frame["y"], ours, theirs = {
        "binary": (1 * (eta + rng.logistic(size=400) > 0), pk.Logit, smf.logit),
        "multinomial": (np.digitize(eta + rng.logistic(size=400), [0, 1]), pk.Logit, smf.mnlogit),
        "normal": (rng.normal(eta, 2), pk.Normal, smf.ols),
        "poisson": (rng.poisson(np.exp(eta)), pk.Poisson, smf.poisson),
    }[form]
    fit = pk.fit_network(nx.empty_graph("y", nx.DiGraph), frame, cpds={"y": ours(formula)})
    peer = theirs(f"y ~ {formula}", frame).fit(disp=0)
    lines = fit.coefficients().query("term != 'sd'")
    terms = lines["term"].str.replace(" ", "").unique()
    estimates, errors = (
        own.rename(lambda t: t.replace(" ", "")).loc[terms].T for own in (peer.params, peer.bse)
    )
    assert fit.log_likelihood == pytest.approx(peer.llf, rel=1e-10)
    assert lines["estimate"].tolist() == pytest.approx(np.ravel(estimates), abs=1e-6)
    # Least squares divides by the residual degrees of freedom, and maximum likelihood by the rows.
    shrunk = np.sqrt(peer.df_resid / 400) if form == "normal" else 1
    assert lines["se"].tolist() == pytest.approx(shrunk * np.ravel(errors), rel=1e-5)
    if form != "multinomial":
        wanted = peer.conf_int(0.06).assign(p=peer.pvalues).rename(lambda t: t.replace(" ", ""))
        found = lines[["lower", "upper", "p"]].to_numpy()
        assert found == pytest.approx(wanted.loc[terms].to_numpy(), rel=1e-3)
    if form == "normal":
        wanted = np.sqrt(peer.ssr / stats.chi2.ppf([0.97, 0.03], peer.df_resid))
        assert fit.coefficients().loc["y: sd", ["lower", "upper"]].tolist() == pytest.approx(wanted)
