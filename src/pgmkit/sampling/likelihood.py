"""A network inside the user's own PyMC model: reading what ``network_likelihood`` is given."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pgmkit.adapters.frames import Frame
from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.adapters.labelled import Axis, read_table
from pgmkit.core.dimensions import row_dimensions
from pgmkit.core.labels import Label, find_node, listing
from pgmkit.core.memory import read_budget
from pgmkit.core.model import table_name
from pgmkit.core.states import StateIndex
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.fitting.inputs import read_inputs
from pgmkit.problem.keywords import check_order_of_parents
from pgmkit.problem.reading import check_columns, check_given, read_data
from pgmkit.problem.specification import Specification


def network_likelihood(
    name: str,
    model: Any,
    tables: Mapping[Any, Any],
    *,
    observed: Any,
    weights: Any = None,
    hidden: Any = None,
    states: Mapping[Any, Any] | None = None,
    given: Any = (),
    log_likelihoods: Mapping[Any, Any] | None = None,
    sequence: Label = None,
    time: Label = None,
    max_memory: float | None = None,
) -> Any:
    """Add a network's rows to the open PyMC model, with all that they leave unobserved summed out.

    Parameters
    ----------
    name : str
        Of the observed variable. Its dimensions are ``{name}_row`` and ``{name}_node``, and its
        values are the states' positions, with −1 for an empty cell.
    model : Bayesian or Markov network, or a bare graph
        It gives the structure, and any states and tables that it has. In a bare DAG each node's
        parents are taken in sorted order.
    tables : dict
        From a node to its CPD, with axes for the parents in the order of the model's CPD and then
        the node; or from a Markov network's scope to its potential, with axes in the key's order.
        Each is any PyTensor expression, and one may serve for several. One more axis in front
        makes it a table for each row. The axes of a ``pymc.dims`` variable are matched by name.
    observed : DataFrame
        A node with no column is hidden. If some column is no node, it must be named as such.
    weights : column name or array, optional
        Each row's log probability is multiplied by its weight.
    hidden, states : dict, optional
        From a node to its states, or their number. A bare graph needs one of them for each hidden
        node, and otherwise takes the states from the column.
    given : node or collection of nodes, optional
        Filled columns to condition on. Their own tables do not count, and need not be there.
    log_likelihoods : dict, optional
        From a node to an expression (row, state): the log density of whatever else the row saw, if
        the node is in that state. −inf rules a state out, and NaN the whole row.
    sequence, time : column names, optional
        With ``time`` the model has two slices, and the frame a row for each step of each
        ``sequence``. Keywords take the bare names. In ``tables`` that means the later steps' table,
        and (name, 0) the first step's, if the node has a parent in the previous slice.
    max_memory : float, optional
        In bytes.

    Returns
    -------
    TensorVariable
        The observed variable. Its log probability has a value for each row or sequence, which is
        −inf wherever a table is not a distribution, or a potential is negative.

    Raises
    ------
    InvalidModelError, UnknownVariableError
        If a table has the wrong shape, or is missing, or a key is not a node or a scope.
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

    frame, budget = Frame(observed), read_budget(max_memory)
    log_likelihoods = {} if log_likelihoods is None else log_likelihoods
    if not all(isinstance(d, Mapping) for d in (tables, log_likelihoods)):
        raise InvalidModelError("tables and log_likelihoods must be dicts, by node.")
    network, _ = read_inputs(
        model,
        hidden=hidden,
        states=states,
        weights=weights,
        given=given,
        sequence=sequence,
        time=time,
    )
    network, by_factor = (_find_cpds if network.directed else _find_potentials)(network, tables)
    measured = network.find_names(list(log_likelihoods))
    check_columns(network, frame, measured)
    shown = [column for column in frame.names if column in network.names] or measured
    if not (len(frame) and shown):
        raise InvalidDataError("observed must have at least one row, and a column for some node.")
    absent = [n for n in network.names if not frame.has(n) and n not in network.latents]
    if unknown := [name for name in absent if name not in network.states]:
        raise InvalidModelError(
            f"observed has no column for {listing(unknown)}, so the states are unknown. Pass "
            f"states={{{unknown[0]!r}: 2}}, with their number or their names."
        )
    # The expressions say what is tied, and a row of any weight may hold a state.
    network = replace(
        network, ties=None, fixed=tuple(network.supplied), latents=(*network.latents, *absent)
    )
    network, dataset = read_data(network, observed, np.ones(len(frame)), budget.memory)
    part = dataset.whole
    part = part._replace(
        cases=part.cases._replace(weights=part.origin.by_case(frame.weights(weights)))
    )
    check_given(network, part, in_every_case=True)
    _check_coverage(network, by_factor)

    row_axis, width = StateIndex(row_dimensions(name)[0], frame.index.tolist()), len(network.names)
    expressions = {}
    for factor in by_factor.keys() & (network.counted_factors if network.directed else by_factor):
        scope = network.scopes[factor]
        # A node of the table's own slice goes by its bare name.
        labels = [
            network.name_of(v) if v // width == scope[-1] // width else network.nodes[v]
            for v in scope
        ]
        axes = [
            StateIndex(label, network.node_states[v])
            for label, v in zip(labels, scope, strict=True)
        ]
        title = table_name(network.labels(scope), network.directed)
        expressions[factor], axis_names = _read_expression(
            by_factor[factor], title, axes, row_axis, network.directed
        )
        if not axis_names.issuperset(labels[:-1]):
            check_order_of_parents(network, factor, title)
    densities = []
    for column, (key, table) in zip(measured, log_likelihoods.items(), strict=True):
        axes = [row_axis, StateIndex(column, network.states[column])]
        logs, _ = _read_expression(table, f"log_likelihoods[{key!r}]", axes)
        densities += [(variable, logs) for variable in network.copies[column]]
    if len(part.cases.codes) > len(frame):
        _check_skipped_steps(network, expressions)

    arrays = [network.supplied_table(factor) for factor in range(len(network.scopes))]
    arrays = [np.nan_to_num(array, nan=1 / array.shape[-1]) for array in arrays]
    return observe_rows(name, network, arrays, expressions, part, shown, budget, densities)


