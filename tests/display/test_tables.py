import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection

import pgmkit as pk

FRAME = pd.DataFrame({"$z$": [0, 0, 0, 1, 1], "x": [0, 0, 1, 1, 0], "y": [0, 1, 1, 1, 1]})
CLASSES = nx.DiGraph([("$z$", "x"), ("$z$", "y")])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def dots(ax):
    """By the name of each line, the dots on it from the top."""
    points = np.vstack([c.get_offsets() for c in ax.collections if isinstance(c, PathCollection)])
    points = points[np.argsort(points[:, 1])]
    names = [label.get_text() for label in ax.get_yticklabels()]
    return {name: points[points[:, 1].round() == y, 0].tolist() for y, name in enumerate(names)}


def test_a_network_has_a_line_for_each_entry(student):
    drawn = dots(pk.plot_tables(student))
    assert len(drawn) == 26 and drawn["G=0 | I=1, D=0"] == [0.9]
    assert dots(pk.plot_tables(student, ["I", "D"])).keys() == {"I=0", "I=1", "D=0", "D=1"}


@pytest.mark.parametrize("learn", [pk.fit_network, pk.network_posterior])
def test_class_profiles_are_the_summary(learn):
    source = learn(CLASSES, FRAME)
    lines, ax = source.summary(), pk.plot_tables(source)
    estimates = lines["mean" if "mean" in lines else "estimate"]
    assert dots(ax)["x=1"] == estimates[["P(x=1 | $z$=0)", "P(x=1 | $z$=1)"]].tolist()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\$z\$=0", r"\$z\$=1"]
    bars = [c for c in ax.collections if isinstance(c, LineCollection)][:-1]
    ends = sorted(segment[:, 0].tolist() for bar in bars for segment in bar.get_segments())
    assert ends == sorted(lines[["lower", "upper"]].to_numpy().tolist())


def test_what_is_not_determined_is_hollow():
    ax = pk.plot_tables(pk.fit_network(CLASSES, FRAME, states={"$z$": [0, 1, 2]}), "x")
    marks = [c for c in ax.collections if isinstance(c, PathCollection)]
    assert [c.get_facecolors()[:, 3].any() for c in marks] == [True, True, False]


def test_refusals(four_cycle, student):
    with pytest.raises(pk.InvalidModelError, match="to_bayesian_network"):
        pk.plot_tables(four_cycle)
    with pytest.raises(pk.UnknownVariableError):
        pk.plot_tables(student, "Q")
    with pytest.raises(pk.TooLargeError, match="300 lines"):
        pk.plot_tables(pk.bayesian_network({"a": np.full(300, 1 / 300)}))


def test_the_nodes_of_two_slices_are_named_as_in_a_graph():
    tables = {("rain", 0): [0.5, 0.5], ("rain", 1): [[0.9, 0.1], [0.3, 0.7]]}
    chain = pk.bayesian_network(tables, parents={("rain", 1): [("rain", 0)]})
    assert dots(pk.plot_tables(chain, ("rain", 1)))["(rain, 1)=1"] == [0.1, 0.7]


def intervals(ax):
    bars = next(c for c in ax.collections if isinstance(c, LineCollection))
    return [segment[:, 0].tolist() for segment in bars.get_segments()]


@pytest.fixture(scope="module")
def with_forms():
    frame = pd.concat([FRAME] * 2).assign(dose=[0] * 4 + [1] * 6, size=[1, 2, 3, 7, 9] * 2)
    graph = nx.DiGraph([*CLASSES.edges, ("$z$", "size")])
    return pk.fit_network(graph, frame, cpds={"$z$": pk.Logit("dose"), "size": pk.Normal()})


def test_coefficients_go_below_the_tables(with_forms):
    ax = pk.plot_tables(with_forms)
    upper, lower = ax.figure.axes
    ax.figure.canvas.draw()
    assert upper is ax and lower.get_position().y1 < upper.get_position().y0
    assert dots(upper)["x=1"] == pytest.approx([1 / 3, 1 / 2])
    assert dots(upper).keys() == {"x=0", "x=1", "y=0", "y=1"}
    assert dots(lower)[r"\$z\$=1: dose"] == pytest.approx([np.log(3)], abs=1e-4)
    assert dots(lower)[r"size | \$z\$=1: Intercept"] == pytest.approx([8])
    assert sorted(intervals(lower)) == sorted(
        with_forms.coefficients()[["lower", "upper"]].to_numpy().tolist()
    )


def test_only_the_chosen_nodes_are_drawn(with_forms):
    ax = pk.plot_tables(with_forms, ["size", "$z$"])
    assert ax.figure.axes == [ax] and ax.get_xlabel().startswith("coefficient")
    assert [name.startswith("size") for name in dots(ax)] == [True] * 4 + [False] * 2
    assert len(pk.plot_tables(with_forms, "x").figure.axes) == 1


@pytest.mark.parametrize(
    "make", [lambda figure: figure.add_subplot(122), lambda f: f.add_axes((0.6, 0.2, 0.3, 0.5))]
)
def test_both_panels_stay_in_the_place_of_the_callers_axes(with_forms, make):
    ax = make(plt.figure())
    before = ax.get_position().extents.tolist()
    upper, lower = (own.get_position() for own in pk.plot_tables(with_forms, ax=ax).figure.axes)
    assert [lower.x0, lower.y0, upper.x1, upper.y1] == pytest.approx(before)


def test_in_time_a_table_for_all_steps_is_drawn_once():
    days = pd.DataFrame({"t": range(7), "s": [0, 0, 0, 0, 1, 1, 0], "y": [0, 0, 0, 1, 1, 0, 0]})
    graph = nx.DiGraph([(("s", 0), ("s", 1)), (("s", 0), ("y", 0))])
    fit = pk.fit_network(graph, days, time="t")
    for source in fit, fit.network:
        drawn = dots(pk.plot_tables(source))
        assert sorted(f"P({name})" for name in drawn) == sorted(fit.summary().index)
        assert drawn["s=1 | previous s=0"] == [0.25]
        assert dots(pk.plot_tables(source, ("y", 1)))["y=1"] == [0.2, 0.5]


def test_rates_are_drawn_by_their_nodes_bare_name():
    visits = pd.DataFrame({"id": [1, 1, 2, 2], "t": [0, 1.5, 0, 2.5], "s": list("adaa")})
    cpds = {"s": pk.Rates([("a", "d")], exact=["d"])}
    graph = nx.DiGraph([(("s", 0), ("s", 1))])
    fit = pk.fit_network(graph, visits, cpds=cpds, sequence="id", time="t")
    first, rates = pk.plot_tables(fit, "s").figure.axes
    assert dots(first) == {"s=a": [1], "s=d": [0]}
    assert dots(rates) == {"s=d | previous s=a: Intercept": pytest.approx([np.log(1 / 4)], 1e-4)}
