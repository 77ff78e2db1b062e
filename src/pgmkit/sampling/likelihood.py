"""A network inside the user's own PyMC model: reading what ``network_likelihood`` is given."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from pgmkit.adapters.frames import Columns, Frame, row_name
from pgmkit.adapters.from_pgmpy import is_a, read_model
from pgmkit.adapters.labelled import Axis, read_table
from pgmkit.core.arrays import EMPTY
from pgmkit.core.dimensions import as_coordinates, row_dimensions
from pgmkit.core.labels import Label, find_node, find_nodes, listing
from pgmkit.core.memory import read_budget
from pgmkit.core.model import Model, make_model, table_name
from pgmkit.core.states import StateIndex
from pgmkit.errors import InvalidDataError, InvalidModelError, warn
from pgmkit.fitting.data import Reading, read_data
from pgmkit.fitting.in_time import for_both_copies, in_both_slices
from pgmkit.fitting.structure import (
    States,
    Structure,
    declared_states,
    read_structure,
    with_latents,
)
from pgmkit.sequences.long_frames import is_on_sequences, read_timeline
from pgmkit.sequences.two_slices import one_step


def network_likelihood(
    name: str,
    model: Any,
    tables: Mapping[Any, Any],
    *,
    observed: Any,
    weights: Any = None,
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
        Each column is a node, or the weights. A node with no column is hidden.
    weights : column name or array, optional
        Each row's log probability is multiplied by its weight.
    states : dict, optional
        From a node to its states, or their number. A bare graph needs it for each hidden node, and
        otherwise takes the states from the column.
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

    frame, budget, timeline = Frame(observed), read_budget(max_memory), None
    log_likelihoods = {} if log_likelihoods is None else log_likelihoods
    if not all(isinstance(d, Mapping) for d in (tables, log_likelihoods, states or {})):
        raise InvalidModelError("tables, states and log_likelihoods must be dicts, by node.")
    structure = read_structure(read_model(model) if is_a(model, "DiscreteFactor") else model)
    column_of: dict[Any, Label] = {node: node for node in structure.nodes}
    if is_on_sequences(sequence, time):
        structure, tables = _in_both_slices(structure, tables)
        states = for_both_copies(states or {}, structure.nodes)
        column_of = {node: node[0] for node in list[Any](structure.nodes)}
        timeline = read_timeline(frame, sequence, time, budget.memory)
    structure, factors = _find_factors(structure, list(tables))
    counts = frame.weights(weights)
    for other in (weights, sequence, time):
        if frame.has(other) and other not in column_of.values():
            frame.drop(other)
    if not (len(frame) and (frame.names or log_likelihoods)):
        raise InvalidDataError("observed must have at least one row, and a column for some node.")

    columns = {node: column for node, column in column_of.items() if frame.has(column)}
    known = _read_states(structure, states or {}, columns, observed, budget.memory)
    network = _with_placeholders(structure, known)
    row_model = one_step(network) if timeline else network
    rows = Columns(row_model, frame).rows()._replace(weights=counts)
    given = row_model.labels(find_nodes(row_model.index, given))
    for column in given:
        if (is_empty := rows.codes[:, row_model.index[column]] == EMPTY).any():
            raise InvalidDataError(
                f"{column!r} is given, but row {row_name(frame.index, int(is_empty.argmax()))} "
                "has no value of it. Drop such rows, or give the node a table."
            )
    conditions = tuple(at for at, node in enumerate(network.nodes) if column_of[node] in given)
    _check_coverage(structure, factors, network.labels(conditions))

    row_axis, width = (
        StateIndex(row_dimensions(name)[0], frame.index.tolist()),
        len(row_model.nodes),
    )
    supplied = {}
    for factor, table in zip(factors, tables.values(), strict=True):
        if not (network.directed and factor in conditions):
            # A node of the table's own slice goes by its bare name.
            scope, own_slice = network.scopes[factor], network.scopes[factor][-1] // width
            axes = [
                row_model.state_index[v % width]
                if v // width == own_slice
                else network.state_index[v]
                for v in scope
            ]
            title = table_name(structure.scopes[factor], network.directed)
            supplied[factor] = _read_expression(table, title, axes, row_axis, network.directed)
            _warn_of_sorted_parents(structure, factor, supplied[factor])
    measured: list[int] = []
    for key, logs in log_likelihoods.items():
        axes = [row_axis, row_model.state_index[node := find_node(row_model.index, key)]]
        logs = _read_expression(logs, f"log_likelihoods[{key!r}]", axes)
        for copy in range(node, len(network.nodes), width):
            supplied[len(network.scopes) + len(measured)] = logs
            measured.append(copy)
    _check_shapes(list(supplied.values()))
    if timeline and timeline.lengths.sum() > len(frame):
        by_row = [at for at in factors if at in supplied and supplied[at].axes[0] is row_axis]
        _check_skipped_steps(network, [*by_row, *conditions])

    expressions = {factor: table.expression for factor, table in supplied.items()}
    shown = tuple(row_model.index[column] for column in frame.names or log_likelihoods)
    labels = as_coordinates(row_axis.states) if frame.index.is_unique else None
    return observe_rows(
        name, network, expressions, rows, shown, budget, labels, conditions, measured, timeline
    )


def _in_both_slices(structure: Structure, tables: Mapping[Any, Any]) -> tuple[Structure, dict]:
    """Where a node has one table for all steps, a copy that lacks it takes the other's."""
    both, ties = in_both_slices(structure)
    nodes = list[Any](both.nodes)
    by_node = {(key, 1) if (key, 1) in nodes else key: table for key, table in tables.items()}
    for source, copy in [*enumerate(ties), *zip(ties, range(len(ties)), strict=True)]:
        if nodes[source] in by_node:
            by_node.setdefault(nodes[copy], by_node[nodes[source]])
        if source in both.tables and copy not in both.tables:
            scope, *rest = both.tables[source]
            both.tables[copy] = ([(member[0], nodes[copy][1]) for member in scope], *rest)
    return both._replace(listed_parents=structure.listed_parents), by_node


