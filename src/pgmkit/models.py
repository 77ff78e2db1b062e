"""Build pgmpy models from plain arrays."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pgmkit.adapters.from_pgmpy import read_model
from pgmkit.adapters.labelled import LabelledTable, read_table
from pgmkit.adapters.to_pgmpy import build_model
from pgmkit.core.labels import (
    Label,
    find_node,
    find_nodes,
    is_collection,
)
from pgmkit.core.model import checked_states, make_model
from pgmkit.core.states import StateIndex
from pgmkit.errors import InvalidModelError

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork

States = Mapping[Any, Iterable[Label]]


def bayesian_network(
    tables: Mapping[Any, Any],
    *,
    parents: Mapping[Any, Any] | None = None,
    states: States | None = None,
) -> DiscreteBayesianNetwork:
    """Build a Bayesian network from one array a node.

    Parameters
    ----------
    tables : dict
        For each node, its CPD. The axes are the node's parents, in the order listed, and then the
        node; a pandas or xarray table is matched by its labels. A row within 0.01 of summing to 1
        is rescaled.
    parents : dict, optional
        For each node that has parents, the list of them.
    states : dict, optional
        For any node, the names of its states. They default to 0, 1, ..., or to the labels of a
        pandas or xarray table.

    Returns
    -------
    pgmpy.models.DiscreteBayesianNetwork
        The network, with a copy of each table.

    Raises
    ------
    InvalidModelError
        If the parents form a cycle, or a table has the wrong shape or labels, or a row is not a
        distribution.
    UnknownVariableError
        If ``parents`` or ``states`` names a node that has no table.

    Notes
    -----
    Cost: linear in the tables. Reference: Koller and Friedman (2009), definition 3.5.

    Examples
    --------
    >>> import pgmkit as pk
    >>> bn = pk.bayesian_network(
    ...     {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.2, 0.8]]}, parents={"wet": ["rain"]}
    ... )
    >>> list(bn.edges)
    [('rain', 'wet')]
    """
    for name, argument in (("tables", tables), ("parents", parents), ("states", states)):
        _require_mapping(name, argument)
    nodes = list(tables)
    index = {label: node for node, label in enumerate(nodes)}
    parents, states = parents or {}, states or {}
    for label in [*parents, *states]:
        find_node(index, label)
    factors = []
    for label in nodes:
        above = parents.get(label, ())
        if isinstance(above, set | frozenset) and len(above) > 1 and frozenset(above) not in index:
            raise InvalidModelError(f"List the parents of {label!r} in the order of its axes.")
        scope = [*(nodes[parent] for parent in find_nodes(index, above)), label]
        factors.append(read_table(tables[label], scope, directed=True))
    names = {factor.scope[-1]: factor.own_states(-1) for factor in factors}
    return _build({**names, **states}, factors, directed=True)


def markov_network(
    potentials: Iterable[tuple[Sequence[Any], Any]], *, states: States | None = None
) -> DiscreteMarkovNetwork:
    """Build a Markov network from (scope, array) pairs, each array's axes following its scope.

    Parameters
    ----------
    potentials : list of (scope, array), or dict from scope to array
        A scope lists the nodes of one table of weights. A pandas or xarray table is matched by its
        labels. Several tables may share a scope.
    states : dict, optional
        For any node, the names of its states. They default to 0, 1, ..., or to the labels of a
        pandas or xarray table. A node that is named only here stands alone, and is uniform.

    Returns
    -------
    pgmpy.models.DiscreteMarkovNetwork
        The network in which each scope is a clique, with a copy of each table.

    Raises
    ------
    InvalidModelError
        If a table has the wrong shape or labels, or an entry that is negative or not finite.
    TooLargeError
        If the graph would have too many edges.

    Notes
    -----
    Cost: linear in the tables. Reference: Koller and Friedman (2009), definition 4.4.

    Examples
    --------
    >>> import pgmkit as pk
    >>> mn = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]]), (["a"], [1, 3])])
    >>> list(mn.edges)
    [('a', 'b')]
    """
    _require_mapping("states", states)
    if not is_collection(potentials):
        raise InvalidModelError(f"potentials must list (scope, array) pairs, not {potentials!r}.")
    names: dict[Label, Iterable[Label]] = {}
    factors = []
    for potential in potentials.items() if isinstance(potentials, Mapping) else potentials:
        if not (isinstance(potential, tuple | list) and len(potential) == 2):
            raise InvalidModelError(f"A potential is a (scope, array) pair, not {potential!r}.")
        given, values = potential
        if isinstance(given, set | frozenset) and len(given) > 1:
            raise InvalidModelError(f"List the scope {given!r} in the order of its axes.")
        scope = [*given] if is_collection(given) else [given]
        if not all(isinstance(label, Hashable) for label in scope):
            raise InvalidModelError(f"The nodes in the scope {given!r} must be hashable.")
        factors.append(read_table(values, scope, directed=False))
        for axis, label in enumerate(scope):
            names.setdefault(label, factors[-1].own_states(axis))
    return _build({**names, **(states or {})}, factors, directed=False)


def count_parameters(bn: DiscreteBayesianNetwork) -> int:
    """Count a Bayesian network's free parameters: each CPD row has one fewer than its entries.

    Parameters
    ----------
    bn : pgmpy.models.DiscreteBayesianNetwork
        A network with its tables.

    Returns
    -------
    int
        The count, which does not depend on the values in the tables.

    Raises
    ------
    InvalidModelError
        If the network is a Markov network, or its tables are missing or invalid.

    Notes
    -----
    Cost: linear in the tables. Reference: Koller and Friedman (2009), section 3.2.1.

    Examples
    --------
    >>> import pgmkit as pk
    >>> tables = {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.2, 0.8]]}
    >>> pk.count_parameters(pk.bayesian_network(tables, parents={"wet": ["rain"]}))
    3
    """
    model = read_model(bn)
    if not model.directed:
        raise InvalidModelError("count_parameters takes a Bayesian network, not a Markov network.")
    return sum(math.prod(table.shape[:-1]) * (table.shape[-1] - 1) for table in model.tables)


def _require_mapping(name: str, argument: Any) -> None:
    if not (isinstance(argument, Mapping) or (argument is None and name != "tables")):
        raise InvalidModelError(f"{name} must be a dict by node, not {type(argument).__name__}.")


def _build(states: States, tables: list[LabelledTable], *, directed: bool) -> Any:
    if None in states:
        raise InvalidModelError("None cannot be a node, because networkx does not allow it.")
    names = {node: checked_states(node, listed) for node, listed in states.items()}
    indexes = {node: StateIndex(node, listed) for node, listed in names.items()}
    factors = [(t.scope, t.aligned([indexes[node] for node in t.scope])) for t in tables]
    return build_model(make_model(names, factors, directed=directed))
