"""Rows are counted in blocks where they need not be held, and checked where they must."""

import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pgmkit as pk

DAG, ROWS, LIMIT = nx.DiGraph([("a", "b"), ("b", "c")]), 60_000, 2**20
LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "Arrow": pa.Table.from_pandas,
}


@pytest.fixture
def frame():
    """Sorted, so that no block sees every state."""
    rng = np.random.default_rng(0)
    columns = {name: rng.choice(["x", "y", "z"], ROWS) for name in "abc"}
    return pd.DataFrame(columns | {"n": rng.integers(4, size=ROWS)}).sort_values(
        "a", ignore_index=True
    )


@pytest.mark.parametrize("library", LIBRARIES)
def test_blocks_give_the_counts_of_the_whole(frame, library):
    frame.loc[::7, "c"] = None
    post = pk.network_posterior(
        DAG, LIBRARIES[library](frame), weights="n", drop_incomplete=True, max_memory=LIMIT
    )
    kept = frame.dropna()
    assert np.array_equal(post.counts["b"], pd.crosstab(kept.a, kept.b, kept.n, aggfunc="sum"))
    assert post.dropped_rows == frame.n[::7].sum()
    assert post.update(frame, weights="n").rows == 2 * kept.n.sum()


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_error_in_a_late_block_names_its_row(frame, library):
    frame.loc[ROWS - 5, "b"] = None
    with pytest.raises(pk.InvalidDataError, match=f"Row {ROWS - 5}, column 'b' is empty"):
        pk.network_posterior(DAG, LIBRARIES[library](frame), max_memory=LIMIT)


def test_counting_stays_within_a_limit_that_the_rows_would_pass(frame):
    frame = pd.concat([frame] * 5, ignore_index=True)
    pk.network_posterior(DAG, frame.head())  # to load the libraries
    tracemalloc.start()
    post = pk.network_posterior(DAG, frame, max_memory=LIMIT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert post.rows == len(frame)
    assert peak < 1.25 * LIMIT


@pytest.mark.parametrize(
    "call", [pk.fit_network, lambda *a, **k: pk.network_posterior(*a, marginalize=True, **k)]
)
def test_rows_that_must_be_held_are_refused_past_the_limit(frame, call):
    with pytest.raises(pk.TooLargeError, match=r"Reading 60,000 rows at once.*Dask"):
        call(DAG, frame, max_memory=LIMIT)


def test_distinct_rows_with_gaps_are_refused_past_the_limit():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(4000, 30))).mask(rng.random((4000, 30)) < 0.2)
    with pytest.raises(pk.TooLargeError, match="gaps of 4,000 rows"):
        pk.fit_network(nx.path_graph(30, nx.DiGraph), frame, max_memory=LIMIT)
