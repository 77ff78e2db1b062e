"""A Bayesian network's graph and tables, learned from rows that may have gaps."""

from collections import Counter
from functools import partial
from typing import Any

import networkx as nx

from pgmkit.adapters.pgmpy_search import Edges, Search
from pgmkit.core.arguments import is_number, random_generator, whole_number
from pgmkit.core.labels import Label, find_node
from pgmkit.core.memory import MAX_WORK, read_budget
from pgmkit.core.progress import progress_bar
from pgmkit.errors import InvalidModelError
from pgmkit.fitting.fit import fit_network
from pgmkit.fitting.inputs import read_inputs
from pgmkit.fitting.result import NetworkFit
from pgmkit.learning.scores import BDEU_SAMPLE_SIZE, Criterion, nodes_of, read_rows
from pgmkit.learning.structural_em import StructuralEM


def learn_structure(
    frame: Any,
    *,
    score: str = "bic",
    required: Any = (),
    forbidden: Any = (),
    max_parents: int | None = None,
    start: Any = None,
    weights: Any = None,
    states: Any = None,
    prior: Any = 0,
    equivalent_sample_size: Any = None,
    seed: Any = 0,
    max_memory: float | None = None,
    max_work: float = MAX_WORK,
    threads: int | None = None,
) -> NetworkFit:
    """Learn a Bayesian network with a node for each column, from all rows, with gaps or without.

    This is structural EM around pgmpy's hill climbing, and on complete rows it is one climb. It
    ends at a local peak of the score. The arrows are known only up to I-equivalence: see ``cpdag``.
    Cells must be missing at random.

    Parameters
    ----------
    frame : DataFrame of pandas, polars or Arrow
        Each distinct value is a state, so put measurements in bins first.
    score : "bic", "aic", "bdeu" or "k2"
    required, forbidden : lists of (parent, child), or directed graphs
        Arrows that the graph must have, and must not. Forbidding one leaves its reverse allowed.
    max_parents : int, optional
    start : DAG or list of (parent, child), optional
        The arrows to climb from, less any that are forbidden or are the reverse of a required one.
    weights, states, prior, equivalent_sample_size : optional
        As for ``fit_network``. The pseudo-counts are for the tables of the result. A number as
        ``equivalent_sample_size`` is also that of the score "bdeu", which otherwise takes 10.
    seed : int or Generator
        Of the draws that fill the gaps. Edges of weak support may differ between seeds.
    max_memory, max_work, threads : optional
        As for ``fit_network``. The search stops short of a graph that would pass these limits, with
        a warning.

    Returns
    -------
    NetworkFit
        That of ``fit_network`` on the graph that was found.

    Raises
    ------
    InvalidModelError
        If ``required``, ``forbidden``, ``max_parents`` and ``start`` contradict each other.
    TooLargeError
        If the start, with the required arrows, is already too wide to fit.

    Examples
    --------
    >>> import pandas as pd, pgmkit as pk
    >>> rain, wet = [0, 0, 1, 1, None, 1] * 9, [0, 0, 1, 1, 0, None] * 9
    >>> frame = pd.DataFrame({"rain": rain, "wet": wet})
    >>> list(pk.learn_structure(frame, forbidden=[("wet", "rain")]).network.edges)
    [('rain', 'wet')]

    Cost: linear in the rows. Each move of a climb looks at every pair of columns, and there are a
    few moves for each edge. Reference: Friedman (1997), Learning belief networks in the presence of
    missing values and hidden variables.
    """
    budget, rng = read_budget(max_memory, threads, max_work), random_generator(seed)
    nodes = nodes_of(frame, weights)
    max_parents = len(nodes) if max_parents is None else whole_number(max_parents, "max_parents")
    edges, required, forbidden = _read_arrows(nodes, start, required, forbidden, max_parents)

    def graph_of(edges: Edges) -> nx.DiGraph:
        graph = nx.empty_graph(nodes, nx.DiGraph)
        graph.add_edges_from((nodes[parent], nodes[child]) for parent, child in edges)
        return graph

    keywords = {"states": states, "prior": prior, "equivalent_sample_size": equivalent_sample_size}
    # Reading the start as a structure refuses a cycle.
    model, rows = read_rows(read_inputs(graph_of(edges), **keywords)[0], frame, weights, budget)
    sample_size = equivalent_sample_size if is_number(equivalent_sample_size) else BDEU_SAMPLE_SIZE
    criterion = Criterion(score, rows.weights.sum(), sample_size)
    with progress_bar("Learning", None) as advance:
        search = Search(range(len(nodes)), required, forbidden, max_parents, advance)
        edges = StructuralEM(model, rows, criterion, search, budget, rng).learn(edges)
    return fit_network(
        graph_of(edges),
        frame,
        weights=weights,
        seed=seed,
        max_memory=max_memory,
        max_work=max_work,
        threads=threads,
        **keywords,
    )


def _read_arrows(
    nodes: list[Label], start: Any, required: Any, forbidden: Any, max_parents: int
) -> tuple[Edges, Edges, Edges]:
    """All three in numbers, with the start made to obey the other two."""
    number = partial(find_node, {node: at for at, node in enumerate(nodes)})

    def read_edges(given: Any) -> Edges:
        try:
            pairs = nx.DiGraph(given).edges
        except nx.NetworkXError:
            raise InvalidModelError(
                "required, forbidden and start each take a list of (parent, child) or a DAG, "
                f"not {given!r:.80}."
            ) from None
        return frozenset((number(parent), number(child)) for parent, child in pairs)

    start, required, forbidden = map(read_edges, (start, required, forbidden))
    for parent, child in required & forbidden:
        raise InvalidModelError(
            f"The arrow {nodes[parent]!r} -> {nodes[child]!r} is both required and forbidden."
        )
    start = (start - forbidden - {edge[::-1] for edge in required}) | required
    for child, count in Counter(child for _, child in start).items():
        if count > max_parents:
            raise InvalidModelError(
                f"required and start give {nodes[child]!r} {count} parents, but max_parents is "
                f"{max_parents}. Raise it, or leave some arrows out."
            )
    return start, required, forbidden
