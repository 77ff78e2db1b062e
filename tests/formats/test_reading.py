import contextlib
import csv
import gzip
import itertools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from formats.samples import (
    BIF,
    NET,
    NETWORK,
    ROWS,
    SAMPLES,
    UAI,
    XDSL,
    C,
    described,
    edited,
    expected,
    potentials,
)
from hypothesis import given
from hypothesis import strategies as st

import pgmkit as pk
from pgmkit.errors import PgmkitWarning
from pgmkit.formats.files import format_of, load_snapshot

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")

CASES = Path(__file__).parent / "cases"


@pytest.mark.parametrize(
    "case",
    list(csv.DictReader((CASES / "expected.csv").read_text().splitlines())),
    ids=lambda case: case["file"],
)
def test_files_that_other_readers_get_wrong(case):
    warns = case["file"] in ("rounding-residue.net", "free-text-property.bifxml")
    with pytest.warns(PgmkitWarning) if warns else contextlib.nullcontext():
        network = pk.load(CASES / case["file"])
    axis = {str(node): at for at, node in enumerate(network)}
    operands = []
    for factor in network.cpds if network.is_directed() else network.factors:
        operands += [factor.values, [axis[str(node)] for node in factor.variables]]
    weights = np.einsum(*operands, [axis[case["variable"]]])
    assert weights / weights.sum() == pytest.approx([*map(float, case["marginal"].split())])


RESAVED = {
    "plain": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "one line": lambda text: text.replace("\n", " ").strip().encode(),
    "padded": lambda text: ("\n \n" + text.replace("\n", " \t\n\n  ")).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "exponents": lambda text: text.replace("0.45", "45E-2").replace("0.7", ".7").encode(),
}


@pytest.mark.parametrize("way", RESAVED)
@pytest.mark.parametrize("format", SAMPLES)
def test_layout_does_not_matter(file, format, way):
    network = pk.load(file(f"m.{format}", RESAVED[way](SAMPLES[format])))
    assert described(network) == expected(format)
    assert network.check_model()


DTD = """?>
<!DOCTYPE BIF [
  <!ELEMENT BIF ( NETWORK )*>
  <!ATTLIST VARIABLE TYPE (nature|decision|utility) "nature">
]>"""


@pytest.mark.parametrize(
    ("format", "old", "new"),
    [
        ("bif", "network n {\n}", ""),
        ("bif", "}; }", "}; property position = (1, 2) ; }"),
        ("bif", "\n", " // it's \"odd; }\n"),
        ("bif", " ", " /* ; } \n variable */ "),
        ("bif", "{ table", "{ ; table"),
        ("bif", ", ", ","),
        ("bif", ", ", " "),
        ("bif", "lo,", '"lo",'),
        ("bif", "( c | a, b )", '("c" "a" "b")'),
        ("bif", "( c | a, b )", "( c a b )"),
        ("bif", "( a )", "( a | )"),
        ("bif", "table 0.3, 0.7;", "default 0.3, 0.7;"),
        ("bif", "(lo, y)", "default"),
        ("bif", ROWS, "table 0.1 0.2 0.3 0.4 0.45 1 0.9 0.8 0.7 0.6 0.55 0;"),
        ("bif", ROWS, "".join(reversed(ROWS.splitlines()))),
        ("net", "\n", " % it's \"odd; }\n"),
        ("net", "node a {", 'discrete node a { label = "states = (\\"p\\")";'),
        ("net", '"', ""),
        ("net", "(a)", "(a |)"),
        ("net", "(0.1 0.9) (0.2 0.8) (0.3 0.7)", "0.1 0.9 0.2 0.8 0.3 0.7"),
        ("net", NET, NET.replace("net { }", "class n { inputs = ();") + "} % class n"),
        ("uai", "\n", " # 1 2\n"),
        ("uai", "\n", "\nc 1 2\n"),
        ("uai", "BAYES", "bayes"),
        (
            "uai",
            "1 0\n1 1\n3 0 1 2\n2 0.3 0.7\n3 0.2 0.3 0.5",
            "1 1 1 0 3 0 1 2 3 .2 .3 .5 2 .3 .7",
        ),
        ("xmlbif", "?>", DTD),
        ("xmlbif", "?>", '?><!DOCTYPE BIF SYSTEM "absent.dtd">'),
        ("xmlbif", "<BIF ", '<BIF xmlns="urn:bif" '),
        ("xmlbif", "<NAME>a</NAME>", '<b:NAME xmlns:b="urn:bif">\n a\n</b:NAME>'),
        ("xmlbif", "0.3 0.7", "0.3 <!-- 1 --> <![CDATA[0.7]]>"),
        ("xmlbif", "DEFINITION", "PROBABILITY"),
        ("xdsl", "</nodes>", '</nodes><extensions><node id="z"><name>q</name></node></extensions>'),
    ],
)
def test_what_the_tools_write(file, format, old, new):
    assert described(pk.load(file(f"m.{format}", edited(format, old, new)))) == expected(format)


