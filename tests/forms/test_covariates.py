"""Covariates of every type, and what a fit with forms says when it cannot answer."""

import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ALONE, CHAIN = nx.empty_graph("y", nx.DiGraph), nx.DiGraph([(("s", 0), ("s", 1))])
LONG = {"sequence": "id", "time": "t"}
AGES = np.arange(30, 90)
PEOPLE = pd.DataFrame({"age": AGES, "male": AGES % 3 == 0, "y": np.sin(AGES) + AGES / 30})


def fit_of(formula, frame=PEOPLE):
    return pk.fit_network(ALONE, frame, cpds={"y": pk.Normal(formula)})


@pytest.mark.parametrize(
    ("formula", "term"),
    [("I(age**12)", (1.0 * AGES) ** 12), ("I(age**-1)", 1 / AGES), ("I(~male)", AGES % 3 != 0)],
)
def test_a_term_is_what_its_arithmetic_says(formula, term):
    slope, intercept = np.polyfit(term, PEOPLE["y"], 1)
    found = fit_of(formula).coefficients()["estimate"][:2]
    assert found.tolist() == pytest.approx([intercept, slope], rel=1e-6, abs=0)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_any_frame_and_any_name(convert):
    frame = convert(PEOPLE.rename(columns={"age": "age in years"}))
    fit, plain = fit_of("bs(`age in years`, df=3) * male", frame), fit_of("poly(age, 3) * male")
    assert fit.score_samples(frame).tolist() == pytest.approx(plain.score_samples(PEOPLE).tolist())
    assert fit_of("Q('age in years')", frame).aic == pytest.approx(fit_of("age").aic)


def test_levels_are_named_as_they_are_spelt():
    fit = fit_of("C(male) + C(k)", PEOPLE.assign(k=AGES % 2))
    assert fit.coefficients()["term"].tolist()[1:3] == ["C(male)[T.True]", "C(k)[T.1]"]


def test_a_flag_can_be_held_at_its_mean():
    frame = PEOPLE.assign(y=2 + PEOPLE["male"] * (AGES % 2) > AGES % 5)
    fit = pk.fit_network(ALONE, frame, cpds={"y": pk.Logit("male")})
    no, half, yes = (fit.network_at({"male": at}).get_cpds("y").values for at in (0, 0.5, True))
    assert (half[1] / half[0]) ** 2 == pytest.approx(no[1] / no[0] * yes[1] / yes[0])


def test_dates_are_neither_numbers_nor_levels():
    frame = PEOPLE.assign(day=pd.Timestamp("2020") + pd.to_timedelta(AGES % 4, "D"))
    with pytest.raises(pk.InvalidDataError, match=r"'day' holds dates.* C\(day\)"):
        fit_of("day", frame)
    assert fit_of("C(day)", frame).parameters == 5


def test_a_formula_that_cannot_be_read_is_refused_in_plain_text():
    with pytest.raises(pk.InvalidModelError, match="backticks") as caught:
        fit_of("age in years")
    assert str(caught.value).isprintable()


def test_a_covariate_that_nothing_reads_needs_no_column():
    frame = PEOPLE.assign(k=AGES % 2)
    fit = pk.fit_network(nx.DiGraph(["ky"]), frame, cpds={"y": pk.Normal("center(age)")})
    assert fit.score_samples(frame[["k"]]).tolist() == pytest.approx([np.log(0.5)] * 60)


def test_each_tied_node_has_its_lines():
    frame, graph = PEOPLE.assign(w=np.cos(AGES)), nx.empty_graph("wy", nx.DiGraph)
    fit = pk.fit_network(graph, frame, cpds={"y": pk.Normal("age")}, tied=[["y", "w"]])
    (_, first), (_, second) = fit.coefficients().groupby("variable")
    assert first[["estimate", "upper"]].values == pytest.approx(
        second[["estimate", "upper"]].values
    )
    assert fit.covariance.loc["w: age", "y: age"] == pytest.approx(first.loc["w: age", "se"] ** 2)


def panel(people=60, steps=5):
    rng = np.random.default_rng(0)
    person, step = np.divmod(np.arange(people * steps), steps)
    x = rng.normal(size=len(step))
    return pd.DataFrame({"id": person, "t": step, "x": x, "s": rng.integers(3, size=len(step))})


