"""Tables as spreadsheets and R save them, and the advice that the command line gives on them."""

import csv
import gzip
import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from strategies import randoms

import pgmkit as pk
from pgmkit.cli import main

pytestmark = pytest.mark.filterwarnings("always::pgmkit.errors.PgmkitWarning")
FIT = "fit m.bif d.csv out.bif --json"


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
    logs = [
        row[-1]
        for row in run(f"score m.bif d.csv {shlex.quote(names[1])} --json", text.getvalue())[1][
            "rows"
        ]
    ]
    assert np.exp(logs) == pytest.approx(np.where(cells, 0.5, 0.375))


def test_case_is_ignored_only_where_it_tells_nothing_apart(run):
    save_model({"gene": ["AA", "Aa"], "ill": ["né", "yes"]})
    table = "GENE,Ill/AA,YES/Aa,NE\u0301/Aa,Né"
    assert (run(FIT, table)[0], shares("gene")) == (0, pytest.approx([1 / 3, 2 / 3]))
    assert "'aa' is not a state" in run(FIT, "gene,ill/aa,yes")[2]


def test_a_packed_file(run):
    Path("d.csv.gz").write_bytes(gzip.compress(b"a,b\n8,1\n"))
    assert run("fit m.bif d.csv.gz out.bif --json")[1]["rows"] == 1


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
    assert run(f"{FIT} --weights n", table)[1]["rows"] == rows


@pytest.mark.parametrize(
    ("table", "status", "rows"),
    [
        ("a;b;n/8;1;1.250/9;1;750", 2, [751.25, 2000]),
        ('a,b,n/8,1,"1,250"/9,1,750', 2, [2000, 751.25]),
        ("a\tb\tn/8\t1\t1.250/9\t1\t750", 0, [751.25, 2000]),
    ],
)
def test_the_advice_on_the_decimal_mark(run, table, status, rows):
    found, _, err = run(f"{FIT} --weights n", table)
    options = re.findall("--decimal [.,]", err)
    results = [run(f"{FIT} --weights n {option}") for option in options]
    assert (found, [data["rows"] for _, data, _ in results]) == (status, rows)
    assert not any("--decimal" in err for *_, err in results)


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
    _, data, err = run(FIT, f"a,b,year,{name}/8,1,2020,30/9,1,2021,10")
    assert (data["rows"], err.count("\n")) == (2, 1)
    assert run(f"{FIT} {advised(err, '--weights')}")[::2] == (0, "")
    assert shares() == pytest.approx([0.75, 0.25])


def test_the_advice_on_an_observed_target(run):
    err = run("score m.bif d.csv a", "a,b/8,1/,1")[2]
    _, data, err = run(f"score m.bif d.csv a --json {advised(err, '--hidden')}")
    assert ([row[1] for row in data["rows"]], err) == (pytest.approx([3 / 7] * 2), "")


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
    status, out, err = run("score m.bif d.csv a", "a,b/8,1//9,2/,/")
    lines = out.splitlines()[1:]
    assert (status, len(lines), lines[2]) == (0, 4, ",,-inf") and "no marginals: 3." in err
    assert lines[1] == lines[3] and lines[1].startswith("0.5,0.5,")
    data = run("score m.bif d.csv a --json")[1]
    assert (data["rows"][2], data["log_likelihood"]) == ([None] * 3, None)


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
