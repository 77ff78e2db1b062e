"""The reasons to doubt that chains have explored their target, whatever that is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pgmkit.adapters.arviz_results import Run
from pgmkit.core.effective_sizes import LEAST_ESS, effective_size_within_chains
from pgmkit.verdicts.exact import Discrete
from pgmkit.verdicts.examination import Examination
from pgmkit.verdicts.findings import Finding
from pgmkit.verdicts.mixing import MOST_R_HAT
from pgmkit.verdicts.parameters import Parameter
from pgmkit.verdicts.ranks import normal_ranks

# The share of the exact mass that rounding may hide from the tests.
MOST_HIDDEN = 0.25
# The thresholds at which ArviZ's energy plot and PyMC warn.
LEAST_BFMI = 0.3
MOST_AT_DEPTH_LIMIT = 0.05
SETTLED = (
    "Each has settled in a place of its own, as in different modes, so more draws are unlikely to "
    "help. Break any symmetry of the model, or use tempering or sequential Monte Carlo."
)


def alarms(run: Run, findings: Sequence[Finding]) -> list[str]:
    return [*_chain_alarms(findings), *_sampler_alarms(run), *_mixing_alarms(findings)]


def reference_alarms(examined: Examination) -> list[str]:
    findings = [
        Finding(replace(f.parameter, values=f.parameter.exact.values), f.reference_mixing, None, {})
        for f in examined.findings
        if f.reference_mixing is not None
    ]
    reasons = [reason for run in examined.reference_runs for reason in _sampler_alarms(run)]
    reasons = [*_chain_alarms(findings), *dict.fromkeys(reasons), *_mixing_alarms(findings)]
    return [f"The reference is too poor to judge by. {reason}" for reason in reasons]


def name_first(findings: Sequence[Finding]) -> str:
    others = f" (and {len(findings) - 1:,} more)" if len(findings) > 1 else ""
    return findings[0].parameter.name + others


def _chain_alarms(findings: Sequence[Finding]) -> list[str]:
    reasons = []
    # A constant among parameters that move is the model's. If nothing moves, it is the sampler's.
    still = all(
        f.mixing.is_constant and not isinstance(f.parameter.exact, Discrete) for f in findings
    )
    if frozen := [f for f in findings if f.mixing.frozen_chains or still]:
        reasons.append(
            f"Chain {min(frozen[0].mixing.frozen_chains, default=0)} of {name_first(frozen)} never "
            "moved. Use a smaller step size, or NUTS; for discrete states, update several at once."
        )
    if copied := [f for f in findings if f.mixing.twin_chains]:
        first, second = copied[0].mixing.twin_chains[0]
        reasons.append(
            f"Chains {first} and {second} of {name_first(copied)} are identical. Give each chain "
            "its own seed."
        )
    return reasons


def _sampler_alarms(run: Run) -> list[str]:
    reasons = []
    if run.diverging is not None and run.diverging.any():
        reasons.append(
            f"{np.count_nonzero(run.diverging):,} of {run.diverging.size:,} transitions diverged. "
            "Raise target_accept, lower the step size, or use a less extreme prior."
        )
    if run.energy is not None and run.energy.shape[1] > 1:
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


def _mixing_alarms(findings: Sequence[Finding]) -> list[str]:
    reasons = []
    if coarse := [f for f in findings if f.hidden_mass > MOST_HIDDEN]:
        reasons.append(
            f"Floating point cannot tell apart {coarse[0].hidden_mass:.0%} of the exact mass of "
            f"{name_first(coarse)}. Use float64, another scale, or a less extreme prior."
        )
    apart = [f for f in findings if f.mixing.r_hat > MOST_R_HAT]
    if apart := sorted(apart, key=lambda f: -f.mixing.r_hat):
        start = (
            f"The chains disagree on {name_first(apart)}: R-hat is {apart[0].mixing.r_hat:.4g}, "
            f"above {MOST_R_HAT}."
        )
        if apart[0].mixing.r_hat > 1.1 and _has_settled(apart[0].parameter):
            # The effective size then counts the modes, and not the draws.
            return [
                *reasons,
                f"{start} {SETTLED}",
            ]
        reasons.append(f"{start} Warm up and draw for longer, and look at the trace plot.")
    scarce = sorted(findings, key=lambda f: f.mixing.least_ess)
    if scarce := [f for f in scarce if not f.mixing.least_ess >= LEAST_ESS]:
        mixing = scarce[0].mixing
        sizes = {mixing.spread_ess: "spread", mixing.location_ess: "location"}
        advice = f"Draw at least {np.ceil(1.25 * LEAST_ESS / mixing.least_ess):,.0f} times as many"
        if mixing.location_ess > 5 * mixing.spread_ess:
            advice += ". The chains hop from side to side, so plain HMC needs another path length"
        reasons.append(
            f"The {sizes.get(mixing.least_ess, 'shape')} of {name_first(scarce)} has an effective "
            f"sample size of {int(mixing.least_ess)}, and needs {LEAST_ESS}. "
            f"{'Get the chains moving first' if mixing.frozen_chains else advice}."
        )
    return reasons


def _has_settled(parameter: Parameter) -> bool:
    """Whether each chain mixes well by itself, in location and in spread."""
    own = np.array([normal_ranks(chain) for chain in parameter.values])
    return min(map(effective_size_within_chains, (own, own**2))) > 25 * len(own)
