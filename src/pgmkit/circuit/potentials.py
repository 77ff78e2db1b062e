"""Tables of numbers that are not negative, and whose products neither underflow nor overflow.

A potential is an array, with the rows on its last axis, times a scale for each row. It also carries
bounds on its entries. Bounds multiply along with the tables, so most steps can see that they are
safe without reading an entry. A step that cannot see this first divides each row by its largest
entry. If one row's entries still lie too far apart for floats, that step alone is done in logs.
"""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np

from pgmkit.circuit.contraction import Contraction
from pgmkit.core.arrays import Floats, logarithm

# Floats keep all their digits from 2e-308 to 2e308.
_SMALLEST, _LARGEST = 1e-300, 1e300
_LOG_SMALLEST = math.log(_SMALLEST)


class Potential(NamedTuple):
    values: Floats  # logarithms, if ``least`` is 0; a probe's may be booleans until it is reshaped
    log_scale: Floats | float  # by row: the potential is the values times e to this power
    least: float  # no entry lies between 0 and this
    most: float  # and none above this

    @property
    def is_in_logs(self) -> bool:
        return self.least == 0

    def unscaled_logs(self) -> Floats:
        return self.values if self.is_in_logs else logarithm(self.values)

    def logs(self) -> Floats:
        return self.unscaled_logs() + self.log_scale

    def numbers(self, order: Literal["C", "F"] = "C") -> Floats:
        """The entries as plain floats, in which those out of range are 0 or infinite."""
        with np.errstate(over="ignore"):
            if self.is_in_logs or np.abs(self.log_scale).max() > -_LOG_SMALLEST:
                return np.exp(self.logs(), order=order)
            return np.multiply(self.values, np.exp(self.log_scale), order=order)

    def log_masses(self) -> Floats:
        """By row, the log of the sum of its entries."""
        return self.logs() if self.values.ndim == 1 else self.normalised()[1]

    def normalised(self) -> tuple[Floats, Floats]:
        """(entry, row) shares that sum to 1, or to 0 in a row with no mass; and the log masses."""
        *shape, rows = self.values.shape
        values, log_scale = self.values.reshape(math.prod(shape), rows), self.log_scale
        if self.is_in_logs:
            peaks = _finite(values.max(axis=0))
            values, log_scale = np.exp(values - peaks), log_scale + peaks
        totals = values.sum(axis=0)
        return values / np.maximum(totals, math.ulp(0)), logarithm(totals) + log_scale

    def rescaled(self) -> Potential:
        """With each row's largest entry at 1, if the rest can then be held as floats."""
        if self.is_in_logs:
            return from_logs(self.values, self.log_scale)
        peaks = _peaks(self.values)
        peaks[peaks == 0] = 1
        values = self.values / peaks
        least = float(values.min(where=self.values > 0, initial=1))
        if least < _SMALLEST:
            return self
        return Potential(values, self.log_scale + np.log(peaks), least, 1.0)

    def reshaped(self, shape: tuple[int, ...]) -> Potential:
        values = self.values.astype(float, copy=False)
        return Potential(values.reshape((*shape, values.shape[-1])), *self[1:])


ONE = Potential(np.ones(1), 0.0, 1.0, 1.0)


def bounds_of(values: Floats) -> tuple[float, float]:
    least = values.min(initial=1) or np.where(values > 0, values, 1).min(initial=1)
    return float(least), float(values.max(initial=1))


def from_table(table: Floats) -> Potential:
    """A table that is the same for every row."""
    return Potential(table[..., None], 0.0, *bounds_of(table))


def from_logs(logs: Floats, log_scale: Floats | float = 0.0) -> Potential:
    """Each row is shifted by its largest log, so that only the spread within a row matters."""
    logs = logs.copy(order="C")  # NumPy finds the peaks far sooner with the rows side by side
    peaks = _finite(_peaks(logs))
    logs -= peaks
    lowest = logs.min(initial=0)
    if lowest == -math.inf:
        lowest = _finite(logs).min()
    if lowest < _LOG_SMALLEST:
        return Potential(logs, log_scale + peaks, 0.0, 1.0)
    return Potential(np.exp(logs, out=logs), log_scale + peaks, math.exp(lowest), 1.0)


def multiply(step: Contraction, x: Potential, y: Potential) -> Potential:
    if not _is_safe(x, y, step.terms_per_entry):
        x, y = x.rescaled(), y.rescaled()
        if not _is_safe(x, y, step.terms_per_entry):
            logs = step.log_sum_product(x.unscaled_logs(), y.unscaled_logs())
            return from_logs(logs, x.log_scale + y.log_scale)
    least, most = x.least * y.least, x.most * y.most * step.terms_per_entry
    return Potential(step.sum_product(x.values, y.values), x.log_scale + y.log_scale, least, most)


def maximise(step: Contraction, x: Potential, y: Potential) -> Potential:
    logs = step.log_max_product(x.unscaled_logs(), y.unscaled_logs())
    return Potential(logs, x.log_scale + y.log_scale, 0.0, math.inf)


def multiply_and_sum_rows(step: Contraction, x: Potential, y: Potential) -> Potential:
    """Rows can be added only on a common scale, so each is multiplied by its share of the top."""
    scales = np.asarray(x.log_scale + y.log_scale)
    top = float(scales.max())
    shares, least_share = np.exp(scales - top), math.exp(scales.min() - top)
    terms = step.terms_per_entry * scales.size
    if not _is_safe(x, y, terms, least_share):
        x, y = (p if p.is_in_logs else Potential(p.values, p[1], *bounds_of(p[0])) for p in (x, y))
        if not _is_safe(x, y, terms, least_share):
            logs = step.log_sum_product(x.logs(), y.logs(), over_rows=True)
            return from_logs(logs)
    values = step.sum_product(x.values * shares, y.values, over_rows=True)
    return Potential(values, top, x.least * y.least * least_share, x.most * y.most * terms)


def _is_safe(x: Potential, y: Potential, terms: int, share: float = 1) -> bool:
    return x.least * y.least * share >= _SMALLEST and x.most * y.most * terms <= _LARGEST


def _peaks(values: Floats) -> Floats:
    return values.max(axis=tuple(range(values.ndim - 1)))


def _finite(peaks: Floats) -> Floats:
    """A row with no mass has no largest log, and is left where it is."""
    return np.where(peaks > -math.inf, peaks, 0)
