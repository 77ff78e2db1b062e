"""Structure learning against pgmpy's hill climbing: wrong edges, time, prediction and growth.

Name the parts to run, or none for all: networks, scores, held_out, growth, wide.
Times are processor seconds. The tables are in docs/structure-learning.md.
"""

import time

import numpy as np
import pandas as pd
from common import data_folder, header, network, row, run
from pgmpy.causal_discovery import HillClimbSearch
from pgmpy.structure_score import AIC, BIC, K2, BDeu

import pgmkit as pk
from pgmkit.plugins import Score

NETWORKS = "alarm", "child", "insurance", "hepar2"


def seconds(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def draws(model, rows, seed):
    """Complete rows, and the same with a fifth of the cells emptied."""
    frame = pk.CliqueTreeInference(model).sample(rows, seed=seed)
    return frame, frame.mask(np.random.default_rng([seed, 1]).random(frame.shape) < 0.2)


def climb(frame, score=None):
    return HillClimbSearch(score, return_type="dag", show_progress=False).fit(frame).causal_graph_


def climb_with_plugin(frame):
    return climb(frame, Score(frame, "bic"))


def wrong_edges(graph, model):
    return len(set(map(frozenset, graph.edges)) ^ set(map(frozenset, model.edges)))


def warm_up():
    """Load the compiled kernels, which a process does once."""
    pk.learn_structure(draws(network("child"), 5000, seed=99)[1])


def networks():
    """Wrong edges are summed over the seeds, and the times are those of the first.

    The climb on 2,500 rows has our Score, which gives pgmpy's values sooner.
    """
    warm_up()
    header(
        *("Network", "Wrong edges, with gaps", "pgmpy, 2,500 complete", "Ratio"),
        *("Seconds, with gaps", "pgmpy, 5,000 complete", "with `Score`", "Speed-up"),
    )

    def show(name, ours, theirs, *times):
        shown = (f"{value:.1f}" for value in (*times, times[1] / times[2]))
        row(name, int(ours), int(theirs), f"{ours / max(theirs, 1):.2f}", *shown)

    lines = []
    for name in NETWORKS:
        model, ours, theirs = network(name), 0, 0
        for seed in range(5):
            complete, with_gaps = draws(model, 5000, seed)
            learning, fit = seconds(pk.learn_structure, with_gaps)
            ours += wrong_edges(fit.network, model)
            theirs += wrong_edges(climb_with_plugin(complete[:2500]), model)
            if seed == 0:
                times = [learning, *(seconds(f, complete)[0] for f in (climb, climb_with_plugin))]
        lines.append([ours, theirs, *times])
        show(name, *lines[-1])
    show("In all", *np.sum(lines, axis=0))


def scores():
    """On 200 random families of alarm. pgmpy's K2 is right only if all parents' states occur."""
    frame, rng = draws(network("alarm"), 5000, seed=0)[0], np.random.default_rng(0)
    families = [rng.permutation(frame.columns)[: rng.integers(1, 5)] for _ in range(200)]
    header("Score", "Families", "Largest difference from pgmpy")
    for kind, own in {"bic": BIC, "aic": AIC, "bdeu": BDeu, "k2": K2}.items():
        ours, theirs = Score(frame, kind), own(frame)
        differences = [
            abs(ours.local_score(node, tuple(above)) - theirs.local_score(node, tuple(above)))
            for node, *above in families
            if kind != "k2" or len(frame[above].drop_duplicates()) >= frame[above].nunique().prod()
        ]
        row(kind, len(differences), f"{max(differences):.0e}")


def held_out():
    """pbc.csv, with each measurement in thirds. Every way has BIC and pseudo-counts of 1."""
    frame = pd.read_csv(data_folder() / "tables" / "pbc.csv")
    frame = frame.apply(lambda column: pd.qcut(column, 3) if column.nunique() > 5 else column)
    frame = frame.astype("category")
    folds = np.random.default_rng(0).permutation(len(frame)) % 5
    ways = {
        "all rows, gaps summed out": lambda rows: rows,
        "the complete rows": lambda rows: rows.dropna(),
        "gaps filled with the commonest value": lambda rows: rows.fillna(rows.mode().iloc[0]),
    }
    header("Learned from", "Held-out log-likelihood")
    for name, prepared in ways.items():
        total = 0
        for fold in range(5):
            fit = pk.learn_structure(prepared(frame[folds != fold]), prior=1)
            total += pk.CliqueTreeInference(fit.network).log_likelihood(frame[folds == fold]).sum()
        row(name, f"{total:.1f}")


def growth():
    warm_up()
    header("Rows of alarm, a fifth empty", "Seconds")
    for rows in 5000, 50_000:
        frame = draws(network("alarm"), rows, seed=0)[1]
        row(f"{rows:,}", f"{seconds(pk.learn_structure, frame)[0]:.1f}")


def wide():
    """The first hundred columns of andes."""
    frame = draws(network("andes"), 5000, seed=0)[1].iloc[:, :100]
    taken, fit = seconds(pk.learn_structure, frame)
    header("Columns", "Edges", "Seconds")
    row(frame.shape[1], fit.network.number_of_edges(), f"{taken:.0f}")


if __name__ == "__main__":
    run(networks, scores, held_out, growth, wide)
