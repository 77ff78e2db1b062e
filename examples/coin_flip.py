"""The coin study: a posterior known in closed form, and two samplers checked against it.

    python coin_flip.py [folder]

Writes an animation, a plot of both samplers and a report on each, to the folder (./pgmkit-output).
Exits with 1 if a sampler disagrees with the closed form.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import pgmkit as pk

TRUTH = 0.5
SEED = 12
ALPHA = 1e-5  # how often a right sampler may get "disagree"
SAMPLERS = {"hmc": {"step_size": 0.05, "n_steps": 10}, "nuts": {}}


def main(folder: str | Path = "pgmkit-output") -> int:
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)

    flips = np.random.default_rng(SEED).random(100) < TRUTH
    coin = pk.beta_posterior(flips, prior=(1, 1))
    low, high = coin.interval(0.94)
    print(coin)
    print(f"94% highest-density interval: {low:.4f} to {high:.4f}")
    print(f"Log evidence: {coin.log_evidence:.4f}")
    print(f"P(5 heads in the next 10): {coin.predictive(10).pmf(5):.4f}")
    pk.animate_updates(flips, truth=TRUTH).save(folder / "coin_updates.gif")

    runs, verdicts = {}, []
    for method, options in SAMPLERS.items():
        runs[method.upper()] = draws = pk.sample(coin, method=method, seed=SEED, **options)
        report = pk.report(draws, coin, alpha=ALPHA)
        verdicts.append(report.verdict)
        print(f"\n{method.upper()} against the closed form\n{report}")
        report.save(folder / f"coin_{method}.html")
    figure = Figure((6.4, 3.6), layout="constrained")
    pk.plot_posterior(coin, runs, truth=TRUTH, ax=figure.subplots())
    figure.savefig(folder / "coin_samplers.png")

    print(f"\nThe animation, the plot and the reports are in {folder.resolve()}")
    return int("disagree" in verdicts)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2]))
