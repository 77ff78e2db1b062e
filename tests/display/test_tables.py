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
