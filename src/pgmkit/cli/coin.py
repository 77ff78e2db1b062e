"""The command about a coin."""

from argparse import Namespace
from typing import Any

import pgmkit as pk
from pgmkit.cli.arguments import UsageError
from pgmkit.cli.inputs import Outcome, attributes, keywords
from pgmkit.formats.flips import read_flips

_HMC_DEFAULTS: dict[str, Any] = {"step_size": 0.05, "n_steps": 10}
_INTERVALS = {
    "eti": "equal-tailed interval (the density is U-shaped)",
    "hdi": "highest-density interval",
}


def coin(arguments: Namespace) -> Outcome:
    from pgmkit.bayes.beta import digits_for

    posterior = _coin_posterior(arguments)
    digits = digits_for(posterior.sd)
    kind = "eti" if max(posterior.alpha, posterior.beta) < 1 else "hdi"
    low, high = posterior.interval(arguments.prob, kind)
    data = attributes(posterior, "heads tails alpha beta mean sd log_evidence")
    data |= {"interval": [low, high], "prob": arguments.prob, "kind": kind}
    text = (
        f"{posterior}\n{100 * arguments.prob:g}% {_INTERVALS[kind]}: "
        f"{low:.{digits}g} to {high:.{digits}g}"
    )
    if not arguments.sample:
        return Outcome(text, data)
    steps = _HMC_DEFAULTS if arguments.sample == "hmc" else {}
    steps = steps | keywords(arguments, "step_size n_steps")
    draws = pk.sample(posterior, method=arguments.sample, seed=arguments.seed, **steps)
    result = pk.compare(draws, posterior, alpha=arguments.alpha)
    data |= {"sampler": arguments.sample, "verdict": result.verdict, "reasons": result.reasons}
    text += f"\n\n{arguments.sample.upper()} against the closed form\n{result}"
    if arguments.out:
        pk.report(draws, posterior, alpha=arguments.alpha).save(arguments.out)
        text += f"\n\nWrote {arguments.out}."
    return Outcome(text, data, yes=bool(result))


def _coin_posterior(arguments: Namespace) -> Any:
    counts = keywords(arguments, "heads tails")
    if len(counts) != (2 if arguments.flips is None else 0):
        raise UsageError("Give either a FILE of flips, or both --heads and --tails.")
    if arguments.column is not None and counts:
        raise UsageError("--column needs a FILE.")
    if arguments.out and not arguments.sample:
        raise UsageError("--report needs --sample.")
    if keywords(arguments, "step_size n_steps") and arguments.sample != "hmc":
        raise UsageError("--step-size and --n-steps need --sample hmc.")
    flips = (
        None if counts else read_flips(arguments.flips, **keywords(arguments, "column encoding"))
    )
    return pk.beta_posterior(flips, prior=arguments.prior, **counts)
