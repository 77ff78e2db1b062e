"""Labels, positions and estimated zeros, through every format that has a place for them."""

import itertools
import re
import warnings
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from formats.samples import NAMED_FORMATS, NETWORK, NUMBERED, XDSL, described, edited
from formats.test_saving import PIECES, awkward_names, built, networks, reloaded
from hypothesis import given
from hypothesis import strategies as st

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
each_format = pytest.mark.parametrize("format", NAMED_FORMATS)


def labels(network):
    return nx.get_node_attributes(network, "label")


def offsets(network, nodes):
    points = np.array([network.nodes[node]["pos"] for node in nodes])
    return (points - points[0]).tolist()


def boxes(path):
    found = ElementTree.parse(path).iterfind("extensions/genie/node")
    return {node.get("id"): [*map(int, node.findtext("position").split())] for node in found}


def with_genie(content):
    return XDSL.replace("</nodes>", f"</nodes><extensions><genie>{content}</genie></extensions>")


@pytest.mark.parametrize(
    ("format", "text", "y"),
    [
        ("net", edited("net", "node a {", 'node a { label = "An A?"; position = (10 20);'), 20),
        (
            "bif",
            edited(
                "bif", "hi };", 'hi }; property "position = (10, 20)" ; property label = An A?;'
            ),
            -20,
        ),
        (
            "xmlbif",
            edited(
                "xmlbif",
                "<NAME>a</NAME>",
                "<NAME>a</NAME><PROPERTY>position = (10.0, 2e1)</PROPERTY>"
                '<PROPERTY>\n label = "An A?"\n</PROPERTY>',
            ),
            -20,
        ),
        (
            "xdsl",
            with_genie('<node id="a"><name>An A?</name><position>-10 10 30 30</position></node>'),
            -20,
        ),
    ],
    ids=lambda value: str(value)[:6],
)
def test_each_format_in_its_own_words(file, format, text, y):
    network = pk.load(file(f"m.{format}", text))
    assert dict(network.nodes.items()) == {
        "a": {"label": "An A?", "pos": (10, y)},
        "b": {},
        "c": {},
    }


def test_a_node_in_a_submodel_keeps_its_label_but_not_that_windows_position(file):
    node = '<node id="a"><name>An A</name><position>0 0 9 9</position><comment>c</comment></node>'
    text = with_genie(f'<submodel id="s"><name>S</name>{node}</submodel>')
    with pytest.warns(pk.PgmkitWarning, match="file's <comment>, <submodel>.$"):
        assert pk.load(file("m.xdsl", text)).nodes["a"] == {"label": "An A"}


def test_a_label_in_another_encoding_does_not_stop_the_model(file):
    path = file("m.net", edited("net", "node a {", 'node a { label = "Søren";').encode("latin-1"))
    with pytest.warns(pk.PgmkitWarning, match="labels in another encoding .*encoding="):
        assert labels(pk.load(path)) == {}
    assert labels(pk.load(path, encoding="latin-1")) == {"a": "Søren"}


@each_format
def test_every_awkward_label_stays_text_and_other_programs_open_it(folder, format):
    from pgmpy import readwrite

    gum = pytest.importorskip("pyagrum")
    texts = [*PIECES, 'a "b"\n<i>c</i>', "x = 1; }", "http://a /* b", "position = (1, 2)", "()"]
    network = built({f"n{at}": ([], ["no", "yes"], [0.25, 0.75]) for at in range(len(texts))})
    nx.set_node_attributes(network, dict(zip(network, texts, strict=True)), "label")
    nx.set_node_attributes(network, nx.circular_layout(network), "pos")
    path = folder / f"m.{format.replace('xmlbif', 'bifxml')}"
    loaded = reloaded(network, path)
    assert (labels(loaded), described(loaded)) == (labels(network), described(network))
    assert gum.loadBN(str(path)).size() == len(texts)
    if format != "net":
        theirs = getattr(readwrite, f"{format.upper()}Reader")(str(path)).get_model()
        assert described(theirs) == described(network)


@each_format
@given(networks(awkward_names), st.data())
def test_round_trip(folder, format, description, data):
    for _, _, table in description.values():
        for row in np.ndindex(np.shape(table)[:-1]):
            numbers = table
            for at in row:
                numbers = numbers[at]
            if data.draw(st.booleans()):
                numbers[:] = [0.0] * (len(numbers) - 1) + [1.0]
    network, marks = built(description), {}
    for at, cpd in enumerate(network.cpds):
        label = data.draw(awkward_names) or "a label"
        network.nodes[cpd.variable].update(
            label=label, pos=(at * 90, data.draw(st.integers(-99, 99)))
        )
        marks[cpd.variable] = cpd.estimated_zeros = {
            frozenset((v, cpd.state_names[v][i]) for v, i in zip(cpd.variables, cell, strict=True))
            for cell in np.argwhere(cpd.values == 0)
            if data.draw(st.booleans())
        }
    loaded = reloaded(network, folder / f"m.{format}")
    assert (described(loaded), labels(loaded)) == (description, labels(network))
    assert offsets(loaded, network) == offsets(network, network)
    assert {cpd.variable: getattr(cpd, "estimated_zeros", set()) for cpd in loaded.cpds} == marks


