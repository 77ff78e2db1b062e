"""Every benchmark runs, at a tiny size. They check their own answers, and nothing here is timed."""

import runpy
import shutil
import sys
from pathlib import Path

import pytensor
import pytest

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "examples" / "benchmarks"
SCRIPTS = sorted(path.name for path in FOLDER.glob("*.py") if path.name != "common.py")
WITHOUT_DATA = {
    "calibration.py",
    "coverage_of_estimates.py",
    "coverage_of_intervals.py",
    "differences.py",
    "limits.py",
    "sampling.py",
}
# This has one size only, so a quick part stands for it.
QUICK_PARTS = {"sampling_with_gaps.py": ["beside_jags"]}
PEERS = {"hmmlearn", "pyagrum", "pymc_extras", "pytoulbar2"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("script", SCRIPTS)
def test_a_benchmark_runs_and_prints_a_table(script, request, monkeypatch, capsys):
    if script not in WITHOUT_DATA:
        request.getfixturevalue("data")
    if script == "sampling_with_gaps.py" and not shutil.which("jags"):
        pytest.skip("JAGS is not installed")
    monkeypatch.setenv("PGMKIT_TINY", "1")
    # It reads the size once, and another test may have imported it at the full one.
    monkeypatch.delitem(sys.modules, "common", raising=False)
    monkeypatch.setenv("PGMKIT_BASELINE", str(ROOT))
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr(sys, "argv", [script, *QUICK_PARTS.get(script, [])])
    try:
        # Compiling PyMC's models would take far longer than running them for a few draws.
        with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
            runpy.run_path(str(FOLDER / script), run_name="__main__")
    except ModuleNotFoundError as error:
        if error.name not in PEERS:
            raise
        pytest.skip(f"{error.name} is not installed")
    except SystemExit as ending:
        assert ending.code == 0
    assert "|---" in capsys.readouterr().out
