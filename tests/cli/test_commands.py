import json
import subprocess
import sys
from pathlib import Path

import pytest
from oracles import assert_same_distribution
from processes import python

import pgmkit as pk
from pgmkit.cli import main

pytestmark = pytest.mark.filterwarnings("always::pgmkit.errors.PgmkitWarning")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, student, four_cycle):
    """Runs a command in a folder of small models, and gives its status, output and complaints."""
    monkeypatch.chdir(tmp_path)
    with pytest.warns(UserWarning):
        pk.save(student, "student.bif")
        pk.save(pk.to_bayesian_network(pk.moralize(student), order=list("DIGSL")), "moral.net")
        pk.save(four_cycle, "cycle.uai")
    Path("flips.csv").write_text("toss;side\n1;Heads\n2;tails\n3;HEADS\n")

    def run(command):
        status = main(command.split())
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in command and out else out, err

    return run


def test_info(run):
    status, data, _ = run("info student.bif --json")
    assert status == 0
    expected = {"nodes": 5, "edges": 4, "parameters": 15, "immoralities": 1, "width": 2}
    assert data.items() >= {**expected, "table_size": 22, "memory_bytes": 176}.items()
    assert "free parameters: 15" in run("info student.bif")[1]
    assert sorted(run("info cycle.uai --json")[1]["chordless_cycle"]) == [0, 1, 2, 3]
    assert "chordal: no" in run("info cycle.uai")[1]


def test_query(run):
    status, data, _ = run("query student.bif L --given I=1 --given D=0 --json")
    assert (status, data) == (0, {"marginals": {"L": pytest.approx({"0": 0.1418, "1": 0.8582})}})
    everything = run("query student.bif --given G=1 --json")[1]["marginals"]
    assert list(everything) == list("DIGSL")
    assert everything["I"]["0"] == pytest.approx(0.8252, abs=5e-5)
    assert run("query student.bif G --given G=1")[1] == "G (observed)\n  0  0\n  1  1\n  2  0\n"


def test_query_with_an_evidence_file(run):
    Path("cycle.evid").write_text("1 1 0")
    found = run("query cycle.uai 2 --evidence cycle.evid --given 3=1 --json")[1]["marginals"]
    assert found == {"2": pytest.approx({"0": 10_000 / 10_001, "1": 1 / 10_001})}
    assert "both" in run("query cycle.uai 2 --evidence cycle.evid --given 1=1")[2]
    assert "Use --given" in run("query student.bif --evidence cycle.evid")[2]


def test_names_with_equals_signs(run):
    pk.save(pk.bayesian_network({"a=b": [0.5, 0.5]}, states={"a=b": ["<=5", ">5"]}), "odd.xml")
    assert run("query odd.xml --given a=b=<=5 --json")[1] == {
        "marginals": {"a=b": {"<=5": 1, ">5": 0}}
    }


def test_separated(run):
    assert run("separated student.bif D I --given S")[:2] == (0, "D and I are separated given S.\n")
    status, text, _ = run("separated student.bif D S --given L")
    assert (status, text.splitlines()[1]) == (1, "Active trail: D -> G <- I -> S")
    found = run("separated cycle.uai 0 2 --given 1 --json")
    assert found[:2] == (1, {"separated": False, "trail": [0, 3, 2]})


def test_equivalent(run):
    assert run("equivalent student.bif student.bif")[0] == 0
    status, data, _ = run("equivalent student.bif moral.net --json")
    assert status == 1
    assert data["edges_only_in_b"] == [["D", "I"]]
    assert data["immoralities_only_in_a"] == [{"parents": ["D", "I"], "child": "G"}]
    assert data["witness"] == {
        "x": "D",
        "y": "I",
        "given": [],
        "holds_in": "a",
        "trail": ["D", "I"],
    }


def test_convert(run):
    status, text, complaints = run("convert cycle.uai cycle.bif")
    assert status == 0
    assert "became a Bayesian network" in text
    assert complaints.startswith("pgmkit: warning: cycle.bif")
    converted = pk.CliqueTreeInference(pk.load("cycle.bif"))
    assert converted.query("0").values[0] == pytest.approx(0.819448, abs=1e-6)
    assert run("convert cycle.uai copy.uai.gz --json")[1]["converted"] is False
    assert run("convert student.bif student.bif --force")[0] == 0
    assert run("convert student.bif moral.net")[0] == 0
    assert run("convert student.bif student.txt --to xdsl")[0] == 0
    assert_same_distribution(pk.load("student.txt", format="xdsl"), pk.load("student.bif"))


def test_coin(run):
    status, data, _ = run("coin --heads 52 --tails 48 --json")
    assert status == 0
    assert [data["mean"], *data["interval"]] == pytest.approx(
        [0.5196078, 0.42708, 0.612001], abs=1e-6
    )
    assert run("coin flips.csv --prior 2 3 --column side --json")[1]["mean"] == 0.5
    assert "equal-tailed" in run("coin --heads 0 --tails 0 --prior 0.5 0.5")[1]


