"""Frames as people have them."""

import datetime
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from pgmpy.models import DynamicBayesianNetwork
from strategies import randoms

import pgmkit as pk

pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
EDGE, ONE = nx.DiGraph([("a", "b")]), nx.empty_graph("a", nx.DiGraph)
NUMBERS = [2, 9, 10]


def spellings(a, b):
    """Frames of one data set: a holds numbers and b truth values, and either may hold None."""

    def spelt(cells, how):
        return [None if cell is None else how(cell) for cell in cells]

    texts = {"a": spelt(a, str), "b": spelt(b, str)}
    plain = pd.DataFrame({"a": a, "b": b}, dtype=object)
    yield from (
        plain,
        plain.astype({"a": float}),
        plain.astype({"a": "float32"}),
        plain.convert_dtypes(),
    )
    yield plain.astype({"a": "UInt8", "b": "boolean"})
    yield plain.astype({"a": "int16[pyarrow]", "b": "bool[pyarrow]"})
    yield plain.astype("category")
    yield plain.astype({"a": float}).astype({"a": "Sparse[float]"})
    for dtype in (object, "string", "string[pyarrow]"):
        yield pd.DataFrame(texts, dtype=dtype)
    yield pd.DataFrame({"a": spelt(a, lambda n: f"{n}.0"), "b": texts["b"]}).fillna("")
    for columns in ({"a": a, "b": b}, texts):
        yield from (pl.DataFrame(columns), pa.table(columns), pa.record_batch(columns))
    yield pl.DataFrame({"a": spelt(a, float), "b": b}).with_columns(pl.col("a").fill_null(np.nan))
    yield pl.DataFrame(texts).cast(pl.Categorical)
    yield pl.DataFrame(texts).cast({"a": pl.Enum(["2", "9", "10"])})
    yield pa.table({name: pa.array(own).dictionary_encode() for name, own in texts.items()})


@settings(max_examples=10)
@given(randoms)
def test_one_data_set_in_every_form(rng):
    rows = [(number, truth) for number in NUMBERS for truth in (False, True)]
    rows += [(rows[i][0], None) for i in rng.integers(6, size=4)] + [(None, True)]
    rows += [rows[i] for i in rng.integers(len(rows), size=20)]
    a, b = map(list, zip(*(rows[i] for i in rng.permutation(len(rows))), strict=True))
    counts = [[rows.count((number, truth)) for truth in (False, True)] for number in NUMBERS]
    joint = rng.dirichlet(np.ones(6)).reshape(3, 2)
    logs = [
        np.log(
            joint[
                slice(None) if x is None else NUMBERS.index(x), slice(None) if y is None else int(y)
            ].sum()
        )
        for x, y in zip(a, b, strict=True)
    ]
    names = [{"a": NUMBERS, "b": [False, True]}, {"a": ["2", "9", "10"], "b": ["False", "True"]}]
    engines = [
        pk.CliqueTreeInference(pk.markov_network([(["a", "b"], joint)], states=s)) for s in names
    ]
    for frame in spellings(a, b):
        for states in (None, *names):
            posterior = pk.network_posterior(EDGE, frame, states=states, drop_incomplete=True)
            assert posterior.counts["b"].tolist() == counts
        for engine in engines:
            assert engine.log_likelihood(frame).tolist() == pytest.approx(logs)


def test_fit_save_load_and_score_the_same_frame(tmp_path):
    frame = pd.DataFrame({"a": pd.cut([1, 7, 50, 7], [0, 5, 10, 100]), "b": [1, 2, np.nan, 2]})
    fit = pk.fit_network(EDGE, frame, prior=1)
    with warnings.catch_warnings(action="ignore"):
        pk.save(fit.network, tmp_path / "fit.bif")
    logs = pk.CliqueTreeInference(pk.load(tmp_path / "fit.bif")).log_likelihood(frame)
    assert logs.sum() == pytest.approx(fit.log_likelihood)


