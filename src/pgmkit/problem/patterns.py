"""From a frame's covariates, measurements and times to the patterns that its steps show.

Each name with a form gets one more column of codes for each of its tables: its step's pattern. So
equal rows still merge. The steps that do not read the table all have the last pattern, a blank one.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.adapters.formulas import covariates_of, fit_design
from pgmkit.adapters.frames import Column, Frame
from pgmkit.core.arrays import EMPTY, Bools, Floats, Ints
from pgmkit.core.labels import Label, suggestion
from pgmkit.core.model import spread
from pgmkit.core.rows import Rows
from pgmkit.core.states import is_missing
from pgmkit.errors import InvalidDataError, InvalidModelError, UnknownVariableError
from pgmkit.problem.constants import carried, is_constant
from pgmkit.problem.dataset import Part, informative
from pgmkit.problem.regression import Patterns, Regression
from pgmkit.problem.specification import Specification


class _Readings(NamedTuple):
    """The steps at which one table is read, those of each of its names end to end."""

    steps: dict[Label, Ints]
    covariates: dict[Label, Column]
    values: Floats
    steady: list[Label]


def fit_regressions(model: Specification, frame: Frame, part: Part) -> tuple[Specification, Part]:
    """What the first frame decides: each design, and the scale of the values."""
    regressions, designs_by_step, first = [], [], model.tables.size
    for factors in filter(lambda factors: factors[0] in model.forms, model.tables.factors_of):
        form, factor = model.forms[factors[0]], factors[0]
        name, formulas = (
            model.name_of(factor),
            np.array(form.formulas(model.node_states[factor]), object),
        )
        distinct = list(dict.fromkeys(text for text in formulas.flat if text is not None))
        needed = list(dict.fromkeys(name for text in distinct for name in covariates_of(text)))
        readings = _read(model, frame, part, factors, needed, None, ())
        if not len(readings.values):
            raise InvalidDataError(
                f"No row reads the table of {model.nodes[factor]!r}, so it has no fit."
            )
        designs, matrices = zip(
            *(fit_design(t, readings.covariates, len(readings.values)) for t in distinct),
            strict=True,
        )
        formula_of_term = np.array([d.formula for d in designs for _ in d.terms], object)
        shape = [
            *model.tables.positions[factor].shape[:-1],
            formulas.shape[-1],
            len(formula_of_term),
        ]
        has_term = np.broadcast_to(formulas[..., None] == formula_of_term, shape).copy()
        size = readings.values.mean() if form.is_in_continuous_time else readings.values.std()
        is_one_of_two = sum(v in model.forms and v not in factors for v in model.copies[name]) or (
            len(factors) < model.slices and not form.is_in_continuous_time
        )
        title, signs = (
            model.nodes[factor] if is_one_of_two else name,
            _signs_of_exact(model, factor),
        )
        regressions.append(
            Regression(
                form,
                title,
                factors,
                designs,
                has_term,
                first,
                float(size) or 1.0,
                readings.steady,
                signs,
            )
        )
        designs_by_step.append((readings, np.hstack(matrices)))
        first += has_term.size
    model = replace(model, regressions=regressions)
    return model, _with_patterns(model, part, designs_by_step)


def read_patterns(model: Specification, frame: Frame, part: Part, asked: Collection[Label]) -> Part:
    """For any later frame. The covariates of the nodes ``asked`` are read in all of its rows."""
    designs_by_step = []
    for own in model.regressions:
        readings = _read(model, frame, part, own.factors, own.covariates, own.steady, asked)
        matrices = [
            design.matrix(readings.covariates, len(readings.values)) for design in own.designs
        ]
        designs_by_step.append((readings, np.hstack(matrices)))
    return _with_patterns(model, part, designs_by_step)


def pattern_at(model: Specification, regression: Regression, at: Mapping[Any, Any]) -> Patterns:
    """At one value of each covariate, and one unit of time."""
    if missing := [name for name in regression.covariates if is_missing(at.get(name))]:
        raise InvalidDataError(
            f"The table of {regression.title!r} depends on the covariate {missing[0]!r}, which "
            f"needs a value. Pass {{{missing[0]!r}: value}} to network_at, or to chain as at=."
        )
    columns = {
        name: Column(name, np.zeros(1, int), [at[name]], False, pd.RangeIndex(1))
        for name in regression.covariates
    }
    design = np.hstack([design.matrix(columns, 1) for design in regression.designs])
    return Patterns(design, np.ones(1), np.zeros((1, 1), bool))


def _read(
    model: Specification,
    frame: Frame,
    part: Part,
    factors: Any,
    covariates: list[Any],
    steady: Collection[Label] | None,
    asked: Collection[Label],
) -> _Readings:
    cases, origin, form = part.cases, part.origin, model.forms[factors[0]]
    is_later, is_a_row = np.ones(len(cases.codes), bool), np.zeros(len(cases.codes), bool)
    is_later[np.cumsum(cases.lengths) - cases.lengths], is_a_row[origin.steps] = False, True
    counts = (
        np.full(len(is_later), True)
        if asked
        else informative(model, cases).weights.repeat(cases.lengths) > 0
    )
    causes = {model.name_of(parent) for parents in model.parents for parent in parents}
    steps, values = {}, []
    for name in dict.fromkeys(map(model.name_of, factors)):
        is_read = np.isin(
            is_later, [v >= len(model.names) for v in model.copies[name] if v in factors]
        )
        if name not in causes:  # an empty leaf sums to 1 whatever its table
            is_read &= (cases.codes[:, model.names.index(name)] >= 0) | (is_a_row & (name in asked))
        steps[name], by_step = np.flatnonzero(is_read & counts), np.zeros(len(is_read))
        if form.is_in_continuous_time:
            by_step[1:] = np.diff(origin.times)  # type: ignore[union-attr]
        elif form.is_numeric:
            by_step[origin.steps] = frame.column(name).numbers() if frame.has(name) else np.nan
        values.append(by_step[steps[name]])
        if fault := form.check(values[-1]):
            raise InvalidDataError(f"{name!r} is a {type(form).__name__}, so it must hold {fault}.")
    # In continuous time, the covariates are those of the interval's start.
    sources = np.concatenate(list(steps.values())) - form.is_in_continuous_time
    readings = _Readings(steps, {}, np.concatenate(values), [])
    for name in covariates:
        column = _covariate(model, frame, name)
        codes = np.full(len(is_later), EMPTY, column.codes.dtype)
        codes[origin.steps] = column.codes
        if is_constant(codes, cases.lengths) if steady is None else name in steady:
            codes = carried(codes, cases.lengths)
            readings.steady.append(name)
        if (is_empty := codes[sources] == EMPTY).any():
            raise InvalidDataError(
                f"The covariate {name!r} is empty at {is_empty.sum():,} of the rows or steps that "
                f"{model.nodes[factors[0]]!r} reads. The first is "
                f"{origin.name(int(sources[is_empty.argmax()]))}. Fill them in, or drop the cases."
            )
        rows = np.maximum(np.cumsum(is_a_row)[sources] - 1, 0)
        index = frame.index.take(np.argsort(np.arange(len(is_later))[origin.steps])[rows])
        readings.covariates[name] = column._replace(codes=codes[sources], index=index)
    return readings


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


def _signs_of_exact(model: Specification, factor: int) -> dict[Label, Ints]:
    """The node's own exact states, and the states of its children that no other state can give."""
    form: Any = model.forms[factor]
    if not (form.is_in_continuous_time and (exact := form.exact_codes(model.node_states[factor]))):
        return {}
    is_other, signs = (
        ~np.isin(range(model.tables.cards[factor]), exact),
        {model.name_of(factor): np.array(exact)},
    )
    for child in filter(lambda child: factor in model.parents[child], model.supplied):
        zeros = (
            model.supplied_table(child) == 0 if child in model.fixed else model.binding_zeros(child)
        )
        if zeros is not None:
            by_others = ~zeros & spread(is_other, [factor], model.scopes[child])
            signs[model.name_of(child)] = np.flatnonzero(
                ~by_others.reshape(-1, zeros.shape[-1]).any(axis=0)
            )
    if not any(len(codes) and name not in model.hidden for name, codes in signs.items()):
        raise InvalidModelError(
            f"Nothing shows when the hidden {model.name_of(factor)!r} enters an exact state. Pass "
            "a model in which a child has a state that only it can give, or give the node a column."
        )
    return signs


