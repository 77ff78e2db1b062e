import gzip
import os
import re
import tracemalloc
import warnings
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from formats.samples import BIF, NAMED_FORMATS, NETWORK, NUMBERED, SAMPLES, described, potentials
from hypothesis import given
from hypothesis import strategies as st

import pgmkit as pk
from pgmkit.errors import PgmkitWarning

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")

PIECES = [
    *"\"'\\%/*|,;(){}[]<>&#= \t\n\r\0\x85\xa0\u2028\ufeff\uffff\ud800\udc80aA0_xé😀",
    *[
        "//",
        "/*",
        "*/",
        "-->",
        "]]>",
        "&amp;",
        "_x0041_",
        "_x_",
        "_x",
        "id_",
        "(0, 5]",
        "\\n",
        "nan",
    ],
    *["table", "default", "property", "variable", "node", "data", "class", "net"],
    'pgmkit: "_xHHHH_" in a name stands for the character U+HHHH',
]
awkward_names = st.lists(st.sampled_from(PIECES), max_size=3).map("".join) | st.text(max_size=4)


@st.composite
def networks(draw, names):
    """A description, in which neither the nodes nor the parents are in any special order."""

    def labels(most):
        if names is None:
            return draw(st.permutations(range(draw(st.integers(1, most)))))
        return draw(st.lists(names, min_size=1, max_size=most, unique=True))

    nodes = labels(4)
    states = {node: labels(3) for node in nodes}
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    network = {}
    for at, node in enumerate(nodes):
        parents = draw(st.permutations(nodes[:at]))[: draw(st.integers(0, at))]
        rows = [len(states[parent]) for parent in parents]
        table = rng.dirichlet(np.full(len(states[node]), draw(st.sampled_from([0.01, 1]))), rows)
        # Rows that are only nearly distributions must not be rescaled on the way.
        network[node] = parents, states[node], (table * rng.uniform(0.995, 1.005)).tolist()
    return {node: network[node] for node in draw(st.permutations(nodes))}


def built(description):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    network = DiscreteBayesianNetwork()
    network.add_nodes_from(description)
    for node, (parents, states, table) in description.items():
        network.add_edges_from((parent, node) for parent in parents)
        names = {other: description[other][1] for other in [node, *parents]}
        columns = np.reshape(table, (-1, len(states))).T
        cards = np.shape(table)[:-1]
        network.add_cpds(TabularCPD(node, len(states), columns, parents, cards, names))
    return network


def reloaded(model, path):
    pk.save(model, path)
    return pk.load(path)


@pytest.mark.slow
@pytest.mark.parametrize("format", NAMED_FORMATS)
@given(networks(awkward_names), st.sampled_from(["", ".gz"]))
def test_round_trip_with_awkward_names(folder, format, description, packing):
    network = reloaded(built(description), folder / f"m.{format}{packing}")
    assert described(network) == description
    assert format == "xdsl" or list(network) == list(description)


@pytest.mark.parametrize("format", NAMED_FORMATS)
def test_every_awkward_piece_as_node_parent_and_state(folder, format):
    for piece in ["", *PIECES]:
        description = {
            piece: ([], [piece, "other"], [0.25, 0.75]),
            "child": ([piece], ["other", piece], [[0.5, 0.5], [0.1, 0.9]]),
        }
        assert described(reloaded(built(description), folder / f"m.{format}")) == description


@pytest.mark.parametrize("format", NAMED_FORMATS)
@pytest.mark.parametrize("name", ["c | a, b", "a, b", "a b", "c a b"])
def test_a_name_that_spells_a_scope(folder, format, name):
    description = {**NETWORK, name: ([], ["lo, x"], [1.0])}
    assert described(reloaded(built(description), folder / f"m.{format}")) == description


@given(networks(None))
def test_uai_keeps_integer_names_in_any_order(folder, description):
    loaded = described(reloaded(built(description), folder / "m.uai"))
    assert loaded.keys() == description.keys()
    for node, (parents, states, table) in description.items():
        assert loaded[node][:2] == (parents, sorted(states))
        by_name = np.ix_(*(description[other][1] for other in [*parents, node]))
        assert np.array(loaded[node][2])[by_name].tolist() == table


@given(st.lists(st.floats(min_value=0, allow_infinity=False), min_size=6, max_size=6))
def test_potentials_keep_every_bit(folder, values):
    table = np.reshape(values, (3, 2))
    network = pk.markov_network([([1, 0], table), ([0], [1, 3]), ([0], [1, 3])])
    loaded = reloaded(network, folder / "m.uai")
    assert potentials(loaded) == [([1, 0], table.tolist()), ([0], [1, 3]), ([0], [1, 3])]


