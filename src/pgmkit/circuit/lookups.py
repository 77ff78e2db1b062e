"""What a row observes, turned into one small table for each scope that it leaves open.

Fixing a factor's observed variables picks one *line* of it: a table on the rest of its scope. Many
factors often leave the same scope open, as all the items of a latent class model leave the class.
Their product is then a sum of the picked lines' logs, which for all the rows at once is a product
with a sparse matrix of ones, (row, line). Its transpose carries the gradient back. The cost follows
the cells that are filled, so a leaf that a row leaves empty costs nothing.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgmkit.circuit.contraction import Contraction
from pgmkit.circuit.potentials import Potential, bounds_of, from_logs, multiply
from pgmkit.core.arrays import Bools, Codes, Floats, Ints, Scope, logarithm
from pgmkit.core.cached import cached

# SciPy is slow to import, and a single question does without it.
if TYPE_CHECKING:
    from scipy import sparse

# Logs that lie within this of each other can be added as floats. Below the lowest, a term would
# vanish even when divided by the smallest float.
_BAND, _LOWEST_LOG = 690, -1500
# With this many rows to each, summing a bundle's combinations is a small part of the work.
_ROWS_PER_COMBINATION = 30


class SlicedFactor(NamedTuple):
    observed: Scope
    positions: Ints  # of its entries: an axis for each observed variable, and one for the rest
    is_in_logs: bool


class Lookups:
    """Some rows' lines in factors that leave the same scope open. A gap skips its factor."""

    def __init__(self, factors: Sequence[SlicedFactor], codes: Codes) -> None:
        tables, lines = zip(*(_lines_of(factor, codes) for factor in factors), strict=True)
        counts = list(map(len, tables))
        self.positions = np.concatenate(tables)  # (line, entry)
        self._is_plain: Bools | bool = True  # by line, unless they all are
        if any(factor.is_in_logs for factor in factors):
            self._is_plain = np.repeat([[not f.is_in_logs] for f in factors], counts, axis=0)
        self._product = Contraction(self.positions.shape[1:], (0,), (0,), (0,))
        # A factor that is alone in its group needs no logs.
        self._only_lines = lines[0] if len(factors) == 1 and not factors[0].is_in_logs else None
        if self._only_lines is None:
            self._matrices = _pick_matrices(np.array(lines), counts)

    @cached
    def _matrices(self) -> list[sparse.csr_array]:
        """A factor that is alone needs them only for its slopes."""
        return _pick_matrices(np.array([self._only_lines]), [len(self.positions)])

    @cached
    def _transposes(self) -> list[sparse.csr_array]:
        return [matrix.T for matrix in reversed(self._matrices)]

    def sum_by_row(self, by_line: Floats) -> Floats:
        """From (line, entry) to (row, entry): the sum of the lines that each row picks."""
        for matrix in self._matrices:
            by_line = matrix @ by_line
        return by_line

    def sum_by_line(self, by_row: Floats) -> Floats:
        """From (row, entry) to (line, entry): the sum over the rows that pick each line."""
        for matrix in self._transposes:
            by_row = matrix @ by_row
        return by_row

    def potential(self, entries: Floats) -> Potential:
        """(entry, row): the product of the lines that each row picks."""
        if self._only_lines is not None:
            # A gap is line -1, and so picks the line of ones at the end.
            table = np.ones((self.positions.shape[1], len(self.positions) + 1))
            table[:, :-1] = entries.take(self.positions.T)
            return Potential(table.take(self._only_lines, axis=1), 0.0, *bounds_of(table))
        return from_logs(self.sum_by_row(self._logs(entries)).T)

    def slopes(self, entries: Floats, potential: Potential, derivative: Potential) -> Floats:
        """The derivative by each of ``positions``, from the derivative by the potential.

        A line's share of the mass, summed over the rows that pick it, is the derivative by its log.
        Over the entry, that is the derivative by the entry. An entry of zero has no share, so its
        derivative is the product of the row's other lines, where it is the only zero among them.
        """
        derivative = derivative.reshaped(self.positions.shape[1:])
        if self._only_lines is not None:
            return self.sum_by_line(derivative.numbers("F").T)
        shares = multiply(self._product, potential, derivative)
        logs = self._logs(entries)
        is_zero = (logs == -math.inf) & self._is_plain
        logs[is_zero] = 0
        log_slopes = self._log_sums(shares) - np.where(self._is_plain, logs, 0)
        if is_zero.any():
            others = self.sum_by_row(logs)
            others = np.where(self.sum_by_row(is_zero.astype(float)) == 1, others, -math.inf)
            of_zeros = self._log_sums(multiply(self._product, from_logs(others.T), derivative))
            log_slopes = np.where(is_zero, of_zeros, log_slopes)
        with np.errstate(over="ignore"):
            return np.exp(log_slopes)

    def _logs(self, entries: Floats) -> Floats:
        picked = entries.take(self.positions)
        with np.errstate(divide="ignore"):
            return np.log(picked, out=picked, where=self._is_plain)

    def _log_sums(self, table: Potential) -> Floats:
        """(line, entry): the log of the table's sum over the rows that pick each line."""
        if not table.is_in_logs:
            room = _BAND - max(-math.log(table.least), math.log(table.most))
            if np.abs(table.log_scale).max() < room:
                return logarithm(self.sum_by_line(table.numbers("F").T))
        logs, sums = table.logs().T, np.full(self.positions.shape, -math.inf)
        while (top := logs.max()) > _LOWEST_LOG:
            is_in_band = logs > top - _BAND
            band = self.sum_by_line(np.exp(np.where(is_in_band, logs - top, -math.inf)))
            sums = np.logaddexp(sums, logarithm(band) + top)
            logs = np.where(is_in_band, -math.inf, logs)
        return sums