@pytest.mark.parametrize(
    ("format", "old", "new", "dropped"),
    [
        (
            "bif",
            "network n {",
            'network "a { net" { property author = Ö; property "x; }";',
            "author, free text",
        ),
        (
            "bif",
            "{ type",
            '{ property url = http://x.y/{z} ; property size = 5";\n type',
            "size, url",
        ),
        ("bif", "{ type", "{ // a; b\n property note = {a}\n and//or /* b;\n type", "note"),
        ("bif", ROWS, f"{ROWS} /* a */ property x = a//b; // c\n property y = /*;", "x, y"),
        ("bif", ROWS, f"property a = b;\n{ROWS} property table 1, 0;", "a, free text"),
        ("bif", ROWS, f'property "(lo, x) 1, 0;" ;\n{ROWS} property x = {{1}};', "free text, x"),
        (
            "net",
            "net { }",
            'net { HR_Desc = "50% \\"node\\" {x};\n"; size = (1 2); }',
            "hr_desc, size",
        ),
        ("net", "(0.3 0.7);", "(0.3 0.7); experience = (9);", "experience"),
        (
            "xmlbif",
            "</VARIABLE>",
            "<PROPERTY>any text</PROPERTY><PROPERTY/></VARIABLE>",
            "free text",
        ),
        ("xdsl", "</cpt>", '<property id="note">text</property></cpt>', "note"),
        (
            "net",
            '"hi");',
            '"hi"); subtype = number; state_values = (1 2);',
            "state_values, subtype",
        ),
        ("net", "(0.3 0.7);", "(0.3 0.7); model_nodes = (); model_data = (b);", "model_data"),
        ("net", "node a {", "node a { position = (left);", "position"),
        ("xmlbif", "<FOR>a</FOR>", "<FOR>a</FOR><PROPERTY>source = a poll</PROPERTY>", "source"),
        ("xdsl", 'id="a"', 'id="a" diagtype="target"', "diagtype="),
        ("xdsl", "</nodes>", "</nodes><cases><case/></cases>", "<case>, <cases>"),
    ],
)
def test_other_content_is_passed_over_and_named(file, format, old, new, dropped):
    with pytest.warns(PgmkitWarning, match=f"lack the file's {dropped}.$") as caught:
        assert described(pk.load(file(f"m.{format}", edited(format, old, new)))) == NETWORK
    assert len(caught) == 1


def test_bif_variables_may_follow_their_tables(file):
    declarations, _, tables = BIF.partition("probability")
    assert described(pk.load(file("m.bif", f"probability{tables}{declarations}"))) == NETWORK


@pytest.mark.parametrize(
    "names",
    [
        ["(0,5]", "(5,10]"],
        ["[0, 5)", "[5, Inf)"],
        ["very low", "Don't know"],
        ["a/b", "http://x"],
        ["f(x)", "g[h[/i].j[]]"],
        ["1) first", "2) second"],
        ['5" pipe', '6" pipe'],
        ["table", "default"],
        ["property damage", "variable"],
        ["Low", "low"],
        ["<= 5%", "a|b"],
        ["cells_x1000_ml", "_x_"],
    ],
)
def test_bif_states_without_quotes(file, names):
    text = re.sub(r"\b(lo|hi)\b", lambda match: names[match[0] == "hi"], BIF)
    assert described(pk.load(file("m.bif", text))) == {**NETWORK, "a": ([], names, [0.3, 0.7])}


@pytest.mark.parametrize("name", ["Age (years)", "x/y", "B", "probability", "a [1, 2]", "b c"])
def test_bif_nodes_without_quotes(file, name):
    network = described(pk.load(file("m.bif", re.sub(r"\ba\b", name, BIF))))
    assert network[name] == NETWORK["a"]
    assert network["c"] == ([name, "b"], ["no", "yes"], C)


@pytest.mark.parametrize("name", ["soil_property", "property damage", "property"])
def test_a_name_like_a_property_hides_no_comment(file, name):
    text = re.sub(r"\ba\b", name, BIF).replace("{ t", "{ // a remark\n t")
    text = text.replace(") {", ") // one; two\n {")
    assert described(pk.load(file("m.bif", text)))[name] == NETWORK["a"]