def test_an_edge_without_a_potential_survives(folder):
    network = pk.markov_network([([2], [1, 2]), ([0, 1], [[1, 2, 3], [4, 5, 6]])])
    network.add_edge(2, 1)
    loaded = reloaded(network, folder / "m.uai")
    assert sorted(loaded.edges) == [(0, 1), (1, 2)]
    assert potentials(loaded) == [*potentials(network), ([1, 2], [[1, 1]] * 3)]
    assert len(network.factors) == 2


SAVED_BY_THE_FIRST_RELEASE = {
    "bif": """\
// pgmkit: "_xHHHH_" in a name stands for the character U+HHHH
network unknown {
}
variable "1 a" {
  type discrete [ 4 ] { "(0, 5]", _x_, " _x0022__x005C__x000A_", _x005F_x0041_ };
}
probability ( "1 a" ) {
  table 0.1, 0.2, 0.3, 0.4;
}
""",
    "net": """\
% pgmkit: "_xHHHH_" in a name stands for the character U+HHHH
net
{
}
node _x0031__x0020_a
{
  states = ("(0, 5]" "_x_" " _x0022__x005C__x000A_" "_x005F_x0041_");
}
potential (_x0031__x0020_a)
{
  data = (0.1 0.2 0.3 0.4);
}
""",
    "xmlbif": """\
<!-- pgmkit: "_xHHHH_" in a name stands for the character U+HHHH -->
<BIF VERSION="0.3"><NETWORK><VARIABLE TYPE="nature"><NAME>1 a</NAME>
<OUTCOME>(0, 5]</OUTCOME><OUTCOME>_x_</OUTCOME><OUTCOME>_x0020_"\\_x000A_</OUTCOME>
<OUTCOME>_x005F_x0041_</OUTCOME></VARIABLE>
<DEFINITION><FOR>1 a</FOR><TABLE>0.1 0.2 0.3 0.4</TABLE></DEFINITION></NETWORK></BIF>
""",
    "xdsl": """\
<!-- pgmkit: "_xHHHH_" in a name stands for the character U+HHHH -->
<smile version="1.0" id="unknown"><nodes><cpt id="_x0031__x0020_a">
<state id="_x0028_0_x002C__x0020_5_x005D_"/><state id="_x_"/>
<state id="_x0020__x0022__x005C__x000A_"/><state id="_x005F_x0041_"/>
<probabilities>0.1 0.2 0.3 0.4</probabilities></cpt></nodes></smile>
""",
}


@pytest.mark.parametrize("format", NAMED_FORMATS)
def test_escapes_in_old_files_keep_their_meaning(file, format):
    network = pk.load(file(f"m.{format}", SAVED_BY_THE_FIRST_RELEASE[format]))
    assert network.states == {"1 a": ["(0, 5]", "", ' "\\\n', "_x0041_"]}


ORDINARY = {
    "c_1": (["b", "a"], ["no", "yes"], np.swapaxes(NETWORK["c"][2], 0, 1).tolist()),
    "a": ([], ["0", "1"], [1e-7, 0.9999999]),
    "b": NETWORK["b"],
}


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "net"])
def test_pyagrum_reads_our_files(folder, suffix):
    gum = pytest.importorskip("pyagrum")
    pk.save(built(ORDINARY), folder / f"m.{suffix}")
    theirs = gum.loadBN(str(folder / f"m.{suffix}"))
    for node, (parents, states, table) in ORDINARY.items():
        assert list(theirs.variable(node).labels()) == states
        values = theirs.cpt(node).reorganize([node, *reversed(parents)]).toarray()
        np.testing.assert_allclose(values, table, rtol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "0.0",
        "-1",
        "1e3",
        "1st",
        "5-12",
        "<5",
        "State 1",
        "(0, 5]",
        "a+b",
        "default",
        "data",
        "",
        "7",
    ],
)
@pytest.mark.parametrize("suffix", ["bif", "net"])
def test_pyagrum_opens_our_files_whatever_the_names(folder, suffix, name):
    gum = pytest.importorskip("pyagrum")
    description = {
        name: ([], [name, "1.0"], [0.25, 0.75]),
        "child": ([name], ["1.0", name], [[0.5, 0.5], [0.125, 0.875]]),
    }
    assert described(reloaded(built(description), folder / f"m.{suffix}")) == description
    theirs = gum.loadBN(str(folder / f"m.{suffix}"))
    assert theirs.cpt("child").toarray().tolist() == description["child"][2]


