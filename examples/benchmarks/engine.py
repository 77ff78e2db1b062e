"""What a first call costs, and this checkout's speed beside another's.

For the second, PGMKIT_BASELINE names the other checkout, such as a worktree of the last release.
"""

import functools
import os
import statistics
import tempfile
import time
import warnings
from unittest import mock

import forms
import networkx as nx
import numpy as np
from common import (
    NETWORKS,
    header,
    median_time,
    network,
    row,
    run,
    sized,
    table,
    timed,
    warm_up,
    with_gaps,
    worker,
)

import pgmkit as pk


def one_hidden_parent(frame):
    return nx.DiGraph(("class", column) for column in frame)


def fit_election():
    frame = table("election")
    options = {"hidden": {"class": 3}, "restarts": sized(None, 1)}
    return timed(pk.fit_network, one_hidden_parent(frame), frame, **options)[0]


def fit_with_a_covariate():
    return timed(forms.election(), restarts=sized(None, 1))[0]


def fit_misread_grades():
    return timed(forms.cav_misread(), restarts=sized(None, 1))[0]


def summarise_carcinoma():
    frame = table("carcinoma")
    graph = one_hidden_parent(frame)
    return timed(lambda: pk.network_posterior(graph, frame, hidden={"class": 2}).summary())[0]


def fit_and_ask_alarm():
    model = network("alarm")
    frame = with_gaps(model, sized(400, 20))

    def job():
        engine = pk.CliqueTreeInference(
            pk.fit_network(nx.DiGraph(model.edges), frame, prior=1).network
        )
        return (
            engine.log_likelihood(frame),
            engine.predict_proba(frame, list(model)),
            engine.marginals(),
        )

    return timed(job)[0]


def marginals_of_water():
    model = network(sized("water", "asia"))
    return timed(lambda: pk.CliqueTreeInference(model).marginals())[0]


def fit_many_rows():
    model = network("alarm")
    frame = with_gaps(model, sized(10_000, 20))
    return timed(pk.fit_network, nx.DiGraph(model.edges), frame, restarts=1)[0]


def import_pgmpy():
    return timed(__import__, "pgmpy.models")[0]


def compile_kernels():
    from pgmkit.cli import main

    return timed(main, ["compile"])[0]


def first_calls():
    """Each job has a new process, which has imported pgmpy. The last is large enough to compile."""
    jobs = {
        "the default fit of three classes on election": fit_election,
        "the same, with a logit on PARTY": fit_with_a_covariate,
        "the default fit of rates to cav's misread grades": fit_misread_grades,
        "a posterior's summary on carcinoma": summarise_carcinoma,
        "a fit, scores and marginals on 400 rows of alarm": fit_and_ask_alarm,
        "all marginals of water": marginals_of_water,
        "a fit of 10,000 rows of alarm": fit_many_rows,
    }

    def in_process(cache, *jobs):
        with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache), worker() as call:
            return [call(job) for job in (import_pgmpy, *jobs)]

    with tempfile.TemporaryDirectory() as full:
        importing, compiling = in_process(full, compile_kernels)
        print(f"Importing pgmpy takes {importing:.1f} s, and pgmkit compile {compiling:.1f} s.")
        header("Seconds", "First call, empty cache", "First call, full cache", "Second call")
        for name, job in jobs.items():
            with tempfile.TemporaryDirectory() as empty:
                _, cold = in_process(empty, job)
            row(name, *(f"{seconds:.2f}" for seconds in (cold, *in_process(full, job, job)[1:])))


