"""Two-slice models against a sum over every path, in exact fractions."""

import math
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from oracles import EveryPath, log
from strategies import randoms, shuffled, some_values

import pgmkit as pk
from pgmkit.circuit import one_tree
from pgmkit.circuit.rows import RowPlanner
from pgmkit.core.memory import Budget
from pgmkit.core.tables import Tables
from pgmkit.sequences import dense, likelihood
from pgmkit.sequences.cases import Sequences

IN_TIME = {"sequence": "id", "time": "t"}


@pytest.fixture(scope="class", params=["plain", "listed", "dense"])
def either_route(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            likelihood,
            "cheapest_route",
            lambda costs, _: request.param if request.param in costs else "plain",
        )
        patch.setattr(dense, "_MOVES_PER_CALL", 10)
        patch.setattr(one_tree, "_MOST_ROWS_PER_BATCH", 3)
        yield


class Case(EveryPath):
    """A random model of up to three names, and a few short sequences with gaps."""

    def __init__(self, rng, orders=0):
        self.names = names = ["a", "b", "c"][: rng.integers(1, 4)]
        self.cards = {
            name: int(rng.choice([1, 2, 2, 3 if len(names) < 3 else 2])) for name in names
        }
        self.parents, self.tables, zeros = {}, {}, rng.choice([0, 0.2])
        for at, name in enumerate(names):
            within = [other for other in names[:at] if rng.random() < 0.6]
            before = [(other, 0) for other in names if rng.random() < 0.45]
            for s in (0, 1):
                above = [(other, s) for other in within] + (shuffled(rng, before) if s else [])
                shape = [self.cards[other] for other, _ in above] + [self.cards[name]]
                table = some_values(rng, shape, zeros, orders)
                table[~table.any(axis=-1)] = 1
                self.parents[name, s] = above
                self.tables[name, s] = table / table.sum(axis=-1, keepdims=True)
        self.model = pk.bayesian_network(self.tables, parents=self.parents)
        gaps = dict(zip(names, rng.choice([0, 0.4, 1], len(names)), strict=True))
        rows, self.sequences, skipping = [], {}, rng.choice([0, 0.4])
        for label in range(rng.integers(1, 5)):
            first, length = int(rng.integers(-3, 9)), int(rng.integers(1, 4 + (len(names) < 3)))
            self.sequences[label] = steps = [{} for _ in range(length)]
            for step, seen in enumerate(steps):
                if 0 < step < length - 1 and rng.random() < skipping:
                    continue
                seen |= {
                    n: int(rng.integers(self.cards[n])) for n in names if rng.random() >= gaps[n]
                }
                rows.append({"id": label, "t": first + step, "step": step, **seen})
        frame = pd.DataFrame(shuffled(rng, rows), columns=["id", "t", "step", *names])
        self.steps, self.frame = frame["step"], frame.drop(columns="step")

    def in_numbers(self):
        """The nodes, the layout of their tables, and the entries."""
        nodes = [(name, s) for s in (0, 1) for name in self.names]
        scopes = [tuple(map(nodes.index, [*self.parents[node], node])) for node in nodes]
        tables = Tables([self.cards[name] for name, _ in nodes], scopes)
        return nodes, tables, tables.join([self.tables[node] for node in nodes])