def test_a_name_with_an_index_may_have_free_text(file):
    text = (
        "variable x[1] { property a = b//c; type discrete [1] {y}; } probability (x[1]) {table 1}"
    )
    with pytest.warns(pk.PgmkitWarning):
        assert pk.load(file("m.bif", text)).states == {"x[1]": ["y"]}


def test_a_state_like_a_property_hides_no_comment(file):
    states = "{ property damage, /* or */ theft,\n property loss // last\n }"
    text = f"variable x {{ type discrete [3] {states}; }} probability (x) {{ table .2 .3 .5; }}"
    assert pk.load(file("m.bif", text)).states["x"] == ["property damage", "theft", "property loss"]


@pytest.mark.parametrize(("format", "comment"), [("bif", b"//"), ("net", b"%"), ("uai", b"#")])
def test_other_encodings_do_no_harm_in_a_comment(file, format, comment):
    content = comment + b" S\xf8ren\n" + SAMPLES[format].encode()
    assert described(pk.load(file(f"m.{format}", content))) == expected(format)


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "windows-1252", "UTF-16"])
def test_xml_follows_its_declared_encoding(file, encoding):
    text = XDSL.replace("?>", f' encoding="{encoding}"?>').replace('"lo"', '"baß"')
    assert pk.load(file("m.xdsl", text.encode(encoding))).states["a"] == ["baß", "hi"]


def test_hugin_weights_are_normalised_with_a_warning(file):
    with pytest.warns(PgmkitWarning, match="rows of 'a' do not sum to 1") as caught:
        network = pk.load(file("m.net", edited("net", "= (0.3 0.7)", "= (30 70)")))
    assert described(network) == NETWORK
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("attributes", "states"),
    [
        ("subtype = number; state_values = (1 2.5);", ["1", "2.5"]),
        ("subtype = interval; state_values = (0 5 infinity);", ["0 - 5", "5 - infinity"]),
        ("subtype = boolean;", ["false", "true"]),
        ("", ["0", "1"]),
    ],
)
def test_hugin_states_without_labels(file, attributes, states):
    text = edited("net", '("lo" "hi");', f'("" ""); {attributes}')
    assert pk.load(file("m.net", text)).states["a"] == states


def test_uai_bayes_without_distributions_is_a_markov_network(file):
    with pytest.warns(PgmkitWarning, match="line 8 .* Markov network") as caught:
        network = pk.load(file("m.uai", edited("uai", "2 0.3 0.7", "2 0.3 0")))
    assert caught[0].filename == __file__
    assert potentials(network) == [([0], [0.3, 0]), ([1], [0.2, 0.3, 0.5]), ([0, 1, 2], C)]
    assert sorted(network.edges) == [(0, 1), (0, 2), (1, 2)]


def test_uai_keeps_constants_repeats_and_unused_variables(file):
    network = pk.load(file("m.uai", "MARKOV 2  2 3  3  0  1 0  1 0  1 7  2 1 3  2 1 4e-3"))
    assert potentials(network) == [([], 7), ([0], [1, 3]), ([0], [1, 0.004]), ([1], [1, 1, 1])]


def test_a_table_longer_than_one_piece_of_text(file):
    values = np.random.default_rng(0).random((400, 400))
    text = "MARKOV 2 400 400 1 2 0 1 160000 " + " ".join(map(repr, values.ravel().tolist()))
    assert np.array_equal(pk.load(file("m.uai", text)).factors[0].values, values)


def with_node_c(element):
    return re.sub(r'(?s)<cpt id="c">.*</cpt>', element, XDSL)


def test_xdsl_deterministic_node(file):
    text = with_node_c(
        '<deterministic id="c"><state id="no"/><state id="yes"/><parents>a b</parents>'
        "<resultingstates>no yes yes no no yes</resultingstates></deterministic>"
    )
    table = described(pk.load(file("m.xdsl", text)))["c"][2]
    assert table == [[[1, 0], [0, 1], [0, 1]], [[1, 0], [1, 0], [0, 1]]]


@given(st.permutations(range(2)), st.permutations(range(3)), st.integers(1, 4), st.integers(0, 99))
def test_xdsl_noisy_max_against_enumeration(file, order_a, order_b, width, seed):
    rng = np.random.default_rng(seed)
    from_a, from_b, (leak,) = (rng.dirichlet(np.ones(width), size) for size in (2, 3, 1))
    from_a[order_a[-1]] = from_b[order_b[-1]] = np.eye(width)[-1]
    parameters = np.concatenate([*from_a[order_a], *from_b[order_b], leak])
    states = "".join(f'<state id="s{code}"/>' for code in range(width))
    text = with_node_c(
        f'<noisymax id="c">{states}<parents>a b</parents>'
        f"<strengths>{' '.join(map(str, order_a + order_b))}</strengths>"
        f"<parameters>{' '.join(map(str, parameters))}</parameters></noisymax>"
    )
    table = np.zeros((2, 3, width))
    for a, b, i, j, k in itertools.product(range(2), range(3), *[range(width)] * 3):
        table[a, b, min(i, j, k)] += from_a[a, i] * from_b[b, j] * leak[k]
    with pytest.warns(PgmkitWarning, match="lack the file's noisy-MAX parameters.$"):
        network = pk.load(file("m.xdsl", text))
    assert described(network)["c"][2] == pytest.approx(table, abs=1e-14)


