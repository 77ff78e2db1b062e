"""The engine beside release 0.1.0, beside a loop of its own queries, and on a cold start."""

import functools
import os
import statistics
import subprocess
import sys
import tempfile

import numpy as np
from common import (
    best_time,
    header,
    median_time,
    network,
    observations,
    row,
    run,
    timed,
    with_gaps,
    worker,
)

import pgmkit as pk

NETWORKS = """alarm insurance hailfinder hepar2 win95pts water andes pigs pathfinder mildew barley
diabetes munin2 munin"""


@functools.cache
def prepared(name):
    model = network(name)
    leaves = model.get_leaves()
    return (
        model,
        pk.CliqueTreeInference(model),
        observations(model, leaves, [max(1, len(leaves) // 2)] * 15, 0),
    )


def time_marginals(name):
    _, engine, cases = prepared(name)
    return median_time(engine.marginals, cases)[0]


def time_scoring(name, options):
    model = prepared(name)[0]
    frame = with_gaps(model, 50_000)
    return timed(
        lambda: pk.CliqueTreeInference(model, **options).predict_proba(frame, list(model))
    )[0]


def beside_the_release():
    """The two take turns, and each keeps its best time."""
    with worker() as new, worker(release=True) as old:
        header("predict_proba of all nodes, 50,000 rows", "ms", "0.1.0 ms", "Ratio")
        for name in ("alarm", "hepar2"):
            turns = [
                (new(time_scoring, name, {"threads": 1}), old(time_scoring, name, {}))
                for _ in range(5)
            ]
            ours, theirs = np.min(turns, axis=0)
            row(name, f"{ours * 1e3:.0f}", f"{theirs * 1e3:.0f}", f"{theirs / ours:.1f}")
        new(time_marginals, "water")  # large enough to compile the kernels
        header("All marginals", "Times as fast as 0.1.0")
        ratios = []
        for name in NETWORKS.split():
            ours, theirs = np.min(
                [(new(time_marginals, name), old(time_marginals, name)) for _ in range(15)], axis=0
            )
            ratios.append(theirs / ours)
            row(name, f"{ratios[-1]:.2f}")
        row("geometric mean", f"{statistics.geometric_mean(ratios):.2f}")


def score_both_ways(model, frame, target):
    """The seconds of predict_proba and of a loop of query, each on a new engine."""
    cases, engine = frame.to_dict("records"), pk.CliqueTreeInference(model)
    theirs, expected = timed(lambda: [engine.query([target], own).values for own in cases])
    ours, found = timed(pk.CliqueTreeInference(model).predict_proba, frame, [target])
    np.testing.assert_allclose(found, expected, atol=1e-12)
    return ours, theirs


def complete_rows():
    header(
        "Complete rows but for the target", "Rows", "predict_proba ms", "Loop of query ms", "Ratio"
    )
    for name in ("barley", "munin1", "link"):
        model = network(name)
        target = max(model, key=model.degree)
        for count in (20, 1000):
            frame = with_gaps(model, count, 0).drop(columns=target)
            ours, theirs = np.min([score_both_ways(model, frame, target) for _ in range(3)], axis=0)
            row(
                name,
                f"{count:,}",
                f"{ours * 1e3:.1f}",
                f"{theirs * 1e3:.0f}",
                f"{theirs / ours:.1f}",
            )


def threads():
    from pgmkit.circuit.layout import end_to_end

    from pgmkit.circuit.rows import RowPlanner
    from pgmkit.core.memory import Budget

    header("Gradient, 50,000 rows, half missing", "One thread ms", "Two ms", "Gain")
    for name in ("alarm", "hepar2"):
        model = pk.CliqueTreeInference(network(name))._model
        codes = np.column_stack(
            [own.cat.codes for _, own in with_gaps(network(name), 50_000, 0.5).items()]
        )
        seconds = []
        for count in (1, 2):
            every = range(len(model.scopes))
            planner = RowPlanner(
                model.cards, model.scopes, Budget(2**32, count), differentiated=every
            )
            gradient = planner.lay(codes, np.ones(len(codes))).gradient
            seconds.append(best_time(functools.partial(gradient, end_to_end(model.tables)), 7))
        row(name, *(f"{own * 1e3:.0f}" for own in seconds), f"{seconds[0] / seconds[1]:.2f}")


def changing_evidence():
    header("A new pattern of evidence each call", "query µs", "marginals µs", "Ratio")
    for name in ("alarm", "hepar2", "pigs"):
        model = network(name)
        engine, cases = (
            pk.CliqueTreeInference(model),
            observations(model, list(model), [9] * 200, 0),
        )
        targets = [case.popitem()[0] for case in cases]
        ours, _ = median_time(
            lambda i, e=engine, t=targets, c=cases: e.query([t[i]], c[i]), range(200)
        )
        theirs, _ = median_time(engine.marginals, cases)
        row(name, f"{ours * 1e6:.0f}", f"{theirs * 1e6:.0f}", f"{ours / theirs:.1f}")


def cold_start():
    script = """if True:
        import time, pandas, pgmkit as pk
        from common import network, with_gaps
        model, start = network("alarm"), time.perf_counter()
        engine, evidence = pk.CliqueTreeInference(model), {"BP": "LOW"}
        engine.query(["HYPOVOLEMIA"], evidence), engine.marginals(evidence)
        engine.map_query(evidence=evidence), engine.sample(10, evidence)
        print(f"{time.perf_counter() - start:.2f}")
        model, start = network("water"), time.perf_counter()
        pk.CliqueTreeInference(model).marginals()
        print(f"{time.perf_counter() - start:.1f}")"""
    header("Seconds in a new process", "Four questions on alarm", "Then all marginals of water")
    with tempfile.TemporaryDirectory() as cache:
        for label in ("numba's cache empty", "and filled"):
            options = {
                "env": {**os.environ, "NUMBA_CACHE_DIR": cache},
                "cwd": sys.path[0],
                "text": True,
            }
            row(label, *subprocess.check_output([sys.executable, "-c", script], **options).split())


if __name__ == "__main__":
    run(beside_the_release, threads, complete_rows, changing_evidence, cold_start)
