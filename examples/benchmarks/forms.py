"""CPDs with parameters beside poLCA, depmixS4 and msm; over seeds; on many rows; and errors.

The peers run if Rscript can load them. Each side fits once to load, and the best of three is kept.
"""

import shutil
import subprocess

import networkx as nx
import numpy as np
import pandas as pd
from common import (
    best_time,
    data_folder,
    header,
    in_new_process,
    network,
    row,
    run,
    sized,
    table,
    timed,
    with_gaps,
)

import pgmkit as pk

GRADES, VISITS = [1, 2, 3, 4], {"sequence": "id", "time": "years"}


def election(complete=True):
    items = table("election")
    frame = items.assign(PARTY=table("election_covariates")["PARTY"])
    frame = frame.dropna(subset=None if complete else "PARTY")
    graph, cpds = nx.DiGraph(("class", item) for item in items), {"class": pk.Logit("PARTY")}
    return lambda **more: pk.fit_network(graph, frame, hidden={"class": 3}, cpds=cpds, **more)


def speed(answers=("rt", "corr"), moves="before"):
    frame = table("speed")
    frame["before"] = frame.groupby("series")["Pacc"].shift()
    graph = nx.DiGraph([(("z", 0), ("z", 1)), *((("z", 0), (name, 0)) for name in answers)])
    cpds = {"rt": pk.Normal()} | ({("z", 1): pk.Logit(moves)} if moves else {})
    options = {"hidden": {"z": 2}, "cpds": cpds, "sequence": "series", "time": "t"}
    return lambda **more: pk.fit_network(graph, frame, **options, **more)


def cav_as_read(exact):
    moves = [(1, 2), (1, 4), (2, 1), (2, 3), (2, 4), (3, 2), (3, 4)]
    graph, frame = nx.DiGraph([(("grade", 0), ("grade", 1))]), table("cav_visits")
    cpds = {"grade": pk.Rates(moves, exact=exact)}
    return lambda **more: pk.fit_network(graph, frame, cpds=cpds, **VISITS, **more)


def cav_misread(formula="1"):
    frame = table("cav_visits")
    frame["grade"] = frame["grade"].where(frame.duplicated("id"))
    readings = [[0.9, 0.1, 0, 0], [0.1, 0.8, 0.1, 0], [0, 0.1, 0.9, 0], [0, 0, 0, 1]]
    model = pk.bayesian_network(
        {("z", 0): [1, 0, 0, 0], ("z", 1): np.full((4, 4), 0.25), ("grade", 0): readings},
        parents={("z", 1): [("z", 0)], ("grade", 0): [("z", 0)]},
        states=dict.fromkeys([("z", 0), ("z", 1), ("grade", 0)], GRADES),
    )
    moves = {(1, 2): formula, (1, 4): formula, (2, 3): "1", (2, 4): "1", (3, 4): "1"}
    options = {"hidden": ["z"], "cpds": {"z": pk.Rates(moves, exact=[4])}, **VISITS}
    return lambda **more: pk.fit_network(model, frame, **options, **more)


# Each defines fit(), which returns its best log-likelihood.
IN_R = {
    "poLCA": """
        d <- na.omit(cbind(read.csv("election.csv"), read.csv("election_covariates.csv")["PARTY"]))
        f <- as.formula(paste0("cbind(", paste(names(d)[1:12], collapse = ","), ") ~ PARTY"))
        fit <- function() poLCA(f, d, 3, nrep = 10, verbose = FALSE, calc.se = FALSE)$llik""",
    "depmixS4": """
        d <- read.csv("speed.csv", stringsAsFactors = TRUE)
        one <- function() logLik(depmixS4::fit(verbose = FALSE, depmix(
            list(rt ~ 1, corr ~ 1), d, 2, transition = ~Pacc, ntimes = as.vector(table(d$series)),
            family = list(gaussian(), multinomial("identity")))))
        fit <- function() max(replicate(10, one()))""",
    "msm": """
        d <- read.csv("cav_visits.csv")
        d$first <- as.numeric(!duplicated(d$id))
        q <- rbind(c(0, 0.148, 0, 0.0171), c(0, 0, 0.202, 0.081), c(0, 0, 0, 0.126), 0)
        e <- rbind(c(0, 0.1, 0, 0), c(0.1, 0, 0.1, 0), c(0, 0.1, 0, 0), 0)
        fit <- function() logLik(msm(grade ~ years, id, d, q, ematrix = e, deathexact = 4,
                                     obstrue = first, hessian = FALSE))""",
}
TIMING = """
    set.seed(1)
    invisible(capture.output(runs <- replicate(4, {
        seconds <- system.time(best <- fit()); c(sum(seconds[1:2]), best)})))
    cat(min(runs[1, -1]), format(max(runs[2, ]), digits = 10))"""


