"""Triangulations and clique trees.

A graph is chordal when every cycle of four or more nodes has a chord. Exactly then its maximal
cliques form a tree in which the cliques that hold any one node are connected. Exact inference
costs as much as the tables on those cliques, so the fill edges are chosen to keep them small.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmkit.adapters import to_pgmpy
from pgmkit.adapters.from_pgmpy import has_tables, is_a, read_model
from pgmkit.core.arguments import is_number, number_below, whole_number
from pgmkit.core.arrays import Floats
from pgmkit.core.bulk import collector_paused
from pgmkit.core.graph import Graph, with_edges
from pgmkit.core.labels import Label, find_nodes, find_order, listing
from pgmkit.core.memory import check_memory, memory_limit
from pgmkit.core.model import Model, spread
from pgmkit.core.versioned import Versioned
from pgmkit.elimination.orders import (
    Elimination,
    cardinality_order,
    clique_forest,
    drop_redundant_fill,
    eliminate,
    find_chordless_cycle,
)
from pgmkit.elimination.search import search_order
from pgmkit.errors import InvalidDataError, InvalidModelError, UnknownVariableError
from pgmkit.inference.evidence import Evidence, read_evidence
from pgmkit.structure.calibration import Calibration, pass_messages
from pgmkit.structure.equivalence_classes import read_member

if TYPE_CHECKING:
    import pandas as pd
    from pgmpy.models import JunctionTree

# How many steps of search it is worth spending to save one table entry. A caller who asks for a
# tree is taken to use it many times. This is a choice, which ``effort`` scales.
_RUNS = 5_000


@dataclass(frozen=True)
class Triangulation(Versioned):
    """A chordal ``graph``, the edges added to make it so, and an order that adds just those."""

    graph: Any = field(repr=False)
    fill_edges: tuple[tuple[Label, Label], ...]
    elimination_order: tuple[Label, ...]


@dataclass(frozen=True)
class Chordal:
    """A source's moral graph, an elimination of it, and its tables if it has any."""

    moral: Graph
    elimination: Elimination
    model: Model | None

    def parents_from(self, root: Any) -> dict[int, int]:
        """Each clique's parent, or -1, with the root first and each clique after its parent."""
        forest = clique_forest(self.elimination)
        if root is None:
            return dict(enumerate(forest.parents))
        cliques = forest.cliques()
        if is_number(root):
            holders = [at for at in range(len(cliques)) if at == root]
        else:
            nodes = set(find_nodes(self.moral.index, root))
            holders = [at for at, clique in enumerate(cliques) if nodes.issubset(clique)]
        if not holders:
            raise InvalidDataError(
                f"root must be a clique's position, below {len(cliques):,}, or a set of nodes "
                f"that one of the tree's cliques holds, not {root!r}."
            )
        # Only the edges between the new root and the old one turn round.
        turned, clique, above = {}, holders[0], -1
        while clique >= 0:
            turned[clique] = above
            above, clique = clique, forest.parents[clique]
        return turned | {at: up for at, up in enumerate(forest.parents) if at not in turned}

    def first_cliques(self, root: Any) -> dict[int, int]:
        """The first clique that holds each node, with the nodes in the order of those cliques."""
        cliques = clique_forest(self.elimination).cliques()
        first: dict[int, int] = {}
        for clique in self.parents_from(root):
            for node in cliques[clique]:
                first.setdefault(node, clique)
        return first


