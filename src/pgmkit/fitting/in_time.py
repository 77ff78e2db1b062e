"""A two-slice model and a long frame, in the terms of a plain network's fit or posterior.

The model becomes a network on both copies of each of its n names, slice 0 first. A step becomes a
row of that network: the step before it in slice 0, and itself in slice 1. A sequence's first step
reads the tables of slice 0, and each later step those of slice 1.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pgmkit.adapters.frames import Frame
from pgmkit.adapters.from_pgmpy import has_tables
from pgmkit.adapters.partitions import Partitions, is_dask
from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.labels import Label, is_collection
from pgmkit.core.rows import Rows
from pgmkit.core.tables import Tables
from pgmkit.errors import InvalidModelError
from pgmkit.fitting.counting import Observed, count_scopes, observe
from pgmkit.fitting.data import Data, Reading, read_data
from pgmkit.fitting.expectation import in_one_partition
from pgmkit.fitting.structure import Family, Structure
from pgmkit.fitting.ties import read_ties
from pgmkit.sequences.long_frames import Sequences, Timeline, read_timeline
from pgmkit.sequences.two_slices import read_slices, unroll


def in_both_slices(structure: Structure) -> tuple[Structure, list[int]]:
    """With both copies of each node, and the ties of those that have one table for all steps."""
    if not structure.directed:
        raise InvalidModelError("With time=, the model must be a DAG of two slices.")
    given = {structure.nodes[factor]: table for factor, table in structure.tables.items()}
    slices = read_slices({scope[-1]: scope[:-1] for scope in structure.scopes}, given)
    nodes = list[Label](slices.nodes)
    scopes = [tuple(nodes[variable] for variable in scope) for scope in slices.scopes]
    states = for_both_copies(structure.states, nodes)
    tables = {factor: given[node] for factor, node in enumerate(nodes) if node in given}
    latents = list(for_both_copies(structure.latents, nodes))
    return Structure(nodes, scopes, True, states, tables, latents, {}), slices.ties


def for_both_copies(by_name: Any, nodes: list[Any], pairs_too: bool = True) -> dict[Label, Any]:
    """A dict by node, from one by name or from some names. Unknown keys stay, to be refused later.

    A key (name, slice) stands for both copies too, unless ``pairs_too`` is false.
    """
    copies = {name: [(name, 0), (name, 1)] for name, _ in nodes}
    copies |= {node: copies[node[0]] if pairs_too else [node] for node in nodes}
    if not isinstance(by_name, Mapping):
        is_one = not is_collection(by_name) or by_name in list(copies)
        by_name = dict.fromkeys([by_name] if is_one else by_name)
    return {node: value for key, value in by_name.items() for node in copies.get(key, [key])}


def by_node_in_time(argument: Any, nodes: list[Any]) -> Any:
    """A prior or a sample size, in which a pair (name, slice) stands for that table alone."""
    if has_tables(argument):
        return unroll(argument, 2)  # a prior network may leave a copy out, as the model may
    is_by_node = isinstance(argument, Mapping)
    return for_both_copies(argument, nodes, pairs_too=False) if is_by_node else argument


def read_ties_in_time(
    structure: Structure, tied: Any, in_time: list[int]
) -> tuple[list[Family], list[int]]:
    """As ``read_ties``, joined with the ties between slices. Bare names are tied in each slice."""
    nodes, groups = list[Any](structure.nodes), []
    names = [name for name, _ in nodes]
    for group in tied or ():
        is_bare = is_collection(group) and group not in names and all(m in names for m in group)
        groups += [[(name, s) for name in group] for s in (0, 1)] if is_bare else [group]
    scopes, ties = read_ties(structure, groups)
    if any(
        scopes[f] != structure.scopes[f] for f in range(len(ties)) if in_time.count(in_time[f]) > 1
    ):
        raise InvalidModelError(
            "With time=, tied cannot reorder the parents of a node that has one table for all "
            "steps. Give the model CPDs whose parents are in the order that pairs them."
        )
    factors = list(range(len(ties)))
    links = coo_array((np.ones(2 * len(ties)), (2 * factors, ties + in_time)), (len(ties),) * 2)
    groups_of = connected_components(links, directed=False)[1].tolist()
    return scopes, [groups_of.index(group) for group in groups_of]


def read_sequences(frame: Any, reading: Reading, sequence: Label, time: Label) -> Data:
    """As ``read_data``, but its one piece is ``Sequences``. Dask's partitions are put together."""
    data, _, sequences = read_steps(frame, reading, sequence, time)
    return data._replace(pieces=Partitions([sequences.take(np.flatnonzero(sequences.weights))]))


def read_steps(
    frame: Any, reading: Reading, sequence: Label, time: Label
) -> tuple[Data, Timeline, Sequences]:
    """The states, where the rows lie, and all the sequences, also those of no weight."""
    frame, nodes = frame.compute() if is_dask(frame) else frame, list[Any](reading.nodes)
    whole, named = Frame(frame), reading.weights
    if named is None and reading.usual_weights is not None and whole.has(reading.usual_weights):
        named = reading.usual_weights
    timeline = read_timeline(whole, sequence, time, reading.limit)
    by_name = reading._replace(
        nodes=[name for name, time_slice in nodes if time_slice == 0],
        states={node[0]: reading.states[node] for node in nodes if node in reading.states},
        growing=reading.growing and {node[0] for node in nodes if node in reading.growing},
        hidden={node[0] for node in nodes if node in reading.hidden},
        weights=np.ones(len(whole)),  # so that every row keeps its place
    )
    data = read_data(frame, by_name)
    (codes,) = data.pieces.collect(lambda piece: piece.rows.codes)
    sequences = timeline.spread(codes, whole.weights(named))
    data = data._replace(
        states={node: data.states[node[0]] for node in nodes},
        undeclared=frozenset(node for node in nodes if node[0] in data.undeclared),
        hidden=frozenset(node for node in nodes if node[0] in data.hidden),
    )
    return data, timeline, sequences


def observe_steps(sequences: Sequences, tables: Tables) -> Observed:
    """As ``observe``, counting steps. A name is as well observed in one slice as in the other."""
    steps = Rows(np.tile(sequences.codes, 2), sequences.weights.repeat(sequences.lengths))
    observed = observe(in_one_partition(steps), tables)
    return observed._replace(counts=count_steps(sequences, tables))


def count_steps(sequences: Sequences, tables: Tables) -> Floats:
    """For each entry, the weight of the steps that read it and observe all of its family."""
    (rows, is_first), names = sequences.as_rows(), sequences.codes.shape[1]
    by_factor = count_scopes(rows.take(is_first), tables.scopes[:names], tables.cards)
    by_factor += count_scopes(rows.take(~is_first), tables.scopes[names:], tables.cards)
    positions = np.concatenate(tables.positions, axis=None)
    return np.bincount(positions, np.concatenate(by_factor, axis=None)).astype(float)


def fixed_in_time(fixed: Any, structure: Structure, ties: list[int]) -> list[Label]:
    """The nodes to fix. A copy that the model left out is fixed through its tie to the other."""
    named = for_both_copies(fixed or (), structure.nodes, pairs_too=False)
    supplied = {ties[factor] for factor in structure.tables}
    left_out = [
        n
        for f, n in enumerate(structure.nodes)
        if f not in structure.tables and ties[f] in supplied
    ]
    return [
        (node[0], 1 - node[1]) if node in left_out else node  # type: ignore[index]
        for node in named
    ]


def copies_of(tables: Tables) -> list[Scope]:
    """Each name's two variables."""
    names = len(tables.cards) // 2
    return [(name, name + names) for name in range(names)]
