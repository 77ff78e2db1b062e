"""Tables whose rows, along the last axis, are Dirichlet distributions.

A parameter of zero stands for a state that is ruled out: its probability is exactly 0.
"""

import numpy as np

from pgmkit.bayes.special import beta_quantile, beta_sd, log_rising
from pgmkit.core.arrays import Floats, sum_of_others
from pgmkit.core.tables import Tables


def summarize_entries(alpha: Floats, prob: float) -> dict[str, Floats]:
    """Each entry's mean, standard deviation and equal-tailed interval, flattened."""
    # An entry alone is Beta(its alpha, the sum of the others).
    a, b = alpha.ravel(), sum_of_others(alpha).ravel()
    mean = a / (a + b)
    free = (a > 0) & (b > 0)
    lower, upper = mean.copy(), mean.copy()
    lower[free], upper[free] = beta_quantile(a[free], b[free], [[(1 - prob) / 2], [(1 + prob) / 2]])
    return {"mean": mean, "sd": beta_sd(a, b), "lower": lower, "upper": upper}


def log_marginal_likelihood(prior: Floats, counts: np.ndarray) -> float:
    """The log of the prior mean of Π pⁿ: for each row, B(prior + counts) / B(prior).

    With B(a) = Π Γ(a) / Γ(Σ a), that is a rising factorial for each entry over one for the row.
    """
    seen = counts > 0
    by_row = log_rising(prior.sum(axis=-1), counts.sum(axis=-1))
    return float(log_rising(prior[seen], counts[seen]).sum() - by_row.sum())


def log_gammas(alpha: Floats, count: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """The natural logs of Gamma draws, with ``count`` as their leading axes."""
    # A Gamma(a) draw underflows for small a. It is a Gamma(a + 1) draw times U^(1/a), whose log
    # does not (Marsaglia and Tsang, 2000).
    small = alpha < 1
    logs = np.log(rng.standard_gamma(alpha + small, (*count, *alpha.shape)))
    if small.any():
        with np.errstate(divide="ignore"):
            logs[..., small] -= rng.standard_exponential((*count, small.sum())) / alpha[small]
    return logs


def draw_log_rows(alpha: Floats, count: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """The natural logs of draws of the table, with ``count`` as their leading axes."""
    logs = log_gammas(alpha, count, rng)
    logs -= logs.max(axis=-1, keepdims=True)
    return logs - np.log(np.exp(logs).sum(axis=-1, keepdims=True))


def draw_log_entries(tables: Tables, alpha: Floats, rng: np.random.Generator) -> Floats:
    """The same for all the tables at once, with ``alpha`` by entry on its last axis."""
    logs = log_gammas(alpha, (), rng)
    logs -= np.maximum.reduceat(logs, tables.row_starts, -1).repeat(tables.row_lengths, -1)
    return logs - np.log(tables.row_totals(np.exp(logs)))
