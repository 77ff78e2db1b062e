"""Collect a model while its file is being read, and make the checks that all formats share.

A reader declares variables and adds tables, each with its line in the file, so that any fault can
name one. Two faults that real writers leave in tables are mended, with a warning: entries just
below zero, and rows of zeros. The model is built only when the whole file has passed.
"""

import graphlib
import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.labels import listing, suggestion, unknown_state
from pgmkit.core.model import ROW_TOLERANCE, Model, checked_states, make_model, table_name
from pgmkit.errors import FormatError, InvalidModelError
from pgmkit.formats.names import find_notices, restore
from pgmkit.formats.properties import DOWNWARDS, with_properties
from pgmkit.formats.source import Source

Shape = tuple[int, ...]

_MOST_AXES = 64  # NumPy's limit
# pgmpy keeps a list and two dicts of state names for each axis of each table.
_BYTES_PER_STATE = 64
# A writer that takes a row's last entry as 1 less the others, in single precision or from
# rounded numbers, can fall this far below zero.
_MOST_RESIDUE = 1e-5


class Table(NamedTuple):
    scope: Sequence[Any]
    values: Floats
    line: int


class Draft:
    """Declare every variable; for each table call ``reserve`` and then ``add``; then ``finish``."""

    def __init__(self, source: Source, comments: str = "", *, directed: bool = True) -> None:
        self.source = source
        self.notices = find_notices(comments)
        self.directed = directed
        self.states: dict[Any, dict[Any, int]] = {}  # by node, the number of each state
        self.tables: list[Table] = []
        # Each is a node, or None for anything else, then a key and its text.
        self.properties: list[tuple[Any, str, str]] = []
        self._declared_at: dict[Any, int] = {}
        self._with_residue: list[Any] = []

    def declare(self, node: Any, states: Sequence[Any], line: int) -> None:
        if node in self.states:
            raise self.source.error(line, f"The variable {node!r} is declared twice.")
        if isinstance(node, str):
            for name in (node, *states):
                self.source.check_name(name, line)
        try:
            self.states[node] = dict(zip(checked_states(node, states), count()))
        except InvalidModelError as error:
            raise self.source.error(line, str(error)) from None
        self._declared_at[node] = line

    def code(self, node: str, state: str, line: int) -> int:
        if state not in self.states[node]:
            raise self.source.error(line, str(unknown_state(state, node, self.states[node])))
        return self.states[node][state]

    def unsupported(self, node: str, kind: str, line: int) -> FormatError:
        return self.source.error(
            line,
            f"{node!r} is a node of the kind {kind!r}, which a discrete network cannot hold. "
            "Expected a discrete chance node.",
        )

    def reserve(self, scope: Sequence[Any], line: int) -> Shape:
        """The shape of a table, once it is known to fit."""
        for node in scope:
            if node not in self.states:
                raise self.source.error(
                    line, f"The variable {node!r} is not declared.{suggestion(node, self.states)}"
                )
        if len(scope) > _MOST_AXES:
            raise self.source.error(
                line, f"Expected at most {_MOST_AXES} variables in a table, not {len(scope)}."
            )
        shape = tuple([len(self.states[node]) for node in scope])
        self.source.reserve(
            8 * math.prod(shape) + _BYTES_PER_STATE * sum(shape), line, "this table"
        )
        return shape

    def add(self, scope: Sequence[Any], values: Floats, line: int) -> None:
        """The last variable of the scope changes fastest in ``values``."""
        shape = [len(self.states[node]) for node in scope]
        if values.size != math.prod(shape):
            raise self.source.error(
                line,
                f"{table_name(scope, self.directed and bool(scope))} should have "
                f"{math.prod(shape)} entries, but has {values.size}.",
            )
        table = values.reshape(shape)
        if self.directed and scope:
            self.clear_residue(scope[-1], table)
        self.tables.append(Table(scope, table, line))

    def clear_residue(self, node: Any, rows: Floats) -> None:
        """Set to zero the entries that only rounding made negative."""
        if rows.min() < 0:
            residue = (rows < 0) & (rows >= -_MOST_RESIDUE * rows.max(axis=-1, keepdims=True))
            if residue.any():
                rows[residue] = 0
                self._with_residue.append(node)

    def warn_of(self, nodes: Sequence[Any], message: str) -> None:
        """One warning for all of these nodes, which take the place of ``{}``."""
        if nodes:
            self.source.warnings.append(message.format(listing([*map(self._node, nodes)])))

    def finish(self, y_direction: int = DOWNWARDS) -> Model:
        if not self.states:
            raise self.source.error(1, "Expected a model, but the file has no variables.")
        if self.directed:
            self._check_one_table_each()
            self._fill_empty_rows()
        self.warn_of(
            self._with_residue,
            "Some entries for {} are below zero by no more than rounding. They were read as 0.",
        )
        states = {
            self._node(node): [restore(state, self.notices) for state in written]
            for node, written in self.states.items()
        }
        line: int | None = min(self._declared_at.values())

        def factors() -> Iterator[tuple[Sequence[Any], Floats]]:
            # make_model checks each table as it draws it, so a fault lies in the last one drawn.
            nonlocal line
            for table in self.tables:
                line = table.line
                yield [*map(self._node, table.scope)], table.values
            line = None

        try:
            with np.errstate(over="ignore"):
                model = make_model(states, factors(), directed=self.directed, rescale=False)
        except InvalidModelError as error:
            at = self._end_of_cycle() if line is None else line
            raise self.source.error(at, str(error)) from None
        return with_properties(model, self, y_direction)

    def _node(self, written: Any) -> Any:
        return restore(written, self.notices, is_node=True)

    def _fill_empty_rows(self) -> None:
        """Learning leaves a row of zeros where the data never had those states of the parents."""
        nodes = []
        for scope, table, _ in self.tables:
            filled = table.any(axis=-1)
            if not filled.all():
                table[~filled] = 1 / table.shape[-1]
                nodes.append(scope[-1])
        self.warn_of(nodes, "Some rows of {} hold only zeros. They were read as uniform.")

    def _check_one_table_each(self) -> None:
        waiting = dict(self._declared_at)
        for scope, _, line in self.tables:
            if waiting.pop(scope[-1], None) is None:
                raise self.source.error(line, f"{scope[-1]!r} has more than one table.")
        for node, line in waiting.items():
            raise self.source.error(line, f"Expected a table for {node!r}, but there is none.")

    def _end_of_cycle(self) -> int:
        """The line of the table that closes a cycle."""
        parents = {table.scope[-1]: table.scope[:-1] for table in self.tables}
        members = set(parents)
        try:
            graphlib.TopologicalSorter(parents).prepare()
        except graphlib.CycleError as cycle:
            members = set(cycle.args[1])
        return max(table.line for table in self.tables if table.scope[-1] in members)


def child_fastest(values: Floats, width: int) -> Floats:
    """Rows of that width, from entries in which the child changes slowest."""
    return values if values.size % width else values.reshape(width, -1).T


def rows_sum_to_one(table: Floats) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        return table.ndim > 0 and bool(np.abs(table.sum(axis=-1) - 1).max() <= ROW_TOLERANCE)


def rows_as_text(table: Floats, separator: str = " ") -> list[str]:
    """One string for each run of the last axis, in the shortest digits that keep every bit."""
    rows = table.reshape(-1, table.shape[-1] if table.ndim else 1).tolist()
    return [separator.join(map(repr, row)) for row in rows]
