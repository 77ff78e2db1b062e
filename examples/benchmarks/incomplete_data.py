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


def four_classes(rng, labels, rows=500, items=8):
    """Binary items, and the class of the first few rows."""
    shares, chances = rng.dirichlet([5] * 4), rng.uniform(0.1, 0.9, (4, items))
    classes = rng.choice(4, rows, p=shares)
    frame = pd.DataFrame((rng.random((rows, items)) < chances[classes]).astype(int))
    return frame.assign(label=np.where(np.arange(rows) < labels, classes, np.nan))


def best_of_plain_em(frame, rng, starts=200):
    """By EM in NumPy. All the starts take 150 steps, and the best tenth of them 1,500 more."""
    counted = frame.fillna(-1).value_counts().reset_index().to_numpy()
    ones, labels, weights = counted[:, :-2], counted[:, -2], counted[:, -1]
    answers = np.hstack([ones, 1 - ones])
    is_allowed = (labels < 0) | (labels == np.arange(4)[:, None])
    beliefs = rng.dirichlet([0.3] * 4, (starts, len(weights))).swapaxes(1, 2)
    for steps in (150, 1500):
        for _ in range(steps):
            counts = beliefs * weights + 1e-100
            totals = counts.sum(axis=2, keepdims=True)
            logs = np.log(counts @ answers / totals) @ answers.T + np.log(totals / len(frame))
            joint = np.exp(logs) * is_allowed
            masses = joint.sum(axis=1, keepdims=True)
            beliefs = joint / masses
        log_likelihoods = np.log(masses[:, 0]) @ weights
        beliefs = beliefs[np.argsort(-log_likelihoods)[: starts // 10]]
    return log_likelihoods.max()


def few_labels(data_sets=100):
    header("Labels", f"Of {data_sets} fits, as good as the best of 200 starts", "Better", "Seconds")
    for labels in (1, 3, 10, 30):
        leads, seconds = [], 0
        for seed in range(data_sets):
            rng = np.random.default_rng([labels, seed])
            frame = four_classes(rng, labels)
            dag = nx.DiGraph(("label", item) for item in frame.columns[:-1])
            with warnings.catch_warnings(action="ignore"):
                spent, fit = timed(pk.fit_network, dag, frame, states={"label": range(4)})
            leads.append(fit.log_likelihood - best_of_plain_em(frame, rng))
            seconds += spent / data_sets
        leads = np.array(leads)
        row(labels, (leads > -1e-3).sum(), (leads > 1e-3).sum(), f"{seconds:.1f}")


def coverage(data_sets=400, rows=2000):
    tables = {"z": [0.6, 0.4]} | {x: [[0.8, 0.2], [0.25, 0.75]] for x in "abcde"}
    model = pk.bayesian_network(tables, parents={x: ["z"] for x in "abcde"})
    engine, covered = pk.CliqueTreeInference(model), []
    for seed in range(data_sets):
        frame = engine.sample(rows, seed=seed).drop(columns="z")
        frame = frame.mask(np.random.default_rng([1, seed]).random(frame.shape) < 0.1)
        lines = pk.fit_network(model, frame, hidden=["z"], restarts=1).summary(0.9)
        cells = zip(lines["variable"], lines["given"], lines["state"], strict=True)
        truth = [np.array(tables[node])[(*given, state)] for node, given, state in cells]
        covered.append((lines["lower"] <= truth) & (lines["upper"] >= truth))
    shares = np.mean(covered, axis=0)
    header("90% intervals that cover", "All entries", "Lowest entry", "Highest entry")
    row(f"{data_sets} data sets", *(f"{s:.1%}" for s in (shares.mean(), min(shares), max(shares))))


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
    run(beside_pyagrum, beside_stepmix, few_labels, coverage, large_inputs, markov_networks)
