"""New data from a fit, in the shape of a user's frame."""

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Frame, row_name
from pgmkit.adapters.refilling import with_states
from pgmkit.core.states import StateIndex
from pgmkit.errors import InvalidDataError
from pgmkit.inference.scoring import Predictor
from pgmkit.problem.dataset import only_given
from pgmkit.problem.reading import check_given
from pgmkit.problem.specification import Specification


def simulate(predictor: Predictor, frame: Frame, rng: np.random.Generator) -> pd.DataFrame:
    model = predictor.model
    refuse_counted_rows(model, frame)
    part = predictor.read_whole(frame)
    check_given(model, part)
    conditions, given = only_given(model, part.cases), [model.names.index(n) for n in model.given]
    # Only a case that observes nothing may lack a condition, and it gets no new values.
    conditions.codes[:, given] = conditions.codes[:, given].clip(0)
    drawn = predictor.complete(part._replace(cases=conditions), rng)
    result, seen = frame.to_pandas(), part.cases.codes[part.origin.steps]
    for at, name in enumerate(model.names):
        if frame.has(name) and name not in model.given:
            place, states = frame.names.index(name), StateIndex(name, model.states[name])
            result.isetitem(
                place, with_states(result.iloc[:, place], seen[:, at] >= 0, drawn[:, at], states)
            )
    return result


def refuse_counted_rows(model: Specification, frame: Frame) -> None:
    """All the cases that a row counts for would get the same draw."""
    if model.weights is None or not frame.has(model.weights):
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
