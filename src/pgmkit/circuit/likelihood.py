"""Weighted rows with gaps, laid on a circuit: their log masses, beliefs and gradient."""

from typing import NamedTuple

import numpy as np

from pgmkit.circuit.circuit import Bound, Circuit
from pgmkit.circuit.kernels.arithmetic import Lanes, Row
from pgmkit.circuit.kernels.parts import copy_beliefs, count_observed, sum_by_row
from pgmkit.circuit.kernels.program import Layout, Results, RowCodes
from pgmkit.circuit.schedule import Schedule
from pgmkit.core.arrays import Floats, Ints, logarithm
from pgmkit.core.cached import cached


class Gradient(NamedTuple):
    log_mass: float  # the weighted sum over the rows
    values: Floats  # its derivative for each entry, zeros included; meaningless if that is -inf


class Scores(NamedTuple):
    log_masses: Floats  # by row
    beliefs: Floats  # (row, slot); meaningless in a row that has no mass


class Membership(NamedTuple):
    """A row's mass is the product of some jobs' masses, and of its wholly observed factors."""

    firsts: Ints  # the jobs of row r are jobs[firsts[r] : firsts[r + 1]]
    jobs: Ints
    looked_up: Layout  # the factors that no job covers where they are wholly observed
    slots: Ints  # by variable: the beliefs that are still to be spread from job to row


class Likelihood:
    """It holds the rows, and takes the factors' entries end to end. ``RowPlanner`` makes one."""

    def __init__(
        self,
        circuit: Circuit,
        schedule: Schedule,
        codes: RowCodes,
        weights: Floats,
        membership: Membership,
    ) -> None:
        self.circuit, self.schedule, self.membership = circuit, schedule, membership
        self.codes, self.weights = codes, weights
        self.job_weights = schedule.jobs.weights[schedule.places]
        self._lookups = len(codes) * (len(membership.looked_up.axes) + 1) + len(membership.jobs)

    @cached
    def observed_counts(self) -> Floats:
        """For each entry, the weight of the rows that look it up."""
        counts = np.zeros(self.circuit.program.layout.size)
        looked_up = self.membership.looked_up
        count_observed(looked_up, self.codes, self.weights, counts, operations=self._lookups)
        return counts

    @cached
    def _seen(self) -> Ints:
        return np.flatnonzero(self.observed_counts)

    def gradient(self, entries: Floats) -> Gradient:
        """The rows' weights must be above zero."""
        results, seen = self._run(entries), self._seen
        slopes = results.gradient if self.circuit.has_gradient else np.zeros(len(entries))
        counts, own = self.observed_counts[seen], entries[seen]
        with np.errstate(divide="ignore", over="ignore"):
            slopes[seen] += counts / own
            total = (counts * np.log(own)).sum() + (self.job_weights * results.log_masses).sum()
        return Gradient(float(total), slopes)

    def scores(self, entries: Floats) -> Scores:
        results, (firsts, jobs, looked_up, slots) = self._run(entries), self.membership
        logs = logarithm(entries) if len(looked_up.factors) else entries
        arguments = looked_up, self.codes, logs, firsts, jobs, results.log_masses
        log_masses = sum_by_row(*arguments, operations=self._lookups)
        if (slots >= 0).any():
            places, own = self.schedule.places, self.schedule.jobs
            origins = own.trees[places], own.rows[places]
            copy_beliefs(
                self.circuit.program,
                self.codes,
                firsts,
                jobs,
                *origins,
                slots,
                results.answers,
                operations=results.answers.size + 20 * len(jobs),
            )
        return Scores(log_masses, results.answers)

    def pack(self, row_ends: Ints) -> Ints:
        """For ``kernels.packed.evaluate``. Each run of entries up to ``row_ends`` sums to 1."""
        program, schedule, membership = self.circuit.program, self.schedule, self.membership
        lanes, rows = ([s for s in schedule.shares if s.kind is kind] for kind in (Lanes, Row))
        sizes = [
            len(self.codes),
            program.layout.size,
            len(membership.looked_up.factors),
            max((share.span.stop for share in lanes), default=0),
            *(max((share.entries for share in shares), default=0) for shares in (lanes, rows)),
            self.circuit.most_tables,
        ]
        arrays = [
            np.array(sizes),
            *program.layout[:4],
            *program[1:],
            self.codes,
            *schedule.jobs[:2],
        ]
        arrays += [membership.firsts, schedule.places[membership.jobs], row_ends]
        pieces = [np.frombuffer(a.tobytes() + bytes(-a.nbytes % 8), np.int64) for a in arrays]
        return np.concatenate([np.cumsum([len(pieces) + 1, *map(len, pieces)]), *pieces])

    def _run(self, entries: Floats) -> Results:
        return Bound(self.circuit, entries).run(self.codes, self.schedule)
