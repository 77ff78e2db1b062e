"""Standard errors beside the Hessian of a likelihood that is summed by brute force."""

import contextlib
import itertools
import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import errors_by_brute_force
from scipy import stats

import pgmkit as pk

EDGE = nx.DiGraph([("a", "b")])
ITEMS = {x: [[0.85, 0.15], [0.2, 0.8]] for x in "abc"} | {"d": [[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]]}
CLASSES = pk.bayesian_network({"z": [0.6, 0.4]} | ITEMS, parents={x: ["z"] for x in "abcd"})


def drawn(rows, seed, missing=0.15):
    frame = pk.CliqueTreeInference(CLASSES).sample(rows, seed=seed).astype(float)
    return frame.mask(np.random.default_rng([1, seed]).random(frame.shape) < missing)


@pytest.mark.parametrize(
    ("hidden", "tied", "prior"),
    [(["z"], [], 0), ([], [], 0), (["z"], ["a", "b"], 0), (["z"], ["a", "b"], 2)],
)
def test_errors_are_those_of_a_numerical_hessian(hidden, tied, prior):
    frame = drawn(1000, 0).drop(columns=hidden)
    fit = pk.fit_network(CLASSES, frame, hidden=hidden, tied=[tied], prior=prior, restarts=1)
    table_of = {node: "a" if node in tied else node for node in CLASSES}
    expected, checked = errors_by_brute_force(fit, frame, table_of, prior), 0
    for line in fit.summary().itertuples():
        if error := expected.get((table_of[line.variable], (*line.given, line.state))):
            assert line.se == pytest.approx(error, rel=1e-3)
            checked += 1
    assert fit.is_identified and checked == 11 and fit.parameters == len(expected)
    assert fit.aic == pytest.approx(2 * len(expected) - 2 * fit.log_likelihood)
    assert fit.degrees_of_freedom == (24 if hidden else 48) - 1 - len(expected)


@pytest.mark.slow
def test_intervals_cover():
    covered = []
    for seed in range(120):
        fit = pk.fit_network(CLASSES, drawn(2000, seed).drop(columns="z"), hidden=["z"], restarts=1)
        lines = fit.summary(0.9)
        tables = {"z": [0.6, 0.4]} | ITEMS
        truth = [np.array(tables[e.variable])[(*e.given, e.state)] for e in lines.itertuples()]
        covered.append((lines["lower"] <= truth) & (lines["upper"] >= truth))
    assert 0.87 <= np.mean(covered) <= 0.93


def test_complete_rows_have_binomial_errors_and_wilsons_intervals():
    frame = pd.DataFrame({"a": [0, 0, 1], "b": [0, 1, 1]})
    options = {"weights": [30, 10, 20], "states": {"a": [0, 1, 2]}}
    fit = pk.fit_network(EDGE, frame, **options)
    lines, posterior = fit.summary(0.9), pk.network_posterior(EDGE, frame, **options).summary()
    assert lines.iloc[:, :3].equals(posterior.iloc[:, :3])
    for name, k, n in ("P(b=1 | a=0)", 10, 40), ("P(b=0 | a=1)", 0, 20), ("P(b=1 | a=1)", 20, 20):
        line, ends = lines.loc[name], stats.binomtest(k, n).proportion_ci(0.9, "wilson")
        expected = [k / n, (k * (n - k) / n**3) ** 0.5, *ends]
        assert line[["estimate", "se", "lower", "upper"]].tolist() == pytest.approx(expected)
        assert line["on_boundary"] == (k in (0, n))
    assert lines["se"].isna().tolist() == [False] * 7 + [True] * 2 and not fit.is_identified


@pytest.mark.parametrize("prior", [0, 1])
@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_values_holds_two_classes_and_not_three(data, kind, prior):
    frame = pd.read_csv(data / "tables" / "values.csv")
    options = {"restarts": 3, "equivalent_sample_size": prior or None}
    graph = kind(("z", item) for item in frame)
    two = pk.fit_network(graph, frame, hidden={"z": 2}, **options)
    with (
        pytest.warns(pk.PgmkitWarning, match="equally good")
        if not prior
        else contextlib.nullcontext()
    ):
        three = pk.fit_network(graph, frame, hidden={"z": 3}, **options | {"restarts": 8})
    assert (two.degrees_of_freedom, two.is_identified) == (6, True)
    assert (three.degrees_of_freedom, three.is_identified) == (1, False)
    assert three.summary()["se"].isna().any()


