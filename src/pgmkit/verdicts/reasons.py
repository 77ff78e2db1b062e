"""Findings in words: what is wrong, where, and what to try next."""

from collections.abc import Sequence

import numpy as np

from pgmkit.adapters.arviz_results import Run
from pgmkit.verdicts import statistics
from pgmkit.verdicts.findings import Finding, count_outside
from pgmkit.verdicts.statistics import LEAST_ESS, LEVELS, MOST_HIDDEN, MOST_R_HAT

_ADVICE = {
    "support": "Check that the draws are of the parameter itself, and not of a transform of it.",
    "location": "Check the prior, the data, and the Jacobian of any change of variable.",
    "spread": "Check for data counted twice or left out, and for a wrong scale or Jacobian; with "
    "fixed-step HMC, try another path length.",
    "shape": "Check the family of the prior and the likelihood, and look for a cut-off tail or a "
    "missed mode.",
    "tail": "Discard the starting point and the warm-up, and look at the trace plot.",
}


def alarms(run: Run, findings: Sequence[Finding]) -> list[str]:
    """The reasons to doubt that the chains have explored their target."""
    reasons = []
    frozen = [f for f in findings if f.mixing.frozen_chains]
    if frozen:
        reasons.append(
            f"Chain {frozen[0].mixing.frozen_chains[0]} of {_named(frozen)} never moved. Unless "
            "it is a constant, use a smaller step size, or NUTS."
        )
    if copied := [f for f in findings if f.mixing.twin_chains]:
        first, second = copied[0].mixing.twin_chains[0]
        reasons.append(
            f"Chains {first} and {second} of {_named(copied)} are identical. Give each chain its "
            "own seed."
        )
    if run.diverging is not None and run.diverging.any():
        reasons.append(
            f"{np.count_nonzero(run.diverging):,} of {run.diverging.size:,} transitions diverged. "
            "Raise target_accept, lower the step size, or use a less extreme prior."
        )
    if coarse := [f for f in findings if f.hidden_mass > MOST_HIDDEN]:
        reasons.append(
            f"Floating point cannot tell apart {coarse[0].hidden_mass:.0%} of the exact mass of "
            f"{_named(coarse)}. Use float64, another scale, or a less extreme prior."
        )
    apart = sorted(findings, key=lambda f: -np.nan_to_num(f.mixing.r_hat))
    if apart := [f for f in apart if f.mixing.r_hat > MOST_R_HAT]:
        reasons.append(
            f"R-hat is {apart[0].mixing.r_hat:.4g}, above {MOST_R_HAT}, for {_named(apart)}: the "
            "chains differ. Warm up and draw for longer, and look at the trace plot."
        )
    scarce = sorted(findings, key=lambda f: f.mixing.least_ess)
    if scarce := [f for f in scarce if not f.mixing.least_ess >= LEAST_ESS]:
        mixing = scarce[0].mixing
        sizes = {mixing.spread_ess: "spread", mixing.location_ess: "location"}
        advice = f"Draw at least {np.ceil(1.25 * LEAST_ESS / mixing.least_ess):,.0f} times as many"
        if mixing.location_ess > 5 * mixing.spread_ess:
            advice = "The chains hop from side to side: change the path length of HMC, or use NUTS"
        reasons.append(
            f"The {sizes.get(mixing.least_ess, 'shape')} of {_named(scarce)} has an effective "
            f"sample size of {int(mixing.least_ess)}, and needs {LEAST_ESS}. "
            f"{'Get the chains moving first' if mixing.frozen_chains else advice}."
        )
    return reasons


def differences(findings: Sequence[Finding], alpha: float) -> list[str]:
    """A reason for each test that some parameter fails, naming the clearest case."""
    reasons = []
    for test, advice in _ADVICE.items():
        failed = [finding for finding in findings if test in _faults(finding, alpha)]
        if failed:
            failed.sort(key=lambda finding: finding.p_values[test])
            p = failed[0].p_values[test]
            chance = "" if test == "support" else " (p < 1e-15)" if p < 1e-15 else f" (p = {p:.1g})"
            reasons.append(
                f"The {test} of {_named(failed)} is off{chance}: {_evidence(test, failed[0])}. "
                f"{advice}"
            )
    return reasons


def _faults(finding: Finding, alpha: float) -> list[str]:
    """The failed tests, less those that only follow from another."""
    failed = [test for test, p in finding.p_values.items() if p < alpha]
    if "support" in failed:
        return ["support"]
    return [test for test in failed if test not in ("shape", "tail")] or failed


def _evidence(test: str, finding: Finding) -> str:
    assert finding.scores is not None
    if test == "support":
        low, high = finding.parameter.exact.support()
        return f"{count_outside(finding.parameter):,} of the draws lie outside [{low:g}, {high:g}]"
    if test == "tail":
        at = np.abs(finding.scores - 0.5).argmax()
        chain, draw = np.unravel_index(at, finding.scores.shape)
        value = finding.parameter.values[chain, draw]
        return f"draw {draw} of chain {chain} is {value:.6g}, too far out to be chance"
    normal = statistics.normal_scores(finding.scores)
    if test == "location":
        side = "high" if normal.mean() > 0 else "low"
        size = f"about {abs(normal.mean()):.2f}" if abs(normal.mean()) < 5 else "over 5"
        return f"the draws are {size} sd too {side}"
    if test == "spread":
        size = f"{normal.std():.2f}" if normal.std() < 3 else "over 3"
        return f"the draws are {size} times as wide as they should be"
    shares = statistics.shares_below(finding.scores)
    at = statistics.share_p_value(shares, LEVELS, finding.mixing.shape_ess, normal.size).argmin()
    return f"{shares[at]:.1%} of the draws are below the exact {LEVELS[at]:.0%} quantile"


def _named(findings: Sequence[Finding]) -> str:
    others = f" (and {len(findings) - 1:,} more)" if len(findings) > 1 else ""
    return findings[0].parameter.name + others
