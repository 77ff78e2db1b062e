"""A likelihood with several peaks gives its highest, or a warning."""

import itertools
import math
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import best_of_200_starts

import pgmkit as pk
from pgmkit.problem.problem import Problem

EDGE = nx.DiGraph([("a", "b")])
pytestmark = pytest.mark.filterwarnings("error")


def classes(parent, columns):
    return nx.DiGraph((parent, column) for column in columns if column != parent)


@pytest.mark.parametrize("labelled", [0, 1, 4, 40])
@pytest.mark.parametrize("seed", range(3))
def test_the_best_peak_in_any_order_of_states_rows_and_columns(labelled, seed):
    rng, count = np.random.default_rng([labelled, seed]), 2 + seed % 2
    truth = rng.integers(count, size=60)
    answers = (rng.random((60, 5)) < rng.beta(0.5, 0.5, (count, 5))[truth]).astype(int)
    labels = np.where(np.arange(60) < labelled, truth, np.nan)
    frame = pd.DataFrame(answers, columns=list("abcde")).assign(z=labels)
    best, found = best_of_200_starts(answers, labels, count, rng), []
    for attempt in range(2):
        shuffled = frame.iloc[rng.permutation(60), rng.permutation(6)]
        states = {c: rng.permutation(count if c == "z" else 2).tolist() for c in frame}
        with warnings.catch_warnings(action="ignore"):
            fit = pk.fit_network(classes("z", shuffled), shuffled, states=states, seed=attempt)
        assert (np.diff(fit.history) > -1e-9).all()
        assert fit.starts["objective"].max() == pytest.approx(fit.history[-1])
        found.append(fit.log_likelihood)
    assert found[0] == pytest.approx(found[1], abs=1e-4) and found[0] > best - 1e-4


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
@pytest.mark.parametrize("states", ["abc", "cba"])
def test_one_labelled_row_does_not_merge_the_other_classes(kind, states):
    rows = [[None, 0, 0, 0], [None, 1, 1, 0], [None, 0, 1, 1], ["a", 0, 0, 0]]
    frame, options = pd.DataFrame(rows, columns=list("Cxyz")), {"states": {"C": list(states)}}
    fit = pk.fit_network(kind(["Cx", "Cy", "Cz"]), frame, weights=[40, 30, 30, 1], **options)
    assert fit.log_likelihood == pytest.approx(-109.799, abs=1e-3)


def test_a_start_whose_classes_are_alike_is_parted():
    tables = {"z": [0.3, 0.7]} | {x: [[0.5, 0.5]] * 2 for x in "abc"}
    model = pk.bayesian_network(tables, parents={x: ["z"] for x in "abc"})
    frame = pd.DataFrame([[0, 0, 0], [1, 1, 1]], columns=list("abc"))
    fit = pk.fit_network(model, frame, hidden=["z"], weights=[50, 50], restarts=1)
    assert fit.log_likelihood == pytest.approx(100 * math.log(0.5))


@pytest.mark.parametrize("parties", [["democrat", "republican"], ["republican", "democrat"]])
def test_forty_labels_name_the_parties(data, parties):
    frame = pd.read_csv(data / "tables" / "vote.csv")
    party = frame.columns[-1]
    frame.loc[40:, party] = None
    fit = pk.fit_network(classes(party, frame), frame, states={party: parties}, restarts=2)
    line = f"P(physician-fee-freeze=y | {party}=democrat)"
    assert fit.summary().loc[line, "estimate"] < 0.1


@pytest.mark.parametrize("order", [[1, 2, 3, 4], [3, 1, 4, 2]])
@pytest.mark.parametrize("tied", [(), [["1.0", "1.1", "1.2"]]])
def test_a_true_class_is_aligned_with_its_ratings(data, order, tied):
    long = pd.read_csv(data / "tables" / "anesthesia.csv")
    turn = long.groupby(["item", "rater"]).cumcount().astype(str)
    frame = long.assign(by=long["rater"].astype(str) + "." + turn)
    frame = frame.pivot(index="item", columns="by", values="rating")
    fit = pk.fit_network(classes("T", frame), frame, hidden={"T": order}, tied=tied)
    likeliest = pk.CliqueTreeInference(fit.network).predict_proba(frame, "T")["T"].idxmax(axis=1)
    assert (likeliest == frame.mode(axis=1)[0]).mean() > 0.85
    assert fit.log_likelihood > -190.731 and fit.parameters == (63 if tied else 87)