def test_bif_leaves_plain_words_and_whole_numbers_as_they_are(folder):
    states = ["low", "-1", "10", "1st", "a.b", "semi-skilled", "été"]
    pk.save(built({"a": ([], states, [1, 0, 0, 0, 0, 0, 0])}), folder / "m.bif")
    assert ", ".join(states) in (folder / "m.bif").read_text(encoding="utf-8")


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "net", "xdsl"])
def test_we_read_pyagrums_files(folder, suffix):
    gum = pytest.importorskip("pyagrum")
    gum.initRandom(1)
    theirs = gum.fastBN("a{x|y}->c{u|v}<-b[3];d[4]->c")
    gum.saveBN(theirs, str(folder / f"m.{suffix}"))
    parents, states, table = described(pk.load(folder / f"m.{suffix}"))["c"]
    assert (parents, states) == (["a", "b", "d"], ["u", "v"])
    values = theirs.cpt("c").reorganize(["c", *reversed(parents)]).toarray()
    np.testing.assert_allclose(table, values, atol=1e-6)


def test_pyagrums_uai_is_refused_where_the_order_matters(folder):
    gum, path = pytest.importorskip("pyagrum"), str(folder / "m.uai")
    gum.saveBN(gum.fastBN("a->c<-b"), path)
    with pytest.raises(pk.FormatError, match=r"line 10: .*save a network as BIF"):
        pk.load(path)
    gum.saveMRF(gum.fastMRF("a--b[3]"), path)
    with pytest.raises(pk.FormatError, match=r"pk\.markov_network"):
        pk.load(path)
    gum.saveBN(chain := gum.fastBN("a[3]->b"), path)
    np.testing.assert_allclose(described(pk.load(path))[1][2], chain.cpt("b").toarray(), atol=1e-6)


def test_a_uai_file_that_only_looks_like_pyagrums_loads_without_its_comments(file):
    commented = re.sub(r"(?m)^(1 0|1 1|3 0 1 2)$", r"\1 # a scope", SAMPLES["uai"])
    with pytest.raises(pk.FormatError, match="delete the comments"):
        pk.load(file("m.uai", commented))
    assert described(pk.load(file("m.uai", re.sub("#.*", "", commented)))) == NUMBERED


def test_pgmpys_uai_is_not_taken_for_a_markov_network(file, folder):
    from pgmpy.readwrite import UAIWriter

    text = str(UAIWriter(built(NUMBERED)))
    with pytest.raises(pk.FormatError, match=r"as pgmpy writes.*pk\.save.*BAYES to MARKOV"):
        pk.load(file("m.uai", text))
    assert described(reloaded(built(NUMBERED), folder / "m.uai")) == NUMBERED
    assert len(pk.load(file("m.uai", text.replace("BAYES", "MARKOV"))).factors) == 3


@pytest.mark.parametrize("format", ["BIF", "XMLBIF", "XDSL"])
def test_pgmpy_reads_our_files_and_we_read_its(folder, format):
    from pgmpy import readwrite

    path = folder / f"m.{format}"
    pk.save(built(ORDINARY), path)
    ids = {"a": ([], ["id_0", "id_1"], ORDINARY["a"][2])} if format == "XDSL" else {}
    assert described(getattr(readwrite, f"{format}Reader")(str(path)).get_model()) == ORDINARY | ids
    getattr(readwrite, f"{format}Writer")(built(ORDINARY)).write(str(path))
    assert described(pk.load(path)) == ORDINARY


@given(networks(awkward_names))
def test_every_xdsl_id_is_one_that_genie_takes(folder, description):
    pk.save(built(description), folder / "m.xdsl")
    for element in ElementTree.parse(folder / "m.xdsl").iterfind(".//*[@id]"):
        assert re.fullmatch("[A-Za-z][A-Za-z0-9_]*", element.get("id"))


@pytest.mark.parametrize("other", ["plain", "0", "a b", "_a"])
def test_a_name_that_starts_like_an_xdsl_prefix(folder, other):
    description = {"id_0": ([], ["id_", "id_id_0", other], [0.2, 0.3, 0.5])}
    assert described(reloaded(built(description), folder / "m.xdsl")) == description


def test_what_is_not_a_network_is_told_what_to_call(folder):
    fit = pk.network_posterior(nx.empty_graph("a", nx.DiGraph), pd.DataFrame({"a": ["x", "y"]}))
    with pytest.raises(pk.InvalidModelError, match=r"its \w+\(\)") as caught:
        pk.save(fit, folder / "m.bif")
    advised = getattr(fit, re.search(r"its (\w+)", str(caught.value))[1])()
    assert reloaded(advised, folder / "m.bif").states == {"a": ["x", "y"]}
    with pytest.raises(pk.InvalidModelError, match="Pickle it"):
        pk.save(pk.beta_posterior([1]), folder / "m.bif")
    with pytest.raises(pk.InvalidModelError, match="model comes first"):
        pk.save(folder / "m.bif", advised)


