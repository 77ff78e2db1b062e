"""Reading ``tied=``: which factors share a table, and which of their axes stand for each other."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.graph import closure
from pgmkit.core.labels import Label, find_nodes, is_collection, listing, position
from pgmkit.core.tables import Tables
from pgmkit.errors import InvalidModelError
from pgmkit.fitting.priors import Prior
from pgmkit.fitting.structure import Family, States, Structure


def read_ties(structure: Structure, tied: Any) -> tuple[list[Family], list[int]]:
    """The structure's scopes, with the axes of tied ones paired, and the ``ties`` of ``Tables``."""
    scopes, ties = list(structure.scopes), list(range(len(structure.scopes)))
    index, taken = {node: at for at, node in enumerate(structure.nodes)}, set()
    groups = () if tied is None else list(tied) if is_collection(tied) else [tied]
    for group in groups:
        if not is_collection(group) or position(index, group) is not None:
            raise InvalidModelError(
                f"tied takes a list of groups, such as [['a', 'b']], and {group!r} is no group."
            )
        members, unordered = [], []
        for member in group:
            scope = tuple(structure.nodes[at] for at in find_nodes(index, member))
            if not structure.directed:
                found = structure.find_scope(scope)
                factor = next((at for at in found if at not in taken), found[0])
            elif position(index, member) is not None:
                factor, scope = index[member], scopes[index[member]]
                if len(scope) > 2 and factor not in structure.tables:
                    unordered.append(scope)
            elif not scope or sorted(map(index.__getitem__, scope)) != sorted(
                map(index.__getitem__, scopes[factor := index[scope[-1]]])
            ):
                raise InvalidModelError(f"{member!r} in tied must be a node's parents and then it.")
            if factor in taken:
                raise InvalidModelError(f"tied names {member!r} more than once.")
            taken.add(factor)
            members.append(factor)
            scopes[factor], ties[factor] = scope, members[0]
        families = [scopes[factor] for factor in members]
        if len(set(map(len, families))) > 1:
            raise InvalidModelError(
                f"The tables on {listing(families)} cannot be tied: their numbers of nodes differ."
            )
        if unordered and len({family[:-1] for family in families}) > 1:
            raise InvalidModelError(
                f"The graph does not say how the parents of the tied {unordered[0][-1]!r} pair up "
                f"with the others'. Write each member as its parents and then itself, such as "
                f"{unordered[0]!r}."
            )
    return scopes, ties


def paired_states(scopes: Sequence[Family], ties: Sequence[int], states: States) -> States:
    """The states, in one order for all the nodes that lie on an axis of a tied table."""
    links: dict[Label, list[Label]] = {node: [] for node in states}
    for scope, tie in zip(scopes, ties, strict=True):
        for node, other in zip(scope, scopes[tie], strict=True):
            if set(states[node]) != set(states[other]):
                raise InvalidModelError(
                    f"The tables on {scopes[tie]!r} and {scope!r} are tied, but {other!r} has the "
                    f"states {listing(states[other])} and {node!r} has {listing(states[node])}. "
                    "Give them the same with states=."
                )
            links[node].append(other)
            links[other].append(node)
    paired: dict[Label, tuple[Label, ...]] = {}
    for node in states:
        if node not in paired:
            paired |= dict.fromkeys(closure(links, [node]), states[node])
    return {node: paired[node] for node in states}


def tied_pseudo_counts(
    prior: Prior, tables: Tables, scopes: Sequence[Family], states: States, max_memory: float
) -> Floats:
    """The prior's pseudo-counts by entry. A tied table has them once, and not once a member."""
    named = {at: scope[-1] for at, scope in enumerate(scopes) if scope[-1] in prior.by_node}
    arrays = prior.pseudo_counts(scopes, states, max_memory)
    return one_for_each_table(tables, arrays, named, "priors")


def one_for_each_table(
    tables: Tables,
    arrays: Sequence[Floats],
    chosen: Mapping[int, Label],
    what: str,
) -> Floats:
    """Flat entries from an array for each factor, in which tied factors count once.

    The user singled out the ``chosen`` factors, by those names, so they speak for their table and
    must agree. Otherwise a table gets the mean of its factors' arrays, leaving out any of NaN.
    """
    merged: list[Any] = []
    for factors in tables.factors_of:
        named = [factor for factor in factors if factor in chosen]
        if not all(np.allclose(arrays[f], arrays[named[0]], 1e-9, 0) for f in named[1:]):
            names = [chosen[factor] for factor in named]
            raise InvalidModelError(f"{listing(names)} are tied, but their {what} differ.")
        known = [arrays[f] for f in named[:1] or factors if not np.isnan(arrays[f]).any()]
        merged.append(sum(known) / len(known) if known else arrays[factors[0]])
    return tables.join(merged)
