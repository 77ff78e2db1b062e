import runpy
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_regression_example_catches_its_planted_bug(tmp_path, capsys):
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "check_regression.py")
    right, wrong = example["main"](tmp_path)
    assert (right.verdict, wrong.verdict) == ("agree", "disagree")
    assert wrong.reasons[0].startswith("The dependence of beta[0] and beta[1]")
    assert "Verdict: disagree" in capsys.readouterr().out
    assert len(list(tmp_path.glob("*.html"))) == 2


@pytest.mark.slow
def test_pymc_agrees_with_the_conjugate_pairs():
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "conjugate_pairs.py")
    posterior, predictive = example["main"]()
    assert (posterior.verdict, predictive.verdict) == ("agree", "agree")
    assert posterior.table.index.tolist() == ["rate", "precision"]
    assert predictive.table.index.tolist() == ["next_count", "next_error"]
