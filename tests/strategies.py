"""Small, awkward graphs and models, built with pgmpy and networkx alone."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
from hypothesis import strategies as st
from pgmpy.factors.discrete import DiscreteFactor, TabularCPD
from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork

NAMES = [0, 1, "a", "b c", (0, 1), 2.5, "0", frozenset({7}), "z"]
STATES = [0, "lo", (1, 2), 5]

randoms = st.integers(0, 2**32).map(np.random.default_rng)


def shuffled(rng, items):
    items = list(items)
    return [items[i] for i in rng.permutation(len(items))]


@st.composite
def graphs(draw, directed=None, most=6, least=2):
    rng = draw(randoms)
    directed = draw(st.booleans()) if directed is None else directed
    nodes = shuffled(rng, NAMES)[: rng.integers(least, most + 1)]
    density = rng.uniform(0.25, 0.7)
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(shuffled(rng, nodes))
    graph.add_edges_from(e for e in itertools.combinations(nodes, 2) if rng.random() < density)
    return graph


def reshuffled(rng, graph):
    other = type(graph)()
    other.add_nodes_from(shuffled(rng, graph))
    other.add_edges_from(shuffled(rng, graph.edges))
    return other


def some_states(rng, nodes, cards):
    return {node: shuffled(rng, STATES)[: rng.choice(cards)] for node in nodes}


def some_values(rng, shape, zeros, orders):
    values = rng.uniform(0.1, 1, shape) * 10.0 ** rng.integers(-orders, orders + 1, shape)
    return values * (rng.random(shape) >= zeros)


@st.composite
def bayesian_networks(draw, most=5, zeros=(0, 0.3), orders=0, cards=(1, 2, 2, 3)):
    """Each CPD lists its parents, and their states, in an order of its own."""
    dag, rng, zeros = draw(graphs(True, most, 1)), draw(randoms), draw(st.sampled_from(zeros))
    states = some_states(rng, dag, cards)
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(dag)
    network.add_edges_from(dag.edges)
    for node in dag:
        parents = shuffled(rng, dag.predecessors(node))
        names = {node: states[node], **{p: shuffled(rng, states[p]) for p in parents}}
        shape = [len(own) for own in names.values()]
        values = some_values(rng, (shape[0], int(np.prod(shape[1:]))), zeros, orders // 2)
        values[0, ~values.any(axis=0)] = 1
        values /= values.sum(axis=0)
        network.add_cpds(TabularCPD(node, shape[0], values, parents, shape[1:], names))
    return network


@st.composite
def markov_networks(draw, most=5, zeros=(0, 0.15), orders=0, cards=(1, 2, 2, 3)):
    """With lone nodes, repeated factors, and states listed in different orders."""
    graph, rng, zeros = draw(graphs(False, most, 1)), draw(randoms), draw(st.sampled_from(zeros))
    states = some_states(rng, graph, cards)
    network = DiscreteMarkovNetwork()
    network.add_nodes_from(graph)
    network.add_edges_from(graph.edges)
    triangles = [c for c in nx.enumerate_all_cliques(graph) if len(c) == 3 and rng.random() < 0.3]
    singles = [[node] for node in graph if not graph.degree[node] or rng.random() < 0.3]
    for scope in [*graph.edges, *triangles, *singles]:
        names = {node: shuffled(rng, states[node]) for node in shuffled(rng, scope)}
        shape = [len(own) for own in names.values()]
        factor = DiscreteFactor(list(names), shape, some_values(rng, shape, zeros, orders), names)
        network.add_factors(*[factor] * rng.choice([1, 1, 1, 2]))
    return network


def models(**options):
    return bayesian_networks(**options) | markov_networks(**options)


def three_sets(rng, nodes):
    x, y, *rest = shuffled(rng, nodes)
    sets = [{x}, {y}, set(), set()]
    for node in rest:
        sets[rng.choice(4, p=[0.1, 0.1, 0.4, 0.4])].add(node)
    return sets[:3]


def some_evidence(rng, joint, spare=()):
    evidence, likelihoods = {}, []
    for node, states in joint.states.items():
        kind = rng.choice(["none", "state", "set"], p=[0.6, 0.3, 0.1])
        if kind == "state" and node not in spare:
            evidence[node] = shuffled(rng, states)[0]
        elif kind == "set":
            evidence[node] = set(shuffled(rng, states)[:2])
        for _ in range(rng.choice([0, 1, 2], p=[0.85, 0.1, 0.05])):
            values = rng.choice([0, 0.2, 1, 30], len(states), p=[0.1, 0.3, 0.3, 0.3])
            names = {node: shuffled(rng, states)}
            likelihoods.append(DiscreteFactor([node], [len(states)], values, names))
    return evidence, likelihoods


def frame_of(rows, columns):
    """Rows that are dicts, with None where one lacks a column."""
    header = pd.Index(list(columns), dtype=object, tupleize_cols=False)
    return pd.DataFrame([[row.get(node) for node in columns] for row in rows], None, header, object)


def rows_with_gaps(rng, joint, count, columns, observed=0.6):
    """Possible rows, each a dict of the cells that it observes."""
    possible = [named for named, weight in joint.rows() if weight]
    chosen = [possible[i] for i in rng.integers(len(possible), size=count)]
    return [{node: row[node] for node in columns if rng.random() < observed} for row in chosen]


def as_frame(rows, columns):
    return pd.DataFrame([[row.get(node) for node in columns] for row in rows], columns=columns)