def test_the_boundary_is_marked(data):
    frame = pd.read_csv(data / "tables" / "carcinoma.csv")
    fit = pk.fit_network(nx.DiGraph(("z", c) for c in frame), frame, hidden={"z": 3}, restarts=5)
    lines = fit.summary()
    assert (
        fit.is_identified
        and (lines["on_boundary"] == ~lines["estimate"].between(1e-6, 1 - 1e-6)).all()
    )
    assert (lines["upper"] - lines["lower"] > 0.01).all()
    assert (np.diff(np.c_[[0] * 45, lines[["lower", "estimate", "upper"]], [1] * 45]) >= 0).all()


def test_only_what_is_not_determined_is_nan():
    """a and b are never seen together, so their margins are known and their link is not."""
    frame = pd.DataFrame({"a": [0, 1, None, None], "b": [None, None, 0, 1]})
    with pytest.warns(pk.PgmkitWarning, match="equally good"):
        fit = pk.fit_network(EDGE, frame, weights=[30, 70, 40, 60])
    errors = fit.summary()["se"]
    assert errors[:2].tolist() == pytest.approx([0.0021**0.5] * 2) and errors[2:].isna().all()


def test_a_potential_is_measured_against_its_largest_entry():
    cells = pd.DataFrame(itertools.product([0, 1], [0, 1]), columns=["a", "b"])
    line = (
        pk.fit_network([("a", "b")], cells, weights=[80, 20, 40, 10]).summary().loc["φ(a=0, b=1)"]
    )
    assert [line.estimate, line.se] == pytest.approx([0.25, 0.25 * (1 / 80 + 1 / 20) ** 0.5], 1e-4)


def test_a_summary_past_the_limits_is_refused():
    frame = pd.DataFrame(np.random.default_rng(0).integers(40, size=(50, 3)), columns=list("abc"))
    frame.iloc[0, 0] = None
    options = {
        "states": dict.fromkeys("abc", range(40)),
        "prior": 1,
        "restarts": 1,
        "max_work": 5e9,
    }
    fit = pk.fit_network(nx.DiGraph(["ab", "bc"]), frame, **options)
    with pytest.raises(pk.TooLargeError, match=r"information of 3,159 parameters.*max_work"):
        fit.summary()
    assert len(pk.fit_network(nx.DiGraph(["ab", "bc"]), frame[1:], **options).summary()) == 3240


@pytest.mark.parametrize("missing", [0, 0.15])
def test_a_pickle_holds_distinct_rows_at_most(missing):
    frame = drawn(300, 0, missing)
    few, many = (pk.fit_network(CLASSES, pd.concat([frame] * n), restarts=1) for n in (1, 100))
    before = len(pickle.dumps(few))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(few)).summary(), few.summary())
    assert (
        len(pickle.dumps(few)) < 1.05 * before and len(pickle.dumps(many)) < 1.05 * before < 15_000
    )


def test_a_released_fit_says_what_it_cannot_give():
    stored = pickle.loads((Path(__file__).parents[1] / "stored/0.2/results.pickle").read_bytes())
    fit = next(result for result in stored.values() if isinstance(result, pk.NetworkFit))
    cells = np.prod(
        [len(s) for node, s in fit.network.states.items() if node not in fit.network.latents]
    )
    assert fit.degrees_of_freedom == cells - 1 - fit.parameters and "<table" in fit._repr_html_()
    with pytest.raises(pk.InvalidDataError, match=r"earlier pgmkit.*fit_network\(fit.network"):
        pickle.loads(pickle.dumps(fit)).summary()


def test_a_notebook_shows_names_as_text():
    page = pk.fit_network(
        nx.DiGraph([("<b>", "c")]), pd.DataFrame({"<b>": [0, 1], "c": [0, 1]})
    )._repr_html_()
    assert "P(&lt;b&gt;=0)" in page and "<b>" not in page and "BIC" in page
