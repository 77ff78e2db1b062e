"""The search, against scores counted row by row: it ends at a peak, and heeds only the data."""

import itertools
import math
from collections import Counter
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import python

import pgmkit as pk
from pgmkit.learning import scores

pytestmark = pytest.mark.filterwarnings("ignore::pgmkit.errors.PgmkitWarning")

SCORES = ["bic", "aic", "bdeu", "k2"]
SEEDS = st.integers(0, 2**32)


def scorer(frame, kind="bic", weights=None):
    """The score of a graph, by the textbook's formulas."""
    weights = [1] * len(frame) if weights is None else list(weights)
    columns = {name: frame[name].tolist() for name in frame}

    @cache
    def family(node, parents):
        cells, lines = Counter(), Counter()
        for weight, *row in zip(weights, *(columns[n] for n in (node, *parents)), strict=True):
            cells[tuple(row)] += weight
            lines[tuple(row[1:])] += weight
        states, ways = len(set(columns[node])), math.prod(len(set(columns[n])) for n in parents)
        if kind in ("bic", "aic"):
            price = 1 if kind == "aic" else math.log(sum(weights)) / 2
            fit = sum(n * math.log(n / lines[cell[1:]]) for cell, n in cells.items())
            return fit - price * ways * (states - 1)
        a = 1 if kind == "k2" else 10 / (ways * states)
        return sum(math.lgamma(n + a) - math.lgamma(a) for n in cells.values()) - sum(
            math.lgamma(n + states * a) - math.lgamma(states * a) for n in lines.values()
        )

    return lambda edges: sum(
        family(node, tuple(sorted(a for a, b in edges if b == node))) for node in columns
    )


def obeys(edges, required=(), forbidden=(), max_parents=None):
    most = max(Counter(child for _, child in edges).values(), default=0)
    return (
        edges.issuperset(required)
        and edges.isdisjoint(forbidden)
        and (max_parents is None or most <= max_parents)
        and nx.is_directed_acyclic_graph(nx.DiGraph(list(edges)))
    )


def assert_is_a_peak(edges, nodes, score, **constraints):
    assert obeys(edges, **constraints)
    height = score(edges)
    for a, b in itertools.permutations(nodes, 2):
        # This removes the arrow, or adds it, or turns its opposite round.
        moved = (edges ^ {(a, b)}) - {(b, a)}
        assert score(moved) <= height + 1e-4 or not obeys(moved, **constraints)


def table(rng, columns, rows):
    """From a random network, in which some columns are constant and some are copies."""
    frame = {}
    for name in "abcdefgh"[:columns]:
        states, lines = rng.choice([1, 2, 2, 2, 3, 4]), np.zeros(rows, int)
        for parent in rng.permutation(list(frame))[: rng.integers(4)]:
            lines = 4 * lines + frame[parent]
        chances = rng.dirichlet(np.full(states, 0.4), 64).cumsum(axis=1)[lines]
        frame[name] = (rng.random((rows, 1)) > chances[:, :-1]).sum(axis=1)
        if rng.random() < 0.1:
            frame[name] = lines % 4
    return pd.DataFrame(frame)


def found(frame, **options):
    return set(pk.learn_structure(frame, **options).network.edges)


def found_in_disguise(frame, rng, weights=None, **options):
    """With other names, and the states, rows and columns in other orders."""
    names = dict(zip(rng.permutation(frame.shape[1]).tolist(), frame, strict=True))
    other = {}
    for name in rng.permutation(list(names)).tolist():
        codes, states = frame[names[name]].factorize()
        other[name] = np.append(rng.permutation(len(states)), np.nan)[codes]
    rows = rng.permutation(len(frame))
    weights = None if weights is None else weights[rows]
    edges = found(pd.DataFrame(other).iloc[rows], weights=weights, **options)
    return {(names[parent], names[child]) for parent, child in edges}


