"""Assignments from a plan that was made to be ``decoded``: exact draws, and the best in order."""

import heapq
import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.circuit import Bound, call
from pgmkit.circuit.kernels.decoding import Path, draw_step, follow_best
from pgmkit.circuit.kernels.program import DENSE, MAXIMISED, NOWHERE, RowCodes


class Assignment(NamedTuple):
    log_mass: float
    codes: RowCodes  # by variable


def draw(bound: Bound, codes: RowCodes, rng: np.random.Generator) -> bool:
    """Fill in the plan's variables in each row of ``codes``, given the first row's sliced ones.

    False if there is no mass to draw from.
    """
    answer, work = bound.propagate(codes[:1])
    if answer.log_mass == -math.inf:
        return False
    program = bound.circuit.program
    tables = program.tables
    codes[:, program.axes[program.layout.cards[program.axes] == 1]] = 0
    eliminates = (tables["kind"] == DENSE) & (tables["terms"] > tables["size"])
    for step in np.flatnonzero(eliminates)[::-1].tolist():
        size, terms = int(tables["size"][step]), int(tables["terms"][step])
        operations = 20 * len(codes) + size + 5 * min(terms, len(codes) * (terms // size))
        call(draw_step, (work, program, step, codes, rng.random(len(codes))), operations)
    return True


def best_first(bound: Bound, row: RowCodes) -> Iterator[Assignment]:
    """Every possible assignment of the maximised variables, from the best down.

    Each one differs from an earlier one first at a single step, where it takes the runner-up and
    is then completed in the best way (Lawler, 1972; Nilsson, 1998). The upward pass already holds
    what that costs, so it is run only once.
    """
    answer, work = bound.propagate(row)
    program = bound.circuit.program
    tables, arrival = program.tables, count()
    maximised = tables[tables["kind"] == MAXIMISED]
    operations = 200 * len(maximised) + 5 * int((maximised["terms"] // maximised["size"]).sum())
    top = len(tables) - 1
    # Each waiting branch has its negated log mass, the path that it leaves and where it does so.
    waiting: list[tuple[float, int, Path | None, int]] = [
        (-answer.log_mass, next(arrival), None, top)
    ]
    while waiting and waiting[0][0] < math.inf:
        cost, _, parent, step = heapq.heappop(waiting)
        choices = np.full(len(tables), NOWHERE)
        if parent is not None:
            choices[step:] = parent.choices[step:]
            choices[step] = parent.runners_up[step]
        path = Path(row.copy(), choices, np.empty_like(choices), np.full(len(tables), math.inf))
        call(follow_best, (work, program, path), operations)
        yield Assignment(-cost, path.codes[0])
        path.regrets[step + 1 :] = math.inf
        if parent is not None:
            heapq.heappush(
                waiting, _next_branch(parent, cost - parent.regrets[step], step, arrival)
            )
        heapq.heappush(waiting, _next_branch(path, cost, None, arrival))


def _next_branch(
    path: Path, cost: float, taken: int | None, arrival: Iterator[int]
) -> tuple[float, int, Path, int]:
    """The cheapest way left to leave a path."""
    if taken is not None:
        path.regrets[taken] = math.inf
    step = int(path.regrets.argmin())
    return cost + path.regrets[step], next(arrival), path, step
