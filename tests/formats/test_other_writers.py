"""Files as older tools, learning algorithms and other systems leave them."""

import re

import pytest
from formats.samples import (
    NAMED_FORMATS,
    NETWORK,
    SAMPLES,
    XDSL,
    XMLBIF,
    described,
    edited,
    expected,
)

import pgmkit as pk
from pgmkit.formats.flips import read_flips

pytestmark = pytest.mark.filterwarnings("error")

VERSION_0_2 = """\
<?XML VERSION="1.0"?>

<!-- a comment -->
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> <!ELEMENT VALUE (#PCDATA)> ]>
<BIF><NETWORK><NAME>n</NAME>
<VARIABLE><NAME>a</NAME><TYPE>discrete</TYPE><VALUE>lo</VALUE><VALUE>hi</VALUE></VARIABLE>
<VARIABLE><NAME>b</NAME><VALUE>x</VALUE><VALUE>y</VALUE><VALUE>z</VALUE></VARIABLE>
<VARIABLE><NAME>c</NAME><VALUE>no</VALUE><VALUE>yes</VALUE><PROPERTY/></VARIABLE>
<PROBABILITY><FOR>a</FOR><TABLE>0.3 0.7</TABLE></PROBABILITY>
<PROBABILITY><FOR>b</FOR><TABLE>0.2 0.3 0.5</TABLE></PROBABILITY>
<PROBABILITY><FOR>c</FOR><GIVEN>a</GIVEN><GIVEN>b</GIVEN>
<TABLE>0.1 0.2 0.3 0.4 0.45 1 0.9 0.8 0.7 0.6 0.55 0</TABLE></PROBABILITY>
</NETWORK></BIF>
"""


@pytest.mark.parametrize("declaration", ['<?XML VERSION="1.0"?>', '<?xml version="1.0"?>', ""])
def test_xmlbif_0_2(file, declaration):
    text = declaration + VERSION_0_2.partition("?>")[2]
    assert described(pk.load(file("m.xml", text))) == NETWORK


def test_a_declaration_in_capitals_does_not_make_a_version(file):
    assert (
        described(pk.load(file("m.xml", XMLBIF.replace("xml version", "XML VERSION")))) == NETWORK
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<BIF>", '<BIF VERSION="0.3">', "line 6: .*another order"),
        ("PROBABILITY", "DEFINITION", "line 6: .*another order"),
        ("<VALUE>no</VALUE><VALUE>yes</VALUE>", "<OUTCOME>no</OUTCOME>", "another order"),
        ("discrete", "continuous", "line 6: 'a' .* 'continuous'"),
        ("<FOR>b</FOR>", "<FOR>b</FOR><ENTRY/>", "line 10: .*<ENTRY> is not read"),
        ("0.55 0<", "0.55<", "line 12: .*should have 12 entries"),
    ],
)
def test_xmlbif_0_2_that_leaves_a_doubt(file, old, new, message):
    with pytest.raises(pk.FormatError, match=message):
        pk.load(file("m.xml", VERSION_0_2.replace(old, new)))


@pytest.mark.parametrize("format", SAMPLES)
def test_rounding_below_zero_is_zero(file, format):
    text = re.sub(r"(1\.0,? )0\.0", r"\1-1.2E-7", SAMPLES[format])
    with pytest.warns(pk.PgmkitWarning, match="entries for ('c'|2) are below zero") as caught:
        assert described(pk.load(file(f"m.{format}", text))) == expected(format)
    assert len(caught) == 1


def test_rounding_below_zero_in_a_noisy_max(file):
    node = (
        '<noisymax id="c"><state id="y"/><state id="n"/><parents>a</parents>'
        "<parameters>0.75 0.25 -1e-16 1 0 1</parameters></noisymax>"
    )
    with (
        pytest.warns(pk.PgmkitWarning, match="noisy-MAX"),
        pytest.warns(pk.PgmkitWarning, match="'c' are below zero"),
    ):
        network = pk.load(file("m.xdsl", re.sub(r'(?s)<cpt id="c">.*</cpt>', node, XDSL)))
    assert described(network)["c"][2] == [[0.75, 0.25], [0, 1]]


