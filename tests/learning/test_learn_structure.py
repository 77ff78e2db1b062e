"""Structural EM: what it finds, what it obeys, and what it refuses."""

import _thread
import io
import itertools
import math
import signal
import sys
import threading
from collections import Counter
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pgmpy.base import PDAG
from pgmpy.structure_score import BIC
from processes import python

import pgmkit as pk
from pgmkit.core.progress import progress_bar

EDGES = [("a", "c"), ("b", "c"), ("c", "d")]
MODEL = pk.bayesian_network(
    {
        "a": [0.5, 0.5],
        "b": [0.4, 0.6],
        "c": [[[0.95, 0.05], [0.5, 0.5]], [[0.4, 0.6], [0.05, 0.95]]],
        "d": [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]],
        "e": [0.3, 0.7],
    },
    parents={"c": ["a", "b"], "d": ["c"]},
)
COMPLETE = pk.CliqueTreeInference(MODEL).sample(3000, seed=0)
GAPS = COMPLETE.mask(np.random.default_rng(1).random(COMPLETE.shape) < 0.25)


def edges(frame=GAPS, **options):
    return set(pk.learn_structure(frame, **options).network.edges)


@pytest.mark.parametrize("seed", [0, 1])
def test_it_finds_the_graph(seed):
    assert edges(seed=seed) == set(EDGES)


@pytest.mark.parametrize("score", ["bic", "aic", "bdeu", "k2"])
def test_the_score_of_the_observed_rows_decides(score):
    """The 200 complete rows gain 0 or 5.8 in log-likelihood from the edge, and the rest nothing.

    Completed without the edge, the rows would gain only 2.3, where BIC charges 3.1.
    """
    for agreeing, expected in (50, set()), (62, {("x", "y")}):
        counts = [agreeing, 100 - agreeing, 100 - agreeing, agreeing, 150, 150]
        frame = pd.DataFrame({"x": [0, 0, 1, 1, 0, 1], "y": [0, 1, 0, 1, None, None], "n": counts})
        assert edges(frame, weights="n", score=score, forbidden=[("y", "x")]) == expected


def test_the_result_is_the_fit_of_its_graph():
    fit = pk.learn_structure(GAPS, score="aic", prior=2, states={"e": [1, 0, 2]})
    graph = nx.DiGraph(fit.network)
    again = pk.fit_network(graph, GAPS, prior=2, states={"e": [1, 0, 2]})
    assert (fit.log_likelihood, fit.aic) == pytest.approx((again.log_likelihood, again.aic))
    assert fit.network.states["e"] == [1, 0, 2]


def test_complete_rows_lead_to_a_peak_of_pgmpys_score():
    fit, score = pk.learn_structure(COMPLETE, prior=0), BIC(COMPLETE)
    assert fit.bic == pytest.approx(-2 * score.score(fit.network))
    assert score.score(fit.network) >= score.score(MODEL) - 1e-9


@pytest.mark.parametrize("scale", [1e4, 1e12])
def test_heavy_rows_add_no_edges_by_noise(scale):
    """Each pattern of cells and gaps has exactly its expected weight, so only the truth fits."""
    engine, weights = pk.CliqueTreeInference(MODEL), Counter()
    for cells in itertools.product(*MODEL.states.values()):
        chance = math.exp(engine.log_probability(dict(zip(MODEL.states, cells, strict=True))))
        for gap in range(6):
            weights[tuple(None if at == gap else c for at, c in enumerate(cells))] += chance
    frame = pd.DataFrame(weights.keys(), columns=list(MODEL.states))
    frame["n"] = np.round(scale * np.array([*weights.values()]))
    assert edges(frame, weights="n") == set(EDGES)


def test_gaps_that_depend_on_another_column_make_no_edge():
    """Filling them with the commonest value would join e to a."""
    frame = COMPLETE.assign(e=COMPLETE["e"].mask((COMPLETE["a"] == 1) & (COMPLETE.index % 4 > 0)))
    assert edges(frame) == set(EDGES)


@pytest.mark.parametrize("mask", range(6))
def test_with_half_the_cells_empty_it_does_as_well_as_the_true_graph(mask):
    frame = COMPLETE.loc[:1999, list("abcd")]
    frame = frame.mask(np.random.default_rng(mask).random(frame.shape) < 0.5)
    truth = pk.fit_network(nx.DiGraph(EDGES), frame)
    assert pk.learn_structure(frame, prior=0).bic <= truth.bic + 1e-3


