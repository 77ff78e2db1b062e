"""Exact inference beside pyAgrum and pgmpy. Every answer is checked against the peer's."""

import statistics

import numpy as np
import pyagrum
from common import (
    NETWORKS,
    agrum_network,
    best_times,
    header,
    in_new_process,
    median_time,
    network,
    observations,
    row,
    run,
    sized,
    timed,
    warm_up,
    with_gaps,
)
from pgmpy import config
from pgmpy.inference import VariableElimination

import pgmkit as pk

CALLS = 9


def new_engine(model):
    return pk.CliqueTreeInference(model, threads=1)


def agrum_marginals(bn, nodes, kind):
    engine = kind(bn)
    engine.setNumberOfThreads(1)

    def marginals(evidence):
        engine.setEvidence(evidence)
        engine.makeInference()
        return [engine.posterior(node) for node in nodes]

    return marginals


def all_marginals():
    header(
        "Network",
        "pgmkit ms",
        "pyAgrum ms",
        "Ratio",
        "Ratio, alternating",
        "First call ms",
        "pyAgrum's",
    )
    ratios, alternating = [], []
    for name in NETWORKS:
        model, bn = network(name), agrum_network(name)
        nodes, leaves = list(model), model.get_leaves()
        cases = observations(model, leaves, [max(1, len(leaves) // 2)] * (CALLS + 1), seed=0)
        built, engine = timed(pk.CliqueTreeInference, model, threads=1)

        def ask(evidence, engine=engine):
            return [*engine.marginals(evidence).values()]

        first = built + timed(ask, cases[0])[0]
        warm_up(ask, cases)
        ours, found = median_time(ask, cases[1:])
        kinds = pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference
        builds = [timed(agrum_marginals, bn, nodes, kind) for kind in kinds]
        their_first = min(built + timed(peer, cases[0])[0] for built, peer in builds)
        peer = min((peer for _, peer in builds), key=lambda peer: timed(peer, cases[1])[0])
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
            f"{first * 1e3:.0f}",
            f"{their_first * 1e3:.0f}",
        )
    means = [f"{statistics.geometric_mean(own):.0f}" for own in (ratios, alternating)]
    row("geometric mean", "", "", *means, "", "")


def first_seven_calls(name):
    """Our seconds for each call and pyAgrum's, in a process in which no kernel is loaded."""
    model, bn = network(name), agrum_network(name)
    leaves = model.get_leaves()
    cases = observations(model, leaves, [max(1, len(leaves) // 2)] * 7, seed=0)
    engine, kinds = new_engine(model), (pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference)
    calls = [lambda evidence: [*engine.marginals(evidence).values()]]
    calls += [agrum_marginals(bn, list(model), kind) for kind in kinds]
    return np.array([[timed(call, case)[0] for case in cases] for call in calls])


def early_calls():
    header("Second to seventh calls", "pgmkit ms", "pyAgrum ms", "Ratio", "Least ratio of a call")
    for name in NETWORKS[:3]:
        ours, *peers = in_new_process(first_seven_calls, name)[0][:, 1:] * 1e3
        theirs = min(peers, key=sum)
        ratios = f"{theirs.sum() / ours.sum():.1f}", f"{(theirs / ours).min():.1f}"
        row(name, f"{ours.mean():.2f}", f"{theirs.mean():.1f}", *ratios)


def one_query():
    header("Network", "pgmkit ms", "pgmpy ms", "Ratio")
    ratios = []
    for name in NETWORKS:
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
    model, target, rows, their_rows = (
        network("alarm"),
        "HYPOVOLEMIA",
        sized(10_000, 50),
        sized(500, 5),
    )
    frame = pk.CliqueTreeInference(model).sample(rows, seed=0).drop(columns=target).astype(object)
    ours, found = timed(lambda: new_engine(model).predict_proba(frame, [target]))
    theirs, expected = timed(model.predict_probability, frame.head(their_rows))
    columns = [f"{node}_{state}" for node, state in found.columns]
    np.testing.assert_allclose(found.head(their_rows), expected[columns], atol=1e-5)
    header("predict_proba on alarm", "pgmkit", "pgmpy", "Ratio")
    rates = rows / ours, their_rows / theirs
    row("rows a second", *(f"{rate:,.0f}" for rate in rates), f"{rates[0] / rates[1]:,.0f}")


def scoring_with_gaps():
    rows = sized(50_000, 50)
    header(f"predict_proba of all nodes, {rows:,} rows, a fifth missing", "ms")
    for name in ("alarm", "hepar2"):
        model = network(name)
        frame = with_gaps(model, rows)
        (seconds,) = best_times([lambda m=model, f=frame: new_engine(m).predict_proba(f, list(m))])
        row(name, f"{seconds * 1e3:.0f}")


def score_both_ways(model, frame, target):
    """The seconds of predict_proba and of a loop of query, each on a new engine."""
    cases, engine = frame.to_dict("records"), new_engine(model)
    theirs, expected = timed(lambda: [engine.query([target], case).values for case in cases])
    ours, found = timed(new_engine(model).predict_proba, frame, [target])
    np.testing.assert_allclose(found, expected, atol=1e-12)
    return ours, theirs


def complete_rows():
    header("Complete but for the target", "Rows", "predict_proba ms", "Loop of query ms", "Ratio")
    for name in sized(("barley", "munin1", "link"), ["alarm"]):
        model = network(name)
        target = max(model, key=model.degree)
        for count in sized((20, 1000), [5]):
            frame = with_gaps(model, count, 0).drop(columns=target)
            ours, theirs = np.min([score_both_ways(model, frame, target) for _ in range(3)], axis=0)
            row(
                name,
                f"{count:,}",
                f"{ours * 1e3:.1f}",
                f"{theirs * 1e3:.0f}",
                f"{theirs / ours:.1f}",
            )


def imputing():
    """The loop is timed on some rows and scaled. Ties may differ, so masses are compared."""
    model, rows, looped = network("alarm"), sized(10_000, 50), sized(500, 5)
    frame, engine = with_gaps(model, rows), new_engine(model)
    cases = [line.dropna().to_dict() for _, line in frame.head(looped).iterrows()]

    def loop():
        return [case | engine.map_query(evidence=case) for case in cases]

    first, filled = timed(lambda: new_engine(model).impute(frame))
    np.testing.assert_allclose(
        engine.log_likelihood(filled.head(looped)), [engine.log_probability(c) for c in loop()]
    )
    ours, theirs = best_times([lambda: new_engine(model).impute(frame), loop])
    theirs *= rows / looped
    header("impute, a fifth missing", "First call s", "Later s", "Loop of map_query s", "Ratio")
    row(
        f"{rows:,} rows of alarm",
        f"{first:.3f}",
        f"{ours:.3f}",
        f"{theirs:.1f}",
        f"{theirs / ours:.0f}",
    )


if __name__ == "__main__":
    config.set_show_progress(False)
    run(all_marginals, early_calls, one_query, scoring, scoring_with_gaps, complete_rows, imputing)
