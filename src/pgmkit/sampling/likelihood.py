"""A network inside the user's own PyMC model."""

from collections.abc import Mapping
from typing import Any

from pgmkit.adapters.frames import Frame
from pgmkit.adapters.from_pgmpy import read_model
from pgmkit.adapters.labelled import read_table
from pgmkit.core.arrays import Scope
from pgmkit.core.dimensions import as_coordinates
from pgmkit.core.labels import find_node, find_nodes, listing
from pgmkit.core.memory import read_budget
from pgmkit.core.model import Model, table_name
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.inference.scoring import Columns


def network_likelihood(
    name: str,
    model: Any,
    tables: Mapping[Any, Any],
    *,
    observed: Any,
    weights: Any = None,
    max_memory: float | None = None,
) -> Any:
    """Add a network's rows to the open PyMC model, with all that they leave unobserved summed out.

    Parameters
    ----------
    name : str
        Of the observed variable. Its dimensions are ``{name}_row`` and ``{name}_node``, and its
        values are the states' positions, with −1 for an empty cell.
    model : Bayesian or Markov network
        It gives the structure, the states, and the tables that ``tables`` does not name.
    tables : dict
        From a node to its CPD, with axes for the parents in the order of the model's CPD and then
        the node; or from a Markov network's scope to its potential, with axes in the key's order.
        Each is any PyTensor expression, and one may serve for several.
    observed : DataFrame
        Each column is a node, or the weights. A node with no column is hidden.
    weights : column name or array, optional
        Each row's log probability is multiplied by its weight.
    max_memory : float, optional
        In bytes.

    Returns
    -------
    TensorVariable
        The observed variable. Its log probability has a value for each row, which is −inf wherever
        a table is not a distribution, or a potential is negative.

    Raises
    ------
    InvalidModelError, UnknownVariableError
        If a table has the wrong shape, or a key is not a node or a scope.
    TooLargeError
        If the structure is too wide for what the rows leave unobserved.

    Examples
    --------
    >>> import pandas as pd, pymc as pm, pgmkit as pk
    >>> bn = pk.bayesian_network(
    ...     {"ill": [0.5, 0.5], "test": [[0.9, 0.1], [0.2, 0.8]]}, parents={"test": ["ill"]}
    ... )
    >>> with pm.Model() as study:
    ...     share = pm.Dirichlet("share", [1, 1])
    ...     rows = pk.network_likelihood(
    ...         "rows", bn, {"ill": share}, observed=pd.DataFrame({"test": [0, 1, 1]})
    ...     )
    >>> study.observed_RVs
    [rows]

    Cost: each gradient is two passes over each distinct unobserved part of the rows, and for a
    Markov network two over its clique tree. Reference: Darwiche, "A differential approach to
    inference in Bayesian networks" (2003).
    """
    from pgmkit.bayes.observed_rows import observe_rows  # PyMC is slow to import

    network, frame, budget = read_model(model), Frame(observed), read_budget(max_memory)
    expressions = _read_expressions(network, tables)
    counts = frame.weights(weights)
    if frame.has(weights) and weights not in network.index:
        frame.drop(weights)
    rows = Columns(network, frame).rows()
    if not (len(frame) and frame.names):
        raise InvalidDataError("observed must have at least one row, and a column for some node.")
    shown = tuple(network.index[label] for label in frame.names)
    labels = as_coordinates(frame.index.tolist()) if frame.index.is_unique else None
    return observe_rows(
        name, network, expressions, rows._replace(weights=counts), shown, budget, labels
    )


def _read_expressions(model: Model, tables: Any) -> dict[int, Any]:
    """By the position of the table that each replaces, and with that table's axes."""
    from pgmkit.adapters.pymc_rows import as_expression, is_expression, shapes_of

    if not isinstance(tables, Mapping):
        raise InvalidModelError(f"tables must be a dict, not this {type(tables).__name__}.")
    places, scopes, expressions = [], [], []
    for key, table in tables.items():
        at, scope = _find_table(model, key)
        if at in places:
            raise InvalidModelError(f"tables gives the potential on {key!r} more than once.")
        labels = model.labels(scope)
        if not (is_expression(table) or isinstance(table, list | tuple)):
            states = [model.state_index[node] for node in scope]
            table = read_table(table, labels, directed=model.directed).aligned(states)
        places.append(at)
        scopes.append(scope)
        expressions.append(as_expression(table, table_name(labels, model.directed)))
    result = {}
    for at, scope, expression, shape in zip(
        places, scopes, expressions, shapes_of(expressions), strict=True
    ):
        labels, wanted = model.labels(scope), tuple(model.cards[node] for node in scope)
        if shape != wanted:
            raise InvalidModelError(
                f"{table_name(labels, model.directed)} has shape {shape}, but the states of "
                f"{listing(labels)} call for {wanted}."
            )
        own = model.scopes[at]
        result[at] = (
            expression if scope == own else expression.transpose([scope.index(n) for n in own])
        )
    return result


def _find_table(model: Model, key: Any) -> tuple[int, Scope]:
    """The table's position, and the order in which the key has its axes."""
    if model.directed:
        node = find_node(model.index, key)
        return node, model.scopes[node]
    if isinstance(key, frozenset) and len(key) > 1 and key not in model.index:
        raise InvalidModelError(f"Give the scope {key!r} as a tuple, in the order of its axes.")
    scope = tuple(find_nodes(model.index, key))
    found = model.tables_on.get(frozenset(scope), []) if len(set(scope)) == len(scope) else []
    if len(found) != 1:
        known = [tuple(model.labels(own)) for own in model.scopes]
        raise InvalidModelError(
            f"The model has {len(found) or 'no'} potentials on {key!r}, and a key must name "
            f"exactly one. Its scopes are {listing(known)}."
        )
    return found[0], scope
