"""Pictures are judged by what matplotlib would put on the page: text extents and geometry."""

import importlib
import os
import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from display.on_the_page import (
    PENS,
    assert_legible,
    bounds,
    boxes,
    captions,
    drawn_edges,
    geometry,
    legend,
    printed_extents,
    shapes,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from pgmpy.base import PDAG
from pgmpy.factors.discrete import DiscreteFactor
from pgmpy.models import FactorGraph
from strategies import graphs, randoms, reshuffled

import pgmkit as pk


def lettered(graph):
    return nx.relabel_nodes(graph, dict(zip(graph, "abcdefghi", strict=False)))


def test_student_network_with_an_active_trail(student):
    ax = pk.plot_graph(student, given="L", trail=pk.active_trail(student, "D", "S", given="L"))
    assert drawn_edges(ax, "edge") == ["D>G", "G>L", "I>G", "I>S"]
    assert drawn_edges(ax, "trail") == ["DG", "GI", "IS"]
    assert captions(ax, ["observed"]) == ["L"]
    assert legend(ax) == ["observed", "trail"]
    height = {t.get_text(): ax.transData.transform(t.get_position())[1] for t in ax.texts}
    assert height["D"] == height["I"] > height["G"] == height["S"] > height["L"]
    assert_legible(ax)


def test_no_legend_without_a_mark():
    ax = pk.plot_graph(nx.DiGraph(["ab", "bc"]), immoralities=True, moral_edges=True)
    assert legend(ax) == []


@pytest.mark.slow
@settings(max_examples=15)
@given(graphs(directed=True, most=8).map(lettered))
def test_marks_agree_with_the_library(dag):
    fill = pk.triangulate(dag, elimination_order=sorted(dag)).fill_edges
    ax = pk.plot_graph(dag, immoralities=True, moral_edges=True, fill_edges=fill)
    immoral = {f"{p}>{child}" for parents, child in pk.immoralities(dag) for p in parents}
    married = nx.difference(nx.moral_graph(dag), dag.to_undirected())
    assert drawn_edges(ax, "immorality") == sorted(immoral)
    assert drawn_edges(ax, "edge") == sorted({f"{a}>{b}" for a, b in dag.edges} - immoral)
    assert drawn_edges(ax, "moral edge") == sorted("".join(sorted(e)) for e in married.edges)
    assert drawn_edges(ax, "fill edge") == sorted(map("".join, fill))
    assert_legible(ax)
    plt.close(ax.figure)


@pytest.mark.slow
@settings(max_examples=15)
@given(graphs(directed=True, most=7).map(lettered))
def test_cpdag_has_arrows_only_where_it_is_directed(dag):
    pdag = pk.cpdag(dag)
    expected = [f"{a}>{b}" for a, b in pdag.directed_edges]
    expected += ["".join(sorted(edge)) for edge in pdag.undirected_edges]
    ax = pk.plot_graph(pdag, immoralities=True)
    assert drawn_edges(ax, "edge", "immorality") == sorted(expected)
    immoral = {f"{p}>{child}" for parents, child in pk.immoralities(dag) for p in parents}
    assert drawn_edges(ax, "immorality") == sorted(immoral)
    plt.close(ax.figure)


def test_a_pdag_that_is_a_multigraph(monkeypatch):
    from pgmpy.base._base import _CoreGraph

    class PDAG(_CoreGraph):
        """As pgmpy's development branch keeps it: undirected, with a mark at each end."""

        def __init__(self, edge_list=()):
            super().__init__(edge_list)

        @property
        def directed_edges(self):
            return {(a, b) for a in self for b in self.get_children(a)}

    monkeypatch.setattr("pgmpy.base.PDAG", PDAG)
    dag = nx.DiGraph(["ca", "ba", "bd"])
    dag.add_node("z")
    ax = pk.plot_graph(pk.cpdag(dag))
    assert drawn_edges(ax, "edge") == ["b>a", "bd", "c>a"]
    assert set(pk.node_positions(ax)) == set(dag)


def test_pdag_changed_after_it_was_made():
    pdag = PDAG([("a", "b")], [("b", "c")])
    pdag.add_edge("c", "d")
    assert drawn_edges(pk.plot_graph(pdag), "edge") == ["a>b", "bc", "c>d"]


def test_triangulation_shows_its_fill(four_cycle):
    ax = pk.plot_graph(pk.triangulate(four_cycle, elimination_order="ABCD"))
    assert drawn_edges(ax, "edge") == ["AB", "AD", "BC", "CD"]
    assert drawn_edges(ax, "fill edge") == ["BD"]
    assert legend(ax) == ["fill edge"]


def test_fill_edge_may_join_components():
    ax = pk.plot_graph(nx.DiGraph(["ab", "cd"]), fill_edges=[("d", "a")])
    assert drawn_edges(ax, *PENS) == ["a>b", "ad", "c>d"]


def test_marks_differ_without_colour(student):
    ax = pk.plot_graph(student, immoralities=True, moral_edges=True, fill_edges=[("L", "S")])
    lines = [c for c in ax.collections if c.get_gid() in PENS]
    patterns = [np.divide(c.get_linestyle()[0][1] or [], c.get_linewidth()) for c in lines]
    assert len({tuple(pattern.round(3)) for pattern in patterns}) == 4


@pytest.mark.slow
@settings(max_examples=15)
@given(graphs(most=9, least=1), randoms)
def test_any_labels_are_legible_and_order_does_not_matter(graph, rng):
    ax, other = pk.plot_graph(graph), pk.plot_graph(reshuffled(rng, graph))
    assert geometry(ax) == geometry(other)
    assert len(set(captions(ax))) == len(graph)
    assert len(drawn_edges(ax, "edge")) == len(graph.edges)
    assert_legible(ax)
    plt.close("all")


@pytest.mark.slow
def test_hash_seed_does_not_matter_and_no_program_is_needed():
    script = """
import hashlib, io, networkx as nx, pgmkit as pk
graph = nx.gnp_random_graph(12, 0.3, seed=1)
graph = nx.relabel_nodes(graph, lambda n: frozenset({f"a{n}", "b", "c"}) if n % 3 else f"n{n}")
dag = nx.DiGraph(list(graph.edges))
from pgmkit.core.model import make_model  # pgmpy would take seconds to import
tables = [(pair, [[1, 2], [3, 4]]) for pair in ["ab", "bc", "ca", "cd"]]
model = make_model(dict.fromkeys({*"abcd"}, (0, 1)), tables, directed=False)
for ax in (
    pk.plot_graph(graph),
    pk.plot_graph(dag, moral_edges=True, given={"n0", "n3"}),
    pk.plot_marginals(model, {"a": 0}),
):
    ax.figure.savefig(pixels := io.BytesIO(), format="raw")
    print(hashlib.sha256(pixels.getvalue()).hexdigest())
"""
    run = [sys.executable, "-c", script]
    bare = {**os.environ, "PATH": ""}
    seen = {subprocess.check_output(run, env={**bare, "PYTHONHASHSEED": s}) for s in "12"}
    assert len(seen) == 1


@pytest.mark.slow
@pytest.mark.parametrize("size, dpi", [(None, 100), ((4, 2), 72), ((5, 4), 300), ((14, 9), 40)])
@pytest.mark.parametrize("name", ["student", "alarm"])
def test_legible_on_any_axes(name, size, dpi, request):
    if name == "student":
        bn = request.getfixturevalue("student")
    else:
        bn = pk.load(request.getfixturevalue("data") / "bnlearn" / "alarm.bif.gz")
    left, right = plt.subplots(1, 2, figsize=size)[1] if size else (None, None)
    marked = pk.plot_graph(bn, given=min(bn), immoralities=True, moral_edges=True, ax=left)
    tree = pk.plot_clique_tree(pk.clique_tree(bn, effort=0), ax=right)
    for ax, wanted in ((marked, left), (tree, right)):
        assert wanted in (ax, None)
        ax.set_title("A title")
        if size:
            ax.figure.tight_layout()
        ax.figure.set_dpi(dpi)
        assert_legible(ax)


def test_text_follows_the_figure_down_and_up_again(student):
    ax = pickle.loads(pickle.dumps(pk.plot_graph(student, ax=plt.subplots(figsize=(2, 2))[1])))
    sizes = []
    for inches in (2, 0.7, 0.1, 2):
        ax.figure.set_size_inches(inches, inches)
        assert_legible(ax)
        sizes.append(ax.texts[0].get_fontsize() * ax.texts[0].get_visible())
    assert sizes == pytest.approx([sizes[0], 0.35 * sizes[0], 0, sizes[0]], rel=0.11)
    assert sizes[0] == sizes[3] > 0


def test_own_figure_has_full_size_text_and_large_axes_no_huge_text(student):
    for ax in (None, plt.subplots(figsize=(12, 12))[1]):
        ax = pk.plot_graph(student, ax=ax)
        ax.figure.draw_without_rendering()
        assert all(9.5 < text.get_fontsize() < 14.5 for text in ax.texts)


@pytest.mark.parametrize("kind", ["svg", "pdf"])
def test_vector_formats_and_subfigures(student, kind, tmp_path):
    ax = plt.figure(figsize=(4, 2)).subfigures(1, 2)[1].subplots()
    pk.plot_graph(student, given="L", ax=ax)
    plt.savefig(tmp_path / f"student.{kind}", bbox_inches="tight")
    assert all(text.get_visible() and text.get_fontsize() > 4 for text in ax.texts)


def test_dollars_stay_text():
    names = [r"$\nonsense{$", "$iiii$", "iiii"]
    ax = pk.plot_graph(nx.path_graph(names))
    assert_legible(ax)
    widths = {text.get_text(): text.get_window_extent().width for text in ax.texts}
    assert set(widths) == set(names)
    assert widths["$iiii$"] > 1.6 * widths["iiii"]


def test_long_names_wrap_and_lose_nothing():
    names = ["pressure_in_the_upper_chamber", "PressureInTheLowerChamber", "W" * 40, "a\nb"]
    ax = pk.plot_graph(nx.path_graph(names, nx.DiGraph))
    assert captions(ax) == [
        "PressureInTheLower\nChamber",
        "W" * 40,
        "a\nb",
        "pressure_in_the_\nupper_chamber",
    ]
    assert_legible(ax)


def test_empty_graph_and_empty_name():
    for graph, expected in ((nx.DiGraph(), []), (nx.empty_graph([""]), [""])):
        ax = pk.plot_graph(graph)
        ax.figure.draw_without_rendering()
        assert captions(ax) == expected


def test_tuples_as_given_and_as_trail():
    graph = nx.Graph([(0, 1), (1, (0, 1))])
    ax = pk.plot_graph(graph, given=(0, 1), trail=(0, 1))
    assert captions(ax, ["observed"]) == ["(0, 1)"]
    assert drawn_edges(ax, "trail") == ["01"]


@pytest.mark.slow
@settings(max_examples=15)
@given(graphs(most=8, least=1).map(lettered), st.booleans())
def test_clique_forest_has_each_separator_between_its_cliques(graph, as_pgmpy):
    tree = pk.clique_tree(graph, elimination_order=sorted(graph))
    source, cliques = tree, tree.cliques
    pairs = [(cliques[a], cliques[b]) for a, b in tree.edges]
    if as_pgmpy:
        source = cliques = tree.to_pgmpy()
        pairs = [(set(a), set(b)) for a, b in source.edges]
    ax = pk.plot_clique_tree(source)
    for text in ax.texts:
        text.set_text(text.get_text().replace("\n", " "))

    def caption(members):
        return ", ".join(sorted(members)) or "∅"

    assert captions(ax, ["clique"]) == sorted(map(caption, cliques))
    assert captions(ax, ["separator"]) == sorted(caption(a & b) for a, b in pairs)
    halves = [sorted([caption(end), caption(a & b)]) for a, b in pairs for end in (a, b)]
    assert drawn_edges(ax, "edge") == sorted(map("".join, halves))
    plt.close(ax.figure)


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"given": "l"}, pk.UnknownVariableError, "Did you mean 'L'"),
        ({"trail": ["D", "X"]}, pk.UnknownVariableError, "'X'"),
        ({"trail": ["D", "S"]}, pk.InvalidDataError, "no edge joins 'D' and 'S'"),
        ({"trail": ["D", "I"], "moral_edges": True}, pk.InvalidDataError, "no edge joins"),
        ({"trail": ["D", "G", "D"]}, pk.InvalidDataError, "'D' more than once"),
        ({"trail": {"D", "G"}}, pk.InvalidDataError, "sequence"),
        ({"trail": True}, pk.InvalidDataError, "sequence"),
        ({"fill_edges": True}, pk.InvalidDataError, "pk.triangulate"),
        ({"fill_edges": ("D", "S")}, pk.InvalidDataError, "two different nodes"),
        ({"fill_edges": [("D", "D")]}, pk.InvalidDataError, "two different nodes"),
        ({"fill_edges": [("D", "X")]}, pk.UnknownVariableError, "'X'"),
        ({"moral_edges": [("D", "I")]}, pk.InvalidDataError, "True or False"),
        ({"labels": ["D"]}, pk.InvalidDataError, "dict from node to text"),
        ({"labels": {"d": "hard"}}, pk.UnknownVariableError, "Did you mean 'D'"),
        ({"labels": {"D": r"$\nonsense$"}}, pk.InvalidDataError, "label of 'D' is not mathtext"),
        ({"ax": "left"}, pk.InvalidDataError, "matplotlib Axes"),
    ],
)
def test_bad_arguments_leave_no_figure(student, options, error, message):
    with pytest.raises(error, match=message):
        pk.plot_graph(student, **options)
    assert not plt.get_fignums()


