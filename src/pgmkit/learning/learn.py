"""A Bayesian network's graph and tables, learned from rows that may have gaps."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import networkx as nx
import numpy as np

from pgmkit.adapters.frames import Frame
from pgmkit.adapters.from_pgmpy import is_a, read_graph, read_pdag
from pgmkit.adapters.to_pgmpy import build_pdag
from pgmkit.core.arguments import is_number, random_generator, whole_number
from pgmkit.core.labels import Label, find_node, in_canonical_order
from pgmkit.core.memory import MAX_WORK, read_budget
from pgmkit.core.progress import progress_bar
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.fitting.fit import fit_network
from pgmkit.fitting.inputs import read_inputs, read_weighted
from pgmkit.fitting.result import NetworkFit
from pgmkit.learning.canonical import canonical_form
from pgmkit.learning.scores import BDEU_SAMPLE_SIZE, Criterion
from pgmkit.learning.search import Constraints, Parents
from pgmkit.learning.structural_em import StructuralEM
from pgmkit.problem.survey import Survey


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
    prior: Any = 1,
    equivalent_sample_size: Any = None,
    seed: Any = 0,
    max_memory: float | None = None,
    max_work: float = MAX_WORK,
    threads: int | None = None,
) -> NetworkFit:
    """Learn a Bayesian network with a node for each column, from all rows, with gaps or without.

    The search goes through orders of the nodes. On complete rows it ends where no addition, removal
    or reversal of an edge raises the score. Gaps, which must be missing at random, are summed out
    by structural EM. The arrows are known only up to I-equivalence: see ``cpdag``.

    Parameters
    ----------
    frame : DataFrame of pandas, polars or Arrow
        Each distinct value is a state, so put measurements in bins first.
    score : "bic", "aic", "bdeu" or "k2"
        It counts only the states that some row holds.
    required, forbidden : lists of (parent, child), or directed graphs
        Arrows that the graph must have, and must not. Forbidding one leaves its reverse allowed.
    max_parents : int, optional
    start : DAG, PDAG or list of (parent, child), optional
        The arrows to begin with, less any that are forbidden or are the reverse of a required one.
    weights, states : optional
        As for ``fit_network``.
    prior, equivalent_sample_size : optional
        Pseudo-counts for the tables of the result, as for ``fit_network``. The default of 1 leaves
        no new row impossible, and is never more than the mean of a survey's weights; 0 gives
        maximum likelihood. A number as ``equivalent_sample_size`` takes the default's place. It is
        also that of the score "bdeu", which otherwise takes 10.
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

    Cost: linear in the rows, and about quadratic in the columns if the graph is sparse. References:
    Andrews, Ramsey and others (2023), Fast scalable and accurate discovery of DAGs using the best
    order score search and grow-shrink trees; Friedman (1997), Learning belief networks in the
    presence of missing values and hidden variables.
    """
    budget, rng = read_budget(max_memory, threads, max_work), random_generator(seed)
    names = nodes_of(frame, weights)
    max_parents = len(names) if max_parents is None else whole_number(max_parents, "max_parents")
    is_default_prior = is_number(prior) and prior == 1
    if is_default_prior and is_number(equivalent_sample_size):
        prior = 0
    keywords = {"states": states, "prior": prior, "equivalent_sample_size": equivalent_sample_size}
    model, _ = read_inputs(nx.empty_graph(names, nx.DiGraph), **keywords)
    model, dataset, _, sample = read_weighted(model, frame, weights, budget.memory)
    if sample and is_default_prior:
        keywords["prior"] /= max(1, sample.scale)  # or it would swamp weights that sum to 1
    cases: Any = sample.cases if sample else dataset.pooled()
    order, rows = canonical_form(cases, model.tables.cards)
    nodes = model.labels(order)
    start, constraints = _read_arrows(nodes, start, required, forbidden, max_parents)
    sample_size = equivalent_sample_size if is_number(equivalent_sample_size) else BDEU_SAMPLE_SIZE
    criterion = Criterion(score, rows.weights.sum(), sample_size)
    with progress_bar("Learning", None) as advance:
        declared = [model.tables.cards[column] for column in order]
        em = StructuralEM(rows, declared, criterion, constraints, budget, rng, advance)
        found = em.learn(start)
    graph = nx.empty_graph(names, nx.DiGraph)
    graph.add_edges_from(_named(nodes, found).edges)
    return fit_network(
        graph,
        frame,
        weights=weights,
        seed=seed,
        max_memory=max_memory,
        max_work=max_work,
        threads=threads,
        **keywords,
    )


def nodes_of(frame: Any, weights: Any) -> list[Label]:
    """The columns, but for those of the weights, in an order that does not depend on theirs."""
    columns = Frame(frame)
    design = vars(weights).values() if isinstance(weights, Survey) else [weights]
    names = set(columns.names).difference(filter(columns.has, [*design, "_weight"]))
    if not names:
        raise InvalidDataError("The data have no columns to make nodes of.")
    return in_canonical_order(names)


def _named(nodes: Sequence[Label], graph: Parents) -> nx.DiGraph:
    return nx.DiGraph(
        (nodes[parent], nodes[child]) for child, parents in enumerate(graph) for parent in parents
    )


def _read_arrows(
    nodes: Sequence[Label], start: Any, required: Any, forbidden: Any, max_parents: int
) -> tuple[Parents, Constraints]:
    """All in numbers, with the start made to obey the constraints."""
    number = partial(find_node, {node: at for at, node in enumerate(nodes)})

    def numbered(pairs: Any) -> set[tuple[int, int]]:
        return {(number(parent), number(child)) for parent, child in pairs}

    def read_edges(given: Any) -> set[tuple[int, int]]:
        if isinstance(given, np.ndarray):  # networkx would take two pairs for an adjacency matrix
            given = given.tolist()
        try:
            return numbered(nx.DiGraph(given).edges)
        except nx.NetworkXError:
            raise InvalidModelError(
                "required, forbidden and start each take a list of (parent, child) or a DAG, "
                f"not {given!r:.80}."
            ) from None

    def by_child(edges: set[tuple[int, int]]) -> Parents:
        parents: list[set[int]] = [set() for _ in nodes]
        for parent, child in sorted(edges):
            parents[child].add(parent)
        return tuple(map(frozenset, parents))

    if is_a(start, "PDAG"):
        # It is oriented in our numbers, since pgmpy's choice of a DAG goes by the names.
        graph, links = read_pdag(start)
        kinds = (sorted(numbered(map(graph.labels, kind))) for kind in (graph.edges(), links))
        start = set(build_pdag(range(len(nodes)), *kinds).to_dag().edges)
    else:
        start = read_edges(start)
    required, forbidden = read_edges(required), read_edges(forbidden)
    for parent, child in required & forbidden:
        raise InvalidModelError(
            f"The arrow {nodes[parent]!r} -> {nodes[child]!r} is both required and forbidden."
        )
    start = by_child((start - forbidden - {edge[::-1] for edge in required}) | required)
    for node, parents in zip(nodes, start, strict=True):
        if len(parents) > max_parents:
            raise InvalidModelError(
                f"required and start give {node!r} {len(parents)} parents, but max_parents is "
                f"{max_parents}. Raise it, or leave some arrows out."
            )
    read_graph(_named(nodes, start))  # which refuses a cycle
    return start, Constraints(by_child(required), by_child(forbidden), max_parents)