def _find_cpds(model: Specification, tables: Mapping[Any, Any]) -> tuple[Specification, dict]:
    """By factor. A bare name is the later steps' table, and either copy serves one tied to it."""
    by_factor = {find_node(model.copies, key)[-1]: table for key, table in tables.items()}
    for later, first in enumerate(model.ties or ()):
        for copy, other in (later, first), (first, later):
            if other in by_factor:
                by_factor.setdefault(copy, by_factor[other])
    return model, by_factor


def _find_potentials(model: Specification, tables: Mapping[Any, Any]) -> tuple[Specification, dict]:
    """Each takes its key's order of axes. A bare graph gets a potential for each key."""
    cliques = list(map(set, model.scopes))
    scopes, by_factor = list(model.scopes) if model.supplied else [], {}
    for key, table in tables.items():
        if isinstance(key, frozenset) and len(key) > 1 and key not in model.copies:
            raise InvalidModelError(f"Give the scope {key!r} as a tuple, in the order of its axes.")
        scope = tuple(model.find(key))
        if not model.supplied:
            if not any(clique.issuperset(scope) for clique in cliques):
                raise InvalidModelError(
                    f"The graph does not join all of {listing(model.labels(scope))}."
                )
            scopes.append(scope)
        found = [at for at, other in enumerate(scopes) if set(other) == set(scope)]
        if len(found) != 1:
            raise InvalidModelError(
                f"The model has {len(found) or 'no'} potentials on {key!r}, and a key must name "
                f"exactly one. Its scopes are {listing(list(map(model.labels, scopes)))}."
            )
        if found[0] in by_factor:
            raise InvalidModelError(f"tables gives the potential on {key!r} more than once.")
        scopes[found[0]], by_factor[found[0]] = scope, table
    return replace(model, scopes=tuple(scopes)), by_factor


def _check_coverage(model: Specification, by_factor: Mapping[int, Any]) -> None:
    start = -1 if model.directed else 0  # a CPD is only its last node's
    covered = {v for at in (*by_factor, *model.supplied) for v in model.scopes[at][start:]}
    if bare := sorted(set(range(len(model.nodes))) - covered - model.given_variables):
        raise InvalidModelError(
            f"There is no table for {listing(model.labels(bare))}. Add it to tables, or name the "
            "node in given."
        )


def _check_skipped_steps(model: Specification, expressions: Mapping[int, Any]) -> None:
    """A skipped step has no row. Of the nodes that need one, only a leaf can be summed out."""
    parents = {model.name_of(parent) for scope in model.scopes for parent in scope[:-1]}
    by_row = (node for node, table in expressions.items() if table.ndim > len(model.scopes[node]))
    if needy := [node for node in by_row if model.name_of(node) in parents]:
        raise InvalidDataError(
            f"Some times are skipped, but {listing(model.labels(needy))} has a table for each row. "
            "Add a row for each skipped time, with its covariates."
        )


def _read_expression(
    table: Any,
    title: str,
    axes: list[StateIndex],
    rows: StateIndex | None = None,
    directed: bool = True,
) -> tuple[Any, set[Any]]:
    """An expression with these axes, and with the ``rows`` in front if it has one axis more.

    With it come the names that its axes had.
    """
    from pgmkit.adapters.pymc_rows import as_expression, is_expression, labelled_positions, shape_of

    entries = None
    if is_a(table, "XTensorVariable"):  # its labels are read as those of any other table
        entries, table = labelled_positions(table)
    elif is_expression(table) or isinstance(table, list | tuple):
        table = as_expression(table, title)
    is_a_series = is_a(table, "DataFrame") and table.shape[1] == 1
    if rows and getattr(table, "ndim", 0) > len(axes) and not is_a_series:
        axes, rows = [rows, *axes], None
    labels, axis_names = [axis.node for axis in axes], set()
    if not is_expression(table):
        others = [dim for dim in getattr(table, "dims", ()) if dim not in labels]
        if len(others) == 1 and not rows and labels[0] not in table.dims:
            table = table.rename({others[0]: labels[0]})  # the rows, under a name of the user's
        labelled = read_table(table, labels, directed=directed)
        axis_names = {axis.name for axis in labelled.axes}
        if entries is None:
            table = as_expression(labelled.aligned(axes), title)
        else:
            named = [Axis() if axis.is_default else axis for axis in labelled.axes]
            table = entries[labelled._replace(axes=named).aligned(axes).astype(int)]
    if (shape := shape_of(table)) != (wanted := tuple(len(axis.states) for axis in axes)):
        raise InvalidModelError(
            f"{title} has shape {shape}, but its axes are {listing(labels)}, which call for "
            f"{wanted}."
        )
    return table, axis_names
