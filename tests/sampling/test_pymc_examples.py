"""The examples of PyMC models find what they simulated.

Their chains would take minutes, so each posterior is stood in for by its peak.
"""

import re
import runpy
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytest
from verdicts.runs import from_arviz

EXAMPLES = Path(__file__).parents[2] / "examples"


def at_the_peak(*_, **__):
    peak = pm.find_MAP(progressbar=False, tol=1e-5)
    draws = {name: np.broadcast_to(value, (2, 20, *value.shape)) for name, value in peak.items()}
    return from_arviz(draws)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "pattern", "low", "high"),
    [
        ("site_occupancy", r"occupied (\d+)", 90, 140),
        ("dawid_skene", r"right ([\d.]+)", 0.8, 1),
    ],
)
def test_an_example(script, pattern, low, high, monkeypatch, capsys):
    monkeypatch.setattr(pm, "sample", at_the_peak)
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        runpy.run_path(str(EXAMPLES / f"{script}.py"), run_name="__main__")
    assert low <= float(re.search(pattern, capsys.readouterr().out)[1]) <= high
