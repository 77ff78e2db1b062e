"""A join tree for each shape of part. There are thousands, and most are tiny, so it is compiled.

Variables go in the order of the smallest table first, and each one's tables are multiplied from
the smallest up (bucket elimination: Dechter, 1999).
"""

import math
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.kernels.parts import Found, Mentions, Search, explore, new_search
from pgmkit.circuit.kernels.program import (
    DENSE,
    NOWHERE,
    ONE,
    PROBE,
    SLICE,
    Layout,
    Record,
    Records,
    RowCodes,
)
from pgmkit.core.arrays import Bools, Ints
from pgmkit.core.jit import Entry, allocating_kernel, inlined_kernel, kernel

# A part past either of these is a matter for the planner that searches.
_MOST_VARIABLES, _MOST_TERMS = 2_000, 2.0**36
TOO_WIDE = -1


class Forest(NamedTuple):
    """Room for the trees, of which ``used`` counts the trees, tables and axes that are filled."""

    trees: Records
    tables: Records
    axes: Ints
    used: Ints


class Wanted(NamedTuple):
    slots: Ints  # by variable: where its belief goes, or NOWHERE
    differentiated: Bools  # by factor


class _Buckets(NamedTuple):
    turns: Ints  # by variable
    holders: Ints  # by variable: how many tables that are not yet joined have it
    heads: Ints  # by turn: the smallest table whose first variable goes then
    following: Ints  # by table, counted from the tree's first


_TREES, _TABLES, _AXES = range(3)


@Entry
def plan_parts(
    forest: Forest,
    layout: Layout,
    mentions: Mentions,
    codes: RowCodes,
    seeds: Ints,
    examples: Ints,
    wanted: Wanted,
) -> int:
    """Go on until all are planned or the room is short, and give their number, or TOO_WIDE."""
    search, count, used = new_search(layout), len(layout.cards), forest.used
    buckets = _Buckets(
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
        np.full(count, NOWHERE, np.int64),
        np.zeros(2 * len(layout.factors) + 4 * count, np.int64),
    )
    for shape in range(used[_TREES], len(seeds)):
        found = explore(search, layout, mentions, codes, examples[shape], seeds[shape], shape + 1)
        if found.variables > _MOST_VARIABLES:
            return TOO_WIDE
        widest = _order_variables(search, found, layout, codes, examples[shape], buckets.turns)
        if widest == TOO_WIDE:
            return TOO_WIDE
        most = 2 * found.factors + 4 * found.variables
        if used[_TABLES] + most > len(forest.tables) or used[_AXES] + most * widest > len(
            forest.axes
        ):
            break
        tree = forest.trees[shape]
        tree["first"] = used[_TABLES]
        _add_leaves(forest, buckets, search, found, layout, codes, examples[shape], wanted)
        _eliminate(forest, buckets, layout, found.variables)
        tree["end"], used[_TREES] = used[_TABLES], shape + 1
    return used[_TREES]


@allocating_kernel
def _order_variables(
    search: Search, found: Found, layout: Layout, codes: RowCodes, row: int, turns: Ints
) -> int:
    """Give each variable of the part its turn. Returns the most variables in one table."""
    count, variables = found.variables, search.variables
    joined, weights = np.zeros((count, count), np.bool_), np.zeros(count)
    bits, near = np.empty(count), np.empty(count, np.int64)
    for i in range(count):
        turns[variables[i]], bits[i] = i, math.log2(layout.cards[variables[i]])
    widest = 1
    # Each factor, and then each elimination, joins some variables to one another.
    for event in range(found.factors + count):
        size = 0
        if event < found.factors:
            factor = layout.factors[search.factors[event]]
            for axis in range(factor["first_axis"], factor["first_axis"] + factor["rank"]):
                if codes[row, layout.axes[axis]] < 0:
                    near[size], size = turns[layout.axes[axis]], size + 1
        else:
            best = 0
            for i in range(count):
                best = i if weights[i] < weights[best] else best
            if weights[best] > math.log2(_MOST_TERMS):
                return TOO_WIDE
            turns[variables[best]], weights[best] = event - found.factors, math.inf
            for i in range(count):
                if joined[best, i] and weights[i] < math.inf:
                    near[size], size, weights[i] = i, size + 1, weights[i] - bits[best]
        widest = max(widest, size + 1)
        for a in near[:size]:
            for b in near[:size]:
                if not joined[a, b]:
                    joined[a, b], weights[a] = True, weights[a] + bits[b]
    return widest


