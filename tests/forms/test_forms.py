"""CPDs with parameters as a user meets them: units, bad input, and all that a fit has."""

import pickle

import dask.dataframe as dd
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
ALONE, CHAIN = nx.empty_graph("y", nx.DiGraph), nx.DiGraph([(("s", 0), ("s", 1))])
MIXTURE, LONG = nx.DiGraph(["za", "zy"]), {"sequence": "id", "time": "t"}
FORMS = {"z": pk.Logit("x"), "y": pk.Normal("x")}


def mixed(rows=400):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    z = rng.random(rows) < 1 / (1 + np.exp(0.5 - x))
    return pd.DataFrame({"x": x, "a": rng.random(rows) < 0.2 + 0.6 * z, "y": rng.normal(4 * z + x)})


def visits(people=150):
    """From well to ill at the rate 0.3 or 0.6, and back at 0.5."""
    rng, rows = np.random.default_rng(0), []
    for person in range(people):
        times, state, rates = np.cumsum(rng.exponential(size=6)), 0, [0.3 * (1 + person % 2), 0.5]
        leaves = rng.exponential(1 / rates[0])
        for time in times:
            while leaves < time:
                state = 1 - state
                leaves += rng.exponential(1 / rates[state])
            rows.append((person, time, person % 2, ["well", "ill"][state]))
    return pd.DataFrame(rows, columns=["id", "t", "sex", "s"])


MOVES = [("well", "ill"), ("ill", "well")]


def fit_mixture(frame, **options):
    return pk.fit_network(MIXTURE, frame, hidden={"z": 2}, cpds=FORMS, **{"restarts": 6} | options)


@pytest.mark.parametrize(("shift", "unit"), [(1e6, 1), (0, 5e4), (3, 1e-6)])
def test_units_do_not_matter(shift, unit):
    frame = mixed()
    plain, other = (
        fit_mixture(frame),
        fit_mixture(frame.assign(x=shift + unit * frame.x, y=shift + unit * frame.y)),
    )
    assert other.log_likelihood == pytest.approx(
        plain.log_likelihood - 400 * np.log(unit), abs=1e-4
    )
    for line, ratio in ("z=1: x", 1 / unit), ("y | z=0: x", 1), ("y | z=1: sd", unit):
        found, wanted = (fit.coefficients().loc[line, ["estimate", "se"]] for fit in (other, plain))
        assert found.tolist() == pytest.approx((ratio * wanted).tolist(), rel=2e-3)


def test_times_in_days_are_times_in_years():
    frame, cpds = visits(), {"s": pk.Rates(MOVES, "sex")}
    years, days = (
        pk.fit_network(CHAIN, frame.assign(t=frame.t * n), cpds=cpds, **LONG) for n in (1, 365)
    )
    assert days.log_likelihood == pytest.approx(years.log_likelihood)
    assert days.coefficients()["se"].tolist() == pytest.approx(
        years.coefficients()["se"].tolist(), rel=1e-4
    )
    chain = years.chain("s", {"sex": 1})
    assert days.chain("s", {"sex": 1}).sojourn.tolist() == pytest.approx(
        365 * chain.sojourn, rel=1e-4
    )
    up, down = chain.matrix.loc["well", "ill"], chain.matrix.loc["ill", "well"]
    assert chain.long_run["ill"] == pytest.approx(up / (up + down))
    assert chain.transitions(2.5).loc["well", "ill"] == pytest.approx(
        up / (up + down) * (1 - np.exp(-2.5 * (up + down)))
    )
    ahead = pd.DataFrame({"id": 0, "t": [1, 3.5], "sex": [1, None], "s": ["well", None]})
    assert years.predict_proba(ahead, "s")["s", "ill"][1] == pytest.approx(
        chain.transitions(2.5).loc["well", "ill"]
    )
    unit = years.network_at({"sex": 1}).get_cpds(("s", 1)).values.T
    assert unit == pytest.approx(chain.transitions().to_numpy())
    with pytest.raises(pk.InvalidDataError, match="network_at"):
        years.network  # noqa: B018


def test_a_plain_chain():
    frame = pd.DataFrame(
        {"id": np.repeat(range(4), 3), "t": [0, 1, 2] * 4, "s": list("aabaaaaccabb")}
    )
    chain = pk.fit_network(CHAIN, frame, **LONG).chain("s")
    assert chain.transitions(2).loc["a"].tolist() == pytest.approx([1 / 4, 1 / 2, 1 / 4])
    assert chain.sojourn.tolist() == [2, np.inf, np.inf]
    assert pickle.loads(pickle.dumps(chain)).long_run.tolist() == pytest.approx([0, 2 / 3, 1 / 3])
    cycle = pk.fit_network(CHAIN, pd.DataFrame({"t": range(5), "s": list("ababa")}), time="t")
    assert cycle.chain("s").long_run.tolist() == pytest.approx([0.5, 0.5])
    with pytest.raises(pk.InvalidDataError, match="elapsed"):
        chain.transitions(1.5)