def test_wrong_kinds_of_graph(student, four_cycle):
    for draw, message in [
        (lambda: pk.plot_graph(four_cycle, moral_edges=True), "undirected"),
        (lambda: pk.plot_graph(nx.DiGraph(["ab", "ba"])), "cycle"),
        (lambda: pk.plot_graph(PDAG([("a", "b"), ("b", "c"), ("c", "a")])), "cycle"),
        (lambda: pk.plot_graph(None), "None"),
        (lambda: pk.plot_graph(pk.clique_tree(student)), "plot_clique_tree"),
        (lambda: pk.plot_clique_tree(student), "pk.clique_tree"),
    ]:
        with pytest.raises(pk.InvalidModelError, match=message):
            draw()


@pytest.mark.parametrize(
    "graph, options, message",
    [
        (nx.empty_graph(2_501), {}, "2,501 nodes, but the limit is 2,500"),
        (nx.complete_graph(101), {}, "5,050 edges, but the limit is 5,000"),
        (nx.DiGraph((i, -1) for i in range(2_000)), {"moral_edges": True}, "MAX_EDGES"),
        (nx.complete_graph(70), {}, "bends, but the limit is 20,000"),
    ],
)
def test_too_large(graph, options, message):
    with pytest.raises(pk.TooLargeError, match=message):
        pk.plot_graph(graph, **options)


