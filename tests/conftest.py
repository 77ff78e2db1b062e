import os
from pathlib import Path

import hypothesis
import pytest
from studies import four_cycle_network, student_network

from pgmkit.core import jit

if os.environ.get("NUMBA_BOUNDSCHECK"):
    jit.UNCOMPILED_ALLOWANCE = 0  # it is the compiled code whose indexes are to be checked

os.environ.setdefault("MPLBACKEND", "Agg")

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


@pytest.fixture(scope="class", params=["compiled", "uncompiled"])
def either_way(request):
    """Runs a test on the compiled kernels, and again on the same source as plain Python."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "compiled":
            patch.setattr(jit, "UNCOMPILED_ALLOWANCE", 0)
        else:
            patch.setattr(jit.Entry, "choose", lambda entry, *_: entry._uncompiled)
        yield