@dataclass(frozen=True, repr=False)
class CliqueTree(Versioned):
    """The maximal cliques of a triangulated graph, joined into a forest.

    Each edge is a (parent, child) pair of positions in ``cliques``, and has the separator at its
    own position. ``table_size`` sums the cliques' joint states, with two states a node where the
    source has no tables. ``width`` is the largest clique's size less one.
    """

    cliques: tuple[frozenset[Label], ...]
    edges: tuple[tuple[int, int], ...]
    separators: tuple[frozenset[Label], ...]
    width: int
    table_size: int
    _chordal: Chordal = field(compare=False)

    def __repr__(self) -> str:
        return (
            f"CliqueTree({len(self.cliques):,} cliques, width={self.width}, "
            f"table_size={self.table_size:,})"
        )

    def calibrate(
        self, evidence: Any = None, *, root: Any = None, max_memory: float | None = None
    ) -> Calibration:
        """Pass sum-product messages to the root and back, and keep every step.

        Each factor, and the evidence on each node, goes to one clique that holds its variables.
        Nothing is normalised, so impossible evidence gives beliefs of zero.

        Parameters
        ----------
        evidence : dict, optional
            A state, or a set of states, for some nodes.
        root : int or set of nodes, optional
            A position in ``cliques``, or nodes, for the first clique that holds them all. By
            default, clique 0. It changes the order of the messages, and none of the numbers.
        max_memory : float, optional
            In bytes; by default, half of what the process may use.

        Returns
        -------
        Calibration
            The ``potentials``, ``messages``, ``beliefs``, ``separator_beliefs`` and
            ``log_partition``. It prints as a worked example, and ``plot_clique_tree`` draws it.

        Raises
        ------
        InvalidModelError
            If the tree's source had no tables, or a product does not fit in a float.
        UnknownVariableError, UnknownStateError
            If a node or a state is not the model's.
        InvalidDataError
            If ``root`` names no clique.
        TooLargeError
            If the tables would pass ``max_memory``.

        Notes
        -----
        Cost: each clique's table, times the square of its number of neighbours. For answers alone,
        use ``CliqueTreeInference``. Reference: Koller and Friedman (2009), section 10.2.

        Examples
        --------
        >>> import pgmkit as pk
        >>> table = [[3, 1], [1, 2]]
        >>> model = pk.markov_network([(["A", "B"], table), (["B", "C"], table)])
        >>> calibration = pk.clique_tree(model).calibrate({"C": 0})
        >>> [(m.sender, m.receiver, m.factor.values.tolist()) for m in calibration.messages]
        [(1, 0, [3.0, 1.0]), (0, 1, [4.0, 3.0])]
        >>> calibration.beliefs[0].values.tolist()
        [[9.0, 1.0], [3.0, 2.0]]
        """
        model = read_model(self)
        findings, parents = read_evidence(model, evidence), self._chordal.parents_from(root)
        # Two tables a clique and three an edge, each beside pgmpy's copy. A separator has at most
        # half the entries of its clique.
        check_memory(
            56 * self.table_size,
            memory_limit(max_memory),
            "Keeping every table of this tree",
            ", or ask CliqueTreeInference for the answers alone",
        )
        scopes, potentials = _potentials(model, self._labelled(), findings)
        with _within_floats("A message or a belief"):
            return pass_messages(model, scopes, potentials, parents, self.edges)

    def ordering(self, root: Any = None) -> pd.DataFrame:
        """The steps from this tree to a Bayesian network, as ``to_bayesian_network`` takes them.

        The cliques are ordered from the root, parent before child, and the nodes by the first
        clique that holds them. A node's parents are the earlier nodes of that clique.

        Parameters
        ----------
        root : int or set of nodes, optional
            As for ``calibrate``.

        Returns
        -------
        pandas.DataFrame
            A row for each node, in order. ``clique`` is the position in ``cliques`` of the first
            that holds it, and ``parents`` is a tuple of nodes.

        Raises
        ------
        UnknownVariableError, InvalidDataError
            If ``root`` names no clique.

        Notes
        -----
        Cost: linear in the triangulated graph. Reference: Koller and Friedman (2009), section
        4.5.3.

        Examples
        --------
        >>> import networkx as nx
        >>> import pgmkit as pk
        >>> pk.clique_tree(nx.path_graph("ABC")).ordering(root={"C"})["parents"].to_dict()
        {'B': (), 'C': ('B',), 'A': ('B',)}
        """
        import pandas as pd

        from pgmkit.adapters.to_pandas import plain_index

        first = self._chordal.first_cliques(root)
        turn = {node: at for at, node in enumerate(self._chordal.moral.labels(first))}
        rows = []
        for node, clique in zip(turn, first.values(), strict=True):
            members = sorted(self.cliques[clique], key=turn.__getitem__)
            rows.append((clique, tuple(members[: members.index(node)])))
        return pd.DataFrame(rows, plain_index(list(turn)).rename("node"), ["clique", "parents"])

    def to_pgmpy(self, *, max_memory: float | None = None) -> JunctionTree:
        """A pgmpy junction tree, with a table on each clique if the source had tables.

        pgmpy needs one tree with no empty separator. So each further component hangs from an extra
        clique, of one of its nodes and one of the first component's, whose table is all ones.

        Parameters
        ----------
        max_memory : float, optional
            In bytes; by default, half of what the process may use.

        Returns
        -------
        pgmpy.models.JunctionTree
            Its nodes are the cliques, as tuples.

        Raises
        ------
        InvalidModelError
            If the product of a clique's potentials does not fit in a float.
        TooLargeError
            If the tables would pass ``max_memory``.

        Notes
        -----
        Cost: ``table_size`` entries. Reference: Koller and Friedman (2009), section 10.1.

        Examples
        --------
        >>> import pgmkit as pk
        >>> model = pk.markov_network([(edge, [[2, 1], [1, 2]]) for edge in [(0, 1), (1, 2)]])
        >>> pk.clique_tree(model).to_pgmpy().check_model()
        True
        """
        model, cliques, edges = self._chordal.model, self._labelled(), list(self.edges)
        for root, parent in self._chordal.parents_from(None).items():
            if root and parent < 0:
                edges += [(0, len(cliques)), (len(cliques), root)]
                cliques.append((cliques[0][0], cliques[root][0]))
        factors = []
        if model is not None:
            check_memory(16 * self.table_size, memory_limit(max_memory), "This junction tree")
            scopes, tables = _potentials(model, cliques, Evidence({}, []))
            factors = list(map(partial(to_pgmpy.build_factor, model), scopes, tables))
        return to_pgmpy.build_junction_tree(cliques, edges, factors)

    def _labelled(self) -> list[tuple[Label, ...]]:
        index = self._chordal.moral.index
        return [tuple(sorted(clique, key=index.__getitem__)) for clique in self.cliques]


