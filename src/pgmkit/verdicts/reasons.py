"""Say in words why a run does not agree: what is wrong, where, and what to try next.

There are two kinds of reason. A *difference* is a test that failed, and makes the verdict
"disagree". One fault tends to fail several tests, so those that only follow from another are left
out, and each kind names its clearest case. An *alarm* is a sign that the chains have not explored
their target, whatever that is. It makes the verdict "inconclusive", because tests that pass on such
a run had little power.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pgmkit.adapters.arviz_results import SamplerRun
from pgmkit.core.effective_sizes import LEAST_ESS, effective_size_within_chains
from pgmkit.verdicts.distributions import Discrete, Reference
from pgmkit.verdicts.examination import Examination
from pgmkit.verdicts.joint_tests import JointFinding, Pair, Shares
from pgmkit.verdicts.marginal_tests import Finding
from pgmkit.verdicts.mixing import LEVELS, MOST_R_HAT
from pgmkit.verdicts.parameters import Parameter
from pgmkit.verdicts.significance import describe_share, share_p_value, shares_below
from pgmkit.verdicts.summaries import name_all
from pgmkit.verdicts.transforms import normal_ranks, normal_scores

_DISCRETE_ADVICE = (
    "Check the probabilities that the sampler draws from, and that it can reach every state."
)
_ADVICE = {
    "support": "Check that the draws are of the parameter itself, and not of a transform of it.",
    "location": "Check the prior, the data, and the Jacobian of any change of variable.",
    "spread": "Check for data counted twice or left out, and for a wrong scale or Jacobian.",
    "shape": "Check the family of the prior and the likelihood, and look for a cut-off tail.",
    "frequency": _DISCRETE_ADVICE,
    "tail": "Discard the starting point and the warm-up, and look at the trace plot.",
}
_GIBBS_DEPENDENCE = (
    "Check that the parameters are updated given each other's newest values, that they share no "
    "random numbers, and that their draws were not reordered apart."
)
_MODEL_DEPENDENCE = (
    "Check the model for a wrong sign or a missing term that links them, and that their draws were "
    "not reordered apart."
)
_BLOCK_UPDATES = "Update several variables at once."
_REPARAMETERISE = "reparameterise, as with a non-centred form of a hierarchical model"


class _Advice(NamedTuple):
    """What to try, where that depends on the sampler."""

    dependence: str
    frozen_chain: str
    path_length: str = ""
    divergences: str = "Lower the step size, or use NUTS"


_PATH_LENGTH = " With fixed-step HMC, try another path length."
# By a run's method. A bare array may have come from any sampler.
_ADVICE_BY_METHOD = {
    "nuts": _Advice(
        _MODEL_DEPENDENCE,
        f"Start elsewhere, raise target_accept, or {_REPARAMETERISE}.",
        divergences="Raise target_accept",
    ),
    "hmc": _Advice(_MODEL_DEPENDENCE, "Use a smaller step size, or NUTS.", _PATH_LENGTH),
    "gibbs": _Advice(_GIBBS_DEPENDENCE, _BLOCK_UPDATES),
    None: _Advice(
        f"{_MODEL_DEPENDENCE} A Gibbs sampler must update each given the others' newest values, "
        "with random numbers of its own.",
        "Use a smaller step size, or NUTS; with Gibbs, update several variables at once.",
        _PATH_LENGTH,
    ),
}
# Looking for modes takes many exact quantiles, so only the clearest cases are searched.
_SEARCHED_FOR_MODES = 10
# The share of the exact mass that rounding may hide from the tests. It is a choice, not measured.
MOST_HIDDEN = 0.25
# The thresholds at which ArviZ's energy plot and PyMC warn.
LEAST_BFMI = 0.3
MOST_AT_DEPTH_LIMIT = 0.05


def differences(examined: Examination) -> list[str]:
    """A reason for each test that fails, naming the clearest case."""
    alpha, for_sampler = examined.alpha, _ADVICE_BY_METHOD[examined.run.method]
    wrong = sorted((f for f in examined.findings if f.p_value < alpha), key=lambda f: f.p_value)
    modes = {f: text for f in wrong[:_SEARCHED_FOR_MODES] if (text := _missed_mode(f, alpha))}
    reasons = [
        f"There is a missed mode of {name_first(list(modes))}{_chance(first.p_value)}: "
        f"{modes[first]}. Start chains in every mode, or use tempering or sequential Monte Carlo."
        for first in list(modes)[:1]
    ]
    for test, advice in _ADVICE.items():
        if failed := [f for f in wrong if f not in modes and test in _faults(f, alpha)]:
            failed.sort(key=lambda finding: finding.p_values[test])
            first, named = failed[0], name_first(failed)
            chance = "" if test == "support" else _chance(first.p_values[test])
            if isinstance(first.parameter.exact, Discrete) and test != "tail":
                advice = _DISCRETE_ADVICE
            elif test == "spread":
                advice += for_sampler.path_length
            reasons.append(
                f"The {test} of {named} is off{chance}: {_evidence(test, first)}. {advice}"
            )
    return reasons + [_joint_reason(failed, for_sampler) for failed in joint_faults(examined)]


def joint_faults(examined: Examination) -> list[list[JointFinding]]:
    """The failed joint tests of each kind, clearest first, less those that a margin explains."""
    wrong = {f.parameter.name for f in examined.findings if f.p_value < examined.alpha}
    kinds: dict[str, dict[tuple[str, ...], JointFinding]] = {}
    for finding in sorted(examined.joint, key=lambda finding: finding.p_value):
        pair = finding.picture if isinstance(finding.picture, Pair) else None
        # A wrong margin changes every joint statistic, but not a correlation of ranks.
        is_telling = wrong.isdisjoint(finding.names + (pair.names if pair else ()))
        is_telling = is_telling or finding.test == "joint support" or bool(pair and pair.differs)
        if finding.p_value < examined.alpha and is_telling:
            kinds.setdefault(_kind(finding), {}).setdefault((pair or finding).names, finding)
    return [list(of_a_kind.values()) for of_a_kind in kinds.values()]


def _kind(finding: JointFinding) -> str:
    return finding.test if finding.test in ("joint support", "joint frequency") else "dependence"


def _joint_reason(failed: Sequence[JointFinding], for_sampler: _Advice) -> str:
    first, kind = failed[0], _kind(failed[0])
    names, evidence = first.names, first.evidence
    if kind == "dependence" and isinstance(pair := first.picture, Pair):
        names = pair.names
        if pair.differs:
            drawn, right = pair.correlations
            evidence = f"their rank correlation is {drawn:+.2f}, and should be about {right:+.2f}"
    others = _and_more(failed)
    chance = "" if kind == "joint support" else _chance(first.p_value)
    # No Hamiltonian sampler draws a network's states, even in a run that has one for the rest.
    advice = _GIBBS_DEPENDENCE if isinstance(first.picture, Shares) else for_sampler.dependence
    return f"The {kind} of {name_all(names)}{others} is off{chance}: {evidence}. {advice}"


def _chance(p: float) -> str:
    return " (p < 1e-15)" if p < 1e-15 else f" (p = {p:.1g})"


def _faults(finding: Finding, alpha: float) -> list[str]:
    """The failed tests, less those that only follow from another."""
    failed = [test for test, p in finding.p_values.items() if p < alpha]
    if "support" in failed:
        return ["support"]
    for telling in [("location", "spread"), ("frequency",)]:
        if found := [test for test in failed if test in telling]:
            return found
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
            middle = float(exact.ppf((low + high) / 2))
            return (
                f"about {high - low:.0%} of the draws should lie around {middle:.3g}, and "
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
    shares, ess = shares_below(finding.scores), finding.mixing.shape_ess
    at = share_p_value(shares, LEVELS, ess, normal.size).argmin()
    whose = "reference's" if isinstance(exact, Reference) else "exact"
    return f"{shares[at]:.1%} of the draws are below the {whose} {LEVELS[at]:.0%} quantile"


def alarms(
    runs: Sequence[SamplerRun], findings: Sequence[Finding], faults: Sequence[str] = ()
) -> list[str]:
    """The ``faults``, and then the reasons to doubt that the chains explored their target."""
    for_sampler = _ADVICE_BY_METHOD[runs[0].method if len(runs) == 1 else None]
    reasons = [*faults, *_chain_alarms(findings, for_sampler)]
    reasons += dict.fromkeys(reason for run in runs for reason in _sampler_alarms(run))
    if apart := [f for f in findings if f.mixing.r_hat > MOST_R_HAT]:
        apart.sort(key=lambda f: -f.mixing.r_hat)
        start = (
            f"The chains disagree on {name_first(apart)}: R-hat is {apart[0].mixing.r_hat:.4g}, "
            f"above {MOST_R_HAT}."
        )
        if apart[0].mixing.r_hat > 1.1 and _has_settled(apart[0].parameter):
            # This goes before any faults, as their cause. The effective size is left out, because
            # it now counts the modes and not the draws.
            settled = (
                f"{start} Each has settled in a place of its own, as in different modes, so more "
                "draws are unlikely to help. Break any symmetry of the model, or use tempering or "
                "sequential Monte Carlo."
            )
            return [settled, *reasons] if faults else [*reasons, settled]
        reasons.append(f"{start} Warm up and draw for longer, and look at the trace plot.")
    scarce = sorted(findings, key=lambda f: f.mixing.least_ess)
    if scarce := [f for f in scarce if not f.mixing.least_ess >= LEAST_ESS]:
        reasons.append(_too_few_draws(scarce, for_sampler))
    return reasons


def reference_alarms(examined: Examination) -> list[str]:
    findings = [
        Finding(replace(f.parameter, values=f.parameter.exact.values), f.reference_mixing)
        for f in examined.findings
        if f.reference_mixing is not None
    ]
    reasons = alarms(examined.reference_runs, findings)
    return [f"The reference is too poor to judge by. {reason}" for reason in reasons]


def name_first(findings: Sequence[Finding]) -> str:
    return findings[0].parameter.name + _and_more(findings)


def _and_more(cases: Sequence[object]) -> str:
    return f" (and {len(cases) - 1:,} more)" if len(cases) > 1 else ""


def _chain_alarms(findings: Sequence[Finding], for_sampler: _Advice) -> list[str]:
    reasons = []
    # A constant among parameters that move is the model's. If nothing moves, it is the sampler's.
    still = all(
        f.mixing.is_constant and not isinstance(f.parameter.exact, Discrete) for f in findings
    )
    if frozen := [f for f in findings if f.mixing.frozen_chains or still]:
        is_discrete = isinstance(frozen[0].parameter.exact, Discrete)
        reasons.append(
            f"Chain {min(frozen[0].mixing.frozen_chains, default=0)} of {name_first(frozen)} never "
            f"moved. {_BLOCK_UPDATES if is_discrete else for_sampler.frozen_chain}"
        )
    if coarse := [f for f in findings if f.hidden_mass > MOST_HIDDEN]:
        reasons.append(
            f"Floating point cannot tell apart {coarse[0].hidden_mass:.0%} of the exact mass of "
            f"{name_first(coarse)}. Use float64, another scale, or a less extreme prior."
        )
    if copied := [f for f in findings if f.mixing.twin_chains]:
        first, second = copied[0].mixing.twin_chains[0]
        reasons.append(
            f"Chains {first} and {second} of {name_first(copied)} are identical. Give each chain "
            "its own seed."
        )
    return reasons


def _sampler_alarms(run: SamplerRun) -> list[str]:
    reasons = []
    if run.diverging is not None and run.diverging.any():
        reasons.append(
            f"{np.count_nonzero(run.diverging):,} of {run.diverging.size:,} transitions diverged. "
            f"{_ADVICE_BY_METHOD[run.method].divergences}; {_REPARAMETERISE}; or use a less "
            "extreme prior."
        )
    if run.energy is not None and run.energy.shape[1] > 1:
        # The mean squared change of energy, over its variance (Betancourt, 2016).
        with np.errstate(all="ignore"):
            bfmi = np.mean(np.diff(run.energy, axis=1) ** 2, axis=1) / run.energy.var(1, ddof=1)
        if (bfmi < LEAST_BFMI).any():
            chain = np.unravel_index(np.nanargmin(bfmi), bfmi.shape)[0]
            reasons.append(
                f"The BFMI of chain {chain} is {np.nanmin(bfmi):.2f}, below {LEAST_BFMI}: the "
                "sampler moves slowly between energy levels, and may miss the tails. "
                "Reparameterise, as with a non-centred form of a hierarchical model."
            )
    if run.at_depth_limit is not None:
        shares = run.at_depth_limit.mean(axis=1)
        if shares.max() > MOST_AT_DEPTH_LIMIT:
            chain = np.unravel_index(shares.argmax(), shares.shape)[0]
            reasons.append(
                f"Chain {chain} reached the maximum tree depth in {shares.max():.0%} of its "
                "transitions. Raise max_treedepth, or rescale or decorrelate the parameters."
            )
    return reasons


def _too_few_draws(scarce: Sequence[Finding], for_sampler: _Advice) -> str:
    mixing = scarce[0].mixing
    sizes = {mixing.spread_ess: "spread", mixing.location_ess: "location"}
    # A quarter more than would just do, since the effective size is itself an estimate.
    advice = f"Draw at least {np.ceil(1.25 * LEAST_ESS / mixing.least_ess):,.0f} times as many."
    if mixing.location_ess > 5 * mixing.spread_ess:
        advice += f" The chains hop from side to side.{for_sampler.path_length}"
    return (
        f"The {sizes.get(mixing.least_ess, 'shape')} of {name_first(scarce)} has an effective "
        f"sample size of {int(mixing.least_ess)}, and needs {LEAST_ESS}. "
        f"{'Get the chains moving first.' if mixing.frozen_chains else advice}"
    )


def _has_settled(parameter: Parameter) -> bool:
    """Whether each chain mixes well by itself, in location and in spread."""
    ranks = np.array([normal_ranks(chain) for chain in parameter.values])
    return min(map(effective_size_within_chains, (ranks, ranks**2))) > 25 * len(ranks)
