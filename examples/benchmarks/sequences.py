"""Sequences beside hmmlearn's scaling implementation, on one thread, and their growth with size.

pgmkit's times run from the frame to the result. hmmlearn is handed its arrays, and where it is slow
it does less of the work, which is then scaled. Each of our answers is checked against hmmlearn's.
hmmlearn has no Gibbs sampler, so ours is set beside that of the checkout that PGMKIT_BASELINE
names.
"""

import functools
import logging
import os
import warnings

import networkx as nx
import numpy as np
import pandas as pd
from common import (
    best_times,
    header,
    peak_memory,
    peak_over_limit,
    row,
    run,
    sized,
    table,
    timed,
    worker,
)
from hmmlearn.hmm import CategoricalHMM

import pgmkit as pk

CHAIN = nx.DiGraph([(("state", 0), ("state", 1)), (("state", 0), ("seen", 0))])
IN_TIME = {"sequence": "id", "time": "step"}


def long_frame(seen):
    """From an array (sequence, step)."""
    sequences, steps = np.indices(seen.shape)
    return pd.DataFrame({"id": sequences.ravel(), "step": steps.ravel(), "seen": seen.ravel()})


def simulate(sequences, steps, states):
    """A state that moves on once in ten steps, and is seen wrongly three times in ten."""
    rng, shape = np.random.default_rng(0), (sequences, steps)
    path = (rng.random(shape) < 0.1).cumsum(axis=1) + rng.integers(states, size=(sequences, 1))
    return np.where(rng.random(shape) < 0.3, rng.integers(states, size=shape), path % states)


def fit_chain(frame, states, iterations, **options):
    options |= {"hidden": {"state": states}, "restarts": 1, "max_iterations": iterations}
    with warnings.catch_warnings(action="ignore"):
        return pk.fit_network(CHAIN, frame, threads=1, **IN_TIME, **options)


def peer_with(first, moves, emissions):
    peer = CategoricalHMM(len(first), implementation="scaling")
    peer.startprob_, peer.transmat_, peer.emissionprob_ = first, moves, emissions
    return peer


def time_iterations(seen, states, iterations, their_iterations):
    frame, column, lengths = long_frame(seen), seen.reshape(-1, 1), [seen.shape[1]] * len(seen)
    fit = fit_chain(frame, states, iterations)
    nodes = ("state", 0), ("state", 1), ("seen", 0)
    fitted = peer_with(*(fit.network.get_cpds(node).values.T for node in nodes))
    np.testing.assert_allclose(fit.log_likelihood, fitted.score(column, lengths))
    peer = CategoricalHMM(
        states, n_iter=their_iterations, tol=-np.inf, random_state=0, implementation="scaling"
    )
    ours, theirs = best_times(
        [lambda: fit_chain(frame, states, iterations), lambda: peer.fit(column, lengths)], 2
    )
    return fit.iterations, ours / fit.iterations, theirs / their_iterations


def iterations():
    people, steps = sized(None, 20), sized(100_000, 200)
    rlms = table("rlms").pivot(index="id", columns="wave", values="satisfaction")
    cases = {
        f"{name}, {states} states": (
            np.unique(wide[:people], return_inverse=True)[1],
            states,
            100,
            10,
        )
        for name, wide, states in [("rlms", rlms, 3), ("mvad", table("mvad"), 5)]
    }
    for states, count in sized([(4, 20), (16, 20), (64, 10)], [(4, 5)]):
        label = f"one chain of {steps:,} steps, {states} states"
        cases[label] = simulate(1, steps, states), states, count, 100 // states + 1
    header("An iteration of EM", "Iterations", "pgmkit ms", "hmmlearn ms", "Ratio")
    for label, case in cases.items():
        count, ours, theirs = time_iterations(*case)
        row(label, count, f"{ours * 1e3:.2f}", f"{theirs * 1e3:.1f}", f"{theirs / ours:.1f}")


def chains_model(chains, states, symbols):
    """Independent chains with one child, and the same as one chain on their joint states."""
    rng, names = np.random.default_rng(0), range(chains)
    firsts = rng.dirichlet(np.ones(states), chains)
    moves = 0.8 * np.eye(states) + 0.2 * rng.dirichlet(np.ones(states), (chains, states))
    emissions = rng.dirichlet(np.ones(symbols), [states] * chains)
    tables = {(name, 0): firsts[name] for name in names} | {
        (name, 1): moves[name] for name in names
    }
    parents = {(name, 1): [(name, 0)] for name in names} | {
        ("seen", 0): [(name, 0) for name in names]
    }
    flattened = [functools.reduce(np.kron, parts) for parts in (firsts, moves)]
    return (
        pk.bayesian_network(tables | {("seen", 0): emissions}, parents=parents),
        peer_with(*flattened, emissions.reshape(-1, symbols)),
    )


def time_smoothing(chains, states, steps, their_steps):
    model, peer = chains_model(chains, states, states)
    seen = simulate(1, steps, states)

    def smooth(frame):
        engine = pk.CliqueTreeInference(model, threads=1)
        return engine.predict_proba(frame, list(range(chains)), **IN_TIME)

    frame, column = long_frame(seen), seen[0, :their_steps, None]
    expected = peer.predict_proba(column).reshape(their_steps, states, -1).sum(axis=2)
    np.testing.assert_allclose(smooth(frame[:their_steps])[0], expected, atol=1e-9)
    ours, theirs = best_times([lambda: smooth(frame), lambda: peer.predict_proba(column)], 9)
    return ours / steps, theirs / their_steps