@pytest.mark.filterwarnings("ignore:Every gap")
@pytest.mark.usefixtures("either_route")
@pytest.mark.parametrize("orders", [0, 100])
class TestAgainstEveryPath:
    @settings(max_examples=30)
    @given(randoms)
    def test_likelihoods_smoothing_and_filtering(self, orders, rng):
        case = Case(rng, orders)
        engine, targets = pk.CliqueTreeInference(case.model), shuffled(rng, case.names)[:2]
        masses = {k: sum(m for _, m in case.paths(steps)) for k, steps in case.sequences.items()}
        found = engine.log_likelihood(case.frame, **IN_TIME)
        assert found.to_dict() == pytest.approx({k: log(m) for k, m in masses.items()}, abs=1e-9)
        for filtered in (False, True):
            beliefs = engine.predict_proba(
                case.frame, targets, errors="coerce", filtered=filtered, **IN_TIME
            )
            for row, label, t in zip(case.frame.index, case.frame["id"], case.steps, strict=True):
                paths = list(case.paths(case.sequences[label][: t + 1 if filtered else None]))
                total = sum(mass for _, mass in paths)
                expected = [
                    float(sum(m for p, m in paths if p[name, t] == state) / total)
                    if total
                    else math.nan
                    for name, state in beliefs.columns
                ]
                assert list(beliefs.loc[row]) == pytest.approx(expected, 1e-9, 1e-300, nan_ok=True)

    @settings(max_examples=30)
    @given(randoms)
    def test_the_best_path(self, orders, rng):
        case = Case(rng, orders)
        engine = pk.CliqueTreeInference(case.model)
        paths = {label: list(case.paths(steps)) for label, steps in case.sequences.items()}
        if not all(any(mass for _, mass in own) for own in paths.values()):
            with pytest.raises(pk.ImpossibleEvidenceError, match=r"Sequence \d, time"):
                engine.impute(case.frame, **IN_TIME)
            return
        for method in ("map", "sample"):
            filled = engine.impute(case.frame, method=method, seed=0, **IN_TIME)
            in_frame = [name for name in case.frame if name in case.names]
            assert list(filled)[: len(in_frame)] == in_frame
            for label, own in paths.items():
                rows = case.frame.index[case.frame["id"] == label]
                cells = {
                    (n, case.steps[row]): filled.at[row, n] for row in rows for n in case.names
                }
                reached = max(mass for path, mass in own if cells.items() <= path.items())
                best = max(mass for _, mass in own)
                assert (
                    log(reached) == pytest.approx(log(best), abs=1e-9)
                    if method == "map"
                    else reached
                )

    @settings(max_examples=10)
    @given(randoms)
    def test_slopes_at_zeros_too(self, orders, rng):
        """By the product rule, a pick's slope is the product of the path's other picks."""
        case = Case(rng, orders)
        nodes, tables, entries = case.in_numbers()
        planner = RowPlanner(tables, Budget(2**30), differentiated=range(len(nodes)))
        steps = max(case.sequences.values(), key=len)
        paths, exact = list(case.paths(steps)), np.zeros(tables.size, object)
        assume(total := sum(mass for _, mass in paths))
        by_node = dict(zip(nodes, tables.split(exact), strict=True))
        for path, _ in paths:
            picks = list(case.picks(path))
            values = [Fraction(case.tables[node][at]) for node, at in picks]
            for i, (node, at) in enumerate(picks):
                by_node[node][at] += 3 * math.prod(values[:i] + values[i + 1 :]) / total
        codes = np.array([[seen.get(name, -1) for name in case.names] for seen in steps])
        data = Sequences(codes, np.array([len(steps)]), np.array([3.0]))
        laid = likelihood.SequenceLikelihood(planner, len(case.names), data)
        found = laid.gradient(entries).values
        is_a_float = exact < 1e300
        expected = exact[is_a_float].astype(float)
        assert found[is_a_float] == pytest.approx(expected, rel=1e-9, abs=1e-200)

    @settings(max_examples=30)
    @given(randoms)
    def test_expected_and_drawn_counts(self, orders, rng):
        case = Case(rng, orders)
        nodes, tables, entries = case.in_numbers()
        expected = np.zeros(tables.size)
        by_node, kept, weights = dict(zip(nodes, tables.split(expected), strict=True)), [], []
        for steps in case.sequences.values():
            paths = list(case.paths(steps))
            if total := sum(mass for _, mass in paths):
                kept.append(steps), weights.append(int(rng.integers(1, 4)))
                for path, mass in paths:
                    for node, at in case.picks(path):
                        by_node[node][at] += weights[-1] * float(mass / total)
        if not kept:
            return
        codes = np.array(
            [[seen.get(n, -1) for n in case.names] for steps in kept for seen in steps]
        )
        data = Sequences(codes, np.array(list(map(len, kept))), np.array(weights, float))
        planner = RowPlanner(tables, Budget(2**30), differentiated=range(len(nodes)))
        laid = likelihood.SequenceLikelihood(planner, len(case.names), data.canonical(), runs=2)
        total, slopes = laid.gradient(entries)
        planner = RowPlanner(
            tables,
            Budget(2**30),
            differentiated=range(len(nodes)),
            cpds=range(len(nodes)),
            route="parts",
        )
        apart = likelihood.SequenceLikelihood(planner, len(case.names), data, runs=2).gradient(
            entries
        )
        assert apart.log_mass == pytest.approx(total)
        counted = entries * np.where(entries > 0, apart.values, 0)
        assert counted - entries * tables.row_totals(counted) == pytest.approx(
            expected - entries * tables.row_totals(expected), abs=1e-9
        )
        planner = RowPlanner(tables, Budget(2**30))
        assert entries * np.where(entries > 0, slopes, 0) == pytest.approx(expected, abs=1e-9)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(one_tree, "_MOST_ROWS_PER_BATCH", 1000)
            chains = likelihood.SequenceLikelihood(planner, len(case.names), data, chains=400)
            counts = chains.draw_counts(np.tile(entries, (400, 1)), rng)
        assert not counts[:, entries == 0].any()
        assert (np.abs(counts.mean(axis=0) - expected) <= 6 * counts.std(axis=0) / 20 + 0.05).all()


