"""Two-slice models, whose nodes are (name, 0) for the first step and (name, 1) for any later one.

Users leave out whatever is the same in both slices. Here the model gets both copies of every node,
and the two copies of a node that has one table for all steps are tied, unless something tells
them apart.
"""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any

import numpy as np

from pgmkit.core.arrays import Scope
from pgmkit.core.labels import Label, listing
from pgmkit.errors import InvalidModelError
from pgmkit.problem.specification import Specification, States, SuppliedTable


def in_two_slices(model: Specification, by_table: Any = ()) -> Specification:
    """From a specification whose names are still the user's nodes, and keywords by table."""
    nodes: Any = model.names
    if not model.directed:
        raise InvalidModelError("With time=, the model must be a DAG of two slices.")
    if odd := [n for n in nodes if not (isinstance(n, tuple) and len(n) == 2 and n[1] in (0, 1))]:
        raise InvalidModelError(
            "With time=, the model must have two slices: every node is (name, 0) for the first "
            f"step, or (name, 1) for the later ones. These are not: {listing(odd)}."
        )
    places = {name: at for at, name in enumerate(dict.fromkeys(name for name, _ in nodes))}
    count = len(places)
    numbers = [places[name] + count * time_slice for name, time_slice in nodes]

    def renumbered(scope: Scope) -> Scope:
        return tuple(numbers[variable] for variable in scope)

    def moved(scope: Scope, to: int) -> Scope:
        """What a scope has within its node's own slice, in the slice of the variable ``to``."""
        shift = to - scope[-1]
        return tuple(v + shift for v in scope if v // count == scope[-1] // count)

    stated = {numbers[at]: renumbered(scope) for at, scope in enumerate(model.scopes)}
    listed = {numbers[at]: renumbered(above) for at, above in model.listed_parents.items()}
    supplied = {
        numbers[at]: table._replace(scope=renumbered(table.scope))
        for at, table in model.supplied.items()
    }
    scopes, ties = dict(stated), list(range(2 * count))
    for name, first in places.items():
        later = first + count
        if max(stated.get(first, [0])) >= count:
            parent = nodes[numbers.index(max(stated[first]))]
            raise InvalidModelError(f"The edge from {parent!r} to {(name, 0)!r} goes back in time.")
        looks_back = min(stated.get(later, [later])) < count
        for copy, other in (first, later), (later, first):
            # A graph has a copy with no parents if that is merely someone's parent.
            is_bare = stated.get(copy) == (copy,) and copy not in supplied and not looks_back
            if copy not in stated or (is_bare and other in stated):
                scopes[copy] = moved(stated[other], copy)
                listed[copy] = moved((*listed.get(other, stated[other][:-1]), other), copy)[:-1]
        # A later copy that is left out brings its arrows, unless a table says otherwise.
        left_out = [
            v for v in scopes[first][:-1] if v + count not in stated and v not in scopes[later]
        ]
        if later not in supplied and (
            brought := {v + count for v in left_out}.difference(scopes[later])
        ):
            listed[later] = (*listed.get(later, scopes[later][:-1]), *sorted(brought))
            scopes[later] = (*sorted(listed[later], key=lambda v: (v % count, v)), later)
        if set(moved(scopes[first], later)) != set(scopes[later]):
            continue
        for copy, other in (first, later), (later, first):
            if other in supplied:
                scope = tuple(v + copy - other for v in supplied[other].scope)
                supplied.setdefault(copy, supplied[other]._replace(scope=scope))
        is_stated = first in stated, later in stated
        is_named_apart = any(_tells_apart(argument, name, is_stated) for argument in by_table)
        if not is_named_apart and (
            first not in supplied or _are_equal(supplied[first], supplied[later], count)
        ):
            # Tied factors pair their axes in order, so both copies list their parents alike.
            scopes[later], ties[later] = moved(scopes[first], later), first
    both = replace(
        model,
        names=tuple(places),
        scopes=tuple(scopes[variable] for variable in range(2 * count)),
        states=_states_by_name(model.states),
        slices=2,
        ties=ties,
        supplied=supplied,
        listed_parents=listed,
        latents=tuple(dict.fromkeys(name for name, _ in list[Any](model.latents))),
    )
    both.parents_first  # noqa: B018 (the copies may have closed a cycle)
    return both


def _are_equal(first: SuppliedTable, later: SuppliedTable, count: int) -> bool:
    values = later.aligned(later.values, tuple(v + count for v in first.scope), first.states)
    return values is not None and np.allclose(values, first.values, rtol=1e-9, atol=0)


def _tells_apart(argument: Any, name: Label, is_stated: tuple[bool, bool]) -> bool:
    """Whether it says something of one copy that it does not say of the other.

    What it says of the only copy in the model holds for both, unless it names the other too.
    """
    if not isinstance(argument, Mapping):
        is_one = argument in [(name, 0), (name, 1)] if isinstance(argument, tuple) else False
        is_a_list = isinstance(argument, list | tuple | Set) and not is_one
        argument = dict.fromkeys(argument if is_a_list else [argument] * is_one, True)
    if not all(is_stated[s] or (name, s) in argument for s in (0, 1)):
        return False
    first, later = (argument.get((name, s), argument.get(name)) for s in (0, 1))
    return first is not later and not np.array_equal(
        np.array(first, object), np.array(later, object)
    )


def _states_by_name(by_node: Any) -> States:
    states: dict[Label, tuple[Label, ...]] = {}
    for (name, _), found in sorted(by_node.items(), key=lambda pair: pair[0][1]):
        if set(states.setdefault(name, found)) != set(found):
            raise InvalidModelError(
                f"The two slices disagree on the states of {name!r}: {listing(states[name])} in "
                f"one, and {listing(found)} in the other."
            )
    return states
