"""Tables as spreadsheets and R save them, and the advice that the command line gives on them."""

import csv
import gzip
import io
import json
import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from strategies import randoms

import pgmkit as pk
from pgmkit.cli import main

pytestmark = pytest.mark.filterwarnings("always::pgmkit.errors.PgmkitWarning")
FIT = "fit m.bif d.csv out.bif --json --no-keep-zeros"


def save_model(states):
    first, second = states
    tables = {first: [0.5, 0.5], second: [[0.75, 0.25], [1, 0]]}
    pk.save(pk.bayesian_network(tables, parents={second: [first]}, states=states), "m.bif")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command on a table, in which a slash stands for a new line."""
    monkeypatch.chdir(tmp_path)
    save_model({"a": ["8", "9"], "b": ["1", "2"]})

    def run(command, table=None, encoding="utf-8"):
        if table is not None:
            Path("d.csv").write_bytes(table.replace("/", "\n").encode(encoding))
        status = main(shlex.split(command))
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in command and out else out, err

    return run


def advised(message, option):
    """Each use of the option in the last advice, as it would be pasted into a shell."""
    uses = re.findall(rf"{option} (?:'[^']*'|\S+)", message.splitlines()[-1])
    assert uses, message
    return " ".join(uses)


def weight_read(run, table, option=""):
    """Each a is seen with one b, so under a prior of 1 the other has 1 / (weight + 2)."""
    status, _, err = run(f"{FIT} --weights n --prior 1 {option}", table)
    assert status == 0 and not (option and "--decimal" in err)
    return (1 / np.min(shares("b"), axis=0) - 2).sum()


def shares(node="a"):
    return pk.load("out.bif").get_cpds(node).values.tolist()


@pytest.mark.parametrize(
    "table",
    [
        "a;b/8;1/9;1/8;2",
        "a\tb/8\t1/9\t1/8\t2",
        "a|b/8|1/9|1/8|2",
        "sep=;/a;b/8;1/9;1/8;2",
        "Survey of a and b, 2024//a,b/8,1/9,1/8,2",
        "Filter;a/;/A ; B/8;1/9;1/8;2",
        '"","a","b"/"1",8,1/"2",9,1/"3",8,2',
        '"a","b"/"1",8,1/"2",9,1/"3",8,2',
        '"a" "b"/"x" 8 1/"y" 9 1/"z" 8 2',
        'a, b/"8", "1"/"9", "1"/"8", "2"',
        "a,b/8.00,1/9.000,01/8,2e0",
        "a;b/8,00;1/9,000;1/8;2",
        "a,b/8,1,/9,1,/8,2,",
        "a,b,,/8,1/9,1/8,2",
        "\ufeffa,b\r8,1\r9,1\r8,2\r",
    ],
)
def test_a_table_is_read_as_the_clean_one(run, table):
    status, data, err = run(FIT, table)
    assert (status, data["rows"], err) == (0, 3, "")
    assert data["log_likelihood"] == pytest.approx(3 * np.log(1 / 3))
    rows = run("score m.bif d.csv b --hidden b --json")[1]["rows"]
    assert [row[-3] for row in rows] == pytest.approx([0.75, 1, 0.75])


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(randoms)
def test_whatever_the_csv_module_writes_is_read(run, rng):
    pieces = ["x", "Y", ",", ";", '"', " z", "\t1", "\nq", "é", "|"]
    names = ["w" + "".join(rng.choice(pieces, 3)) + str(n) for n in range(6)]
    save_model({names[0]: names[2:4], names[1]: names[4:]})
    cells = rng.integers(2, size=8)
    dialect = {"delimiter": rng.choice(list(",;\t|")), "quoting": int(rng.integers(2))}
    rows = [[names[2 + cell], names[4]] for cell in cells]
    csv.writer(text := io.StringIO(), **dialect).writerows([["Title"], names[:2], *rows])
    logs = [row[-1] for row in run("score m.bif d.csv --json", text.getvalue())[1]["rows"]]
    assert np.exp(logs) == pytest.approx(np.where(cells, 0.5, 0.375))


def test_case_is_ignored_only_where_it_tells_nothing_apart(run):
    save_model({"gene": ["AA", "Aa"], "ill": ["né", "yes"]})
    table = "GENE,Ill/AA,YES/Aa,NE\u0301/Aa,Né"
    assert (run(FIT, table)[0], shares("gene")) == (0, pytest.approx([1 / 3, 2 / 3]))
    assert "'aa' is not a state" in run(FIT, "gene,ill/aa,yes")[2]


def test_a_packed_file(run):
    Path("d.csv.gz").write_bytes(gzip.compress(b"a,b\n8,1\n"))
    assert run("fit m.bif d.csv.gz out.bif --json")[1]["rows"] == 1


def test_an_archive_of_several_files_names_them(run):
    with zipfile.ZipFile("d.zip", "w") as archive:
        for name in ("one.csv", "two.csv"):
            archive.writestr(name, "a,b\n8,1\n")
    status, _, err = run("fit m.bif d.zip out.bif")
    assert status == 2 and "'one.csv', 'two.csv'" in err


def test_measurements_find_their_bins(run):
    save_model({"a": ["(0, 2]", "(2, 5000]"], "b": ["1", "2"]})
    assert (run(FIT, "a;b/1,5;1/2,5;1/1.250;1/(0, 2];1")[0], shares()) == (0, [0.5, 0.5])
    assert "--decimal" in run(FIT, "a;b/1.250;1")[2]
    assert run("query m.bif b --given a=3.2 --json")[1]["marginals"]["b"]["1"] == 1


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ("a;b;n/8;1;1,5", 1.5),
        ("a;b;N/8;1;1.5", 1.5),
        ("a,b,n/8,1,1.250/9,1,750", 751.25),
        ("a;b;n/8;1;1.250/9;1;0,5", 1250.5),
        ("a;b;n/8;1;1.250/9;1;0.750", 2),
        ("a;b;n/8;1;1\xa0250,5", 1250.5),
        ('a,b,n/8,1,"1,250.5"', 1250.5),
        ("a,b,n/8,1,30/9,2,20/,,50", 50),
        ("a,b,n/8,1,30/9,2,20/Total,,50", 50),
        ("id,a,b,n/x,8,1,30/Total,8,1,30/,,,", 30),
        ("a,b,n/,,(people)/8,1,30", 30),
    ],
)
def test_weights(run, table, rows):
    assert weight_read(run, table) == pytest.approx(rows)


@pytest.mark.parametrize(
    ("table", "status", "rows"),
    [
        ("a;b;n/8;1;1.250/9;1;750", 2, [751.25, 2000]),
        ('a,b,n/8,1,"1,250"/9,1,750', 2, [2000, 751.25]),
        ("a\tb\tn/8\t1\t1.250/9\t1\t750", 2, [751.25, 2000]),
    ],
)
def test_the_advice_on_the_decimal_mark(run, table, status, rows):
    found, _, err = run(f"{FIT} --weights n", table)
    options = re.findall("--decimal [.,]", err)
    assert found == status
    assert [weight_read(run, table, option) for option in options] == pytest.approx(rows)


@pytest.mark.parametrize("mark", ["9", "NA", "?", "--", "-", "-99", ".", "not asked", "#NULL!"])
def test_the_advice_on_a_mark_of_an_empty_cell(run, mark):
    status, _, err = run(FIT, f"a,b/9,1/9,2/9,{mark}/8,1")
    assert status == 2 and "line 4: Row 3, column 'b'" in err
    assert run(f"{FIT} {advised(err, '--missing')}")[::2] == (0, "")
    assert shares() == pytest.approx([0.25, 0.75])


def test_a_mark_that_is_also_a_state(run):
    status, _, err = run(f"{FIT} --missing 9", "a,b/9,1/9,2/9,9/8,1")
    assert status == 0 and "'9' is a state of 'a'" in err
    assert advised(err, "--missing") == "--missing b=9"
    assert run(f"{FIT} --missing=--", "a,b/9,--/8,1")[::2] == (0, "")


def test_the_advice_on_encodings(run):
    save_model({"âge": ["8", "9"], "b": ["1", "2"]})
    command = "score m.bif d.csv b --json"
    status, _, err = run(command, "âge,b/9,", "cp1252")
    assert status == 2
    assert run(f"{command} {advised(err, '--data-encoding')}")[1]["rows"] == [[1, 0, np.log(0.5)]]
    assert "pass --data-encoding in its place" in run(f"{command} --encoding cp1252")[2]
    assert "utf-16" in run(command, "âge\tb/9\t", "utf-16")[2]
    assert run(f"{command} --data-encoding utf-16")[1]["rows"][0][0] == 1
    assert "Did you mean 'âge'?" in run(command, "age,b/9,")[2]


def test_the_advice_on_the_separator_and_the_header(run):
    assert "pass --sep or --header" in run(FIT, "a:b/8:1")[2]
    assert run(f"{FIT} --sep :")[1]["rows"] == 1
    assert "pass --sep or --header" in run(FIT, "a,b/are the columns/a,b/8,1")[2]
    assert run(f"{FIT} --header 3")[1]["rows"] == 1


@pytest.mark.parametrize("name", ["Freq", "count", "n", "_weight", "case count"])
def test_the_advice_on_a_column_of_counts(run, name):
    status, _, err = run(FIT, f"a,b,year,{name}/8,1,2020,30/9,1,2021,10")
    assert (status, err.count("\n")) == (2, 1) and "--no-weights" in err
    assert run(f"{FIT} {advised(err, '--weights')}")[::2] == (0, "")
    assert shares() == pytest.approx([0.75, 0.25])
    assert (run(f"{FIT} --no-weights")[::2], shares()) == ((0, ""), [0.5, 0.5])
    assert "either" in run(f"{FIT} --no-weights --weights year")[2]
    assert run("score m.bif d.csv a")[::2] == (0, "")
    assert "--weights" in run("score m.bif d.csv a --json")[2]


def test_columns_that_do_not_count_the_rows_stop_nothing(run):
    status, data, err = run(FIT, "a,b,weight/8,1,70/8,1,82/9,1,64")
    assert (status, data["rows"]) == (0, 3) and "--weights weight" in err
    assert run(FIT, "a,b,n,account/8,1,1,x7/9,1,1,y2")[::2] == (0, "")
    assert run(FIT, "a,b,Freq/8,1,70/8,1,82/9,1,64")[0] == 2


def test_a_target_is_not_its_own_evidence(run):
    status, data, err = run("score m.bif d.csv a --json", "a,b/8,1/,1/9,1")
    assert (status, err, data["columns"]) == (0, "", ["a", "a=8", "a=9", "log_likelihood"])
    assert [row[0] for row in data["rows"]] == ["8", "", "9"]
    assert [row[1] for row in data["rows"]] == pytest.approx([3 / 7] * 3)
    assert data["log_likelihood"] == pytest.approx(3 * np.log(7 / 8))
    assert run("score m.bif d.csv a --json --hidden a")[1] == data
    assert run("score m.bif d.csv a b --json")[1]["rows"][0][2:] == [0.5, 0.5, 0.875, 0.125, 0]
    whole = run("score m.bif d.csv --json")[1]["rows"]
    assert np.exp(whole).ravel() == pytest.approx([3 / 8, 7 / 8, 1 / 2])


@pytest.mark.parametrize(
    "table", ["id,other,a/x,2,/y,1,", "id;other;a/x;2,0;/y;1;", "id,b.,a/x,no,/y,yes,"]
)
def test_a_renamed_column_is_refused(run, table):
    status, _, err = run("score m.bif d.csv a --json", table)
    assert status == 2 and "no column for 'b'" in err
    _, data, err = run(f"score m.bif d.csv a --json {advised(err, '--hidden')}")
    assert ([row[2] for row in data["rows"]], err) == ([0.5, 0.5], "")


def test_a_node_with_no_column_is_named(run):
    status, data, err = run("score m.bif d.csv a --json", "id,a,note/p1,,late/p2,,")
    assert (status, data["rows"][0][2]) == (0, 0.5) and "no column for 'b'" in err
    assert run("score m.bif d.csv a --json --hidden b")[1:] == (data, "")


def test_the_advice_that_comes_from_the_library(run):
    assert "name it in --hidden." in run(FIT, "b/1/2")[2]
    assert run(f"{FIT} --hidden a")[1]["log_likelihood"] == pytest.approx(2 * np.log(0.5))
    assert "--max-iterations" in run(f"{FIT} --max-iterations 1", "a,b/8,1/9,2/,1/9,1")[2]
    assert run(f"{FIT} --max-iterations 1000")[0] == 0
    Path("m.net").write_bytes(Path("m.bif").read_bytes())
    assert run(f"info m.net {advised(run('info m.net')[2], '--format')}")[0] == 0
    Path("m.bif").write_bytes(Path("m.net").read_text().replace("8", "é").encode("latin-1"))
    assert "é" in run(f"query m.bif {advised(run('query m.bif')[2], '--encoding')}")[1]
    for option in ("--max-size", "--max-memory"):
        assert f"Raise {option}" in run(f"query m.net --format bif {option} 10")[2]
        assert run(f"query m.net --format bif {option} 1e6")[0] == 0


def test_score_gives_a_line_for_each_row(run):
    status, out, err = run("score m.bif d.csv", "a,b/8,1//9,2/,/")
    lines = out.splitlines()[1:]
    assert (status, len(lines), lines[2]) == (0, 4, "-inf") and "no marginals: 3." in err
    assert lines[1] == lines[3] and float(lines[1]) == 0
    tables = {"a": [0.5, 0.5], "b": [[0.75, 0.25], [1, 0]], "c": [0.5, 0.5]}
    states = {"a": ["8", "9"], "b": ["1", "2"], "c": ["x", "y"]}
    pk.save(pk.bayesian_network(tables, parents={"b": ["a"]}, states=states), "m.bif")
    lines = run("score m.bif d.csv c")[1].splitlines()[1:]
    assert lines[2] == ",,-inf" and lines[1] == lines[3] and lines[1].startswith("0.5,0.5,")
    data = run("score m.bif d.csv c --json")[1]
    assert (data["rows"][2], data["log_likelihood"]) == ([None] * 3, None)


@pytest.mark.parametrize("sep", [",", ";", "\t", "|"])
def test_a_cell_that_another_separator_would_split_is_quoted(run, sep):
    texts = ["x;=1+1", "x,=1+1", "x\t=1+1", "x|=1+1", 'x"y']
    csv.writer(table := io.StringIO(), delimiter=sep).writerows(
        [["id;=2", "b"], *([text, 1] for text in texts)]
    )
    out = run(f"score m.bif d.csv a --sep '{sep}'", table.getvalue())[1]
    assert all(line.startswith('"') for line in out.splitlines())
    assert [row[0] for row in csv.reader(io.StringIO(out), delimiter=sep)] == ["id;=2", *texts]


def test_a_declared_separator_decides(run):
    assert "it holds 'a;1', 'c'" in run(FIT, "sep=,/a;1,c/8;1,1")[2]
    assert run(f"{FIT} --sep ';'", "sep=,/a;b/8;1")[1]["rows"] == 1
    save_model({"a;1": ["8;1", "9;1"], "b": ["1", "2"]})
    assert run(FIT, "sep=,/a;1,b/8;1,1")[1]["rows"] == 1
    assert run("learn d.csv out.bif", "sep=,/a;1,b/8;1,1/9;1,2")[0] == 0
    assert pk.load("out.bif").states == {"a;1": ["8;1", "9;1"], "b": ["1", "2"]}


@pytest.mark.parametrize("suffix", ["zip", "xz", "gz", "bz2", "tar", "tar.gz", "zst"])
def test_an_archive_that_cannot_be_unpacked(run, suffix):
    path = Path(f"d.csv.{suffix}")
    command = f"fit m.bif {path} out.bif --json"
    if suffix == "zst":  # its library is optional
        contents = [b"\x28\xb5\x2f\xfd damaged"]
    else:
        pd.DataFrame({"a": [8, 9] * 500, "b": 1}).to_csv(path, index=False)
        assert run(command)[1]["rows"] == 1000
        packed = path.read_bytes()
        contents = [packed[: len(packed) // 3], b"a,b\n8,1\n" * 9]
    for content in contents:
        path.write_bytes(content)
        status, _, err = run(command)
        assert (status, err.count("\n")) == (2, 1) and "cannot be unpacked" in err


@pytest.mark.parametrize("table", ["a,b,note/8,1,{}/9,1,", 'a,b,note/8,1,"{}"', "{}"])
def test_a_cell_that_is_too_long(run, table):
    status, _, err = run(FIT, table.format("x" * 200_000))
    assert status == 2 and "over 131,072 characters" in err and "quote" not in err
    assert "close its quote" in run(FIT, 'a,b/8,"1' + "/9,1" * 50_000)[2]


@pytest.mark.parametrize(
    "command", ["fit m.bif {} out.bif --data-encoding latin-1", "learn {} out.bif", "coin {}"]
)
def test_another_format_is_named(run, command):
    pd.DataFrame({"a": [8], "b": [1]}).to_stata("d.dta")
    Path("d.SAV").write_bytes(b"$FL2@(#) SPSS DATA FILE".ljust(64) + b"\2\0\0\0")
    for name in ("d.xlsx", "renamed.csv"):
        with zipfile.ZipFile(name, "w") as workbook:
            workbook.writestr("xl/workbook.xml", "<workbook/>")
    kinds = {"d.dta": "Stata", "d.SAV": "SPSS", "d.xlsx": "Excel", "renamed.csv": "workbook"}
    for name, kind in kinds.items():
        status, _, err = run(command.format(name))
        assert status == 2 and kind in err and "as CSV" in err and "encoding" not in err
    Path("text.xls").write_text("a\tb\n8\t1\n")
    assert run("fit m.bif text.xls out.bif --json")[1]["rows"] == 1


def test_long_codes_are_not_rounded_to_a_state(run):
    save_model({"a": ["12345678901234568", "9"], "b": ["1", "2"]})
    assert "is not a state" in run(FIT, "a,b/12345678901234569,1")[2]


def test_a_mark_finds_its_column_as_the_header_spells_it(run):
    assert run(f"{FIT} --missing A=9", "A,b/9,/8,2")[::2] == (0, "")
    assert shares() == [1, 0]


def test_a_failure_of_pgmkit_itself_is_not_a_no(run, monkeypatch):
    monkeypatch.setattr(pk, "active_trail", lambda *_: 1 / 0)
    status, _, err = run("separated m.bif a b")
    assert status == 3 and "ZeroDivisionError" in err


@pytest.fixture
def in_time(run):
    """The options for a table of two sequences, which is written beside a chain's model."""
    first, later = ("a", 0), ("a", 1)
    tables = {first: [0.5, 0.5], later: [[0.9, 0.1], [0.2, 0.8]]}
    states = {node: ["8", "9"] for node in tables}
    pk.save(pk.bayesian_network(tables, parents={later: [first]}, states=states), "m.bif")
    Path("d.csv").write_text("Who;Day;A;n\nx;2;9;3\nx;1;8;3\n;;;\ny;1;8;1\ny;2;8;1\ny;3;;1")
    return "--time day --sequence who --weights n"


