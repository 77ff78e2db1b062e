"""Addresses: of the factors' entries in one array, and of a program's tables in a work space."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain

import numpy as np

from pgmkit.circuit.kernels.listing import SET_UP, list_products, list_slices
from pgmkit.circuit.kernels.program import (
    DENSE,
    FACTOR_RECORD,
    LISTED,
    NOWHERE,
    SLICE,
    Layout,
    Program,
    Records,
)
from pgmkit.core.arrays import Bools, Floats, Ints, Scope

_OPERATIONS_PER_TABLE = 25


def lay_out_factors(cards: Sequence[int], scopes: Sequence[Scope]) -> Layout:
    sizes = [math.prod(map(cards.__getitem__, scope)) for scope in scopes]
    ranks = list(map(len, scopes))
    columns = zip(
        accumulate(sizes, initial=0), sizes, accumulate(ranks, initial=0), ranks, strict=False
    )
    counts = np.array(cards, np.int64)
    axes = np.fromiter(chain(*scopes), np.int64)
    return Layout(
        np.array(list(columns), FACTOR_RECORD), axes, counts, starts_of(counts), sum(sizes)
    )


def end_to_end(tables: Sequence[np.ndarray]) -> Floats:
    """All the tables' entries in one new array."""
    entries, start = np.empty(sum(table.size for table in tables)), 0
    for table in tables:
        entries[start : start + table.size].reshape(table.shape)[...] = table
        start += table.size
    return entries


def taken_apart(entries: np.ndarray, shapes: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """Views of the tables that lie end to end along the last axis."""
    starts = list(accumulate(map(math.prod, shapes), initial=0))
    return [
        entries[..., starts[i] : starts[i + 1]].reshape((*entries.shape[:-1], *shape))
        for i, shape in enumerate(shapes)
    ]


def starts_of(sizes: Ints) -> Ints:
    return np.cumsum(sizes) - sizes


def place_tables(trees: Records, tables: Records) -> None:
    """In each tree's work space: every table, then the messages to leaves, then scratch room."""
    first, counts = trees["first"], trees["end"] - trees["first"]
    size, is_step = tables["size"], tables["kind"] >= DENSE
    wanted = size * tables["wanted"]
    to_leaves, to_steps = wanted * ~is_step, wanted * is_step
    ends = np.add.reduceat(size, first)
    start, down = starts_of(size), starts_of(to_leaves)
    tables["start"] = start - start[first].repeat(counts)
    tables["down"] = np.where(is_step, tables["start"], down + (ends - down[first]).repeat(counts))
    trees["scratch"] = ends + np.add.reduceat(to_leaves, first)
    waiting = (to_steps[tables["left"]] + to_steps[tables["right"]]) * is_step
    trees["entries"] = trees["scratch"] + np.maximum.reduceat(waiting, first) + 1


def count_operations(trees: Records, tables: Records) -> None:
    """What one more row costs each tree, in units of about one listed product."""
    is_step, wanted = tables["kind"] >= DENSE, tables["wanted"]
    passes = 1 + (wanted[tables["left"]] + wanted[tables["right"]]) * is_step
    products = tables["terms"] + SET_UP * (is_step & (tables["kind"] != LISTED))
    own = products * passes + (tables["size"] + _OPERATIONS_PER_TABLE) * (1 + wanted)
    # A tree that no row changes is run once, and costs all of its tables.
    is_fixed = (tables["varies"][trees["end"] - 1] == 0).repeat(trees["end"] - trees["first"])
    counted = tables["varies"] | wanted | is_fixed
    trees["operations"] = np.add.reduceat(own * counted, trees["first"])


def make_program(layout: Layout, trees: Records, tables: Records, axes: Ints) -> Program:
    """From tables that have their places. All steps are dense."""
    is_slice = tables["kind"] == SLICE
    sizes = tables["size"] * is_slice
    tables["first_listed"] = np.where(is_slice, starts_of(sizes), NOWHERE)
    gathered = np.empty(sizes.sum(), np.int64)
    program = Program(layout, trees, tables, axes, np.empty((0, 3), np.uint32), gathered)
    if len(gathered):
        list_slices(program, operations=len(gathered) + 10 * len(tables))
    count_operations(trees, tables)
    return program


def room_for_products(tables: Records) -> int:
    """The most products that ``with_listed_steps`` can list."""
    size = tables["size"]
    entries = size + size[tables["left"]] + size[tables["right"]]
    return int(np.minimum(tables["terms"], SET_UP + 2 * entries).sum())


def with_listed_steps(program: Program, live: Bools) -> Program:
    """List the small or sparse steps, in place. Products of entries not live are left out."""
    products = np.empty((room_for_products(program.tables), 3), np.uint32)
    work = program.tables["terms"].sum() + 50 * len(program.tables)
    count = list_products(program._replace(products=products), live, operations=work)
    products.resize((count, 3), refcheck=False)
    count_operations(program.trees, program.tables)
    return program._replace(products=products)
