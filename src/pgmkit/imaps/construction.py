"""Build a graph to fit a target: a minimal I-map, or the P-map if there is one.

A DAG is an I-map if each node is independent of the earlier nodes given its parents. So a minimal
one gives each node, in turn, a set of earlier nodes from which none can be dropped. Every
undirected I-map joins the pairs that are dependent given all else. For a positive distribution
those edges are enough; otherwise edges are dropped from a known I-map for as long as it stays one.

If a directed P-map exists, its skeleton joins the pairs that no set separates, and the separating
sets give its immoralities. That graph is built and then checked, since there may be no P-map.
Reference: Koller and Friedman (2009), sections 3.4 and 4.3.3.
"""

from collections.abc import Callable, Iterable
from itertools import combinations
from typing import Any

from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.adapters.to_pgmpy import build_graph
from pgmkit.core.graph import Graph, check_graph_size, check_joined_size, with_edges
from pgmkit.elimination.orders import cardinality_order, eliminate, positions_in
from pgmkit.errors import InvalidDataError
from pgmkit.imaps.checks import imap_check, perfect_orientation, pmap_check
from pgmkit.imaps.numeric import MAX_CELLS, RTOL, Distribution
from pgmkit.imaps.semigraphoid import Semigraphoid
from pgmkit.imaps.targets import Target, are_assertions, read_target, structure_of
from pgmkit.structure.clique_trees import read_order
from pgmkit.structure.separation import connected_to

Edge = tuple[int, int]

_WORK = "A minimal I-map in this order"


def minimal_imap(
    target: Any,
    *,
    order: Any = None,
    directed: bool = True,
    positive: bool = False,
    variables: Any = None,
    rtol: float = RTOL,
    max_cells: int = MAX_CELLS,
    max_memory: float | None = None,
) -> Any:
    """An I-map from which no edge can be removed: a pgmpy DAG, or an undirected networkx graph.

    The DAG depends on ``order``, which puts parents before children. The default follows the
    target's own graph, a joint table's axes, or the sorted names in assertions. Where zeros allow
    several answers this is one.

    Parameters
    ----------
    target : graph, model, DiscreteFactor or assertions
        A distribution; a graph without tables, which stands for its separations; or pgmpy
        Independencies or a list of (x, y, given), which stand for all that ``entails`` derives.
    order : sequence of nodes, optional
        Every node once, for a DAG.
    directed : bool
        Whether to build a DAG or an undirected graph.
    positive : bool
        For a target of assertions: assume a positive distribution, and so the rule of intersection.
    variables : collection, optional
        For a target of assertions: more variables, which no assertion mentions.
    rtol : float
        The share of the larger by which two probabilities may differ and count as equal.
    max_cells : int
        The most cells in the marginals of all subsets, where those are needed. For assertions,
        the most statements about pairs; the default allows 16 variables.
    max_memory : float, optional
        In bytes; by default, half of what the process may use.

    Returns
    -------
    pgmpy.base.DAG or networkx.Graph
        A graph on the target's nodes.

    Raises
    ------
    InvalidModelError
        If the target is of none of these kinds.
    InvalidDataError
        If the order does not list each node once, or a number is out of range.
    TooLargeError
        If the tests would pass ``max_cells`` or ``max_memory``, or the edges are too many.

    Notes
    -----
    Cost: at most a test for each pair of nodes; undirected and with zeros, up to a ``check_imap``
    for each. Reference: Koller and Friedman (2009), algorithm 3.2 and theorem 4.5.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> sorted(pk.minimal_imap(student, order="LGSID").edges)
    [('G', 'D'), ('G', 'I'), ('G', 'S'), ('I', 'D'), ('L', 'G'), ('S', 'I')]
    """
    _check_variables(variables, target)
    if variables is None and isinstance(order, Iterable) and not isinstance(order, set | frozenset):
        variables = list(order)
        order = order if isinstance(order, str) else variables
    goal = read_target(target, positive, rtol, max_cells, max_memory, variables=variables)
    structure = structure_of(goal)
    if not directed:
        if order is not None:
            raise InvalidDataError("An undirected I-map has no order; leave order out.")
        return build_graph(_undirected_imap(goal))
    if order is None and is_a(target, "DiscreteFactor"):
        order = target.variables
    if order is not None:
        nodes = read_order(structure.index, order, "order")
    elif structure.directed or isinstance(goal, Semigraphoid):
        nodes = list(structure.order)
    else:
        nodes = cardinality_order(structure.skeleton())[::-1]
    return build_graph(_directed_imap(goal, nodes))


def find_pmap(
    target: Any,
    *,
    directed: bool = True,
    positive: bool = False,
    variables: Any = None,
    rtol: float = RTOL,
    max_cells: int = MAX_CELLS,
    max_memory: float | None = None,
) -> Any:
    """A graph with just the target's independencies, checked as ``check_pmap`` does; or None.

    A directed answer is one member of its I-equivalence class.

    Parameters
    ----------
    target : graph, model, DiscreteFactor or assertions
        A distribution; a graph without tables, which stands for its separations; or pgmpy
        Independencies or a list of (x, y, given), which stand for all that ``entails`` derives.
    directed : bool
        Whether to build a DAG or an undirected graph.
    positive : bool
        For a target of assertions: assume a positive distribution, and so the rule of intersection.
    variables : collection, optional
        For a target of assertions: more variables, which no assertion mentions.
    rtol : float
        The share of the larger by which two probabilities may differ and count as equal.
    max_cells : int
        The most cells in the marginals of all subsets, where those are needed. For assertions,
        the most statements about pairs; the default allows 16 variables.
    max_memory : float, optional
        In bytes; by default, half of what the process may use.

    Returns
    -------
    pgmpy.base.DAG, networkx.Graph or None
        None if the target has no P-map of this kind.

    Raises
    ------
    InvalidModelError
        If the target is of none of these kinds.
    TooLargeError
        If the tests would pass ``max_cells`` or ``max_memory``.

    Notes
    -----
    Cost: quadratic for a graph. For a distribution every pair is tested given every set, within
    ``max_cells``. For assertions, that of ``entails``. Reference: Koller and Friedman (2009),
    section 3.4.3.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> four_cycle = nx.cycle_graph("ABCD")
    >>> pk.find_pmap(four_cycle) is None, len(pk.find_pmap(four_cycle, directed=False).edges)
    (True, 4)
    >>> sorted(pk.find_pmap([("D", "I", ())], variables=["G"]).edges)
    [('D', 'G'), ('I', 'G')]
    """
    _check_variables(variables, target)
    goal = read_target(target, positive, rtol, max_cells, max_memory, variables=variables)
    candidate = pmap_candidate(goal, directed)
    return build_graph(candidate) if candidate is not None and pmap_check(candidate, goal) else None


