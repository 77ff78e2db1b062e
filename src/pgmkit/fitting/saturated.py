"""The saturated model, which gives each distinct row its share of the rows with its conditions."""

import math

import numpy as np
from scipy.special import xlogy

from pgmkit.circuit.rows import RowPlanner
from pgmkit.core.rows import Cases
from pgmkit.problem.counting import Observed
from pgmkit.problem.problem import Problem

_MOST_CELLS_COUNTED = 10**6  # past this, no data could fill the table, and its zeros do not matter


def deviance(rows: Cases, conditions: Cases, log_likelihood: float) -> float:
    """Both are distinct, and the rows complete but for their hidden nodes."""
    total = rows.weights.sum()
    within, across = (xlogy(c.weights, c.weights / total).sum() for c in (rows, conditions))
    return max(0.0, 2 * float(within - across - log_likelihood))


def degrees_of_freedom(
    problem: Problem, observed: Observed, conditions: Cases, parameters: int
) -> int | None:
    """For each distinct set of conditions the cells less one, and then less the parameters.

    Sequences have a table only if they are short, and of one length. Otherwise only a figure below
    zero means something: that even the longest could not determine the parameters.
    """
    space, model, sets = problem.space, problem.specification, len(conditions.weights)
    if model.forms:
        return None
    is_seen = observed.gaps[: len(model.names)] < observed.steps
    cards = [
        space.tables.cards[v] for v in np.flatnonzero(is_seen) if v not in model.given_variables
    ]
    if model.is_in_time:
        cells = math.prod(cards) ** int(min(conditions.lengths.max(), 64))
        left = (cells - 1) * sets - parameters
        return (
            left
            if left < 0 or (cells <= _MOST_CELLS_COUNTED and not np.ptp(conditions.lengths))
            else None
        )
    cells = sets * math.prod(cards)
    if is_seen.all() and not space.support.all() and cells <= _MOST_CELLS_COUNTED:
        # With a 1 for each entry that may occur, a row's mass is its number of possible cells.
        planner = RowPlanner(space.tables, problem.budget, among=model.counted_factors)
        scores = planner.lay(conditions.codes, conditions.weights).scores(
            space.support.astype(float)
        )
        cells = round(np.exp(scores.log_masses).sum())
    return cells - sets - parameters