@pytest.mark.slow
def test_coin_with_a_sampler(run):
    status, data, _ = run(
        "coin --heads 52 --tails 48 --sample nuts --report out.html --alpha 1e-7 --json"
    )
    # A stray divergence may make a right run inconclusive.
    assert (status, data["verdict"]) in [(0, "agree"), (1, "inconclusive")]
    assert data["verdict"] in Path("out.html").read_text(encoding="utf-8")
    status, data, _ = run("coin --heads 78 --tails 78 --sample hmc --json")
    assert status == 1
    assert data["verdict"] != "agree"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "COMMAND"),
        ("infos x", "invalid choice"),
        ("info missing.bif", "missing.bif: No such file"),
        ("info . --format bif", "directory"),
        ("info flips.csv", "suffix"),
        ("info flips.csv --format bif", "line 1"),
        ("info student.bif --max-size 10", "--max-size"),
        ("query student.bif g", "Did you mean 'G'"),
        ("query student.bif --given G", "X=STATE"),
        ("query student.bif --given G=7", "'7' is not a state of 'G'"),
        ("query student.bif --max-memory 10", "Raise --max-memory"),
        ("query student.bif --max-memory lots", "invalid size"),
        ("separated student.bif D D", "overlap"),
        ("info student.bif --max-size 0.5", "--max-size"),
        ("query cycle.uai --evidence=", "--evidence"),
        ("equivalent student.bif cycle.uai", "cycle.uai: This network is undirected"),
        ("convert student.bif nowhere/out.bif", "nowhere/out.bif"),
        ("convert student.bif ./student.bif", "would overwrite the model"),
        ("convert student.bif flips.csv --to net", "what may be a table"),
        ("query student.bif --plot student.bif", "would overwrite the model"),
        ("coin --heads 1 --tails 1 --sample nuts --report flips.csv", "what may be a table"),
        ("coin", "either a FILE"),
        ("coin flips.csv --heads 1", "either a FILE"),
        ("coin --heads -1 --tails 2", "-1"),
        ("coin --heads 1.5 --tails 2", "1.5"),
        ("coin --heads 1 --tails 2 --prior 0 1", "prior"),
        ("coin flips.csv --report out.html", "needs --sample"),
        ("coin flips.csv --sample nuts --report nowhere/out.html", "no such folder"),
        ("coin flips.csv --sample nuts --report ./flips.csv", "would overwrite the flips"),
        ("coin flips.csv --sample nuts --report .", "is a folder"),
        ("coin flips.csv --column sid", "Did you mean 'side'"),
    ],
)
def test_bad_input_is_one_line_and_status_two(run, command, message):
    status, out, complaints = run(command)
    assert (status, out, complaints.count("\n")) == (2, "", 1)
    assert complaints.startswith("pgmkit: error: ")
    assert message in complaints


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "allowed"),
    [
        ("--help", set()),
        ("separated student.bif D I", {"numpy"}),
        ("convert student.bif student.net", {"numpy"}),
        ("info student.bif", {"numpy"}),
        ("query student.bif", {"numpy", "numba", "scipy"}),
        ("coin flips.csv", {"numpy", "scipy"}),
    ],
)
def test_a_command_imports_only_what_it_uses(run, command, allowed):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pgmkit", *command.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    heavy = {
        "numpy",
        "scipy",
        "numba",
        "pandas",
        "networkx",
        "matplotlib",
        "pgmpy",
        "pymc",
        "arviz",
    }
    assert "pgmkit.cli" in imported
    assert imported & heavy <= allowed


def test_compile(run, monkeypatch):
    calls = []
    monkeypatch.setattr("pgmkit.cli.compiling.compile_kernels", lambda: calls.append("made"))
    assert (run("compile")[0], calls) == (0, ["made"])


def test_an_option_may_stand_before_the_variables(run):
    assert list(run("query student.bif --json L --format bif S")[1]["marginals"]) == ["L", "S"]
    assert "unrecognized arguments: --jsn" in run("query student.bif L --jsn")[2]


def test_a_nearly_certain_coin_shows_its_digits(run):
    out = run("coin --heads 1e7 --tails 3")[1]
    assert "mean 0.9999996," in out
    assert " to 1\n" not in out


def test_explain_and_plot(run):
    status, data, _ = run("explain student.bif I=1 --top 2 --json --given L=0")
    assert (status, data["probability"]) == (0, pytest.approx(0.14, abs=1e-3))
    assert [len(data["sensitivity"]), next(iter(data["mutual_information"]))] == [2, "S"]
    assert "P(I=1 | L=0) = 0.1" in run("explain student.bif I=1 --given L=0")[1]
    assert run("explain cycle.uai 0=1 --json")[1]["sensitivity"] is None
    assert "VAR=STATE" in run("explain student.bif I")[2]
    assert run("query student.bif --plot out.png --given L=0")[0] == 0
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    assert "suffix" in run("query student.bif --plot out.txt")[2]


def test_a_file_in_another_encoding(run):
    text = (
        "network n {}\nvariable caf\xe9 { type discrete [2] {a, b}; }\n"
        "probability (caf\xe9) { table 0.2, 0.8; }"
    )
    Path("old.bif").write_bytes(text.encode("latin-1"))
    assert "--encoding" in run("query old.bif")[2]
    assert run("query old.bif --encoding latin-1 --json")[1] == {
        "marginals": {"café": {"a": 0.2, "b": 0.8}}
    }


@pytest.mark.slow
def test_compile_leaves_no_kernel_for_later_jobs():
    script = """if True:
        import gc
        import networkx as nx, numpy as np, pandas as pd
        import pgmkit as pk
        from pgmkit.cli.compiling import compile_kernels
        from pgmkit.core.jit import Kernel
        compile_kernels()
        kernels = [own for own in gc.get_objects() if type(own) is Kernel]
        assert all(kernel._compiled for kernel in kernels)
        frame = pd.DataFrame(np.random.default_rng(0).integers(3, size=(5000, 30)))
        pk.learn_structure(frame)
        chain = nx.DiGraph([(("z", 0), ("z", 1)), (("z", 0), (0, 0))])
        frame, options = frame[[0]].assign(t=frame.index), {"restarts": 1, "max_iterations": 3}
        fit = pk.fit_network(chain, frame, hidden={"z": 2}, time="t", **options)
        fit.predict_proba(frame, "z"), fit.impute(frame), fit.simulate(frame)
        print({len(kernel._compiled.signatures) for kernel in kernels})"""
    assert python("-c", script).stdout == "{1}\n"
