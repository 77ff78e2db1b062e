import gzip
import re
import tracemalloc

import pytest
from formats.samples import BIF, NETWORK, ROWS, SAMPLES, XDSL, described, edited
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmkit as pk
from pgmkit.formats.files import load_snapshot

NODE_C = XDSL[XDSL.index('<cpt id="c">') : XDSL.index("</nodes>")]


def node_c(kind, content):
    states = '<state id="no"/><state id="yes"/>'
    return f'<{kind} id="c">{states}<parents>a</parents>{content}</{kind}>'


def noisy(strengths, parameters):
    content = f"<strengths>{strengths}</strengths><parameters>{parameters}</parameters>"
    return node_c("noisymax", content)


def deterministic(results):
    return node_c("deterministic", f"<resultingstates>{results}</resultingstates>")


@pytest.mark.parametrize(
    ("format", "old", "new", "line", "message"),
    [
        ("bif", "[ 3 ]", "[ 4 ]", 4, "Expected 4 states of 'b', but found 3"),
        ("bif", "x, y, z", "x, y, x", 4, "'x' more than once"),
        ("bif", "variable b", "variable a", 4, "'a' is declared twice"),
        ("bif", "discrete [ 3 ] { x, y, z }", "continuous", 4, "'b' .* 'continuous'"),
        ("bif", "variable b", "varaible b", 4, "Expected 'network', 'variable' or"),
        ("bif", "a, b )", "a, B )", 8, "'B' is not declared. Did you mean 'b'"),
        ("bif", "a, b )", "a, b", 8, r"Expected \( child \| parents \)"),
        ("bif", "(lo, y)", "(lo, w)", 11, "'w' is not a state of 'b'"),
        ("bif", "(lo, y)", "(lo)", 11, "a state in brackets for each parent"),
        ("bif", "(lo, y)", "(lo, x)", 11, r"row \('lo', 'x'\) twice"),
        ("bif", "  (lo, y) 0.2, 0.8;\n", "", 8, r"Expected the row \('lo', 'y'\)"),
        ("bif", "0.9;\n  (hi, x) 0.4,", "0.9, 0.4;\n  (hi, x)", 9, "Expected 2 numbers .* not 3"),
        ("bif", "0.45", "0.4five", 12, "Expected a number, but found '0.4five'"),
        ("bif", "0.45", "0.4_5", 12, "Expected a number"),
        ("bif", "0.45", "nan", 8, "The table of 'c' holds nan at .*'hi', .*'y', .*'no'"),
        ("bif", "0.45", "0.9", 8, "row for .*'hi', .*'y' sums to 1.45"),
        ("bif", "table 0.3, 0.7", "table 1.5, -0.5", 6, "not negative"),
        ("bif", "table 0.3, 0.7", "table 1e308, 1e308", 6, "sums to inf"),
        ("bif", "table 0.3, 0.7", "table 0,3, 0,7", 6, "should have 2 entries, but has 4"),
        ("bif", "table 0.3, 0.7;", "", 6, "Expected a table for 'a'"),
        ("bif", "table 0.3, 0.7;", "table 0.3, 0.7; table 1, 0;", 6, "more than one table"),
        ("bif", ROWS, ROWS + "table 1 0;", 9, "both a whole table and rows"),
        ("bif", "(lo, y) 0.2,", "default", 11, "Expected 2 numbers"),
        ("bif", "probability ( a ) { table 0.3, 0.7; }", "", 3, "Expected a table for 'a'"),
        ("bif", BIF, BIF + "probability ( a ) { table 1 0; }", 16, "'a' has more than one table"),
        ("bif", "( a ) { table", "( a | c ) { default", 8, "cycle: 'a' -> 'c' -> 'a'"),
        ("bif", "( a ) { table", "( a | a ) { default", 6, "names 'a' more than once"),
        ("bif", BIF, BIF + "/* never closed", 16, "found '/\\* never closed'"),
        ("bif", "0.0;\n}", "0.0;", 14, "found the end of the file"),
        ("net", "node b", "continuous node b", 3, "'b' .* 'continuous'"),
        ("net", "node b", "decision b", 3, "'b' .* 'decision'"),
        ("net", "node b", "utility b", 3, "'b' .* 'utility'"),
        ("net", "node b", "discrete function b", 3, "'b' .* 'discrete function'"),
        ("net", 'states = ("x" "y" "z");', "", 3, "Expected the states of 'b'"),
        ("net", '"z");', '"z") label = "b";', 3, "Expected a list in brackets"),
        ("net", "data = (0.3 0.7);", "model_data = (1);", 5, "Expressions are not evaluated"),
        ("net", "= (0.3 0.7);", "= (0.3 0.7); data = (1 0);", 5, "'data' once"),
        ("net", "= (0.3 0.7)", "= (1.001 -0.001)", 5, "not negative"),
        ("net", "= (0.3 0.7)", "= (1e-9 -1e-9)", 5, "not negative"),
        ("net", "= (0.3 0.7)", "= (-3 -7)", 5, "not negative"),
        ("net", "0.6) (0.45", "0.6 0.45) (", 9, "Expected 2 numbers in a row of 'c', not 3"),
        ("net", "(0.45 0.55)", "", 7, "should have 12 entries, but has 10"),
        ("net", "0.0)))", "0.0))", 8, "brackets"),
        ("net", "| a b", "| a d", 7, "'d' is not declared"),
        ("uai", "BAYES", "BAYESIAN", 1, "Expected MARKOV or BAYES"),
        ("uai", "2 3 2", "2 0 2", 3, "states of variable 1, a whole number from 1 up"),
        ("uai", "2 3 2", "2 2.5 2", 3, "but found 2.5"),
        ("uai", "3 0 1 2", "3 0 1 3", 7, "3 is not declared"),
        ("uai", "\n12\n", "\n10\n", 10, "should have 12 entries, but has 10"),
        ("uai", " 0.0\n", "\n", 12, "12 entries of a table, but found the end"),
        ("uai", " 0.0\n", " 0.0\n5", 13, "Expected the end of the file"),
        ("uai", "0.45", "0,45", 12, "Expected a number, but found '0,45'"),
        ("uai", "3 0 1 2", "3 2 1 0", 10, "0 has more than one table"),
        ("xmlbif", '"nature"', '"decision"', 3, "'a' .* 'decision'"),
        ("xmlbif", "<NAME>b</NAME>", "", 4, "Expected one <NAME>"),
        ("xmlbif", "<OUTCOME>y", "<OUTCOME>", 4, "Expected a name in <OUTCOME>"),
        ("xmlbif", "<GIVEN>b", "<GIVEN>d", 8, "'d' is not declared"),
        ("xmlbif", "0.45", "x", 10, "Expected a number"),
        ("xmlbif", "0.5</TABLE>", "0.5</TABLE><TABLE/>", 7, "one <TABLE> .* found 2"),
        ("xmlbif", "0.5</TABLE>", "0.5", 7, "mismatched tag"),
        ("xmlbif", SAMPLES["xmlbif"], XDSL, 2, "format='xdsl'"),
        ("xmlbif", "?>", ' encoding="Shift_JIS"?>', 1, "encoding"),
        ("xmlbif", "?>", ' encoding="unheard-of"?>', 1, "encoding"),
        ("xdsl", "</nodes>", '<utility id="u"/></nodes>', 9, "'u' .* 'utility'"),
        ("xdsl", "</nodes>", '<equation id="e"/></nodes>', 9, "'e' .* 'equation'"),
        ("xdsl", 'id="c"', 'id="c" dynamic="plate"', 6, "'c' .* 'dynamic'"),
        ("xdsl", "</nodes>", '</nodes><dynamic><cpt id="c"/></dynamic>', 9, "'c' .* 'dynamic'"),
        ("xdsl", '<state id="y"/>', "<state/>", 4, "attribute 'id'"),
        ("xdsl", NODE_C, deterministic("no"), 6, "Expected 2 resulting states"),
        ("xdsl", NODE_C, deterministic("no maybe"), 6, "'maybe' is not a state of 'c'"),
        ("xdsl", NODE_C, noisy("0 0", ".9 .1 0 1 0 1"), 6, "strengths of 'c'"),
        ("xdsl", NODE_C, noisy("0 1", ".9 .1 0 1"), 6, "3 distributions of 2 numbers"),
        ("xdsl", NODE_C, noisy("0 1", ".9 .9 0 1 0 1"), 6, "3 distributions of 2 numbers"),
    ],
    ids=lambda value: str(value)[:24],
)
@pytest.mark.filterwarnings("error")
def test_errors_name_the_file_the_line_and_the_cause(file, format, old, new, line, message):
    path = file(f"m.{format}", edited(format, old, new))
    with pytest.raises(pk.FormatError, match=f"^{re.escape(str(path))}, line {line}: .*{message}"):
        load_snapshot(path)


