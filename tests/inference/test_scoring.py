import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from oracles import Joint, log
from strategies import frame_of, models, randoms, shuffled

import pgmkit as pk
from pgmkit.inference import scoring


@given(models() | models(orders=300), randoms)
def test_log_likelihood_and_coercion(model, rng):
    joint, engine = Joint(model), pk.CliqueTreeInference(model)
    if not joint.mass():
        return
    columns, target = shuffled(rng, joint.nodes)[:4], shuffled(rng, joint.nodes)[0]
    rows = [
        {node: shuffled(rng, joint.states[node])[0] for node in columns if rng.random() < 0.7}
        for _ in range(8)
    ]
    frame = frame_of(rows, columns)
    expected = [log(joint.mass(row) / joint.mass()) for row in rows]
    assert engine.log_likelihood(frame).tolist() == pytest.approx(expected, abs=1e-9)
    scored = engine.predict_proba(frame, [target], errors="coerce")
    assert scored.isna().all(axis=1).tolist() == [value == -math.inf for value in expected]


def test_coercion_covers_unknown_states_and_keeps_the_index(student):
    engine, frame = pk.CliqueTreeInference(student), pd.DataFrame({"G": [1, 7, 1]}, list("xyz"))
    scored = engine.predict_proba(frame, "I", errors="coerce")["I", 0]
    assert scored.round(4).fillna(-1).to_dict() == {"x": 0.8252, "y": -1, "z": 0.8252}
    assert engine.log_likelihood(frame.drop("y")).index.tolist() == ["x", "z"]
    with pytest.raises(pk.InvalidDataError, match="errors must be"):
        engine.predict_proba(frame, "I", errors="ignore")


def test_batches_give_the_same_answers(student, monkeypatch):
    engine = pk.CliqueTreeInference(student)
    frame = engine.sample(300, seed=0).mask(np.random.default_rng(0).random((300, 5)) < 0.3)
    whole = engine.predict_proba(frame, ["G", "D"])
    monkeypatch.setattr(scoring, "CELLS_PER_BATCH", 40)
    pd.testing.assert_frame_equal(engine.predict_proba(frame, ["G", "D"]), whole)


def test_an_answer_too_large_is_refused():
    engine = pk.CliqueTreeInference(
        pk.bayesian_network({"x": [1e-3] * 1000}), max_memory=10 * 2**20
    )
    with pytest.raises(pk.TooLargeError, match="100,000 rows"):
        engine.predict_proba(pd.DataFrame(index=range(100_000)), "x")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["alarm", "hepar2", "munin1", "link"])
def test_rows_with_gaps_match_single_queries(data, name):
    model = pk.load(data / "bnlearn" / f"{name}.bif.gz")
    engine, rng = pk.CliqueTreeInference(model), np.random.default_rng(0)
    frame = engine.sample(200, seed=0)
    frame, targets = frame.mask(rng.random(frame.shape) < 0.2), list(model)[::7]
    scored, logs = engine.predict_proba(frame, targets), engine.log_likelihood(frame)
    for row in (0, 77, 199):
        expected = engine.marginals(frame.iloc[row], variables=targets)
        np.testing.assert_allclose(scored.iloc[row], np.hstack([*expected.values()]), atol=1e-12)
        assert logs[row] == pytest.approx(engine.log_probability(frame.iloc[row]))


@pytest.mark.usefixtures("either_way")
@settings(max_examples=25)
@given(models(most=5), randoms)
def test_imputing_gives_each_rows_best_completion(model, rng):
    joint, engine = Joint(model), pk.CliqueTreeInference(model)
    rows = [
        {n: shuffled(rng, joint.states[n])[0] for n in joint.nodes if rng.random() < 0.4}
        for _ in range(4)
    ]
    cells = [[row.get(node) for node in joint.nodes] for row in rows]
    columns = pd.Index(joint.nodes, tupleize_cols=False)
    frame = pd.DataFrame(cells, index=list("wxyz"), columns=columns, dtype=object)
    if not all(map(joint.mass, rows)):
        with pytest.raises((pk.ImpossibleEvidenceError, pk.InvalidModelError)):
            engine.impute(frame)
        return
    filled, drawn = engine.impute(frame), engine.impute(frame, method="sample", seed=0)
    for label, row in zip("wxyz", rows, strict=True):
        best, draw = ({n: column[label] for n, column in f.items()} for f in (filled, drawn))
        assert row.items() <= best.items() and row.items() <= draw.items() and joint.mass(draw)
        share = float(joint.mass(best) / joint.mass(row))
        assert share == pytest.approx(float(max(joint.marginal(joint.nodes, row).values())))


def test_imputed_draws_follow_the_posterior(student):
    frame = pd.DataFrame({"L": [student.states["L"][0]] * 20_000})
    drawn = pk.CliqueTreeInference(student).impute(frame, method="sample", seed=1)
    expected = Joint(student).marginal(["D", "I"], {"L": student.states["L"][0]})
    found = drawn.value_counts(["D", "I"], normalize=True)
    assert found.to_dict() == pytest.approx({k: float(p) for k, p in expected.items()}, abs=0.02)


def test_imputing_keeps_the_order_of_the_columns(student):
    frame = pd.DataFrame({"S": [None], "D": [None], "L": [None]})
    assert list(pk.CliqueTreeInference(student).impute(frame))[:3] == ["S", "D", "L"]