def chordless_cycle(graph: Any) -> tuple[Label, ...] | None:
    """A cycle of four or more nodes with no chord, or None if the graph is chordal.

    A directed graph is moralised first.

    Parameters
    ----------
    graph : networkx.Graph or networkx.DiGraph
        Any pgmpy or networkx graph.

    Returns
    -------
    tuple or None
        The cycle's nodes, in order.

    Raises
    ------
    InvalidModelError
        If the graph is not a DAG or an undirected graph.
    TooLargeError
        If the moral graph would have too many edges.

    Notes
    -----
    Cost: linear in the graph. Reference: Tarjan and Yannakakis (1984), and their addendum (1985).

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> four_cycle = nx.cycle_graph("ABCD")
    >>> sorted(pk.chordless_cycle(four_cycle))
    ['A', 'B', 'C', 'D']
    """
    snapshot = read_member(graph)
    cycle = find_chordless_cycle(snapshot.moral())
    return None if cycle is None else tuple(snapshot.labels(cycle))


@collector_paused()
def triangulate(
    graph: Any, *, elimination_order: Any = None, effort: float = 1, seed: int = 0
) -> Triangulation:
    """Make a graph chordal, with fill of which no edge could be dropped.

    An ``elimination_order`` is instead followed as given. A directed graph is moralised first.
    A pgmpy graph gives a Markov network, with its factors if it has any.

    Parameters
    ----------
    graph : networkx.Graph or networkx.DiGraph
        Any pgmpy or networkx graph.
    elimination_order : sequence of nodes, optional
        Every node once, to be followed in place of a search.
    effort : float
        Scales the search; 0 keeps the first greedy order.
    seed : int
        Another seed gives another search.

    Returns
    -------
    Triangulation
        The chordal ``graph``, its ``fill_edges`` and an ``elimination_order``.

    Raises
    ------
    InvalidModelError
        If the graph is not a DAG or an undirected graph.
    UnknownVariableError
        If a name is not a node.
    InvalidDataError
        If the order does not list each node once, or a number is out of range.
    TooLargeError
        If the moral or the triangulated graph would have too many edges.

    Notes
    -----
    Cost: that of ``clique_tree``. Reference: Rose, Tarjan and Lueker, "Algorithmic aspects of
    vertex elimination on graphs" (1976).

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> four_cycle = nx.cycle_graph("ABCD")
    >>> pk.triangulate(four_cycle, elimination_order="ABCD").fill_edges
    (('B', 'D'),)
    """
    chordal = make_chordal(graph, elimination_order, effort, seed)
    moral, model = chordal.moral, chordal.model
    filled = with_edges(moral, chordal.elimination.chordal_graph(), directed=False)
    if model is not None:
        result = to_pgmpy.build_model(replace(model, directed=False), model.edges_of(filled))
    elif is_a(graph, "UndirectedGraph") or is_a(graph, "DAG"):
        result = to_pgmpy.build_bare_network(filled)
    else:
        result = to_pgmpy.build_graph(filled)
    fill = sorted(set(filled.edges()).difference(moral.edges()))
    return Triangulation(
        result,
        tuple((moral.nodes[a], moral.nodes[b]) for a, b in fill),
        tuple(moral.labels(chordal.elimination.order)),
    )


