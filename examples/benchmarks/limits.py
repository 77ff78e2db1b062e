"""Peak memory against the least limit that is accepted, growth with size, and Ctrl-C."""

import itertools
import os
import signal
import threading
import time

import networkx as nx
import numpy as np
import pandas as pd
from common import best_time, header, peak_over_limit, row, run, sized, with_gaps

import pgmkit as pk

RNG = np.random.default_rng(0)


def star(children, states):
    tables = {"root": RNG.dirichlet(np.ones(3))} | {
        i: RNG.dirichlet(np.ones(states), 3) for i in range(children)
    }
    return pk.bayesian_network(tables, parents={i: ["root"] for i in range(children)})


def memory():
    import pymc as pm

    from pgmkit.adapters.from_pgmpy import read_model

    pairs = list(itertools.combinations(range(4), 2))
    wide, many = star(4, sized(10_000, 10)), star(sized(20, 3), 4)
    rows, cases = with_gaps(many, sized(200_000, 30)), with_gaps(wide, 2000, 0)
    full = with_gaps(many, sized(1_000_000, 300), 0).astype(np.int8)
    # As snapshots, because an engine's own copy of the model is not part of any one computation.
    axes, states = sized((22, 170), (5, 3))
    table = read_model(pk.markov_network([(range(axes), RNG.random([2] * axes))]))
    joined = read_model(pk.markov_network([(pair, RNG.random((states, states))) for pair in pairs]))
    smaller = pk.markov_network([(pair, RNG.random(sized((40, 40), (3, 3)))) for pair in pairs])

    def engine(model, method, *arguments):
        own = read_model(model)
        return lambda limit: getattr(
            pk.CliqueTreeInference(own, max_memory=limit, max_work=1), method
        )(*arguments)

    def posterior(limit, model=wide, frame=cases, **options):
        return pk.network_posterior(model, frame, max_memory=limit, **options)

    def likelihood(limit):
        with pm.Model():
            tables = {"root": pm.Dirichlet("root", np.ones(3))}
            pk.network_likelihood("rows", many, tables, observed=rows, max_memory=limit)

    gappy = {"model": many, "frame": rows.head(300), "marginalize": True}
    calls = {
        "map_query, one table of 2²²": engine(table, "map_query"),
        "sample, the same": engine(table, "sample", 10),
        "explanations, the same": engine(table, "explanations", 5),
        "query of 21 nodes, the same": engine(table, "query", list(range(axes - 1))),
        "log_partition, four joined nodes of 170 states": engine(joined, "log_partition"),
        "marginals, the same": engine(joined, "marginals"),
        "log_probability, the same": engine(joined, "log_probability", {0: {0, 1}}),
        "mutual_information, four of 40 states": engine(smaller, "mutual_information", 0),
        "sensitivity, 120,000 entries": engine(wide, "sensitivity", "root", 0, {0: 0}),
        "predict_proba, 200,000 rows": engine(many, "predict_proba", rows, list(many)),
        "log_likelihood, the same": engine(many, "log_likelihood", rows),
        "sample, a million rows": engine(many, "sample", len(full), {0: 0}),
        "to_bayesian_network": lambda limit: pk.to_bayesian_network(smaller, max_memory=limit),
        "CliqueTree.to_pgmpy": lambda limit: pk.clique_tree(smaller).to_pgmpy(max_memory=limit),
        "fit_network, 200,000 rows": lambda limit: pk.fit_network(many, rows, max_memory=limit),
        "network_likelihood, the same": likelihood,
        "network_posterior, the same": lambda limit: posterior(limit, many, rows, marginalize=True),
        "network_posterior, a million complete rows": lambda limit: posterior(limit, many, full),
        "network_posterior, 120,000 entries": posterior,
        "its summary": lambda limit: posterior(limit).summary(),
        "its query": lambda limit: posterior(limit).query("root", {0: 0}, new_case=True, draws=300),
        "summary from Gibbs draws": lambda limit: posterior(limit, **gappy).summary(),
        "pk.sample by Gibbs": lambda limit: pk.sample(
            posterior(None, **gappy), method="gibbs", tune=0, max_memory=limit
        ),
    }
    header("Call", "Least limit MiB", "Peak over limit")
    for name, call in calls.items():
        limit, ratio = peak_over_limit(call)
        row(name, f"{limit / 2**20:.0f}", f"{ratio:.2f}")


def growth():
    def scoring(children, states, rows):
        model = star(children, states)
        frame = with_gaps(model, rows, 0).drop(columns="root")
        return lambda: pk.CliqueTreeInference(model).predict_proba(frame, "root")

    def fitting(children, states, rows):
        model = star(children, states)
        frame = with_gaps(model, rows)
        return lambda: pk.fit_network(model, frame, tolerance=0.5)

    def counting(children, states, rows):
        model = star(children, states)
        frame = with_gaps(model, rows, 0)
        return lambda: pk.network_posterior(model, frame)

    def drawing(children, states, rows):
        engine = pk.CliqueTreeInference(star(children, states))
        return lambda: engine.sample(rows)

    axes = {
        "rows": ((20, 4, 20_000), (20, 4, 200_000)),
        "nodes": ((2000, 2, 100), (20_000, 2, 100)),
    }
    axes["states"] = (2, 2000, 2000), (2, 20_000, 20_000)
    axes = sized(axes, dict.fromkeys(axes, ((2, 2, 10), (2, 2, 100))))
    header("Time at ten times the", "rows", "nodes", "states and rows")
    for name, make in {
        "predict_proba": scoring,
        "fit_network": fitting,
        "network_posterior": counting,
        "sample": drawing,
    }.items():
        seconds = [[best_time(make(*size), 2) for size in sizes] for sizes in axes.values()]
        row(name, *(f"{large / small:.1f}" for small, large in seconds))


def interruption():
    from pgmkit.adapters import toulbar2

    table = RNG.random(sized((1500, 1500), (3, 3)))
    cycle = pk.markov_network([([i, (i + 1) % 4], table) for i in range(4)])
    glass = pk.markov_network(
        [(e, RNG.random((2, 2))) for e in nx.complete_graph(sized(80, 3)).edges]
    )
    side = sized(26, 3)
    grid = pk.markov_network([(e, [[2, 1], [1, 2]]) for e in nx.grid_2d_graph(side, side).edges])
    many = star(30, 4)
    rows = pd.concat([with_gaps(many, sized(100_000, 10), 0.5)] * 3, ignore_index=True).drop(
        columns="root"
    )
    calls = {
        "map_query, a 4-cycle of 1,500 states": lambda: pk.CliqueTreeInference(
            cycle, max_work=1
        ).map_query(),
        "log_partition in slices": pk.CliqueTreeInference(
            grid, max_memory=2**26, max_work=1e14
        ).log_partition,
        "fit_network with a hidden node": lambda: pk.fit_network(many, rows, hidden=["root"]),
    }
    if toulbar2.is_installed():
        calls["map_query in toulbar2"] = pk.CliqueTreeInference(glass).map_query
    signal.signal(signal.SIGINT, signal.default_int_handler)
    header("Ctrl-C during", "Longest wait of three, s")
    for name, call in calls.items():
        waits = []
        for delay in sized((3, 5, 8), [0.1]):
            timer = threading.Timer(delay, os.kill, [os.getpid(), signal.SIGINT])
            start = time.perf_counter()
            timer.start()
            try:
                while True:
                    call()
            except KeyboardInterrupt:
                waits.append(time.perf_counter() - start - delay)
        row(name, f"{max(waits):.2f}")


if __name__ == "__main__":
    run(memory, growth, interruption)
