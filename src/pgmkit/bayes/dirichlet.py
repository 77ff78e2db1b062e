"""Draws of tables whose rows, along the last axis, are Dirichlet distributions.

A parameter of zero stands for a state that is ruled out: its probability is exactly 0.
"""

import numpy as np
from scipy.special import log_softmax

from pgmkit.core.arrays import Floats
from pgmkit.core.tables import Tables


def _log_gammas(alpha: Floats, rng: np.random.Generator) -> Floats:
    """The natural logs of Gamma draws."""
    # A Gamma(a) draw underflows for small a. It is a Gamma(a + 1) draw times U^(1/a), whose log
    # does not (Marsaglia and Tsang, 2000).
    small = alpha < 1
    logs = np.log(rng.standard_gamma(alpha + small))
    with np.errstate(divide="ignore"):
        logs[small] -= rng.standard_exponential(small.sum()) / alpha[small]
    return logs


def draw_log_rows(alpha: Floats, rng: np.random.Generator) -> Floats:
    """The natural logs of a draw of each row."""
    return log_softmax(_log_gammas(alpha, rng), axis=-1)


def draw_log_entries(tables: Tables, alpha: Floats, rng: np.random.Generator) -> Floats:
    """The same for all the tables at once, with ``alpha`` by entry on its last axis."""
    logs = _log_gammas(alpha, rng)
    logs -= np.maximum.reduceat(logs, tables.row_starts, -1).repeat(tables.row_lengths, -1)
    return logs - np.log(tables.row_totals(np.exp(logs)))
