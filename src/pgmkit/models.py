"""Build pgmpy models from arrays and functions, and one model from another by intervention."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import product
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pgmkit.adapters.from_pgmpy import is_a, read_model
from pgmkit.adapters.labelled import LabelledTable, read_table
from pgmkit.adapters.to_pgmpy import build_dynamic_network, build_model
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import (
    Label,
    find_node,
    find_nodes,
    is_collection,
    unknown_variable,
)
from pgmkit.core.model import Model, checked_states, checked_table, make_model
from pgmkit.core.states import StateIndex
from pgmkit.errors import InvalidModelError, TooLargeError

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork

States = Mapping[Any, Iterable[Label]]

MAX_ENTRIES = 10**7  # of a table that a function fills, one call a row


class _FunctionTable(NamedTuple):
    """A CPD as a function of its parents' states. It stands where a ``LabelledTable`` would."""

    scope: Sequence[Label]
    function: Callable[..., Any]

    def aligned(self, states: Sequence[StateIndex]) -> Floats:
        *parents, node = self.scope
        *rows, own = (index.states for index in states)
        shape = *map(len, rows), len(own)
        if math.prod(shape) > MAX_ENTRIES:
            raise TooLargeError(
                f"The table of {node!r} needs {math.prod(shape):,} entries, but the limit for a "
                f"function is {MAX_ENTRIES:,}. Split it into nodes with fewer parents each, or "
                f"raise {__name__}.MAX_ENTRIES."
            )
        table = np.empty(shape)
        for row, given in zip(table.reshape(-1, len(own)), product(*rows), strict=True):
            try:
                row[:] = _distribution(states[-1], self.function(*given))
            except Exception as error:
                raise InvalidModelError(
                    f"The function of {node!r} must take the states of its parents, {parents}, "
                    f"and return a state or {{state: probability}}. For {list(given)}: "
                    f"{type(error).__name__}: {error}"
                ) from error
        return table


def bayesian_network(
    tables: Mapping[Any, Any],
    *,
    parents: Mapping[Any, Any] | None = None,
    states: States | None = None,
) -> DiscreteBayesianNetwork:
    """Build a Bayesian network from one array or function a node.

    Parameters
    ----------
    tables : dict
        For each node, its CPD. The axes are the node's parents, in the order listed, and then the
        node; a pandas or xarray table is matched by its labels. A row within 0.01 of summing to 1
        is rescaled. A function is called for each row, with the parents' states in that order. It
        returns a state, or ``{state: probability}``, in which a state left out has none.
    parents : dict, optional
        For each node that has parents, the list of them.
    states : dict, optional
        For any node, the names of its states. They default to 0, 1, ..., or to the labels of a
        pandas or xarray table. A node with a function needs them.

    Returns
    -------
    pgmpy.models.DiscreteBayesianNetwork
        The network, with a copy of each table.

    Raises
    ------
    InvalidModelError
        If the parents form a cycle, or a table has the wrong shape or labels, or a row is not a
        distribution, or a function fails or returns what is not a state.
    UnknownVariableError
        If ``parents`` or ``states`` names a node that has no table.
    TooLargeError
        If a function's table would pass ten million entries. It has then not been called.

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
    >>> tree = pk.bayesian_network(
    ...     {"pump": [0.9, 0.1], "valve": [0.8, 0.2], "top": lambda pump, valve: pump or valve},
    ...     parents={"top": ["pump", "valve"]},
    ...     states={"top": [0, 1]},
    ... )
    >>> pk.CliqueTreeInference(tree).marginals()["top"].round(2)
    array([0.72, 0.28])
    """
    for name, argument in (("tables", tables), ("parents", parents), ("states", states)):
        _require_mapping(name, argument)
    nodes = list(tables)
    index = {label: node for node, label in enumerate(nodes)}
    parents, states = parents or {}, states or {}
    for label in [*parents, *states]:
        find_node(index, label)
    factors: list[LabelledTable | _FunctionTable] = []
    names: dict[Label, Iterable[Label]] = {}
    for label in nodes:
        above = parents.get(label, ())
        if isinstance(above, set | frozenset) and len(above) > 1 and frozenset(above) not in index:
            raise InvalidModelError(f"List the parents of {label!r} in the order of its axes.")
        scope = [*(nodes[parent] for parent in find_nodes(index, above)), label]
        if not callable(tables[label]):
            factors.append(table := read_table(tables[label], scope, directed=True))
            names[label] = table.own_states(-1)
        elif label in states:
            factors.append(_FunctionTable(scope, tables[label]))
            names[label] = states[label]
        else:
            raise InvalidModelError(
                f"The table of {label!r} is a function, so list its states, as in "
                f"states={{{label!r}: [...]}}."
            )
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