def _lines_of(factor: SlicedFactor, codes: Codes) -> tuple[Ints, Ints]:
    """The positions of the factor's lines, and the line that each row picks, or -1 at a gap."""
    table, lines = (
        factor.positions.reshape(-1, factor.positions.shape[-1]),
        np.zeros(len(codes), int),
    )
    for variable, card in zip(factor.observed, factor.positions.shape, strict=False):
        lines = np.where(
            (lines < 0) | (codes[:, variable] < 0), -1, lines * card + codes[:, variable]
        )
    if len(table) > len(codes):  # as in a table for each row of a longer frame
        return table[lines], np.where(lines < 0, -1, np.arange(len(codes)))
    return table, lines


def _pick_matrices(lines: Ints, counts: list[int]) -> list[sparse.csr_array]:
    """Matrices whose product is (row, line), from ``lines``: (factor, row).

    With many rows, neighbouring factors are bundled. The first matrix sums the lines of each
    combination that a bundle can show, and then a row picks just one combination a bundle.
    """
    from scipy import sparse

    firsts = np.cumsum([0, *counts])
    has_gaps = (lines.min(axis=1, keepdims=True) < 0).astype(int)  # a gap is one more choice
    choices = (counts + has_gaps[:, 0]).tolist()
    bundles: list[list[int]] = [[]]
    for factor, count in enumerate(choices):
        combinations = math.prod(choices[member] for member in bundles[-1]) * count
        if bundles[-1] and combinations * _ROWS_PER_COMBINATION > lines.shape[1]:
            bundles.append([])
        bundles[-1].append(factor)
    if 2 * len(bundles) * lines.shape[1] > np.count_nonzero(lines >= 0):
        return [_ones_at(lines, firsts[:-1], firsts[-1])]
    matrices, picked = [], []
    for bundle in bundles:
        shape = [choices[factor] for factor in bundle]
        every = np.indices(shape).reshape(len(bundle), -1) - has_gaps[bundle]
        matrices.append(_ones_at(every, firsts[bundle], firsts[-1]))
        picked.append(np.ravel_multi_index(tuple(lines[bundle] + has_gaps[bundle]), shape))
    starts = np.cumsum([0, *(matrix.shape[0] for matrix in matrices)])
    return [sparse.vstack(matrices, "csr"), _ones_at(np.array(picked), starts[:-1], starts[-1])]


def _ones_at(lines: Ints, firsts: Ints, width: int) -> sparse.csr_array:
    """Each column of ``lines`` gives a row of the matrix, with a 1 for each line that is not -1."""
    from scipy import sparse

    is_picked = lines >= 0
    ends = np.concatenate([[0], is_picked.sum(axis=0).cumsum()], dtype=np.int32)
    columns = (lines + firsts[:, None]).T[is_picked.T].astype(np.int32)
    return sparse.csr_array((np.ones(ends[-1]), columns, ends), shape=(lines.shape[1], width))
