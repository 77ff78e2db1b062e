"""Frames as people have them."""

import datetime
import io
import warnings

import narwhals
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
    yield pa.table(pl.DataFrame(texts).cast(pl.Categorical))  # a dictionary of string views
    yield from map(narwhals.from_native, (plain.astype("category"), pl.DataFrame(texts)))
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
        ({"a": ["1", "1.0", "2"]}, "number is written"),
        ({"a": ["1", "2", "#NULL!"]}, "'#NULL!', which usually marks"),
        ({"a": ["x", "#DIV/0!"]}, "empty cell"),
        ({"a": [1, 2, 3, 4, 5, -99]}, "state -99, which usually marks"),
        ({"a": [1.0, 2.0, 999.0]}, "state 999.0, which usually marks"),
        ({"a": ["-9", "0", "1", "99"]}, r"\['-9', '99'\]"),
        ({"a": ["1", "2", "a", "1"]}, "header is there twice"),
        ({"a": ["How old are you?", *"121212"]}, "second line"),
        ({"a": [f"{n / 7:.2f}" for n in range(71)] * 3}, r"pd\.cut"),
        ({"a": np.linspace(0, 1, 500)}, r"pd\.cut"),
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


def test_pgmpys_column_of_weights_must_be_used_or_dropped():
    frame, graph = pd.DataFrame({"a": [0, 1], "_weight": [1, 5]}), nx.empty_graph("a", nx.DiGraph)
    with pytest.raises(pk.InvalidDataError, match="weights='_weight'"):
        pk.network_posterior(graph, frame)
    assert pk.network_posterior(graph, frame, weights="_weight").rows == 6
    assert pk.network_posterior(graph, frame.drop(columns="_weight")).rows == 2


def test_later_slices_of_a_dynamic_network_are_pointed_out():
    network = DynamicBayesianNetwork([(("x", 0), ("x", 1))])
    frame = pd.DataFrame([[0, 1, 1]], columns=[("x", 0), ("x", 1), ("x", 2)])
    with pytest.raises(pk.InvalidDataError, match=r"\('x', 2\) would be lost"):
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


@pytest.mark.parametrize(
    "values",
    [range(-9, 2), [-1, 1], [0, 50, 99], [8, 9], ["a", "b"], ["5+", "1", "2"], ["no", "not sure"]],
)
def test_ordinary_values_are_not_suspect(values):
    assert len(pk.network_posterior(ONE, pd.DataFrame({"a": [*values] * 3})).states["a"]) > 1


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("a,b\nYour sex,Do you smoke?\n" + "f,y\nm,n\n" * 3, {"skiprows": [1]}),
        ("a,b\n" + "1,-99\n2,-98\n" * 3 + "-99,-99\n", {"na_values": {"a": [-99]}}),
    ],
)
def test_the_advice_on_suspect_data_works(text, advice):
    with pytest.warns(pk.PgmkitWarning) as caught:
        pk.fit_network(EDGE, pd.read_csv(io.StringIO(text)))
    ((option, value),) = advice.items()
    assert f"{option}={value}" in str(caught[0].message)
    frame = pd.read_csv(io.StringIO(text), **advice)
    posterior = pk.network_posterior(EDGE, frame, drop_incomplete=True)
    assert posterior.counts["a"].tolist() == [3, 3]


@pytest.mark.parametrize("dtype", [pl.Duration("ns"), pl.Datetime("ns"), pl.Datetime("ns", "CET")])
def test_nanoseconds_are_kept(dtype):
    frame = pl.DataFrame({"a": [1000, 1000, 2000, 3500, 3600, None]}).cast(dtype)
    for form in (frame, frame.to_arrow()):
        posterior = pk.network_posterior(ONE, form, drop_incomplete=True)
        assert posterior.counts["a"].tolist() == [2, 1, 1, 1]


def test_times_of_day_that_python_would_round_are_refused():
    frame = pl.DataFrame({"a": [1000, 2000, 2500]}).cast(pl.Time)
    for form in (frame, frame.to_arrow()):
        with pytest.raises(pk.InvalidDataError, match="Cast it to integers"):
            pk.fit_network(ONE, form)
    assert pk.network_posterior(ONE, frame.cast(pl.Int64)).counts["a"].tolist() == [1, 1, 1]


def test_a_duckdb_relation_is_read():
    relation = pytest.importorskip("duckdb").sql("select unnest([1, 1, 2]) as a")
    assert pk.network_posterior(ONE, relation).counts["a"].tolist() == [2, 1]


