"""The trials of the benchmark coverage_of_estimates, a few dozen of each.

The bounds are those that right intervals would break for one seed in ten thousand. So few trials
say little of a share, but the errors' size shows in the spread of (estimate − truth) / se.
"""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

BENCHMARKS = Path(__file__).parents[2] / "examples" / "benchmarks"
CHANCE = 1e-4

pytestmark = pytest.mark.slow


@pytest.fixture
def trials(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return runpy.run_path(str(BENCHMARKS / "coverage_of_estimates.py"))


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("class_regression", 40),
        ("diagnosis", 60),
        ("forecast", 30),
        ("survey", 150),
        ("imputation", 50),
    ],
)
def test_intervals_cover(trials, name, count):
    found = trials["simulated"](trials[name], count)
    tail = CHANCE / len(found) / 5
    assert (found["covered"] >= stats.binom.ppf(tail, count, 0.94) / count).all()
    # A finite sample may leave a bias of a quarter of an error, and a spread 5% too wide.
    assert (found["bias"].abs() < 0.25 + stats.norm.isf(tail) / np.sqrt(count)).all()
    low, high = np.sqrt(stats.chi2.ppf([tail, 1 - tail], count - 1) / (count - 1))
    assert found["spread"].between(low, 1.05 * high).all()


def test_exact_deaths_leave_no_bias_where_a_skipped_year_means_alive(trials):
    visits = trials["follow_up"](np.random.default_rng(0), 10_000)
    found = trials["yearly_deaths"](visits, is_exact=True)
    assert (
        (found["estimate"] - found["truth"]).abs() < stats.norm.isf(CHANCE / 6) * found["se"]
    ).all()
