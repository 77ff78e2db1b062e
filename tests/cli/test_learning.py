"""pgmkit learn."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import pgmkit as pk
from pgmkit.cli import main

pytestmark = pytest.mark.filterwarnings("always::pgmkit.errors.PgmkitWarning")
# b copies a, and c is independent of both.
ROWS = ["x,1,no", "x,1,yes", "y,2.5,no", "y,2.5,yes"] * 10
CLEAN = "\n".join(["a,b,c", *ROWS])
LOG_LIKELIHOOD = pytest.approx(40 * np.log(0.25))


@pytest.fixture
def learn(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def learn(text, options=""):
        Path("d.csv").write_text(text, encoding="utf-8")
        status = main(["learn", "d.csv", "out.bif", "--json", "--prior=0", *shlex.split(options)])
        out, err = capsys.readouterr()
        assert status == (0 if out else 2)
        return out and json.loads(out), err

    return learn


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",1,", ",1.0E+00,").replace("2.5", "2.5E+00"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "A survey of 2024\n" + CLEAN.replace("x,1,", " x ,1.00,", 3),
        CLEAN + "\n,,\nTotal,70,\n",
        "\n".join(['"","a","b","c"', *(f'"{n}",{row}' for n, row in enumerate(ROWS))]),
        "\n".join(["a,b,c", *(f"r{n},{row}" for n, row in enumerate(ROWS))]).replace(",", " "),
    ],
    ids=["clean", "tabs", "exponents", "European", "title", "total", "write.csv", "write.table"],
)
def test_a_first_model(learn, text):
    data, _ = learn(text)
    assert (data["rows"], data["log_likelihood"]) == (40, LOG_LIKELIHOOD)
    assert [sorted(edge) for edge in data["edges"]] == [["a", "b"]]
    assert pk.load("out.bif").states == {"a": ["x", "y"], "b": ["1", "2.5"], "c": ["no", "yes"]}


def test_columns_that_need_binning_are_named(learn):
    rows = [f"{row},p{n},{n % 30 / 4}" for n, row in enumerate(ROWS)]
    text = "\n".join(["a,b,c,name,dose", *rows])
    data, err = learn(text)
    assert data["log_likelihood"] == LOG_LIKELIHOOD
    assert "'dose': over 20 different numbers" in err and "'name': the values hardly" in err
    assert learn(text, "--columns dose")[0]["parameters"] == 29


@pytest.mark.parametrize("mark", ["NA", "-99", "99", "(mg)"])
def test_the_advice_on_a_mark_of_an_empty_cell(learn, mark):
    text = CLEAN.replace("c\n", f"c\n,{mark},\n")
    advice = learn(text)[1].partition("Pass ")[2].partition(" if it")[0]
    data, err = learn(text, advice)
    assert (data["log_likelihood"], err) == (LOG_LIKELIHOOD, "")


def test_weights_and_the_header(learn):
    text = "\n".join(["wave,one,of,two", "a,b,c,Freq", *(f"{row},10" for row in ROWS[:4])])
    data, err = learn(text, "--header 2 --weights Freq")
    assert (data["log_likelihood"], err) == (LOG_LIKELIHOOD, "")
    assert "header missing" in learn("\n".join(ROWS))[1]
    assert "'no', 'no.'" in learn(CLEAN + "\nx,1,no.")[1]


@pytest.mark.parametrize("text", ["\n".join(ROWS), f"{CLEAN}\n{CLEAN}"], ids=["missing", "twice"])
def test_a_header_among_the_values_is_refused(learn, text):
    data, err = learn(text)
    assert not data and "header missing, or there twice" in err


@pytest.mark.parametrize(
    "text", [",a\n0,x\n1,y\n2,x", ",a,\n,x,\n,y,\n,x,", ",Title,\n,a,b\n,x,x\n,y,y"]
)
def test_a_header_that_starts_with_a_blank_cell(learn, text):
    learn(text)
    assert pk.load("out.bif").states["a"] == ["x", "y"]


def test_a_node_may_have_its_own_name_as_a_state(learn):
    assert learn(CLEAN.replace("a,b,c", "x,b,c"))[1] == ""
    assert learn(CLEAN.replace("a,b,c", "x,b,no"), "--columns x b no")[0]["rows"] == 40


def test_a_table_of_frequencies_is_not_taken_for_cases(learn):
    counts = [10, 10, 30, 30]
    text = "\n".join(["a,b,c,Freq", *map("{},{}".format, ROWS, counts)])
    data, err = learn(text)
    assert not data and "--weights Freq" in err and "--columns" in err
    assert not Path("out.bif").exists()
    data, err = learn(text, "--weights Freq")
    assert (data["rows"], err) == (80, "")
    assert data["log_likelihood"] == pytest.approx(20 * np.log(1 / 8) + 60 * np.log(3 / 8))
    assert learn(text, "--columns a b c")[0]["rows"] == learn(text, "--no-weights")[0]["rows"] == 4
    assert learn(text, "--columns a Freq")[1] == ""


@pytest.mark.parametrize(
    "notes", [["moved"], ["moved", "ill", "late"], ["ok", "ok", "ok", "ill"], ["seen"] * 40]
)
def test_comments_stay_out_of_the_model(learn, notes):
    rows = map("{},{}".format, ROWS, [*notes, *[""] * 40])
    text = "\n".join(["a,b,c,note", *rows])
    data, err = learn(text)
    assert data["log_likelihood"] == LOG_LIKELIHOOD and "Left out 'note'" in err
    assert notes[-1] not in Path("out.bif").read_text(encoding="utf-8")
    learn(text, "--columns a note")
    assert pk.load("out.bif").states["note"] == sorted(set(notes))


def test_a_question_that_few_answered_is_a_node(learn):
    rows = map("{},{}".format, ROWS, [*["yes", "no"] * 3, *[""] * 40])
    learn("\n".join(["a,b,c,rare", *rows]))
    assert pk.load("out.bif").states["rare"] == ["no", "yes"]


@pytest.mark.parametrize(
    "codes",
    [
        ["3.1", "3.10"],
        ["3,1", "3,10"],
        ["3.0", "3.10"],
        ["12345678901234567", "12345678901234568"],
        ["12E3", "12000"],
        ["007", "7"],
    ],
    ids=str,
)
def test_codes_stay_as_they_are_written(learn, capsys, codes):
    learn("\n".join(["code;b", *(f"{codes[n > 0]};x" for n in range(4))]))
    assert sorted(pk.load("out.bif").states["code"]) == sorted(codes)
    assert main(["score", "out.bif", "d.csv", "--json"]) == 0
    logs = json.loads(capsys.readouterr().out)["rows"]
    ratio = np.exp(logs[1][-1] - logs[0][-1])
    assert ratio == pytest.approx(3)
