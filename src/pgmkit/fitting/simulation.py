"""New data and multiple imputations from a fit, in the shape of a user's frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Frame, row_name
from pgmkit.adapters.refilling import with_numbers, with_states
from pgmkit.adapters.to_pandas import decode_column
from pgmkit.core.arrays import Bools, Codes, Floats
from pgmkit.core.labels import Label
from pgmkit.core.states import StateIndex
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.fitting.covariance import Covariance
from pgmkit.inference.scoring import Predictor
from pgmkit.problem.dataset import only_given, with_any_conditions
from pgmkit.problem.specification import Specification


def simulate(predictor: Predictor, frame: Frame, rng: np.random.Generator) -> pd.DataFrame:
    model = predictor.model
    if any(form.is_exact(model.node_states[at]).any() for at, form in model.forms.items()):
        raise InvalidModelError(
            "With exact states the times are outcomes, so no new data can have this frame's. Fit "
            "without exact to simulate visits at fixed times."
        )
    _refuse_counted_rows(model, frame)
    part = predictor.read_whole(frame, completes=False)
    conditions = with_any_conditions(model, only_given(model, part.cases))
    unmeasured = [
        patterns._replace(values=patterns.values * np.nan)
        if regression.form.is_numeric
        else patterns
        for regression, patterns in zip(model.regressions, part.patterns, strict=True)
    ]
    blank = part._replace(cases=conditions, patterns=unmeasured)
    names = [name for name in model.names if frame.has(name) and name not in model.given]
    is_filled = part.cases.codes[part.origin.steps] >= 0
    return _with_draws(model, frame, names, is_filled, *predictor.on(blank).complete(blank, rng))


def imputations(
    predictor: Predictor, covariance: Covariance, frame: Frame, count: int, rng: np.random.Generator
) -> list[pd.DataFrame]:
    model, frames = predictor.model, []
    _refuse_counted_rows(model, frame)
    if not covariance.can_be_drawn:
        raise InvalidModelError(
            "The data do not determine this model, so its parameters cannot be drawn. Use fewer "
            "hidden states or terms; or, for tables, fit with an equivalent_sample_size."
        )
    part = predictor.read_whole(frame, completes=True)
    is_empty = part.cases.codes[part.origin.steps] < 0
    for at, name in enumerate(model.names):
        if name in (model.constants or ()):  # their codes are filled, but their cells may not be
            is_empty[:, at] = frame.column(name).without_blanks().codes < 0
    for _ in range(count):
        drawn = replace(
            predictor, tables=[covariance.drawn(rng)], solver=None, patterns=part.patterns
        )
        frames.append(_with_draws(model, frame, model.names, is_empty, *drawn.complete(part, rng)))
    return frames


def _with_draws(
    model: Specification,
    frame: Frame,
    names: Sequence[Label],
    where: Bools,
    codes: Codes,
    numbers: dict[Label, Floats],
) -> pd.DataFrame:
    """A copy of the frame with new values in some cells. A name that has no column gets one."""
    result = frame.to_pandas()
    for name in names:
        at, states = model.names.index(name), model.states[name]
        if not frame.has(name):
            result[name] = numbers[name] if name in numbers else decode_column(codes[:, at], states)
        elif where[:, at].any():
            column = result.iloc[:, place := frame.names.index(name)]
            if name in numbers:
                column = with_numbers(column, where[:, at], numbers[name])
            else:
                column = with_states(column, where[:, at], codes[:, at], StateIndex(name, states))
            result.isetitem(place, column)
    return result


def _refuse_counted_rows(model: Specification, frame: Frame) -> None:
    """All the cases that a row counts for would get the same draw."""
    if model.is_survey or model.weights is None or not frame.has(model.weights):
        return
    weights, name = frame.weights(model.weights), repr(model.weights)
    if (is_several := ~np.isin(weights, [0, 1])).any():
        row = int(is_several.argmax())
        advice = (
            " Then give each copy of a sequence a label of its own." if model.is_in_time else ""
        )
        raise InvalidDataError(
            f"Row {row_name(frame.index, row)} counts for {weights[row]:g} cases, which need a row "
            f"each. Pass frame.loc[frame.index.repeat(frame[{name}])].drop(columns={name}).{advice}"
        )