@pytest.mark.parametrize("kind", SCORES)
@settings(max_examples=15)
@given(SEEDS, st.integers(2, 7), st.booleans(), st.sampled_from([None, None, 1, 2]))
def test_no_single_move_improves_the_result(kind, seed, columns, has_knowledge, max_parents):
    rng = np.random.default_rng(seed)
    frame, constraints = table(rng, columns, 150), {"max_parents": max_parents}
    weights, order = rng.integers(1, 4, len(frame)), rng.permutation(frame.columns).tolist()
    start = [pair for pair in itertools.pairwise(order) if rng.random() < 0.6]
    if has_knowledge:
        others = sorted(set(itertools.permutations(order, 2)) - set(start[1:]))
        constraints["required"] = start[1:]
        constraints["forbidden"] = [pair for pair in others if rng.random() < 0.3]
    edges = found(frame, score=kind, weights=weights, start=start, **constraints)
    score = scorer(frame, kind, weights)
    assert_is_a_peak(edges, order, score, **constraints)
    assert has_knowledge or score(edges) >= score(start) - 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_no_single_move_improves_on_alarm_and_names_change_nothing(data, seed):
    truth = pk.load(data / "bnlearn" / "alarm.bif.gz")
    frame = pk.CliqueTreeInference(truth).sample(5000, seed=seed)
    edges = found(frame)
    assert_is_a_peak(edges, list(frame), scorer(frame))
    assert found_in_disguise(frame, np.random.default_rng(seed)) == edges


def test_it_reaches_the_best_of_all_graphs_where_a_climb_is_trapped():
    """With every arrow turned round, no single move leads back to the collider."""
    chances = {0: 0.1, 1: 0.5, 2: 0.9}
    frame = pd.DataFrame(itertools.product((0, 1), repeat=4), columns=list("abcd"))
    weights = [
        round(4000 * abs(1 - c - chances[a + b]) * (0.8 if c == d else 0.2))
        for a, b, c, d in frame.to_numpy()
    ]
    score, trap = scorer(frame, weights=weights), {("d", "c"), ("c", "a"), ("c", "b"), ("a", "b")}
    assert_is_a_peak(trap, "abcd", score)
    best = max(
        score(edges)
        for order in itertools.permutations("abcd")
        for count in range(7)
        for edges in itertools.combinations(itertools.combinations(order, 2), count)
    )
    assert score(trap) < best - 1
    assert score(found(frame, weights=weights, start=list(trap))) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("empty", [0, 0.3])
@settings(max_examples=5)
@given(SEEDS, st.sampled_from(SCORES), st.booleans())
def test_names_and_orders_change_no_arrow(empty, seed, kind, is_weighted):
    """Few rows, so that many states have the same count, and many graphs the same score."""
    rng = np.random.default_rng(seed)
    frame = table(rng, 6, 40)
    # Nothing in the data can tell a column from its copy.
    frame = frame.loc[:, ~frame.apply(lambda column: column.factorize()[0]).T.duplicated()]
    frame = frame.mask(rng.random(frame.shape) < empty)
    options = {"score": kind, "weights": rng.choice([0.7, 1.1], 40) if is_weighted else None}
    assert found_in_disguise(frame, rng, **options) == found(frame, **options)


def test_a_symmetric_table_gives_one_graph_up_to_its_symmetries():
    """In a ring, all columns and states are alike. With one parent each, one link must go."""
    frame = pd.DataFrame(itertools.product((0, 1), repeat=6))
    weights = 3 ** (frame == np.roll(frame, 1, axis=1)).sum(axis=1).to_numpy()
    turns = [lambda n, a=a, b=b: (a * n + b) % 6 for a in (1, -1) for b in range(6)]
    for options in {}, {"max_parents": 1}:
        edges = found(frame, weights=weights, **options)
        images = [{(turn(a), turn(b)) for a, b in edges} for turn in turns]
        for seed in range(5):
            rng = np.random.default_rng(seed)
            assert found_in_disguise(frame, rng, weights, **options) in images


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("empty", [0, 0.2])
def test_the_kernel_changes_no_result(kind, empty, monkeypatch):
    rng = np.random.default_rng(0)
    frame = table(rng, 8, 200).assign(many=rng.integers(150, size=200))
    frame = frame.mask(rng.random(frame.shape) < empty)
    options, results = {"score": kind, "max_parents": 3}, []
    # In the last way, the kernel leaves the larger tables to NumPy.
    for threshold, most_counts in (math.inf, 0), (0, math.inf), (0, 1000):
        monkeypatch.setattr(scores, "WORTH_LOADING", threshold)
        monkeypatch.setattr(scores, "_MOST_COUNTS", most_counts)
        results.append(found(frame, **options))
    assert results[0] and results[0] == results[1] == results[2]


@pytest.mark.slow
def test_a_small_job_does_not_load_the_compiler():
    script = """if True:
        import sys, numpy as np, pandas as pd, pgmkit as pk
        cells = (np.random.default_rng(0).random((1000, 12)) < 0.2).cumsum(axis=1) % 2
        print(len(pk.learn_structure(pd.DataFrame(cells)).network.edges), "numba" in sys.modules)"""
    assert python("-c", script).stdout.split() == ["11", "False"]