@pytest.mark.parametrize("score", ["bic", "aic", "bdeu", "k2"])
@pytest.mark.parametrize("empty", [0, 0.1])
def test_states_that_no_row_holds_cost_nothing(score, empty):
    frame = pd.DataFrame([[3, 3], [3, 7], [7, 3], [7, 7]], columns=["x", "y"])
    frame = frame.loc[frame.index.repeat([65, 35, 35, 65])]
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < empty)
    expected = edges(frame, score=score)
    fit = pk.learn_structure(frame.astype(pd.CategoricalDtype(range(12))), score=score)
    assert len(expected) == 1
    assert set(fit.network.edges) == expected
    assert fit.network.states["x"] == list(range(12))
    assert edges(frame, score=score, states={"x": range(12)}) == expected


@pytest.mark.parametrize(
    ("options", "unseen"),
    [
        ({}, 1 / 12),
        ({"prior": 0}, 0),
        ({"prior": 2}, 2 / 14),
        ({"equivalent_sample_size": 8}, 2 / 14),
        ({"equivalent_sample_size": 8, "prior": 0}, 2 / 14),
        ({"equivalent_sample_size": {"y": 8}}, 2 / 14),
        ({"equivalent_sample_size": {"x": 8}}, 1 / 12),
        ({"weights": np.full(20, 1 / 20)}, 1 / 12),
    ],
)
def test_the_prior(options, unseen):
    frame = pd.DataFrame({"x": [0, 1] * 10, "y": [0, 1] * 10})
    fit = pk.learn_structure(frame, required=[("x", "y")], **options)
    assert fit.network.get_cpds("y").values[1, 0] == pytest.approx(unseen)


def test_held_out_votes_are_possible(data):
    frame = pd.read_csv(data / "tables" / "vote.csv")
    assert np.isfinite(pk.learn_structure(frame[:200]).score_samples(frame[200:])).all()


def test_a_pdag_starts_from_a_dag_of_its_class():
    """No single edge shows the parity, so only the start can give it."""
    cells = [[a, b, a ^ b, a, a] for a in (0, 1) for b in (0, 1)]
    frame = pd.DataFrame(cells * 50, columns=list("abcde"))
    truth = nx.DiGraph(["ac", "bc", "ad", "de"])
    best = pk.fit_network(truth, frame).bic
    assert pk.learn_structure(frame, prior=0).bic > best + 100
    partly_turned = PDAG([("a", "c"), ("b", "c"), ("d", "e")], [("a", "d")])
    for start in pk.cpdag(truth), partly_turned:
        assert pk.learn_structure(frame, start=start, prior=0).bic == pytest.approx(best)


def test_the_order_of_rows_and_columns_changes_nothing():
    frame = GAPS[:150]
    assert edges(frame, score="aic") == edges(frame.iloc[::-1, ::-1], score="aic")


def test_weights_count_rows():
    frame, weights = GAPS[:200].astype(object), np.arange(200) % 3
    frame.loc[0, "a"] = "only in a row of weight zero"
    assert edges(frame, weights=weights) == edges(frame.loc[frame.index.repeat(weights)])


def test_any_names_and_constant_columns():
    names = {"a": 1, "b": ("b", 0), "c": 0}
    found = edges(GAPS.rename(columns=names).assign(constant="k"), required=[(1, 0)])
    assert set(map(frozenset, found)) == set(map(frozenset, [(1, 0), (("b", 0), 0), (0, "d")]))
    assert edges(GAPS[["a"]]) == set()


def test_polars():
    assert edges(pytest.importorskip("polars").from_pandas(GAPS.astype(float))) == set(EDGES)


@pytest.mark.parametrize("frame", [COMPLETE, GAPS], ids=["complete", "gaps"])
def test_constraints(frame):
    banned = [("c", "d"), ("d", "c")]
    found = edges(frame, required=[("e", "a")], forbidden=banned, start=[("a", "e"), ("c", "d")])
    assert ("e", "a") in found
    assert found.isdisjoint(banned)
    assert max(Counter(child for _, child in edges(frame, max_parents=1)).values()) == 1
    assert edges(frame, max_parents=0) == set()
    assert edges(frame, start=nx.DiGraph([*EDGES, ("e", "d")])) == set(EDGES)


