"""Time pk.load beside pyAgrum and pgmpy, and on a network ten times the size.

    PGMKIT_DATA=/path/to/data python examples/benchmarks/loading.py [--skip-pgmpy]

The networks are read from ``$PGMKIT_DATA/bnlearn/NAME.bif.gz``. Each is unpacked first, so that
all three libraries read the same plain file, and their tables are compared before any time counts.
"""

import argparse
import gc
import gzip
import os
import platform
import re
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyagrum
from common import sized
from pgmpy.readwrite import BIFReader

import pgmkit as pk

NETWORKS = sized(["pathfinder", "barley", "diabetes", "munin"], ["asia"])
FORMATS = ["bif", "net", "xmlbif", "xdsl", "uai"]


def timed(load: Callable[[str], Any], path: Path, repeats: int) -> tuple[float, Any]:
    """The best wall time in seconds, and the model."""
    times = []
    for _ in range(repeats):
        model = None
        gc.collect(sized(2, 0))
        start = time.perf_counter()
        model = load(str(path))
        times.append(time.perf_counter() - start)
    return min(times), model


def check_against_pyagrum(ours: Any, theirs: Any) -> None:
    assert set(ours) == set(theirs.names())
    for cpd in ours.cpds:
        assert cpd.state_names[cpd.variable] == list(theirs.variable(cpd.variable).labels())
        # pyAgrum lists axes fastest first, and reads numbers in single precision.
        table = theirs.cpt(cpd.variable).reorganize(cpd.variables[::-1])
        np.testing.assert_allclose(cpd.values, table.toarray(), atol=1e-6)


def check_against_pgmpy(ours: Any, theirs: Any) -> None:
    by_node = {cpd.variable: cpd for cpd in theirs.cpds}
    assert set(ours.edges) == set(theirs.edges)
    for cpd in ours.cpds:
        assert cpd.variables == by_node[cpd.variable].variables
        np.testing.assert_array_equal(cpd.values, by_node[cpd.variable].values)


def compare_readers(paths: list[Path], repeats: int, with_pgmpy: bool) -> None:
    print("| Network | MB | pgmkit, s | pyAgrum, s | pgmpy, s | pgmkit/pyAgrum | pgmpy/pgmkit |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    to_pyagrum, from_pgmpy = [], []
    for path in paths:
        ours, model = timed(pk.load, path, repeats)
        agrum, theirs = timed(pyagrum.loadBN, path, repeats)
        check_against_pyagrum(model, theirs)
        to_pyagrum.append(ours / agrum)
        pgmpy_time = pgmpy_ratio = ""
        if with_pgmpy:
            seconds, theirs = timed(lambda name: BIFReader(name).get_model(), path, 1)
            check_against_pgmpy(model, theirs)
            from_pgmpy.append(seconds / ours)
            pgmpy_time, pgmpy_ratio = f"{seconds:.2f}", f"{seconds / ours:.0f}"
        print(
            f"| {path.stem} | {path.stat().st_size / 1e6:.1f} | {ours:.3f} | {agrum:.3f} "
            f"| {pgmpy_time} | {ours / agrum:.2f} | {pgmpy_ratio} |"
        )
    pgmpy_mean = f"{statistics.geometric_mean(from_pgmpy):.0f}" if with_pgmpy else ""
    print(
        f"| geometric mean | | | | | {statistics.geometric_mean(to_pyagrum):.2f} | {pgmpy_mean} |"
    )


def ten_copies(path: Path) -> Path:
    """A BIF file that holds the network ten times, each copy under its own names."""
    header, keyword, rest = path.read_text().partition("variable ")

    def copy(number: int) -> str:
        def rename(heading: re.Match[str]) -> str:
            return heading[1] + re.sub(r"\w+", rf"\g<0>_copy{number}", heading[2])

        return re.sub(r"(?m)^(variable|probability)(.*)", rename, keyword + rest)

    larger = path.with_stem(f"{path.stem}_times_ten")
    larger.write_text(header + "".join(map(copy, range(10))))
    return larger


def total(model: Any) -> float:
    """A sum over all tables that changes if entries are lost or moved."""
    return sum(cpd.values.ravel() @ np.arange(1, cpd.values.size + 1) for cpd in model.cpds)


def show_scaling(path: Path, repeats: int) -> None:
    print(f"| Format | {path.stem}, s | Ten times the size, s | Ratio |")
    print("|---|--:|--:|--:|")
    small, large = pk.load(path), pk.load(ten_copies(path))
    expected = total(small)
    for format in FORMATS:
        with warnings.catch_warnings(action="ignore"):  # UAI holds no names
            pk.save(small, path.with_name(f"small.{format}"))
            pk.save(large, path.with_name(f"large.{format}"))
    del small, large
    for format in FORMATS:
        times = []
        for name, copies in (("small", 1), ("large", 10)):
            seconds, model = timed(pk.load, path.with_name(f"{name}.{format}"), repeats)
            np.testing.assert_allclose(total(model), copies * expected, rtol=1e-10)
            times.append(seconds)
            del model
        print(f"| {format} | {times[0]:.3f} | {times[1]:.3f} | {times[1] / times[0]:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time pk.load beside pyAgrum and pgmpy.")
    parser.add_argument("--repeats", type=int, default=3, help="pgmpy is always timed once")
    parser.add_argument("--skip-pgmpy", action="store_true", help="it takes most of the time")
    arguments = parser.parse_args()
    if "PGMKIT_DATA" not in os.environ:
        parser.error("set PGMKIT_DATA to the folder that holds bnlearn/")
    packed = Path(os.environ["PGMKIT_DATA"]) / "bnlearn"
    versions = ", ".join(f"{name} {version(name)}" for name in ("pgmkit", "pyAgrum", "pgmpy"))
    print(f"{versions}; Python {platform.python_version()} on {platform.machine()}\n")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{name}.bif" for name in NETWORKS]
        for path in paths:
            path.write_bytes(gzip.decompress((packed / f"{path.name}.gz").read_bytes()))
        compare_readers(paths, arguments.repeats, not arguments.skip_pgmpy)
        print()
        show_scaling(paths[-1], arguments.repeats)


if __name__ == "__main__":
    main()
