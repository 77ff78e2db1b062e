"""Plan, bind and run, in integers, against sums of exact fractions."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings
from oracles import log
from strategies import randoms, some_values

from pgmkit.circuit import imputation
from pgmkit.circuit import rows as row_planning
from pgmkit.circuit.kernels.arithmetic import Lanes
from pgmkit.circuit.layout import end_to_end, taken_apart
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.rows import RowPlanner
from pgmkit.core.memory import Budget

BUDGET = Budget(2**30)


def mass(cards, scopes, tables, row):
    states = [range(card) if code < 0 else [code] for card, code in zip(cards, row, strict=True)]
    return sum(
        math.prod(
            table[tuple(at[v] for v in scope)] for scope, table in zip(scopes, tables, strict=True)
        )
        for at in itertools.product(*states)
    )


def exact(tables):
    return [np.vectorize(Fraction, otypes=[object])(table) for table in tables]


def differences(cards, scopes, tables, rows, weights):
    """The mass is linear in each entry, so a finite difference is its derivative exactly."""
    tables, slopes = exact(tables), []
    counted = {}
    for row, weight in zip(map(tuple, rows), weights, strict=True):
        counted[row] = counted.get(row, 0) + Fraction(weight)
    masses = {row: mass(cards, scopes, tables, row) for row in counted}
    for table in tables:
        for at in np.ndindex(table.shape):
            table[at] += 1
            slopes.append(
                sum(
                    w * (mass(cards, scopes, tables, row) / masses[row] - 1)
                    for row, w in counted.items()
                )
            )
            table[at] -= 1
    return slopes


def some_problem(rng, orders):
    cards = rng.choice([1, 2, 2, 3], rng.integers(1, 5)).tolist()
    scopes = [tuple(rng.permutation(len(cards))[: rng.integers(1, 4)].tolist()) for _ in range(3)]
    scopes += [(v,) for v in range(len(cards)) if all(v not in scope for scope in scopes)]
    zeros = rng.choice([0, 0.25])
    tables = [some_values(rng, [cards[v] for v in scope], zeros, orders) for scope in scopes]
    kinds = rng.integers(cards, size=(6, len(cards)))
    kinds[rng.random(kinds.shape) < rng.choice([0, 0.5, 0.9], len(cards))] = -1
    return cards, scopes, tables, kinds[rng.integers(6, size=rng.integers(1, 40))]


@pytest.fixture(scope="class", params=["parts", "one tree"])
def either_route(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "parts":
            patch.setattr(row_planning, "PLANNING_PER_FACTOR", math.inf)
        else:
            patch.setattr(RowPlanner, "_take_apart", lambda *_: None)
        yield


@pytest.mark.usefixtures("either_way", "either_route")
@pytest.mark.parametrize("orders", [0, 60, 300])
@settings(max_examples=25)
@given(randoms)
def test_log_masses_and_gradients(orders, rng):
    cards, scopes, tables, rows = some_problem(rng, orders)
    logs = np.array([log(mass(cards, scopes, exact(tables), row)) for row in rows])
    entries, weights = end_to_end(tables), rng.choice([0.5, 1, 7], len(rows))
    declared = (
        [(t > 0) | (rng.random(t.shape) < 0.5) for t in tables] if rng.random() < 0.5 else None
    )
    planner = RowPlanner(cards, scopes, BUDGET, differentiated=range(len(scopes)), support=declared)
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


@pytest.mark.usefixtures("either_way", "either_route")
@pytest.mark.parametrize("orders", [0, 300])
@settings(max_examples=25)
@given(randoms)
def test_beliefs(orders, rng):
    cards, scopes, tables, rows = some_problem(rng, orders)
    targets = tuple(rng.permutation(len(cards))[:2].tolist())
    planner = RowPlanner(cards, scopes, BUDGET, reported=targets, support=[t > 0 for t in tables])
    logs, beliefs = planner.lay(rows, np.ones(len(rows))).scores(end_to_end(tables))
    tables = exact(tables)
    for row, found_log, found in zip(rows, logs, beliefs, strict=True):
        total = mass(cards, scopes, tables, row)
        assert found_log == pytest.approx(log(total), abs=1e-9)
        cells = [(v, state) for v in targets for state in range(cards[v])] if total else []
        for (v, state), belief in zip(cells, found, strict=False):
            own = mass(cards, scopes, tables, [*row[:v], state, *row[v + 1 :]])
            expected = float(own / total) if row[v] in (-1, state) else 0
            assert belief == pytest.approx(expected, rel=1e-9, abs=1e-300)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("lane", range(16))
def test_a_row_that_needs_logarithms_leaves_the_other_lanes_alone(lane):
    """Given a = 1, three factors favour one state of b by 1e360, and three the other."""
    low, high = np.array([[2, 1], [1, 1e-120]]), np.array([[1, 3], [1e-120, 1]])
    cards, scopes, tables = [2, 2], [(0, 1)] * 6, [low, low, low, high, high, high]
    rows = np.array([[int(at == lane), -1] for at in range(16)], np.int32)
    goal = Goal(differentiated=frozenset(range(6)), sliced=frozenset([0]))
    circuit, weights = Plan(cards, scopes, goal).compile(BUDGET), np.arange(1.0, 17)
    schedule = circuit.schedule_rows(weights)
    results = circuit.bind(tables).run(rows, schedule)
    assert [share.kind for share in schedule.shares] == [Lanes]
    assert np.flatnonzero(results.spilled).tolist() == [lane]
    assert results.log_masses == pytest.approx(
        [log(mass(cards, scopes, exact(tables), r)) for r in rows]
    )
    expected = differences(cards, scopes, tables, rows, weights)
    assert results.gradient == pytest.approx(list(map(float, expected)), rel=1e-9)


@pytest.fixture(scope="class", params=[0, 100, 2**22], ids=["walked", "mixed", "unrolled"])
def unrolled_or_not(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(imputation, "_MOST_UNROLLED", request.param)
        yield


@pytest.mark.usefixtures("either_way", "either_route", "unrolled_or_not")
@pytest.mark.parametrize("orders", [0, 100])
@settings(max_examples=25)
@given(randoms)
def test_imputed_counts_of_heavy_rows_are_the_expected_counts(orders, rng):
    cards, scopes, tables, rows = some_problem(rng, orders)
    tables = [table / max(1, table.max()) for table in tables]
    rows = rows[[mass(cards, scopes, exact(tables), row) > 0 for row in rows]]
    assume(len(rows))
    weights, entries = 1e12 * rng.integers(1, 4, len(rows)), end_to_end(tables)
    every = range(len(scopes))
    planner = RowPlanner(cards, scopes, BUDGET, differentiated=every, in_lanes=False)
    counts = imputation.Imputer(planner.lay(rows, weights)).counts(entries, rng)
    slopes = differences(cards, scopes, tables, rows, weights)
    expected = [float(Fraction(e) * slope) for e, slope in zip(entries, slopes, strict=True)]
    assert counts == pytest.approx(expected, abs=4 * math.sqrt(weights.sum()))  # eight sd
    assert not counts[entries == 0].any()
    for own in taken_apart(counts, [table.shape for table in tables]):
        assert own.sum() == weights.sum()


@pytest.mark.usefixtures("either_route")
@pytest.mark.parametrize("scale", [1, 1e-200])
def test_imputing_through_steps_too_large_to_list(scale):
    rng, scopes = np.random.default_rng(0), [(0, 1), (1, 2), (2, 0)]
    tables = [scale * rng.random((20, 20)) for _ in scopes]
    planner = RowPlanner([20] * 3, scopes, BUDGET, differentiated=range(3), in_lanes=False)
    imputer = imputation.Imputer(planner.lay(np.full((1, 3), -1), np.array([1e15])))
    assert len(imputer.large.rows) == 1
    counts = imputer.counts(end_to_end(tables), rng).reshape(3, 20, 20)
    joint = np.einsum("ab,bc,ca->abc", *(table / scale for table in tables))
    assert counts[1] / 1e15 == pytest.approx(joint.sum(0) / joint.sum(), abs=1e-7)
    assert counts.sum(axis=(1, 2)).tolist() == [1e15] * 3


@pytest.mark.usefixtures("either_route", "unrolled_or_not")
@pytest.mark.parametrize("scale", [1, 1e-200, 1e-320, 1e200])
def test_imputed_counts_have_the_exact_joint_distribution(scale):
    """Each row's counts name its completion, so their frequencies can be checked one by one."""
    rng, cards, scopes = np.random.default_rng(0), [2, 3, 2, 2], [(0, 1), (1, 2), (2, 0), (3, 2)]
    tables = [some_values(rng, [cards[v] for v in scope], 0, 0) for scope in scopes]
    tables[0][0, 1], tables[1] = 0, tables[1] * scale
    planner = RowPlanner(cards, scopes, BUDGET, differentiated=range(4), in_lanes=False)
    row, draws, entries = np.array([[-1, -1, -1, 1]]), 3000, end_to_end(tables)
    once = imputation.Imputer(planner.lay(row, np.ones(1)))
    counts = np.array([once.counts(entries, rng) for _ in range(draws)])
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
        imputer, total = imputation.Imputer(planner.lay(row, np.array([weight]))), weight * sweeps
        many = sum(imputer.counts(entries, rng) for _ in range(sweeps))
        assert many[:6] / total == pytest.approx(joint.sum(2).ravel(), abs=3 / math.sqrt(total))


def test_threads_do_not_change_a_digit():
    rng = np.random.default_rng(0)
    cards, scopes = [4] * 30, [(v, v + 1, v + 2) for v in range(28)]
    rows = np.where(rng.random((3000, 30)) < 0.7, -1, rng.integers(4, size=(3000, 30)))
    entries, gradients = rng.random(28 * 64), []
    for threads in (1, 3):
        planner = RowPlanner(cards, scopes, Budget(2**30, threads), differentiated=range(28))
        likelihood = planner.lay(rows, np.ones(3000))
        assert len(likelihood.schedule.shares) > 3
        gradients.append(likelihood.gradient(entries).values.tolist())
    assert gradients[0] == gradients[1]


def test_a_plan_states_its_cost_without_raising():
    plan = Plan([2] * 300, list(itertools.combinations(range(300), 2))[::2], Goal(), give_up=2**30)
    assert plan.memory > 2**30 and plan.work > 2**30
    chain = Plan([10] * 4, [(0, 1), (1, 2), (2, 3)], Goal())
    assert 300 <= chain.work <= 330 and 8 * 300 <= chain.memory <= 8 * 1000
