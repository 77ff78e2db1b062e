"""Draws as the rows of a frame, and draws of angles."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats
from verdicts.runs import as_result, chains, judged, verdict

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error")
NORMAL = stats.norm(0, 1)
FORMS = {
    "columns": lambda frame: frame,
    "index": lambda frame: frame.set_index(["draw", "chain"]),
    "both": lambda frame: frame.set_index(["chain", "draw"], drop=False),
    "series": lambda frame: frame.set_index(["chain", "draw"])["x"],
    "named chains": lambda frame: frame.assign(chain=frame["chain"].map("abcd".__getitem__)),
    "one count": lambda frame: frame.assign(draw=frame["draw"] + 1000 * frame["chain"]),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}


def as_rows(**draws):
    return as_result(draws)["posterior"].to_dataset().to_dataframe().reset_index()


@pytest.mark.parametrize("form", FORMS)
def test_a_frame_is_read_by_its_chains_and_draws(rng, form):
    draws = chains(rng, 0.5) + np.array([[0], [0], [0], [1]])
    frame = FORMS[form](as_rows(x=draws).sample(frac=1, random_state=0))
    for exact in (NORMAL, {"x": NORMAL}, None):
        expected = pk.report({"x": draws}, exact).table
        pd.testing.assert_frame_equal(pk.report(frame, exact).table, expected)


def test_a_frame_of_states_and_a_frame_as_the_reference(rng):
    coin = pk.bayesian_network({"z": [0.5, 0.5]}, states={"z": ["no", "yes"]})
    stuck = as_rows(z=np.repeat([["no"], ["yes"]], 500, axis=1)).astype({"z": "category"})
    assert "never moved" in " ".join(judged(stuck, coin).reasons)
    draws, reference = {"x": chains(rng)}, {"x": chains(rng)}
    found = judged(draws, as_rows(**reference))
    pd.testing.assert_frame_equal(found.table, judged(draws, reference).table)


def test_frames_that_are_not_whole_chains(rng):
    frame = as_rows(x=chains(rng))
    for wrong, words in [
        (frame[:-3], r"from 997 to 1,000 draws.*head\(997\)"),
        (as_rows(x=chains(rng, 0, (4, 50, 2))), "column of its own"),
        (frame.assign(chain=frame["chain"].mask(frame.index == 5)), "must have a chain"),
        (frame[:0], "must have a chain"),
    ]:
        with pytest.raises(pk.InvalidDataError, match=words):
            pk.compare(wrong, NORMAL)


@pytest.mark.parametrize(
    "exact",
    [
        stats.vonmises(2, loc=2),
        stats.vonmises(0.5, loc=-9, scale=0.5),
        stats.vonmises_line(0.5, loc=2),
        stats.wrapcauchy(0.5, loc=1),
        stats.wrapcauchy(0.8, loc=-4),
    ],
)
def test_angles_may_lie_on_any_turn(rng, exact):
    draws = exact.rvs((4, 1000), random_state=rng)
    # In one call, since SciPy takes seconds to integrate these moments.
    turns = [draws, draws % (2 * np.pi), draws - 4 * np.pi, draws + 1.5]
    (reason, *_) = (result := judged(np.stack(turns, axis=-1), exact)).reasons
    assert (result.table["p_value"] > 1e-6).tolist() == [True, True, True, False]
    assert "x[3]" in reason and result.table["ess_least"].min() > 400


def test_angles_in_degrees(rng):
    exact = stats.vonmises(0.5, loc=170, scale=180 / np.pi)
    assert verdict(np.degrees(rng.vonmises(np.radians(170), 0.5, (4, 1000))), exact) == "agree"
    with pytest.raises(pk.InvalidDataError, match="Compare in radians"):
        pk.compare(exact.rvs((4, 1000), random_state=rng), exact)
