"""Rows taken apart by what they observe.

A factor whose variables are all observed is one number. The unobserved variables fall into
connected *parts*, whose masses multiply. Parts with the same variables have one *shape*, and so one
tree; if the observations around them agree too they are the same part, and are computed once.
"""

from typing import NamedTuple

import numpy as np

from pgmkit.circuit.kernels.program import NOWHERE, PROBE, Layout, Program, Record, RowCodes
from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.jit import (
    Entry,
    allocating_kernel,
    inlined_kernel,
    int64,
    kernel,
    quick_entry,
    unsigned,
)

_HASH_BITS, _HASH_FACTOR = 2**31 - 1, 1_103_515_245  # their product fits in 63 bits


class Mentions(NamedTuple):
    """The factors of variable v are ``factors[firsts[v] : firsts[v + 1]]``."""

    firsts: Ints
    factors: Ints


class Parts(NamedTuple):
    rows: Ints  # for each distinct part, a row that has it
    shapes: Ints
    weights: Floats  # of all the rows that have it
    seeds: Ints  # for each shape, its lowest variable
    examples: Ints  # and a row that has it
    firsts: Ints  # the parts of row r are members[firsts[r] : firsts[r + 1]]
    members: Ints


class Search(NamedTuple):
    """Room for finding one part. A variable or factor is seen if it has the current stamp."""

    variables: Ints
    factors: Ints
    variable_stamps: Ints
    factor_stamps: Ints


class Found(NamedTuple):
    variables: int
    factors: int
    shape_hash: int
    part_hash: int


@allocating_kernel
def new_search(layout: Layout) -> Search:
    variables, factors = len(layout.cards), len(layout.factors)
    return Search(
        np.zeros(variables, np.int64),
        np.zeros(factors, np.int64),
        np.zeros(variables, np.int64),
        np.zeros(factors, np.int64),
    )


@inlined_kernel
def explore(
    search: Search,
    layout: Layout,
    mentions: Mentions,
    codes: RowCodes,
    row: int,
    seed: int,
    stamp: int,
) -> Found:
    """List the variables and the factors of the seed's part, in an order that its shape fixes."""
    search.variables[0], search.variable_stamps[seed] = seed, stamp
    done, variables, factors, shape_hash, states_hash = 0, 1, 0, 0, 0
    while done < variables:
        variable = search.variables[done]
        done, shape_hash = done + 1, (shape_hash * _HASH_FACTOR + variable + 1) & _HASH_BITS
        for i in range(mentions.firsts[variable], mentions.firsts[variable + 1]):
            number = mentions.factors[unsigned(i)]
            if search.factor_stamps[unsigned(number)] == stamp:
                continue
            search.factors[factors], search.factor_stamps[unsigned(number)] = number, stamp
            factor, factors = layout.factors[unsigned(number)], factors + 1
            for axis in range(factor["first_axis"], factor["first_axis"] + factor["rank"]):
                other = layout.axes[unsigned(axis)]
                code = int64(codes[unsigned(row), unsigned(other)])
                states_hash = (states_hash * _HASH_FACTOR + code + 1) & _HASH_BITS
                if code < 0 and search.variable_stamps[unsigned(other)] != stamp:
                    search.variables[variables], search.variable_stamps[other] = other, stamp
                    variables += 1
    return Found(variables, factors, shape_hash, shape_hash ^ states_hash)


