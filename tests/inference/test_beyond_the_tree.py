"""Simplifying, slicing and branch and bound, forced on models small enough to enumerate."""

import importlib.util
import itertools
import math
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from oracles import Joint, entry, log
from strategies import models, randoms, shuffled, some_evidence

import pgmkit as pk
from pgmkit.adapters import toulbar2
from pgmkit.circuit.plan import Plan
from pgmkit.inference import planner, solver

needs_toulbar2 = pytest.mark.skipif(
    not importlib.util.find_spec("pytoulbar2"), reason="the toulbar2 extra is not installed"
)


@pytest.fixture(scope="class", params=["simplified", "sliced"])
def forced(request):
    def sliced(self, problem, plan):
        goal = plan.goal
        cutset = frozenset(sorted(goal.maximised or set(plan.variables) - set(goal.keep))[::2])
        reported = tuple(scope for scope in goal.reported if scope[0] not in cutset)
        own = goal._replace(sliced=cutset, reported=reported, maximised=goal.maximised - cutset)
        return planner.Computation(Plan(plan.cards, plan.scopes, own), problem, goal, self.budget)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planner.Planner, "easy", lambda *_: None)
        patch.setattr(solver, "_MOST_SHARED_WORK", -1)
        patch.setattr(solver, "_FEW_NODES", 0)
        patch.setattr(toulbar2, "is_installed", lambda: False)
        if request.param == "sliced":
            patch.setattr(planner.Planner, "prepare_plan", sliced)
        yield


@pytest.mark.usefixtures("forced")
@given(models(most=6, zeros=(0, 0.3, 0.5)) | models(orders=300), randoms)
def test_every_method(model, rng):
    joint, engine = Joint(model), pk.CliqueTreeInference(model)
    variables = shuffled(rng, joint.nodes)[:2]
    known = some_evidence(rng, joint, variables)
    mass = joint.mass(*known)
    assert engine.log_partition(*known) == pytest.approx(log(mass), abs=1e-9)
    if not mass:
        for ask, first in [
            (engine.query, [variables]),
            (engine.map_query, [variables]),
            (engine.sample, [5]),
            (engine.marginals, []),
        ]:
            with pytest.raises(pk.ImpossibleEvidenceError if any(known) else pk.InvalidModelError):
                ask(*first, *known)
        return
    table, factor = joint.marginal(variables, *known), engine.query(variables, *known)
    for states, p in table.items():
        found = entry(factor, dict(zip(variables, states, strict=True)))
        assert found == pytest.approx(float(p), rel=1e-9, abs=1e-300)
    for node, state, p in engine.marginals(*known).to_frame().to_numpy(object):
        assert p == pytest.approx(float(joint.marginal([node], *known)[(state,)]), 1e-9, 1e-300)
    for asked in (variables, None):
        best = engine.map_query(asked, *known)
        own = joint.marginal(list(best), *known)
        assert float(own[tuple(best.values())] / max(own.values())) == pytest.approx(1)
    ranked = sorted(filter(None, table.values()), reverse=True)[:3]
    found = engine.explanations(3, variables, *known).iloc[:, -1]
    assert found.tolist() == pytest.approx(list(map(float, ranked)), rel=1e-9, abs=1e-300)
    columns = dict(engine.sample(1000, *known, seed=0).items())
    seen = list(zip(*(columns[node].tolist() for node in variables), strict=True))
    for states, p in table.items():
        assert abs(seen.count(states) - 1000 * p) <= (
            6 * math.sqrt(1000 * p * (1 - p)) + 4 if p else 0
        )


def dense_model(nodes, card, seed=0):
    rng, pairs = np.random.default_rng(seed), list(itertools.combinations(range(nodes), 2))
    tables = [rng.uniform(0.2, 1, (card, card)) for _ in pairs]
    operands = [own for table, pair in zip(tables, pairs, strict=True) for own in (table, pair)]
    joint = np.ones([card] * nodes)
    for table, pair in zip(operands[::2], operands[1::2], strict=True):
        joint *= table.reshape([card if node in pair else 1 for node in range(nodes)])
    return pk.markov_network(list(zip(pairs, tables, strict=True))), joint


@pytest.mark.parametrize("threads", [1, 2])
def test_a_small_limit_is_met_by_slices(threads, monkeypatch):
    monkeypatch.setattr(toulbar2, "is_installed", lambda: False)
    model, joint = dense_model(10, 4)
    engine = pk.CliqueTreeInference(model, max_memory=200_000, threads=threads)
    assert engine.log_partition() == pytest.approx(math.log(joint.sum()))
    assert tuple(engine.map_query().values()) == np.unravel_index(joint.argmax(), joint.shape)
    for node, values in engine.marginals().items():
        np.testing.assert_allclose(
            values, np.moveaxis(joint, node, 0).reshape(4, -1).sum(1) / joint.sum()
        )
    with pytest.raises(
        pk.TooLargeError, match=r"slices .* would take \d\.\de\d+ multiplications.*max_work"
    ):
        pk.CliqueTreeInference(model, max_memory=200_000, max_work=1e5).log_partition()


def test_zeros_and_idle_axes_make_a_grid_small():
    """Every other row is forced to 0, and then the rows between them are chains."""
    grid, edge = nx.grid_2d_graph(41, 41), np.array([[2.0, 1], [1, 2]])
    forcing = [([node], [1, 0]) for node in grid if node[0] % 2 == 0]
    model = pk.markov_network([*((pair, edge) for pair in grid.edges), *forcing])
    field = np.array([4.0, 1])
    chain = field @ np.linalg.matrix_power(edge * field, 40) @ np.ones(2)
    found = pk.CliqueTreeInference(model, max_memory=2**24).log_partition()
    assert found == pytest.approx(21 * 40 * math.log(2) + 20 * math.log(chain))