@functools.cache
def warm_engine(name):
    model = network(name)
    engine, leaves = pk.CliqueTreeInference(model, threads=1), model.get_leaves()
    # Evidence must not depend on which checkout drew it, so the nodes take their likeliest states.
    likeliest, rng = engine.map_query(), np.random.default_rng(0)
    picks = [rng.permutation(leaves)[: max(1, len(leaves) // 2)].tolist() for _ in range(15)]
    cases = [{node: likeliest[node] for node in nodes} for nodes in picks]
    warm_up(engine.marginals, cases)
    return engine, cases


def time_marginals(name):
    engine, cases = warm_engine(name)
    return median_time(engine.marginals, cases)[0]


def time_scoring(name, frame):
    model = network(name)
    return timed(
        lambda: pk.CliqueTreeInference(model, threads=1).predict_proba(frame, list(model))
    )[0]


def time_fit(frame, options, is_by_iteration=False):
    graph = nx.DiGraph(network("alarm").edges)
    seconds, fit = timed(pk.fit_network, graph, frame, threads=1, **options)
    return seconds / fit.iterations if is_by_iteration else seconds


def time_gibbs(frame, chains):
    graph, draws = nx.DiGraph(network("alarm").edges), sized(1000, 10)

    def job():
        posterior = pk.network_posterior(graph, frame, marginalize=True)
        return pk.sample(
            posterior, method="gibbs", chains=chains, draws=draws, tune=draws // 5, seed=0
        )

    with warnings.catch_warnings(action="ignore"):
        return timed(job)[0]


def time_nuts(frame):
    """The seconds a leapfrog step, compiling left out, of three classes in a user's own model."""
    import pymc as pm

    tables = {"class": np.ones(3) / 3} | dict.fromkeys(frame, np.ones((3, 4)) / 4)
    classes, moments = pk.bayesian_network(tables, parents=dict.fromkeys(frame, ("class",))), []
    with pm.Model(), warnings.catch_warnings(action="ignore"):
        answers = pm.Dirichlet("answers", np.ones((frame.shape[1], 3, 4)))
        tables = {item: answers[at] for at, item in enumerate(frame)}
        tables["class"] = pm.Dirichlet("shares", np.ones(3))
        pk.network_likelihood("rows", classes, tables, observed=frame)
        draws = pm.sample(
            sized(200, 3),
            tune=(tune := sized(100, 3)),
            chains=1,
            nuts_sampler="pymc",
            random_seed=0,
            quiet=True,
            callback=lambda **_: moments.append(time.process_time()),
        )
    return (moments[-1] - moments[tune - 1]) / float(draws.sample_stats["n_steps"].sum())


def beside_a_baseline():
    """The two take turns on the same rows, and each keeps its best time."""
    if "PGMKIT_BASELINE" not in os.environ:
        print("Set PGMKIT_BASELINE to another checkout of pgmkit to compare with it.")
        return
    alarm, hepar2 = network("alarm"), network("hepar2")
    few, some, many = sized((1000, 10_000, 50_000), (20, 20, 20))
    few_rows, some_rows, one_start = with_gaps(alarm, few), with_gaps(alarm, some), {"restarts": 1}
    jobs = {
        "predict_proba, 50,000 rows of alarm": (time_scoring, "alarm", with_gaps(alarm, many)),
        "the same of hepar2": (time_scoring, "hepar2", with_gaps(hepar2, many)),
        "EM on 10,000 rows of alarm, an iteration": (time_fit, some_rows, one_start, True),
        "the same, one start": (time_fit, some_rows, one_start),
        "the same, by default": (time_fit, some_rows, sized({}, one_start)),
        "Gibbs on 1,000 rows of alarm, one chain": (time_gibbs, few_rows, 1),
        "the same, four chains": (time_gibbs, few_rows, 4),
        "the default fit of election": (fit_election,),
        "NUTS through the Op on election, a leapfrog step": (time_nuts, table("election") - 1),
    }
    with worker() as new, worker(os.environ["PGMKIT_BASELINE"]) as old:

        def compare(label, job, turns):
            ours, theirs = np.min([(new(*job), old(*job)) for _ in range(sized(turns, 1))], axis=0)
            row(label, f"{ours * 1e3:.4g}", f"{theirs * 1e3:.4g}", f"{theirs / ours:.2f}")
            return theirs / ours

        header("Job", "ms", "Baseline ms", "Times as fast")
        for label, job in jobs.items():
            compare(label, job, 7)
        header("All marginals", "ms", "Baseline ms", "Times as fast")
        ratios = [compare(name, (time_marginals, name), 15) for name in NETWORKS]
        row("geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    run(first_calls, beside_a_baseline)
