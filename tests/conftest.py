import math
import os
from pathlib import Path

import hypothesis
import pytest
from studies import four_cycle_network, student_network

from pgmkit.circuit import rows
from pgmkit.core import jit
from pgmkit.inference import solver
from pgmkit.sequences import likelihood

os.environ.setdefault("MPLBACKEND", "Agg")
# PyMC 5 compiles hundreds of C modules here, and each runs too briefly to repay optimising it.
os.environ["PYTENSOR_FLAGS"] = "gcc__cxxflags=-O0," + os.environ.get("PYTENSOR_FLAGS", "")

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("PGMKIT_EXAMPLES", "60")),
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public networks; a test that asks for it skips where there is none."""
    folder = os.environ.get("PGMKIT_DATA")
    if not folder:
        pytest.skip("PGMKIT_DATA is not set")
    return Path(folder)


@pytest.fixture
def student():
    return student_network()


@pytest.fixture
def four_cycle():
    return four_cycle_network()


@pytest.fixture(scope="class", params=["plain", "listed", "parts"])
def either_way(request):
    """Runs a test of public calls in NumPy, and again on each of the kernels' routes."""

    def forced(costs, *_):
        return request.param if request.param in costs else next(iter(costs))

    def forced_in_time(costs, *_):
        wanted = "dense" if request.param == "listed" else request.param
        return wanted if wanted in costs else "listed"

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(likelihood, "cheapest_route", forced_in_time)
        patch.setattr(rows, "cheapest_route", forced)
        patch.setattr(jit, "WORTH_LOADING", math.inf if request.param == "plain" else 0)
        patch.setattr(solver, "_PLANS_BEFORE_SHARING", 0)
        yield
