"""Effective draws a second: pk.sample beside a hand-written PyMC model with one Bernoulli a flip.

    python sampling.py

Both run PyMC's NUTS for 4 chains of 1,000 warm-up iterations and 1,000 draws, after a first call
that fills the compilation caches. pm.sample keeps its defaults, so it uses up to four cores, and
pk.sample uses one. Each time runs from the flips to the result, and each result must not disagree
with the closed form.
"""

import importlib.util
import os
import statistics
import time

import numpy as np
import pymc as pm
from common import sized

import pgmkit as pk


def by_hand(flips, seed, **options):
    with pm.Model():
        p = pm.Beta("p", 1, 1)
        pm.Bernoulli("flips", p, observed=flips)
        return pm.sample(chains=4, random_seed=seed, nuts_sampler="pymc", quiet=True, **options)


def with_pgmkit(flips, seed, **options):
    return pk.sample(pk.beta_posterior(flips), seed=seed, **options)


def from_counts(coin, seed, **options):
    return pk.sample(coin, seed=seed, **options)


def measure(sampler, data, coin, repeats, **options):
    """The median seconds, and the median bulk effective draws a second."""
    seconds, rates = [], []
    options |= sized({}, {"draws": 25, "tune": 25})
    for seed in range(sized(repeats, 1)):
        start = time.perf_counter()
        draws = sampler(data, seed, **options)
        seconds.append(time.perf_counter() - start)
        result = pk.compare(draws, coin, alpha=1e-4)
        assert result.verdict != "disagree", result
        rates.append(result.table["ess_bulk"].item() / seconds[-1])
    return statistics.median(seconds), statistics.median(rates)


def show(flips, sampler, measured, baseline=None):
    seconds, rate = measured
    ratio = f"{rate / baseline[1]:.1f}" if baseline else ""
    print(f"| {flips:,} | {sampler} | {seconds:.2f} | {rate:,.0f} | {ratio} |", flush=True)


def main():
    print(f"PyMC {pm.__version__}, {os.cpu_count()} cores\n")
    print("| flips | sampler | seconds | effective draws a second | times hand-written |")
    print("|--:|---|--:|--:|--:|")
    samplers = ["pymc", "nutpie"] if importlib.util.find_spec("nutpie") else ["pymc"]
    for count, repeats in sized(((100, 5), (10**6, 1)), [(100, 1)]):
        flips = (np.random.default_rng(0).random(count) < 0.6).astype(int)
        coin = pk.beta_posterior(flips)
        by_hand(flips, 0, draws=10, tune=10)
        baseline = measure(by_hand, flips, coin, repeats)
        show(count, "hand-written", baseline, baseline)
        for name in samplers:
            with_pgmkit(flips, 0, draws=10, tune=10, nuts_sampler=name)
            ours = measure(with_pgmkit, flips, coin, 5, nuts_sampler=name)
            show(count, f"pk.sample, {name}", ours, baseline)
    coin = pk.beta_posterior(heads=6 * 10**8, tails=4 * 10**8)
    show(10**9, "pk.sample, pymc, from counts", measure(from_counts, coin, coin, 5))


if __name__ == "__main__":
    main()