def chain(moves, emissions, start=(0.5, 0.5)):
    tables = {("z", 0): start, ("z", 1): moves, ("y", 0): emissions}
    return pk.bayesian_network(tables, parents={("z", 1): [("z", 0)], ("y", 0): [("z", 0)]})


STICKY = chain([[0.9, 0.1], [0.3, 0.7]], [[0.8, 0.2], [0.1, 0.9]])


@pytest.mark.slow
def test_a_million_steps_neither_underflow_nor_drift():
    """With equal rows of moves the steps are independent, so each has a closed form."""
    seen = np.random.default_rng(0).integers(2, size=1_000_000)
    engine = pk.CliqueTreeInference(chain([[0.5, 0.5]] * 2, [[0.8, 0.2], [0.1, 0.9]]))
    frame = pd.DataFrame({"t": np.arange(len(seen)), "y": seen})
    expected = seen.sum() * math.log(0.55) + (1 - seen).sum() * math.log(0.45)
    assert engine.log_likelihood(frame, time="t").item() == pytest.approx(expected, rel=1e-12)
    smoothed = engine.predict_proba(frame, "z", time="t")["z", 1]
    np.testing.assert_allclose(smoothed, np.where(seen, 0.9 / 1.1, 0.1 / 0.9), rtol=1e-12)


@pytest.mark.usefixtures("either_route")
def test_a_state_that_fades_beyond_a_float_can_still_return():
    engine = pk.CliqueTreeInference(
        chain(np.eye(2), [[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]], (0.3, 0.7))
    )
    frame = pd.DataFrame({"t": range(120), "y": [0] * 60 + [1] * 60})
    assert engine.predict_proba(frame, "z", time="t")["z", 1].to_numpy() == pytest.approx(0.7)


def test_an_empty_row_at_a_later_time_is_a_forecast():
    frame = pd.DataFrame({"t": [2001, 2000, 2006], "z": [1, None, None]})
    found = pk.CliqueTreeInference(STICKY).predict_proba(frame, "z", time="t")
    assert found.equals(pk.CliqueTreeInference(STICKY).predict_proba(frame, ("z", 1), time="t"))
    assert list(found.loc[2]) == pytest.approx(
        np.linalg.matrix_power([[0.9, 0.1], [0.3, 0.7]], 5)[1]
    )


def test_unrolling_gives_the_same_answers_and_either_copy_may_be_left_out():
    frame = pd.DataFrame({"t": range(4), "y": [1, 0, None, 1]})
    unrolled = pk.CliqueTreeInference(pk.unroll(STICKY, 4))
    expected = unrolled.log_probability({("y", 0): 1, ("y", 1): 0, ("y", 3): 1})
    tables = {
        ("z", 0): [0.5, 0.5],
        ("z", 1): [[0.1, 0.9], [0.7, 0.3]],
        ("y", 1): [[0.1, 0.9], [0.8, 0.2]],
    }
    parents = {("z", 1): [("z", 0)], ("y", 1): [("z", 1)]}
    later_copy = pk.bayesian_network(tables, parents=parents, states={("z", 1): [1, 0]})
    for model in (STICKY, later_copy):
        assert pk.CliqueTreeInference(model).log_likelihood(
            frame, time="t"
        ).item() == pytest.approx(expected)
    bare = pk.unroll(nx.DiGraph(STICKY.edges), 4)
    assert set(bare.edges) == set(pk.unroll(STICKY, 4).edges) and len(bare.edges) == 7


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"t": [0, 0]}, {}, "Time 0 has 2 rows.*sequence="),
        ({"t": [3, 3], "id": "a"}, {"sequence": "id"}, "Sequence 'a', time 3 has 2 rows"),
        ({"t": [0, 0.5]}, {}, "Row 1 has the time 0.5.*whole numbers"),
        ({"t": pd.to_datetime(["2020-01-01", "2020-01-02"])}, {}, "for dates"),
        ({"t": [0, None]}, {}, "Row 1 has no time"),
        ({"t": [0, 1], "id": ["a", ""]}, {"sequence": "id"}, "Row 1 has no sequence"),
        ({"T": [0, 1]}, {}, "no column 't'"),
        ({"t": [0, 10**14 + 1, 1]}, {}, "without wide gaps"),
        ({"t": [0, 1]}, {"time": None, "sequence": "t"}, "needs time="),
    ],
)
def test_bad_frames(columns, options, message):
    with pytest.raises(pk.PgmkitError, match=message):
        pk.CliqueTreeInference(STICKY).log_likelihood(
            pd.DataFrame(columns), **{"time": "t"} | options
        )


