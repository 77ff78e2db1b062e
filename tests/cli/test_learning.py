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
        status = main(["learn", "d.csv", "out.bif", "--json", *shlex.split(options)])
        out, err = capsys.readouterr()
        assert status == (0 if out else 2)
        return out and json.loads(out), err

    return learn


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "A survey of 2024\n" + CLEAN.replace("x,1,", " x ,1.00,", 3),
        CLEAN + "\n,,\nTotal,70,\n",
        "\n".join(['"","a","b","c"', *(f'"{n}",{row}' for n, row in enumerate(ROWS))]),
        "\n".join(["a,b,c", *(f"r{n},{row}" for n, row in enumerate(ROWS))]).replace(",", " "),
    ],
    ids=["clean", "tabs", "European", "title", "total", "write.csv", "write.table"],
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
