"""Test an independence statement on a distribution's numbers.

X and Y are independent given Z if P(x, y, z) = P(x | z) P(y, z) in every cell. The two sides are
compared in logarithms, to a relative tolerance, so a rare event counts as much as a common one.

The model's graph is asked first, since what it separates is independent whatever the tables hold.
It also strips from a statement the variables that cannot matter. Only what is left is tested, on
the marginal of its own variables. Where that marginal is large, ``shortcuts`` are tried first.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from decimal import MIN_EMIN, Context, Decimal
from functools import cache
from typing import Any

import numpy as np

from pgmkit.adapters.from_pgmpy import read_model
from pgmkit.core.arguments import number_below, whole_number
from pgmkit.core.arrays import Floats, logarithm
from pgmkit.core.cached import cached
from pgmkit.core.labels import find_disjoint_sets
from pgmkit.core.memory import Budget, check_memory, memory_limit
from pgmkit.errors import InvalidDataError, TooLargeError
from pgmkit.imaps.marginals import log_joint, log_sum
from pgmkit.imaps.shortcuts import coupling, possible_assignments
from pgmkit.inference.solver import Solver
from pgmkit.structure.separation import Statement, connected_to, subsets

RTOL = 1e-9
MAX_CELLS = 2_000_000
# What rounding may do to a logarithm, as a fraction of its size.
_ROUNDING = 16 * np.finfo(float).eps
_COPIES_OF_A_MARGINAL = 7  # an allowance for the arrays that _worst_cell holds at once
_FEW_CELLS = 100_000  # a marginal that costs no more than trying to avoid it


def is_independent(
    distribution: Any,
    x: Any,
    y: Any,
    given: Any = (),
    *,
    rtol: float = RTOL,
    max_memory: float | None = None,
) -> bool:
    """Whether P(x, y | given) = P(x | given) P(y | given), for all their joint states.

    Sets are tested jointly. The two sides may differ by ``rtol`` times the larger, so a rare
    event counts as much as a common one. For the numbers behind a no, call
    ``check_imap([(x, y, given)], distribution)``.

    Parameters
    ----------
    distribution : model or DiscreteFactor
        A network with its tables, or a joint table.
    x, y : node or collection of nodes
        The two sides, which must not overlap.
    given : node or collection of nodes, optional
        The conditioning set, apart from both sides.
    rtol : float
        The share of the larger by which two probabilities may differ and count as equal.
    max_memory : float, optional
        In bytes; by default, half of what the process may use.

    Returns
    -------
    bool
        True if the equation holds in every state.

    Raises
    ------
    InvalidModelError
        If the tables are missing or invalid.
    UnknownVariableError
        If a name is not a node.
    InvalidDataError
        If a side is empty, or the sets overlap.
    TooLargeError
        If the marginal would pass ``max_memory``.

    Notes
    -----
    Cost: linear if the model's graph separates them; else one query for their joint marginal.
    Reference: Koller and Friedman (2009), definition 2.4.

    Examples
    --------
    >>> import pgmkit as pk
    >>> xor = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    >>> model = pk.markov_network([(["a", "b", "c"], xor)])
    >>> pk.is_independent(model, "a", "b"), pk.is_independent(model, "a", "b", given="c")
    (True, False)
    """
    if isinstance(given, Mapping):
        raise InvalidDataError(
            "given must list variables, not their states: the test is over all of their states."
        )
    numbers = Distribution(distribution, rtol, max_memory=max_memory)
    return numbers.holds(find_disjoint_sets(numbers.graph.index, x, y, given))


class Distribution:
    """Answers statements whose nodes are numbered as in ``graph``, which its scopes imply."""

    def __init__(
        self, source: Any, rtol: float, max_cells: int = MAX_CELLS, max_memory: float | None = None
    ) -> None:
        self.rtol = number_below(rtol, "rtol", 1)
        self.max_cells = whole_number(max_cells, "max_cells")
        self.model = read_model(source)
        self.graph = self.model.graph()
        self.in_model = [self.model.index[label] for label in self.graph.nodes]
        self.states = tuple(self.model.states[node] for node in self.in_model)
        self.cards = list(map(len, self.states))
        self.limit = memory_limit(max_memory)
        self._solver = Solver(self.model, Budget(self.limit))
        self._lattice: dict[frozenset[int], Floats] = {}

    @cached
    def positive(self) -> bool:
        return all(table.all() for table in self.model.tables)

    def holds(self, statement: Statement) -> bool:
        return self.violation(statement) is None

    def separator(self, a: int, b: int) -> set[int] | None:
        """A smallest set given which the two are independent, if there is one."""
        nodes = range(len(self.graph))
        candidates = subsets(set(nodes) - {a, b}, nodes)
        return next((given for given in candidates if self.holds(({a}, {b}, given))), None)

    def statements(self, sizes: range) -> Iterator[Statement]:
        """Each node against each largest set of which it is independent, given sets of these sizes.

        Unlike separation, independence of each of two sets is not independence of their union.
        """
        everything = frozenset(self.graph.order)

        @cache
        def independent(a: int, b: int, given: frozenset[int]) -> bool:
            return self.holds(({a}, {b}, set(given)))

        @cache
        def largest_sets(node: int, given: frozenset[int]) -> list[frozenset[int]]:
            """By contraction: one variable, and then a largest set given that one too."""
            found = {
                rest | {other}
                for other in everything - given - {node}
                if independent(min(node, other), max(node, other), given)
                for rest in largest_sets(node, given | {other}) or [frozenset()]
            }
            return sorted((one for one in found if not any(map(one.__lt__, found))), key=sorted)

        for node in self.graph.order:
            for given in subsets(everything - {node}, sizes):
                yield from (({node}, set(ys), given) for ys in largest_sets(node, frozenset(given)))

    def violation(self, statement: Statement) -> str | None:
        """Two probabilities that the statement says are equal, and are not; or None."""
        xs, ys, given = self.reduced(statement)
        if not ys:
            return None
        if not self._lattice and self._cells(xs | ys) <= _FEW_CELLS < self._cells(xs | ys | given):
            x, y, z = ([self.in_model[node] for node in side] for side in (xs, ys, given))
            room = min(self.max_cells, self.limit / (8 * _COPIES_OF_A_MARGINAL))
            table = coupling(self.model, x, y, z, room)
            if table is not None and self._worst_cell(table, (0,), (1,)) is None:
                return None
            for assignment in self._assignments:
                context = {node: assignment[self.in_model[node]] for node in given}
                if fault := self._fault((xs, ys, given), context):
                    return fault
        return self._fault((xs, ys, given), {})

    @cached
    def _assignments(self) -> list[dict[int, int]]:
        return possible_assignments(self._solver)

    def _cells(self, nodes: Iterable[int]) -> int:
        return math.prod(self.cards[node] for node in nodes)

    def _worst_cell(
        self, joint: Floats, x_axes: tuple[int, ...], y_axes: tuple[int, ...]
    ) -> tuple[tuple[Any, ...], float, float] | None:
        """Where a table of logs is furthest from independence, if it is anywhere off it.

        With the cell come the logs of P(x | y, rest) and P(x | rest).
        """
        with_y, with_x = log_sum(joint, x_axes), log_sum(joint, y_axes)
        # Where both sides are zero the gap is NaN, which fails the comparison as it should.
        with np.errstate(invalid="ignore"):
            plain = with_x - log_sum(with_x, x_axes)
            larger = plain + with_y
            gap = np.abs(joint - larger)
            np.maximum(joint, larger, out=larger)
            off = gap > _ROUNDING * (1 + np.abs(larger)) - math.log1p(-self.rtol)
        if not off.any():
            return None
        # The largest excess reads best. Rounded, so that the first of equal ones is taken.
        excess = (larger[off] + logarithm(-np.expm1(-gap[off]) - self.rtol)).round(12)
        at = np.unravel_index(np.flatnonzero(off)[excess.argmax()], off.shape)
        informed = joint[at] - np.broadcast_to(with_y, joint.shape)[at]
        return at, float(informed), float(np.broadcast_to(plain, joint.shape)[at])

    def _fault(self, statement: Statement, context: dict[int, int]) -> str | None:
        """``context`` fixes the states of the given nodes, or is empty to try them all."""
        xs, ys, given = statement
        nodes = sorted((xs | ys | given).difference(context))
        x_axes, y_axes = (tuple(map(nodes.index, side)) for side in (xs, ys))
        worst = self._worst_cell(self.log_marginal(nodes, context), x_axes, y_axes)
        if worst is None:
            return None
        at, informed, plain = worst
        states = context | dict(zip(nodes, at, strict=True))
        event, narrow, broad = (
            self.describe({node: states[node] for node in some})
            for some in (sorted(xs), sorted(ys) + sorted(given), sorted(given))
        )
        digits = 4 if abs(informed - plain) > 1e-3 else 12
        return (
            f"P({event} | {narrow}) = {_from_log(informed, digits)}, "
            f"but P({event}{' | ' if given else ''}{broad}) = {_from_log(plain, digits)}"
        )

    def reduced(self, statement: Statement) -> Statement:
        """An equivalent statement without what the structure screens off; maybe with no ys."""
        xs, ys, given = statement
        ys = ys & connected_to(self.graph, xs, ys | given)
        if not ys:
            return xs, ys, given
        xs = xs & connected_to(self.graph, ys, xs | given)
        return xs, ys, given & connected_to(self.graph, xs | ys, given)

    def describe(self, codes: dict[int, Any]) -> str:
        return ", ".join(
            f"{self.graph.nodes[node]}={self.states[node][code]}" for node, code in codes.items()
        )

    def log_marginal(self, nodes: list[int], context: dict[int, int] | None = None) -> Floats:
        """The log of the joint distribution of some nodes, which must be in rising order."""
        if context or not self._lattice:
            work = f"The joint table of {len(nodes)} variables"
            check_memory(8 * self._cells(nodes) * _COPIES_OF_A_MARGINAL, self.limit, work)
            observed = {self.in_model[node]: code for node, code in (context or {}).items()}
            return log_joint(self._solver, tuple(self.in_model[n] for n in nodes), observed)
        if (subset := frozenset(nodes)) not in self._lattice:
            extra = min(set(range(len(self.graph))) - subset)
            wider = sorted([*nodes, extra])
            axis = (wider.index(extra),)
            self._lattice[subset] = log_sum(self.log_marginal(wider), axis).squeeze(axis)
        return self._lattice[subset]

    def prepare_to_enumerate(self, task: str) -> None:
        """Refuse if the marginals of all subsets are too many; else keep each once it is made."""
        cells = math.prod(max(card, 2) + 1 for card in self.cards)
        if cells > self.max_cells:
            raise TooLargeError(
                f"{task} must look at the marginals of every subset of the {len(self.cards):,} "
                f"variables. They have about 10^{math.log10(cells):.1f} cells, but the limit is "
                f"{self.max_cells:,}. Raise max_cells, or compare with the model's graph instead."
            )
        if not self._lattice:
            check_memory(8 * cells, self.limit, task)
            nodes = list(range(len(self.graph)))
            self._lattice[frozenset(nodes)] = self.log_marginal(nodes)


def _from_log(log: float, digits: int) -> str:
    """A probability as text, even one too small for a float."""
    if -math.inf < log < -700:
        context = Context(prec=digits, Emin=MIN_EMIN)
        return f"{Decimal(log).exp(context).normalize(context):g}"
    return f"{math.exp(log):.{digits}g}"
