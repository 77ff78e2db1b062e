"""fit_network beside pyAgrum's EM, how often it is right, and on large inputs."""

import tempfile
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from common import agrum_network, header, network, peak_memory, row, run, sized, timed, with_gaps

import pgmkit as pk


def fit_dag(model, frame, **options):
    dag = nx.DiGraph(model.edges)
    dag.add_nodes_from(model)
    return timed(pk.fit_network, dag, frame, threads=1, **options)


def beside_pyagrum():
    import pyagrum

    model, rows, their_rows, their_iterations = (
        network("alarm"),
        sized(10_000, 50),
        sized(500, 20),
        3,
    )
    frame = with_gaps(model, rows)
    fit_dag(model, frame, restarts=1)  # to load the kernels
    seconds, fit = fit_dag(model, frame, restarts=1)
    with tempfile.TemporaryDirectory() as folder:
        path, bn = Path(folder) / "rows.csv", agrum_network("alarm")
        frame.head(their_rows).to_csv(path, index=False, na_rep="?")
        learner = pyagrum.BNLearner(str(path), bn, ["?"])
        learner.setNumberOfThreads(1)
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
        "10,000 rows of alarm", "One start s", "Iterations", "ms each", "pyAgrum s each", "Ratio"
    )
    row(
        "a fifth missing",
        f"{seconds:.2f}",
        fit.iterations,
        f"{ours * 1e3:.2f}",
        f"{theirs:.1f}",
        f"{theirs / ours:,.0f}",
    )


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


def few_labels():
    data_sets = sized(100, 1)
    header("Labels", f"Of {data_sets} fits, as good as the best of 200 starts", "Better", "Seconds")
    for labels in sized((1, 3, 10, 30), [30]):
        leads, seconds = [], 0
        for seed in range(data_sets):
            rng = np.random.default_rng([labels, seed])
            frame = four_classes(rng, labels, items=sized(8, 3))
            dag = nx.DiGraph(("label", item) for item in frame.columns[:-1])
            with warnings.catch_warnings(action="ignore"):
                spent, fit = timed(pk.fit_network, dag, frame, states={"label": range(4)})
            leads.append(fit.log_likelihood - best_of_plain_em(frame, rng))
            seconds += spent / data_sets
        leads = np.array(leads)
        row(labels, (leads > -1e-3).sum(), (leads > 1e-3).sum(), f"{seconds:.1f}")


def coverage():
    data_sets, rows = sized(400, 2), 2000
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
    cases = [("link", 1000), ("munin1", 1000), ("alarm", 100_000), ("alarm", 1_000_000)]
    for name, rows in sized(cases, [("asia", 100)]):
        model = network(name)
        frame = with_gaps(model, rows)
        peak = peak_memory(lambda m=model, f=frame: fit_dag(m, f, max_iterations=3)) / 2**20
        seconds, fit = fit_dag(model, frame, restarts=1)
        row(
            name,
            f"{rows:,}",
            f"{seconds:.1f}",
            fit.iterations,
            f"{seconds / fit.iterations * 1e3:.0f}",
            f"{peak:.0f}",
        )


def markov_networks():
    header("5,000 rows of a grid", "Seconds", "Iterations")
    for side in sized((3, 6), [2]):
        rng, edges = (
            np.random.default_rng(0),
            list(nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side)).edges),
        )
        frame = with_gaps(
            pk.markov_network([(e, np.exp(rng.normal(0, 0.5, (2, 2)))) for e in edges]), 5000, 0
        )
        seconds, fit = timed(pk.fit_network, nx.Graph(edges), frame)
        row(
            f"{side} × {side}",
            f"{seconds:.2f}",
            fit.iterations,
        )


if __name__ == "__main__":
    run(beside_pyagrum, few_labels, coverage, large_inputs, markov_networks)
