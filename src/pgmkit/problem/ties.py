"""Reading ``tied=``: which factors share a table, and which of their axes stand for each other."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.labels import is_collection, listing, position
from pgmkit.errors import InvalidModelError
from pgmkit.problem.specification import Specification, States


def with_ties(model: Specification, tied: Any) -> Specification:
    """The axes of tied scopes are paired, and the ties are joined with those between slices."""
    scopes, ties = list(model.scopes), list(model.tie_of)
    in_time, taken = (
        {f for later, first in enumerate(ties) if later != first for f in (first, later)},
        set[int](),
    )
    for group in _read_groups(model, tied):
        members, unordered = [], []
        for member in group:
            scope = tuple(model.find(member))
            if not model.directed:
                found = find_potentials(model, member)
                factor = next((at for at in found if at not in taken), found[0])
            elif len(scope) == 1:
                factor, scope = scope[0], scopes[scope[0]]
                if len(scope) > 2 and factor not in model.supplied:
                    unordered.append(model.labels(scope))
            elif not scope or sorted(scope) != sorted(scopes[factor := scope[-1]]):
                raise InvalidModelError(f"{member!r} in tied must be a node's parents and then it.")
            if factor in taken:
                raise InvalidModelError(f"tied names {member!r} more than once.")
            if factor in in_time and scope != scopes[factor]:
                raise InvalidModelError(
                    "With time=, tied cannot reorder the parents of a node that has one table for "
                    "all steps. Give the model CPDs whose parents are in the order that pairs them."
                )
            taken.add(factor)
            members.append(factor)
            scopes[factor] = scope
        families = [model.labels(scopes[factor]) for factor in members]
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
        joined = {ties[factor] for factor in members}
        ties = [min(joined) if tie in joined else tie for tie in ties]
    return replace(model, scopes=tuple(scopes), ties=ties)


def _read_groups(model: Specification, tied: Any) -> list[Any]:
    """In time, a group of bare names is tied in each slice."""
    groups: list[Any] = []
    for group in () if tied is None else tied if is_collection(tied) else [tied]:
        if not is_collection(group) or position(model.copies, group) is not None:
            raise InvalidModelError(
                f"tied takes a list of groups, such as [['a', 'b']], and {group!r} is no group."
            )
        is_bare = model.is_in_time and all(member in model.names for member in group)
        groups += [[(name, s) for name in group] for s in (0, 1)] if is_bare else [group]
    return groups


def find_potentials(model: Specification, key: Any) -> list[int]:
    """The factors on these nodes, in whatever order."""
    wanted = set(model.find(key))
    found = [at for at, scope in enumerate(model.scopes) if set(scope) == wanted]
    if not found:
        scopes = list(map(model.labels, model.scopes))
        raise InvalidModelError(
            f"No potential has the scope {key!r}. The scopes are {listing(scopes)}."
        )
    return found


def bonds(model: Specification) -> list[Scope]:
    """The pairs of variables whose states stand for each other: in a tied table, or in time."""
    pairs, firsts = [pair for pair in model.copies.values() if len(pair) > 1], dict[int, Scope]()
    for scope, tie in zip(model.scopes, model.tie_of, strict=True):
        pairs += zip(firsts.setdefault(tie, scope), scope, strict=True)
    return pairs


def bound_variables(model: Specification) -> dict[int, list[int]]:
    """For each variable, all those that a chain of bonds joins it to, with itself."""
    import networkx as nx

    groups = map(sorted, nx.connected_components(nx.from_edgelist(bonds(model))))
    return {variable: group for group in groups for variable in group}


def paired_states(model: Specification, states: States) -> States:
    """The states, in one order for all the nodes that lie on an axis of a tied table."""
    for first, second in (map(model.name_of, pair) for pair in bonds(model)):
        if set(states[first]) != set(states[second]):
            raise InvalidModelError(
                f"Tables are tied, but {first!r} has the states {listing(states[first])} and "
                f"{second!r} has {listing(states[second])}. Give them the same with states=."
            )
    bound = bound_variables(model)
    return {name: states[model.names[bound[at][0]]] for at, name in enumerate(model.names)}


def one_for_each_table(
    model: Specification, arrays: Sequence[Floats], chosen: Any, what: str
) -> Floats:
    """Flat entries from an array for each factor, in which tied factors count once.

    The user singled out the ``chosen`` factors, so they speak for their table and must agree.
    Otherwise a table gets the mean of its factors' arrays, leaving out any of NaN.
    """
    merged: list[Any] = []
    for factors in model.tables.factors_of:
        named = [factor for factor in factors if factor in chosen]
        if not all(np.allclose(arrays[f], arrays[named[0]], 1e-9, 0) for f in named[1:]):
            names = list(map(model.title, named))
            advice = ", or pass keep_zeros=False" if what == "zeros" else ""
            raise InvalidModelError(
                f"{listing(names)} are tied, but their {what} differ. Make them the same{advice}."
            )
        known = [arrays[f] for f in named[:1] or factors if not np.isnan(arrays[f]).any()]
        merged.append(sum(known) / len(known) if known else arrays[factors[0]])
    return model.tables.join(merged)