def test_a_file_far_larger_than_its_model_is_not_held_in_memory(folder):
    states = ["x" * 1000, "y" * 1000]
    roots = {node: ([], states, [0.5, 0.5]) for node in "abcdefghij"}
    network = built(roots | {"z": (list(roots), ["only"], np.ones([2] * 10 + [1]))})
    tracemalloc.start()
    try:
        pk.save(network, folder / "m.bif")
        assert tracemalloc.get_traced_memory()[1] < (folder / "m.bif").stat().st_size / 5
    finally:
        tracemalloc.stop()


def test_xdsl_puts_parents_first(folder):
    assert list(reloaded(built(ORDINARY), folder / "m.xdsl")) == ["a", "b", "c_1"]


@pytest.mark.parametrize("format", NAMED_FORMATS)
def test_other_names_become_strings_with_a_warning(folder, format):
    network = pk.bayesian_network({("x", 1): [0.5, 0.5]})
    with pytest.warns(PgmkitWarning, match=r"\('x', 1\), 0, 1 will load as strings") as caught:
        assert reloaded(network, folder / f"m.{format}").states == {"('x', 1)": ["0", "1"]}
    assert [warning.filename for warning in caught] == [__file__]


def test_names_that_would_merge_are_refused(folder):
    with pytest.raises(pk.FormatError, match="1 and '1' would both be saved as '1'"):
        pk.save(pk.bayesian_network({1: [1], "1": [1]}), folder / "m.bif")


def test_uai_numbers_other_names_with_a_warning(folder, four_cycle):
    with pytest.warns(PgmkitWarning, match="UAI holds no names"):
        loaded = reloaded(four_cycle, folder / "m.uai")
    assert potentials(loaded)[3] == ([3, 0], [[100, 1], [1, 100]])


def test_latent_marks_are_lost_with_a_warning(folder):
    network = built(NETWORK)
    network.latents = {"a"}
    with pytest.warns(PgmkitWarning, match="'a' as latent"):
        pk.save(network, folder / "m.bif")


@pytest.mark.parametrize("format", NAMED_FORMATS)
def test_only_uai_holds_markov_networks(folder, four_cycle, format):
    with pytest.raises(pk.FormatError, match=r"pk\.to_bayesian_network"):
        pk.save(four_cycle, folder / f"m.{format}")


@pytest.mark.parametrize("fault", ["model", "warning", "disk"])
def test_a_failed_save_changes_nothing(tmp_path, monkeypatch, fault):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "m.bif"
    path.write_text("precious")
    network = pk.bayesian_network({"a": [1]}) if fault == "warning" else built(NETWORK)
    if fault == "model":
        network.cpds.pop()
    if fault == "disk":
        monkeypatch.setattr(os, "fsync", full_disk)
    error = {"model": pk.InvalidModelError, "warning": PgmkitWarning, "disk": OSError}[fault]
    with pytest.raises(error):
        pk.save(network, path)
    assert path.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_saving_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target.bif", tmp_path / "link.bif"
    target.touch(0o640)
    link.symlink_to(target)
    pk.save(built(NETWORK), link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert described(pk.load(target)) == NETWORK


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.m\.bif"):
        pk.save(built(NETWORK), tmp_path / "absent" / "m.bif")


@pytest.mark.parametrize("format", SAMPLES)
def test_gz_is_the_same_file_compressed(file, folder, format):
    network = pk.load(file("in.bif", BIF))
    with warnings.catch_warnings(action="ignore"):
        pk.save(network, folder / "plain", format=format)
        pk.save(network, folder / f"m.{format}.GZ")
    packed = (folder / f"m.{format}.GZ").read_bytes()
    assert gzip.decompress(packed) == (folder / "plain").read_bytes()


@pytest.mark.parametrize(
    ("suffix", "space"), [("bif", "\t"), ("net", "\xa0"), ("xdsl", "\n   "), ("xmlbif", "\n   ")]
)
def test_escapes_outlive_a_change_of_spacing_in_their_comment(tmp_path, suffix, space):
    name, path = 'a "b"\t', tmp_path / f"model.{suffix}"
    pk.save(pk.bayesian_network({name: [0.5, 0.5]}, states={name: ["x", "y"]}), path)
    text = path.read_text(encoding="utf-8")
    assert "in a name" in text
    path.write_text(text.replace("in a name", f"in a{space}name"), encoding="utf-8")
    assert list(pk.load(path)) == [name]
