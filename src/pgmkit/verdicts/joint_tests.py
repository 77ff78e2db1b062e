"""Test how parameters depend on each other, which no test of one parameter can see.

For the nodes of a network, the frequency of each joint state is tested.

Under a joint distribution the Rosenblatt scores of right draws are independent standard normals.
Four kinds of statistic test that, with equal weights:

- each score alone, which is a parameter given those before it;
- the correlation of two scores, or of their sizes, as when one is the scale of the other;
- the sum of their squares, which is their log density;
- their sum, which shows a weak dependence that all of them share.

Against reference draws, each correlation is compared with the reference's. Every statistic counts
in Bonferroni's rule, but only the few that are furthest off need an effective sample size.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.effective_sizes import effective_size
from pgmkit.verdicts.marginal_tests import Finding
from pgmkit.verdicts.mixing import measure_mixing
from pgmkit.verdicts.parameters import DrawnScope, Parameter, RandomVector
from pgmkit.verdicts.significance import (
    TESTS,
    describe_share,
    deviance_p_value,
    of_a_difference,
    share_deviance,
    uniformity_p_values,
    worst_cell,
)
from pgmkit.verdicts.transforms import fixed_generator, normal_ranks, normal_scores, ranks


@dataclass(frozen=True, eq=False)
class Pair:
    """Two parameters, with some of the sampler's draws and some right ones, as (2, draw)."""

    names: tuple[str, ...]
    drawn: np.ndarray
    right: np.ndarray
    right_label: str
    correlations: tuple[float, float]  # of their normal ranks: drawn, and right
    differs: bool  # whether those two are clearly apart


@dataclass(frozen=True, eq=False)
class Shares:
    """The joint states of some nodes whose shares of the draws are furthest off."""

    names: tuple[str, ...]
    cells: list[str]
    drawn: Floats
    right: Floats


@dataclass(frozen=True, eq=False)
class JointFinding:
    test: str
    names: tuple[str, ...]  # of the parameters at fault, or nearest to it
    p_value: float  # after allowing for the number of tests
    ess: float
    evidence: str
    picture: Pair | Shares | None = None  # of a test that failed


# Pairs are taken within blocks of this many neighbours, so that their number grows linearly.
BLOCK = 256
# How many of the statistics that look worst get an effective size. The others count as passed,
# which can cost power but never raises a false alarm. Both numbers are choices, not measured.
_MEASURED = 4
_DRAWS_SHOWN = 2000
_CELLS_SHOWN = 12


class _Score(NamedTuple):
    vector: RandomVector
    parameter: Parameter
    normal: Floats

    @property
    def name(self) -> str:
        return self.parameter.name


def examine_group(
    vectors: Sequence[RandomVector],
    findings: Mapping[Parameter, Finding],
    weight: float,
    alpha: float,
) -> list[JointFinding]:
    """The clearest case of each kind of statistic, with this Bonferroni ``weight`` for them all."""
    scores: list[_Score] = []
    results: list[JointFinding] = []
    rng = fixed_generator(0, 1)
    for vector in vectors:
        members = vector.parameters
        values = np.stack([parameter.values for parameter in members])
        margins = [_normal(findings[parameter]) for parameter in members]
        transformed = vector.joint.transform(values, margins, rng)
        scores += [_Score(vector, members[at], normal) for at, normal in transformed.normal.items()]
        if transformed.fault and not results:
            pair = _pair_at_fault([_Score(vector, members[0], margins[0])], np.inf)
            names = _names(members)
            results = [JointFinding("joint support", names, 0.0, np.nan, transformed.fault, pair)]
    if len(scores) < 2:
        return results
    alone, worst = _test_each(scores)
    paired, two = _test_pairs(scores, _distinct_share(findings[scores[0].parameter]))
    whole = _test_totals(scores)
    for result, suspects in [(alone, [worst]), (paired, two), *((w, [worst, *two]) for w in whole)]:
        p_value = min(1.0, 4 * result.p_value / weight)
        picture = _pair_at_fault(suspects, result.ess) if p_value < alpha else None
        results.append(replace(result, p_value=p_value, picture=picture))
    return results


def _normal(finding: Finding) -> Floats:
    assert finding.scores is not None
    return normal_scores(finding.scores)


def _names(members: Iterable[Parameter | _Score]) -> tuple[str, ...]:
    return tuple(member.name for member in members)


def _distinct_share(finding: Finding) -> float:
    """Identical chains count once, though no estimate of autocorrelation can see them."""
    return 1 - len(finding.mixing.twin_chains) / len(finding.parameter.values)


def _test_scores(test: str, names: tuple[str, ...], subject: str, normal: Floats) -> JointFinding:
    mixing = measure_mixing(normal)
    p_values = uniformity_p_values(special.ndtr(normal), mixing)
    kind = min(p_values, key=p_values.__getitem__)
    evidence = {
        "location": f"is about {abs(normal.mean()):.2f} sd too "
        + ("high" if normal.mean() > 0 else "low"),
        "spread": f"varies {normal.std():.2f} times as widely as it should",
        "shape": "has the wrong shape",
    }
    p_value = TESTS * p_values[kind]
    return JointFinding(test, names, p_value, mixing.least_ess, f"{subject} {evidence[kind]}")


