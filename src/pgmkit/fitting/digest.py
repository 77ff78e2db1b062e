"""One number that stands for a fit's data, so that fits can be compared without keeping their rows.

Each step's modelled cells are hashed to a number, and those are summed with their weights. So the
order of the rows, of the columns and of the states does not matter, nor do the covariates.
"""

import numpy as np
from pandas.util import hash_array

from pgmkit.core.labels import Label
from pgmkit.core.rows import Cases
from pgmkit.core.states import state_names
from pgmkit.problem.dataset import observing_steps
from pgmkit.problem.problem import Problem


def digest_of(problem: Problem, cases: Cases) -> float:
    model, steps = problem.specification, np.zeros(len(cases.codes), np.uint64)
    for name, codes in zip(model.names, cases.codes.T, strict=False):
        if name not in model.given and name not in model.numeric:
            hashes = _hashes(name, np.array(state_names(model.states[name]), object))
            steps += hashes[codes] * (codes >= 0)
    for table in {table.column: table for table in problem.varying}.values():
        _, values, is_exact = problem.patterns[table.tie]
        # A time of entry is one more thing observed.
        is_observed = ~np.isnan(values) if table.in_logs else is_exact.any(axis=1)
        hashes = _hashes(model.name_of(table.scope[-1]), values) * is_observed
        steps += hashes[cases.codes[:, len(model.names) + table.column]]
    numbers = hash_array(steps) / 2**64 * observing_steps(model, cases)
    return float(numbers @ cases.weights.repeat(cases.lengths))


def _hashes(name: Label, values: np.ndarray) -> np.ndarray:
    """They differ between columns."""
    return hash_array(hash_array(values) + hash_array(np.array([str(name)], object)))
