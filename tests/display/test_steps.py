"""Two-slice and unrolled models have a column for each step."""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from display.on_the_page import assert_legible, drawn_edges
from hypothesis import given, settings
from pgmpy.models import DynamicBayesianNetwork
from strategies import randoms

import pgmkit as pk


def assert_columns_and_rows(ax):
    positions = pk.node_positions(ax)
    xs = sorted({(step, x) for (_, step), (x, _) in positions.items()})
    assert (np.diff(xs, axis=0) > 0).all()
    ys = {(name, y) for (name, _), (_, y) in positions.items()}
    assert len(ys) == len(dict(ys)) == len(set(dict(ys).values()))
    assert_legible(ax)
    return dict(ys)


def test_a_dynamic_network():
    network = DynamicBayesianNetwork([(("z", 0), ("z", 1)), (("z", 0), ("a", 0))])
    ax = pk.plot_graph(network, given=("a", 1), trail=[("a", 0), ("z", 0), ("z", 1)])
    heights = assert_columns_and_rows(ax)
    assert heights["z"] > heights["a"]
    assert drawn_edges(ax, "edge") == ["(z, 0)>(a, 0)", "(z, 0)>(z, 1)", "(z, 1)>(a, 1)"]


@settings(max_examples=12)
@given(randoms)
def test_every_edge_of_an_unrolled_model_goes_round_the_other_nodes(rng):
    names, steps = list(rng.permutation(["a", "b", "a_long_name", "d"])), rng.integers(2, 5)
    within = [(a, b) for i, a in enumerate(names) for b in names[i + 1 :] if rng.random() < 0.5]
    across = [(a, b) for a in names for b in names if a == b or rng.random() < 0.2]
    dag = nx.DiGraph(((a, t), (b, t)) for t in range(steps) for a, b in within)
    dag.add_edges_from(((a, t), (b, t + 1)) for t in range(steps - 1) for a, b in across)
    ax = pk.plot_graph(dag)
    heights = assert_columns_and_rows(ax)
    assert all(heights[a] > heights[b] for a, b in within)
    assert drawn_edges(ax, "edge") == sorted(
        f"({a}, {s})>({b}, {t})" for (a, s), (b, t) in dag.edges
    )
    plt.close("all")


def test_marginals_of_unequal_heights():
    many = np.full((2, 12), 1 / 12)
    network = pk.bayesian_network(
        {("h", 0): [0.5, 0.5], ("h", 1): np.eye(2), ("y", 0): many, ("y", 1): many},
        parents={("h", 1): [("h", 0)], ("y", 0): [("h", 0)], ("y", 1): [("h", 0)]},
    )
    assert_columns_and_rows(pk.plot_marginals(network, {("y", 0): 3}))


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_a_grid_stays_a_grid(kind):
    grid = kind(list(nx.grid_2d_graph(3, 4).edges))
    positions = pk.node_positions(pk.plot_graph(grid))
    corner, below, beside = (np.array(positions[node]) for node in [(0, 0), (1, 0), (0, 1)])
    for (row, column), point in positions.items():
        assert point == pytest.approx(
            corner + row * (below - corner) + column * (beside - corner), abs=25
        )


def test_arrows_that_skip_a_step_or_go_back_are_left_to_graphviz():
    for last in [(("x", 0), ("x", 2)), (("x", 2), ("y", 1))]:
        ax = pk.plot_graph(nx.DiGraph([(("x", 0), ("x", 1)), (("x", 1), ("x", 2)), last]))
        assert len(drawn_edges(ax, "edge")) == 3
        assert_legible(ax)