@pytest.mark.parametrize(
    "ordered",
    [
        [pd.Interval(0, 5), pd.Interval(5, 10), pd.Interval(10, 100)],
        ["(0, 5]", "(5, 10]", "(10, 100]"],
        ["-1", "2", "10"],
        [datetime.date(2020, 2, 1), datetime.date(2020, 10, 1), datetime.date(2021, 1, 1)],
        [pd.Timedelta(days=2), pd.Timedelta(days=10)],
    ],
)
def test_undeclared_states_are_in_their_natural_order(ordered):
    frame = pd.DataFrame({"a": ordered[::-1]}, dtype=object)
    assert pk.network_posterior(ONE, frame).states["a"] == tuple(ordered)


def test_an_arrow_dictionary_declares_nothing_unless_it_is_ordered():
    sliced = pa.array(["", "z", "x", "x", "y"]).dictionary_encode()[2:]
    for frame in (
        pa.table({"a": sliced}),
        pd.DataFrame({"a": pd.arrays.ArrowExtensionArray(sliced)}),
    ):
        posterior = pk.network_posterior(ONE, frame)
        assert (posterior.states["a"], posterior.counts["a"].tolist()) == (("x", "y"), [2, 1])
    ordered = pa.table(pd.DataFrame({"a": pd.Categorical(["hi"], ["lo", "hi"], ordered=True)}))
    assert pk.network_posterior(ONE, ordered).states["a"] == ("lo", "hi")


def test_float32_cells_are_the_states_that_they_print_as():
    engine = pk.CliqueTreeInference(
        pk.bayesian_network({"a": [0.2, 0.8]}, states={"a": [0.1, 0.3]})
    )
    assert np.exp(
        engine.log_likelihood(pd.DataFrame({"a": np.float32([0.3])}))[0]
    ) == pytest.approx(0.8)


@pytest.mark.parametrize("call", [pk.network_posterior, pk.fit_network])
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": ["yes", "Yes", "no"]}, "case or spaces"),
        ({"a": ["yes", "yes "]}, "case or spaces"),
        ({"a": ["y", "?"]}, "empty cell"),
        ({"a": np.linspace(0, 1, 500)}, r"pd\.cut"),
        ({"a": [0, 1], "_weight": [1, 5]}, "weights='_weight'"),
    ],
)
def test_data_that_are_probably_not_what_was_meant(call, columns, message):
    frame = pd.DataFrame(columns)
    with pytest.warns(pk.PgmkitWarning, match=message):
        call(ONE, frame)
    call(ONE, frame, states={"a": list(frame["a"].unique())}, weights=np.ones(len(frame)))


def test_dropping_rows_says_which_values_vanish(data):
    frame = pd.read_csv(data / "tables" / "soybean.csv")
    label = frame.columns[-1]
    with pytest.warns(pk.PgmkitWarning, match=r"herbicide-injury.*marginalize=True"):
        posterior = pk.network_posterior(
            nx.DiGraph((label, c) for c in frame.columns[:-1]), frame, drop_incomplete=True
        )
    assert len(posterior.states[label]) == 15


def test_later_slices_of_a_dynamic_network_are_pointed_out():
    network = DynamicBayesianNetwork([(("x", 0), ("x", 1))])
    frame = pd.DataFrame([[0, 1, 1]], columns=[("x", 0), ("x", 1), ("x", 2)])
    with pytest.warns(pk.PgmkitWarning, match=r"\('x', 2\) are ignored"):
        pk.network_posterior(network, frame)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pl.DataFrame({"a": [0]}).lazy(), "collect"),
        ({"a": [0]}, "not this dict"),
        (pl.DataFrame({"a": [[0]]}), "cannot hold"),
    ],
)
def test_what_is_not_a_frame_of_states(frame, message):
    with pytest.raises(pk.InvalidDataError, match=message):
        pk.network_posterior(ONE, frame)