def _check_skipped_steps(model: Model, by_row: list[int]) -> None:
    """A skipped step has no row. Of the nodes that need one, only a leaf can be summed out."""
    width = len(model.nodes) // 2
    parents = {parent % width for above in model.parents for parent in above}
    if needy := [node for node in by_row if node % width in parents]:
        raise InvalidDataError(
            f"Some times are skipped, but {listing(model.labels(needy))} is given or has a table "
            "for each row. Add a row for each skipped time, with its covariates."
        )


def _find_factors(structure: Structure, keys: list[Any]) -> tuple[Structure, list[int]]:
    """The factor that each key names. A potential takes its key's order of axes.

    A bare undirected graph gets a potential for each key.
    """
    index = {node: at for at, node in enumerate(structure.nodes)}
    if structure.directed:
        return structure, [find_node(index, key) for key in keys]
    cliques = list(map(set, structure.scopes))
    scopes, factors = list(structure.scopes) if structure.tables else [], []
    for key in keys:
        if isinstance(key, frozenset) and len(key) > 1 and key not in index:
            raise InvalidModelError(f"Give the scope {key!r} as a tuple, in the order of its axes.")
        scope = tuple(structure.nodes[at] for at in find_nodes(index, key))
        if not structure.tables:
            if not any(clique.issuperset(scope) for clique in cliques):
                raise InvalidModelError(f"The graph does not join all of {listing(scope)}.")
            scopes.append(scope)
        found = [at for at, other in enumerate(scopes) if set(other) == set(scope)]
        if len(found) != 1:
            raise InvalidModelError(
                f"The model has {len(found) or 'no'} potentials on {key!r}, and a key must name "
                f"exactly one. Its scopes are {listing(scopes)}."
            )
        if found[0] in factors:
            raise InvalidModelError(f"tables gives the potential on {key!r} more than once.")
        scopes[found[0]] = scope
        factors += found
    return structure._replace(scopes=scopes), factors


def _read_states(
    structure: Structure,
    states: Mapping[Any, Any],
    columns: Mapping[Label, Label],
    observed: Any,
    max_memory: float,
) -> States:
    """Those that are declared, or else the model's, or else those that a node's column holds."""
    states = {node: range(n) if isinstance(n, Integral) else n for node, n in states.items()}
    known = declared_states(structure, {}, states, None)[0]
    if unread := {node: column for node, column in columns.items() if node not in known}:
        ones = np.ones(len(Frame(observed)))  # a row of any weight may hold a state
        reading = Reading(list(dict.fromkeys(unread.values())), {}, None, max_memory, weights=ones)
        held = read_data(observed, reading).states
        known |= {node: held[column] for node, column in unread.items()}
    known = with_latents(known, structure.latents)
    if unknown := [node for node in structure.nodes if node not in known]:
        raise InvalidModelError(
            f"observed has no column for {listing(unknown)}, so the states are unknown. Pass "
            f"states={{{unknown[0]!r}: 2}}, with their number or their names."
        )
    return {node: known[node] for node in structure.nodes}