def test_scoring_sequences(run, in_time):
    command = "score m.bif d.csv a --json"
    err = run(f"{command} --time day")[2]
    assert "pass --sequence." in err
    data = run(f"{command} {in_time}")[1]
    assert data["log_likelihood"] == pytest.approx(3 * np.log(0.05) + np.log(0.45))
    assert [row[-2] for row in data["rows"]] == pytest.approx([1, 0, None, 0, 0, 0.1])
    data = run(f"{command} --time t", "t,a/1,8/3,/2,")[1]
    assert [row[-2] for row in data["rows"]] == pytest.approx([0, 0.17, 0.1])
    assert data["log_likelihood"] == pytest.approx(np.log(0.5))
    assert "line 2" in run(f"{command} --time day", "day,a/2024-01-01,8")[2]
    assert "needs --time" in run(f"{command} --sequence day")[2]


def test_fitting_sequences(run, in_time):
    data = run(f"{FIT} {in_time}")[1]
    assert data["log_likelihood"] == pytest.approx(3 * np.log(0.75) + np.log(0.25), abs=1e-5)
    scored = run(f"score out.bif d.csv a --json {in_time}")[1]
    assert scored["log_likelihood"] == pytest.approx(data["log_likelihood"])


def test_marks_of_empty_cells_apply_to_nodes_only(run, in_time):
    command = "score m.bif d.csv a --json --time t --sequence id --missing 7"
    _, data, err = run(command, "id,t,a/7,6,8/7,7,7/7,8,8/1,7,9")
    assert (data["log_likelihood"], err) == (pytest.approx(np.log(0.5 * 0.83 * 0.5)), "")
    assert "has no sequence" in run(f"{command} --missing id=7")[2]