def test_the_dead_stay_dead_under_a_logit():
    frame = pd.DataFrame({"id": np.repeat(range(6), 2), "t": [0, 1] * 6, "s": list("adadaaadaaaa")})
    frame["x"] = frame["id"] // 3
    fit = pk.fit_network(CHAIN, frame, cpds={("s", 1): pk.Logit("x")}, **LONG)
    assert fit.chain("s", {"x": 0}).transitions().to_numpy() == pytest.approx(
        np.array([[1 / 3, 2 / 3], [0, 1]])
    )
    assert fit.parameters == 3 and len(fit.coefficients()) == 2


def test_weights_gaps_dask_and_pickles():
    frame = mixed(200).round(1)
    frame = frame.assign(y=frame["y"].mask(frame.index % 7 == 0), n=1 + frame.index % 3)
    weighted, repeated = (
        fit_mixture(frame, weights="n"),
        fit_mixture(frame.loc[frame.index.repeat(frame.n)]),
    )
    spread_out = fit_mixture(dd.from_pandas(frame, 3), weights="n")
    for other in repeated, spread_out, pickle.loads(pickle.dumps(weighted)):
        pd.testing.assert_frame_equal(
            other.coefficients(), weighted.coefficients(), rtol=1e-3, atol=1e-5
        )
        assert other.score_samples(frame) @ frame["n"] == pytest.approx(weighted.log_likelihood)
    assert weighted.parameters == 2 + 2 + 6 and weighted.degrees_of_freedom is None
    assert set(weighted.network_at({"x": 0})) == {"z", "a"}


def test_tied_forms_share_their_coefficients():
    frame = mixed().assign(w=lambda own: own["x"] + np.sin(np.arange(400)))
    graph = nx.empty_graph("yw", nx.DiGraph)
    tied = pk.fit_network(graph, frame, cpds={"y": pk.Normal("x")}, tied=[["y", "w"]])
    stacked = pk.fit_network(
        ALONE,
        frame.melt("x", ["y", "w"]).rename(columns={"value": "y"}),
        cpds={"y": pk.Normal("x")},
    )
    assert (tied.log_likelihood, tied.parameters) == (pytest.approx(stacked.log_likelihood), 3)


def test_a_large_simulation_gives_the_coefficients_back():
    frame = mixed()
    fit, design = fit_mixture(frame), pd.concat([frame] * 25).assign(note="kept")
    design.iloc[::5, 2] = np.nan
    drawn = fit.simulate(design, seed=0)
    assert drawn.dtypes.equals(design.dtypes) and drawn.isna().equals(design.isna())
    assert drawn[["x", "note"]].equals(design[["x", "note"]])
    again = fit_mixture(drawn, restarts=3).coefficients()
    assert ((again["estimate"] - fit.coefficients()["estimate"]).abs() < 5 * again["se"]).all()


def test_imputing_a_measurement():
    frame = mixed()
    fit, row = fit_mixture(frame), pd.DataFrame({"x": [2.0, 2.0], "a": True, "y": [None, -1.0]})
    estimates, filled = fit.coefficients()["estimate"], fit.impute(row)
    assert filled["z"].tolist() == [1, 0]
    assert filled["y"].tolist() == pytest.approx(
        [estimates["y | z=1: Intercept"] + 2 * estimates["y | z=1: x"], -1]
    )
    with pytest.raises(pk.InvalidDataError, match="numeric"):
        fit.predict_proba(row, "y")


GOOD = pd.DataFrame({"x": [0.0, 1, 2, 3, 4, 5], "g": list("aabbcc"), "y": [0, 1, 1, 0, 2, 1]})


@pytest.mark.parametrize(
    ("form", "changes", "message"),
    [
        (
            pk.Normal("x + u"),
            {"u": 3 - 2 * GOOD.x},
            "collinear.*'u' is determined by 'Intercept', 'x'",
        ),
        (pk.Normal("x"), {"x": [1, None, 2, None, 3, 4]}, "'x' is empty at 2 of"),
        (pk.Normal("x"), {"x": ["1", "2", "n/a", "3", "4", "5"]}, "'n/a'.*to_numeric"),
        (pk.Normal("x"), {"x": [1, np.inf, 2, 3, 4, 5]}, "inf is not a finite"),
        (pk.Normal("np.log(x)"), {}, r"np.log\(x\).* in 1 rows"),
        (pk.Normal("xx"), {}, "no column for the covariate 'xx'. Did you mean 'x'"),
        (pk.Normal("y ~ x"), {}, "terms alone"),
        (pk.Normal("x + y"), {}, "'y' is a node"),
        (pk.Normal(), {"y": [1, "high", 2, 3, 4, 5]}, "Row 1, column 'y': 'high'"),
        (pk.Normal(), {"y": [1, -np.inf, 2, 3, 4, 5]}, "not a finite number"),
        (pk.Normal("x"), {"y": 2 * GOOD.x}, "collapsed"),
        (pk.Normal(), {"y": 7}, "collapsed"),
        (pk.Poisson(), {"y": GOOD.y - 1}, "not negative"),
        (pk.Poisson(), {"y": GOOD.y / 2}, "whole numbers"),
        (pk.Rates([(0, 1)]), {}, "needs time="),
        ("x", {}, "forms"),
    ],
)
def test_bad_input_names_its_cause(form, changes, message):
    with pytest.raises(pk.PgmkitError, match=message):
        pk.fit_network(ALONE, GOOD.assign(**changes), cpds={"y": form})