@kernel
def _add_leaves(
    forest: Forest,
    buckets: _Buckets,
    search: Search,
    found: Found,
    layout: Layout,
    codes: RowCodes,
    row: int,
    wanted: Wanted,
) -> None:
    for i in range(found.factors):
        leaf, factor = _new_table(forest, SLICE), layout.factors[search.factors[i]]
        leaf["factor"], leaf["wanted"] = search.factors[i], wanted.differentiated[search.factors[i]]
        for axis in range(factor["first_axis"], factor["first_axis"] + factor["rank"]):
            if codes[row, layout.axes[axis]] < 0:
                _add_axis(forest, buckets, layout, leaf, layout.axes[axis])
        _put_in_bucket(forest, buckets, forest.used[_TABLES] - 1)
    for i in range(found.variables):
        if wanted.slots[search.variables[i]] != NOWHERE:
            probe = _new_table(forest, PROBE)
            probe["slot"], probe["wanted"] = wanted.slots[search.variables[i]], 1
            _add_axis(forest, buckets, layout, probe, search.variables[i])
            _put_in_bucket(forest, buckets, forest.used[_TABLES] - 1)


@kernel
def _eliminate(forest: Forest, buckets: _Buckets, layout: Layout, turns: int) -> None:
    first = forest.trees[forest.used[_TREES]]["first"]
    for turn in range(turns):
        product, buckets.heads[turn] = buckets.heads[turn], NOWHERE
        if product == NOWHERE:
            continue
        other = buckets.following[product - first]
        if other == NOWHERE:
            _new_table(forest, ONE)
            other = forest.used[_TABLES] - 1
            buckets.following[other - first] = NOWHERE
        while other != NOWHERE:
            _join(forest, buckets, layout, product, other)
            product, other = forest.used[_TABLES] - 1, buckets.following[other - first]
        if forest.tables[product]["rank"]:
            _put_in_bucket(forest, buckets, product)


@kernel
def _join(forest: Forest, buckets: _Buckets, layout: Layout, left: int, right: int) -> None:
    """Add a step that sums out the variables that no other table has."""
    step, x, y = _new_table(forest, DENSE), forest.tables[left], forest.tables[right]
    step["left"], step["right"], step["wanted"] = left, right, x["wanted"] | y["wanted"]
    step["terms"] = 1
    for operand in (x, y):
        for axis in range(operand["first_axis"], operand["first_axis"] + operand["rank"]):
            buckets.holders[forest.axes[axis]] -= 1
    for axis in range(x["first_axis"], x["first_axis"] + x["rank"]):
        _take_variable(forest, buckets, layout, step, forest.axes[axis])
    for axis in range(y["first_axis"], y["first_axis"] + y["rank"]):
        is_new = True
        for earlier in range(x["first_axis"], x["first_axis"] + x["rank"]):
            is_new &= forest.axes[earlier] != forest.axes[axis]
        if is_new:
            _take_variable(forest, buckets, layout, step, forest.axes[axis])


@inlined_kernel
def _take_variable(
    forest: Forest, buckets: _Buckets, layout: Layout, step: Record, variable: int
) -> None:
    step["terms"] *= layout.cards[variable]
    if buckets.holders[variable]:
        _add_axis(forest, buckets, layout, step, variable)


@inlined_kernel
def _new_table(forest: Forest, kind: int) -> Record:
    table = forest.tables[forest.used[_TABLES]]
    forest.used[_TABLES] += 1
    table["kind"], table["first_axis"], table["size"] = kind, forest.used[_AXES], 1
    table["varies"], table["slot"] = 1, NOWHERE
    return table


@inlined_kernel
def _add_axis(
    forest: Forest, buckets: _Buckets, layout: Layout, table: Record, variable: int
) -> None:
    forest.axes[forest.used[_AXES]] = variable
    forest.used[_AXES] += 1
    buckets.holders[variable] += 1
    table["rank"], table["size"] = table["rank"] + 1, table["size"] * layout.cards[variable]


@kernel
def _put_in_bucket(forest: Forest, buckets: _Buckets, number: int) -> None:
    table, first = forest.tables[number], forest.trees[forest.used[_TREES]]["first"]
    turn = len(buckets.turns)
    for axis in range(table["first_axis"], table["first_axis"] + table["rank"]):
        turn = min(turn, buckets.turns[forest.axes[axis]])
    before, after = NOWHERE, buckets.heads[turn]
    while after != NOWHERE and forest.tables[after]["size"] < table["size"]:
        before, after = after, buckets.following[after - first]
    buckets.following[number - first] = after
    if before == NOWHERE:
        buckets.heads[turn] = number
    else:
        buckets.following[before - first] = number
