"""The covariance of a fit's values, in a form that serves any quantity that depends on them.

A fit's uncertainty is a set of independent standard normal *axes*. Each moves the values along a
combination of sparse *directions*. A quantity's *loadings* are its slopes along the axes, and their
squares sum to its variance, which is the delta method.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from pgmkit.core.arrays import Bools, Floats, owners_of
from pgmkit.core.cached import WithoutCaches, cached
from pgmkit.problem.space import ParameterSpace

# A quantity is not determined if this much of its change is along what the data leave flat. Less
# may be noise.
MOVES = 1e-2


@dataclass(frozen=True, eq=False)
class Covariance(WithoutCaches):
    space: ParameterSpace
    values: Floats
    measured: Any  # sparse (direction, value), for which the information was measured
    root: Floats  # (measured direction, axis)
    # These have a value an entry.
    row_counts: Floats  # of a row that is multinomial, and so needs no measuring; otherwise 0
    errors: Floats  # with the flat directions left out
    trials: Floats  # how many complete rows would pin the entry down as well
    on_boundary: Bools
    is_held: Bools  # at zero, from where it can only rise
    is_adrift: Bools  # even with the prior, it could be anything
    # What the data do not determine.
    is_unknown: Bools
    flat: Floats  # (direction, value), along which the likelihood is level here
    elsewhere: Floats  # far values that fit as well: for rows that no data reach, and coefficients
    rank: int
    is_singular: bool
    degrees_of_freedom: float = np.inf  # of a survey's estimate of it

    def quantile(self, prob: float) -> float:
        """How many errors an interval reaches to each side."""
        tail, freedom = (1 + prob) / 2, self.degrees_of_freedom
        return float(special.ndtri(tail) if freedom == np.inf else special.stdtrit(freedom, tail))

    @cached
    def directions(self) -> Any:
        """The measured ones, and then an axis for each entry of a multinomial row.

        That moves a share √(p / n) of the row on to the entry, so that in all the row's covariance
        is (diag p − ppᵀ) / n.
        """
        tables, entries = self.space.tables, self.values[: self.space.tables.size]
        own, shape = np.flatnonzero(self.row_counts * entries), (len(entries), len(self.values))
        rows = owners_of(tables.row_lengths)
        by_row = sparse.csr_array((entries, (rows, np.arange(len(entries)))), shape)
        moves = sparse.eye_array(*shape, format="csr")[own] - by_row[rows[own]]
        sizes = sparse.diags_array(np.sqrt(entries[own] / self.row_counts[own]))
        return sparse.vstack([self.measured, sizes @ moves], "csr")

    def loadings(self, slopes: Floats) -> Floats:
        """From (quantity, direction) to (quantity, axis)."""
        return np.hstack([slopes[:, : len(self.root)] @ self.root, slopes[:, len(self.root) :]])

    def is_undetermined(self, slopes: Floats, along_flat: Floats, far: Floats, noise: Any) -> Bools:
        """By quantity, from its slopes and from how much it differs ``elsewhere``."""
        size, flat, error = (
            np.linalg.norm(a, axis=1) for a in (slopes, along_flat, self.loadings(slopes))
        )
        return ~((flat <= MOVES * size + noise) & (np.abs(far) <= MOVES * error + noise))

    def moved(self, along_axes: Floats | None, lifts: Floats) -> Floats:
        """The values so many errors along the axes, with the held entries lifted by these odds.

        An entry goes to Wilson's bound for its own number of errors. To first order that is the
        straight move, and it stays a probability however far it goes.
        """
        space, shifts = self.space, np.zeros(len(self.values))
        if along_axes is not None:
            by_root, rest = np.split(along_axes, [self.root.shape[1]])
            shifts = self.directions.T @ np.append(self.root @ by_root, rest)
        values, size = self.values + shifts, space.tables.size
        scores = shifts[:size] / np.where(self.errors > 0, self.errors, np.inf)
        values[:size] = wilson_bound(self.values[:size], self.trials, scores, space.directed)
        values[:size][self.is_held] += lifts
        return self.normalised(values)

    def normalised(self, values: Floats) -> Floats:
        """In place."""
        entries = values[: self.space.tables.size]
        np.maximum(entries, 0, out=entries)
        entries /= self.space.tables.row_totals(entries) if self.space.directed else 1
        return values

    @property
    def can_be_drawn(self) -> bool:
        """Only a CPD's own row can be drawn from a flat posterior, where the data leave it open."""
        space = self.space
        if not space.directed:
            return not self.is_singular or bool(space.pseudo_counts.any())
        coefficients = self.measured[:, space.tables.size :].count_nonzero(axis=1) > 0
        has_ridge = space.specification.hidden and self.rank < len(self.root)
        return not has_ridge and coefficients.sum() >= space.coefficients

    def drawn(self, rng: np.random.Generator) -> Floats:
        """From about their posterior: Jeffreys's for a zero count, and a flat one for no data."""
        axes = self.root.shape[1] + self.directions.shape[0] - len(self.root)
        lifts = rng.gamma(0.5, 1 / self.trials[self.is_held])
        values, totals = self.moved(rng.standard_normal(axes), lifts), self.space.tables.row_totals
        if self.space.directed:
            entries, gammas = values[: len(self.errors)], rng.standard_exponential(len(self.errors))
            shares = gammas / totals(gammas * self.is_adrift).clip(1e-300)
            np.copyto(entries, shares * totals(entries * self.is_adrift), where=self.is_adrift)
        return values


def each_of(directions: Any) -> Iterator[Floats]:
    """The rows of a sparse matrix."""
    return (directions[[at]].toarray()[0] for at in range(directions.shape[0]))


def wilson_bound(estimates: Floats, trials: Floats, z: Any, are_shares: bool) -> Floats:
    """For shares or else for odds: the lower bound where z is negative (Wilson, 1927).

    It is the share p that lies z of its own standard errors from the estimate, a root of
    (estimate − p)² = z² p(1 − p) / trials. So the two are within 0 and 1, and apart even at either.
    """
    shares = estimates if are_shares else estimates / (1 + estimates)
    pull = z**2 / np.maximum(trials, 1e-12)
    reach = np.sign(z) * np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)
    ends = (shares + pull / 2 + reach) / (1 + pull)
    ends = np.where(z < 0, ends.clip(0, shares), ends.clip(shares, 1))  # against rounding
    return ends if are_shares else ends / np.maximum(1 - ends, 1e-300)
