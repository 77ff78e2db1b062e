"""The states that nobody declared, found in the columns, with warnings where they look wrong."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pgmkit.adapters.frames import Column
from pgmkit.core.arrays import Bools
from pgmkit.core.labels import Label, listing
from pgmkit.core.states import StateIndex, in_natural_order, is_missing, text_twins
from pgmkit.core.suspect_states import warn_of_second_header, warn_of_suspect_states
from pgmkit.errors import InvalidDataError, warn
from pgmkit.problem.specification import Specification, States
from pgmkit.problem.ties import paired_states

_STATES_OF_A_LATENT = 0, 1  # as pgmpy's own EM assumes


class Values(NamedTuple):
    """What one partition holds, by name."""

    categories: dict[Label, tuple[Label, ...]]
    held: dict[Label, list[Label]]  # by the rows that are kept
    held_by_dropped: dict[Label, list[Label]]
    first_row: dict[Label, str | None]  # see warn_of_second_header
    rows: int
    has_kept_rows: bool


def values_in(
    model: Specification, columns: Mapping[Label, Column], is_kept: Bools, is_dropped: Bools
) -> Values:
    values = Values({}, {}, {}, {}, len(is_kept), bool(is_kept.any()))
    kept, drops = slice(None) if is_kept.all() else is_kept, is_dropped.any()
    for name, column in columns.items():
        if name not in model.states and column.is_declared:
            values.categories[name] = tuple(v for v in column.values if not is_missing(v))
        elif name not in model.states:
            values.first_row[name] = column.lone_first_text()
        if drops or _may_grow(model, name):
            values.held[name] = column.held(kept)
        if drops:
            values.held_by_dropped[name] = column.held(is_dropped)
    return values


def with_found_states(model: Specification, parts: Sequence[Values]) -> Specification:
    states, undeclared = {}, []
    for name in model.names:
        states[name] = known = model.states.get(name, ())
        if all(name in part.categories for part in parts):
            # In the order of first appearance, which is how Dask joins partitions' categories.
            states[name] = tuple(dict.fromkeys(c for part in parts for c in part.categories[name]))
        elif _may_grow(model, name):
            if found := merged(name, known, *(part.held.get(name, ()) for part in parts)):
                undeclared.append(name)
            if len(found) > len(known):
                warn_of_suspect_states(name, found, sum(part.rows for part in parts))
            states[name] = found or (_STATES_OF_A_LATENT if name in model.latents else ())
        if not states[name]:
            has_rows = any(part.has_kept_rows for part in parts)
            raise InvalidDataError(
                f"No row has a value of {name!r}, so its states are unknown. Declare them with "
                "states=."
                if has_rows
                else "There are no rows, or none is complete, or all of their weights are zero, so "
                f"the states of {name!r} are unknown. Pass some, or declare them with states=."
            )
    warn_of_second_header(parts[0].first_row, states)
    _warn_of_lost_values(model, states, parts)
    return replace(model, states=paired_states(model, states), undeclared=tuple(undeclared))


def merged(node: Label, *seen: Iterable[Label]) -> tuple[Label, ...]:
    """The values seen, in order. One value must not be there both as text and as a number."""
    ordered = in_natural_order({state for some in seen for state in some})
    if twins := text_twins(ordered):
        raise InvalidDataError(
            f"{node!r} has both the text {twins[0]!r} and the value {twins[1]!r}, as when pandas "
            "guesses a type for each chunk of a file. Read it with dtype=str; or, if two states "
            "do differ so, declare them with states=."
        )
    return ordered


def _may_grow(model: Specification, name: Label) -> bool:
    return name not in model.states or name in model.undeclared


def _warn_of_lost_values(model: Specification, states: States, parts: Sequence[Values]) -> None:
    """A value is not lost if its state is kept, as when two numbers share an interval."""
    lost = []
    for name in model.names:
        dropped = in_natural_order(
            {v for part in parts for v in part.held_by_dropped.get(name, ())}
        )
        kept = [value for part in parts for value in part.held.get(name, ())]
        index = StateIndex(name, states[name])
        codes = set(
            index.locate([*kept, *(model.states[name] if name in model.undeclared else ())])
        )
        if own := [
            v for v, at in zip(dropped, index.locate(dropped), strict=True) if at not in codes
        ]:
            lost.append(f"{listing(own)} of {name!r}")
    if lost:
        warn(
            f"drop_incomplete left out every row that has {'; '.join(lost):.300}. "
            "Pass marginalize=True, or call pk.fit_network, to use all the rows."
        )
