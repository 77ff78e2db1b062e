import itertools

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from display.on_the_page import assert_legible, bounds, boxes, drawn_edges, geometry, legend, shapes
from hypothesis import given, settings
from pgmpy.factors.discrete import DiscreteFactor
from strategies import randoms

import pgmkit as pk
from pgmkit.adapters.from_pgmpy import read_model


def charts(ax, *kinds):
    """Each box as a reader sees it: its title, and each state's bar and percentage."""
    tracks, bars = ([bounds(path) for path in shapes(ax, kind)] for kind in ("track", "bar"))
    found = {}
    inside = boxes(ax, kinds) if kinds else boxes(ax)
    for _, group in itertools.groupby(inside, key=lambda pair: pair[1].bounds):
        title, *cells = [text for text, _ in group]
        rows = found[title.get_text()] = {}
        for state, number in zip(cells[::2], cells[1::2], strict=True):
            (left, y), (right, _) = state.get_position(), number.get_position()
            (track,), (bar,) = (
                [box for box in own if box.containsy(y) and left < box.x0 < right]
                for own in (tracks, bars)
            )
            rows[state.get_text()] = bar.width / track.width, number.get_text()
    return found


def percentages(ax, node):
    return [text for _, text in charts(ax)[node].values()]


@pytest.mark.slow
@settings(max_examples=10)
@given(randoms)
def test_bars_and_percentages_match_the_joint_table(rng):
    cards = dict(zip("cab", rng.integers(1, 5, 3), strict=True))
    c, a, b = (
        rng.dirichlet(np.ones(cards[node]), [cards[p] for p in parents])
        for node, parents in (("c", ""), ("a", "c"), ("b", "ca"))
    )
    bn = pk.bayesian_network({"c": c, "a": a, "b": b}, parents={"a": ["c"], "b": ["c", "a"]})
    seen, likelihood = rng.integers(cards["b"]), rng.random(cards["a"])
    joint = np.einsum("c,ca,cab,a,b->cab", c, a, b, likelihood, np.eye(cards["b"])[seen])
    ax = pk.plot_marginals(bn, {"b": seen}, virtual_evidence={"a": likelihood})
    for node, rows in charts(ax).items():
        expected = np.einsum(f"cab->{node}", joint) / joint.sum()
        assert list(rows) == [str(state) for state in range(cards[node])]
        assert [share for share, _ in rows.values()] == pytest.approx(expected, abs=1e-9)
        printed = [float(text.strip(">%")) for _, text in rows.values()]
        assert printed == pytest.approx(100 * expected, abs=0.1)
    assert set(charts(ax)) == set(cards)
    assert_legible(ax)
    plt.close(ax.figure)


def test_student_network(student):
    ax = pk.plot_marginals(student, {"I": 1, "D": 0})
    assert percentages(ax, "L") == ["14.2%", "85.8%"]
    assert percentages(ax, "I") == ["0%", "100%"]
    assert set(charts(ax, "observed")) == {"D", "I"}
    assert legend(ax) == ["observed"]
    assert len(shapes(ax, "arrowheads")) == 4
    assert_legible(ax)


def test_kinds_of_evidence_are_marked(student):
    virtual = iter([DiscreteFactor(["S"], [2], [0.2, 0.7])])
    ax = pk.plot_marginals(student, {"G": {0, 1}, "L": {1}}, virtual_evidence=virtual)
    assert set(charts(ax, "uncertain evidence")) == {"G", "S"}
    assert set(charts(ax, "observed")) == {"L"}
    assert legend(ax) == ["observed", "uncertain evidence"]
    same = pk.plot_marginals(student, {"G": {0, 1}, "L": 1}, virtual_evidence={"S": [0.2, 0.7]})
    assert percentages(ax, "S") == percentages(same, "S")
    plain = pk.plot_marginals(student)
    assert legend(plain) == []
    assert pk.node_positions(plain) == pk.node_positions(ax)


