"""New data from a fit: its distribution, and the shape of the frame."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracles import Cases
from panels import CHAIN, IN_TIME, panel, table

import pgmkit as pk

EDGE = nx.DiGraph([("a", "b")])


def with_gaps(frame, columns):
    is_empty = np.random.default_rng(0).random((len(frame), len(columns))) < 0.2
    return frame.assign(**frame[columns].mask(is_empty))


@pytest.mark.parametrize("given", [(), ["D", "I"]])
def test_a_bayesian_network_comes_back(student, given):
    rows = pk.CliqueTreeInference(student).sample(60_000, seed=0)
    fit = pk.fit_network(student, rows, fixed=list(student), given=given)
    design = with_gaps(rows.assign(G=0, S=0, L=0), ["G", "S"])
    again = pk.fit_network(nx.DiGraph(student.edges), fit.simulate(design, seed=1), given=given)
    found, truth = Cases(again.network), Cases(student)
    for name in "GSL":
        for row in ({"D": 0, "I": 0}, {"D": 1, "I": 0}, {"D": 0, "I": 1}, {"D": 1, "I": 1}):
            expected = truth.belief([row], name, 0)
            assert found.belief([row], name, 0) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("given", [(), "A"])
def test_a_markov_network_comes_back(four_cycle, given):
    design = pd.DataFrame(np.random.default_rng(0).integers(2, size=(40_000, 4)), None, [*"ABCD"])
    fit = pk.fit_network(four_cycle, design, fixed=list(four_cycle.edges), given=given)
    new = fit.simulate(with_gaps(design, ["B", "C"]), seed=1)
    found, truth = Cases(pk.fit_network(four_cycle, new, given=given).network), Cases(four_cycle)
    for name in "BCD":
        for row in ({"A": 0}, {"A": 1}):
            expected = truth.belief([row], name, 0)
            assert found.belief([row], name, 0) == pytest.approx(expected, abs=0.02)


def test_a_hidden_chain_with_a_constant_and_skipped_steps_comes_back():
    tables = {
        ("x", 0): [0.5, 0.5],
        ("x", 1): [0.5, 0.5],
        ("s", 0): [0.7, 0.3],
        ("s", 1): [[[0.9, 0.1], [0.6, 0.4]], [[0.2, 0.8], [0.3, 0.7]]],
        ("y", 0): [[0.95, 0.05], [0.1, 0.9]],
    }
    parents = {("s", 1): [("s", 0), ("x", 1)], ("y", 0): [("s", 0)]}
    model = pk.bayesian_network(tables, parents=parents)
    design = panel([[0] * 6] * 12_000, "y").assign(x=lambda rows: rows["id"] % 2)
    design, options = design.sample(frac=0.8, random_state=0), {"hidden": "s", "given": "x"}
    fit = pk.fit_network(model, design, fixed=["s", "y"], **options, **IN_TIME)
    # A sequence starts at its first row, so the design's skipped first steps do not bias the start.
    new = fit.simulate(design, seed=0)
    assert new.columns.equals(design.columns) and new.index.equals(design.index)
    again = pk.fit_network(model, new, restarts=1, **options, **IN_TIME)
    for node in (("s", 0), *parents):
        assert table(again.network, node) == pytest.approx(np.array(tables[node]), abs=0.025)


COLUMNS = {
    "int8": pd.Series([1, 2], dtype="int8"),
    "float32": pd.Series([1, 2, None], dtype="float32"),
    "Int64": pd.Series([1, 2, None], dtype="Int64"),
    "bool": pd.Series([True, False]),
    "boolean": pd.Series([True, False, None], dtype="boolean"),
    "object": pd.Series(["u", "v", None], dtype=object),
    "blank": pd.Series(["u", "v", ""], dtype=object),
    "string": pd.Series(["u", "v", None], dtype="string"),
    "arrow": pd.Series(["u", "v", None], dtype=pd.ArrowDtype(pa.string())),
    "ordered": pd.Series(pd.Categorical(["u", "v", None], ["v", "w", "u"], ordered=True)),
    "intervals": pd.cut(pd.Series([1, 7, None]), [0, 5, 10]),
    "dates": pd.to_datetime(pd.Series(["2020-01-01", "2021-01-01", None])),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_the_frames_columns_index_types_and_empty_cells_stay(kind):
    column = pd.concat([COLUMNS[kind]] * 30, ignore_index=True)
    frame = pd.DataFrame({"note": "=text", "b": column, "a": np.arange(len(column)) // 7 % 2})
    frame.index = pd.MultiIndex.from_arrays([frame.index % 4, frame.index % 3], names=["p", "q"])
    before = frame.copy()
    new = pk.fit_network(EDGE, frame).simulate(frame, seed=0)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(new.isna(), frame.isna())
    assert new.dtypes.equals(frame.dtypes) and new["note"].equals(frame["note"])
    assert set(new["b"].dropna()) == set(column.dropna()) and not new["b"].equals(frame["b"])
    if kind == "blank":
        assert (new["b"] == "").equals(frame["b"] == "")


@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table], ids=["polars", "arrow"])
@pytest.mark.parametrize("values", [["u", "v", None], [1, 2, None], [True, False, None]])
def test_polars_and_arrow_give_the_same_draws(convert, values):
    columns = {"id": [2**60 + 1, None, 3] * 20, "b": values * 20, "a": [0, 1] * 30}
    plain = pd.DataFrame(columns, dtype=object)
    fit = pk.fit_network(EDGE, convert(columns))
    new, expected = fit.simulate(convert(columns), seed=0), fit.simulate(plain, seed=0)
    assert list(new.columns) == list(columns)
    for name in columns:
        assert new[name].isna().equals(plain[name].isna())
        assert new[name].dropna().tolist() == expected[name].dropna().tolist()


def test_a_state_that_the_column_lacks_is_added():
    fit = pk.fit_network(EDGE, pd.DataFrame({"a": [0, 1], "b": ["u", "v"]}))
    new = fit.simulate(pd.DataFrame({"a": [0] * 40, "b": pd.Categorical(["u"] * 40)}), seed=0)
    assert set(zip(new["a"], new["b"], strict=True)) == {(0, "u"), (1, "v")}


def test_a_row_that_counts_for_several_is_refused_until_it_is_repeated():
    frame = pd.DataFrame({"a": [0, 1], "b": [0, 1], "n": [3000, 1000]})
    fit = pk.fit_network(EDGE, frame, weights="n")
    with pytest.raises(pk.InvalidDataError, match=r"frame\.index\.repeat\(frame\['n'\]\)"):
        fit.simulate(frame)
    new = fit.simulate(frame.loc[frame.index.repeat(frame["n"])].drop(columns="n"), seed=0)
    assert new["a"].mean() == pytest.approx(0.25, abs=0.03) and new["a"].equals(new["b"])


def test_the_dead_stay_dead():
    fit = pk.fit_network(CHAIN, panel(["aad", "aaad", "ad", "aaaa"]), **IN_TIME)
    words = fit.simulate(panel(["aaaaaa"] * 200), seed=0).groupby("id")["s"].sum()
    assert words.str.fullmatch("a+d*").all() and words.nunique() == 6