@pytest.mark.slow
def test_a_thousand_nodes(data):
    bn = pk.load(data / "bnlearn" / "munin.bif.gz")
    ax = pk.plot_graph(bn)
    assert (len(ax.texts), len(shapes(ax, "arrowheads"))) == (len(bn), len(bn.edges))


@pytest.mark.parametrize(
    "module, limit, needed",
    [("graphs", "MAX_NODES", 4), ("graphs", "MAX_EDGES", 4), ("layers", "MAX_BENDS", 2)],
)
def test_limits_are_set_under_their_documented_names(module, limit, needed, monkeypatch):
    dag, path = nx.DiGraph(["ab", "bc", "cd", "ad"]), f"pgmkit.display.diagrams.{module}"
    monkeypatch.setattr(importlib.import_module(path), limit, needed)
    assert len(pk.plot_graph(dag).texts) == 4
    monkeypatch.setattr(importlib.import_module(path), limit, needed - 1)
    with pytest.raises(pk.TooLargeError, match=f"raise {path}.{limit}"):
        pk.plot_graph(dag)


def test_bends_are_counted_by_component(monkeypatch):
    monkeypatch.setattr("pgmkit.display.diagrams.layers.MAX_BENDS", 1)
    assert len(pk.plot_graph(nx.DiGraph(["ab", "bc", "ac", "xy", "yz", "xz"])).texts) == 6


