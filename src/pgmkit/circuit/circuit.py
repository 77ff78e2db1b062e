"""A compiled plan, which is bound to tables and then run on rows.

Every exact answer in the package comes through ``Bound``.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pgmkit.circuit.kernels.arithmetic import Lanes, Logs, Row, Workspace, blank_workspace
from pgmkit.circuit.kernels.passes import measure_ranges, run_jobs
from pgmkit.circuit.kernels.program import Jobs, Numbers, Program, Results, RowCodes
from pgmkit.circuit.kernels.vectors import LANES
from pgmkit.circuit.layout import end_to_end
from pgmkit.circuit.schedule import Schedule, Share, schedule
from pgmkit.core.arrays import EMPTY, Floats, logarithm
from pgmkit.core.cached import cached
from pgmkit.core.jit import Entry
from pgmkit.core.memory import Budget
from pgmkit.core.threads import run_tasks

_ONE_JOB = Jobs(np.zeros(1, np.int64), np.zeros(1, np.int64), np.ones(1))
# Work past this takes long enough for someone to press Ctrl-C.
_LONG = 100_000_000


class Circuit:
    """It never changes, and each run has a work space of its own, so threads may share it.

    Between runs it holds on to the work spaces that are within ``kept_bytes``.
    """

    def __init__(
        self,
        program: Program,
        slots: int,
        has_gradient: bool,
        budget: Budget,
        kept_bytes: float = 0,
    ) -> None:
        self.program, self.slots, self.budget, self.kept_bytes = program, slots, budget, kept_bytes
        self.has_gradient = has_gradient
        self.gradient_size = program.layout.size if has_gradient else 0
        trees = program.trees
        self.most_tables = int((trees["end"] - trees["first"]).max(initial=0))
        self.entries = int(trees["entries"].max(initial=0))
        self.operations = int(trees["operations"].max(initial=0))
        self.idle: dict[type, list[tuple[object, Workspace]]] = {Row: [], Lanes: [], Logs: []}

    def bind(self, tables: Sequence[np.ndarray]) -> Bound:
        """Each table has the shape of its scope. This costs one copy of them."""
        return Bound(self, end_to_end(tables))

    def schedule(self, jobs: Jobs, kind: type[Workspace] | None = None) -> Schedule:
        return schedule(self.program, jobs, self.budget.memory, kind)

    def schedule_rows(self, weights: Floats, kind: type[Workspace] | None = None) -> Schedule:
        """The one tree, on each row."""
        count = len(weights)
        return self.schedule(Jobs(np.zeros(count, np.int64), np.arange(count), weights), kind)

    def unobserved(self, rows: int = 1) -> RowCodes:
        return np.full((rows, len(self.program.layout.cards)), EMPTY, np.int32)

    def workspace(self, kind: type[Workspace], entries: int, binding: object) -> Workspace:
        """``binding`` stands for the tables, so that those already in place can be kept."""
        lanes = LANES if kind is Lanes else 1
        try:
            last_used, work = self.idle[kind].pop()  # pop and append are atomic
        except IndexError:
            pass
        else:
            if last_used is not binding:
                work.loaded[0] = -1
            if len(work.values) >= entries * lanes:
                return work
        if 8 * entries * lanes > self.budget.memory / 8:
            for other in self.idle.values():
                other.clear()
        return kind(*blank_workspace(lanes, entries, self.most_tables))

    def release(self, work: Workspace, binding: object) -> None:
        if work.values.nbytes <= self.kept_bytes and not work.stop[0]:
            self.idle[type(work)].append((binding, work))


class Answer(NamedTuple):
    log_mass: float
    values: Floats  # the slots, which mean nothing without mass
    gradient: Floats


class Bound:
    """A circuit with its factors' entries, which are logarithms if ``in_logs``."""

    def __init__(self, circuit: Circuit, entries: Floats, *, in_logs: bool = False) -> None:
        self.circuit, self.entries, self.in_logs = circuit, entries, in_logs
        self._token = object()

    @cached
    def _scaled(self) -> Numbers:
        layout = self.circuit.program.layout
        ones, work = np.ones(layout.cards.sum()), len(self.entries) + 5 * len(layout.factors)
        return Numbers(
            self.entries, ones, measure_ranges(layout, self.entries, ones, operations=work)
        )

    @cached
    def _logs(self) -> Numbers:
        layout = self.circuit.program.layout
        logs = self.entries if self.in_logs else logarithm(self.entries)
        return Numbers(logs, np.zeros(layout.cards.sum()), np.ones((len(layout.factors) + 1, 2)))

    def numbers(self, kind: type[Workspace], likelihoods: Floats | None = None) -> Numbers:
        if likelihoods is None:
            return self._logs if kind is Logs else self._scaled
        if kind is Logs:
            return self._logs._replace(likelihoods=logarithm(likelihoods))
        ranges = self._scaled.ranges.copy()
        ranges[-1] = likelihoods.min(where=likelihoods > 0, initial=1), likelihoods.max(initial=1)
        return Numbers(self.entries, likelihoods, ranges)

    def run_row(self, codes: RowCodes | None = None, likelihoods: Floats | None = None) -> Answer:
        """One row, which by default observes nothing. ``likelihoods`` weighs the probes' states."""
        answer, work = self.propagate(codes, likelihoods)
        self.circuit.release(work, self._token)
        return answer

    def propagate(
        self, codes: RowCodes | None = None, likelihoods: Floats | None = None
    ) -> tuple[Answer, Workspace]:
        """The same, and the work space as the passes left it."""
        circuit = self.circuit
        codes = circuit.unobserved() if codes is None else codes
        results = self._blank_results(1, 1)
        work = None if self.in_logs else self._attempt(Row, codes, likelihoods, results)
        work = work or self._attempt(Logs, codes, likelihoods, results)
        assert work is not None
        return Answer(float(results.log_masses[0]), results.answers[0], results.gradient), work

    def _attempt(
        self, kind: type[Workspace], codes: RowCodes, likelihoods: Floats | None, results: Results
    ) -> Workspace | None:
        """None if the row spills."""
        circuit, numbers = self.circuit, self.numbers(kind, likelihoods)
        work = circuit.workspace(kind, circuit.entries, self._token)
        arguments = work, circuit.program, numbers, codes, _ONE_JOB, results
        call(run_jobs, arguments, circuit.operations)
        if not results.spilled[0]:
            return work
        circuit.release(work, self._token)
        return None

    def run(self, codes: RowCodes, plan: Schedule) -> Results:
        """Many jobs. Their log masses are in the order in which the jobs were first given."""
        results = self._blank_results(len(plan.jobs.rows), len(codes))
        self._run_shares(codes, plan, results)
        if results.spilled.any():
            again = np.flatnonzero(results.spilled)
            retry = self.circuit.schedule(plan.jobs.take(again), Logs)
            second = results._replace(
                log_masses=np.empty(len(again)), spilled=results.spilled[again]
            )
            self._run_shares(codes, retry, second)
            results.log_masses[again] = second.log_masses[retry.places]
        return results._replace(log_masses=results.log_masses[plan.places])

    def _blank_results(self, jobs: int, rows: int) -> Results:
        answers, gradient = (
            np.empty((rows, self.circuit.slots)),
            np.zeros(self.circuit.gradient_size),
        )
        return Results(np.empty(jobs), np.empty(jobs, bool), answers, gradient)

    def _run_shares(self, codes: RowCodes, plan: Schedule, results: Results) -> None:
        circuit, stop = self.circuit, np.zeros(1, bool)
        totals = dict.fromkeys([Lanes, Row, Logs], 0.0)
        for share in plan.shares:
            totals[share.kind] += share.operations

        def run_share(share: Share) -> Floats:
            numbers = self.numbers(share.kind)
            work = circuit.workspace(share.kind, share.entries, self._token)._replace(stop=stop)
            span, gradient = share.span, np.zeros(circuit.gradient_size)
            own = Results(
                results.log_masses[span], results.spilled[span], results.answers, gradient
            )
            jobs = plan.jobs.take(span)
            arguments = work, circuit.program, numbers, codes, jobs, own
            run_jobs(*arguments, operations=totals[share.kind])
            circuit.release(work._replace(stop=stop.copy()), self._token)
            return gradient

        add = partial(np.add, results.gradient, out=results.gradient)
        largest = max(
            (s.entries * (LANES if s.kind is Lanes else 1) for s in plan.shares), default=1
        )
        spare = circuit.budget.memory - 32 * len(self.entries) - results.answers.nbytes
        threads = int(max(1, min(circuit.budget.threads, len(plan.shares), spare / (8 * largest))))
        if (threads == 1 or plan.cost < 2_000_000) and plan.cost < _LONG:
            for share in plan.shares:
                add(run_share(share))
        else:
            run_tasks((partial(run_share, share) for share in plan.shares), threads, stop, add)


def call(entry: Entry, arguments: tuple[Any, ...], operations: float) -> None:
    """Run a kernel whose first argument is a work space, so that Ctrl-C can stop it."""
    function: Callable[..., Any] = entry.choose(arguments, operations)
    if operations < _LONG:
        function(*arguments)
    else:
        run_tasks([partial(function, *arguments)], 1, arguments[0].stop, lambda _: None)