def _test_each(scores: Sequence[_Score]) -> tuple[JointFinding, _Score]:
    def deviance(score: _Score) -> float:
        variance = max(score.normal.var(), 1e-300)
        return score.normal.mean() ** 2 + (variance - 1 - np.log(variance)) / 2

    tested = [
        (_test_scores("conditional", (s.name,), f"given the others, {s.name}", s.normal), s)
        for s in sorted(scores, key=deviance)[-_MEASURED:]
    ]
    result, score = min(tested, key=lambda item: item[0].p_value)
    return replace(result, p_value=len(scores) * result.p_value), score


def _test_totals(scores: Sequence[_Score]) -> list[JointFinding]:
    names, count = _names(scores), len(scores)
    total = sum(score.normal for score in scores)
    squares = sum(score.normal**2 for score in scores)
    density = normal_scores(special.chdtrc(count, squares))
    return [
        _test_scores("log density", names, "the log density of the draws", density),
        _test_scores("sum", names, "the sum of the standardised draws", total / np.sqrt(count)),
    ]


def _test_pairs(scores: Sequence[_Score], distinct: float) -> tuple[JointFinding, list[_Score]]:
    def with_sizes(at: int) -> list[Floats]:
        return [scores[at].normal, _normal_sizes(scores[at].normal)]

    def strengths(block: Ints) -> Floats:
        found = np.abs(_correlations([series for at in block for series in with_sizes(at)]))
        # The largest of the four correlations between two scores and their sizes.
        return np.maximum.reduce([found[a::2, b::2] for a in (0, 1) for b in (0, 1)])

    pairs, count = _strongest_pairs(len(scores), strengths)
    tested = []
    for first, second in pairs:
        for size, one in enumerate(map(_standardised, with_sizes(first))):
            for other_size, other in enumerate(map(_standardised, with_sizes(second))):
                r, ess = np.mean(one * other), distinct * effective_size(one * other)
                # For normal pairs, twice the log likelihood ratio is -n log(1 - r²).
                p = deviance_p_value(-ess * np.log1p(-min(r**2, 1 - 1e-16)), ess, one.size)
                tested.append((float(p), -abs(r), ess, first, second, size or other_size))
    p_value, _, ess, first, second, by_size = min(tested)
    two = [scores[first], scores[second]]
    evidence = (
        "the spread of one changes with the other in a way that it should not"
        if by_size
        else "they move together in a way that they should not"
    )
    return JointFinding("correlation", _names(two), 4 * count * p_value, ess, evidence), two


def examine_scope(scope: DrawnScope, most_ess: float, weight: float, alpha: float) -> JointFinding:
    shape, probabilities = scope.probabilities.shape, scope.probabilities.ravel()
    names = _names(scope.parameters)
    codes: Any = np.ravel_multi_index([p.values.astype(int) for p in scope.parameters], shape)

    def name(cell: int) -> str:
        states = zip(scope.parameters, np.unravel_index(cell, shape), strict=True)
        return ", ".join(f"{node.name}={node.exact.states[at]}" for node, at in states)

    if len(impossible := codes[probabilities[codes] == 0]):
        evidence = f"{len(impossible):,} of the draws are impossible, such as {name(impossible[0])}"
        result = JointFinding("joint support", names, 0.0, np.nan, evidence)
    else:
        cell = worst_cell(codes, probabilities, name, most_ess)
        p_value = min(1.0, cell.p_value / weight)
        result = JointFinding("joint frequency", names, p_value, cell.ess, describe_share(cell))
    if result.p_value >= alpha:
        return result
    shares = np.bincount(codes.ravel(), minlength=len(probabilities)) / codes.size
    shown = np.sort(np.argsort(-share_deviance(shares, probabilities.clip(0, 1)))[:_CELLS_SHOWN])
    picture = Shares(names, list(map(name, shown)), shares[shown], probabilities[shown])
    return replace(result, picture=picture)


