import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgmkit as pk
from pgmkit.formats.flips import read_flips

SPELLINGS = [("1", "0"), ("1.0", "0.0"), ("H", "t"), ("heads", "TAILS"), ("Yes", "no"), ("T", "F")]


@given(
    flips=st.lists(st.booleans(), min_size=3, max_size=8).filter(lambda flips: len({*flips}) == 2),
    spelling=st.sampled_from(SPELLINGS),
    delimiter=st.sampled_from(",;\t"),
    header=st.booleans(),
    before=st.sampled_from([None, "index", "name"]),
    after=st.booleans(),
    cell=st.sampled_from(["{}", " {} ", '"{}"', ' "{}" ']),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]),
)
def test_any_layout(
    file, flips, spelling, delimiter, header, before, after, cell, line_end, encoding
):
    rows = [["id", "résultat", "grams"]] if header else []
    for at, flip in enumerate(flips):
        rows.append([at if before == "index" else "Zoë", spelling[not flip], 2.5 + at])
    lines = (delimiter.join(map(cell.format, row[before is None : 2 + after])) for row in rows)
    path = file("flips.csv", line_end.join(lines).encode(encoding))
    assert read_flips(path).tolist() == flips
    assert read_flips(path, column="2" if before else "1").tolist() == flips


@pytest.mark.parametrize(
    ("text", "column", "flips"),
    [
        ("1", None, "1"),
        ("T\nT\nH", None, "001"),
        ("T\nT\nF", None, "110"),
        ("heads\ntails\nH", None, "101"),
        ("heads\n0\n1", None, "01"),
        ("Heads\nno\nyes", None, "01"),
        ("1.000000000000000000e+00\n0.000000000000000000e+00", None, "10"),
        ("who;flip\nAnn;1,0\nBob;0,0", None, "10"),
        (",0\n0,1\n1,0", None, "10"),
        (",0\n0,1\n1,0", "0", "10"),
        ('"","x"\n"1",0\n"2",1', None, "01"),
        ("n,y\n1,0\n2,0\n3,1", "y", "001"),
        ("t,flip\n1,0\n2,0\n3,1", None, "001"),
        ("#,flip\n1,H\n2,T", None, "10"),
        ("sep=;\nnote;flip\na,b;H\nc,d;T", None, "10"),
        ('My coin\n""\nflip\n1\n0', None, "10"),
        ("My coin\n\nflip\n1\n0", None, "10"),
        ("My coin,\nid,flip\n7,H\n8,T\n,\n9,T", None, "100"),
        ("# tossed on Monday\n# by hand\n1\n0", None, "10"),
        ("My coin\nflip\n1\n0", "flip", "10"),
        ("flip (1=heads, 0=tails)\n1\n0", None, "10"),
        ('note,flip\n"two\nlines, even",H\n,T', None, "10"),
        ("# one, two\nAnn;1,0\nAnn;0,0\nAnn;1,0", None, "101"),
        ("id;flip;note\n1;1,0;odd\n2;0,0\n3;1,0", None, "101"),
        ("My coin\n,yes\n,no\n,no", None, "100"),
        ("My coin, 2024\n\n,flip,note\n1,no,odd\n2,yes,\n3,no,", None, "010"),
        (",flip\n0,1\n1,0", None, "10"),
        ("sep=,\nnote;1,flip\na;b,H\nc;d,T", None, "10"),
        ("a,b\n1,0\n1,1", "b", "01"),
        ("a,b\n1,0\n1,1", "B", "01"),
        ("a,b\n1,0\n1,1", "1", "11"),
        ("y\n0\n1", "y", "01"),
        ("tails\n0\n1", "tails", "01"),
    ],
)
def test_files_with_one_reading(file, text, column, flips):
    read = read_flips(file("flips.csv", text), column=column)
    assert read.dtype == bool
    assert read.tolist() == [flip == "1" for flip in flips]


@pytest.mark.parametrize(
    ("text", "column", "line", "cause"),
    [
        (" \n", None, 1, "empty"),
        ("flip\n", None, 1, "only a header"),
        ("1\n\n0\n2", None, 4, "found '2'"),
        ("2\n1\n0", None, 1, "found '2'"),
        ("NA\n1\n0", None, 1, "found 'NA'"),
        ("0.7\n1\n0", None, 1, "found '0.7'"),
        ("1\n01\n0", None, 2, "found '01'"),
        ("H T\nH\nT", None, 1, "found 'H T'"),
        ("flip\nx\nH", None, 2, "found 'x'"),
        ("haeds\ntails\nheads", None, 1, "mistyped flip"),
        ("H\nT\n1", None, 3, "Expected heads/tails like the flips above"),
        ("T\nH\nF", None, 3, "Expected heads/tails like the flips above"),
        ("y\n1\n0", None, 2, "If 'y' is a header"),
        ("T\nT", None, 1, "tails or true"),
        ("tails\n1\n0", None, 1, "means tails"),
        ("id,is_tails\n7,yes\n8,no\n9,no", None, 1, "means tails"),
        ("id,flip\n1,H\n2,\n3,T", None, 3, "an empty cell"),
        ("name,flip\nAnn,\nBob,H\nCy,T", None, 2, "an empty cell"),
        ("name,flip\n\nAnn,\nBob,H\nCy,T", None, 3, "an empty cell"),
        ("H;odd\nH\nT\nT", None, 1, "mistyped flip"),
        (",is_tails,\n0,1,\n1,0,", None, 1, "means tails"),
        (",tails\n0,1\n1,0", None, 1, "means tails"),
        ('flip\n1\n""\n0', None, 3, "an empty cell"),
        ("a,b\n1,0\n0,0", None, 1, "'a', 'b' all hold flips"),
        ("flip,fair\nH,1\nx,1\nT,1", None, 1, "'flip', 'fair' all hold flips"),
        ("H,T,H", None, 1, "one flip a line"),
        ("1,0\n0,0", None, 1, "all hold flips"),
        ("side,count\nH,52\nT,48", None, 2, "counts of heads and tails"),
        ("heads,tails\n52,48", None, 2, "no column holds"),
        ("id,name\n1,Ann\n2,Bob\n3,Cy", None, 2, "no column holds"),
        ('flip,note\nH,"open\nT,x\nT,y', None, 2, "quotes in pairs"),
        ('"a","b"\n"1",0,1\n"2",1,1', "b", 2, "more cells than the header"),
        ("id,flip\n1,H", "flips", 1, "no column 'flips'.* Did you mean 'flip'"),
        ("side\nheads\ntails", "heads", 1, "no column 'heads'"),
        ("1\n0\n1", "0", 1, "no column '0'"),
        ("H\nT", "2", 1, "from 1 to 1, as there is no header"),
        ("x,x\n1,0", "x", 1, "2 columns are named 'x'"),
    ],
)
def test_doubts_name_the_line_and_the_cause(file, text, column, line, cause):
    with pytest.raises(pk.FormatError, match=rf"flips\.csv, line {line}: .*{cause}"):
        read_flips(file("flips.csv", text), column=column)


@given(
    st.lists(st.sampled_from([*'01HT,;\t\n\n\n" #x', "heads", "sep=;"]), max_size=14).map("".join),
    st.sampled_from([None, "1", "2", "x", "heads", ""]),
)
def test_any_text_gives_flips_or_our_error(file, text, column):
    with contextlib.suppress(pk.FormatError):
        assert 0 < len(read_flips(file("flips.csv", text), column=column)) <= text.count("\n") + 1
