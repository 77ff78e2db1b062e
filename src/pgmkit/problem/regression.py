"""A form on one of the model's tables: its coefficients, and its table for each pattern.

A fit's *values* are the entries of the specification's tables, and then the coefficients of each
regression. A node with a form keeps its place among the entries, which the likelihood does not
read. In a finished fit that holds its table on average over the rows.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgmkit.adapters.formulas import Design
from pgmkit.adapters.frames import Column
from pgmkit.core.arrays import Bools, Floats, Ints
from pgmkit.core.cached import WithoutCaches, cached
from pgmkit.core.labels import Label
from pgmkit.cpds.form import Form, Inputs

_COPIES_OF_A_TABLE, _COPIES_OF_INFORMATION, _COPIES_FOR_A_SERIES = 20, 5, 40
_SMALLEST_ENTRY = 1e-280  # but for 0; a slope is a weight over an entry, and must stay finite


class Patterns(NamedTuple):
    """The distinct things that a frame shows one regression."""

    design: Floats  # (pattern, term)
    values: Floats  # by pattern
    is_exact: Bools  # (pattern, state)


@dataclass(frozen=True, eq=False)
class Regression(WithoutCaches):
    """Coefficients have the axes (parents..., predictor, term), with the designs end to end."""

    form: Form
    title: Label  # what the user calls it
    factors: Sequence[int]  # that share it
    designs: Sequence[Design]
    has_term: Bools  # whether a predictor's formula has the term
    first: int  # where the coefficients start among the values
    scale: float
    steady: Sequence[Label]  # the covariates that are constant in every sequence

    @property
    def covariates(self) -> list[Label]:
        return list(dict.fromkeys(name for design in self.designs for name in design.kinds))

    @cached
    def terms(self) -> list[str]:
        return [term for design in self.designs for term in design.terms]

    @cached
    def positions(self) -> Ints:
        return self.first + np.arange(self.has_term.size).reshape(self.has_term.shape)

    def design_matrix(self, covariates: Mapping[Label, Column], rows: int) -> Floats:
        return np.hstack([design.matrix(covariates, rows) for design in self.designs])

    def bytes_for(self, patterns: Patterns) -> float:
        """The most that a fit holds at once for the tables, their counts and their information."""
        *parents, predictors, terms = self.has_term.shape
        copies = _COPIES_OF_A_TABLE + _COPIES_OF_INFORMATION * predictors
        copies += _COPIES_FOR_A_SERIES * self.form.is_in_continuous_time
        return 8 * len(patterns.values) * (copies * math.prod(parents) * predictors + 4 * terms)

    def is_used(self, support: Bools) -> Bools:
        """By coefficient, under the zeros of the node's table."""
        return self.has_term & (support[..., None] if self.form.has_reference else True)

    def count_parameters(self, support: Bools, is_reached: Bools) -> int:
        counts = self.is_used(support).sum(axis=-1) * is_reached.any(axis=-1, keepdims=True)
        return int(counts.sum() - (counts.max(axis=-1).sum() if self.form.has_reference else 0))


class BoundRegression:
    """A regression on a frame's patterns. ``support`` is that of its node's plain table."""

    def __init__(self, regression: Regression, patterns: Patterns, support: Bools) -> None:
        self.regression, self.form, self.design = regression, regression.form, patterns.design
        self.is_used, self.positions = regression.is_used(support), regression.positions
        self.shape = (len(patterns.values), *support.shape)  # of the table
        self.size, self.units = math.prod(self.shape), self.form.units(regression.scale)
        covariates = np.arange(0)
        if self.form.is_in_continuous_time:
            self.design, covariates = np.unique(patterns.design, return_inverse=True, axis=0)
        by_pattern = (len(patterns.values), *[1] * (support.ndim - 1), -1)
        self.inputs = Inputs(
            patterns.values.reshape(by_pattern),
            patterns.is_exact.reshape(by_pattern),
            regression.has_term.max(axis=-1) if self.form.is_in_continuous_time else support,
            covariates.ravel(),
            regression.scale,
        )
        self.is_empty = np.flatnonzero(np.isnan(patterns.values))
        self._latest: tuple[Floats | None, Floats] = None, np.empty(0)

    def eta(self, coefficients: Floats) -> Floats:
        by_predictor = (coefficients * self.is_used).reshape(-1, self.design.shape[1])
        return (self.design @ by_predictor.T).reshape(-1, *self.is_used.shape[:-1]) * self.units

    def table(self, coefficients: Floats) -> Floats:
        """The last one is kept, since an M-step checks the table that the next E-step needs."""
        before, table = self._latest
        if before is None or not np.array_equal(before, coefficients):
            table = self.form.table(self.eta(coefficients), self.inputs)
            table[self.is_empty] = 0
            if not self.form.is_numeric:
                np.maximum(table, _SMALLEST_ENTRY, out=table, where=table > 0)
            self._latest = coefficients.copy(), table
        return table

    def start(self, shares: Floats, rng: np.random.Generator | None) -> Floats:
        """Coefficients that give about the form's start everywhere; at random with ``rng``."""
        noise = np.full(shares.shape, 0.5) if rng is None else rng.random(shares.shape)
        eta = self.form.start(self.inputs, shares, noise) / self.units
        return eta[..., None] * self._constant * self.is_used

    @cached
    def _constant(self) -> Floats:
        """For each design, the coefficients that come nearest to 1 everywhere."""
        ends = np.cumsum([len(design.terms) for design in self.regression.designs])
        blocks = np.split(self.design, ends[:-1], axis=1)
        return np.concatenate([np.linalg.lstsq(block, np.ones(len(block)))[0] for block in blocks])