def examine_against_reference(
    findings: Sequence[Finding], weight: float, alpha: float
) -> list[JointFinding]:
    """The correlation that differs most clearly from the reference's, if two parameters vary."""
    findings, rng = [f for f in findings if f.scores is not None], fixed_generator(0, 4)
    if len(findings) < 2:
        return []
    ours = list(map(_normal, findings))
    # The reference's ties are spread, as are those in the scores of the draws.
    ranked = (ranks(finding.parameter.exact.values) for finding in findings)
    theirs = [normal_ranks(own + rng.random(own.shape)) for own in ranked]

    def strengths(block: Ints) -> Floats:
        drawn, right = (_correlations([run[at] for at in block]) for run in (ours, theirs))
        return np.abs(_fisher(drawn) - _fisher(right))

    pairs, count = _strongest_pairs(len(findings), strengths)
    tested = []
    for first, second in pairs:
        r, variance, ess = _correlation_and_error(ours[first], ours[second])
        right, their_variance, their_ess = _correlation_and_error(theirs[first], theirs[second])
        ess = of_a_difference(_distinct_share(findings[0]) * ess, their_ess)
        # Scores are only as fine as the reference's ranks, which blurs a perfect correlation.
        gap = max(abs(r - right) - 10 / theirs[0].size, 0)
        deviance = ess * gap**2 / max(variance, their_variance, 1e-12)
        tested.append((float(deviance_p_value(deviance, ess, ours[0].size)), ess, first, second))
    p_value, ess, first, second = min(tested)
    two = [findings[first].parameter, findings[second].parameter]
    p_value, pair = min(1.0, count * p_value / weight), None
    if p_value < alpha:
        pair = _make_pair(two, np.stack([p.exact.values.ravel() for p in two]), "reference", ess)
    evidence = "they do not move together as in the reference"
    return [JointFinding("correlation", _names(two), p_value, ess, evidence, pair)]


def _correlation_and_error(one: Floats, other: Floats) -> tuple[float, float, float]:
    """The correlation r, and the variance and effective size of its influence function.

    To first order, a draw (a, b) in standard units moves r by (ab - r (a² + b²) / 2) / n. So r has
    the variance of that term divided by its effective size, whatever the joint distribution is.
    """
    one, other = _standardised(one), _standardised(other)
    r = float(np.mean(one * other))
    influence = one * other - r / 2 * (one**2 + other**2)
    return r, float(influence.var()), effective_size(influence)


def _strongest_pairs(
    size: int, strengths: Callable[[Ints], Floats]
) -> tuple[list[tuple[int, int]], int]:
    """The few strongest pairs within the blocks, and how many pairs those hold."""
    found, count = [], 0
    for block in np.array_split(np.arange(size), -(-size // BLOCK)):
        rows, columns = np.triu_indices(len(block), 1)
        of_pairs = strengths(block)[rows, columns]
        best = np.argsort(of_pairs)[-_MEASURED:]
        found += [(of_pairs[at], block[rows[at]], block[columns[at]]) for at in best]
        count += len(of_pairs)
    return [(first, second) for _, first, second in sorted(found)[-_MEASURED:]], count


def _correlations(series: Iterable[Floats]) -> Floats:
    rows = np.array([_standardised(one).ravel() for one in series])
    return rows @ rows.T / rows.shape[1]


def _standardised(series: Floats) -> Floats:
    return (series - series.mean()) / max(series.std(), 1e-20)


def _normal_sizes(normal: Floats) -> Floats:
    """How far each score is from zero, itself as a standard normal."""
    return normal_scores(special.erf(np.abs(normal) / np.sqrt(2)))


def _fisher(r: Floats | float) -> Floats:
    """Fisher's z, whose variance is about 1 / n for any r. It is kept finite at r = ±1."""
    return np.arctanh(0.999 * np.clip(r, -1, 1))


def _pair_at_fault(suspects: Sequence[_Score], ess: float) -> Pair:
    """A suspect, and the parameter whose correlation with it is furthest from that of exact draws.

    A score mixes a parameter with those before it, so a failed test may not name the pair itself.
    """
    vectors, rng = list(dict.fromkeys(score.vector for score in suspects)), fixed_generator(0, 2)
    parameters = [parameter for vector in vectors for parameter in vector.parameters]
    count = max(_DRAWS_SHOWN, 100_000 // len(parameters))
    right = np.concatenate([vector.joint.draw(count, rng) for vector in vectors])
    anchors = list(dict.fromkeys(parameters.index(score.parameter) for score in suspects))
    drawn = [parameter.values for parameter in parameters]
    ours, theirs = (_fisher(_correlations(map(normal_ranks, own))) for own in (drawn, right))
    gaps = np.abs(ours - theirs)
    np.fill_diagonal(gaps, -1)
    anchor = anchors[gaps[anchors].max(axis=1).argmax()]
    two = sorted([anchor, gaps[anchor].argmax()])
    pair = _make_pair([parameters[at] for at in two], right[two], "exact", ess)
    if pair.differs or len(anchors) != 2:
        return pair
    return _make_pair([parameters[at] for at in anchors], right[anchors], "exact", ess)


def _make_pair(two: Sequence[Parameter], right: np.ndarray, label: str, ess: float) -> Pair:
    drawn = np.stack([parameter.values.ravel() for parameter in two])
    ours, theirs = (float(_correlations(map(normal_ranks, s))[0, 1]) for s in (drawn, right))
    error = np.sqrt(1 / min(ess, drawn.shape[1]) + 1 / right.shape[1])
    differs = bool(abs(_fisher(ours) - _fisher(theirs)) > 4 * error)
    drawn, right = (s[:, :: -(-s.shape[1] // _DRAWS_SHOWN)].copy() for s in (drawn, right))
    return Pair(_names(two), drawn, right, label, (ours, theirs), differs)
