"""What a frame shows one table that has a form: the steps that read it, and what they hold."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from pgmkit.adapters.frames import Column, Frame
from pgmkit.core.arrays import EMPTY, Bools, Floats, Ints, starts_of
from pgmkit.core.labels import Label, suggestion
from pgmkit.errors import InvalidDataError, InvalidModelError, UnknownVariableError
from pgmkit.problem.constants import carried, is_constant
from pgmkit.problem.dataset import Part, informative
from pgmkit.problem.specification import Specification


class Readings(NamedTuple):
    """Tied names share a table, and their steps are laid end to end."""

    steps: dict[Label, Ints]  # by name
    values: Floats  # a numeric node's; in continuous time, the intervals
    covariates: dict[Label, Column]
    steady: list[Label]  # the covariates that are constant in every sequence


def read_table(
    model: Specification,
    frame: Frame,
    part: Part,
    factors: Sequence[int],
    covariates: Collection[Label],
    steady: Collection[Label] | None = None,
    asked: Collection[Label] = (),
) -> Readings:
    """Unless ``steady`` is known, this frame decides. The names ``asked`` are read in every row."""
    form, lengths = model.forms[factors[0]], part.cases.lengths
    steps = {
        name: _steps(model, part, factors, name, asked) for name in map(model.name_of, factors)
    }
    values = [_values(model, frame, part, factors[0], name)[own] for name, own in steps.items()]
    readings = Readings(steps, np.concatenate(values), {}, [])
    if fault := form.check(readings.values):
        raise InvalidDataError(f"A {type(form).__name__} node must hold {fault}.")
    # In continuous time, the covariates are those of the interval's start.
    sources = np.concatenate(list(steps.values())) - form.is_in_continuous_time
    rows = np.zeros(len(part.cases.codes), int)
    rows[part.origin.steps] = np.arange(len(frame))
    for name in covariates if len(sources) else ():
        column, codes = _covariate(model, frame, name), np.full(len(rows), EMPTY)
        codes[part.origin.steps] = column.codes
        if is_constant(codes, lengths) if steady is None else name in steady:
            codes = carried(codes, lengths)
            readings.steady.append(name)
        if len(empty := sources[codes[sources] == EMPTY]):
            raise InvalidDataError(
                f"The covariate {name!r} is empty at {len(empty):,} of the rows or steps that read "
                f"it. The first is {part.origin.name(int(empty[0]))}. Drop those cases, or "
                "fill them in. In time, that takes a row for each skipped time."
            )
        index = frame.index.take(rows[sources])
        readings.covariates[name] = column._replace(codes=codes[sources], index=index)
    return readings


def _steps(
    model: Specification, part: Part, factors: Sequence[int], name: Label, asked: Collection[Label]
) -> Ints:
    cases, count = part.cases, len(model.names)
    slices = np.ones(len(cases.codes), int)
    slices[starts_of(cases.lengths)] = 0
    is_read: Bools = np.isin(slices, [v // count for v in model.copies[name] if v in factors])
    if not asked:
        is_read &= informative(model, cases).weights.repeat(cases.lengths) > 0
    if not any(model.name_of(parent) == name for parents in model.parents for parent in parents):
        # An empty leaf sums to 1 whatever its table.
        is_wanted = cases.codes[:, model.names.index(name)] >= 0
        is_wanted[part.origin.steps] |= name in asked
        is_read &= is_wanted
    return np.flatnonzero(is_read)


def _values(model: Specification, frame: Frame, part: Part, factor: int, name: Label) -> Floats:
    form, by_step = model.forms[factor], np.zeros(len(part.cases.codes))
    if form.is_in_continuous_time:
        by_step[1:] = np.diff(part.origin.times)  # type: ignore[union-attr]
    elif form.is_numeric:
        by_step[part.origin.steps] = frame.column(name).numbers() if frame.has(name) else np.nan
    return by_step


def _covariate(model: Specification, frame: Frame, name: Label) -> Column:
    if name in model.names:
        raise InvalidModelError(
            f"{name!r} is a node, so it cannot be in a formula. Draw an arrow from it, which gives "
            "each of its states its own coefficients; or take it out of the graph."
        )
    if not frame.has(name):
        hint = suggestion(name, frame.names)
        raise UnknownVariableError(f"The data have no column for the covariate {name!r}.{hint}")
    return frame.column(name).without_blanks()