def test_an_error_names_the_table_that_it_is_about():
    with pytest.raises(pk.InvalidDataError, match=r"table of \('s', 0\).*collinear"):
        pk.fit_network(CHAIN, panel(), cpds={"s": pk.Logit("t")}, **LONG)
    cpds = {"s": pk.Rates([(0, 1), (1, 2), (2, 0), (2, 3)])}
    with pytest.raises(pk.UnknownStateError, match=r"table of 's': Rates names 3.*states="):
        pk.fit_network(CHAIN, panel(), cpds=cpds, **LONG)


def test_bad_points():
    fit = pk.fit_network(CHAIN, panel(), cpds={("s", 1): pk.Logit("x")}, **LONG)
    with pytest.raises(pk.UnknownVariableError, match=r"'s' is no covariate .* has 'x'"):
        fit.network_at({"x": 0, "s": 1})
    with pytest.raises(pk.InvalidDataError, match="dict from each covariate"):
        fit.chain("s", 3)
    assert fit.chain("s", pd.Series({"x": 1})).matrix.equals(fit.chain("s", {"x": 1}).matrix)


def test_tied_chains_enter_their_exact_states_at_their_own_times():
    frame = pd.DataFrame({"id": 0, "t": [0, 1.5, 2.5], "s": list("wdd"), "r": list("wwd")})
    graph = nx.DiGraph([*CHAIN.edges, (("r", 0), ("r", 1))])
    cpds = {"s": pk.Rates([("w", "d")], exact="d")}
    fit = pk.fit_network(graph, frame, cpds=cpds, tied=[["s", "r"]], **LONG)
    assert fit.log_likelihood == pytest.approx(2 * np.log(2 / 4) - 2)  # two deaths in four years


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pgmkit.errors.PgmkitWarning")
@pytest.mark.parametrize(
    "form", [pk.Logit("x"), pk.Rates([(k, (k + 1) % 6) for k in range(6)], "x")]
)
def test_max_memory_bounds_a_regression(form):
    frame = panel(2000).assign(s=np.random.default_rng(0).integers(6, size=10_000))

    def peak_of(limit):
        tracemalloc.start()
        try:
            pk.fit_network(
                CHAIN, frame, cpds={("s", 1): form}, max_iterations=8, max_memory=limit, **LONG
            )
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_of(None)  # to load the libraries
    needed = peak_of(None)
    with pytest.raises(pk.TooLargeError, match="8,001 distinct covariates"):
        peak_of(needed)
    assert peak_of(3 * needed) < 3 * needed


def test_max_memory_bounds_a_design():
    frame = pd.DataFrame({"name": [f"no. {k}" for k in range(1000)], "y": np.arange(1000) % 2})
    with pytest.raises(pk.TooLargeError, match="1,000 levels of 'name'"):
        pk.fit_network(ALONE, frame, cpds={"y": pk.Logit("name")}, max_memory=2**23)


def test_a_given_node_is_predicted_as_its_cell():
    frame = pd.DataFrame({"x": [0, 1, 1, 0], "y": [0, 1, 0, 0]})
    fit = pk.fit_network(nx.DiGraph(["xy"]), frame, given="x")
    assert fit.predict_proba(frame[["x"]], "x")["x", 1].tolist() == [0, 1, 1, 0]


def test_dates_as_continuous_times_need_a_unit():
    dates = pd.Series(pd.to_datetime(["2020-01-01", "2020-01-11", "2020-01-21"]))
    frame, graph = pd.DataFrame({"t": dates, "s": [0, 0, 1]}), nx.DiGraph([(("s", 0), ("s", 1))])
    options = {"time": "t", "cpds": {"s": pk.Rates([(0, 1)])}}
    with pytest.raises(pk.InvalidDataError, match=r"\(dates - dates.min\(\)\).dt.days"):
        pk.fit_network(graph, frame, **options)
    fit = pk.fit_network(graph, frame.assign(t=(dates - dates.min()).dt.days), **options)
    assert fit.log_likelihood == pytest.approx(np.log(1 / 4))


def test_rates_are_drawn():
    frame = pd.DataFrame({"t": [0, 0.5, 2, 3.5, 4], "s": [0, 0, 1, 1, 0]})
    graph, cpds = nx.DiGraph([(("s", 0), ("s", 1))]), {"s": pk.Rates([(0, 1), (1, 0)])}
    assert pk.plot_tables(pk.fit_network(graph, frame, time="t", cpds=cpds)).axes


def test_a_notebook_shows_the_coefficients():
    fit = fit_of("I(age < 60)")
    assert "I(age &lt; 60)" in fit._repr_html_()
    assert f"{fit.coefficients().loc['y: sd', 'estimate']:.4f}" in fit._repr_html_()
