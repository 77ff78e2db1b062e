"""The keywords that say what a model means. Each has one meaning, because it is read only here."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from pgmkit.core.labels import Label, is_collection, listing
from pgmkit.core.model import checked_states
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.problem.slices import in_two_slices
from pgmkit.problem.specification import Specification, States
from pgmkit.problem.ties import find_potentials

_MOST_STATES = 1_000_000


def with_time(
    model: Specification, sequence: Label, time: Label, by_table: Any = ()
) -> Specification:
    """``by_table`` holds the arguments that may name one slice's table of a node."""
    if time is not None:
        return replace(in_two_slices(model, by_table), sequence=sequence, time=time)
    if sequence is not None:
        raise InvalidDataError("sequence= needs time=, the column that numbers each row's step.")
    return model


def with_states(
    model: Specification, states: Any, hidden: Any, from_prior: States | None = None
) -> Specification:
    """A node that is given only a number of states is hidden wherever it has no column."""
    if not (states is None or isinstance(states, Mapping)):
        raise InvalidModelError(f"states must be a dict by node, not {type(states).__name__}.")
    if not isinstance(hidden, Mapping):
        hidden = dict.fromkeys(model.find_names(hidden))
    states, hidden = (
        {model.find_names([key])[0]: value for key, value in by_key.items()}
        for by_key in (states or {}, hidden)
    )
    declared, named, counted = {**(from_prior or {}), **model.states}, {*model.states}, []
    for keyword, by_name in ("states", states), ("hidden", hidden):
        for name, value in by_name.items():
            known = declared.get(name)
            if value is None and known is None:
                raise InvalidModelError(
                    f"The hidden node {name!r} has no known states. Pass hidden={{{name!r}: 2}}, "
                    "with their number or their names."
                )
            if is_collection(value):
                declared[name] = checked_states(name, value)
                named.add(name)
            elif value is not None:
                declared[name] = _counted_states(keyword, name, value, known)
                counted.append(name)
            if keyword == "hidden" and name in states and set(declared[name]) != set(known or ()):
                raise InvalidModelError(f"hidden and states disagree on the states of {name!r}.")
    latents = (*model.latents, *counted)
    numbered = tuple(name for name in latents if name not in named)
    model = replace(model, counted=tuple(name for name in counted if name not in model.latents))
    return replace(model, states=declared, hidden=tuple(hidden), latents=latents, numbered=numbered)


def _counted_states(keyword: str, name: Label, count: Any, known: Any) -> tuple[Label, ...]:
    if not (isinstance(count, Integral) and count is not True and 1 <= int(count) <= _MOST_STATES):
        raise InvalidModelError(
            f"{keyword} must give {name!r} a number of states from 1 to {_MOST_STATES:,}, or a "
            f"list of their names, not {count!r}."
        )
    return known if known and len(known) == count else tuple(range(count))


def with_given(model: Specification, given: Any) -> Specification:
    """Leaving out the given nodes' own tables conditions on them, if their parents are given."""
    model = replace(model, given=model.find_names(given))
    for variable in sorted(model.given_variables) if model.directed else ():
        if free := model.labels(
            v for v in model.scopes[variable] if v not in model.given_variables
        ):
            raise InvalidModelError(
                f"{model.nodes[variable]!r} is given, but depends on {listing(free)}. To condition "
                "on both, give those too. To take it as set from outside, remove its arrows from "
                "them. To model it, leave it out of given."
            )
    # What is conditioned on is never ruled out, so those tables' zeros are only estimates.
    loose = {
        factor: table._replace(estimated_zeros=table.values == 0)
        for factor, table in model.supplied.items()
        if model.directed and factor in model.given_variables
    }
    return replace(model, supplied={**model.supplied, **loose})


def with_fixed(model: Specification, fixed: Any, keep_zeros: bool | None) -> Specification:
    if is_collection(keep_zeros) or keep_zeros not in (None, True, False):
        raise InvalidModelError(f"keep_zeros must be True, False or None, not {keep_zeros!r:.80}.")
    if model.directed:
        chosen = model.find(fixed)
    else:
        is_one_scope = isinstance(fixed, tuple) and any(
            len(fixed) == len(scope) and all(node in model.labels(scope) for node in fixed)
            for scope in model.scopes
        )
        scopes = fixed if is_collection(fixed) and not is_one_scope else [fixed]
        chosen = [at for key in scopes if key is not None for at in find_potentials(model, key)]
    if bare := [model.title(at) for at in chosen if at not in model.supplied]:
        raise InvalidModelError(f"fixed names {listing(bare)}, but the model has no table to keep.")
    return replace(
        model, fixed=tuple(chosen), keep_zeros=None if keep_zeros is None else bool(keep_zeros)
    )


def check_order_of_parents(model: Specification, factor: int, title: str) -> None:
    """For a table without labels. A bare graph suggests two orders: sorted, and its edges'."""
    parents = model.scopes[factor][:-1]
    if (listed := model.listed_parents.get(factor) or parents) != parents:
        raise InvalidModelError(
            f"{title} does not name its axes, which may be {listing(model.labels(listed))} as the "
            f"edges list them, or {listing(model.labels(parents))}. Name them, in an xarray or "
            "pymc.dims table; or list the edges in the second order, and the axes alike."
        )