@collector_paused()
def clique_tree(
    graph: Any, *, elimination_order: Any = None, effort: float = 1, seed: int = 0
) -> CliqueTree:
    """A clique tree with small tables, or a small width if the graph has no state counts.

    It allocates no tables. A directed graph is moralised first, and several components give a
    forest.

    Parameters
    ----------
    graph : networkx.Graph or networkx.DiGraph
        Any pgmpy or networkx graph.
    elimination_order : sequence of nodes, optional
        Every node once, to be followed in place of a search.
    effort : float
        Scales the search; 0 keeps the first greedy order.
    seed : int
        Another seed gives another search.

    Returns
    -------
    CliqueTree
        The ``cliques``, ``edges`` and ``separators``, with ``width`` and ``table_size``.

    Raises
    ------
    InvalidModelError
        If the graph is not a DAG or an undirected graph.
    UnknownVariableError
        If a name is not a node.
    InvalidDataError
        If the order does not list each node once, or a number is out of range.
    TooLargeError
        If the moral or the triangulated graph would have too many edges.

    Notes
    -----
    Cost: linear for a chordal graph; else a search that grows with the tables, up to a second or
    two times ``effort``. Reference: Koller and Friedman (2009), section 10.4.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.clique_tree(student)
    CliqueTree(3 cliques, width=2, table_size=16)
    """
    chordal = make_chordal(graph, elimination_order, effort, seed)
    moral, elimination = chordal.moral, chordal.elimination
    forest = clique_forest(elimination)
    edges = [(parent, child) for child, parent in enumerate(forest.parents) if parent >= 0]
    return CliqueTree(
        tuple(frozenset(moral.labels(clique)) for clique in forest.cliques()),
        tuple(edges),
        tuple(frozenset(moral.labels(forest.separators[child])) for _, child in edges),
        elimination.width(),
        elimination.table_size(_cards(moral, chordal.model) or [2] * len(moral)),
        chordal,
    )


def make_chordal(source: Any, order: Any = None, effort: float = 1, seed: int = 0) -> Chordal:
    effort, seed = number_below(effort, "effort"), whole_number(seed, "seed")
    graph = read_member(source)
    model = read_model(source) if has_tables(source) else None
    neighbors = graph.moral()
    if order is not None:
        elimination = eliminate(neighbors, read_order(graph.index, order, "elimination_order"))
    elif find_chordless_cycle(neighbors) is None:
        elimination = eliminate(neighbors, cardinality_order(neighbors))
    else:
        found = search_order(neighbors, _cards(graph, model), runs=_RUNS, effort=effort, seed=seed)
        elimination = drop_redundant_fill(neighbors, eliminate(neighbors, found))
    return Chordal(with_edges(graph, neighbors, directed=False), elimination, model)


def read_order(index: Mapping[Label, int], order: Any, argument: str) -> list[int]:
    """Text is an order of one-letter nodes. Other libraries take a heuristic's name there."""
    if isinstance(order, str) and not index.keys() >= set(order):
        raise UnknownVariableError(
            f"{argument} must list the nodes, and {order!r} does not. It takes no heuristic's "
            f"name: leave {argument} out, and a good order is chosen for you."
        )
    return find_order(index, order, argument)


def _cards(graph: Graph, model: Model | None) -> list[int] | None:
    return None if model is None else [model.cards[model.index[label]] for label in graph.nodes]


def _potentials(
    model: Model, cliques: Sequence[Sequence[Label]], evidence: Evidence
) -> tuple[list[list[int]], list[Floats]]:
    """Each clique's scope, and the product of the factors and findings that it is given."""
    factors = [*zip(model.scopes, model.tables, strict=True)]
    factors += [((node,), likelihood) for node, likelihood in evidence.likelihoods]
    for node, code in evidence.observed.items():
        factors.append(((node,), np.arange(model.cards[node]) == code))
    scopes = [[model.index[label] for label in clique] for clique in cliques]
    tables: list[Floats] = [np.ones([model.cards[node] for node in scope]) for scope in scopes]
    first = {node: at for at in reversed(range(len(scopes))) for node in scopes[at]}
    for scope, table in factors:
        # Parents come before children, so the clique that brings a scope's last node holds it all.
        home = max((first[node] for node in scope), default=0)
        with _within_floats(f"The product of the potentials on ({listing(cliques[home])})"):
            tables[home] *= spread(table, scope, scopes[home])
    return scopes, tables


@contextmanager
def _within_floats(subject: str) -> Iterator[None]:
    try:
        with np.errstate(over="raise", under="raise"):
            yield
    except FloatingPointError:
        raise InvalidModelError(
            f"{subject} does not fit in a float. Rescale the potentials, or query the model with "
            "CliqueTreeInference, which keeps its numbers in range."
        ) from None
