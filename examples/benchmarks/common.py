"""What the benchmark scripts share: the data folder, a stopwatch and Markdown tables."""

import gzip
import io
import os
import resource
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import pgmkit as pk

RELEASE = "daee099"


def data_folder():
    if "PGMKIT_DATA" not in os.environ:
        sys.exit("Set PGMKIT_DATA to the folder of public networks; see docs/benchmarks.md.")
    return Path(os.environ["PGMKIT_DATA"])


def network(name):
    return pk.load(data_folder() / "bnlearn" / f"{name}.bif.gz")


def agrum_network(name):
    import pyagrum

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{name}.bif"
        path.write_bytes(
            gzip.decompress((data_folder() / "bnlearn" / f"{name}.bif.gz").read_bytes())
        )
        return pyagrum.loadBN(str(path))


def with_gaps(model, rows, missing=0.2):
    """Draws from a network, with that share of the cells emptied at random."""
    frame = pk.CliqueTreeInference(model).sample(rows, seed=0)
    return frame.mask(np.random.default_rng(1).random(frame.shape) < missing)


def observations(model, candidates, counts, seed):
    """Evidence that is possible: some of the candidates, from a draw of the network each."""
    rng = np.random.default_rng(seed)
    draws = pk.CliqueTreeInference(model).sample(len(counts), seed=seed).to_dict("records")
    return [
        {str(node): draw[node] for node in rng.permutation(candidates)[:count]}
        for draw, count in zip(draws, counts, strict=True)
    ]


def best_time(function, repeats=3):
    return min(timed(function)[0] for _ in range(repeats))


@contextmanager
def worker(release=False):
    """Gives call(function, *arguments), run in one new process: of this pgmkit, or of 0.1.0.

    The release is taken from the history of the clone that holds this file.
    """
    with tempfile.TemporaryDirectory() as folder:
        if release:
            root = Path(__file__).parents[2]
            packed = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=root)
            with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
                archive.extractall(folder, filter="data")
        sys.path.insert(0, f"{folder}/src")  # a spawned process starts with its parent's path
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            assert pool.submit(_location).result().startswith(folder) == release
            del sys.path[0]
            yield lambda function, *arguments: pool.submit(function, *arguments).result()


def _location():
    return pk.__file__


def run(*parts):
    """Run the parts that the command line names, or else all of them."""
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()


def timed(function, *arguments, **options):
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def median_time(function, cases):
    """The median seconds a case, and every result."""
    seconds, results = zip(*(timed(function, case) for case in cases), strict=True)
    return statistics.median(seconds), results


def in_new_process(function, *arguments):
    """The function's result, and the peak memory in GiB of a process that did nothing else."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak_memory, function, arguments).result()


def _with_peak_memory(function, arguments):
    result = function(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30


def header(*columns):
    print()
    row(*columns)
    print("|---" + "|--:" * (len(columns) - 1) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
