"""pgmpy's DynamicBayesianNetwork: read as a two-slice model, built from one, saved and loaded."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DynamicBayesianNetwork

import pgmkit as pk
from pgmkit.adapters.from_pgmpy import read_graph, read_model
from pgmkit.adapters.to_pgmpy import build_dynamic_network

FIRST, MOVES = [0.3, 0.7], [[0.9, 0.1], [0.4, 0.6]]
SEEN = [[0.5, 0.25, 0.25], [0.1, 0.2, 0.7]]
EDGES = {(("h", 0), ("h", 1)), (("h", 0), ("y", 0)), (("h", 1), ("y", 1))}


def hidden_chain(h="h", y="y", slices_of_y=(0, 1), slices_of_h=(0, 1)):
    def cpd(rows, node, *parents):
        states = {n: ["lo", "hi"] if n[0] == h else ["a", "b", "c"] for n in (node, *parents)}
        table = np.atleast_2d(rows).T
        return TabularCPD(node, len(table), table, list(parents), [2] * len(parents), states)

    network = DynamicBayesianNetwork([((h, 0), (y, 0)), ((h, 0), (h, 1))])
    of_h = [cpd(FIRST, (h, 0)), cpd(MOVES, (h, 1), (h, 0))]
    network.add_cpds(*(of_h[s] for s in slices_of_h))
    network.add_cpds(*(cpd(SEEN, (y, s), (h, s)) for s in slices_of_y))
    return network


def contents(network):
    return {
        cpd.variable: (cpd.variables, cpd.state_names, cpd.values.tolist()) for cpd in network.cpds
    }


def test_the_graph_is_on_tuples():
    graph = read_graph(hidden_chain())
    assert repr(graph.nodes) == "[('h', 0), ('h', 1), ('y', 0), ('y', 1)]"
    assert {tuple(graph.labels(edge)) for edge in graph.edges()} == EDGES
    assert pk.active_trail(hidden_chain(), ("y", 0), ("h", 1)) == (("y", 0), ("h", 0), ("h", 1))
    assert pk.is_separated(hidden_chain(), ("y", 0), ("y", 1), given=("h", 1))


@pytest.mark.parametrize("slices", [(0, 1), (0,), (1,)])
def test_a_missing_copy_has_the_table_of_the_other(slices):
    network = hidden_chain(slices_of_y=slices)
    assert {type(node) for node in read_model(network).nodes} == {tuple}
    marginals = pk.CliqueTreeInference(network).marginals()
    assert marginals["y", 0] == pytest.approx(np.dot(FIRST, SEEN))
    assert marginals["y", 1] == pytest.approx(np.dot(FIRST, MOVES) @ SEEN)
    assert len(network.cpds) == 2 + len(slices)


@pytest.mark.parametrize("kept", [0, 1])
def test_a_node_with_an_earlier_parent_needs_both_tables(kept):
    with pytest.raises(pk.InvalidModelError, match=rf"no table for \('h', {1 - kept}\)"):
        read_model(hidden_chain(slices_of_h=[kept]))


def test_the_network_that_is_built_has_exactly_the_models_edges():
    plain = pk.bayesian_network(
        {("h", 0): FIRST, ("y", 0): [0.2, 0.3, 0.5], ("h", 1): MOVES, ("y", 1): SEEN},
        parents={("h", 1): [("h", 0)], ("y", 1): [("h", 1)]},
    )
    network = pickle.loads(pickle.dumps(build_dynamic_network(read_model(plain))))
    assert isinstance(network, DynamicBayesianNetwork) and network.check_model()
    assert {(a.to_tuple(), b.to_tuple()) for a, b in network.edges} == set(plain.edges)
    assert contents(network) == contents(plain)
    assert read_model(network).nodes == tuple(plain)


@pytest.mark.parametrize("suffix", ["bif", "net", "xmlbif", "xdsl"])
@pytest.mark.parametrize(("h", "y"), [("h", "y"), ("h_1", '1 "y"'), ("", "id__x0041")])
def test_it_survives_a_file(tmp_path, suffix, h, y):
    network, path = hidden_chain(h, y, slices_of_y=[0]), tmp_path / f"chain.{suffix}"
    for _ in range(2):
        with warnings.catch_warnings(action="error", category=pk.PgmkitWarning):
            pk.save(network, path)
        network = pk.load(path)
        assert contents(network) == contents(hidden_chain(h, y))
        assert set(network.edges) == set(hidden_chain(h, y).edges)


def test_names_that_are_not_text_keep_their_slices(tmp_path):
    with pytest.warns(pk.PgmkitWarning, match="so 7 will load as strings"):
        pk.save(hidden_chain(h=7), tmp_path / "chain.bif")
    assert contents(pk.load(tmp_path / "chain.bif")) == contents(hidden_chain(h="7"))


def test_other_names_that_end_in_a_slice_stay_as_they_are(tmp_path):
    network = pk.bayesian_network({"h_0": FIRST}, states={"h_0": ["a_0", "a_1"]})
    pk.save(network, tmp_path / "plain.bif")
    assert contents(pk.load(tmp_path / "plain.bif")) == contents(network)


def test_the_warning_of_latents_names_them_as_pairs(tmp_path):
    network = build_dynamic_network(read_model(hidden_chain()), [("h", 0), ("h", 1)])
    with pytest.warns(pk.PgmkitWarning, match=r"mark \('h', 0\), \('h', 1\) as latent"):
        pk.save(network, tmp_path / "chain.bif")


def test_a_prior_network_may_leave_a_copy_out():
    frame = pd.DataFrame({"t": [0, 1], "h": ["lo", "hi"], "y": ["a", "c"]})
    short, whole = (
        {"prior": hidden_chain(slices_of_y=slices), "equivalent_sample_size": 10, "time": "t"}
        for slices in [(0,), (0, 1)]
    )
    for learn in (pk.fit_network, pk.network_posterior):
        found, expected = (learn(hidden_chain(), frame, **own).summary() for own in (short, whole))
        pd.testing.assert_frame_equal(found, expected)
