import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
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
    monkeypatch.setattr(scoring, "_CELLS_PER_BATCH", 40)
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
