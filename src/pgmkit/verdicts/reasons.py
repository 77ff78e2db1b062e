"""Failed tests in words: what is wrong, where, and what to try next."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pgmkit.verdicts import statistics
from pgmkit.verdicts.alarms import name_first
from pgmkit.verdicts.exact import Discrete
from pgmkit.verdicts.examination import Examination
from pgmkit.verdicts.findings import Finding
from pgmkit.verdicts.frequencies import describe_share
from pgmkit.verdicts.joint_findings import JointFinding, Pair
from pgmkit.verdicts.mixing import LEVELS
from pgmkit.verdicts.reference import Reference
from pgmkit.verdicts.scores import normal_scores
from pgmkit.verdicts.tables import name_all

_DISCRETE_ADVICE = (
    "Check the probabilities that the sampler draws from, and that it can reach every state."
)
_ADVICE = {
    "support": "Check that the draws are of the parameter itself, and not of a transform of it.",
    "location": "Check the prior, the data, and the Jacobian of any change of variable.",
    "spread": "Check for data counted twice or left out, and for a wrong scale or Jacobian; with "
    "fixed-step HMC, try another path length.",
    "shape": "Check the family of the prior and the likelihood, and look for a cut-off tail.",
    "frequency": _DISCRETE_ADVICE,
    "tail": "Discard the starting point and the warm-up, and look at the trace plot.",
}
_JOINT_ADVICE = (
    "Check that the parameters are updated given each other's newest values, that they share no "
    "random numbers, and that their draws were not reordered apart."
)
# Looking for modes takes many exact quantiles, so only the clearest cases are searched.
_SEARCHED_FOR_MODES = 10


def differences(examined: Examination) -> list[str]:
    """A reason for each test that fails, naming the clearest case."""
    alpha = examined.alpha
    wrong = sorted((f for f in examined.findings if f.p_value < alpha), key=lambda f: f.p_value)
    modes = {f: text for f in wrong[:_SEARCHED_FOR_MODES] if (text := _missed_mode(f, alpha))}
    reasons = [
        f"There is a missed mode of {name_first(list(modes))}{_chance(first.p_value)}: "
        f"{modes[first]}. Start chains in every mode, or use tempering or sequential Monte Carlo."
        for first in list(modes)[:1]
    ]
    for test, advice in _ADVICE.items():
        if failed := [f for f in wrong if f not in modes and test in _faults(f, alpha)]:
            first = min(failed, key=lambda finding: finding.p_values[test])
            chance = "" if test == "support" else _chance(first.p_values[test])
            named = name_first([first, *(f for f in failed if f is not first)])
            if isinstance(first.parameter.exact, Discrete) and test != "tail":
                advice = _DISCRETE_ADVICE
            reasons.append(
                f"The {test} of {named} is off{chance}: {_evidence(test, first)}. {advice}"
            )
    return reasons + [_joint_reason(own) for own in joint_faults(examined)]


def joint_faults(examined: Examination) -> list[list[JointFinding]]:
    """The failed joint tests of each kind, clearest first, less those that a margin explains."""
    wrong = {f.parameter.name for f in examined.findings if f.p_value < examined.alpha}
    kinds: dict[str, dict[tuple[str, ...], JointFinding]] = {}
    for finding in sorted(examined.joint, key=lambda finding: finding.p_value):
        pair = finding.picture if isinstance(finding.picture, Pair) else None
        # A wrong margin changes every joint statistic, but not a correlation of ranks.
        is_own = wrong.isdisjoint(finding.names + (pair.names if pair else ()))
        is_own = is_own or finding.test == "joint support" or bool(pair and pair.differs)
        if finding.p_value < examined.alpha and is_own:
            kind = _kind(finding)
            kinds.setdefault(kind, {}).setdefault(pair.names if pair else finding.names, finding)
    return [list(own.values()) for own in kinds.values()]


def _kind(finding: JointFinding) -> str:
    return finding.test if finding.test.startswith("joint") else "dependence"


def _joint_reason(failed: Sequence[JointFinding]) -> str:
    first, kind = failed[0], _kind(failed[0])
    names, evidence = first.names, first.evidence
    if kind == "dependence" and isinstance(pair := first.picture, Pair):
        names = pair.names
        if pair.differs:
            drawn, right = pair.correlations
            evidence = f"their rank correlation is {drawn:+.2f}, and should be about {right:+.2f}"
    others = f" (and {len(failed) - 1:,} more)" * (len(failed) > 1)
    chance = "" if kind == "joint support" else _chance(first.p_value)
    return f"The {kind} of {name_all(names)}{others} is off{chance}: {evidence}. {_JOINT_ADVICE}"


def _chance(p: float) -> str:
    return " (p < 1e-15)" if p < 1e-15 else f" (p = {p:.1g})"


def _faults(finding: Finding, alpha: float) -> list[str]:
    """The failed tests, less those that only follow from another."""
    failed = [test for test, p in finding.p_values.items() if p < alpha]
    if "support" in failed:
        return ["support"]
    for telling in [("location", "spread"), ("frequency",)]:
        if own := [test for test in failed if test in telling]:
            return own
    return failed


def _missed_mode(finding: Finding, alpha: float) -> str:
    """A stretch between two troughs of the exact density that the draws all but leave out."""
    from scipy.signal import find_peaks

    exact, scores = finding.parameter.exact, finding.scores
    if scores is None or finding.cell is not None or isinstance(exact, Discrete):
        return ""
    if finding.impossible or finding.p_values["tail"] < alpha:
        return ""  # The draws are in no mode at all.
    # The quantiles of a reference are noisy, so there a trough must be wider and deeper.
    steps, depth = (40, 4) if isinstance(exact, Reference) else (200, 1.5)
    levels = (np.arange(steps) + 0.5) / steps
    # Quantiles lie furthest apart where the density is lowest.
    gaps = np.log(np.diff(exact.ppf(levels)).clip(1e-300))
    troughs = (find_peaks(gaps, prominence=np.log(depth))[0] + 1) / steps
    for low, high in pairwise([0, *troughs, 1]):
        # A trough is placed only to within half a step.
        inner = low + 0.5 / steps * (low > 0), high - 0.5 / steps * (high < 1)
        share = np.mean((scores >= inner[0]) & (scores <= inner[1]))
        if len(troughs) and share < (inner[1] - inner[0]) / 5:
            place = float(exact.ppf((low + high) / 2))
            return (
                f"about {high - low:.0%} of the draws should lie around {place:.3g}, and "
                f"{share:.1%} do"
            )
    return ""


def _evidence(test: str, finding: Finding) -> str:
    values, exact = finding.parameter.values, finding.parameter.exact
    if test == "support" and isinstance(exact, Discrete):
        value = values.flat[np.argmin(exact.logpmf(values.astype(np.float64)))]
        states = getattr(exact, "states", None)
        example = states[int(value)] if states else f"{value:.15g}"
        return f"{finding.impossible:,} of the draws are impossible, such as {example}"
    if test == "support":
        low, high = exact.support()
        return f"{finding.impossible:,} of the draws lie outside [{low:g}, {high:g}]"
    if test == "frequency":
        assert finding.cell is not None
        return describe_share(finding.cell)
    assert finding.scores is not None
    if test == "tail":
        chain, draw = np.unravel_index(np.abs(finding.scores - 0.5).argmax(), values.shape)
        return (
            f"draw {draw} of chain {chain} is {values[chain, draw]:.6g}, too far out to be chance"
        )
    normal = normal_scores(finding.scores)
    if test == "location":
        side = "high" if normal.mean() > 0 else "low"
        # Scores against a reference end where its draws do.
        most = 2 if isinstance(exact, Reference) else 5
        size = f"about {abs(normal.mean()):.2f}" if abs(normal.mean()) < most else f"over {most}"
        return f"the draws are {size} sd too {side}"
    if test == "spread":
        size = f"{normal.std():.2f}" if normal.std() < 3 else "over 3"
        return f"the draws are {size} times as wide as they should be"
    shares, ess = statistics.shares_below(finding.scores), finding.mixing.shape_ess
    at = statistics.share_p_value(shares, LEVELS, ess, normal.size).argmin()
    whose = "reference's" if isinstance(exact, Reference) else "exact"
    return f"{shares[at]:.1%} of the draws are below the {whose} {LEVELS[at]:.0%} quantile"