@pytest.mark.parametrize("format", SAMPLES)
@pytest.mark.parametrize("content", [b"", b" \n", b"\x89PNG\r\n\x1a\n\0\0", b"\xff\xfe\xfd"])
def test_empty_and_binary_files(file, format, content):
    with pytest.raises(pk.FormatError, match=r"line \d+: Expected"):
        load_snapshot(file(f"m.{format}", content))


@pytest.mark.parametrize("format", ["bif", "net"])
def test_text_in_another_encoding(file, format):
    text = edited(format, "lo", "baß")
    with pytest.raises(pk.FormatError, match=r"line \d: The name 'ba.' is not UTF-8"):
        load_snapshot(file(f"m.{format}", text.encode("latin-1")))
    with pytest.raises(pk.FormatError, match="UTF-16"):
        load_snapshot(file(f"m.{format}", text.encode("utf-16")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: Expected the number of observed variables"),
        ("2\n0 1\n3", "line 3: Expected the state of variable 3"),
        ("2 0 1 3 0 4 1", "Expected the end of the file"),
        ("1 0 -1", "from 0 up, but found -1"),
        ("2 0 1 0 0", "both state 1 and state 0"),
        ("2\n1 0 1\n1 0 0\n", "one sample of evidence, but the file has 2"),
        ("2\n0\n1 3 1\n", "one sample of evidence, but the file has 2"),
    ],
)
def test_bad_evidence(file, text, message):
    with pytest.raises(pk.FormatError, match=message):
        pk.load_evidence(file("m.evid", text))