@Entry
def find_parts(
    layout: Layout, mentions: Mentions, codes: RowCodes, weights: Floats, gaps: int
) -> Parts:
    """``gaps`` is the number of unobserved cells, which bounds the number of parts."""
    parts = Parts(
        np.empty(gaps, np.int64),
        np.empty(gaps, np.int64),
        np.empty(gaps),
        np.empty(gaps, np.int64),
        np.empty(gaps, np.int64),
        np.zeros(len(codes) + 1, np.int64),
        np.empty(gaps, np.int64),
    )
    # Two hash tables with open addressing. Each holds one more than the number of a part or shape.
    slots = np.zeros((2, gaps + gaps // 2 + 1), np.int32)
    distinct, shapes = _fill_parts(
        parts, slots, new_search(layout), layout, mentions, codes, weights
    )
    return Parts(
        parts.rows[:distinct].copy(),
        parts.shapes[:distinct].copy(),
        parts.weights[:distinct].copy(),
        parts.seeds[:shapes].copy(),
        parts.examples[:shapes].copy(),
        parts.firsts,
        parts.members[: parts.firsts[-1]].copy(),
    )


@kernel
def _fill_parts(
    parts: Parts,
    slots: np.ndarray,
    search: Search,
    layout: Layout,
    mentions: Mentions,
    codes: RowCodes,
    weights: Floats,
) -> tuple[int, int]:
    distinct = shapes = members = 0
    for row in range(len(codes)):
        for seed in range(len(layout.cards)):
            if codes[row, seed] >= 0 or search.variable_stamps[seed] == row + 1:
                continue
            if mentions.firsts[seed] == mentions.firsts[seed + 1]:
                continue
            found = explore(search, layout, mentions, codes, row, seed, row + 1)
            at = _home(found.part_hash, slots)
            while slots[0, at]:
                part = slots[0, at] - 1
                if parts.seeds[parts.shapes[part]] == seed and _agree(
                    search, found, layout, codes, row, parts.rows[part], _HASH_BITS
                ):
                    break
                at = (at + 1) % slots.shape[1]
            if not slots[0, at]:
                shape = _find_shape(parts, slots, search, found, layout, codes, row, shapes)
                shapes = max(shapes, shape + 1)
                parts.rows[distinct], parts.shapes[distinct], parts.weights[distinct] = (
                    row,
                    shape,
                    0,
                )
                distinct += 1
                slots[0, at] = distinct
            parts.members[members] = slots[0, at] - 1
            parts.weights[slots[0, at] - 1] += weights[row]
            members += 1
        parts.firsts[row + 1] = members
    return distinct, shapes


@inlined_kernel
def _find_shape(
    parts: Parts,
    slots: np.ndarray,
    search: Search,
    found: Found,
    layout: Layout,
    codes: RowCodes,
    row: int,
    shapes: int,
) -> int:
    """The number of the part's shape, which is entered as the next if it is new."""
    at, seed = _home(found.shape_hash, slots), search.variables[0]
    while slots[1, at]:
        shape = int64(slots[1, at] - 1)
        example = parts.examples[shape]
        if parts.seeds[shape] == seed and _agree(search, found, layout, codes, row, example, 0):
            return shape
        at = (at + 1) % slots.shape[1]
    slots[1, at], parts.seeds[shapes], parts.examples[shapes] = shapes + 1, seed, row
    return shapes


@inlined_kernel
def _home(hashed: int, slots: np.ndarray) -> int:
    return ((hashed * _HASH_FACTOR & _HASH_BITS) * slots.shape[1]) >> 31


@inlined_kernel
def _agree(
    search: Search, found: Found, layout: Layout, codes: RowCodes, a: int, b: int, cap: int
) -> bool:
    """Whether two rows have the same codes on a part's factors, with those past ``cap`` alike."""
    for i in range(found.factors):
        factor = layout.factors[unsigned(search.factors[i])]
        for axis in range(factor["first_axis"], factor["first_axis"] + factor["rank"]):
            variable = unsigned(layout.axes[unsigned(axis)])
            if min(codes[unsigned(a), variable], cap) != min(codes[unsigned(b), variable], cap):
                return False
    return True


@inlined_kernel
def _observed_entry(layout: Layout, factor: Record, codes: RowCodes, row: int) -> int:
    """The entry that a row picks, or NOWHERE if it leaves a variable of the factor unobserved."""
    entry, lowest = 0, 0
    for axis in range(factor["first_axis"], factor["first_axis"] + factor["rank"]):
        variable = unsigned(layout.axes[unsigned(axis)])
        code = codes[unsigned(row), variable]
        entry, lowest = entry * layout.cards[variable] + code, min(lowest, code)
    return factor["start"] + entry if lowest == 0 else NOWHERE


@quick_entry
def count_observed(layout: Layout, codes: RowCodes, weights: Floats, counts: Floats) -> None:
    """Add each row's weight to the entry that it picks in each factor that it wholly observes."""
    for row in range(len(codes)):
        for number in range(len(layout.factors)):
            entry = _observed_entry(layout, layout.factors[number], codes, row)
            if entry != NOWHERE:
                counts[entry] += weights[row]


@Entry
def sum_by_row(
    layout: Layout, codes: RowCodes, logs: Floats, firsts: Ints, members: Ints, log_masses: Floats
) -> Floats:
    """Each row's log mass: that of its wholly observed factors, and that of its parts."""
    totals = np.zeros(len(codes))
    for row in range(len(codes)):
        for number in range(len(layout.factors)):
            entry = _observed_entry(layout, layout.factors[number], codes, row)
            if entry != NOWHERE:
                totals[row] += logs[entry]
        for member in range(firsts[row], firsts[row + 1]):
            totals[row] += log_masses[members[member]]
    return totals


@Entry
def copy_beliefs(
    program: Program,
    codes: RowCodes,
    firsts: Ints,
    members: Ints,
    shapes: Ints,
    origins: Ints,
    slots: Ints,
    answers: Floats,
) -> None:
    """Give each row its observations, and the beliefs that its parts left in their ``origins``."""
    cards, targets = program.layout.cards, np.flatnonzero(slots != NOWHERE)
    for row in range(len(codes)):
        for variable in targets:
            if codes[row, variable] >= 0:
                for state in range(cards[variable]):
                    answers[row, slots[variable] + state] = state == codes[row, variable]
        for member in range(firsts[row], firsts[row + 1]):
            tree, origin = program.trees[shapes[members[member]]], origins[members[member]]
            for at in range(tree["first"], tree["end"]):
                probe = program.tables[at]
                if probe["kind"] == PROBE:
                    for slot in range(probe["slot"], probe["slot"] + probe["size"]):
                        answers[row, slot] = answers[origin, slot]