def test_the_root_causes_of_a_fault_tree():
    """With 64 roots maximised last, summing out the gates first would join them all."""
    rng = np.random.default_rng(0)
    tables = {
        node: [1 - p, p] for node, p in zip(range(64, 128), rng.uniform(0.01, 0.1, 64), strict=True)
    }
    tables |= dict.fromkeys(range(1, 64), np.eye(2)[[[0, 1], [1, 1]]])
    model = pk.bayesian_network(
        tables, parents={gate: [2 * gate, 2 * gate + 1] for gate in range(1, 64)}
    )
    best = pk.CliqueTreeInference(model, max_memory=2**20).map_query(range(64, 128), {1: 1})
    assert [root for root, state in best.items() if state] == [
        max(best, key=lambda r: tables[r][1])
    ]


def noisy_image(side, seed=0):
    """A smoothing prior on a noisy disc, and the best log mass, by a minimum cut."""
    rng, grid = np.random.default_rng(seed), nx.grid_2d_graph(side, side)
    seen = {
        (i, j): (math.hypot(i - side / 2, j - side / 2) < side / 3) != (rng.random() < 0.2)
        for i, j in grid
    }
    potentials = [([node], np.exp([-1.3 * own, -1.3 * (not own)])) for node, own in seen.items()]
    potentials += [(pair, np.exp([[0, -0.8], [-0.8, 0]])) for pair in grid.edges]
    flow = nx.DiGraph(grid)
    nx.set_edge_attributes(flow, 8, "capacity")
    flow.add_edges_from(
        (("s", node) if own else (node, "t") for node, own in seen.items()), capacity=13
    )
    return potentials, -nx.minimum_cut_value(flow, "s", "t") / 10


@needs_toulbar2
def test_denoising_matches_a_minimum_cut(capfd):
    potentials, expected = noisy_image(40)
    best = pk.CliqueTreeInference(pk.markov_network(potentials)).map_query()
    found = sum(math.log(table[tuple(map(best.get, scope))]) for scope, table in potentials)
    assert found == pytest.approx(expected)
    assert capfd.readouterr() == ("", "")


@needs_toulbar2
@pytest.mark.slow
@settings(max_examples=30)
@given(models(most=6, zeros=(0, 0.3, 0.5)) | models(orders=300), randoms)
def test_branch_and_bound_matches_brute_force(model, rng):
    joint, engine = Joint(model), pk.CliqueTreeInference(model)
    engine._solver.planner.easy = lambda factors, goal: None
    known = some_evidence(rng, joint)
    if not joint.mass(*known):
        with pytest.raises(pk.ImpossibleEvidenceError if any(known) else pk.InvalidModelError):
            engine.map_query(None, *known)
        return
    best = engine.map_query(None, *known)
    table = joint.marginal(list(best), *known)
    assert float(table[tuple(best.values())] / max(table.values())) == pytest.approx(1)


def spin_glass():
    rng, pairs = np.random.default_rng(0), list(itertools.combinations(range(70), 2))
    return [(pair, np.exp(rng.normal() * np.array([[1, -1], [-1, 1]]))) for pair in pairs]


@pytest.mark.slow
@needs_toulbar2
def test_an_unproven_assignment_is_only_in_the_error():
    potentials = spin_glass()
    with pytest.raises(pk.TooLargeError, match=r"ran out of steps.*as high as") as caught:
        pk.CliqueTreeInference(pk.markov_network(potentials), max_work=1e8).map_query()
    error = pickle.loads(pickle.dumps(caught.value))
    found = sum(math.log(table[error.best[a], error.best[b]]) for (a, b), table in potentials)
    assert error.log_mass == pytest.approx(found)
    assert found < error.bound <= sum(math.log(table.max()) for _, table in potentials) + 1e-5


@pytest.mark.skipif(bool(importlib.util.find_spec("pytoulbar2")), reason="toulbar2 is installed")
def test_without_toulbar2_the_error_names_the_extra():
    with pytest.raises(pk.TooLargeError, match=r"pgmkit\[toulbar2\]"):
        pk.CliqueTreeInference(pk.markov_network(spin_glass())).map_query()


def test_changing_evidence_moves_queries_to_the_shared_plan(student, monkeypatch):
    single, asked = solver.Solver.beliefs_if_possible, []
    monkeypatch.setattr(solver, "have_earned_kernels", lambda _: True)
    monkeypatch.setattr(
        solver.Solver, "beliefs_if_possible", lambda *a: asked.append(a) or single(*a)
    )
    engine, joint = pk.CliqueTreeInference(student), Joint(student)
    patterns = [
        dict.fromkeys(own, 0) for k in (1, 2, 3) for own in itertools.combinations("DISL", k)
    ]
    for evidence in patterns * 2:
        expected = list(map(float, joint.marginal(["G"], evidence).values()))
        assert engine.query(["G"], evidence).values == pytest.approx(expected)
    assert 0 < len(asked) < len(patterns)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["linkage_17", pytest.param("Promedas_28", marks=needs_toulbar2)])
def test_competition_models(data, name):
    folder = data / "uai-wide"
    model, evidence = (
        pk.load(folder / f"{name}.uai.gz"),
        pk.load_evidence(folder / f"{name}.uai.evid"),
    )
    task, expected = pd.read_csv(folder / "INDEX.csv", index_col="name").loc[
        name, ["task", "log10"]
    ]
    engine = pk.CliqueTreeInference(model, max_memory=2**31)
    best = engine.map_query(evidence=evidence) if task == "MAP" else {}
    assert engine.log_partition(evidence | best) / math.log(10) == pytest.approx(expected, abs=1e-3)
