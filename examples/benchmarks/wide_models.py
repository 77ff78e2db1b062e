"""Models at or past the edge of a clique tree, beside toulbar2."""

import gzip
import math
import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import psutil
from common import data_folder, header, in_new_process, row, run, sized, timed, worker

import pgmkit as pk

PEER_SECONDS = 15


def listed(task):
    index = pd.read_csv(data_folder() / "uai-wide" / "INDEX.csv")
    is_wanted = sized(True, index["name"].isin(["linkage_17", "Promedas_45"]))
    return index.loc[is_wanted & (index["task"] == task), ["name", "log10"]].to_numpy()


def load(name):
    stem = data_folder() / "uai-wide" / f"{name}.uai"
    return pk.load(f"{stem}.gz"), pk.load_evidence(f"{stem}.evid")


def warm_up():
    grid = pk.markov_network([(edge, [[2, 1], [1, 2]]) for edge in nx.grid_2d_graph(14, 14).edges])
    engine = pk.CliqueTreeInference(grid)
    engine.log_partition(), engine.map_query()


def partition(name, limit):
    warm_up()
    model, evidence = load(name)
    libraries = psutil.Process().memory_info().rss / 2**30
    engine = pk.CliqueTreeInference(model, max_memory=limit * 2**30, max_work=1e13, threads=1)
    return *timed(engine.log_partition, evidence), libraries


def partition_functions():
    header("log₁₀ Z", "Found", "Published", "Seconds", "Limit GiB", "Peak GiB beyond the libraries")
    for name, expected in listed("PR"):
        limit = 2 if name.startswith("linkage") else 4
        (seconds, found, libraries), peak = in_new_process(partition, name, limit)
        row(
            name,
            f"{found / math.log(10):.4f}",
            f"{expected:.4f}",
            f"{seconds:.1f}",
            limit,
            f"{peak - libraries:.2f}",
        )


def best(name):
    model, evidence = load(name)
    try:
        seconds, found = timed(
            lambda: pk.CliqueTreeInference(model, max_memory=2**32).map_query(evidence=evidence)
        )
    except pk.TooLargeError:
        return math.inf, math.nan
    return seconds, pk.CliqueTreeInference(model).log_partition(evidence | found) / math.log(10)


def toulbar2_alone(name):
    """Its own reader and defaults, in the calling process. Reading the file is not counted."""
    import pytoulbar2

    stem = data_folder() / "uai-wide" / f"{name}.uai"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.uai")
        path.write_bytes(gzip.decompress(Path(f"{stem}.gz").read_bytes()))
        Path(f"{path}.evid").write_bytes(Path(f"{stem}.evid").read_bytes())
        problem = pytoulbar2.CFN(verbose=-1)
        problem.Read(str(path))
        seconds, _ = timed(problem.Solve, timeLimit=PEER_SECONDS)
        return math.inf if problem.Option.limited else seconds


def best_assignments():
    header("Best assignment", "log₁₀", "Published", "pgmkit s", "toulbar2 s")
    warm_up()
    for name, expected in listed("MAP"):
        seconds, found = best(name)
        with worker() as fresh:
            peer = fresh(toulbar2_alone, name)
        shown = [f"{own:.2f}" if math.isfinite(own) else "" for own in (seconds, peer)]
        row(name, f"{found:.4f}", f"{expected:.4f}", *shown)


def denoising():
    side, rng = sized(100, 5), np.random.default_rng(0)
    grid = nx.grid_2d_graph(side, side)
    seen = {(i, j): (math.hypot(i - 50, j - 50) < 33) != (rng.random() < 0.2) for i, j in grid}
    potentials = [([node], np.exp([-1.3 * own, -1.3 * (not own)])) for node, own in seen.items()]
    model = pk.markov_network(
        potentials + [(edge, np.exp([[0, -0.8], [-0.8, 0]])) for edge in grid.edges]
    )
    engine = pk.CliqueTreeInference(model)
    seconds, image = timed(engine.map_query)
    flow = nx.DiGraph(grid)
    nx.set_edge_attributes(flow, 8, "capacity")
    flow.add_edges_from(
        (("s", node) if own else (node, "t") for node, own in seen.items()), capacity=13
    )
    header("Denoising", "Log mass", "Minimum cut", "Seconds")
    row(
        f"{side} × {side}",
        f"{engine.log_partition(image):.4f}",
        -nx.minimum_cut_value(flow, "s", "t") / 10,
        f"{seconds:.1f}",
    )


def root_causes_and_refusals():
    header("Other questions", "Seconds")
    for name in sized(("windturbine", "cng", "lithium"), ["cng"]):
        model = pk.load(next((data_folder() / "bnrep").glob(f"{name}.bif*")))
        top = max(model.get_leaves(), key=lambda leaf, own=model: len(nx.ancestors(own, leaf)))
        engine = pk.CliqueTreeInference(model)
        rare = model.states[top][engine.query([top]).values.argmin()]
        row(
            f"root causes in {name}",
            f"{timed(engine.map_query, model.get_roots(), {top: rare})[0]:.2f}",
        )
    edges = nx.grid_2d_graph(*sized((45, 45), (3, 3))).edges
    grid = pk.markov_network([(edge, [[2, 1], [1, 2]]) for edge in edges])
    start = time.process_time()
    try:
        pk.CliqueTreeInference(grid).log_partition()
    except pk.TooLargeError:
        row("refusing a 45 × 45 grid", f"{time.process_time() - start:.1f}")


if __name__ == "__main__":
    run(partition_functions, best_assignments, denoising, root_causes_and_refusals)