def intervene(bn: Any, forced: Mapping[Any, Any]) -> Any:
    """The network in which some nodes are made to take a state, whatever their parents are.

    Evidence on a node also changes beliefs about its causes. An intervention, do(node = state),
    reaches only its effects, and may force a state that had probability zero.

    Parameters
    ----------
    bn : DiscreteBayesianNetwork or DynamicBayesianNetwork
        A network with its tables. It is not changed.
    forced : dict
        For each node, a state, or ``{state: probability}``. In a two-slice model ``(name, 0)`` is
        the first step, ``(name, 1)`` is every later one, and the bare name is all of them.

    Returns
    -------
    DiscreteBayesianNetwork or DynamicBayesianNetwork
        A copy without the arrows into those nodes, and with their new tables. Every node keeps its
        states, its label, its position and its role, such as latent.

    Raises
    ------
    InvalidModelError
        If the network is a Markov network, or the probabilities are not a distribution.
    UnknownVariableError, UnknownStateError
        If ``forced`` names what the network does not have.

    Notes
    -----
    Cost: linear in the tables. Reference: Koller and Friedman (2009), section 21.1.

    Examples
    --------
    >>> import pgmkit as pk
    >>> tables = {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.2, 0.8]]}
    >>> hosed = pk.intervene(pk.bayesian_network(tables, parents={"wet": ["rain"]}), {"wet": 1})
    >>> pk.CliqueTreeInference(hosed).marginals()["rain"]
    array([0.8, 0.2])
    """
    model = read_model(bn, rescale=False)
    if not model.directed:
        raise InvalidModelError(
            "intervene needs arrows from causes to effects, and a Markov network has none. To "
            "observe a node, pass it as evidence."
        )
    _require_mapping("forced", forced)
    scopes, tables, zeros = list(model.scopes), list(model.tables), dict(model.estimated_zeros)
    # Bare names go first, so that one slice can be made an exception.
    for label in sorted(forced, key=model.index.__contains__):
        for node in _nodes_meant(model, label):
            row = _distribution(model.state_index[node], forced[label])
            scopes[node], tables[node] = (
                (node,),
                checked_table([label], [model.states[node]], row, True),
            )
            zeros.pop(node, None)
    build = build_dynamic_network if is_a(bn, "DynamicBayesianNetwork") else build_model
    network = build(
        replace(model, scopes=tuple(scopes), tables=tuple(tables), estimated_zeros=zeros)
    )
    for label, attributes in bn.nodes.items():
        network.nodes[label].update(deepcopy(attributes))
    return network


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
    if not (isinstance(argument, Mapping) or (argument is None and name in ("parents", "states"))):
        raise InvalidModelError(f"{name} must be a dict by node, not {type(argument).__name__}.")


def _nodes_meant(model: Model, label: Any) -> list[int]:
    """The node of that label, or else the copies of a bare name at every step."""

    def copies(name: Label) -> list[int]:
        return [at for n, at in model.index.items() if isinstance(n, tuple) and n[:-1] == (name,)]

    if label not in model.index:
        if not copies(label):
            raise unknown_variable(label, model.nodes)
        return copies(label)
    if model.is_two_slice and len(copies(label[0])) == 1:
        raise InvalidModelError(
            f"{label!r} has no copy in the other slice, so its table serves every step. To force "
            f"them all, name {label[0]!r}. To force one, intervene on pk.unroll(bn, steps)."
        )
    return [model.index[label]]


def _distribution(states: StateIndex, outcome: Any) -> Floats:
    """A CPD's row, from a state or from {state: probability}."""
    row = np.zeros(len(states.states))
    for state, probability in outcome.items() if hasattr(outcome, "items") else [(outcome, 1)]:
        if not isinstance(probability, Real):
            raise InvalidModelError(f"{probability!r}, for {state!r}, is not a probability.")
        row[states.require(state)] += probability
    return row


def _build(
    states: States, tables: Sequence[LabelledTable | _FunctionTable], *, directed: bool
) -> Any:
    if None in states:
        raise InvalidModelError("None cannot be a node, because networkx does not allow it.")
    names = {node: checked_states(node, listed) for node, listed in states.items()}
    indexes = {node: StateIndex(node, listed) for node, listed in names.items()}
    factors = [(t.scope, t.aligned([indexes[node] for node in t.scope])) for t in tables]
    return build_model(make_model(names, factors, directed=directed))