def test_an_engine_and_a_snapshot_give_the_same_picture(student):
    sources = student, pk.CliqueTreeInference(student), read_model(student)
    first, *others = (geometry(pk.plot_marginals(source, {"L": 0})) for source in sources)
    assert others == [first, first]


def test_markov_network_has_no_arrows(four_cycle):
    ax = pk.plot_marginals(four_cycle)
    assert percentages(ax, "A") == ["81.9%", "18.1%"]
    assert (len(shapes(ax, "edge")), len(shapes(ax, "arrowheads"))) == (4, 0)
    assert_legible(ax)


def test_the_unlikely_does_not_look_impossible():
    rare = [0, 1e-300, 3e-12, 4.2e-7, 1.04e-5, 1.234e-4]
    ax = pk.plot_marginals(pk.bayesian_network({"x": [*rare, 1 - sum(rare)], "y": [1e-20, 1]}))
    expected = ["0%", "1e-298%", "3e-10%", "4.2e-5%", "0.0010%", "0.012%", ">99.9%"]
    assert (percentages(ax, "x"), percentages(ax, "y")) == (expected, ["1e-18%", ">99.9%"])
    assert_legible(ax)


@pytest.mark.parametrize("size", [None, (3, 4), (0.5, 0.5)])
def test_thirty_states_and_awkward_names(size):
    states = [r"$\nonsense{$", "a state with a name that needs two lines", "0", *range(27)]
    bn = pk.bayesian_network(
        {"$a$": [0.5, 0.5], "b": np.full((2, 30), 1 / 30)},
        parents={"b": ["$a$"]},
        states={"b": states},
    )
    ax = pk.plot_marginals(bn, labels={"b": r"$\beta$"}, ax=size and plt.subplots(figsize=size)[1])
    assert set(charts(ax)) == {"$a$", r"$\beta$"}
    assert percentages(ax, r"$\beta$") == ["3.3%"] * 30
    assert_legible(ax)


@pytest.mark.slow
@pytest.mark.parametrize("path", ["bnlearn/alarm.bif.gz", "bnrep/windturbine.bif"])
def test_real_networks_have_full_size_text(data, path):
    bn = pk.load(data / path)
    ax = pk.plot_marginals(bn)
    assert_legible(ax)
    assert min(text.get_fontsize() for text in ax.texts) > 8
    assert len(drawn_edges(ax, "edge")) == len(bn.edges)


def test_positions_from_a_plain_graph_are_enlarged(student):
    pos = pk.node_positions(pk.plot_graph(student))
    ax = pk.plot_marginals(student, pos=pos)
    ratios = np.array([np.divide(pk.node_positions(ax)[node], pos[node]) for node in pos])
    assert ratios == pytest.approx(ratios.mean())
    assert_legible(ax)


def test_bad_input_leaves_no_figure(student):
    wide = pk.bayesian_network({"x": np.full(10_001, 1 / 10_001)})
    for arguments, options, error, message in [
        ([student, {"G": 7}], {}, pk.UnknownStateError, "7 is not a state of 'G'"),
        ([student, {"g": 0}], {}, pk.UnknownVariableError, "Did you mean 'G'"),
        ([student], {"virtual_evidence": {"S": [0, 0]}}, pk.ImpossibleEvidenceError, "zero"),
        ([student], {"pos": {"D": (0, 0)}}, pk.InvalidDataError, "misses 'G'"),
        ([student], {"ax": 3}, pk.InvalidDataError, "matplotlib Axes"),
        ([nx.DiGraph(["ab"])], {}, pk.InvalidModelError, "no tables"),
        ([wide], {}, pk.TooLargeError, "10,001 states"),
    ]:
        with pytest.raises(error, match=message):
            pk.plot_marginals(*arguments, **options)
    assert not plt.get_fignums()


def test_whole_floats_are_shown_as_whole_numbers():
    bn = pk.bayesian_network({"dose": {0.5: 0.2, 1.0: 0.3, 2.0: 0.5}})
    assert list(charts(pk.plot_marginals(bn))["dose"]) == ["0.5", "1", "2"]
