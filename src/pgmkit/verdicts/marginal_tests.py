"""Test each parameter alone against its exact distribution, or against reference draws.

The draws are turned into scores that are uniform if the draws are right, and the scores are tested
for location, spread and shape. A discrete parameter also has a test of how often each value was
drawn. Two more tests need no effective sample size, because one draw is enough to fail them: that
each draw is possible, and that none is too far out in a tail. A ``Finding`` holds the p-values, and
the diagnostics of the parameter's chains.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.verdicts.distributions import (
    Categorical,
    Discrete,
    Reference,
    is_constant,
)
from pgmkit.verdicts.mixing import LEVELS, Mixing, measure_mixing
from pgmkit.verdicts.parameters import Parameter, are_whole
from pgmkit.verdicts.significance import Cell, uniformity_p_values, worst_value, worst_value_against
from pgmkit.verdicts.transforms import find_jumps

# Wild draws have a chance near zero, so their test needs only a hundredth more of alpha.
_TAIL_WEIGHT = 0.01
# A discrete chain may rightly stay in one state, if it is expected elsewhere fewer times than this.
# Independent draws would then all stay with probability at least exp(-20), or 2e-9.
_DRAWS_ELSEWHERE = 20


@dataclass(frozen=True, eq=False)
class Finding:
    """With no exact distribution there are no scores and no tests."""

    parameter: Parameter
    mixing: Mixing
    scores: Floats | None = None
    # After allowing for the number of tests.
    p_values: dict[str, float] = field(default_factory=dict)
    hidden_mass: float = 0.0
    impossible: int = 0
    cell: Cell | None = None
    score_mixing: Mixing | None = None  # which differs from ``mixing`` where ties were spread
    reference_mixing: Mixing | None = None

    @property
    def p_value(self) -> float:
        return min(self.p_values.values(), default=1.0)


def measure(parameter: Parameter, stream: int, weight: float) -> Finding:
    """Test one parameter, with this ``weight`` in Bonferroni's rule. ``stream`` seeds its ties."""
    values, exact = parameter.values, parameter.exact
    if exact is None:
        return Finding(parameter, _diagnose(values))
    jumps, cell, theirs = find_jumps(values, exact), None, None
    scores, tests = jumps.scores(stream), {"support": float(not jumps.impossible)}
    if isinstance(exact, Reference):
        mixing, theirs = _diagnose(values), _diagnose(exact.values)
        if mixing.is_constant and theirs.is_constant and values.min() == exact.values.min():
            return Finding(parameter, mixing, reference_mixing=theirs)
        if is_counted := are_whole(values) and are_whole(exact.values):
            cell = worst_value_against(values, exact.values, mixing.least_ess, theirs.least_ess)
    elif is_counted := isinstance(exact, Discrete):
        mixing = _diagnose(values, exact)
        if is_node(parameter):
            # States have no order, so they have no location, spread or shape.
            return Finding(parameter, mixing, p_values=tests, impossible=jumps.impossible)
        cell = worst_value(values, exact, mixing.least_ess)
    else:
        mixing = measure_mixing(values, scores)
    of_scores = measure_mixing(values, scores) if is_counted else mixing
    raw = uniformity_p_values(scores, of_scores, theirs)
    if cell:
        raw["frequency"] = cell.p_value
    tests |= {name: min(1.0, len(raw) * p / weight) for name, p in raw.items()}
    tests["tail"] = min(1.0, jumps.tail_p_value() / (weight * _TAIL_WEIGHT))
    return Finding(
        parameter,
        mixing,
        scores,
        tests,
        jumps.hidden_mass,
        jumps.impossible,
        cell,
        of_scores,
        theirs,
    )


def is_node(parameter: Parameter) -> bool:
    return isinstance(parameter.exact, Categorical) and parameter.exact.states is not None


def with_frequencies(node: Finding, weight: float, most_ess: float) -> Finding:
    """Test a node's states, once the effective size of its whole network is known."""
    cell = worst_value(node.parameter.values, node.parameter.exact, most_ess)
    assert cell is not None
    tests = node.p_values | {"frequency": min(1.0, cell.p_value / weight)}
    return replace(node, p_values=tests, cell=cell)


def _diagnose(values: np.ndarray, exact: Discrete | None = None) -> Mixing:
    """The mixing of draws that may rightly repeat: a constant, or a state that is nearly sure."""

    def may_stay_at(value: float) -> bool:
        known = np.mean(values == value) if exact is None else np.exp(exact.logpmf(value))
        return bool(known > 0.5 and (1 - known) * values.shape[1] < _DRAWS_ELSEWHERE)

    if is_constant(values) and (exact is None or may_stay_at(values.flat[0])):
        size = values.size  # every draw of a constant tells all
        return Mixing(size, size, np.full(len(LEVELS), float(size)), np.nan, [], [], True)
    mixing = measure_mixing(values)
    frozen = [chain for chain in mixing.frozen_chains if not may_stay_at(values[chain, 0])]
    return replace(mixing, frozen_chains=frozen)