@pytest.mark.parametrize(
    ("text", "evidence"),
    [
        ("0", {}),
        ("1\n0\n", {}),
        ("1 4 2", {4: 2}),
        ("1\n1 0\n", {1: 0}),
        ("1\n1 4 2\n", {4: 2}),
        ("2\n0 1\n3 0\n", {0: 1, 3: 0}),
        ("1\r\n2 0 1 3 0 # seen\r\n", {0: 1, 3: 0}),
    ],
)
def test_evidence(file, text, evidence):
    loaded = pk.load_evidence(file("m.evid", text))
    assert loaded == evidence
    assert all(type(number) is int for pair in loaded.items() for number in pair)


@pytest.mark.parametrize(
    ("name", "given_format", "format"),
    [
        ("a.b.BIF", None, "bif"),
        ("m.Net.GZ", None, "net"),
        ("m.xml", None, "xmlbif"),
        ("m.bifxml.gz", None, "xmlbif"),
        ("m.bif", "UAI", "uai"),
        ("m", "xdsl", "xdsl"),
    ],
)
def test_choice_of_format(file, name, given_format, format):
    assert format_of(name, given_format) == format
    network = pk.load(str(file(name, SAMPLES[format])), format=given_format)
    assert described(network) == expected(format)


def test_snapshots_and_flips_need_no_heavy_import(file, folder):
    script = (
        "import sys; from pgmkit.formats import files, flips;"
        "files.save(files.load_snapshot(sys.argv[1]), sys.argv[2]); flips.read_flips(sys.argv[3]);"
        "print({'pgmpy', 'pandas', 'networkx', 'scipy'} & set(sys.modules))"
    )
    paths = [file("m.uai", UAI), folder / "out.uai", file("flips.txt", "1\n0\n")]
    run = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert run.stdout.strip() == "set()", run.stderr


def test_published_networks_have_their_published_counts(data):
    with open(data / "bnrep" / "INDEX.csv", encoding="utf-8") as index:
        rows = list(csv.DictReader(index))
    assert rows
    for row in rows:
        network = pk.load(data / "bnrep" / f"{row['name']}.bif")
        free = sum(cpd.values.size - cpd.values[0].size for cpd in network.cpds)
        counts = [int(row[column]) for column in ("nodes", "arcs", "parameters")]
        assert [len(network), network.number_of_edges(), free] == counts, row["name"]


@pytest.mark.slow
def test_every_public_network_loads(data):
    paths = [*data.glob("bnlearn/*.gz"), *data.glob("other-tools/*")]
    assert paths
    for path in paths:
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        declared = re.findall(rb'(?m)^(?:variable |node |\s*<cpt id=")(\w+)', text)
        warns = path.name in ("hugin_test1.net", "hugin_bn_with_xp.net")
        with pytest.warns(PgmkitWarning) if warns else contextlib.nullcontext():
            assert load_snapshot(path).nodes == tuple(map(bytes.decode, declared)), path.name


def test_competition_models_fit_their_answers_and_evidence(data):
    paths = list(data.glob("uai/*.uai"))
    assert paths
    for path in paths:
        answers = iter(Path(f"{path}.MAR").read_text().removeprefix("MAR").split())
        marginals = [
            [float(next(answers)) for _ in range(int(next(answers)))]
            for _ in range(int(next(answers)))
        ]
        assert load_snapshot(path).cards == tuple(map(len, marginals)), path.name
        for node, state in pk.load_evidence(f"{path}.evid").items():
            assert marginals[node][state] == 1, path.name


@pytest.mark.parametrize("before", ["", "/* two */", "// two\n"])
def test_a_list_of_states_is_not_taken_for_a_property(tmp_path, before):
    (path := tmp_path / "house.bif").write_text(
        f"variable owns {{ type discrete [ 2 ] {before} {{ property /* a house */, cash }}; }}\n"
        "probability ( owns ) { table 0.25, 0.75; }",
        encoding="utf-8",
    )
    assert pk.load(path).states == {"owns": ["property", "cash"]}
