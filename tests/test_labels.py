"""Labels are names: one rule for tables, likelihoods, evidence and frames."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from oracles import Joint
from strategies import models, randoms, shuffled

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")


def engine_on(*states):
    uniform = np.ones(len(states)) / len(states)
    return pk.CliqueTreeInference(pk.bayesian_network({"x": uniform}, states={"x": states}))


@pytest.mark.parametrize(
    "wrap", [dict, lambda own: pd.Series([*own.values()], pd.Index([*own], dtype=object))]
)
@pytest.mark.parametrize(
    ("states", "labels"),
    [
        (["True", "False"], [False, True]),
        (["TRUE", "FALSE"], [np.False_, np.True_]),
        (["1", "0"], [0, 1]),
        ([2, 1], ["1", "2.0"]),
        (["(5, 10]", "(0, 5]"], [pd.Interval(0.0, 5.0), pd.Interval(5.0, 10.0)]),
    ],
)
def test_a_label_is_the_state_spelt_like_it(states, labels, wrap):
    table = wrap(dict(zip(labels, [0.1, 0.9], strict=True)))
    assert engine_on(*states).marginals(None, {"x": table})["x"] == pytest.approx([0.9, 0.1])
    built = pk.bayesian_network({"x": table}, states={"x": states})
    assert built.get_cpds("x").values.tolist() == [0.9, 0.1]
    assert engine_on(*states).marginals({"x": labels[0]})["x"].tolist() == [0, 1]
    scored = engine_on(*states).predict_proba(pd.DataFrame({"x": labels}), "x")
    assert scored.to_numpy().tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("states", "value"),
    [
        (["1", "1.0"], 1),
        (["1", "2"], "01"),
        (["1.1", "2"], "1.10"),
        (["0", "1"], True),
        (["True", "False"], 1),
        (["Yes", "No"], "yes"),
    ],
)
def test_what_is_not_plainly_a_state_is_refused(states, value):
    with pytest.raises(pk.UnknownStateError):
        engine_on(*states).marginals({"x": value})


@pytest.mark.parametrize(
    ("states", "table", "message"),
    [
        ([1, 2], {0: 0.1, 1: 0.9}, "0 is not a state"),
        (
            ["1", "2"],
            pd.Series([0.1, 0.9], [0, 1]).set_axis(pd.Index(np.array([0, 1]))),
            "0 is not a state",
        ),
        (["yes", "no"], {False: 0.1, True: 0.9}, "False is not a state"),
        ([1, 2], {1: 0.1, "1": 0.9}, "more than once"),
    ],
)
def test_labels_are_never_positions(states, table, message):
    with pytest.raises(pk.InvalidModelError, match=message):
        engine_on(*states).marginals(None, {"x": table})
    with pytest.raises(pk.InvalidModelError, match=message):
        pk.bayesian_network({"x": table}, states={"x": states})


@pytest.mark.parametrize("table", [[0.1, 0.9], pd.Series([0.1, 0.9]), xr.DataArray([0.1, 0.9])])
def test_a_table_without_labels_goes_by_position(table):
    assert engine_on(1, 2).marginals(None, {"x": table})["x"] == pytest.approx([0.1, 0.9])


@pytest.mark.parametrize("states", [[1, 0], ["1", "0"], [True, False]])
def test_default_labels_that_could_be_names_are_refused(states):
    def first(table):
        return engine_on(*states).marginals(None, {"x": table})["x"][0]

    with pytest.raises(pk.InvalidModelError, match=r"by name, pass a dict; .* a plain array"):
        first(pd.Series([0.1, 0.9]))
    assert [first({0: 0.1, 1: 0.9}), first(np.array([0.1, 0.9]))] == pytest.approx([0.9, 0.1])


def test_keys_that_can_only_be_positions_are_read_so_with_a_warning():
    with pytest.warns(pk.PgmkitWarning, match="positions") as caught:
        found = engine_on("lo", "hi").marginals(None, {"x": {0: 0.1, 1: 0.9}})
    assert found["x"] == pytest.approx([0.1, 0.9])
    assert caught[0].filename == __file__


def test_tables_from_groupby_and_crosstab_go_by_their_names():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            node: rng.choice(list(own), 200)
            for node, own in zip("abc", ["pq", "rs", "tuv"], strict=True)
        }
    )
    frame = frame[(frame["a"] != "p") | (frame["c"] != "t")]
    expected = pd.crosstab([frame["a"], frame["b"]], frame["c"], normalize="index")
    states = {"a": ["p", "q"], "b": ["r", "s"], "c": ["t", "u", "v"]}
    series = frame.groupby(["b", "a"])["c"].value_counts(normalize=True)
    for table in (series, series.reorder_levels(["c", "a", "b"]), expected, expected.T):
        tables = {"a": [0.5, 0.5], "b": [0.5, 0.5], "c": table}
        model = pk.bayesian_network(tables, parents={"c": ["a", "b"]}, states=states)
        np.testing.assert_allclose(model.get_cpds("c").get_values().T, expected)
    with pytest.raises(pk.InvalidModelError, match="0 entries for"):
        pk.markov_network([(["a", "b", "c"], series)])


def test_one_named_axis_is_enough_to_turn_a_table():
    table = pd.DataFrame([[0.9, 0.2], [0.1, 0.8]]).rename_axis(columns="a")
    model = pk.bayesian_network({"a": [0.5, 0.5], "b": table}, parents={"b": ["a"]})
    assert model.get_cpds("b").values.tolist() == [[0.9, 0.2], [0.1, 0.8]]


def test_polars_tables():
    polars = pytest.importorskip("polars")
    tables = {
        "a": polars.Series([0.25, 0.75]),
        "b": polars.DataFrame({"y": [0.1, 0.4], "x": [0.9, 0.6]}),
    }
    model = pk.bayesian_network(tables, parents={"b": ["a"]}, states={"b": ["x", "y"]})
    assert pk.CliqueTreeInference(model).marginals()["b"] == pytest.approx([0.675, 0.325])


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT, ""])
def test_an_empty_cell_of_evidence_is_unobserved(student, gap):
    row = pd.Series({"G": 1.0, "D": gap}, dtype=object)
    assert pk.CliqueTreeInference(student).query("I", row).values == pytest.approx(
        [0.8252, 0.1748], abs=1e-4
    )


def test_a_state_named_like_an_empty_cell():
    assert engine_on(None, "a").marginals({"x": None})["x"].tolist() == [1, 0]
    with pytest.warns(pk.PgmkitWarning, match="unobserved"):
        assert engine_on("None", "a").marginals({"x": None})["x"].tolist() == [0.5, 0.5]


def test_a_likelihood_passed_as_evidence_is_pointed_out():
    with pytest.warns(pk.PgmkitWarning, match="virtual_evidence"):
        engine_on(0, 1).marginals({"x": [0.0, 1.0]})
    for likelihood in ([0.4, 0.6], np.array([0.4, 0.6]), {0: 0.4, 1: 0.6}):
        with pytest.raises(pk.UnknownStateError, match="virtual_evidence"):
            engine_on(0, 1).marginals({"x": likelihood})
    assert engine_on(0, 1).marginals({"x": {0, 1}})["x"].tolist() == [0.5, 0.5]


def test_impossible_evidence_names_only_what_clashes():
    tables = {node: [0.5, 0.5] for node in range(60)} | {"copy": np.eye(2)}
    engine = pk.CliqueTreeInference(pk.bayesian_network(tables, parents={"copy": [41]}))
    with pytest.raises(pk.ImpossibleEvidenceError, match=r"zero: 41=0, 'copy'=1\. The other 59"):
        engine.marginals(dict.fromkeys(range(60), 0) | {"copy": 1})


@given(models(most=6, zeros=(0.4,), cards=(2, 3)), randoms)
def test_no_finding_that_is_named_could_be_left_out(model, rng):
    joint = Joint(model)
    evidence = {node: shuffled(rng, states)[0] for node, states in joint.states.items()}
    if joint.mass(evidence) or not joint.mass():
        return
    with pytest.raises(pk.ImpossibleEvidenceError) as caught:
        pk.CliqueTreeInference(model).marginals(evidence)
    named = {n: s for n, s in evidence.items() if f" {n!r}={s!r}" in str(caught.value)}
    assert not joint.mass(named)
    assert all(joint.mass({n: s for n, s in named.items() if n != out}) for out in named)


def test_things_mistaken_for_a_model_say_what_to_call():
    agrum = pytest.importorskip("pyagrum")
    for source, advice in [(agrum.fastBN("a->b"), "saveBIF"), ("model.bif", r"pk\.load")]:
        for call in (pk.CliqueTreeInference, pk.cpdag):
            with pytest.raises(pk.InvalidModelError, match=advice):
                call(source)


def cpd_of_b(table):
    states = {"a": ["x", "y"], "b": ["u", "v"]}
    model = pk.bayesian_network({"a": [0.5, 0.5], "b": table}, parents={"b": ["a"]}, states=states)
    return model.get_cpds("b").values.T.tolist()


def test_labels_count_wherever_they_are():
    pa = pytest.importorskip("pyarrow")
    x, y = {"u": 0.7, "v": 0.3}, {"v": 0.9, "u": 0.1}
    rows = pd.DataFrame({"a": ["x"] * 10 + ["y"] * 10, "b": ["u"] * 7 + ["v"] * 12 + ["u"]})
    for table in [
        pa.table({"v": [0.3, 0.9], "u": [0.7, 0.1]}),
        {"y": y, "x": x},
        {"y": pd.Series(y), "x": pd.Series(x)},
        [pd.Series(x), pd.Series(y)],
        rows.groupby("a")["b"].value_counts(normalize=True).to_frame(),
    ]:
        assert cpd_of_b(table) == [[0.7, 0.3], [0.1, 0.9]]
    with pytest.raises(pk.InvalidModelError, match="one part labelled"):
        cpd_of_b([x, {"u": 0.1, "w": 0.9}])
    with pytest.raises(pk.InvalidModelError, match="label them all"):
        cpd_of_b([[0.7, 0.3], pd.Series(y)])


def test_parts_with_their_axes_in_different_orders_are_refused():
    def values(parts):
        return pk.markov_network([(["a", "b", "c"], parts)]).factors[0].values.tolist()

    states = ["no", "yes"]
    part = pd.DataFrame([[1, 2], [3, 4]], states, states).rename_axis(index="b", columns="c")
    with pytest.raises(pk.InvalidModelError, match="different orders"):
        values([part, part.T])
    assert values([part, part[::-1]]) == [[[1, 2], [3, 4]]] * 2


def test_an_index_with_a_name_is_not_untouched():
    likelihood = pd.DataFrame({"x": [0, 1], "p": [0.1, 0.9]}).set_index("x")["p"]
    with pytest.raises(pk.UnknownStateError):
        engine_on(1, 2).marginals(virtual_evidence={"x": likelihood})


def test_labels_keep_their_kind():
    shares = pd.DataFrame({"a": ["x", "x", "y"]}).value_counts(normalize=True)
    assert pk.bayesian_network({"a": shares}).states == {"a": ["x", "y"]}
    days = pd.date_range("2020-01-01", periods=2).as_unit("ns")
    assert pk.bayesian_network({"a": xr.DataArray([0.5, 0.5], {"a": days})}).states["a"] == list(
        days
    )


def test_a_stranger_among_axes_that_are_out_of_order_is_refused():
    def values(table):
        return pk.markov_network([(["a", "b"], table)]).factors[0].values.tolist()

    table = xr.DataArray([[1, 2], [3, 4]], dims=["c", "a"])
    with pytest.raises(pk.InvalidModelError, match=r"named 'c'.*rename it.*plain array"):
        values(table)
    assert values(table.rename(c="b")) == [[1, 3], [2, 4]]
    assert values(table.to_numpy()) == [[1, 2], [3, 4]]


def test_evidence_as_numpy_has_it():
    engine = engine_on(0, 1)
    assert engine.marginals({"x": np.array(1)})["x"].tolist() == [0, 1]
    assert engine.marginals({"x": np.datetime64("NaT", "ns")})["x"].tolist() == [0.5, 0.5]
    with pytest.warns(pk.PgmkitWarning, match="virtual_evidence"):
        engine.marginals({"x": np.array([False, True])})


def test_columns_of_unusual_types():
    pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    bins = pd.DataFrame({"x": pd.cut([1, 7], [0, 5, 10])})
    with_null = pa.DictionaryArray.from_arrays([0, 1], ["(0, 5]", None], ordered=True)
    for frame, expected in [
        (pa.Table.from_pandas(bins), [0.5, 0.5]),
        (pl.DataFrame([pl.Series("x", bins["x"].tolist(), pl.Object)]), [0.5, 0.5]),
        (pa.table({"x": with_null}), [0.5, 1]),
    ]:
        logs = engine_on("(0, 5]", "(5, 10]").log_likelihood(frame)
        assert np.exp(logs).tolist() == pytest.approx(expected)