def test_unknown_formats_and_missing_files(file, folder):
    with pytest.raises(pk.FormatError, match="suffix names no format"):
        load_snapshot(file("m.txt", BIF))
    with pytest.raises(pk.FormatError, match=r"Netica.*XDSL"):
        load_snapshot(file("m.dne", "// ~->[DNET-1]->~"))
    with pytest.raises(pk.FormatError, match="Unknown format 'dsc'"):
        load_snapshot(file("m.bif", BIF), format="dsc")
    with pytest.raises(FileNotFoundError):
        load_snapshot(folder / "absent.bif")


@pytest.mark.parametrize("format", ["bif", "net", "xmlbif", "xdsl", "uai", "bif.gz"])
def test_no_cut_file_gives_a_partial_model(file, format):
    content = SAMPLES[format.removesuffix(".gz")].strip().encode()
    content = gzip.compress(content) if format.endswith(".gz") else content
    # UAI has no closing mark, so a cut inside its last number leaves a valid file.
    for length in range(len(content) - 2 * (format == "uai")):
        with pytest.raises(pk.FormatError):
            load_snapshot(file(f"m.{format}", content[:length]))


INSERTS = [
    *(bytes([byte]) for byte in b'"(){}[];,|=%/<>&\\\n 019.-e\0\xff'),
    *[b"", b"//", b"/*", b"nan", b"1e999", b"9" * 30, b"table", b"default", b"property"],
]
edits = st.tuples(st.integers(0, 999), st.integers(0, 12), st.sampled_from(INSERTS))


