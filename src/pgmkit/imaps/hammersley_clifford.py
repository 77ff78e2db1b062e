"""The conditions of the Hammersley-Clifford theorem, each checked on its own.

For any distribution and undirected graph, factorisation over the cliques implies the global Markov
property, that the local one, and that the pairwise one. For a positive distribution all four are
the same. With zeros each step can fail to reverse (Lauritzen, *Graphical Models*, 1996, 3.2.1).
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmkit.adapters.to_pgmpy import build_graph, build_model
from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.graph import Graph
from pgmkit.core.memory import check_memory
from pgmkit.core.model import Model, spread
from pgmkit.core.tables import Tables
from pgmkit.core.versioned import Versioned
from pgmkit.errors import InvalidModelError, TooLargeError
from pgmkit.imaps.checks import Check, check_all, imap_check, read_candidate
from pgmkit.imaps.numeric import MAX_CELLS, RTOL, Distribution
from pgmkit.structure.separation import local_statements, pairwise_statements

if TYPE_CHECKING:
    from pgmpy.models import DiscreteMarkovNetwork

_FIT_ACCURACY = 1e-10  # what iterated least squares can be held to
_LARGEST_LOG = 700  # of a float with all its digits, in either direction
_BYTES_PER_FITTED_ENTRY = 48  # a cell and a clique, in the copies of a sparse matrix


@dataclass(frozen=True, repr=False)
class HammersleyClifford(Versioned):
    """A ``Check`` for each condition; true if all hold.

    ``network`` has clique potentials that give the distribution, or is None if there are none.
    """

    positive: Check
    pairwise_markov: Check
    local_markov: Check
    global_markov: Check
    factorizes: Check
    network: DiscreteMarkovNetwork | None

    def __bool__(self) -> bool:
        return bool(self.positive and self.factorizes)

    def __repr__(self) -> str:
        checks = {name: check for name, check in vars(self).items() if name != "network"}
        return "\n".join(f"{name:16}{check}" for name, check in checks.items())


def hammersley_clifford(
    graph: Any,
    distribution: Any,
    *,
    rtol: float = RTOL,
    max_cells: int = MAX_CELLS,
    max_memory: float | None = None,
) -> HammersleyClifford:
    """Check a distribution against an undirected graph, and recover its clique potentials.

    Parameters
    ----------
    graph : networkx.Graph
        An undirected graph on the distribution's variables.
    distribution : model or DiscreteFactor
        A network with its tables, or a joint table.
    rtol : float
        The share of the larger by which two probabilities may differ and count as equal.
    max_cells : int
        The most cells in the marginals of all subsets, where those are needed.
    max_memory : float, optional
        In bytes; by default, half of what the process may use.

    Returns
    -------
    HammersleyClifford
        A check for each condition, and the ``network`` of potentials if there is one.

    Raises
    ------
    InvalidModelError
        If the graph is directed, the tables are invalid, or the nodes differ.
    TooLargeError
        If the tests would pass ``max_cells`` or ``max_memory``.

    Notes
    -----
    Cost: linear in a model whose tables already lie on the graph's cliques. Otherwise that of
    ``check_imap``, and the joint table, of at most ``max_cells`` cells, once for each clique.
    Reference: Koller and Friedman (2009), theorems 4.2 and 4.8; with zeros, Geiger, Meek and
    Sturmfels, "On the toric algebra of graphical models" (2006).

    Examples
    --------
    >>> import pgmkit as pk
    >>> edges = [("A", "B"), ("B", "C"), ("C", "D"), ("D", "A")]
    >>> four_cycle = pk.markov_network([(edge, [[2, 1], [1, 2]]) for edge in edges])
    >>> joint = pk.CliqueTreeInference(four_cycle).query(["A", "B", "C", "D"])
    >>> result = pk.hammersley_clifford(four_cycle, joint)
    >>> bool(result), [factor.variables for factor in result.network.factors]
    (True, [['A', 'B'], ['A', 'D'], ['B', 'C'], ['C', 'D']])
    """
    target = Distribution(distribution, rtol, max_cells, max_memory)
    snapshot = read_candidate(graph, target)
    if snapshot.directed:
        raise InvalidModelError("Hammersley-Clifford is about undirected graphs; moralise first.")
    pairwise = local = overall = factorizes = Check()
    model: Model | None = replace(target.model, directed=False)
    if not all(map(set.issubset, target.graph.moral(), snapshot.skeleton())):
        pairwise = check_all(target, pairwise_statements(snapshot))
        local = check_all(target, local_statements(snapshot))
        overall = imap_check(snapshot, target)
        factorizes, model = _factorise(snapshot, target) if overall else (overall, None)
    network = None if model is None else build_model(model, model.edges_of(snapshot))
    return HammersleyClifford(_positivity(target), pairwise, local, overall, factorizes, network)


def _positivity(target: Distribution) -> Check:
    model = target.model
    for scope, table in zip(model.scopes, model.tables, strict=True):
        if not table.all():
            nodes = [target.graph.index[label] for label in model.labels(scope)]
            return _at_cell(target, nodes, table == 0, "has probability zero")
    return Check()


def _factorise(graph: Graph, target: Distribution) -> tuple[Check, Model | None]:
    import networkx as nx

    cells = math.prod(target.cards)
    if cells > target.max_cells:
        raise TooLargeError(
            f"Recovering potentials needs the joint table, of about 10^{math.log10(cells):.1f} "
            f"cells, but the limit is {target.max_cells:,}. Raise max_cells."
        )
    nodes = list(range(len(graph)))
    log_joint = target.log_marginal(nodes)
    possible = log_joint > -np.inf
    found = nx.find_cliques(build_graph(graph))
    cliques = sorted(tuple(sorted(graph.index[label] for label in clique)) for clique in found)
    if possible.all():
        logs = _canonical_logs(log_joint, cliques)
    else:
        entries = int(possible.sum()) * len(cliques)
        check_memory(_BYTES_PER_FITTED_ENTRY * entries, target.limit, "Recovering potentials")
        logs, rebuilt = _fitted_logs(log_joint, cliques), np.zeros(log_joint.shape)
        for clique, table in zip(cliques, logs, strict=True):
            # A potential can be zero only where its clique's marginal is.
            table[~possible.any(axis=tuple(set(nodes) - set(clique)))] = -np.inf
            rebuilt += spread(table, clique, nodes)
        unexplained = ~possible & (rebuilt > -np.inf)
        if unexplained.any():
            reason = "has probability zero, though each clique's part of it is possible"
            return _at_cell(target, nodes, unexplained, reason), None
        with np.errstate(all="ignore"):
            error = np.where(possible, np.abs(np.expm1(rebuilt - log_joint)), 0)
        if error.max() > max(target.rtol * len(cliques), _FIT_ACCURACY):
            reason = f"is off by a relative {error.max():.3g} in the best product of potentials"
            return _at_cell(target, nodes, error == error.max(), reason), None
    factors = [
        (clique, potential)
        for clique, table in zip(cliques, logs, strict=True)
        for potential in _potentials(table)
    ]
    scopes, tables = zip(*factors, strict=True)
    return Check(), Model(tuple(graph.nodes), target.states, scopes, tables, directed=False)


def _potentials(logs: Floats) -> list[Floats]:
    """One potential, or several equal ones where a float could not hold their product."""
    count = 1 + int(np.abs(logs[logs > -np.inf]).max() // _LARGEST_LOG)
    return [np.exp(logs / count) for _ in range(count)]


def _canonical_logs(log_joint: Floats, cliques: list[Scope]) -> list[Floats]:
    """Each clique takes what is left of log P when all other nodes are in their first state.

    log P is a sum of terms, each on a subset of some clique and zero when any of its nodes is in
    its first state. Fixing the nodes outside a clique there leaves just the terms within it.
    """
    nodes = range(log_joint.ndim)
    rest, logs = log_joint.copy(), []
    for clique in cliques:
        logs.append(rest[tuple(slice(None) if node in clique else 0 for node in nodes)].copy())
        rest -= spread(logs[-1], clique, nodes)
    return logs


def _fitted_logs(log_joint: Floats, cliques: list[Scope]) -> list[Floats]:
    """Least squares for log P on its support, where no reference state can be relied on."""
    from scipy import sparse
    from scipy.sparse.linalg import lsqr

    cells = np.nonzero(log_joint > -np.inf)
    tables = Tables(log_joint.shape, cliques)
    identity = sparse.eye_array(tables.size, format="csr")
    # A row for each cell, which has a 1 for the entry that it picks in each clique's table.
    design = sum(
        identity[positions[tuple(cells[node] for node in clique)]]
        for clique, positions in zip(cliques, tables.positions, strict=True)
    )
    fit = lsqr(design, log_joint[cells], atol=0, btol=0, conlim=0, iter_lim=100 + 10 * tables.size)
    return tables.split(fit[0])


def _at_cell(target: Distribution, nodes: list[int], where: np.ndarray, fault: str) -> Check:
    codes = dict(zip(nodes, np.argwhere(where)[0].tolist(), strict=True))
    assignment = {
        target.graph.nodes[node]: target.states[node][code] for node, code in codes.items()
    }
    return Check(assignment, reason=f"{target.describe(codes)} {fault}")