@pytest.mark.slow
def test_windturbine_is_legible(data):
    assert_legible(pk.plot_graph(pk.load(data / "bnrep" / "windturbine.bif")))


def test_names_mean_nothing_to_graphviz():
    names = ["node", 'a"b', "<b>x</b>", "a:n", "\\N", "1", 0, "a -> b; }", "é"]
    ax = pk.plot_graph(nx.path_graph(names, nx.DiGraph))
    assert drawn_edges(ax, "edge") == sorted(f"{a}>{b}" for a, b in nx.utils.pairwise(names))


@pytest.mark.parametrize("inches", [3, 0.1])
def test_labels_hold_mathtext_and_names_do_not(inches):
    coin = nx.DiGraph([("mu", r"$\mu$"), ("mu", "odds"), ("mu", "price")])
    labels = {"mu": r"$\mu$", "odds": r"$\dfrac{\mu^2}{1-\mu_0}$", "price": "5 $"}
    ax = pk.plot_graph(coin, labels=labels, ax=plt.subplots(figsize=(inches, inches))[1])
    assert_legible(ax)
    name, label, *_ = printed_extents(ax).values()
    assert [text.get_text() for text in ax.texts] == [r"$\mu$", *labels.values()]
    assert name.width > 3 * label.width
    assert set(pk.node_positions(ax)) == set(coin)


