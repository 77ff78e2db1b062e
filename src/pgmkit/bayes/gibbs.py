"""Gibbs sampling of CPDs from rows with gaps, by data augmentation (Tanner and Wong, 1987).

Given the tables, the engine draws all that each row leaves unobserved, exactly and together. Given
the completed rows, the tables have their closed form. A *sweep* does one and then the other, and so
leaves their joint posterior as it is.

The state is an array (chain, entry), so that all the chains advance in one pass of the engine. It
holds logs, because under small pseudo-counts an entry is often too small for a float.
"""

from typing import NamedTuple

import numpy as np

from pgmkit.bayes.conjugate import ConjugatePosterior
from pgmkit.bayes.relabelling import Relabelling
from pgmkit.core.arrays import Floats
from pgmkit.core.progress import progress_bar
from pgmkit.problem.problem import AnyLikelihood


class Target(NamedTuple):
    """The closed form, times a likelihood that is laid out for the chains."""

    conjugate: ConjugatePosterior
    likelihood: AnyLikelihood
    relabelling: Relabelling


def init(conjugate: ConjugatePosterior, counts: Floats, rng: np.random.Generator) -> Floats:
    """A state near the peaks that have these expected counts, one peak for each chain.

    One more count in every entry does not matter where there are many. But it lets rows into the
    entries that small pseudo-counts would close to them, so that chains can part ways there too.
    """
    return conjugate.draw_logs((counts + 1) * (conjugate.alpha > 0), rng)


def step(target: Target, state: Floats, rng: np.random.Generator) -> Floats:
    """The state after a try at relabelling, and a sweep."""
    entries = np.exp(target.relabelling.step(state, rng))
    return target.conjugate.draw_logs(target.likelihood.draw_counts(entries, rng), rng)


def run_chains(
    target: Target, state: Floats, tune: int, draws: int, thin: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The last state, and (chain, draw, entry): every ``thin``-th state's entries after warm-up."""
    kept = np.empty((len(state), draws, state.shape[1]))
    with progress_bar("Sampling", tune + draws * thin) as advance:
        for sweep in range(-tune, draws * thin):
            state = step(target, state, rng)
            if sweep >= 0:
                kept[:, sweep // thin] = state
            advance()
    return state, np.exp(kept, out=kept)
