import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path
from matplotlib.transforms import Bbox
from strategies import randoms

from pgmkit.display.diagrams.layers import make_layers
from pgmkit.display.diagrams.layout import lay_out
from pgmkit.display.diagrams.routing import place_layers

PAGE = np.array([600.0, 600.0])


def circles(count):
    return np.full((count, 2), 22.0)


def crossings(layout):
    # Without their very ends, edges that share a node do not touch.
    lines = [
        np.vstack([r[0] * 0.99 + r[1] * 0.01, r[1:-1], r[-1] * 0.99 + r[-2] * 0.01])
        for r in layout.routes
    ]
    pairs = itertools.combinations(map(Path, lines), 2)
    return sum(a.intersects_path(b, filled=False) for a, b in pairs)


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
        assert (np.array(steps) > 0).all(axis=0).any()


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
    arcs = list(itertools.product(range(3), range(3, 6)))
    assert make_layers(6, arcs, arcs).crossings == 9


def test_a_late_parent_sits_just_above_its_child():
    arcs = [(0, 1), (1, 2), (2, 3), (4, 3)]
    assert make_layers(5, arcs, arcs).row_of == [0, 1, 2, 3, 2]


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


@settings(max_examples=10)
@given(randoms)
def test_edges_that_run_side_by_side_do_not_merge(rng):
    arcs = [
        (a, b) for a, b in itertools.combinations(range(8), 2) if b == a + 1 or rng.random() < 0.4
    ]
    sizes = rng.choice([22.0, 120.0], (8, 2))
    layout = place_layers(make_layers(8, arcs, arcs), sizes, len(arcs), margin=6)
    for row, (center, size) in enumerate(zip(layout.centers, layout.sizes, strict=True)):
        passing = [route for (a, b), route in zip(arcs, layout.routes, strict=True) if a < row < b]
        borders = center[1] - size[1] / 2, center[1] + size[1] / 2
        across = sorted(np.interp(borders, r[:, 1], r[:, 0]).tolist() for r in passing)
        assert (np.diff(across, axis=0) > 3).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_strip_of_triangles_is_not_twisted(seed):
    name = np.random.default_rng(seed).permutation(6).tolist()
    links = [(name[a], name[b]) for a, b in itertools.combinations(range(6), 2) if b - a < 3]
    assert crossings(lay_out(circles(6), [], links, [], PAGE)) == 0
