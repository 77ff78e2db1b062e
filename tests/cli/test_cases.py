"""pgmkit fit and pgmkit score."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

import pgmkit as pk
from pgmkit.cli import main

pytestmark = pytest.mark.filterwarnings("always::pgmkit.errors.PgmkitWarning")
CASES = "id,rain,wet,n\n=1+1,no,None,1\n007,no,Some,1\n-3,yes,Some,1\n@x,?,None,1\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tables, states = (
        {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.2, 0.8]]},
        {"rain": ["no", "yes"], "wet": ["None", "Some"]},
    )
    pk.save(pk.bayesian_network(tables, parents={"wet": ["rain"]}, states=states), "m.bif")

    def run(command, text=CASES):
        Path("d.csv").write_text(text, encoding="utf-8", newline="")
        status = main([*command.split(), "--missing", "?"])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in command and out else out, err

    return run


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CASES, ""),
        ("\ufeff" + CASES.replace("\n", "\r\n") + ",,,\r\n\r\n", ""),
        (CASES.replace(",", "; "), "--sep ;"),
        (CASES.replace(",", "\t").replace("?", ""), "--sep tab"),
        (CASES.replace("\n", ",\n"), ""),
    ],
)
def test_fit(run, text, options):
    status, data, _ = run(f"fit m.bif d.csv out.net --weights n --json {options}", text)
    assert (status, data["rows"], data["parameters"]) == (0, 4, 3)
    assert pk.load("out.net").get_cpds("rain").values == pytest.approx([0.75, 0.25], abs=1e-5)


def test_fit_with_a_hidden_node(run):
    status, data, _ = run(
        "fit m.bif d.csv out.bif --hidden rain=3 --restarts 2 --json", "wet\nNone\nSome\n"
    )
    assert (status, data["log_likelihood"]) == (0, pytest.approx(-1.386294))
    assert len(pk.load("out.bif").states["rain"]) == 3
    status, _, err = run("fit m.bif d.csv out.bif --max-iterations 1")
    assert status == 1 and "--max-iterations" in err


def test_score_keeps_other_columns_as_text(run):
    status, out, _ = run("score m.bif d.csv rain --hidden rain")
    table = pd.read_csv(io.StringIO(out), dtype={"id": str})
    assert (status, table["id"].tolist()) == (0, ["'=1+1", "007", "-3", "'@x"])
    assert table["rain=yes"].tolist() == pytest.approx([1 / 19, 2 / 3, 2 / 3, 1 / 19])
    data = run("score m.bif d.csv rain --weights n --json", "wet,n\nSome,2\n")[1]
    assert data["log_likelihood"] == pytest.approx(2 * -1.427116)


@pytest.mark.parametrize("command", ["fit m.bif d.csv out.bif", "score m.bif d.csv rain"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CASES.partition("\n")[2], "first line must be a header"),
        (CASES.replace("no,Some,1", "no"), "line 3: The header has 4 cells, but this row has 2"),
        (CASES.replace("no,Some,1", "no,Some,1,5"), "line 3: The header has 4 cells"),
        (CASES.replace("007", '"007'), "line 3: A quote is not closed"),
        (CASES.replace("007", '"007').replace("@x", '"@x"'), "line 3: A quote is not closed"),
        (CASES.replace("id", "wet"), "more than once"),
        (CASES.replace("?", "NA"), "Row 4, column 'rain': 'NA' is not a state"),
        ("", "empty"),
    ],
)
def test_a_fault_in_the_file_is_named(run, command, text, message):
    status, out, err = run(command, text)
    assert (status, out) == (2, "") and message in err


def test_the_data_are_never_overwritten(run):
    assert "overwrite" in run("fit m.bif d.csv d.csv --to bif")[2]
    assert Path("d.csv").read_text(encoding="utf-8") == CASES


@pytest.mark.parametrize(
    "command",
    [
        "fit m.bif d.csv m.bif",
        "fit m.bif d.csv link.bif",
        "fit m.bif d.csv other.CSV --to bif",
        "learn --prior 0 d.csv other.CSV --to bif",
        "learn --prior 0 d.csv other.tsv.gz --to bif",
        "learn --prior 0 d.csv other.xlsx --to bif",
    ],
)
def test_an_input_or_a_table_is_replaced_only_by_force(run, command):
    Path("link.bif").symlink_to("m.bif")
    for name in ("other.CSV", "other.tsv.gz", "other.xlsx"):
        Path(name).write_text("a,b\n")
    out = Path(command.removesuffix(" --to bif").split()[-1])
    before = out.read_bytes()
    status, _, err = run(command)
    assert (status, out.read_bytes()) == (2, before) and "--force" in err
    assert run(f"{command} --force")[0] == 0
    assert pk.load(out, format="bif").get_cpds("rain").values[0] > 0.6
    assert out.read_bytes() != before


def test_score_answers_every_case_and_keeps_a_column_with_no_name(run):
    out = run("score m.bif d.csv rain", ',wet\n"a\r=1",None\n,\nb,Some\n,\n')[1]
    table = pd.read_csv(io.StringIO(out), na_filter=False)
    assert table["column 1"].tolist() == ["a\n=1", "", "b", ""]
    assert table["rain=yes"].tolist() == pytest.approx([1 / 19, 0.2, 2 / 3, 0.2])


def test_a_bad_weight_is_found_and_a_blank_row_has_none(run):
    command = "fit m.bif d.csv out.bif --weights n --json"
    assert "Row 2, column 'n'" in run(command, "rain,wet,n\nno,None,1\nno,None,\n")[2]
    assert run(command, "rain,wet,n\nno,None,1\n,,\nno,Some, 2\n")[1]["rows"] == 3


def test_a_prior_by_its_size_and_variables_after_options(run):
    run("fit m.bif d.csv out.bif --equivalent-sample-size 2", "rain,wet\nno,None\n")
    assert pk.load("out.bif").get_cpds("rain").values == pytest.approx([2 / 3, 1 / 3])
    assert "wet=Some" in run("score m.bif d.csv rain --sep , wet")[1]


def test_the_advice_to_raise_max_work_gives_the_fit(run):
    status, _, err = run("fit m.bif d.csv out.bif --max-work 1")
    assert status == 2 and "Raise --max-work" in err
    raised, unlimited = (
        run(f"fit m.bif d.csv out.bif --json {option}")[1] for option in ("--max-work 1000", "")
    )
    assert raised["converged"] and raised == unlimited