def _with_placeholders(structure: Structure, states: States) -> Model:
    """The model's own tables, and uniform ones where it has none."""
    factors = []
    for at, scope in enumerate(structure.scopes):
        table = np.full([len(states[node]) for node in scope], 1 / len(states[scope[-1]]))
        if at in structure.tables:
            nodes, labels, table = structure.tables[at]
            for axis, node in enumerate(nodes):
                table = StateIndex(node, states[node]).align(table, axis, labels[axis])
            table = table.transpose([nodes.index(node) for node in scope])
        factors.append((scope, table))
    return make_model(states, factors, directed=structure.directed)


def _check_coverage(structure: Structure, factors: list[int], given: list[Label]) -> None:
    start = -1 if structure.directed else 0  # a CPD is only its last node's
    covered = {n for at in (*factors, *structure.tables) for n in structure.scopes[at][start:]}
    if bare := [node for node in structure.nodes if node not in covered and node not in given]:
        raise InvalidModelError(
            f"There is no table for {listing(bare)}. Add it to tables, or name the node in given."
        )
    above = [n for scope in structure.scopes if scope[-1] in given for n in scope if n not in given]
    if above and structure.directed:
        warn(
            f"Given nodes depend on {listing(above)}, so the likelihood is a partial one, and not "
            "conditional on them. Give their parents too to make it so."
        )


class _Supplied(NamedTuple):
    title: str
    expression: Any
    axes: list[StateIndex]
    axis_names: set[Any]  # those that it came with


def _read_expression(
    table: Any,
    title: str,
    axes: list[StateIndex],
    rows: StateIndex | None = None,
    directed: bool = True,
) -> _Supplied:
    """An expression with these axes, and with the ``rows`` in front if it has one axis more."""
    from pgmkit.adapters.pymc_rows import as_expression, is_expression, labelled_positions

    entries = None
    if is_a(table, "XTensorVariable"):  # its labels are read as those of any other table
        entries, table = labelled_positions(table)
    elif is_expression(table) or isinstance(table, list | tuple):
        table = as_expression(table, title)
    is_a_series = is_a(table, "DataFrame") and table.shape[1] == 1
    if rows and getattr(table, "ndim", 0) > len(axes) and not is_a_series:
        axes, rows = [rows, *axes], None
    if is_expression(table):
        return _Supplied(title, table, axes, set())
    labels = [axis.node for axis in axes]
    others = [dim for dim in getattr(table, "dims", ()) if dim not in labels]
    if len(others) == 1 and not rows and labels[0] not in table.dims:
        table = table.rename({others[0]: labels[0]})  # the rows, under a name of the user's
    labelled = read_table(table, labels, directed=directed)
    if entries is None:
        expression = as_expression(labelled.aligned(axes), title)
    else:
        named = [Axis() if axis.is_default else axis for axis in labelled.axes]
        expression = entries[labelled._replace(axes=named).aligned(axes).astype(int)]
    return _Supplied(title, expression, axes, {axis.name for axis in labelled.axes})


def _warn_of_sorted_parents(structure: Structure, factor: int, table: _Supplied) -> None:
    *parents, node = structure.scopes[factor]
    listed = list(structure.listed_parents.get(node) or parents)
    if listed != parents and not table.axis_names.issuperset(parents):
        warn(
            f"{table.title} was taken to have its parents sorted, as {listing(parents)}, and not "
            "in the order of the edges. List the edges in that order to be sure."
        )


def _check_shapes(tables: list[_Supplied]) -> None:
    from pgmkit.adapters.pymc_rows import shapes_of

    for table, shape in zip(tables, shapes_of([t.expression for t in tables]), strict=True):
        if shape != (wanted := tuple(len(axis.states) for axis in table.axes)):
            raise InvalidModelError(
                f"{table.title} has shape {shape}, but its axes are "
                f"{listing([axis.node for axis in table.axes])}, which call for {wanted}."
            )