def test_the_mark_as_files_hold_it(file):
    """Entry 11 is the table's last, and its one zero. Entry 0 has since been changed."""
    text = edited("net", "node c {", 'node c { pgmkit_estimated_zeros = "0 11 99";')
    marks = pk.load(file("m.net", text)).get_cpds("c").estimated_zeros
    assert marks == {frozenset({("a", "hi"), ("b", "z"), ("c", "yes")})}


@each_format
def test_two_slices(folder, format):
    tables = {("s", 0): [0.5, 0.5], ("s", 1): [[0.9, 0.1], [0, 1]]}
    states = dict.fromkeys(tables, ("alive", "dead"))
    network = pk.bayesian_network(tables, parents={("s", 1): [("s", 0)]}, states=states)
    network.nodes["s", 1].update(label="id_s_1")
    network.cpds[1].estimated_zeros = marks = {frozenset({(("s", 0), "dead"), (("s", 1), "alive")})}
    loaded = reloaded(network, folder / f"m.{format}")
    assert (labels(loaded)["s", 1], loaded.cpds[1].estimated_zeros) == ("id_s_1", marks)


def test_uai_names_what_it_cannot_hold(folder):
    network = built(NUMBERED)
    network.nodes[0]["label"] = "An A"
    network.cpds[2].estimated_zeros = {frozenset({(0, 1), (1, 2), (2, 1)})}
    with pytest.warns(pk.PgmkitWarning) as caught:
        pk.save(network, folder / "m.uai")
    assert re.search("no labels.*keep_zeros=False", str([str(w.message) for w in caught]))


@each_format
@pytest.mark.parametrize("unit", [1e-3, 1, 100])
def test_positions_in_any_unit_become_pixels_in_proportion(folder, format, unit):
    network, shape = built(NETWORK), np.array([(0, 0), (2, 0), (1, -1)])
    nx.set_node_attributes(network, dict(zip("abc", (shape - 5) * unit, strict=True)), "pos")
    found = np.array(offsets(reloaded(network, folder / f"m.{format}"), "abc"))
    assert found[1, 0] >= 200
    assert found == pytest.approx(shape * found[1, 0] / 2, abs=1)
    assert not re.search(r"position.*-", (folder / f"m.{format}").read_text())


@pytest.mark.parametrize("pos", ["10,20", (1, 2, 3), (np.nan, 0), None])
def test_a_position_that_is_not_one(folder, pos):
    network = built(NETWORK)
    network.nodes["a"]["pos"] = pos
    with pytest.raises(pk.FormatError, match="two finite numbers"):
        pk.save(network, folder / "m.net")
    network.nodes["a"]["pos"] = (0, 100)
    assert reloaded(network, folder / "m.net").nodes["a"] == {"pos": (0, 100)}


@given(st.integers(1, 25), st.integers(0, 2), st.integers(0, 99))
def test_xdsl_lays_out_the_nodes_that_have_no_position(folder, size, placed, seed):
    edges = nx.gnp_random_graph(size, 0.15, seed).edges
    parents = {f"n{b}": [f"n{a}" for a in range(b) if (a, b) in edges] for b in range(size)}
    network = built(
        {n: (above, ["x"], np.ones([1] * (len(above) + 1))) for n, above in parents.items()}
    )
    nx.set_node_attributes(network, {f"n{at}": (200 * at, 0) for at in range(placed)}, "pos")
    pk.save(network, folder / "m.xdsl")
    found = boxes(folder / "m.xdsl")
    assert list(found) == list(network)
    assert np.min([*found.values()]) >= 0
    for a, b in itertools.combinations(found.values(), 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
    for a, b in network.edges:
        assert found[a][3] < found[b][1] or "pos" in network.nodes[b]


def test_hugins_asia_stays_the_right_way_up(data, folder):
    asia = pk.load(data / "other-tools" / "hugin_asia.net")
    assert asia.nodes["X"] == {"label": "Positive X-ray?"}
    assert asia.nodes["A"] == {"label": "Visit to Asia?", "pos": (0, 301)}
    pk.save(asia, folder / "m.xdsl")
    tops = {node: box[1] for node, box in boxes(folder / "m.xdsl").items()}
    assert all(tops[parent] < tops[child] for parent, child in asia.edges)


def test_hugins_experience_is_named(data):
    with pytest.warns(pk.PgmkitWarning, match="file's experience, state_values, subtype.$"):
        pk.load(data / "other-tools" / "hugin_bn_with_xp.net")


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["bif", "net", "bifxml", "xdsl"])
def test_the_files_of_other_tools_come_back_and_pyagrum_opens_them(data, folder, suffix):
    gum, paths = pytest.importorskip("pyagrum"), sorted(data.glob("other-tools/*"))
    assert paths
    for path in paths:
        with warnings.catch_warnings(action="ignore"):
            network = pk.load(path)
        loaded = reloaded(network, folder / f"m.{suffix}")
        assert described(loaded) == described(network)
        assert labels(network).items() <= labels(loaded).items()
        if placed := nx.get_node_attributes(network, "pos"):
            assert offsets(loaded, placed) == offsets(network, placed)
        assert gum.loadBN(str(folder / f"m.{suffix}")).sizeArcs() == len(network.edges)
