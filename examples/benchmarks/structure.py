"""Separation and equivalence beside pgmpy and networkx, their growth, and entailment."""

import itertools
import statistics

import networkx as nx
import numpy as np
from common import header, median_time, network, row, sized, timed

import pgmkit as pk


def against_peers():
    munin, rng = network(sized("munin", "alarm")), np.random.default_rng(0)
    nodes = list(munin)
    picks = [[nodes[i] for i in rng.permutation(len(nodes))[: 2 + n % 6]] for n in range(300)]
    cases = [(x, y, given) for x, y, *given in picks]
    ours, found = median_time(lambda case: pk.is_separated(munin, *case), cases)
    header("On munin", "pgmkit ms", "Peer ms", "Ratio")
    for peer, ask in {
        "pgmpy": lambda case: not munin.is_dconnected(*case),
        "networkx": lambda case: nx.is_d_separator(munin, case[0], case[1], set(case[2])),
    }.items():
        theirs, expected = median_time(ask, cases)
        assert found == expected
        compare(f"is_separated, beside {peer}", ours, theirs)
    ours, found = median_time(pk.cpdag, [munin] * 5)
    theirs, expected = median_time(lambda dag: dag.to_pdag(), [munin] * 5)
    assert set(found[0].edges) == set(expected[0].edges)
    compare("cpdag, beside pgmpy", ours, theirs)


def compare(label, ours, theirs):
    row(label, f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}", f"{theirs / ours:.1f}")


def sparse_dag(size):
    """Each node has up to two parents among the fifty before it."""
    steps = np.random.default_rng(0).integers(1, 51, (size, 2)).tolist()
    return nx.DiGraph((max(node - s, 0), node) for node in range(1, size) for s in steps[node])


def growth():
    dags = [sparse_dag(size) for size in sized((10_000, 100_000), (10, 100))]
    header("Seconds", "10,000 nodes", "100,000 nodes", "Growth")
    for name, ask in {
        "is_separated": lambda dag: pk.is_separated(dag, 0, len(dag) - 1, [len(dag) // 2]),
        "is_i_equivalent": lambda dag: pk.is_i_equivalent(dag, dag),
        "cpdag": pk.cpdag,
    }.items():
        small, large = (median_time(ask, [dag] * 5)[0] for dag in dags)
        row(name, f"{small:.3f}", f"{large:.3f}", f"{large / small:.1f}")


def entailment(size, cases=20):
    """Random claims, from a DAG's local assertions and from as many random ones as variables."""
    rng, seconds, answers = np.random.default_rng(0), [], []

    def statement():
        x, y, *rest = rng.permutation(size).tolist()
        roles = rng.choice(4, len(rest), p=[0.1, 0.2, 0.3, 0.4]).tolist()
        sides = [[n for n, r in zip(rest, roles, strict=True) if r == side] for side in range(3)]
        return [x, *sides[0]], [y, *sides[1]], sides[2]

    for _ in range(cases):
        dag = nx.empty_graph(size, nx.DiGraph)
        pairs = itertools.combinations(rng.permutation(size).tolist(), 2)
        dag.add_edges_from(pair for pair in pairs if rng.random() < 2 / size)
        for premises in (pk.independencies(dag), [statement() for _ in range(size)]):
            x, y, given = statement()
            took, answer = timed(pk.entails, premises, x[0], y[0], given)
            seconds.append(took)
            answers.append(answer.status)
    counts = map(answers.count, ("derived", "refuted", "not derivable"))
    row(size, f"{statistics.median(seconds):.3f}", f"{max(seconds):.2f}", *counts)


def entailments():
    header("Variables", "Median s", "Slowest s", "Derived", "Refuted", "Not derivable")
    for size in sized((6, 10, 16), [4]):
        entailment(size)


if __name__ == "__main__":
    against_peers()
    growth()
    entailments()
    seconds, listed = timed(pk.independencies, network("alarm"), "pairwise")
    print(f"\n{len(listed.get_assertions())} pairwise independencies of alarm: {seconds:.3f} s")