def pmap_candidate(target: Target, directed: bool) -> Graph | None:
    """The P-map if there is one; else None, or some other graph."""
    if isinstance(target, Graph):
        if not directed:
            return _undirected_imap(target)
        return target if target.directed else perfect_orientation(target)
    if isinstance(target, Distribution):
        target.prepare_to_enumerate("Finding a P-map")
    return _learn_dag(target) if directed else _pairwise_graph(target)


def with_only(graph: Graph, edges: Iterable[Edge], *, directed: bool) -> Graph:
    """The same nodes, with just these edges."""
    parents: list[list[int]] = [[] for _ in graph.nodes]
    for a, b in edges:
        parents[b].append(a)
        if not directed:
            parents[a].append(b)
    return with_edges(graph, parents, directed=directed)


def thinned(graph: Graph, edges: Iterable[Edge], will_do: Callable[[Graph], object]) -> Graph:
    """Drop each of these edges in turn, if the graph will do without it."""
    for edge in edges:
        thinner = with_only(graph, set(graph.edges()) - {edge}, directed=graph.directed)
        if will_do(thinner):
            graph = thinner
    return graph


def _check_variables(variables: Any, target: Any) -> None:
    if variables is not None and not are_assertions(target):
        raise InvalidDataError("variables applies only where the target is a list of assertions.")


def _directed_imap(target: Target, order: list[int]) -> Graph:
    structure = structure_of(target)
    if isinstance(target, Graph):
        if not target.directed:
            later = eliminate(target.skeleton(), order[::-1]).later
            return with_edges(target, later, directed=True)
        check_joined_size(len(order), _forced_cliques(target, order), _WORK)
    edges = 0
    parents: list[set[int]] = [set() for _ in order]
    earlier: set[int] = set()
    for node in order:
        needed = earlier & connected_to(structure, {node}, earlier)
        if not isinstance(target, Graph):
            # One pass is enough: by weak union, a parent that is needed now stays needed.
            for parent in sorted(needed):
                if target.holds(({node}, {parent}, needed - {parent})):
                    needed.remove(parent)
        edges += len(needed)
        check_graph_size(edges, _WORK)
        parents[node] = needed
        earlier.add(node)
    return with_edges(structure, parents, directed=True)


def _forced_cliques(dag: Graph, order: list[int]) -> list[list[int]]:
    """Children that come before a node must all be joined, and so must parents that follow it."""
    turn = positions_in(order)
    cliques = []
    for node in order:
        cliques.append([child for child in dag.children[node] if turn[child] < turn[node]])
        cliques.append([parent for parent in dag.parents[node] if turn[parent] > turn[node]])
    return cliques


def _undirected_imap(target: Target) -> Graph:
    structure = structure_of(target)
    graph = with_edges(structure, structure.moral(), directed=False)
    if isinstance(target, Graph):
        return graph
    # Every I-map has the edges of this graph. Without zeros they are also enough.
    essential = _pairwise_graph(target)
    if target.positive or (isinstance(target, Semigraphoid) and imap_check(essential, target)):
        return essential
    doubtful = sorted(set(graph.edges()).difference(essential.edges()))
    return thinned(graph, doubtful, lambda thinner: imap_check(thinner, target))


def _pairwise_graph(target: Distribution | Semigraphoid) -> Graph:
    """Join the pairs that are dependent given everything else."""
    everything = set(target.graph.order)
    pairs = ((a, b) for a, others in enumerate(target.graph.moral()) for b in others if a < b)
    edges = [(a, b) for a, b in pairs if not target.holds(({a}, {b}, everything - {a, b}))]
    return with_only(target.graph, edges, directed=False)


def _learn_dag(target: Distribution | Semigraphoid) -> Graph | None:
    """The P-map, if one exists: its skeleton and immoralities follow from the separating sets.

    Its nodes are put in order from the last to the first (Dor and Tarsi, 1992).
    """
    remaining = set(target.graph.order)
    separators = {pair: target.separator(*pair) for pair in combinations(target.graph.order, 2)}
    inseparable = (pair for pair, given in separators.items() if given is None)
    parents = with_only(target.graph, inseparable, directed=False).skeleton()
    # A common neighbour is a collider between a pair just if their separator leaves it out. Of the
    # three nodes, a collider must come last, and any other middle node must not.
    not_last = [
        ({a, middle, b}, {middle} if middle in given else {a, b})
        for (a, b), given in separators.items()
        if given is not None
        for middle in parents[a] & parents[b]
    ]
    while free := remaining.difference(*(some for three, some in not_last if three <= remaining)):
        remaining.remove(last := max(free))
        parents[last] &= remaining
    return None if remaining else with_edges(target.graph, parents, directed=True)
