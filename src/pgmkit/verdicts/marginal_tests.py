"""Test each parameter alone against its exact distribution, or against reference draws.

The draws are turned into scores that are uniform if the draws are right, and the scores are tested
for location, spread and shape. A discrete parameter also has a test of how often each value was
drawn. Two more tests need no effective sample size, because one draw is enough to fail them: that
each draw is possible, and that none is too far out in a tail. A ``Finding`` holds the p-values, and
the diagnostics of the parameter's chains.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.verdicts.distributions import (
    INTERVAL,
    Categorical,
    Discrete,
    Reference,
    central_interval,
    is_constant,
    without_rounding,
)
from pgmkit.verdicts.mixing import LEVELS, Mixing, measure_mixing
from pgmkit.verdicts.parameters import Parameter, are_whole
from pgmkit.verdicts.significance import Cell, uniformity_p_values, worst_value, worst_value_against
from pgmkit.verdicts.transforms import (
    Sorted,
    UniformScores,
    continuous_scores,
    discrete_scores,
    fixed_generator,
    normal_quantiles,
    normal_scores,
    reference_scores,
    sort,
)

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
    p_values: dict[str, float] = field(
        default_factory=dict
    )  # after allowing for the number of tests
    hidden_mass: float = 0.0
    intervals: Sequence[Any] = ()  # that of the draws, and any exact one
    impossible: int = 0
    cell: Cell | None = None
    score_mixing: Mixing | None = None  # where spreading the ties makes it differ from ``mixing``
    reference_mixing: Mixing | None = None
    # The normal scores of the draws and of any reference, kept only while joint tests need them.
    normal: Floats | None = None
    reference_normal: Floats | None = None

    @property
    def p_value(self) -> float:
        return min(self.p_values.values(), default=1.0)


def measure(parameter: Parameter, stream: int, weight: float) -> Finding:
    """Test one parameter, with this ``weight`` in Bonferroni's rule. ``stream`` seeds its ties."""
    values, exact = parameter.values, parameter.exact
    if isinstance(exact, Reference):
        return _against_reference(parameter, stream, weight)
    draws = sort(values)
    if exact is None:
        return Finding(parameter, _diagnose(draws), intervals=[draws.quantiles(INTERVAL)])
    if isinstance(exact, Discrete):
        scores, mixing = discrete_scores(values, exact, stream), _diagnose(draws, exact)
    else:
        scores = continuous_scores(draws, exact, stream)
        mixing = measure_mixing(draws, scores.uniform)
    intervals = [draws.quantiles(INTERVAL), central_interval(exact)]
    finding = Finding(parameter, mixing, intervals=intervals)
    if is_node(parameter):
        # States have no order, so they have no location, spread or shape.
        tests = {"support": float(not scores.impossible)}
        return replace(finding, p_values=tests, impossible=scores.impossible)
    if isinstance(exact, Discrete):
        cell = worst_value(values, exact, mixing.least_ess)
        finding = replace(finding, cell=cell, score_mixing=measure_mixing(draws, scores.uniform))
    return _tested(finding, scores, weight)


def is_node(parameter: Parameter) -> bool:
    return isinstance(parameter.exact, Categorical) and parameter.exact.states is not None


def with_frequencies(node: Finding, weight: float, most_ess: float) -> Finding:
    """Test a node's states, once the effective size of its whole network is known."""
    cell = worst_value(node.parameter.values, node.parameter.exact, most_ess)
    assert cell is not None
    tests = node.p_values | {"frequency": min(1.0, cell.p_value / weight)}
    return replace(node, p_values=tests, cell=cell)


def _against_reference(parameter: Parameter, stream: int, weight: float) -> Finding:
    draws, reference = map(sort, without_rounding(parameter.values, parameter.exact.values))
    mixing, theirs = _diagnose(draws), _diagnose(reference)
    intervals = [draws.quantiles(INTERVAL), reference.quantiles(INTERVAL)]
    finding = Finding(parameter, mixing, intervals=intervals, reference_mixing=theirs)
    if mixing.is_constant and theirs.is_constant and draws.rising[0] == reference.rising[0]:
        return finding
    scores = reference_scores(draws, reference, stream)
    if are_whole(draws.values) and are_whole(reference.values):
        cell = worst_value_against(
            draws.values, reference.values, mixing.least_ess, theirs.least_ess
        )
        finding = replace(finding, cell=cell, score_mixing=measure_mixing(draws, scores.uniform))
    ranks = reference.doubled_ranks()
    if reference.has_ties():  # They are spread as they are in the scores of the draws.
        ranks = sort(ranks + fixed_generator(stream, 1).random(ranks.shape)).doubled_ranks()
    return _tested(replace(finding, reference_normal=normal_quantiles(ranks)), scores, weight)


def _tested(finding: Finding, scores: UniformScores, weight: float) -> Finding:
    normal, mixing = normal_scores(scores.uniform), finding.score_mixing or finding.mixing
    raw = uniformity_p_values(scores.uniform, normal, mixing, finding.reference_mixing)
    if finding.cell:
        raw["frequency"] = finding.cell.p_value
    tests = {"support": float(not scores.impossible)}
    tests |= {name: min(1.0, len(raw) * p / weight) for name, p in raw.items()}
    tests["tail"] = min(1.0, scores.tail_p_value / (weight * _TAIL_WEIGHT))
    return replace(
        finding,
        scores=scores.uniform,
        p_values=tests,
        hidden_mass=float(scores.hidden_mass),
        impossible=scores.impossible,
        normal=normal,
    )


def _diagnose(draws: Sorted, exact: Discrete | None = None) -> Mixing:
    """The mixing of draws that may rightly repeat: a constant, or a state that is nearly sure."""
    values = draws.values

    def may_stay_at(value: float) -> bool:
        known = np.mean(values == value) if exact is None else np.exp(exact.logpmf(value))
        return bool(known > 0.5 and (1 - known) * values.shape[1] < _DRAWS_ELSEWHERE)

    if is_constant(values) and (exact is None or may_stay_at(values.flat[0])):
        size = values.size  # every draw of a constant tells all
        return Mixing(size, size, np.full(len(LEVELS), float(size)), np.nan, [], [], True)
    mixing = measure_mixing(draws)
    frozen = [chain for chain in mixing.frozen_chains if not may_stay_at(values[chain, 0])]
    return replace(mixing, frozen_chains=frozen)
