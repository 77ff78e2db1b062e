"""Structure learning beside R's bnlearn; with gaps; on a wide table; and on held-out rows.

bnlearn runs if Rscript can load it. PGMKIT_BASELINE may name a checkout to set beside this one on
rows with gaps. Every search is from a frame, on one thread, with the kernels loaded.
"""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from itertools import permutations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from common import IS_TINY, header, network, row, run, sized, table, timed, worker
from pgmpy.causal_discovery import HillClimbSearch
from pgmpy.structure_score import AIC, BIC, K2, BDeu

import pgmkit as pk
from pgmkit.plugins import Score

ROWS, SEEDS = sized(5000, 200), range(sized(5, 1))
WITH_GAPS = sized(["alarm", "child", "insurance", "hepar2"], ["asia"])
COMPLETE = WITH_GAPS + sized(["barley", "hailfinder", "water", "win95pts"], [])

# Prints the seconds and the score of hc, and then of tabu.
IN_R = """
    suppressMessages(library(bnlearn))
    d <- read.csv("rows.csv", colClasses = "factor")
    for (search in c(hc, tabu)) {
        search(d[1:5])
        seconds <- system.time(graph <- search(d))
        cat(sum(seconds[1:2]), format(score(graph, d), digits = 15), "")
    }"""


def draws(name, seed, empty=0.0, rows=ROWS):
    frame = pk.CliqueTreeInference(network(name)).sample(rows, seed=seed)
    return frame.mask(np.random.default_rng([seed, 1]).random(frame.shape) < empty)


@cache
def load_kernels():
    pk.learn_structure(draws(sized("child", "asia"), 99, 0.2), threads=1)


def learn(frame):
    """The seconds, the edges and the BIC."""
    load_kernels()
    seconds, fit = timed(pk.learn_structure, frame, prior=0, threads=1)
    return seconds, set(fit.network.edges), fit.bic


def in_r(frame):
    """The seconds and the BIC of hc, and then of tabu. bnlearn's score is BIC over -2."""
    if not shutil.which("Rscript") or IS_TINY:
        return np.full(4, np.nan)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "rows.csv"), index=False)
        done = subprocess.run(
            ["Rscript", "-"], input=IN_R, text=True, capture_output=True, cwd=folder
        )
    return np.array([np.nan] * 4 if done.returncode else done.stdout.split(), float) * [
        1,
        -2,
        1,
        -2,
    ]


def can_be_improved(edges, frame):
    """Whether to add, remove or reverse one edge would raise the score."""
    score = Score(frame)

    def of_two(edges, *nodes):
        return sum(score.local_score(n, tuple(a for a, b in edges if b == n)) for n in nodes)

    for a, b in permutations(frame, 2):
        moved = (edges ^ {(a, b)}) - {(b, a)}
        is_higher = of_two(moved, a, b) > of_two(edges, a, b) + 1e-4
        if is_higher and nx.is_directed_acyclic_graph(nx.DiGraph(moved)):
            return True
    return False


def complete():
    """The lead is the mean of the better peer's BIC less ours. The rest are sums over the seeds."""
    header(
        *("Network", "BIC no worse", "Lead", "One move improves"),
        *("pgmkit, s", "`hc`, s", "`tabu`, s", "Ratio to `tabu`"),
    )

    def show(name, runs):
        leads, improvable, *times = np.transpose(runs)
        ours, hc, tabu = np.sum(times, axis=1)
        row(
            name,
            "nan" if np.isnan(tabu) else f"{sum(leads > -1e-4)} of {len(leads)}",
            f"{leads.mean():,.0f}",
            int(improvable.sum()),
            *(f"{value:.1f}" for value in (ours, hc, tabu, ours / tabu)),
        )

    runs = []
    for name in COMPLETE:
        for seed in SEEDS:
            # bnlearn refuses a constant column, and would charge for a state that never occurs.
            frame = draws(name, seed).apply(lambda column: column.cat.remove_unused_categories())
            frame = frame.loc[:, frame.nunique() > 1]
            seconds, edges, bic = learn(frame)
            hc, hc_bic, tabu, tabu_bic = in_r(frame)
            lead = min(hc_bic, tabu_bic) - bic
            runs.append([lead, can_be_improved(edges, frame), seconds, hc, tabu])
        show(name, runs[-len(SEEDS) :])
    show("In all", runs)


