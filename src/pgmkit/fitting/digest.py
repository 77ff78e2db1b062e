"""One number that stands for a fit's data, so that fits can be compared without keeping their rows.

Each step's modelled cells are hashed to a number, and those are summed with their weights. So the
order of the rows, of the columns and of the states does not matter, nor do the covariates.
"""

from typing import Any

import numpy as np
from pandas.util import hash_array

from pgmkit.core.rows import Cases
from pgmkit.core.states import spelling
from pgmkit.problem.dataset import observing_steps
from pgmkit.problem.problem import Problem


def digest_of(problem: Problem, cases: Cases) -> float:
    model, steps = problem.specification, np.zeros(len(cases.codes), np.uint64)

    def add(name: Any, hashes: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> None:
        salt = hash_array(np.array([str(name)], object))
        steps[:] += hash_array(hashes + salt)[codes] * counts

    for name, codes in zip(model.names, cases.codes.T, strict=False):
        if name not in model.given and name not in model.numeric:
            keys = [spelling(state)[1:] for state in model.states[name]]
            hashes = [
                hash_array(
                    np.array(key, object if isinstance(key[0], str) or len(key) > 1 else float)
                ).sum()
                for key in keys
            ]
            add(name, np.array(hashes), codes, codes >= 0)
    for table in {table.column: table for table in problem.varying}.values():
        name, codes = (
            model.name_of(table.scope[-1]),
            cases.codes[:, len(model.names) + table.column],
        )
        _, values, is_exact = problem.patterns[table.tie]
        # A time of entry is one more thing observed.
        counts = ~np.isnan(values) if table.in_logs else is_exact.max(axis=1)
        add(name, hash_array(values), codes, counts[codes])
    numbers = hash_array(steps) / 2**64 * observing_steps(model, cases)
    return float(numbers @ cases.weights.repeat(cases.lengths))