def test_dask_partitions_pool_their_categories():
    dd = pytest.importorskip("dask.dataframe")
    parts = [["lo", "mid", "hi"], ["lo", "mid"]]
    frames = [pd.DataFrame({"a": pd.Categorical(["lo", "mid"], own)}) for own in parts]
    for order in (frames, frames[::-1]):
        frame = dd.from_map(lambda part: part, order, enforce_metadata=False)
        for form in (frame, frame.compute()):
            posterior = pk.network_posterior(ONE, form)
            assert posterior.states["a"] == ("lo", "mid", "hi")
            assert posterior.counts["a"].tolist() == [2, 2, 0]


def binned(states):
    return pk.CliqueTreeInference(pk.bayesian_network({"a": [0.2, 0.3, 0.5]}, states={"a": states}))


@pytest.mark.parametrize("closed", ["left", "right"])
@settings(max_examples=10)
@given(randoms)
def test_numbers_fall_in_the_intervals_that_pandas_finds(closed, rng):
    bins = pd.IntervalIndex.from_breaks(np.sort(rng.choice(9, 4, replace=False)) / 2, closed)
    numbers = np.append(rng.integers(-1, 18, 30) / 4, np.nan)
    codes = bins.get_indexer(numbers)
    wanted = np.where(codes[:, None] < 0, np.nan, np.eye(3)[codes])
    wanted[-1] = 0.2, 0.3, 0.5
    for states in (list(bins), list(map(str, bins))):
        for cells in (numbers, pd.array(numbers, "Float64").astype("string")):
            found = binned(states).predict_proba(pd.DataFrame({"a": cells}), "a", errors="coerce")
            np.testing.assert_allclose(found, wanted)


@pytest.mark.parametrize("suffix", ["bif", "net", "xdsl", "xmlbif"])
def test_a_saved_model_takes_raw_measurements(tmp_path, suffix):
    raw = pd.DataFrame({"a": [1, 3.2, 5, 7, 50], "b": list("xxyyy")})
    fit = pk.fit_network(EDGE, raw.assign(a=pd.cut(raw["a"], [-np.inf, 5, 10, 100])), prior=1)
    with warnings.catch_warnings(action="ignore"):
        pk.save(fit.network, tmp_path / f"fit.{suffix}")
    for network in (fit.network, pk.load(tmp_path / f"fit.{suffix}")):
        engine = pk.CliqueTreeInference(network)
        assert engine.log_likelihood(raw).sum() == pytest.approx(fit.log_likelihood)
        assert engine.marginals({"a": 3.2})["b"] == pytest.approx([0.6, 0.4])
        assert pk.fit_network(network, raw, prior=1).bic == pytest.approx(fit.bic)
        with pytest.raises(pk.UnknownStateError, match=r"101 .* one of its intervals.*-inf"):
            engine.marginals({"a": 101})
        with pytest.raises(pk.UnknownStateError, match=r"Row 4, column 'a': 500"):
            engine.log_likelihood(raw.assign(a=10 * raw["a"]))


def test_a_number_that_is_a_state_or_in_two_intervals():
    engine = binned(["0", "[0,5]", "[5,Inf)"])
    assert engine.marginals({"a": 0})["a"].tolist() == [1, 0, 0]
    assert engine.marginals({"a": 10})["a"].tolist() == [0, 0, 1]
    for value in (5, True):
        with pytest.raises(pk.UnknownStateError):
            engine.marginals({"a": value})


def test_dropping_a_measurement_loses_no_state_that_another_keeps():
    frame = pd.DataFrame({"a": [1.5, 2.5], "b": [0, None]})
    posterior = pk.network_posterior(EDGE, frame, states={"a": ["(0, 5]"]}, drop_incomplete=True)
    assert posterior.counts["a"].tolist() == [1]


def test_summaries_show_no_noise_of_floating_point():
    bins = pd.cut([26.278, 30, 40], [26.278, 30, 50], include_lowest=True)
    frame = pd.DataFrame({"a": bins, "b": [1, np.nan, 2]})
    summary = pk.network_posterior(EDGE, frame, drop_incomplete=True).summary()
    assert "26.276999" in str(bins[0]) and "P(b=1 | a=(26.277, 30])" in summary.index
    close = pd.DataFrame({"a": [0.3, 0.1 + 0.2]})
    assert pk.network_posterior(ONE, close).summary().index.is_unique


def test_pictures_and_marginals_show_no_noise_of_floating_point():
    states = [1.0, pd.Interval(26.276999999999997, 30), "2.0"]
    engine, shown = binned(states), ["1", "(26.277, 30]", "2.0"]
    assert repr(engine.marginals()) == "a: {}=0.2, {}=0.3, {}=0.5".format(*shown)
    assert set(shown) <= {text.get_text() for text in pk.plot_marginals(engine).texts}
