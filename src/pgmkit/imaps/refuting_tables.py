"""Small distributions in which some premises hold and a claim does not.

They have what no graph can show: variables that depend on each other only all together, or that
determine each other. Every test is made on whole numbers, so a refutation is exact.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from itertools import combinations_with_replacement, product

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.imaps.search import Problem
from pgmkit.imaps.semigraphoid import Masks, members

# A variable's state in each of a few equally likely outcomes, numbered as they first appear.
Column = tuple[int, ...]

EVEN_SHARE = 0.75
_MOST_CELLS = 2**16


def parity_set(problem: Problem) -> set[int] | None:
    """The fewest coins that refute the claim by having an even sum more often than an odd one.

    Any of them but one are independent. So they break just the statements that name them all,
    with some on each side. The distribution is positive.
    """

    def breaks(sets: np.ndarray, statement: Masks) -> np.ndarray:
        x, y, given = statement
        return (sets & x != 0) & (sets & y != 0) & (sets & ~(x | y | given) == 0)

    sets = np.arange(1 << problem.size)
    sets = sets[breaks(sets, problem.claim)]
    for premise in problem.premises:
        sets = sets[~breaks(sets, premise)]
    return members(min(sets.tolist(), key=int.bit_count)) if sets.size else None


def parity_table(size: int, coins: set[int]) -> Floats:
    shape = [2 if node in coins else 1 for node in range(size)]
    odd = sum(np.indices(shape, sparse=True)) % 2
    return np.where(odd, 1 - EVEN_SHARE, EVEN_SHARE) / 2 ** (len(coins) - 1)


def refuting_columns(problem: Problem) -> list[Column] | None:
    """Each variable as a function of one draw from a few outcomes. This has zeros."""
    for choices in _families():
        if columns := _assign(problem, choices):
            return columns
    return None


def table_of(columns: Sequence[Column]) -> Floats:
    table = np.zeros([max(column) + 1 for column in columns])
    np.add.at(table, tuple(columns), 1 / len(columns[0]))
    return table


def _families() -> list[list[Column]]:
    """Any function of 2, 3 or 4 outcomes; then the linear ones of three coins, or two trits."""
    families = [set(map(_numbered, product(range(size), repeat=size))) for size in (2, 3, 4)]
    for states, count in ((2, 3), (3, 2)):
        draws = np.array(list(product(range(states), repeat=count)))
        sums = (draws @ draws.T % states).tolist()
        families.append({_joined(both) for both in combinations_with_replacement(sums, 2)})
    return [sorted(family, key=lambda column: (max(column), column)) for family in families]


def _assign(problem: Problem, choices: list[Column]) -> list[Column] | None:
    """Backtrack over the variables, those of the claim first."""
    x, y, given = problem.claim
    named = x | y | given
    order = [*sorted(members(x | y)), *sorted(members(given))]
    order += [node for node in range(problem.size) if node not in order]
    # A premise is tested on as much of its sides as has been chosen, once all that is given has.
    tests, chosen = [], 0
    for node in order:
        chosen |= 1 << node
        cut = {(a & chosen, b & chosen, c) for a, b, c in problem.premises if not c & ~chosen}
        tests.append(sorted((a, b, c) for a, b, c in cut if a and b and (a | b | c) >> node & 1))
    columns, budget = [choices[0]] * problem.size, problem.budget()
    joined, independent, nodes_in = cache(_joined), cache(_independent), cache(members)

    def holds(statement: Masks) -> bool:
        sides = ({choices[0], *(columns[node] for node in nodes_in(side))} for side in statement)
        return independent(*(joined(frozenset(side)) for side in sides))

    def complete(depth: int, cells: int) -> bool:
        if depth == named.bit_count() and holds(problem.claim):
            return False
        if depth == problem.size:
            return True
        # A side of the claim that is constant is independent of anything.
        varies = any(1 << order[depth] == side for side in (x, y))
        for column in choices[varies:]:
            columns[order[depth]], more_cells = column, cells * (max(column) + 1)
            if not budget.spend() or more_cells > _MOST_CELLS:
                return False
            if all(budget.spend() and holds(test) for test in tests[depth]) and complete(
                depth + 1, more_cells
            ):
                return True
        return False

    return columns if complete(0, 1) else None


def _numbered(states: Sequence[object]) -> Column:
    codes: dict[object, int] = {}
    return tuple(codes.setdefault(state, len(codes)) for state in states)


def _joined(columns: Collection[Sequence[int]]) -> Column:
    return _numbered(list(zip(*columns, strict=True)))


def _independent(x: Column, y: Column, given: Column) -> bool:
    """The cells that occur are enough: if those are right, they leave nothing for the others."""
    with_x, with_y = (Counter(zip(side, given, strict=True)) for side in (x, y))
    return all(
        count * given.count(c) == with_x[a, c] * with_y[b, c]
        for (a, b, c), count in Counter(zip(x, y, given, strict=True)).items()
    )