def test_a_potential_has_no_scale_to_tell_rounding_by(file):
    with pytest.raises(pk.FormatError, match="not negative"):
        pk.load(file("m.uai", "MARKOV 1 2 1 1 0 2 1 -1e-7"))


@pytest.mark.parametrize("format", NAMED_FORMATS)
def test_a_row_that_learning_never_saw_is_uniform(file, format):
    text = SAMPLES[format].replace("0.45", "0").replace("0.55", "0")
    with pytest.warns(pk.PgmkitWarning, match="rows of 'c' hold only zeros") as caught:
        table = described(pk.load(file(f"m.{format}", text)))["c"][2]
    assert table == [NETWORK["c"][2][0], [[0.4, 0.6], [0.5, 0.5], [1, 0]]]
    assert len(caught) == 1


def test_hugin_counts_with_an_empty_row(file):
    text = edited("net", "(0.4 0.6) (0.45 0.55)", "(4 6) (0 0)").replace("0.2 0.3 0.5", "0 0 0")
    with pytest.warns(pk.PgmkitWarning) as caught:
        network = described(pk.load(file("m.net", text)))
    assert network["b"][2] == [1 / 3] * 3
    assert network["c"][2][1] == [[0.4, 0.6], [0.5, 0.5], [1, 0]]
    weights, zeros = (str(warning.message) for warning in caught)
    assert "of 'c' do not sum" in weights
    assert "'b', 'c' hold only zeros" in zeros


@pytest.mark.parametrize("format", NAMED_FORMATS)
@pytest.mark.parametrize(
    ("encoding", "name"),
    [("latin-1", "baß"), ("cp1252", "5€"), ("utf-16", "é高"), ("shift_jis", "高表")],
)
def test_a_named_encoding(file, format, encoding, name):
    path = file(f"m.{format}", re.sub(r"\blo\b", name, SAMPLES[format]).encode(encoding))
    assert pk.load(path, encoding=encoding).states["a"] == [name, "hi"]
    if not (encoding == "utf-16" and format.startswith("x")):  # which XML tells by its first bytes
        with pytest.raises(pk.FormatError, match=r"line \d+: .*encoding='"):
            pk.load(path)


def test_a_named_encoding_overrules_a_declaration(file):
    text = XDSL.replace("?>", ' encoding="ISO-8859-1"?>').replace('"lo"', '"é"')
    assert pk.load(file("m.xdsl", "\ufeff" + text), encoding="utf-8").states["a"] == ["é", "hi"]


def test_evidence_and_flips_take_an_encoding(file):
    assert pk.load_evidence(file("e", "1 4 2".encode("utf-16")), encoding="utf-16") == {4: 2}
    assert read_flips(file("f", "H\nT".encode("utf-16")), encoding="utf-16").tolist() == [1, 0]


@pytest.mark.parametrize("format", ["bif", "xdsl"])
def test_a_wrong_encoding(file, format):
    path = file(f"m.{format}", edited(format, "lo", "é"))
    for encoding in ("unheard-of", "hex", 8):
        with pytest.raises(pk.InvalidDataError, match="encoding must name"):
            pk.load(path, encoding=encoding)
    with pytest.raises(pk.FormatError, match="is not ascii text"):
        pk.load(path, encoding="ascii")
    with pytest.raises(pk.FormatError, match="is not utf-32 text"):
        pk.load(path, encoding="utf-32")


@pytest.mark.parametrize("content", SAMPLES)
def test_a_file_under_the_wrong_suffix_is_told_its_format(file, content):
    for suffix in SAMPLES.keys() - {content}:
        with pytest.raises(pk.FormatError, match=f"pass format='{content}'"):
            pk.load(file(f"m.{suffix}", SAMPLES[content]))


@pytest.mark.parametrize(
    ("format", "old", "opening", "closing"),
    [("xmlbif", "<NAME>n</NAME>", "<a>", "</a>"), ("net", "(0.2 0.3 0.5)", "(", ")")],
)
def test_deep_nesting_needs_no_recursion(file, format, old, opening, closing):
    text = edited(format, old, opening * 100_000 + old + closing * 100_000)
    assert described(pk.load(file(f"m.{format}", text))) == NETWORK