@pytest.mark.parametrize("format", SAMPLES)
@pytest.mark.filterwarnings("error", "ignore::pgmkit.errors.PgmkitWarning")
@settings(max_examples=4 * settings().max_examples)
@given(st.lists(edits, min_size=1, max_size=3))
def test_a_damaged_file_loads_or_raises_our_error(file, format, changes):
    content = SAMPLES[format].encode()
    for at, length, insert in changes:
        at %= len(content)
        content = content[:at] + insert + content[at + length :]
    path = file(f"m.{format}", content)
    try:
        model = load_snapshot(path)
    except (pk.FormatError, pk.TooLargeError) as error:
        assert re.match(rf"{re.escape(str(path))}, line \d+: ", str(error))
    else:
        assert len(model.nodes) == 3


def wide_bif(parents, states):
    names = [f"v{at}" for at in range(parents + 1)]
    kind = f"type discrete [{len(states)}] {{ {', '.join(states)} }};"
    row = "1" + " 0" * (len(states) - 1)
    return "".join(
        [f"variable {name} {{ {kind} }}" for name in names]
        + [f"probability ({name}) {{ table {row}; }}" for name in names[1:]]
        + [f"probability (v0 | {', '.join(names[1:])}) {{ default {row}; }}"]
    )


def wide_noisy_or(parents):
    states = '<state id="y"/><state id="n"/>'
    names = [f"v{at}" for at in range(parents)]
    roots = (f'<cpt id="{name}">{states}<probabilities>1 0</probabilities></cpt>' for name in names)
    return (
        f'<smile><nodes>{"".join(roots)}<noisymax id="c">{states}'
        f"<parents>{' '.join(names)}</parents>"
        f"<parameters>{'.5 .5 0 1 ' * parents} 0 1</parameters></noisymax></nodes></smile>"
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("states.uai", "MARKOV 1 1000000000 0"),
        ("table.uai", "MARKOV 3 9000 9000 9000 1 3 0 1 2 729000000000 1"),
        ("default.bif", wide_bif(40, "xy")),
        ("noisy.xdsl", wide_noisy_or(40)),
        ("packed.bif.gz", gzip.compress(b" " * 2**22) * 100),
    ],
    ids=lambda value: value if len(value) < 16 else "",
)
def test_a_small_file_that_means_something_huge_is_refused_before_allocating(file, name, content):
    path = file(name, content)
    tracemalloc.start()
    try:
        with pytest.raises(pk.TooLargeError, match=r"limit is 256\.0 MiB\. Raise max_size"):
            load_snapshot(path)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_the_limit_can_be_changed(file):
    with pytest.raises(pk.TooLargeError, match="The file holds"):
        pk.load(file("m.bif", BIF), max_size=100)
    assert described(pk.load(file("m.bif", BIF), max_size=5000)) == NETWORK


def test_the_most_variables_in_a_table(file, folder):
    network = pk.load(file("m.bif", wide_bif(63, "x")))
    for format in ("bif", "net", "xmlbif", "xdsl"):
        pk.save(network, folder / f"m.{format}")
        assert described(pk.load(folder / f"m.{format}")) == described(network)
    with pytest.raises(pk.FormatError, match="Expected a table for 'v0'"):
        pk.load(file("m.bif", wide_bif(63, "x").replace("default 1;", "")))
    with pytest.raises(pk.FormatError, match="at most 64 variables"):
        pk.load(file("m.bif", wide_bif(64, "x")))


def with_entities(declarations):
    return edited("xmlbif", "?>", f"?><!DOCTYPE BIF [{declarations}]>").replace(">lo<", ">&e;<")


def test_only_entities_in_the_file_are_read(file):
    assert described(pk.load(file("m.xml", with_entities('<!ENTITY e "lo">')))) == NETWORK
    outside = file("outside.txt", "lo").as_uri()
    with pytest.raises(pk.FormatError, match="line 3: This entity is defined outside"):
        pk.load(file("m.xml", with_entities(f'<!ENTITY e SYSTEM "{outside}">')))


def test_entities_cannot_multiply_without_end(file):
    levels = "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(9))
    text = with_entities(f'<!ENTITY e0 "{"x" * 100}">{levels}<!ENTITY e "&e9;">')
    with pytest.raises((pk.FormatError, pk.TooLargeError)):
        load_snapshot(file("m.xml", text))
