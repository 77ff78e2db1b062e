import pickle

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from display.on_the_page import assert_legible, boxes, drawn_edges
from hypothesis import given, settings
from strategies import graphs, randoms

import pgmkit as pk


def on_screen(ax):
    return {text.get_text(): ax.transData.transform(box.min) for text, box in boxes(ax)}


def test_a_network_its_moral_graph_and_an_imap_share_a_layout(student):
    ax = pk.plot_graph(student)
    pos = pk.node_positions(ax)
    for text, box in boxes(ax):
        assert pos[text.get_text()] == pytest.approx((box.min + box.max) / 2)
    for graph in (
        pk.moralize(student),
        pk.minimal_imap(student, order=list("LSGID")),
        nx.DiGraph(student).subgraph("DS"),
    ):
        other = pk.plot_graph(graph, pos=pos)
        assert pk.node_positions(other) == {node: pos[node] for node in graph}
        assert len(drawn_edges(other, "edge")) == len(graph.edges)
        assert_legible(other)
    assert pk.node_positions(pickle.loads(pickle.dumps(ax))) == pos


@pytest.mark.slow
@settings(max_examples=12)
@given(graphs(most=9))
def test_chosen_positions_come_back_unchanged(graph):
    pos = pk.node_positions(pk.plot_graph(graph))
    ax = pk.plot_graph(graph, pos=pos)
    assert pk.node_positions(ax) == pos
    assert_legible(ax)
    plt.close("all")


@pytest.mark.slow
@settings(max_examples=12)
@given(graphs(most=9, least=2), randoms)
def test_any_unit_keeps_its_shape(graph, rng):
    cells = rng.permutation([(x, y) for x in range(-2, 2) for y in range(-1, 2)])[: len(graph)]
    points = cells * 10.0 ** rng.integers(-9, 9)
    ax = pk.plot_graph(graph, pos=dict(zip(graph, points, strict=True)))
    drawn = np.array([pk.node_positions(ax)[node] for node in graph])
    assert drawn / np.abs(drawn).max() == pytest.approx(cells / np.abs(cells).max())
    assert 30 < np.ptp(drawn, axis=0).max() < 50_000
    assert len(drawn_edges(ax, "edge")) == len(graph.edges)
    assert_legible(ax)
    plt.close(ax.figure)


def test_y_is_up_and_an_edge_goes_round_a_node():
    dag = nx.DiGraph(["ab", "bc", "ac"])
    ax = pk.plot_graph(dag, pos={"a": (0, 0), "b": (1, 1), "c": (2, 2)})
    assert_legible(ax)
    assert drawn_edges(ax, "edge") == ["a>b", "a>c", "b>c"]
    assert (on_screen(ax)["c"] > on_screen(ax)["a"]).all()


def test_many_placed_nodes_have_straight_edges():
    grid = nx.grid_2d_graph(13, 13)
    ax = pk.plot_graph(grid, pos={node: node for node in grid})
    assert len(drawn_edges(ax, "edge")) == len(grid.edges)


@pytest.mark.parametrize(
    "pos, message",
    [
        ({"a": (0, 0), "c": (1, 1)}, "misses 'b'"),
        ([(0, 0), (1, 1), (2, 2)], "dict from node to"),
        ({"a": (0, 0), "b": (1, 1, 1), "c": (2, 2)}, "position of 'b'"),
        ({"a": (0, 0), "b": (1, np.nan), "c": (2, 2)}, "position of 'b'"),
        ({"a": (0, 0), "b": "left", "c": (2, 2)}, "position of 'b'"),
        ({"a": (0, 0), "b": (1, 1), "c": (1, 1)}, "'b' and 'c' too close"),
        ({"a": (0, 0), "b": (1, 1), "c": (1e-9, 0)}, "'a' and 'c' too close"),
        (dict.fromkeys("abc", (3, 3)), "'a' and 'b' too close"),
    ],
)
def test_bad_positions(pos, message):
    with pytest.raises(pk.InvalidDataError, match=message):
        pk.plot_graph(nx.path_graph("abc"), pos=pos)
    assert not plt.get_fignums()


def test_positions_of_something_else(student):
    for wrong in (student, plt.subplots()[1], pk.plot_clique_tree(pk.clique_tree(student))):
        with pytest.raises(pk.InvalidDataError, match="plot_graph or plot_marginals returned"):
            pk.node_positions(wrong)
