"""What the benchmark scripts share: the data folder, a stopwatch and Markdown tables.

Times are processor seconds, summed over threads. With PGMKIT_TINY set, every script runs at a tiny
size in one process: that shows that it still works, and its figures mean nothing.
"""

import gzip
import os
import resource
import statistics
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import pgmkit as pk

IS_TINY = bool(os.environ.get("PGMKIT_TINY"))


def sized(full, tiny):
    return tiny if IS_TINY else full


NETWORKS = sized(
    """alarm insurance hailfinder hepar2 win95pts water andes pigs pathfinder mildew barley diabetes
    munin2 munin""",
    "alarm",
).split()


def data_folder():
    if "PGMKIT_DATA" not in os.environ:
        sys.exit("Set PGMKIT_DATA to the folder of public networks; see docs/benchmarks.md.")
    return Path(os.environ["PGMKIT_DATA"])


def network(name):
    return pk.load(data_folder() / "bnlearn" / f"{name}.bif.gz")


def table(name):
    import pandas as pd

    return pd.read_csv(data_folder() / "tables" / f"{name}.csv")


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
    return best_times([function], repeats)[0]


def best_times(functions, repeats=3):
    """The functions take turns, so that a slow spell of the machine falls on all of them."""
    turns = [[timed(function)[0] for function in functions] for _ in range(sized(repeats, 1))]
    return np.min(turns, axis=0)


def warm_up(function, cases):
    """Kernels and shared plans come once calls have earned them: a few calls, and half a second."""
    start, calls = time.process_time(), 0
    while calls < 6 or time.process_time() - start < sized(0.5, 0):
        function(cases[calls % len(cases)])
        calls += 1


def peak_memory(function, *arguments):
    """The most bytes that Python, NumPy and numba hold at once for a call."""
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def peak_over_limit(call):
    """Limits rise by a tenth until the call accepts one. Gives it, and the peak as a share."""
    call(None)  # to load the libraries and the kernels
    for limit in 2 ** sized(22, 28) * 1.1 ** np.arange(100):
        try:
            return limit, peak_memory(call, limit) / limit
        except pk.TooLargeError:
            continue
    raise AssertionError("No limit was accepted.")


@contextmanager
def worker(checkout=None):
    """Gives call(function, *arguments), run in one new process: of this pgmkit, or a checkout's."""
    if IS_TINY:
        yield lambda function, *arguments: function(*arguments)
        return
    source = Path(checkout, "src").resolve() if checkout else Path(pk.__file__).parents[1]
    sys.path.insert(0, str(source))  # a spawned process starts with its parent's path
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert Path(pool.submit(_location).result()).is_relative_to(source)
        del sys.path[0]
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def _location():
    return pk.__file__


def run(*parts):
    """Run the parts that the command line names, or else all of them."""
    names = [part.__name__ for part in parts]
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"There is no part {unknown.pop()!r}. The parts are {', '.join(names)}.")
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()


def timed(function, *arguments, **options):
    """The seconds that one call takes, and its result."""
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def median_time(function, cases):
    """The median seconds a case, and every result."""
    seconds, results = zip(*(timed(function, case) for case in cases), strict=True)
    return statistics.median(seconds), results


def in_new_process(function, *arguments):
    """The function's result, and the peak memory in GiB of a process that did nothing else."""
    with worker() as call:
        return call(with_peak_memory, function, *arguments)


def with_peak_memory(function, *arguments):
    """The function's result, and the most GiB that this process has held so far."""
    result = function(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30


def header(*columns):
    print()
    row(*columns)
    print("|---" + "|--:" * (len(columns) - 1) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
