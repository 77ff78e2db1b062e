"""Objects of pandas, xarray and pgmpy that mean more than their bare arrays or edges."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pgmpy.base import ADMG, MAG
from pgmpy.base._base import _CoreGraph
from pgmpy.factors.discrete import DiscreteFactor
from pgmpy.models import FactorGraph

import pgmkit as pk

ROWS = pd.DataFrame({"yes": [0.8, 0.1], "no": [0.2, 0.9]}, index=["wet", "dry"])
STATES = {"sky": ["dry", "wet"], "late": ["no", "yes"]}


def commute(table, states=STATES):
    tables = {"sky": pd.Series({"wet": 0.3, "dry": 0.7}), "late": table}
    return pk.bayesian_network(tables, parents={"late": ["sky"]}, states=states)


@pytest.mark.parametrize("states", [STATES, None])
@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        ROWS[::-1],
        ROWS.rename_axis(index="sky", columns="late").T,
        xr.DataArray(ROWS.T, dims=["late", "sky"]),
    ],
    ids=["frame", "reversed", "named axes", "xarray"],
)
def test_labelled_tables_are_matched_by_name(table, states):
    potentials = [(["sky"], pd.Series({"dry": 7, "wet": 3})), (["sky", "late"], table)]
    for model in (commute(table, states), pk.markov_network(potentials, states=states)):
        answer = pk.CliqueTreeInference(model).query(["late"])
        assert answer.get_value(late="yes") == pytest.approx(0.3 * 0.8 + 0.7 * 0.1)


def test_value_counts_give_the_default_states():
    shares = pd.Series([1, 1, 1, 0]).value_counts(normalize=True)
    (cpd,) = pk.bayesian_network({"x": shares}).cpds
    assert (cpd.state_names["x"], cpd.values.tolist()) == ([0, 1], [0.25, 0.75])


def test_default_labels_go_by_position_and_wrong_ones_are_refused():
    plain = commute(pd.DataFrame([[0.9, 0.1], [0.2, 0.8]]))
    assert plain.get_cpds("late").get_value(late="yes", sky="wet") == 0.8
    with pytest.raises(pk.InvalidModelError, match="'late' as 'y', 'no', but they are 'no', 'yes'"):
        commute(ROWS.rename(columns={"yes": "y"}))


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_a_labelled_likelihood(kind):
    engine = pk.CliqueTreeInference(commute(ROWS))
    answer = engine.marginals(virtual_evidence={"sky": kind({"wet": 7, "dry": 1})})
    assert answer["sky"] == pytest.approx([0.25, 0.75])


def test_a_frame_is_not_evidence():
    with pytest.raises(pk.InvalidDataError, match="predict_proba"):
        pk.CliqueTreeInference(commute(ROWS)).marginals(pd.DataFrame({"sky": ["dry", "wet"]}))


@pytest.mark.parametrize("variables", [["flag", "count"], ["count", "flag"]])
def test_columns_of_booleans_beside_numbers_are_found(variables):
    tables = {"flag": [0.1, 0.9], "count": [0.6, 0.4], "seen": [1.0]}
    engine = pk.CliqueTreeInference(pk.bayesian_network(tables, states={"flag": [False, True]}))
    row = engine.predict_proba(pd.DataFrame({"seen": [0]}), variables).iloc[0]
    assert (row["flag", True], row["count", 1]) == pytest.approx((0.9, 0.4))


def test_names_that_read_csv_rewrites_are_pointed_out():
    states = {"flow": ["None", "Some"], "sick": ["FALSE", "TRUE"]}
    model = pk.bayesian_network({"flow": [0.5, 0.5], "sick": [0.5, 0.5]}, states=states)
    engine, text = pk.CliqueTreeInference(model), "flow,sick\nNone,TRUE\nSome,FALSE\n"
    frame = pd.read_csv(io.StringIO(text))
    with pytest.warns(UserWarning, match="'flow'.*'None'.*keep_default_na=False"):
        engine.predict_proba(frame[["flow"]], ["sick"])
    with pytest.warns(UserWarning, match="keep_default_na=False"):
        pk.network_posterior(model, frame.assign(sick="TRUE"), drop_incomplete=True)
    assert engine.predict_proba(frame[["sick"]], ["sick"])["sick", "TRUE"].tolist() == [1, 0]
    with pytest.raises(pk.UnknownStateError, match="dtype=str"):
        engine.predict_proba(pd.DataFrame({"sick": [1.5]}), ["flow"])
    as_written = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    assert pk.network_posterior(model, as_written).counts["flow"].tolist() == [1, 1]


def test_a_state_that_is_none_survives_sampling():
    model = pk.bayesian_network({"x": [0.5, 0.5]}, states={"x": [None, "a"]})
    assert set(pk.CliqueTreeInference(model).sample(50, seed=0)["x"]) == {None, "a"}


@pytest.mark.parametrize(
    "graph",
    [
        MAG([("a", "c", "-", ">"), ("b", "c", "-", ">")]),
        ADMG([("a", "c")], [("b", "c")]),
        *(_CoreGraph([("a", "c", "->"), ("b", "c", kind)]) for kind in ("<>", "o>", "--")),
    ],
    ids=["MAG", "ADMG", "bidirected", "circle", "undirected"],
)
def test_mixed_graphs_are_refused(graph):
    with pytest.raises(pk.InvalidModelError, match="neither a DAG nor"):
        pk.is_separated(graph, "a", "b")


def test_a_network_whose_arrows_are_marks_on_undirected_edges(student):
    class DAG(_CoreGraph):
        """As it is proposed for pgmpy: on the base class of the mixed graphs."""

    marked = DAG([("G", "D", "<-"), ("I", "G", "->"), ("I", "S", "->"), ("G", "L", "->")])
    assert pk.is_separated(marked, "D", "I")
    assert pk.active_trail(marked, "D", "S", given="L") == ("D", "G", "I", "S")
    rows = pk.CliqueTreeInference(student).sample(200, seed=0)
    expected = pk.fit_network(nx.DiGraph(student.edges), rows).log_likelihood
    assert pk.fit_network(marked, rows).log_likelihood == pytest.approx(expected)
    marked.cpds = student.cpds
    found = pk.CliqueTreeInference(marked).marginals({"I": 1, "D": 0})
    assert found["L"] == pytest.approx([0.1418, 0.8582])


def test_a_directed_graph_on_the_base_class_of_the_mixed_ones():
    base = type("_CoreGraph", (nx.DiGraph,), {})
    collider = type("DAG", (base,), {})(["ac", "bc"])
    assert pk.is_separated(collider, "a", "b")
    assert pk.active_trail(collider, "a", "b", given="c") == ("a", "c", "b")


def test_an_edge_attribute_that_is_named_like_a_node_is_no_mark():
    graph = nx.Graph([("height", "weight", {"weight": 2.0})])
    assert not pk.is_separated(graph, "height", "weight")


def test_the_factor_graph_that_pgmpy_converts_to(four_cycle):
    engine = pk.CliqueTreeInference(four_cycle.to_factor_graph())
    assert np.exp(engine.log_partition()) == pytest.approx(7_201_840)


def test_a_factor_node_whose_factor_was_not_added():
    first, second = (DiscreteFactor(["a", "b"], [2, 2], [1, 2, 3, n]) for n in (4, 5))
    graph = FactorGraph([(node, factor) for factor in (first, second) for node in "ab"])
    with pytest.raises(pk.InvalidModelError, match="add_factors"):
        pk.clique_tree(graph)
    graph.add_factors(first)
    with pytest.raises(pk.InvalidModelError, match="add_factors"):
        pk.CliqueTreeInference(graph)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: pk.markov_network(None), "must list"),
        (lambda model: pk.markov_network([([["a"]], [1, 1])]), "hashable"),
        (lambda model: pk.bayesian_network({None: [1]}), "None cannot be a node"),
        (lambda model: pk.is_separated(model, np.array("D"), "I"), "Unknown variable"),
        (lambda model: pk.CliqueTreeInference(model).marginals({"D": np.array(7)}), "not a state"),
    ],
)
def test_what_cannot_be_a_name(student, call, message):
    with pytest.raises(pk.PgmkitError, match=message):
        call(student)