def test_named_states_are_aligned_and_counted_ones_go_by_size():
    frame = pd.DataFrame([[0, 0, 0], [1, 1, 1], [1, 0, 1]], columns=list("abc"))
    for states, first in ([0, 1], 0.2), (2, 0.8):
        fit = pk.fit_network(classes("z", frame), frame, hidden={"z": states}, weights=[2, 7, 1])
        assert fit.network.get_cpds("z").values[0] == pytest.approx(first, abs=1e-4)


@pytest.mark.parametrize("light", [1e-19, 1e-200])
def test_a_very_light_row_is_not_lost(light):
    frame = pd.DataFrame({"a": [0, 0, 1, 1, None, 0], "b": [0, 1, 0, 1, 0, 2]})
    fit = pk.fit_network(EDGE, frame, weights=[5, 3, 2, 6, 9, light])
    assert fit and fit.log_likelihood == pytest.approx(-26.252, abs=1e-3)
    assert (np.diff(fit.history) > -1e-12).all()


@pytest.mark.slow
def test_weights_that_fade(data):
    model = pk.load(data / "bnlearn" / "alarm.bif.gz")
    frame = pk.CliqueTreeInference(model).sample(5000, seed=0)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.05)
    weights = 0.99 ** np.arange(5000)
    fit = pk.fit_network(model, frame, weights=weights, tolerance=1e-6)
    assert fit.rows == 5000  # such weights are a survey's, and cannot be counts
    scores = pk.CliqueTreeInference(fit.network).log_likelihood(frame)
    assert fit and fit.log_likelihood == pytest.approx(scores @ weights)


def test_a_tiny_entry_under_heavy_rows():
    tables = {"a": [1e-300, 1], "b": [[0.5, 0.5], [1e-300, 1]]}
    model = pk.bayesian_network(tables, parents={"b": ["a"]})
    frame = pd.DataFrame({"a": [0, 0, 1, 1, None], "b": [0, 1, 0, 1, 0]})
    fit, plain = (pk.fit_network(s, frame, weights=[1e9] * 5, restarts=1) for s in (model, EDGE))
    assert np.isfinite(fit.history).all()
    assert fit.log_likelihood == pytest.approx(plain.log_likelihood)


def test_an_entry_that_starts_at_zero_leaves_it():
    """The other class can explain every row, so only the slope at zero shows the way up."""
    right, parents = [[0.8, 0.2], [0.3, 0.7]], dict.fromkeys("abc", ("z",))
    frame = pd.DataFrame(itertools.product([0, 1], repeat=3), columns=list("abc"))
    shares = np.array(right)[:, frame.to_numpy()].prod(axis=2).mean(axis=0)
    tables = {"z": [0.5, 0.5], "a": [[1, 0], [0.3, 0.7]], "b": right, "c": right}
    start = pk.bayesian_network(tables, parents=parents)
    fit = pk.fit_network(
        start, frame, hidden=["z"], weights=(2000 * shares).round(), restarts=1, keep_zeros=False
    )
    np.testing.assert_allclose(fit.network.get_cpds("a").values.T, right, atol=1e-3)


def test_a_fall_is_an_error_and_not_convergence(monkeypatch):
    right, passes = Problem.gradient, itertools.count()

    def sinking(self, entries):
        gradient = right(self, entries)
        return gradient._replace(log_mass=gradient.log_mass - next(passes))

    monkeypatch.setattr(Problem, "gradient", sinking)
    with pytest.raises(ArithmeticError, match="EM fell"):
        pk.fit_network(EDGE, pd.DataFrame({"a": [0, 1, None], "b": [0, 1, 1]}))


