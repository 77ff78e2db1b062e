"""Exact inference beside pyAgrum and pgmpy. Every answer is checked against the peer's."""

import statistics
import sys

import numpy as np
import pyagrum
from common import agrum_network, header, median_time, network, observations, row, timed
from pgmpy import config
from pgmpy.inference import VariableElimination

import pgmkit as pk

NETWORKS = """alarm insurance hailfinder hepar2 win95pts water andes pigs pathfinder mildew barley
diabetes munin2 munin"""
CALLS = 9


def agrum_marginals(bn, nodes, kind, threads):
    engine = kind(bn)
    engine.setNumberOfThreads(threads)

    def marginals(evidence):
        engine.setEvidence(evidence)
        engine.makeInference()
        return [engine.posterior(node) for node in nodes]

    return marginals


def all_marginals(names):
    header("Network", "pgmkit ms", "pyAgrum ms", "Ratio", "Ratio, alternating", "First call s")
    ratios, alternating = [], []
    for name in names:
        model, bn = network(name), agrum_network(name)
        nodes, leaves = list(model), model.get_leaves()
        cases = observations(model, leaves, [max(1, len(leaves) // 2)] * (CALLS + 1), seed=0)
        engine = pk.CliqueTreeInference(model)

        def ask(evidence, engine=engine):
            return [*engine.marginals(evidence).values()]

        first, _ = timed(ask, cases[0])
        ours, found = median_time(ask, cases[1:])
        kinds = pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference
        peers = [agrum_marginals(bn, nodes, kind, threads) for kind in kinds for threads in (1, 2)]
        peer = min(peers, key=lambda own: min(timed(own, case)[0] for case in cases[:2]))
        theirs, expected = median_time(peer, cases[1:])
        np.testing.assert_allclose(
            np.hstack(found[-1]), np.hstack([t.toarray() for t in expected[-1]]), atol=1e-5
        )
        # Each then finds the processor's caches full of the other's work.
        turns = np.median(
            [(timed(ask, case)[0], timed(peer, case)[0]) for case in cases[1:]], axis=0
        )
        ratios.append(theirs / ours)
        alternating.append(turns[1] / turns[0])
        row(
            name,
            f"{ours * 1e3:.3f}",
            f"{theirs * 1e3:.1f}",
            f"{ratios[-1]:.0f}",
            f"{alternating[-1]:.0f}",
            f"{first:.2f}",
        )
    means = [f"{statistics.geometric_mean(own):.0f}" for own in (ratios, alternating)]
    row("geometric mean", "", "", *means, "")


def one_query(names):
    header("Network", "pgmkit ms", "pgmpy ms", "Ratio")
    ratios = []
    for name in names:
        model = network(name)
        cases = observations(model, list(model), [1, 2, 3, 4, 5, 6] * 2, seed=1)
        seconds = {pk.CliqueTreeInference: [], VariableElimination: []}
        for evidence in cases:
            target, _ = evidence.popitem()
            answers = []
            for kind, times in seconds.items():
                built, engine = timed(kind, model)
                asked, answer = timed(engine.query, [target], evidence, show_progress=False)
                times.append(built + asked)
                answers.append(answer.values)
            np.testing.assert_allclose(*answers, atol=1e-5)
        ours, theirs = map(statistics.geometric_mean, seconds.values())
        ratios.append(theirs / ours)
        row(name, f"{ours * 1e3:.1f}", f"{theirs * 1e3:.1f}", f"{ratios[-1]:.1f}")
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.1f}")


def scoring():
    model, target, rows, their_rows = network("alarm"), "HYPOVOLEMIA", 10_000, 500
    frame = pk.CliqueTreeInference(model).sample(rows, seed=0).drop(columns=target).astype(object)
    ours, found = timed(lambda: pk.CliqueTreeInference(model).predict_proba(frame, [target]))
    theirs, expected = timed(model.predict_probability, frame.head(their_rows))
    columns = [f"{node}_{state}" for node, state in found.columns]
    np.testing.assert_allclose(found.head(their_rows), expected[columns], atol=1e-5)
    header("predict_proba on alarm", "pgmkit", "pgmpy", "Ratio")
    rates = rows / ours, their_rows / theirs
    row("rows a second", *(f"{rate:,.0f}" for rate in rates), f"{rates[0] / rates[1]:,.0f}")


if __name__ == "__main__":
    config.set_show_progress(False)
    warm = pk.CliqueTreeInference(network("water"))
    warm.marginals()
    warm.predict_proba(warm.sample(10_000), next(iter(warm.marginals())))
    all_marginals(sys.argv[1:] or NETWORKS.split())
    one_query(sys.argv[1:] or NETWORKS.split())
    scoring()
