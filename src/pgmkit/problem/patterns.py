"""From a frame's covariates, measurements and times to the patterns that its steps show.

Each name with a form gets one more column of codes for each of its tables: its step's pattern. So
equal rows still merge. The steps that do not read the table all have the last pattern, a blank one.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.adapters.formulas import covariates_of, fit_design
from pgmkit.adapters.frames import Column, Frame
from pgmkit.core.labels import Label
from pgmkit.core.memory import check_memory
from pgmkit.core.rows import Rows
from pgmkit.core.states import is_missing
from pgmkit.errors import InvalidDataError, PgmkitError
from pgmkit.problem.dataset import Part
from pgmkit.problem.exact_states import entries_to_exact
from pgmkit.problem.readings import Readings, read_table
from pgmkit.problem.regression import Patterns, Regression
from pgmkit.problem.specification import Specification


def fit_regressions(
    model: Specification, frame: Frame, part: Part, limit: float
) -> tuple[Specification, Part]:
    """What the first frame decides: each design, and the scale of the values."""
    regressions, first = [], model.tables.size
    for factors in filter(lambda factors: factors[0] in model.forms, model.tables.factors_of):
        with _naming(title_of(model, factors[0])):
            regressions.append(_fit_regression(model, frame, part, factors, first, limit))
        first += regressions[-1].has_term.size
    model = replace(model, regressions=regressions)
    part = read_patterns(model, frame, part, ())
    needed = sum(map(Regression.bytes_for, regressions, part.patterns))
    count = sum(len(patterns.values) for patterns in part.patterns)
    work = f"Fitting cpds to {count:,} distinct covariates, measurements and intervals"
    check_memory(needed, limit, work, ", or round them so that they repeat")
    return model, part


def read_patterns(model: Specification, frame: Frame, part: Part, asked: Collection[Label]) -> Part:
    """The covariates of the nodes ``asked`` are read in all of the frame's rows."""
    for own in model.regressions:
        with _naming(own.title):
            readings = read_table(
                model, frame, part, own.factors, own.covariates, own.steady, asked
            )
            part = _with_patterns(model, part, own, readings)
    return part


def pattern_at(regression: Regression, at: Mapping[Any, Any]) -> Patterns:
    """At one value of each covariate, and one unit of time."""
    columns: dict[Label, Column] = {}
    for name in regression.covariates:
        if is_missing(at.get(name)):
            raise InvalidDataError(
                f"The table of {regression.title!r} depends on the covariate {name!r}, which "
                f"needs a value. Pass {{{name!r}: value}} to network_at, or to chain as at=."
            )
        columns[name] = Column(name, np.zeros(1, int), [at[name]], False, pd.RangeIndex(1))
    return Patterns(regression.design_matrix(columns, 1), np.ones(1), np.zeros((1, 1), bool))


def title_of(model: Specification, factor: int) -> Label:
    """The bare name, if as a key of ``cpds`` it would mean this table and no other."""
    name, table_of = model.name_of(factor), model.tables.table_of
    copies = [v for v in model.copies[name] if table_of[v] != table_of[factor]]
    if model.forms[factor].is_in_continuous_time:
        copies = [v for v in copies if v in model.forms]
    return model.nodes[factor] if copies else name


@contextmanager
def _naming(title: Label) -> Iterator[None]:
    try:
        yield
    except PgmkitError as error:
        raise type(error)(f"In the table of {title!r}: {error}") from None


def _fit_regression(
    model: Specification, frame: Frame, part: Part, factors: Sequence[int], first: int, limit: float
) -> Regression:
    factor, form = factors[0], model.forms[factors[0]]
    formulas = np.array(form.formulas(model.node_states[factor]), object)
    distinct = [text for text in dict.fromkeys(formulas.flat) if text is not None]
    covariates = dict.fromkeys(name for text in distinct for name in covariates_of(text))
    readings = read_table(model, frame, part, factors, covariates)
    if not (count := len(readings.values)):
        raise InvalidDataError("No row reads it, so it has no fit. Take it out of cpds.")
    designs = [fit_design(text, readings.covariates, count, limit) for text in distinct]
    formula_of_term = np.array([own.formula for own in designs for _ in own.terms], object)
    has_term = formulas[..., None] == formula_of_term
    parents = model.tables.positions[factor].shape[:-1]
    scale = readings.values.mean() if form.is_in_continuous_time else readings.values.std()
    return Regression(
        form=form,
        title=title_of(model, factor),
        factors=factors,
        designs=designs,
        has_term=np.broadcast_to(has_term, parents + has_term.shape[-2:]).copy(),
        first=first,
        scale=float(scale) or 1.0,
        steady=readings.steady,
    )


def _with_patterns(
    model: Specification, part: Part, regression: Regression, readings: Readings
) -> Part:
    cases, form = part.cases, regression.form
    design = regression.design_matrix(readings.covariates, len(readings.values))
    is_exact = form.is_exact(model.node_states[regression.factors[0]])
    is_entry = np.concatenate(
        [
            entries_to_exact(model, name, is_exact, cases)[own]
            for name, own in readings.steps.items()
        ]
    )
    keys = np.array([pd.factorize(key)[0] for key in (*design.T, readings.values, is_entry)])
    _, firsts, numbers = Rows(keys.T, np.ones(len(design))).distinct()
    columns = np.full((len(readings.steps), len(cases.codes)), len(firsts), np.int32)
    for column, steps in zip(columns, readings.steps.values(), strict=True):
        column[steps], numbers = np.split(numbers, [len(steps)])
    patterns = Patterns(
        np.vstack([design[firsts], np.zeros(design.shape[1])]),
        np.append(readings.values[firsts], np.nan if form.is_numeric else 0),
        np.append(is_entry[firsts], False)[:, None] & is_exact,
    )
    codes = np.vstack([cases.codes.T, columns]).T
    return part._replace(cases=cases._replace(codes=codes), patterns=[*part.patterns, patterns])
