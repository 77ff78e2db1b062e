"""Rows on each route, in integers, against sums of exact fractions."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings
from oracles import differences, in_fractions, log, row_mass
from scipy.special import logsumexp
from strategies import randoms, some_values

from pgmkit.circuit import one_tree
from pgmkit.circuit.parts import RowsInParts
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.rows import Cost, RowPlanner, cheapest_route
from pgmkit.core.memory import Budget
from pgmkit.core.tables import Tables

each_route = pytest.mark.parametrize("route", ["plain", "listed", "parts"])
each_route_that_draws = pytest.mark.parametrize("route", ["plain", "parts"])
BUDGET = Budget(2**30)


def end_to_end(tables):
    return np.concatenate(tables, axis=None)


def planner_of(cards, scopes, route, support=None, **options):
    support = None if support is None else end_to_end(support)
    options.setdefault("differentiated", range(len(scopes)))
    return RowPlanner(Tables(cards, scopes), BUDGET, support=support, route=route, **options)


def some_problem(rng, orders):
    cards = rng.choice([1, 2, 2, 3], rng.integers(1, 5)).tolist()
    scopes = [tuple(rng.permutation(len(cards))[: rng.integers(1, 4)].tolist()) for _ in range(3)]
    scopes += [(v,) for v in range(len(cards)) if all(v not in scope for scope in scopes)]
    zeros = rng.choice([0, 0.25])
    tables = [some_values(rng, [cards[v] for v in scope], zeros, orders) for scope in scopes]
    kinds = rng.integers(cards, size=(6, len(cards)))
    kinds[rng.random(kinds.shape) < rng.choice([0, 0.5, 0.9], len(cards))] = -1
    return cards, scopes, tables, kinds[rng.integers(6, size=rng.integers(1, 40))]


@each_route
@pytest.mark.parametrize("orders", [0, 60, 300])
@settings(max_examples=25)
@given(randoms)
def test_log_masses_and_gradients(route, orders, rng):
    cards, scopes, tables, rows = some_problem(rng, orders)
    logs = np.array([log(row_mass(cards, scopes, in_fractions(tables), row)) for row in rows])
    entries, weights = end_to_end(tables), rng.choice([0.5, 1, 7], len(rows))
    declared = (
        [(t > 0) | (rng.random(t.shape) < 0.5) for t in tables] if rng.random() < 0.5 else None
    )
    planner = planner_of(cards, scopes, route, declared)
    assert planner.lay(rows, weights).scores(entries).log_masses == pytest.approx(logs, abs=1e-9)
    rows, weights, logs = (own[logs > -math.inf] for own in (rows, weights, logs))
    if not len(rows):
        return
    likelihood = planner.lay(rows, weights)
    likelihood.gradient(np.where(entries > 0, rng.random(len(entries)), 0))  # other tables first
    total, gradient = likelihood.gradient(entries)
    assert total == pytest.approx(logs @ weights, abs=1e-7)
    supported = np.ones(len(entries), bool) if declared is None else end_to_end(declared) > 0
    expected = differences(cards, scopes, tables, rows, weights)
    for found, slope in itertools.compress(zip(gradient, expected, strict=True), supported):
        assert found == pytest.approx(float(slope) if slope < 1e308 else math.inf, 1e-9, 1e-300)


@each_route
@pytest.mark.parametrize("orders", [0, 300])
@settings(max_examples=25)
@given(randoms)
def test_beliefs(route, orders, rng):
    cards, scopes, tables, rows = some_problem(rng, orders)
    targets = tuple(rng.permutation(len(cards))[:2].tolist())
    planner = planner_of(
        cards, scopes, route, [t > 0 for t in tables], reported=targets, differentiated=()
    )
    logs, beliefs = planner.lay(rows, np.ones(len(rows))).scores(end_to_end(tables))
    tables = in_fractions(tables)
    for row, found_log, found in zip(rows, logs, beliefs, strict=True):
        total = row_mass(cards, scopes, tables, row)
        assert found_log == pytest.approx(log(total), abs=1e-9)
        cells = [(v, state) for v in targets for state in range(cards[v])] if total else []
        for (v, state), belief in zip(cells, found, strict=False):
            own = row_mass(cards, scopes, tables, [*row[:v], state, *row[v + 1 :]])
            expected = float(own / total) if row[v] in (-1, state) else 0
            assert belief == pytest.approx(expected, rel=1e-9, abs=1e-300)


@each_route
@pytest.mark.parametrize("lane", [0, 7, 15])
def test_one_row_that_needs_logarithms_among_others(route, lane):
    """Given a = 1, three factors favour one state of b by 1e360, and three the other."""
    low, high = np.array([[2, 1], [1, 1e-120]]), np.array([[1, 3], [1e-120, 1]])
    cards, scopes, tables = [2, 2], [(0, 1)] * 6, [low, low, low, high, high, high]
    rows = np.array([[int(at == lane), -1] for at in range(16)], np.int32)
    weights, entries = np.arange(1.0, 17), end_to_end(tables)
    likelihood = planner_of(cards, scopes, route).lay(rows, weights)
    assert likelihood.scores(entries).log_masses == pytest.approx(
        [log(row_mass(cards, scopes, in_fractions(tables), r)) for r in rows]
    )
    expected = differences(cards, scopes, tables, rows, weights)
    assert likelihood.gradient(entries).values == pytest.approx(
        list(map(float, expected)), rel=1e-9
    )


@each_route_that_draws
@pytest.mark.parametrize("orders", [0, 100])
@settings(max_examples=25)
@given(randoms)
def test_imputed_counts_of_heavy_rows_are_the_expected_counts(route, orders, rng):
    cards, scopes, tables, rows = some_problem(rng, orders)
    tables = [table / max(1, table.max()) for table in tables]
    rows = rows[[row_mass(cards, scopes, in_fractions(tables), row) > 0 for row in rows]]
    assume(len(rows))
    weights, entries = 1e12 * rng.integers(1, 4, len(rows)), end_to_end(tables)
    counts = planner_of(cards, scopes, route).lay(rows, weights).draw_counts(entries, rng)
    slopes = differences(cards, scopes, tables, rows, weights)
    expected = [float(Fraction(e) * slope) for e, slope in zip(entries, slopes, strict=True)]
    assert counts == pytest.approx(expected, abs=4 * math.sqrt(weights.sum()))  # eight sd
    assert not counts[entries == 0].any()
    for table in Tables(cards, scopes).split(counts):
        assert table.sum() == weights.sum()


@each_route_that_draws
@pytest.mark.parametrize("scale", [1, 1e-200])
def test_imputing_through_large_steps(route, scale):
    rng, scopes = np.random.default_rng(0), [(0, 1), (1, 2), (2, 0)]
    tables = [scale * rng.random((20, 20)) for _ in scopes]
    likelihood = planner_of([20] * 3, scopes, route).lay(np.full((1, 3), -1), np.array([1e15]))
    counts = likelihood.draw_counts(end_to_end(tables), rng).reshape(3, 20, 20)
    joint = np.einsum("ab,bc,ca->abc", *(table / scale for table in tables))
    assert counts[1] / 1e15 == pytest.approx(joint.sum(0) / joint.sum(), abs=1e-7)
    assert counts.sum(axis=(1, 2)).tolist() == [1e15] * 3


@each_route_that_draws
@pytest.mark.parametrize("scale", [1, 1e-200, 1e-320, 1e200])
def test_imputed_counts_have_the_exact_joint_distribution(route, scale):
    """Each row's counts name its completion, so their frequencies can be checked one by one."""
    rng, cards, scopes = np.random.default_rng(0), [2, 3, 2, 2], [(0, 1), (1, 2), (2, 0), (3, 2)]
    tables = [some_values(rng, [cards[v] for v in scope], 0, 0) for scope in scopes]
    tables[0][0, 1], tables[1] = 0, tables[1] * scale
    planner = planner_of(cards, scopes, route)
    row, draws, entries = np.array([[-1, -1, -1, 1]]), 3000, end_to_end(tables)
    counts = planner.lay(row, np.ones(1), chains=draws).draw_counts(
        np.tile(entries, (draws, 1)), rng
    )
    first, second, third = (
        counts[:, :6].argmax(1),
        counts[:, 6:12].argmax(1),
        counts[:, 12:16].argmax(1),
    )
    assert (first % 3 == second // 2).all() and (third == 2 * (second % 2) + first // 3).all()
    joint = np.einsum("ab,bc,ca,c->abc", tables[0], tables[1] / scale, tables[2], tables[3][1])
    joint /= joint.sum()
    seen = np.bincount(2 * first + second % 2, minlength=12)
    assert (np.abs(seen - draws * joint.ravel()) <= 6 * np.sqrt(draws * joint.ravel())).all()
    for weight, sweeps in ((5, 600), (1e12, 1)):
        likelihood, total = planner.lay(row, np.array([weight])), weight * sweeps
        many = sum(likelihood.draw_counts(entries, rng) for _ in range(sweeps))
        assert many[:6] / total == pytest.approx(joint.sum(2).ravel(), abs=3 / math.sqrt(total))


@each_route_that_draws
@pytest.mark.parametrize("orders", [0, 300])
@settings(max_examples=25)
@given(randoms)
def test_completions_keep_what_was_seen_and_the_best_is_the_best(route, orders, rng):
    cards, scopes, tables, rows = some_problem(rng, orders)
    entries, tables = end_to_end(tables), in_fractions(tables)
    likelihood = planner_of(cards, scopes, route).lay(rows, np.ones(len(rows)))
    every = {
        at: row_mass(cards, scopes, tables, at) for at in itertools.product(*map(range, cards))
    }
    found = likelihood.complete(entries, None), likelihood.complete(entries, rng)
    for row, best, drawn in zip(rows, *found, strict=True):
        fitting = {at: m for at, m in every.items() if ((row < 0) | (row == at)).all()}
        if max(fitting.values()):
            assert fitting[tuple(drawn)] > 0
            assert log(fitting[tuple(best)]) == pytest.approx(log(max(fitting.values())), abs=1e-9)


@each_route
@settings(max_examples=25)
@given(randoms)
def test_unobserved_leaves_change_the_gradient_only_by_a_constant_in_each_row(route, rng):
    cards = rng.choice([1, 2, 3], 5).tolist()
    scopes = [(*rng.permutation(v)[: rng.integers(3)].tolist(), v) for v in range(5)]
    tables = [rng.dirichlet(np.ones(cards[s[-1]]), [cards[v] for v in s[:-1]]) for s in scopes]
    rows = np.where(rng.random((6, 5)) < 0.5, -1, rng.integers(cards, size=(6, 5)))
    likelihood = planner_of(cards, scopes, route, cpds=range(5)).lay(rows, np.ones(6))
    logs = [log(row_mass(cards, scopes, in_fractions(tables), row)) for row in rows]
    assert likelihood.scores(end_to_end(tables)).log_masses == pytest.approx(logs)
    expected = np.array(differences(cards, scopes, tables, rows, np.ones(6)), float)
    gaps = likelihood.gradient(end_to_end(tables)).values - expected
    assert all(np.ptp(gap, axis=-1).max() < 1e-7 for gap in Tables(cards, scopes).split(gaps))


@each_route
@pytest.mark.parametrize("spread", [1, 1e3, 1e5])
def test_tied_tables_and_a_table_of_logs_for_each_row(route, spread):
    """A chain a, b, c with one table of moves, and each row's log density of what it saw of c."""
    rng, cards = np.random.default_rng(0), [3, 3, 3, 20]
    tables = Tables(cards, [(0, 1), (1, 2), (3, 2)], [0, 0, 1])
    moves, logs = rng.random((3, 3)), spread * rng.normal(size=(20, 3))
    logs[0, 0], moves[:, 1] = -math.inf, 0
    rows = np.column_stack([np.zeros(20, int), np.full((20, 2), -1), np.arange(20)])
    planner = RowPlanner(tables, BUDGET, differentiated=range(3), in_logs=[2], route=route)
    total, gradient = planner.lay(rows, np.ones(20)).gradient(tables.join([moves, logs]))
    with np.errstate(divide="ignore"):
        paths = np.log(moves[0][:, None] * moves) + logs[:, None]  # (row, b, c)
    masses = logsumexp(paths, axis=(1, 2), keepdims=True)
    shares, (of_moves, of_logs) = np.exp(paths - masses), tables.split(gradient)
    counts = shares.sum(axis=0)
    counts[0] += shares.sum(axis=(0, 2))
    assert total == pytest.approx(masses.sum())
    assert of_logs == pytest.approx(shares.sum(axis=1))
    assert of_moves[:, [0, 2]] * moves[:, [0, 2]] == pytest.approx(counts[:, [0, 2]])


@pytest.mark.parametrize("items_with_gaps", [[], [0, 3, 4, 11], range(12)])
def test_many_rows_of_latent_classes_whose_items_are_looked_up_in_bundles(items_with_gaps):
    rng, items, count = np.random.default_rng(0), 12, 3000
    shares, chances = rng.dirichlet([5] * 3), rng.dirichlet([2, 2], (items, 3))
    chances[5, 1] = 0, 1
    codes = np.c_[np.full(count, -1), rng.integers(2, size=(count, items))]
    for item in items_with_gaps:
        codes[rng.random(count) < 0.1, item + 1] = -1
    scopes = [(0,), *((0, item + 1) for item in range(items))]
    planner = planner_of([3, *[2] * items], scopes, "plain", cpds=range(len(scopes)))
    log_mass, slopes = planner.lay(codes, np.ones(count)).gradient(end_to_end([shares, *chances]))

    is_given = codes[:, 1:, None] == np.arange(2)  # (row, item, answer)
    picked = np.where(codes[:, 1:, None] < 0, 1, np.einsum("ria,ica->ric", is_given, chances))
    masses = picked.prod(axis=1) @ shares
    assert log_mass == pytest.approx(np.log(masses).sum())
    for item, found in enumerate(slopes[3:].reshape(chances.shape)):
        others = np.delete(picked, item, axis=1).prod(axis=1) * shares / masses[:, None]
        np.testing.assert_allclose(found, others.T @ is_given[:, item])


@pytest.mark.parametrize("route", ["plain", "listed"])
def test_threads_do_not_change_a_digit(route, monkeypatch):
    monkeypatch.setattr(one_tree, "_MOST_ROWS_PER_BATCH", 500)
    monkeypatch.setattr(one_tree, "_STEP_WORTH_A_THREAD", 0)
    rng = np.random.default_rng(0)
    tables = Tables([4] * 30, [(v, v + 1, v + 2) for v in range(28)])
    rows = np.where(rng.random((3000, 30)) < 0.7, -1, rng.integers(4, size=(3000, 30)))
    entries, gradients = rng.random(28 * 64), []
    for threads in (1, 3):
        planner = RowPlanner(tables, Budget(2**32, threads), differentiated=range(28), route=route)
        laid, _ = planner.choose(rows, np.ones(3000), 1, "sums")
        assert (laid.threads, len(laid.batches)) == (threads, 6)
        gradients.append(laid.gradient(entries).values.tolist())
    assert gradients[0] == gradients[1]


@each_route
def test_a_route_can_be_forced(route):
    laid, _ = planner_of([2, 2], [(0, 1)], route).choose(np.array([[0, -1]]), np.ones(1), 1, "sums")
    found = "parts" if isinstance(laid, RowsInParts) else "listed" if laid.listing else "plain"
    assert found == route


def test_the_kernels_are_chosen_only_if_they_repay_their_loading(caplog):
    costs = {"plain": Cost(0, 1e6), "parts": Cost(1e7, 1e5)}
    with caplog.at_level("DEBUG", "pgmkit"):
        assert [cheapest_route(costs, runs) for runs in (1, 100, 1000)] == [
            "plain",
            "plain",
            "parts",
        ]
    assert "Route parts" in caplog.messages[-1]


def test_a_plan_states_its_cost_without_raising():
    plan = Plan([2] * 300, list(itertools.combinations(range(300), 2))[::2], Goal(), give_up=2**30)
    assert plan.memory > 2**30 and plan.work > 2**30
    chain = Plan([10] * 4, [(0, 1), (1, 2), (2, 3)], Goal())
    assert 300 <= chain.work <= 330 and 8 * 300 <= chain.memory <= 8 * 1000
