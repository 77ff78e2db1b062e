import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from oracles import Joint, entry, log
from strategies import models, randoms, shuffled, some_evidence

import pgmkit as pk

any_models = models(most=6) | models(orders=300)


def assert_matches(factor, expected):
    for states, p in expected.items():
        found = entry(factor, dict(zip(factor.variables, states, strict=True)))
        assert found == pytest.approx(float(p), rel=1e-9, abs=1e-300)


def refusal(evidence, likelihoods):
    return pytest.raises(
        pk.ImpossibleEvidenceError if evidence or likelihoods else pk.InvalidModelError
    )


@pytest.mark.usefixtures("either_way")
@given(any_models, randoms)
def test_queries(model, rng):
    joint, engine = Joint(model), pk.CliqueTreeInference(model)
    for _ in range(3):
        variables = shuffled(rng, joint.nodes)[: rng.integers(1, 4)]
        known = some_evidence(rng, joint, variables)
        if not joint.mass(*known):
            for together in (True, False):
                with refusal(*known):
                    engine.query(variables, *known, together)
            continue
        factor = engine.query(variables, *known)
        assert factor.variables == variables
        assert_matches(factor, joint.marginal(variables, *known))
        for node, single in engine.query(variables, *known, joint=False).items():
            assert_matches(single, joint.marginal([node], *known))


@pytest.mark.usefixtures("either_way")
@given(any_models, randoms)
def test_marginals_and_masses(model, rng):
    joint, engine = Joint(model), pk.CliqueTreeInference(model)
    states = {cpd.variable: cpd.state_names[cpd.variable] for cpd in getattr(model, "cpds", [])}
    for _ in range(3):
        known = some_evidence(rng, joint)
        mass = joint.mass(*known)
        assert engine.log_partition(*known) == pytest.approx(log(mass), abs=1e-9)
        if not mass:
            assert engine.log_probability(*known) == -math.inf
            with refusal(*known):
                engine.marginals(*known)
            continue
        assert engine.log_probability(*known) == pytest.approx(log(mass / joint.mass()), abs=1e-9)
        marginals = engine.marginals(*known)
        assert list(marginals) == list(model.nodes)
        for node, values in marginals.items():
            expected = joint.marginal([node], *known)
            ordered = [float(expected[(state,)]) for state in states.get(node, joint.states[node])]
            np.testing.assert_allclose(values, ordered, rtol=1e-9, atol=1e-300)


@pytest.mark.usefixtures("either_way")
@given(any_models, randoms)
def test_most_probable_states(model, rng):
    joint, engine = Joint(model), pk.CliqueTreeInference(model)
    for variables in (None, shuffled(rng, joint.nodes)[:2]):
        evidence, likelihoods = known = some_evidence(rng, joint, variables or ())
        if not joint.mass(*known):
            with refusal(*known):
                engine.map_query(variables, *known)
            continue
        free = [n for n in joint.nodes if n not in evidence or isinstance(evidence[n], set)]
        best = engine.map_query(variables, evidence, likelihoods)
        assert set(best) == set(variables or free)
        table = joint.marginal(list(best), *known)
        assert float(table[tuple(best.values())] / max(table.values())) == pytest.approx(1)


@pytest.mark.usefixtures("either_way")
@given(any_models, randoms)
def test_samples(model, rng):
    joint, count = Joint(model), 4000
    known = some_evidence(rng, joint)
    engine = pk.CliqueTreeInference(model)
    if not joint.mass(*known):
        with refusal(*known):
            engine.sample(count, *known)
        return
    frame = engine.sample(count, *known, seed=1)
    columns = {node: column.tolist() for node, column in frame.items()}
    rows = list(zip(*(columns[node] for node in joint.nodes), strict=True))
    seen = {row: len(list(copies)) for row, copies in itertools.groupby(sorted(rows, key=repr))}
    for states, p in joint.marginal(joint.nodes, *known).items():
        allowance = 6 * math.sqrt(count * p * (1 - p)) + 4 if p else 0
        assert abs(seen.get(states, 0) - count * p) <= allowance


@pytest.mark.usefixtures("either_way")
@given(any_models, randoms)
def test_predict_proba(model, rng):
    joint = Joint(model)
    possible = [named for named, weight in joint.rows() if weight]
    if not possible:
        return
    columns, targets = shuffled(rng, joint.nodes)[:3], shuffled(rng, joint.nodes)[:2]
    chosen = [possible[i] for i in rng.integers(len(possible), size=5)]
    rows = [{node: row[node] for node in columns if rng.random() < 0.7} for row in chosen]
    cells = [[row.get(node) for node in columns] for row in rows]
    header = pd.Index(columns, dtype=object, tupleize_cols=False)
    frame = pd.DataFrame(cells, index=list("vwxyz"), columns=header, dtype=object)
    result = pk.CliqueTreeInference(model).predict_proba(frame, targets)
    assert list(result.index) == list("vwxyz")
    for row, values in zip(rows, result.to_numpy(), strict=True):
        for (node, state), value in zip(result.columns, values, strict=True):
            expected = float(joint.marginal([node], row)[(state,)])
            assert value == pytest.approx(expected, rel=1e-9, abs=1e-300)


@pytest.mark.parametrize("zeros", [0, 0.8])
@pytest.mark.parametrize("orders", [0, 200])
@pytest.mark.parametrize("cards", [(2,) * 16, (9, 11, 7, 12, 10), (300, 20, 30)])
def test_tables_large_enough_for_tiles_and_matrix_products(cards, orders, zeros):
    """Checked against the joint table, held in logarithms."""
    from scipy.special import logsumexp

    rng = np.random.default_rng(len(cards))
    nodes = range(len(cards))
    scopes = [*itertools.combinations(nodes, 2)]
    potentials, logs = [], np.zeros(cards)
    for i, scope in enumerate(scopes):
        shape = [cards[node] for node in scope]
        table = rng.random(shape) * 10.0 ** rng.integers(-orders, orders + 1, shape)
        table *= rng.random(shape) >= (zeros if i < 3 and cards[0] > 2 else 0)
        potentials.append((scope, table))
        with np.errstate(divide="ignore"):
            logs += np.log(table).reshape([cards[n] if n in scope else 1 for n in nodes])
    engine = pk.CliqueTreeInference(pk.markov_network(potentials))
    assert engine.log_partition() == pytest.approx(logsumexp(logs), rel=1e-12)
    best = np.unravel_index(logs.argmax(), cards)
    assert engine.map_query() == dict(enumerate(best))
    for evidence in ({}, {0: best[0]}):
        kept = np.where(
            np.arange(cards[0]) == evidence.get(0, np.arange(cards[0])), logs.T, -np.inf
        ).T
        joint = np.exp(kept - logsumexp(kept))
        for node, values in engine.marginals(evidence).items():
            expected = joint.sum(tuple(n for n in nodes if n != node))
            np.testing.assert_allclose(values, expected, rtol=1e-8, atol=1e-290)
        expected = joint.sum(tuple(n for n in nodes if n not in (1, 2))).T
        np.testing.assert_allclose(engine.query([2, 1], evidence).values, expected, 1e-8, 1e-290)
    draws = engine.sample(3000, seed=0)
    for node, values in engine.marginals().items():
        shares = np.bincount(draws[node].astype(int), minlength=cards[node]) / 3000
        assert np.abs(shares - values).max() < 0.05
