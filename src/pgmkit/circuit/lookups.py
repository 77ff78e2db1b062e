"""What a row observes, turned into one small table for each scope that it leaves open.

Fixing a factor's observed variables picks one *line* of it: a table on the rest of its scope. Many
factors often leave the same scope open, as all the items of a latent class model leave the class.
Their product is then a sum of the picked lines' logs, which for all the rows at once is a product
with a sparse matrix of ones, (row, line). Its transpose carries the gradient back. The cost follows
the cells that are filled, so a leaf that a row leaves empty costs nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pgmkit.circuit.contraction import Contraction
from pgmkit.circuit.potentials import Potential, from_logs, multiply
from pgmkit.core.arrays import Codes, Floats, Ints, Scope, logarithm

# Logs that lie within this of each other can be added as floats. Below the lowest, a term would
# vanish even when divided by the smallest float.
_BAND, _LOWEST_LOG = 690, -1500


class SlicedFactor(NamedTuple):
    observed: Scope
    positions: Ints  # of its entries: an axis for each observed variable, and one for the rest
    is_in_logs: bool


class Lookups:
    """Some rows' lines in factors that leave the same scope open. A gap skips its factor."""

    def __init__(self, factors: Sequence[SlicedFactor], codes: Codes) -> None:
        rows, width = len(codes), factors[0].positions.shape[-1]
        lines, is_picked = (
            np.empty((len(factors), rows), np.int32),
            np.ones((len(factors), rows), bool),
        )
        positions, first = [], 0
        for at, factor in enumerate(factors):
            line = np.zeros(rows, np.int64)
            for variable, card in zip(factor.observed, factor.positions.shape, strict=False):
                line = line * card + np.maximum(codes[:, variable], 0)
                is_picked[at] &= codes[:, variable] >= 0
            table = factor.positions.reshape(-1, width)
            if len(table) > rows:  # as in a table for each row of a longer frame
                table, line = table[line], np.arange(rows)
            lines[at] = first + line
            positions.append(table)
            first += len(table)
        self.positions = np.concatenate(positions)  # (line, entry)
        self.is_in_logs = np.repeat([f.is_in_logs for f in factors], list(map(len, positions)))[
            :, None
        ]
        ends = np.concatenate([[0], is_picked.sum(axis=0).cumsum()], dtype=np.int32)
        picks = np.ones(ends[-1]), lines.T[is_picked.T], ends
        self.picks = sparse.csr_array(picks, shape=(rows, first))
        self.picked_by = self.picks.T
        self._product = Contraction([width], (0,), (0,), (0,))

    def potential(self, entries: Floats) -> Potential:
        """(entry, row): the product of the lines that each row picks."""
        return from_logs((self.picks @ self._logs(entries)).T)

    def slopes(self, entries: Floats, potential: Potential, derivative: Potential) -> Floats:
        """The derivative by each of ``positions``, from the derivative by the potential.

        A line's share of the mass, summed over the rows that pick it, is the derivative by its log.
        Over the entry, that is the derivative by the entry. An entry of zero has no share, so its
        derivative is the product of the row's other lines, where it is the only zero among them.
        """
        logs, derivative = self._logs(entries), derivative.reshaped(self.positions.shape[1:])
        log_slopes = self._log_sums(multiply(self._product, potential, derivative))
        is_zero = logs == -math.inf
        log_slopes -= np.where(is_zero | self.is_in_logs, 0, logs)
        if (is_zero & ~self.is_in_logs).any():
            others = self.picks @ np.where(is_zero, 0, logs)
            others[self.picks @ is_zero.astype(float) != 1] = -math.inf
            at_zeros = self._log_sums(multiply(self._product, from_logs(others.T), derivative))
            log_slopes = np.where(is_zero & ~self.is_in_logs, at_zeros, log_slopes)
        with np.errstate(over="ignore"):
            return np.exp(log_slopes)

    def _logs(self, entries: Floats) -> Floats:
        picked = entries.take(self.positions)
        with np.errstate(divide="ignore"):
            return np.log(picked, out=picked, where=~self.is_in_logs)

    def _log_sums(self, table: Potential) -> Floats:
        """(line, entry): the log of the table's sum over the rows that pick each line."""
        if not table.is_in_logs:
            lowest = math.log(table.least) + np.min(table.log_scale)
            if lowest > -_BAND and math.log(table.most) + np.max(table.log_scale) < _BAND:
                return logarithm(self.picked_by @ table.numbers().T)
        logs, sums = table.logs().T, np.full(self.positions.shape, -math.inf)
        while (top := logs.max()) > _LOWEST_LOG:
            is_in_band = logs > top - _BAND
            band = self.picked_by @ np.exp(np.where(is_in_band, logs - top, -math.inf))
            sums = np.logaddexp(sums, logarithm(band) + top)
            logs = np.where(is_in_band, -math.inf, logs)
        return sums