@pytest.mark.parametrize("command", [FIT, "score m.bif d.csv a --json"])
@pytest.mark.parametrize("twin", ["1.0", "1,00", "\uff11"])
def test_a_label_that_is_written_two_ways(run, in_time, command, twin):
    command, table = f"{command} --time t --sequence id", "id;t;a/1;0;8/{};1;9"
    status, _, err = run(command, table.format(twin))
    assert status == 2 and "line 3" in err and f"both '1' and '{twin}'" in err
    one, two, padded = (run(command, table.format(label))[1] for label in ("1", "x", "01"))
    expected = (0, 2 * np.log(0.5)) if "fit" in command else (np.log(0.05), np.log(0.25))
    assert [one["log_likelihood"], two["log_likelihood"]] == pytest.approx(expected, abs=1e-6)
    assert padded["log_likelihood"] == two["log_likelihood"]


def test_suspect_labels_are_named(run, in_time):
    command = "score m.bif d.csv a --time t --sequence id"
    assert "'Ann', 'ann' are different" in run(command, "id,t,a/Ann,0,8/ann,1,8")[2]
    assert "is 'NA' are one sequence" in run(command, "id,t,a/NA,0,8/NA,1,8")[2]
    assert run(command, "id,t,a/1,0,8/2,1,8/999,0,8")[::2] == (0, "")


def test_a_renamed_history_is_refused(run, in_time):
    tables = {(name, at): [0.5, 0.5] for name in "ab" for at in (0, 1)}
    pk.save(pk.bayesian_network(tables, states=dict.fromkeys(tables, ("8", "9"))), "m.bif")
    assert "no column for 'a'" in run("score m.bif d.csv a --time t", "t,x,b/0,8,9")[2]
    assert run("score m.bif d.csv a --time t", "t,b/0,9")[::2] == (0, "")
