"""The command about a coin."""

from argparse import Namespace
from typing import Any

import pgmkit as pk
from pgmkit.cli.arguments import UsageError
from pgmkit.cli.inputs import Outcome, check_output

_HMC_DEFAULTS: dict[str, Any] = {"step_size": 0.05, "n_steps": 10}


def coin(arguments: Namespace) -> Outcome:
    from pgmkit.bayes.beta import digits_for

    posterior = _coin_posterior(arguments)
    digits = digits_for(posterior.sd)
    kind = "eti" if max(posterior.alpha, posterior.beta) < 1 else "hdi"
    low, high = posterior.interval(arguments.prob, kind)
    names = ("heads", "tails", "alpha", "beta", "mean", "sd", "log_evidence")
    data = {name: getattr(posterior, name) for name in names}
    data |= {"interval": [low, high], "prob": arguments.prob, "kind": kind}
    described = "equal-tailed interval (the density is U-shaped)"
    text = (
        f"{posterior}\n{100 * arguments.prob:g}% "
        f"{described if kind == 'eti' else 'highest-density interval'}: "
        f"{low:.{digits}g} to {high:.{digits}g}"
    )
    if not arguments.sample:
        return Outcome(text, data)
    steps = _HMC_DEFAULTS.copy() if arguments.sample == "hmc" else {}
    steps |= {name: value for name in steps if (value := getattr(arguments, name)) is not None}
    draws = pk.sample(posterior, method=arguments.sample, seed=arguments.seed, **steps)
    result = pk.compare(draws, posterior, alpha=arguments.alpha)
    data |= {"sampler": arguments.sample, "verdict": result.verdict, "reasons": result.reasons}
    text += f"\n\n{arguments.sample.upper()} against the closed form\n{result}"
    if arguments.report:
        pk.report(draws, posterior, alpha=arguments.alpha).save(arguments.report)
        text += f"\n\nWrote {arguments.report}."
    return Outcome(text, data, yes=bool(result))


def _coin_posterior(arguments: Namespace) -> Any:
    counts = {"heads": arguments.heads, "tails": arguments.tails}
    given = sum(count is not None for count in counts.values())
    if given != (2 if arguments.file is None else 0):
        raise UsageError("Give either a FILE of flips, or both --heads and --tails.")
    for option, allowed, needs in (
        ("column", arguments.file, "a FILE"),
        ("report", arguments.sample, "--sample"),
        ("step_size", arguments.sample == "hmc", "--sample hmc"),
        ("n_steps", arguments.sample == "hmc", "--sample hmc"),
    ):
        if getattr(arguments, option) is not None and not allowed:
            raise UsageError(f"--{option.replace('_', '-')} needs {needs}.")
    if arguments.report:
        check_output(arguments.report, "flips", arguments.file)
    if arguments.file is None:
        return pk.beta_posterior(prior=arguments.prior, **counts)
    from pgmkit.formats.flips import read_flips

    flips = read_flips(arguments.file, column=arguments.column, encoding=arguments.encoding)
    return pk.beta_posterior(flips, prior=arguments.prior)