def in_r(package):
    if not shutil.which("Rscript") or sized(False, True):
        return np.nan, np.nan
    script = f"suppressMessages(library({package})){IN_R[package]}{TIMING}"
    done = subprocess.run(
        ["Rscript", "-"], input=script, text=True, capture_output=True, cwd=data_folder() / "tables"
    )
    return (np.nan, np.nan) if done.returncode else tuple(map(float, done.stdout.split()))


def beside_r():
    header("Fit", "Starts", "pgmkit, s", "Log-likelihood", "Peer", "s", "Log-likelihood", "Ratio")
    for name, fit, starts, peer in [
        ("election with PARTY", election(), sized(10, 1), "poLCA"),
        ("speed, with moves by Pacc", speed(), sized(10, 1), "depmixS4"),
        ("cav, a misread grade", cav_misread(), 1, "msm"),
    ]:
        for _ in range(sized(5, 1)):  # until the kernels are loaded, if they are to be
            found = fit(restarts=starts, threads=1)
        ours = best_time(lambda fit=fit, starts=starts: fit(restarts=starts, threads=1))
        seconds, best = in_r(peer)
        figures = f"{ours:.3f}", f"{found.log_likelihood:.3f}", peer, f"{seconds:.2f}"
        row(name, starts, *figures, f"{best:.3f}", f"{seconds / ours:.1f}")


def seeds():
    """With default arguments: how often the published log-likelihood is reached, within 0.01."""
    header("Fit", "Published", "Seeds that reach it", "Largest gap in errors", "Seconds a fit")
    for name, fit, published in [
        ("election, complete rows", election(), -16222.323),
        ("election, rows with PARTY", election(complete=False), -20609.273),
        ("speed, rt", speed(["rt"], None), -84.3417),
        ("speed, and corr", speed(moves=None), -296.1078),
        ("speed, and Pacc", speed(), -248.9722),
        ("cav as read", cav_as_read([4]), -1984.3990),
        ("cav as read, death not exact", cav_as_read([]), -1993.0436),
        ("cav misread", cav_misread(), -1966.8690),
        ("cav misread, with sex", cav_misread("sex"), -1963.3138),
    ][sized(slice(None), slice(5, 6))]:
        seconds, fits = zip(*(timed(fit, seed=seed) for seed in range(sized(20, 1))), strict=True)
        reached = [own for own in fits if abs(own.log_likelihood - published) < 0.01]
        errors = np.array([own.coefficients()["se"] for own in reached])
        gap = np.abs(errors / errors[0] - 1).max()
        row(
            name,
            published,
            f"{len(reached)} of {len(fits)}",
            f"{gap:.2%}",
            f"{np.median(seconds):.1f}",
        )


def seconds_for(rows):
    """Two classes whose shares follow a covariate that never repeats, with a measurement."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    z = rng.random(rows) < 1 / (1 + np.exp(-x))
    frame = pd.DataFrame({item: rng.random(rows) < 0.2 + 0.6 * z for item in "abc"})
    frame = frame.assign(x=x, y=rng.normal(3 * z + x))
    graph, cpds = nx.DiGraph(("z", c) for c in "abcy"), {"z": pk.Logit("x"), "y": pk.Normal("x")}
    seconds, fit = timed(pk.fit_network, graph, frame, hidden={"z": 2}, cpds=cpds, restarts=1)
    return seconds, fit.iterations


def many_rows():
    header("Rows", "Seconds", "Iterations", "Seconds an iteration", "Peak GiB")
    for rows in sized([100_000, 1_000_000], [1000]):
        (seconds, iterations), peak = in_new_process(seconds_for, rows)
        row(f"{rows:,}", f"{seconds:.1f}", iterations, f"{seconds / iterations:.2f}", f"{peak:.2f}")


def errors():
    header("Job", "Parameters", "With an error", "Seconds")
    model = network(sized("hailfinder", "alarm"))
    frame = with_gaps(model, sized(2000, 20), 0.1)
    for prior in sized([0, 1], [1]):
        fit = pk.fit_network(nx.DiGraph(model.edges), frame, prior=prior, restarts=1)
        seconds, summary = timed(fit.summary)
        share = f"{summary['se'].notna().mean():.0%} of entries"
        row(f"summary, with prior={prior}", f"{fit.parameters:,}", share, f"{seconds:.1f}")

    visits, fit = table("cav_visits"), cav_misread()(restarts=1)
    visits = visits[visits["id"] == visits["id"].iloc[0]].head(3)
    later = pd.concat([visits, visits.tail(1).assign(years=visits["years"].max() + 5, grade=None)])
    seconds, found = timed(fit.estimate, lambda own: own.predict_proba(later, "z").iloc[-1])
    share = f"{found['se'].notna().sum()} of {len(found)} grades"
    row("estimate of a patient's five-year forecast", fit.parameters, share, f"{seconds:.1f}")


if __name__ == "__main__":
    run(beside_r, seeds, many_rows, errors)