def wrong_edges_and_seconds(name, frames):
    """Of the skeleton, the edges that are false or missed."""
    truth = {frozenset(edge) for edge in network(name).subgraph(frames[0].columns).edges}
    seconds, graphs, _ = zip(*map(learn, frames), strict=True)
    return sum(len(truth ^ set(map(frozenset, edges))) for edges in graphs), sum(seconds)


def beside_baseline(jobs):
    """Each job is a network's name and frames of it. The figures are sums over the frames."""
    found = [[*wrong_edges_and_seconds(*job), np.nan, np.nan] for job in jobs.items()]
    if checkout := os.environ.get("PGMKIT_BASELINE"):
        with worker(checkout) as call:
            for line, job in zip(found, jobs.items(), strict=True):
                line[2:] = call(wrong_edges_and_seconds, *job)
    header("A fifth empty", "Wrong edges", "s", "Baseline's wrong edges", "s", "Speed-up")
    for name, line in zip([*jobs, "In all"], [*found, np.sum(found, axis=0)], strict=True):
        row(name, *map(format, [*line, line[3] / line[1]], [".0f", ".1f", ".0f", ".1f", ".1f"]))


def gaps():
    beside_baseline({name: [draws(name, seed, 0.2) for seed in SEEDS] for name in WITH_GAPS})


def wide():
    """The first hundred columns of andes."""
    beside_baseline({"andes": [draws("andes", 0, 0.2).iloc[:, : sized(100, 5)]]})


def growth():
    header("Rows, a fifth empty", "Seconds")
    for rows in ROWS, 10 * ROWS:
        row(f"{rows:,}", f"{learn(draws(WITH_GAPS[0], 0, 0.2, rows))[0]:.1f}")


def held_out():
    """pbc.csv, with each measurement in thirds, summed over five folds."""
    frame = table("pbc").iloc[:, : sized(None, 4)]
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
            fit = pk.learn_structure(prepared(frame[folds != fold]))
            total += fit.score_samples(frame[folds == fold]).sum()
        row(name, f"{total:.1f}")


def plugin():
    """pgmpy's climb, with its own score and with Score."""

    def climb(frame, make_score):
        HillClimbSearch(make_score(frame), return_type="dag", show_progress=False).fit(frame)

    header("Network", "pgmpy's climb, s", "with `Score`, s", "Speed-up")
    for name in WITH_GAPS:
        theirs, ours = (timed(climb, draws(name, 0), kind)[0] for kind in (BIC, Score))
        row(name, *(f"{value:.1f}" for value in (theirs, ours, theirs / ours)))


def scores():
    """On 200 random families of alarm. pgmpy's K2 is right only if all parents' states occur."""
    frame, rng = draws("alarm", 0), np.random.default_rng(0)
    families = [rng.permutation(frame.columns)[: rng.integers(1, 5)] for _ in range(sized(200, 9))]
    header("Score", "Families", "Largest difference from pgmpy")
    for kind, own in {"bic": BIC, "aic": AIC, "bdeu": BDeu, "k2": K2}.items():
        ours, theirs = Score(frame, kind), own(frame)
        differences = [
            abs(ours.local_score(node, tuple(above)) - theirs.local_score(node, tuple(above)))
            for node, *above in families
            if kind != "k2" or len(frame[above].drop_duplicates()) >= frame[above].nunique().prod()
        ]
        row(kind, len(differences), f"{max(differences):.0e}")


if __name__ == "__main__":
    run(complete, gaps, wide, growth, held_out, plugin, scores)