def factor_graph(*scopes):
    graph = FactorGraph()
    for i, scope in enumerate(scopes):
        factor = DiscreteFactor(list(scope), [2] * len(scope), np.arange(2 ** len(scope)) + i)
        graph.add_edges_from((variable, factor) for variable in scope)
        graph.add_factors(factor)
    return graph


def drawn_scopes(ax, kind="edge"):
    """The variables that lines join to each square."""
    lines = [line.vertices[[0, -1]] for line in shapes(ax, kind)]
    scopes = []
    for square in map(bounds, shapes(ax, "factor")):
        assert square.width == pytest.approx(square.height)
        own = [ends for ends in lines if square.padded(0.5).count_contains(ends)]
        nodes = [t for t, box in boxes(ax) for ends in own if box.padded(0.5).count_contains(ends)]
        scopes.append("".join(sorted(text.get_text() for text in nodes)))
    return sorted(scopes)


def test_factor_graph_shows_each_factor_as_a_square():
    scopes = ["ab", "ba", "bcd", "d", "e"]
    ax = pk.plot_graph(factor_graph(*scopes), given="c")
    assert drawn_scopes(ax) == ["ab", "ab", "bcd", "d", "e"]
    assert len(shapes(ax, "edge")) == 9
    assert (captions(ax, ["node"]), captions(ax, ["observed"])) == (list("abde"), ["c"])
    assert geometry(ax) == geometry(pk.plot_graph(factor_graph(*scopes[::-1]), given="c"))
    assert_legible(ax)


def test_trail_of_variables_passes_through_factors():
    graph = factor_graph("ab", "bcd", "d")
    ax = pk.plot_graph(graph, trail=pk.active_trail(graph, "a", "d"))
    assert drawn_scopes(ax, "trail") == ["", "ab", "bd"]
    with pytest.raises(pk.InvalidDataError, match="no edge joins 'a' and 'c'"):
        pk.plot_graph(graph, trail=["a", "c"])


def test_factors_take_labels_and_positions(four_cycle):
    four_cycle.add_factors(four_cycle.factors[0].copy())
    graph = four_cycle.to_factor_graph()
    ax = pk.plot_graph(graph, labels={"phi_B_C": r"$\phi_2$"})
    assert captions(ax, ["factor"]) == [r"$\phi_2$"]
    assert drawn_scopes(ax) == ["AB", "AB", "AD", "BC", "CD"]
    pos = pk.node_positions(ax)
    assert set(pos) == {*graph, ("factor", 4)}
    assert pk.node_positions(pk.plot_graph(graph, pos=pos)) == pos
    assert_legible(ax)
