"""The package as a whole: its imports, its repeatability, its examples and its manual."""

import ast
import doctest
import importlib
import inspect
import pkgutil
import re
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from processes import python

import pgmkit as pk

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(pk.__path__, "pgmkit.")]


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def test_importing_loads_nothing_heavy():
    loaded = python("-c", "import sys, pgmkit; print(*sys.modules)").stdout.split()
    assert "pgmkit" in loaded
    assert not {"numpy", "pgmpy", "pymc", "arviz", "numba", "matplotlib"} & set(loaded)


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name in pk.__all__:
        assert re.search(rf"`{name}[`(]", reference)


@pytest.mark.parametrize("name", pk.__all__)
def test_every_public_name_is_documented(name):
    """Read from the source, since a dataclass is given its signature as a docstring."""
    public = getattr(pk, name)
    text = ast.get_docstring(ast.parse(inspect.getsource(public)).body[0])
    assert text
    if inspect.isfunction(public):
        listed = re.search(r"Parameters\n-+\n(.*?)\n\n\w+\n-+\n", text, re.S)[1]
        headings = re.findall(r"^\S[^:\n]*", listed, re.M)
        assert set(inspect.signature(public).parameters) <= set(re.findall(r"\w+", str(headings)))
        assert ">>> " in text


@pytest.mark.slow
def test_results_do_not_depend_on_the_hash_seed():
    script = """if True:
        import networkx as nx, pgmkit as pk
        graph = nx.relabel_nodes(nx.gnm_random_graph(30, 60, seed=1), lambda node: f"n{node}")
        edges = sorted(map(sorted, graph.edges))
        model = pk.markov_network([(edge, [[2, 1], [1, 3]]) for edge in edges])
        network, engine = pk.to_bayesian_network(model), pk.CliqueTreeInference(model)
        print(pk.triangulate(model), pk.chordless_cycle(graph), network.edges)
        print(pk.cpdag(network).edges, next(pk.equivalent_dags(network)).edges)
        print(pk.check_imap(nx.DiGraph(edges), graph.subgraph(model)))
        print(engine.sample(3, seed=0).to_dict(), engine.query({"n1", "n2"}).values.tolist())"""
    assert len({python("-c", script, PYTHONHASHSEED=seed).stdout for seed in "12"}) == 1


@pytest.mark.slow
def test_kernels_work_where_no_cache_can_be_written(tmp_path):
    """Files stand where the cache folders would go, which stops root as well."""
    package = shutil.copytree(
        pk.__path__[0], tmp_path / "pgmkit", ignore=shutil.ignore_patterns("__pycache__")
    )
    blocked = package / "elimination" / "__pycache__"
    blocked.touch()
    script = """if True:
        import networkx as nx, pgmkit as pk
        print(pk.__file__, pk.clique_tree(nx.grid_2d_graph(4, 4)).width)"""
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert python("-c", script, cwd=tmp_path, **folders).stdout == f"{package / '__init__.py'} 4\n"


@pytest.mark.slow
@pytest.mark.usefixtures("in_empty_folder")
def test_docstring_examples():
    """Each runs as if pasted, with no names but its own."""
    results = [doctest.testmod(importlib.import_module(name), globs={}) for name in MODULES]
    assert sum(result.attempted for result in results) > len(pk.__all__)
    assert sum(result.failed for result in results) == 0


class WithinAHundredth(doctest.OutputChecker):
    """For figures from draws. The manual shows long-run values, and a run's sd is below 0.003."""

    def check_output(self, want, got, optionflags):
        wanted, found = (re.split(r"(\d\.\d+)", " ".join(text.split())) for text in (want, got))
        numbers = [list(map(float, own[1::2])) for own in (wanted, found)]
        return wanted[::2] == found[::2] and numbers[1] == pytest.approx(numbers[0], abs=0.0101)


@pytest.mark.slow
@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual(page):
    """Its links resolve, its code runs, and its sessions print what they show."""
    text, names = page.read_text(encoding="utf-8"), {}
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists()
    for kind, code in re.findall(r"^```(python|pycon)\n(.*?)^```", text, re.M | re.S):
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            session = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            checker = WithinAHundredth() if "# the last digit may differ" in code else None
            runner = doctest.DocTestRunner(
                checker, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            )
            assert runner.run(session, clear_globs=False).failed == 0
            names = session.globs


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(ROOT / "examples", tmp_path / "a copy")


@pytest.mark.slow
def test_quickstart(examples, tmp_path):
    done = python(examples / "quickstart.py", cwd=tmp_path, PYTHONIOENCODING="cp1252")
    for expected in ("NUTS", "HMC", "agree", "0.8582", "7,201,840", "0.694267", "0.819448"):
        assert expected in done.stdout
    folder = tmp_path / "pgmkit-output"
    assert str(folder.resolve()) in done.stdout
    assert {path.suffix for path in folder.iterdir()} == {".gif", ".html", ".png"}


@pytest.mark.slow
def test_minimal_imaps_example(examples):
    out = python(examples / "minimal_imaps.py", PYTHONIOENCODING="cp1252").stdout
    assert re.findall(r"needs (\d) edges", out) == ["4", "7", "9"]
    assert "find_pmap: None" in out


@pytest.mark.slow
def test_dask_example(examples):
    pytest.importorskip("distributed")
    assert "The same as without Dask: True" in python(examples / "dask_scoring.py").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "pattern", "expected", "margin"),
    [
        ("imperfect_tests", r"P\(infected=1\) +([\d.]+)", 0.759, 0.03),
        ("ising_coupling", r"coupling ([\d.]+),", 0.35, 0.08),
    ],
)
def test_examples_with_gaps(examples, script, pattern, expected, margin):
    found = re.search(pattern, python(examples / f"{script}.py").stdout)
    assert float(found[1]) == pytest.approx(expected, abs=margin)