@pytest.mark.parametrize(("formula", "level"), [("g", "d"), ("g", 1), ("C(x)", 9)])
def test_a_level_that_the_fit_never_saw(formula, level):
    fit = pk.fit_network(ALONE, GOOD.assign(y=GOOD.y + 1), cpds={"y": pk.Poisson(formula)})
    with pytest.raises(pk.InvalidDataError, match=str(level)):
        fit.score_samples(GOOD.assign(**{formula.strip("C()"): level}))
    assert fit.score_samples(GOOD.assign(y=GOOD.y + 1)[4:]).sum() > fit.log_likelihood


def test_new_frames_go_through_the_same_transforms():
    fit = pk.fit_network(ALONE, GOOD, cpds={"y": pk.Normal("scale(x)")})
    assert fit.score_samples(GOOD[:1])[0] == pytest.approx(fit.score_samples(GOOD)[0])


def test_separation_is_no_ordinary_peak():
    frame = pd.DataFrame({"g": list("aaaabbbbcccc"), "y": [0, 1, 1, 1, 0, 0, 1, 1, 1, 1, 1, 1]})
    with pytest.warns(pk.PgmkitWarning, match="perfect separation"):
        fit = pk.fit_network(ALONE, frame, cpds={"y": pk.Logit("g")})
    assert not fit and not fit.is_identified
    assert fit.coefficients()["se"].tolist() == pytest.approx(
        [(4 / 3) ** 0.5, (7 / 3) ** 0.5, np.nan], nan_ok=True, rel=1e-4
    )
    with pytest.warns(pk.PgmkitWarning, match="perfect separation"):
        assert not pk.fit_network(ALONE, GOOD.assign(y=GOOD.x > 2), cpds={"y": pk.Logit("x")})


def test_a_start_that_collapses_is_passed_over():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": [*rng.normal(0, 1, 40), *rng.normal(6, 1, 40), *[12] * 4]})
    fit = pk.fit_network(nx.DiGraph(["zy"]), frame, hidden={"z": 2}, cpds={"y": pk.Normal()})
    assert fit and fit.coefficients().query("term == 'sd'")["estimate"].min() > 0.5


def test_a_visit_that_no_move_can_reach():
    with pytest.raises(pk.ImpossibleEvidenceError, match=r"Sequence \d+, time .* allow moves"):
        pk.fit_network(CHAIN, visits(), cpds={"s": pk.Rates(MOVES[:1])}, **LONG)


def test_a_covariate_is_carried_only_if_it_is_constant():
    frame = visits().assign(t=lambda own: own.groupby("id").cumcount())
    cpds, skipping = {("s", 1): pk.Logit("sex")}, frame[frame.t != 2]
    filled = pk.fit_network(CHAIN, frame.assign(s=frame.s.mask(frame.t == 2)), cpds=cpds, **LONG)
    for own in skipping, skipping.assign(sex=skipping.sex.where(skipping.t == 0)):
        assert pk.fit_network(CHAIN, own, cpds=cpds, **LONG).log_likelihood == pytest.approx(
            filled.log_likelihood
        )
    with pytest.raises(pk.InvalidDataError, match=r"'sex' is empty at 150 .* Sequence 0, time 2"):
        pk.fit_network(CHAIN, skipping.assign(sex=skipping.t % 2), cpds=cpds, **LONG)


def test_exact_times_are_outcomes():
    frame = pd.DataFrame({"id": [1, 1, 2, 2], "t": [0, 1.5, 0, 2.5], "s": list("wdww")})
    fit = pk.fit_network(CHAIN, frame, cpds={"s": pk.Rates([("w", "d")], exact="d")}, **LONG)
    assert fit.log_likelihood == pytest.approx(np.log(1 / 4) - 1)
    with pytest.raises(pk.InvalidModelError, match="times are outcomes"):
        fit.simulate(frame)
    hidden = nx.DiGraph([(("z", 0), ("z", 1)), (("z", 0), ("s", 0))])
    with pytest.raises(pk.InvalidModelError, match="Nothing shows"):
        pk.fit_network(
            hidden, frame, hidden={"z": 2}, cpds={"z": pk.Rates([(0, 1)], exact=1)}, **LONG
        )