def _with_patterns(model: Specification, part: Part, found: list[tuple[_Readings, Floats]]) -> Part:
    cases, columns, all_patterns = part.cases, [], []
    for regression, (readings, design) in zip(model.regressions, found, strict=True):
        is_entry = np.concatenate(list(_entries_to_exact(model, regression, part, readings)))
        keys = np.array([pd.factorize(key)[0] for key in (*design.T, readings.values, is_entry)])
        _, firsts, numbers = Rows(keys.T, np.ones(len(design))).distinct()
        ends = np.cumsum([len(steps) for steps in readings.steps.values()])
        for steps, own in zip(readings.steps.values(), np.split(numbers, ends[:-1]), strict=True):
            columns.append(np.full(len(cases.codes), len(firsts), np.int32))
            columns[-1][steps] = own
        form: Any = regression.form
        states = model.node_states[regression.factors[0]]
        is_exact = np.isin(range(len(states)), form.exact_codes(states) if is_entry.any() else ())
        all_patterns.append(
            Patterns(
                np.vstack([design[firsts], np.zeros(design.shape[1])]),
                np.append(readings.values[firsts], np.nan if form.is_numeric else 0),
                np.append(is_entry[firsts], False)[:, None] & is_exact,
            )
        )
    codes = np.vstack([cases.codes.T, *columns]).T
    return part._replace(cases=cases._replace(codes=codes), patterns=all_patterns)


def _entries_to_exact(
    model: Specification, regression: Regression, part: Part, readings: _Readings
) -> Iterator[Bools]:
    """Whether each step that is read is the first of its sequence to show an exact state."""
    cases, shows = part.cases, np.zeros(len(part.cases.codes), bool)
    for name, codes in regression.signs_of_exact.items():
        shows |= np.isin(cases.codes[:, model.names.index(name)], codes)
    so_far = np.concatenate([[0], shows.cumsum()])
    is_first = (
        so_far[1:] - so_far[np.cumsum(cases.lengths) - cases.lengths].repeat(cases.lengths) == 1
    )
    return ((shows & is_first)[steps] for steps in readings.steps.values())