def test_numbering_a_chain_touches_each_table_a_few_times(monkeypatch):
    from pgmkit.core.tables import Tables

    split, views = Tables.split, []
    monkeypatch.setattr(Tables, "split", lambda t, e: views.append(len(t.shapes)) or split(t, e))
    totals = []
    for length in (20, 80):
        dag = nx.DiGraph([(("h", t), ("h", t + 1)) for t in range(length - 1)])
        dag.add_edges_from((("h", t), t) for t in range(length))
        hidden = {("h", t): 2 for t in range(length)}
        with pytest.warns(pk.PgmkitWarning, match="not converged"):
            pk.fit_network(
                dag,
                pd.DataFrame(np.eye(length)[:3]),
                hidden=hidden,
                states=dict.fromkeys(range(length), (0, 1)),
                max_iterations=1,
            )
        totals.append(sum(views))
        views.clear()
    assert 0 < totals[1] <= 4.5 * totals[0]


def test_hopeless_starts_are_dropped_and_few_gaps_need_few_starts(data):
    frame = pd.read_csv(data / "tables" / "carcinoma.csv")
    starts = pk.fit_network(classes("z", frame), frame, hidden={"z": 4}).starts
    means = starts.groupby("converged")["iterations"].mean()
    assert means[False] < 0.7 * means[True]
    frame.iloc[0, 0] = None
    assert len(pk.fit_network(classes("A", frame), frame).starts) <= 10


def test_more_parameters_than_the_data_can_hold(data):
    frame = pd.read_csv(data / "tables" / "strongyloides.csv")
    with pytest.warns(pk.PgmkitWarning, match="5 parameters on 3 degrees of freedom"):
        fit = pk.fit_network(
            classes("z", frame.columns[:2]), frame, hidden={"z": 2}, weights="count"
        )
    assert (fit.degrees_of_freedom, fit.is_identified) == (-2, False)
    assert fit.summary()["se"].isna().all()


def test_an_empty_column_is_not_hidden_in_silence():
    frame = pd.DataFrame({"h": [None] * 3, "y": [0, 1, 1]})
    with pytest.warns(pk.PgmkitWarning) as caught:
        pk.fit_network(nx.DiGraph(["hy"]), frame, states={"h": [0, 1]})
    assert any("No row has a value of 'h'" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("total", [1, 3.3e8])
def test_weights_that_cannot_be_counts(total):
    frame, weights = pd.DataFrame({"a": [0, 1, 1], "b": [0, 1, 0]}), np.array([1, 2, 4]) / 7 * total
    with pytest.warns(pk.PgmkitWarning, match="table of frequencies.*multiply them by the number"):
        pk.fit_network(EDGE, frame, weights=weights)
    assert pk.fit_network(EDGE, frame, weights=weights / weights.mean()).rows == pytest.approx(3)


def test_a_zero_pseudo_count_does_not_forbid():
    frame = pd.DataFrame({"a": [0, 1, 1], "b": [0, 0, 1]})
    fit = pk.fit_network(EDGE, frame, prior={"b": [[1, 1], [0, 1]]})
    assert fit.network.get_cpds("b").values[0, 1] == pytest.approx(1 / 3)


def test_pairs_that_may_have_been_meant_as_arrows():
    frame, pairs = pd.DataFrame(np.eye(3), columns=list("abc")), [("a", "c"), ("b", "c")]
    for ambiguous in (pairs, list(map(list, pairs))):
        with pytest.raises(pk.InvalidModelError, match=r"nx.DiGraph\(pairs\).*set\(pair\)"):
            pk.fit_network(ambiguous, frame)
    for plain in (nx.Graph(pairs), list(map(set, pairs)), [("a", "c"), ("c", "b")]):
        assert not pk.fit_network(plain, frame).network.is_directed()


@pytest.mark.parametrize("structure", [EDGE, [("a", "b")]])
def test_a_row_that_observes_nothing_is_not_counted(structure):
    frame = pd.DataFrame({"a": [8, 9, None], "b": [1, 2, None], "n": [30, 20, 50]})
    fit, clean = (pk.fit_network(structure, rows, weights="n") for rows in (frame, frame[:2]))
    assert (fit.rows, fit.bic, fit.deviance) == (50, clean.bic, clean.deviance)
