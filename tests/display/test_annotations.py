"""Messages on a clique tree, widths and labels on edges, and nodes' own labels and positions."""

from collections import Counter

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from display.on_the_page import (
    assert_legible,
    bounds,
    boxes,
    captions,
    drawn_edges,
    geometry,
    legend,
    shapes,
)
from hypothesis import given, settings
from strategies import graphs, randoms

import pgmkit as pk

# matplotlib 3.8 reads mathtext by names that pyparsing has since deprecated.
pytestmark = pytest.mark.filterwarnings("error", "ignore:'.*' .*deprecated.* use '.*'")
PLACES = {"D": (0, 300), "I": (400, 300), "G": (150, 150), "S": (500, 120), "L": (100, 0)}
each_picture = pytest.mark.parametrize("plot", [pk.plot_graph, pk.plot_marginals])


def assert_apart(ax, *kinds):
    found = list(map(bounds, shapes(ax, *kinds)))
    assert all(box.count_overlaps(found) == 1 for box in found)


def shape_of(pos, nodes):
    points = np.array([pos[node] for node in nodes], dtype=float)
    return (points - points[0]) / np.ptp(points, axis=0).max()


def test_each_message_is_drawn_from_its_sender_to_its_receiver(student):
    calibration = pk.clique_tree(student).calibrate({"L": 1}, root={"S"})
    ax = pk.plot_clique_tree(calibration)
    ax.figure.draw_without_rendering()
    frames = {text.get_text().split("\n")[0]: box.padded(0.5) for text, box in boxes(ax)}
    frames.pop("")
    paths = []
    for line in shapes(ax, "to the root") + shapes(ax, "from the root"):
        start, end = line.vertices[[0, -1]]
        tail = [name for name, box in frames.items() if box.contains(*start)]
        head = [name for name, box in frames.items() if box.padded(7).contains(*end)]
        paths += zip(tail, head, strict=False)
    for number, (sender, receiver, _) in enumerate(calibration.messages, 1):
        assert (f"clique {sender}", f"message {number}") in paths
        assert (f"message {number}", f"clique {receiver}") in paths
    texts = [text.get_text() for text in ax.texts]
    at = texts.index("message 1\nG=0\nG=1\nG=2")
    assert texts[at + 1] == "\n0.9\n0.6\n0.01"
    assert legend(ax) == ["to the root", "from the root"]
    assert_legible(ax)


def test_a_forest_with_large_messages_and_odd_names():
    table = np.ones((4, 4, 2))
    factors = [(["$a", "b$", "c"], table), (["$a", "b$", "<d>"], table), (["alone"], [1, 2])]
    ax = pk.plot_clique_tree(pk.clique_tree(pk.markov_network(factors)).calibrate())
    assert sum(text.get_text().endswith("... 8 more") for text in ax.texts) == 2
    assert_legible(ax)
    lone = pk.clique_tree(pk.markov_network(factors[2:])).calibrate()
    assert captions(pk.plot_clique_tree(lone)) == ["clique 0\nalone"]


def test_widths_are_in_proportion_to_bootstrap_counts():
    dag = nx.DiGraph(["ba", "bc", "cd", "de"])
    counts = Counter({("a", "b"): 200, ("b", "c"): 50, ("c", "b"): 7, ("a", "d"): 900})
    ax = pk.plot_graph(dag, edge_widths=counts | Counter({frozenset("cd"): 100}))
    ax.figure.draw_without_rendering()
    widths = [own.get_linewidth()[0] for own in ax.collections if own.get_gid() == "edge"]
    assert drawn_edges(ax, "edge") == ["b>a", "b>c", "c>d", "d>e"]
    assert np.array(widths) / widths[0] == pytest.approx([1, 0.25, 0.5, 0.9 / 4])


def test_a_mark_with_a_width_keeps_its_legend():
    ax = pk.plot_graph(nx.DiGraph(["ac", "bc"]), moral_edges=True, edge_widths={("a", "b"): 0})
    assert legend(ax) == ["moral edge"]


