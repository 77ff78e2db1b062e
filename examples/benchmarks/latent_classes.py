"""Latent classes beside a plain EM in NumPy, poLCA and StepMix."""

import importlib.util
import shutil
import subprocess
import warnings

import networkx as nx
import numpy as np
import pandas as pd
from common import data_folder, header, row, run, sized, table, timed

import pgmkit as pk

POLCA = """
suppressMessages(library(poLCA))
arguments <- commandArgs(trailingOnly = TRUE)
items <- read.csv(arguments[1])
model <- as.formula(sprintf("cbind(%s) ~ 1", paste(names(items), collapse = ",")))
set.seed(0)
seconds <- system.time(fit <- poLCA(model, items, nclass = 3, nrep = as.integer(arguments[2]),
                                    na.rm = FALSE, calc.se = FALSE, verbose = FALSE))
cat(sum(seconds[1:2]), format(fit$llik, digits = 12))
"""


def fit_classes(frame, classes, **options):
    graph = nx.DiGraph(("class", item) for item in frame)
    with warnings.catch_warnings(action="ignore"):
        return pk.fit_network(graph, frame, hidden={"class": classes}, threads=1, **options)


def indicators_of(frame, answers):
    """A line for each answer to each item, with a one for the rows that gave it."""
    is_given = frame.to_numpy().T[:, None] == np.arange(answers)[:, None]
    return np.ascontiguousarray(is_given.reshape(-1, len(frame)), float)


def plain_em(indicators, answers, classes, rng, iterations, tolerance=-np.inf):
    """The log-likelihood that one random start reaches. An iteration is two matrix products."""
    shares, before = np.ones((classes, 1)) / classes, -np.inf
    chances = rng.dirichlet(np.ones(answers), (classes, len(indicators) // answers))
    for _ in range(iterations):
        logs = np.log(chances).reshape(classes, -1) @ indicators + np.log(shares)
        peaks = logs.max(axis=0)
        beliefs = np.exp(logs - peaks)
        masses = beliefs.sum(axis=0)
        beliefs /= masses
        log_likelihood = (np.log(masses) + peaks).sum()
        if log_likelihood - before <= tolerance * abs(log_likelihood):
            break
        counts = (beliefs @ indicators.T).reshape(chances.shape) + 1e-100
        chances = counts / counts.sum(axis=2, keepdims=True)
        shares, before = beliefs.mean(axis=1, keepdims=True), log_likelihood
    return log_likelihood


def simulate(rows, items, answers, classes, seen):
    """Classes that overlap, so that EM needs many iterations. A row has ``seen`` of the items."""
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.full(answers, 20), (classes, items))
    bounds = chances.cumsum(axis=2)[rng.integers(classes, size=rows)]
    frame = pd.DataFrame((rng.random((rows, items, 1)) > bounds).sum(axis=2))
    return frame.where(rng.random((rows, items)).argsort(axis=1) < seen)


def time_passes(frame, answers, classes, iterations):
    """Each way's seconds for a further pass, from a short and a long run, and for the long run."""

    def ours(limit):
        return fit_classes(frame, classes, restarts=1, max_iterations=limit).iterations

    def plain(limit):
        plain_em(indicators_of(frame, answers), answers, classes, np.random.default_rng(0), limit)
        return limit

    runs = [(way, limit) for limit in (3, iterations) for way in (ours, plain)]
    turns = [[timed(way, limit) for way, limit in runs] for _ in range(sized(3, 1))]
    short, long = np.min(turns, axis=0).reshape(2, 2, 2)
    seconds, passes = (long - short).T
    return seconds / passes, long[:, 0] / long[:, 1]


def passes():
    header("Rows", "A pass, ms", "NumPy's", "Ratio", "With set-up, ms", "NumPy's", "Ratio")
    many = sized(100_000, 200)
    for label, (rows, items, answers, classes, seen), iterations in [
        ("100,000 × 50 binary items, 8 classes", (many, 50, 2, 8, 50), 40),
        ("the same with four answers", (many, 50, 4, 8, 50), 40),
        ("1,000 items, each seen by 5 of 83 raters, 4 classes", (1000, 83, 4, 4, 5), 200),
    ]:
        frame, cells = simulate(rows, items, answers, classes, seen), []
        for ours, theirs in time_passes(frame, answers, classes, sized(iterations, 8)):
            cells += [f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}", f"{theirs / ours:.2f}"]
        row(label, *cells)


def election():
    """Three classes on all the rows, gaps included. Each peer stops by its own default rule."""
    frame, starts = table("election") - 1, sized(10, 1)

    def with_pgmkit():
        seconds, fit = timed(fit_classes, frame, 3, restarts=starts)
        return seconds, fit.log_likelihood

    def with_numpy():
        rng, indicators = np.random.default_rng(0), indicators_of(frame, 4)
        return timed(max, (plain_em(indicators, 4, 3, rng, 10_000, 1e-11) for _ in range(starts)))

    def with_polca():
        command = ["Rscript", "-", data_folder() / "tables" / "election.csv", str(starts)]
        return tuple(map(float, subprocess.check_output(command, input=POLCA, text=True).split()))

    def with_stepmix():
        from stepmix import StepMix

        peer = StepMix(
            3, measurement="categorical_nan", n_init=starts, random_state=0, progress_bar=0
        )
        with warnings.catch_warnings(action="ignore"):
            return timed(peer.fit, frame)[0], peer.score(frame) * len(frame)

    ways = {"pgmkit": with_pgmkit, "a plain EM in NumPy": with_numpy}
    if (
        shutil.which("Rscript")
        and not subprocess.run(["Rscript", "-e", "library(poLCA)"], capture_output=True).returncode
    ):
        ways["poLCA"] = with_polca
    if importlib.util.find_spec("stepmix"):
        ways["StepMix"] = with_stepmix
    best = np.min([[way() for way in ways.values()] for _ in range(sized(3, 1))], axis=0)
    header("Ten starts on election", "Seconds", "Log-likelihood", "Times pgmkit's")
    for name, (seconds, log_likelihood) in zip(ways, best, strict=True):
        row(name, f"{seconds:.2f}", f"{log_likelihood:.4f}", f"{seconds / best[0, 0]:.1f}")


if __name__ == "__main__":
    run(passes, election)
