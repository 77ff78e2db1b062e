"""Settle an independence whose conditioning set has too many states to list.

Each answer has a cheap proof. Independence holds if the product of the tables that mention both
sides splits into a factor for each side. Dependence holds if it shows under any one possible state
of the conditioning set, so some are drawn and tried. Where neither proof is found, the caller
computes the whole marginal.
"""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from pgmkit.core.arrays import Floats, logarithm
from pgmkit.core.model import Model, spread
from pgmkit.errors import TooLargeError
from pgmkit.inference.draws import draw_codes
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.solver import Solver

# How many states of the conditioning set are tried. It is a choice, which affects only the cost.
_CONTEXTS = 200


def possible_assignments(solver: Solver) -> list[dict[int, int]]:
    """Some assignments of probability above zero, with the rare as likely as the common.

    A dependence seen under any one of them settles the matter. There are none if drawing them
    would pass the memory limit.
    """
    model = solver.model
    tables = [(table > 0).astype(np.float64) for table in model.tables]
    if model.directed:
        tables = [table / table.sum(axis=-1, keepdims=True) for table in tables]
    flat = Solver(replace(model, tables=tuple(tables)), solver.budget)
    try:
        codes = draw_codes(flat, _CONTEXTS, Evidence({}, []), np.random.default_rng(0))
    except TooLargeError:
        return []
    return [{node: int(column[row]) for node, column in codes.items()} for row in range(_CONTEXTS)]


def coupling(
    model: Model,
    xs: Collection[int],
    ys: Collection[int],
    given: Collection[int],
    most_cells: float,
) -> Floats | None:
    """The log of the product of the tables that hold both sides, on the axes (xs, ys, others).

    If it splits into a part for each side, so does the whole distribution, and the sides are
    independent. None if that does not follow, as a table joins a side to a node that is not given,
    or if the product would be large.
    """
    joining = []
    for scope, table in zip(model.scopes, model.tables, strict=True):
        sides = [not set(scope).isdisjoint(side) for side in (xs, ys)]
        if any(sides) and set(scope).difference(xs, ys, given):
            return None
        if all(sides):
            joining.append((scope, table))
    nodes = list(dict.fromkeys([*xs, *ys, *(node for scope, _ in joining for node in scope)]))
    if math.prod(model.cards[node] for node in nodes) > most_cells:
        return None
    logs = np.zeros([model.cards[node] for node in nodes])
    for scope, table in joining:
        logs += spread(logarithm(table), scope, nodes)
    return logs.reshape(*(math.prod(model.cards[node] for node in side) for side in (xs, ys)), -1)
