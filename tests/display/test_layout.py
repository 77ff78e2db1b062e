import itertools
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path
from matplotlib.transforms import Bbox
from scipy.spatial.distance import pdist
from strategies import randoms

import pgmkit as pk
from pgmkit.display.diagrams import layout as layouts
from pgmkit.display.diagrams.geometry import RADIUS, Arrangement, Box, Edges, between

PAGE = np.array([600.0, 600.0])


def lay_out(sizes, arcs, links, extras, page):
    """With the routes cut off at the borders, as they are drawn."""
    edges = Edges(arcs, links, extras)
    found = layouts.lay_out(sizes, edges, page)
    boxes = [Box(*place, RADIUS) for place in zip(found.centers, found.sizes, strict=True)]
    routes = [between(r, boxes[a], boxes[b]) for r, (a, b) in zip(found.routes, edges, strict=True)]
    return Arrangement(found.centers, found.sizes, routes)


def circles(count):
    return np.full((count, 2), 22.0)


def crossings(layout):
    """Pairs of edges that cross. matplotlib's own test mistakes those that are merely in line."""

    def straddles(a, b):
        sides = (np.conj(np.diff(a))[:, None] * (b - a[:-1, None])).imag
        return sides[:, :-1] * sides[:, 1:] <= 0

    def cross(a, b):
        near = np.abs(a[:-1, None] - b[:-1]) <= np.abs(np.diff(a))[:, None] + np.abs(np.diff(b))
        return (near & straddles(a, b) & straddles(b, a).T).any()

    lines = [route @ [1, 1j] for route in layout.routes]
    return sum(itertools.starmap(cross, itertools.combinations(lines, 2)))


@pytest.mark.slow
@settings(max_examples=30)
@given(randoms, st.sampled_from([(1, 0, 0), (0, 1, 0), (0.5, 0.2, 0.3), (0, 0.7, 0.3)]))
def test_nodes_are_apart_and_edges_go_round_them(rng, shares):
    count = rng.integers(1, 14)
    sizes = rng.choice([22.0, 35.0, 120.0], (count, 2), p=[0.6, 0.3, 0.1])
    density, kinds = rng.uniform(0.05, 0.5), ([], [], [])
    for pair in itertools.combinations(rng.permutation(count).tolist(), 2):
        if rng.random() < density:
            kinds[rng.choice(3, p=shares)].append(pair)
    layout = lay_out(sizes, *kinds, rng.uniform(100, 900, 2))
    assert (layout.sizes >= sizes).all()
    boxes = [
        Bbox([c - s / 2, c + s / 2]) for c, s in zip(layout.centers, layout.sizes, strict=True)
    ]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    for (a, b), route in zip(itertools.chain(*kinds), layout.routes, strict=True):
        assert boxes[a].padded(0.01).contains(*route[0])
        assert boxes[b].padded(0.01).contains(*route[-1])
        # A box's corners are rounded off by up to 11 (1 - sqrt(1/2)) points each way.
        assert not any(Path(route).intersects_bbox(box.padded(-3.3), filled=False) for box in boxes)
    for part in nx.weakly_connected_components(dag := nx.DiGraph(kinds[0])):
        steps = [layout.centers[b] - layout.centers[a] for a, b in dag.subgraph(part).edges]
        assert (np.array(steps) * [1, -1] > 0).all(axis=0).any()


@pytest.mark.parametrize("seed", range(5))
def test_trees_have_no_crossings(seed):
    tree = nx.random_labeled_tree(40, seed=seed)
    outward = list(nx.bfs_edges(tree, 0))
    for arcs, links in ((outward, []), ([e[::-1] for e in outward], []), ([], outward)):
        assert crossings(lay_out(circles(40), arcs, links, [], PAGE)) == 0


def test_a_shuffled_grid_is_untangled():
    name = np.random.default_rng(0).permutation(36).reshape(6, 6).tolist()
    arcs = [(name[i][j], name[k][m]) for (i, j), (k, m) in nx.grid_2d_graph(6, 6).edges]
    assert crossings(lay_out(circles(36), arcs, [], [], PAGE)) == 0


def test_crossings_that_cannot_be_avoided_are_counted():
    arcs = list(itertools.product(range(2), range(2, 5)))
    assert crossings(lay_out(circles(5), arcs, [], [], PAGE)) == 3


def test_a_late_parent_sits_just_above_its_child():
    arcs = [(0, 1), (1, 2), (2, 3), (4, 3)]
    heights = lay_out(circles(5), arcs, [], [], PAGE).centers[:, 1]
    assert heights[0] > heights[1] > heights[2] == heights[4] > heights[3]


def test_a_cycle_is_a_regular_polygon():
    layout = lay_out(circles(5), [], list(nx.cycle_graph(5).edges), [], PAGE)
    radii = np.hypot(*(layout.centers - layout.centers.mean(axis=0)).T)
    assert radii == pytest.approx(radii[0], rel=0.01)


def test_arrowheads_into_one_node_are_apart():
    layout = lay_out(circles(13), [(i, 12) for i in range(12)], [], [], PAGE)
    tips = [route[-1] for route in layout.routes]
    assert min(np.hypot(*(a - b)) for a, b in itertools.combinations(tips, 2)) > 5


def test_layout_turns_and_wraps_to_suit_the_room():
    chain = list(itertools.pairwise(range(10)))
    for room in np.array([[600.0, 100.0], [100.0, 600.0]]):
        assert (lay_out(circles(10), chain, [], [], room).extent() <= room).all()
        assert (lay_out(circles(20), [], [], [], room).extent() <= room).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_strip_of_triangles_is_not_twisted(seed):
    name = np.random.default_rng(seed).permutation(6).tolist()
    links = [(name[a], name[b]) for a, b in itertools.combinations(range(6), 2) if b - a < 3]
    assert crossings(lay_out(circles(6), [], links, [], PAGE)) == 0


@pytest.mark.parametrize("ending", ["os._exit(3)", "raise MemoryError"])
def test_a_failure_in_graphviz_is_an_error(ending, tmp_path, monkeypatch, capfd):
    (tmp_path / "pygraphviz.py").write_text(f"import os\nos.write(2, b'lost edge')\n{ending}")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(pk.PgmkitError, match="Graphviz could not lay this graph out"):
        pk.plot_graph(nx.DiGraph(["ab"]))
    assert capfd.readouterr() == ("", "")


def test_a_frozen_program_is_not_started_again(monkeypatch):
    dag = nx.DiGraph(["ab", "ac"])
    usual = pk.node_positions(pk.plot_graph(dag))
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", "no such program")
    assert pk.node_positions(pk.plot_graph(dag)) == usual


@pytest.mark.slow
@pytest.mark.parametrize("graph", [nx.path_graph(2_500, nx.DiGraph), nx.empty_graph(1_000)])
def test_the_deepest_and_the_most_scattered_graphs(graph):
    layout = lay_out(circles(len(graph)), list(graph.edges), [], [], PAGE)
    assert pdist(layout.centers).min() > 22
