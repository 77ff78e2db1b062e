"""All that is measured of each parameter of a run."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmkit.adapters.arviz_results import Run
from pgmkit.core.arrays import Floats
from pgmkit.core.progress import progress_bar
from pgmkit.verdicts import statistics
from pgmkit.verdicts.parameters import Parameter, pair_parameters
from pgmkit.verdicts.statistics import LEVELS, Mixing

# Location, spread and shape. A draw outside the support needs no share of alpha.
_TESTS = 3
# Wild draws have a chance near zero, so their test needs only a sliver of alpha.
_TAIL_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Finding:
    """With no exact distribution there are no scores and no tests."""

    parameter: Parameter
    mixing: Mixing
    scores: Floats | None
    p_values: dict[str, float]  # after allowing for the number of tests
    hidden_mass: float = 0.0

    @property
    def p_value(self) -> float:
        return min(self.p_values.values(), default=1.0)


def examine(run: Run, exact: Any, var_name: Any) -> list[Finding]:
    parameters = pair_parameters(run, exact, var_name)
    findings = []
    with progress_bar("Checking draws", len(parameters)) as advance:
        for parameter in parameters:
            findings.append(_measure(parameter, len(parameters)))
            advance()
    return findings


def _measure(parameter: Parameter, parameters: int) -> Finding:
    if parameter.exact is None:
        return Finding(parameter, statistics.measure_mixing(parameter.values), None, {})
    scores, hidden_mass = statistics.uniform_scores(parameter.values, parameter.exact)
    mixing = statistics.measure_mixing(parameter.values, scores)
    tests = {"support": 0.0 if count_outside(parameter) else 1.0}
    for name, p in statistics.p_values(scores, mixing).items():
        tests[name] = min(1.0, _TESTS * parameters * p)
    tail = statistics.tail_p_value(parameter.values, parameter.exact)
    tests["tail"] = min(1.0, parameters * tail / _TAIL_SHARE)
    return Finding(parameter, mixing, scores, tests, hidden_mass)


def level_of_shape_tests(alpha: float, parameters: int) -> float:
    return alpha / (_TESTS * parameters * len(LEVELS))


def count_outside(parameter: Parameter) -> int:
    values = parameter.values
    low, high = np.array(parameter.exact.support()).astype(values.dtype)
    return int(np.count_nonzero((values < low) | (values > high)))
