"""One number that stands for a fit's data, so that fits can be compared without keeping their rows.

Each step's modelled cells are hashed to a number, and those are summed with their weights. So the
order of the rows, of the columns and of the states does not matter, nor do the covariates.
"""

import numpy as np
from pandas.util import hash_array

from pgmkit.core.labels import Label
from pgmkit.core.rows import Cases
from pgmkit.core.states import spelling
from pgmkit.problem.dataset import observing_steps
from pgmkit.problem.problem import Problem


def digest_of(problem: Problem, cases: Cases) -> float:
    model, steps = problem.specification, np.zeros(len(cases.codes), np.uint64)
    for name, codes in zip(model.names, cases.codes.T, strict=False):
        if name not in model.given and name not in model.numeric:
            hashes = np.array(list(map(_hash_of_state, model.states[name])))
            steps += _salted(hashes, name)[codes] * (codes >= 0)
    for table in {table.column: table for table in problem.varying}.values():
        _, values, is_exact = problem.patterns[table.tie]
        # A time of entry is one more thing observed.
        is_observed = ~np.isnan(values) if table.in_logs else is_exact.any(axis=1)
        hashes = _salted(hash_array(values), model.name_of(table.scope[-1])) * is_observed
        steps += hashes[cases.codes[:, len(model.names) + table.column]]
    numbers = hash_array(steps) / 2**64 * observing_steps(model, cases)
    return float(numbers @ cases.weights.repeat(cases.lengths))


def _hash_of_state(state: Label) -> np.uint64:
    """Alike for 1, 1.0 and "1"."""
    key = spelling(state)[1:]
    is_a_number = len(key) == 1 and not isinstance(key[0], str)
    return hash_array(np.array(key, float if is_a_number else object)).sum()


def _salted(hashes: np.ndarray, name: Label) -> np.ndarray:
    return hash_array(hashes + hash_array(np.array([str(name)], object)))
