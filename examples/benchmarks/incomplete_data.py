"""fit_network beside pyAgrum's EM, StepMix and proportional fitting, and on large inputs."""

import tempfile
import tracemalloc
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from common import agrum_network, data_folder, header, network, row, run, timed, with_gaps

import pgmkit as pk


def fit_dag(model, frame, **options):
    dag = nx.DiGraph(model.edges)
    dag.add_nodes_from(model)
    return timed(pk.fit_network, dag, frame, **options)


def beside_pyagrum():
    import pyagrum

    model, rows, their_rows, their_iterations = network("alarm"), 10_000, 500, 3
    frame = with_gaps(model, rows)
    fit_dag(model, frame)  # to load the kernels
    seconds, fit = fit_dag(model, frame)
    with tempfile.TemporaryDirectory() as folder:
        path, bn = Path(folder) / "rows.csv", agrum_network("alarm")
        frame.head(their_rows).to_csv(path, index=False, na_rep="?")
        learner = pyagrum.BNLearner(str(path), bn, ["?"])
        learner.useEM(1e-12)
        learner.EMsetMaxIter(their_iterations)
        learner.useSmoothingPrior(1e-3)
        theirs = (
            timed(learner.learnParameters, bn.dag())[0]
            / learner.EMnbrIterations()
            * rows
            / their_rows
        )
    ours = seconds / fit.iterations
    header(
        "10,000 rows of alarm", "Whole fit s", "Iterations", "ms each", "pyAgrum s each", "Ratio"
    )
    row(
        "a fifth missing",
        f"{seconds:.2f}",
        fit.iterations,
        f"{ours * 1e3:.2f}",
        f"{theirs:.1f}",
        f"{theirs / ours:,.0f}",
    )


def beside_stepmix():
    from stepmix import StepMix

    frame = pd.read_csv(data_folder() / "tables" / "election.csv")
    dag = nx.DiGraph(("class", column) for column in frame)
    pk.fit_network(dag, frame, hidden={"class": 3}, restarts=10)  # to load the kernels
    ours, fit = timed(pk.fit_network, dag, frame, hidden={"class": 3}, restarts=10)
    peer = StepMix(3, measurement="categorical_nan", n_init=10, random_state=0, progress_bar=0)
    with warnings.catch_warnings(action="ignore"):
        theirs, _ = timed(peer.fit, frame - 1)
    header("Ten starts on election", "Seconds", "Log-likelihood", "Ratio")
    row("pgmkit", f"{ours:.2f}", f"{fit.log_likelihood:.4f}", f"{theirs / ours:.0f}")
    row("StepMix", f"{theirs:.1f}", f"{peer.score(frame - 1) * len(frame):.4f}", 1)


def large_inputs():
    header("A fifth missing", "Rows", "Seconds", "Iterations", "ms each", "Peak MiB")
    for name, rows in [("link", 1000), ("munin1", 1000), ("alarm", 100_000), ("alarm", 1_000_000)]:
        model = network(name)
        frame = with_gaps(model, rows)
        tracemalloc.start()
        seconds, fit = fit_dag(model, frame)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        row(
            name,
            f"{rows:,}",
            f"{seconds:.1f}",
            fit.iterations,
            f"{seconds / fit.iterations * 1e3:.0f}",
            f"{peak:.0f}",
        )


def proportional_fitting(edges, frame, goal):
    """The passes of the engine that it needs to come within 1e-6 of the goal."""
    from pgmkit.circuit.plan import Goal, Plan
    from pgmkit.core.memory import Budget

    counts = np.array([pd.crosstab(frame[a], frame[b]) for a, b in edges], float)
    scopes = [tuple(map(list(frame).index, edge)) for edge in edges]
    plan = Plan([2] * frame.shape[1], scopes, Goal(differentiated=frozenset(range(len(edges)))))
    circuit, tables, passes = plan.compile(Budget(2**30)), np.ones(counts.shape), 0
    while True:
        log_z, _, slopes = circuit.bind(list(tables)).run_row()
        if (counts * np.log(tables)).sum() - len(frame) * log_z > goal - 1e-6:
            return passes
        at = passes % len(edges)
        tables[at], passes = counts[at] / len(frame) / slopes.reshape(tables.shape)[at], passes + 1


def markov_networks():
    header("5,000 rows of a grid", "L-BFGS s", "Iterations", "Passes of proportional fitting")
    for side in (3, 6):
        rng, edges = (
            np.random.default_rng(0),
            list(nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side)).edges),
        )
        frame = with_gaps(
            pk.markov_network([(e, np.exp(rng.normal(0, 0.5, (2, 2)))) for e in edges]), 5000, 0
        )
        seconds, fit = timed(pk.fit_network, edges, frame)
        row(
            f"{side} × {side}",
            f"{seconds:.2f}",
            fit.iterations,
            proportional_fitting(edges, frame, fit.log_likelihood),
        )


if __name__ == "__main__":
    run(beside_pyagrum, beside_stepmix, large_inputs, markov_networks)