def smoothing():
    header("Smoothing", "Steps", "pgmkit µs a step", "hmmlearn", "Ratio")
    cases = [(1, states, 100_000, 100_000) for states in (4, 16, 64)]
    cases += [(5, 4, steps, 200) for steps in (1000, 10_000)]
    for chains, states, steps, their_steps in sized(cases, [(2, 4, 50, 20)]):
        ours, theirs = time_smoothing(chains, states, steps, their_steps)
        row(
            f"{chains} × {states} states",
            f"{steps:,}",
            f"{ours * 1e6:.2f}",
            f"{theirs * 1e6:.2f}",
            f"{theirs / ours:.1f}",
        )


def best_paths():
    steps = sized(100_000, 50)
    header(f"The Viterbi path of {steps:,} steps", "pgmkit µs a step", "hmmlearn", "Ratio")
    for states in sized((4, 16, 64), [4]):
        (model, peer), seen = chains_model(1, states, states), simulate(1, steps, states)

        def decode(model=model, frame=long_frame(seen)):  # noqa: B008
            return pk.CliqueTreeInference(model, threads=1).impute(frame, **IN_TIME)

        # Paths may tie, so it is their probabilities that are compared.
        reached = pk.CliqueTreeInference(model).log_likelihood(
            decode().assign(step=range(steps)), time="step"
        )
        np.testing.assert_allclose(reached, peer.decode(seen.T)[0])
        ours, theirs = best_times([decode, functools.partial(peer.predict, seen.T)], 9)
        each = (f"{seconds / steps * 1e6:.2f}" for seconds in (ours, theirs))
        row(f"{states} states", *each, f"{theirs / ours:.2f}")


def time_sweep(steps, states, chains, sweeps):
    """The difference between a longer run and a shorter, which leaves out the set-up."""
    frame = long_frame(simulate(1, steps, states))
    with warnings.catch_warnings(action="ignore"):
        # A sweep costs the same under any prior. A firm one keeps the search for peaks short.
        firm = steps * (1 + states * np.eye(states))
        prior = {("state", 0): firm[0], ("state", 1): firm, "seen": firm}
        options = {"hidden": {"state": states}, "prior": prior, **IN_TIME}
        posterior = pk.network_posterior(CHAIN, frame, **options)
        sample = functools.partial(pk.sample, posterior, method="gibbs", chains=chains, seed=0)
        _, short, long = (timed(sample, draws=4, tune=tune)[0] for tune in (0, 0, sweeps))
    return (long - short) / sweeps


def gibbs_sweeps():
    if "PGMKIT_BASELINE" not in os.environ:
        print("Set PGMKIT_BASELINE to another checkout of pgmkit to compare with it.")
        return
    # Before it samples, a posterior tries swapping each pair of states, so the last chain is short.
    cases = [(10_000, 4, 1), (10_000, 4, 4), (10_000, 16, 4), (2000, 64, 4)]
    header("A Gibbs sweep", "Steps", "Chains", "ms", "Baseline ms", "Ratio")
    with worker() as new, worker(os.environ["PGMKIT_BASELINE"]) as old:
        for steps, states, chains in sized(cases, [(20, 2, 2)]):
            ours = new(time_sweep, steps, states, chains, sized(200, 5))
            theirs = old(time_sweep, steps, states, chains, sized(10, 5))
            times = f"{ours * 1e3:.1f}", f"{theirs * 1e3:.0f}", f"{theirs / ours:.0f}"
            row(f"{states} states", f"{steps:,}", chains, *times)


def growth():
    model, _ = chains_model(1, 4, 4)

    def engine(limit):
        return pk.CliqueTreeInference(model, max_memory=limit, threads=1)

    calls = {
        "fit_network": lambda frame, limit=None: fit_chain(frame, 4, 8, max_memory=limit),
        "predict_proba": lambda frame, limit=None: engine(limit).predict_proba(
            frame, [0], **IN_TIME
        ),
        "impute": lambda frame, limit=None: engine(limit).impute(frame, **IN_TIME),
    }
    size = sized(100_000, 40)
    shapes = {
        "steps": [(1, size), (1, 10 * size)],
        "sequences": [(size // 20, 20), (size // 2, 20)],
    }
    header("At ten times the", "Call", "Seconds", "Growth in time", "in memory", "Peak over limit")
    for axis, both in shapes.items():
        frames = [long_frame(simulate(*shape, 4)) for shape in both]
        for name, call in calls.items():
            jobs = [functools.partial(call, frame) for frame in frames]
            small, large = best_times(jobs, 2)
            less, more = map(peak_memory, jobs)
            share = peak_over_limit(jobs[0])[1]
            row(
                axis,
                name,
                f"{large:.2f}",
                f"{large / small:.1f}",
                f"{more / less:.1f}",
                f"{share:.2f}",
            )


if __name__ == "__main__":
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    run(iterations, smoothing, best_paths, gibbs_sweeps, growth)