def test_times_in_the_wrong_unit_get_a_warning():
    frame = pd.DataFrame({"t": [5, 7, 11], "y": [0, 1, 1]})
    with pytest.warns(pk.PgmkitWarning, match="multiple of 2"):
        pk.network_posterior(STICKY, frame, hidden=["z"], time="t")


@pytest.mark.parametrize(
    ("edges", "message"),
    [([("a", ("b", 0))], "two slices"), ([(("a", 1), ("b", 0))], "back in time")],
)
def test_bad_models(edges, message):
    with pytest.raises(pk.InvalidModelError, match=message):
        pk.unroll(nx.DiGraph(edges), 2)


def test_a_forgotten_time_is_named():
    with pytest.raises(pk.UnknownVariableError, match="With time="):
        pk.CliqueTreeInference(STICKY).log_likelihood(pd.DataFrame({"t": [0], "y": [1]}))


def test_no_rows():
    engine, frame = pk.CliqueTreeInference(STICKY), pd.DataFrame(columns=["id", "t", "y"])
    assert engine.log_likelihood(frame, **IN_TIME).empty and engine.impute(frame, **IN_TIME).empty
    assert engine.predict_proba(frame, "z", **IN_TIME).shape == (0, 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("library", "kind"),
    [
        *(("pandas", kind) for kind in ("uint8", "uint64", "float16", "UInt8", "category")),
        *(("polars", kind) for kind in ("UInt8", "Int128", "String")),
        *(("pyarrow", kind) for kind in ("uint16", "string_view")),
    ],
)
def test_times_of_any_type(library, kind):
    module, times, seen = pytest.importorskip(library), [4, 1, 2], [1, 0, 1]
    if library == "pandas":
        frame = pd.DataFrame({"t": pd.Series(times, dtype=kind), "y": seen})
    elif library == "polars":
        frame = module.DataFrame({"t": times, "y": seen}).cast({"t": getattr(module, kind)})
    else:
        cells = list(map(str, times)) if kind == "string_view" else times
        frame = module.table({"t": module.array(cells, getattr(module, kind)()), "y": seen})
    moves = np.array([[0.9, 0.1], [0.3, 0.7]])
    expected = ([0.4, 0.05] @ moves * [0.2, 0.9]) @ moves @ moves @ [0.2, 0.9]
    found = pk.CliqueTreeInference(STICKY).log_likelihood(frame, time="t")
    assert found.item() == pytest.approx(math.log(expected))


@pytest.mark.usefixtures("either_route")
def test_a_sequence_that_lacks_its_given_node_leaves_the_others_alone():
    """The given x acts only on the next step, so no table of its own slice has it."""
    moves = np.array([[[0.9, 0.1], [0.3, 0.7]], [[0.2, 0.8], [0.6, 0.4]]])
    tables = {("x", 0): [0.5, 0.5], ("z", 0): [0.4, 0.6], ("z", 1): moves}
    model = pk.bayesian_network(tables, parents={("z", 1): [("x", 0), ("z", 0)]})
    seen = pd.DataFrame({"id": "a", "t": range(4), "x": [1, 0, 1, 1], "z": [0, None, 1, 1]})
    fit = pk.fit_network(model, seen, given="x", fixed="z", **IN_TIME)
    frame = pd.concat([seen, pd.DataFrame({"id": "b", "t": range(3)})], ignore_index=True)
    expected = math.log(0.4 * (moves[1] @ moves[0])[0, 1] * moves[1, 1, 1])
    assert fit.score_samples(frame).to_dict() == pytest.approx({"a": expected, "b": 0})