def test_the_start_reaches_what_no_single_edge_can():
    frame = pd.DataFrame([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]] * 50, columns=list("abc"))
    assert edges(frame) == set()
    assert len(edges(frame, start=[("a", "c"), ("b", "c")])) == 2


@pytest.mark.parametrize("gaps", [0, 1])
def test_it_stops_short_of_a_graph_too_wide(gaps):
    """The tables of one edge fit in the memory, and those of two do not."""
    frame = pd.DataFrame(dict.fromkeys("abc", np.arange(6000) % 40))
    frame = frame.mask(gaps * np.eye(6000, 3) > 0)
    assert len(edges(frame)) == 2
    with pytest.warns(pk.PgmkitWarning, match="too wide"):
        assert len(edges(frame, max_memory=1.4e6)) == 1
    with pytest.raises(pk.TooLargeError):
        edges(frame, max_memory=1.4e6, required=[("a", "c"), ("b", "c")])


def test_states_that_no_row_holds_still_take_room():
    frame = pd.DataFrame(dict.fromkeys("abc", np.arange(100) % 2))
    with pytest.warns(pk.PgmkitWarning, match="too wide"):
        assert len(edges(frame.astype(pd.CategoricalDtype(range(40))), max_memory=1.4e6)) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "both required and forbidden"),
        ({"required": [("a", "b"), ("b", "c")], "start": [("c", "a")]}, "cycle"),
        ({"required": [("a", "a")]}, "cycle|itself"),
        ({"required": EDGES, "max_parents": 1}, "'c' 2 parents"),
        ({"required": ("a", "b")}, r"list of \(parent, child\)"),
        ({"start": nx.Graph(EDGES)}, "cycle"),
        ({"forbidden": [("a", "x")]}, "Unknown variable 'x'"),
        ({"max_parents": -1}, "max_parents"),
        ({"score": "mdl"}, "'bdeu'"),
        ({"prior": -1}, "prior"),
        ({"prior": 2, "equivalent_sample_size": 5}, "not both"),
        ({"start": pk.cpdag(nx.DiGraph(["ax"]))}, "Unknown variable 'x'"),
        ({"weights": np.arange(3000) == 0}, "Weights count rows"),
        ({"frame": GAPS[:0]}, "rows"),
        ({"frame": GAPS[[]]}, "no columns"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(pk.PgmkitError, match=message):
        edges(**options)


def test_a_hundred_columns_show_progress_and_can_be_interrupted(monkeypatch, request):
    class Terminal(io.StringIO):
        """Presses Ctrl-C soon after the bar appears."""

        def isatty(self):
            return True

        def write(self, text):
            if "Learning" in text and "Learning" not in self.getvalue():
                threading.Timer(0.05, _thread.interrupt_main).start()
            return super().write(text)

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr("pgmkit.learning.learn.progress_bar", partial(progress_bar, patience=0))
    # A shell starts its background jobs with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(partial(signal.signal, signal.SIGINT, inherited))
    with pytest.raises(KeyboardInterrupt):
        pk.learn_structure(pd.concat([GAPS[:300]] * 20, axis=1, ignore_index=True))


@pytest.mark.slow
def test_it_is_quiet_and_ignores_the_hash_seed():
    """All the arrows of a chain are ties."""
    script = """if True:
        import numpy as np, pandas as pd, pgmkit as pk, pgmkit.plugins
        rng = np.random.default_rng(0)
        frame = pd.DataFrame((rng.random((300, 6)) < 0.2).cumsum(axis=1) % 2).add_prefix("x")
        print(pk.learn_structure(frame.mask(rng.random(frame.shape) < 0.1)).network.edges)"""
    first, second = (python("-c", script, PYTHONHASHSEED=seed) for seed in "12")
    assert (first.stdout, first.stderr) == (second.stdout, "")


def test_an_array_of_two_pairs_is_no_adjacency_matrix():
    frame = pd.DataFrame(np.indices((2, 2, 2)).reshape(3, -1).T)  # independent columns
    fit = pk.learn_structure(frame, required=np.array([[0, 2], [1, 2]]))
    assert set(fit.network.edges) == {(0, 2), (1, 2)}