@pytest.mark.slow
@settings(max_examples=15)
@given(graphs(most=6), randoms)
def test_edge_labels_are_text_on_their_edges_and_cover_no_box(graph, rng):
    graph = nx.convert_node_labels_to_integers(graph)
    words = ["97", r"$\bad{$", "<b>\n'two'", "a rather long remark"]
    labels = {edge: f"{at} {rng.choice(words)}" for at, edge in enumerate(graph.edges)}
    ax = pk.plot_graph(graph, edge_labels=labels)
    ax.figure.draw_without_rendering()
    assert_apart(ax, "node", "edge label")
    found = {" ".join(text.get_text().split()): box for text, box in boxes(ax, ["edge label"])}
    assert len(found) == len(labels)
    lines = dict(zip(shapes(ax, "edge"), ends_of(ax), strict=True))
    for edge, label in labels.items():
        (line,) = [line for line, ends in lines.items() if ends == set(edge)]
        assert line.intersects_bbox(found[" ".join(label.split())], filled=False)
    plt.close(ax.figure)


def ends_of(ax):
    nodes = [(int(text.get_text()), box.padded(7.5)) for text, box in boxes(ax, ["node"])]
    return [
        {node for node, box in nodes if box.count_contains(line.vertices[[0, -1]])}
        for line in shapes(ax, "edge")
    ]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"edge_widths": [1, 2]}, pk.InvalidDataError, "edge_widths must be a dict by pairs"),
        ({"edge_labels": {"D": 1}}, pk.InvalidDataError, "edge_labels must be a dict by pairs"),
        ({"edge_widths": {("D", "G"): -1}}, pk.InvalidDataError, "at least 0"),
        ({"edge_widths": {("D", "G"): np.nan}}, pk.InvalidDataError, "not nan"),
        ({"edge_labels": {("D", "Z"): "x"}}, pk.UnknownVariableError, "'Z'"),
    ],
)
def test_bad_edge_marks(student, arguments, error, message):
    with pytest.raises(error, match=message):
        pk.plot_graph(student, **arguments)
    assert not plt.get_fignums()


@each_picture
def test_own_labels_stay_text_and_explicit_ones_win(student, plot):
    own = {"D": r'$\bad{$ "5"', "I": "<b>one</b>\r\n\r\ntwo\t2", "G": " ", "S": "lost", "L": 7}
    nx.set_node_attributes(student, own, "label")
    ax = plot(student, labels={"S": "$s$"})
    assert {own["D"], "<b>one</b>\n\ntwo 2", "G", "$s$", "7"} <= set(captions(ax))
    assert "lost" not in captions(ax)
    assert_legible(ax)


@each_picture
def test_own_positions_are_followed_and_explicit_ones_win(student, plot):
    nx.set_node_attributes(student, PLACES, "pos")
    ax = plot(student)
    assert shape_of(pk.node_positions(ax), "DIGSL") == pytest.approx(shape_of(PLACES, "DIGSL"))
    assert_legible(ax)
    row = {node: (at, 0) for at, node in enumerate("DIGSL")}
    drawn = pk.node_positions(plot(student, pos=row))
    assert shape_of(drawn, "DIGSL") == pytest.approx(shape_of(row, "DIGSL"))


@each_picture
@pytest.mark.parametrize("place", [None, (150, 150), (152, 149), "1,2", (1, 2, 3), (np.nan, 0)])
def test_a_node_with_no_place_of_its_own_leaves_the_others_in_theirs(student, plot, place):
    nx.set_node_attributes(student, PLACES | {"L": place}, "pos")
    ax = plot(student)
    drawn = pk.node_positions(ax)
    assert shape_of(drawn, "DIGS") == pytest.approx(shape_of(PLACES, "DIGS"))
    assert drawn["L"][1] < drawn["G"][1] and np.ptp(list(drawn.values())) < 600
    assert_apart(ax, "node")
    assert_legible(ax)


@pytest.mark.parametrize(
    "places",
    [dict.fromkeys("DIGSL", (0, 0)), {"D": (0, 0), "I": (9, 9)}, PLACES | {"L": (1e12, 0)}],
    ids=["one pile", "few", "one far away"],
)
def test_positions_that_make_no_layout_are_left_to_graphviz(student, places):
    expected = geometry(pk.plot_graph(student))
    nx.set_node_attributes(student, places, "pos")
    assert geometry(pk.plot_graph(student)) == expected


def test_labels_and_positions_follow_a_network_through_conversion(student):
    nx.set_node_attributes(student, PLACES, "pos")
    student.nodes["D"]["label"] = "Difficulty"
    moral = pk.moralize(student)
    for graph in (moral, pk.triangulate(student), pk.to_bayesian_network(moral)):
        ax = pk.plot_graph(graph)
        assert "Difficulty" in captions(ax)
        assert shape_of(pk.node_positions(ax), "DIGS") == pytest.approx(shape_of(PLACES, "DIGS"))
