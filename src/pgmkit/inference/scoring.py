"""Answers for each row or sequence of a frame, from a model whose tables are all known."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Frame
from pgmkit.adapters.to_pandas import decode_column, frame_of_columns, labelled_index
from pgmkit.circuit.plan import PLANNING_PER_FACTOR
from pgmkit.circuit.questions import Scores
from pgmkit.core.arguments import one_of
from pgmkit.core.arrays import Bools, Codes, Floats, Scope
from pgmkit.core.cached import cached
from pgmkit.core.labels import Label, find_nodes
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.progress import progress_bar
from pgmkit.core.rows import Cases, blank_codes, take_rows
from pgmkit.errors import InvalidDataError, InvalidModelError, TooLargeError
from pgmkit.inference.clashes import impossible_step
from pgmkit.inference.evidence import NO_MASS, evidence_of
from pgmkit.inference.pruning import conditioned
from pgmkit.inference.solver import Solver
from pgmkit.problem.counting import count_entries
from pgmkit.problem.dataset import Part, count_so_far, in_any_step, informative, only_given
from pgmkit.problem.keywords import with_time
from pgmkit.problem.problem import CELLS_PER_BATCH, Problem, batches_of
from pgmkit.problem.reading import read_evidence, rows_per_block
from pgmkit.problem.regression import Patterns
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification
from pgmkit.problem.structure import specification_of

_BYTES_PER_CELL = 100  # in a batch
_BYTES_PER_ROW = 24  # for its log mass, its marks, and one cell as it is being read
# A row's own plan leaves out more, so past this many times the cost of making one it may win.
_WORTH_A_PLAN_A_ROW = 3


@dataclass(frozen=True, eq=False)
class Predictor:
    """It serves the engine and a fit alike.

    A ``solver`` of the same model takes the rows that are too wide to share a tree.
    """

    model: Specification
    tables: Sequence[Floats]  # and then any coefficients
    budget: Budget
    solver: Solver | None = None
    patterns: Sequence[Patterns] = ()  # of the frame in hand

    @cached
    def values(self) -> Floats:
        return self.model.tables.join(self.tables)

    @cached
    def problem(self) -> Problem:
        space = ParameterSpace.at(self.model, self.values[: self.model.tables.size])
        return Problem(space, self.budget, patterns=self.patterns)

    @cached
    def entries(self) -> Floats:
        return self.problem.entries(self.values)

    def on(self, part: Part) -> "Predictor":
        """Without patterns, one predictor and its plans serve every frame."""
        return replace(self, patterns=part.patterns) if part.patterns else self

    def log_likelihoods(self, source: Any) -> pd.Series:
        frame, logs = Frame(source), []
        for part in self._parts(frame, (), 0):
            cases = informative(self.model, part.cases)
            logs.append(self.on(part)._scores(part.cases).log_masses)
            if not self.model.directed:
                logs[-1] -= self._log_normalisers(cases)
            logs[-1][cases.weights == 0] = 0
        labels = part.origin.labels if self.model.is_in_time else frame.index
        return pd.Series(np.concatenate(logs), labels, name="log_likelihood")

    def predict(self, source: Any, variables: Any, errors: str, filtered: bool) -> pd.DataFrame:
        model, frame = self.model, Frame(source)
        coerce = one_of(errors, "errors", "raise", "coerce") == "coerce"
        if filtered and not model.is_in_time:
            raise InvalidDataError("filtered=True is for sequences, and needs time=.")
        # A row is one step, so either copy of a node stands for its name.
        asked = [model.name_of(copies[0]) for copies in find_nodes(model.copies, variables)]
        if not asked or len(set(asked)) < len(asked):
            raise InvalidDataError(
                "variables must name at least one variable, and none more than once."
            )
        for name in model.numeric.keys() & asked:
            raise InvalidDataError(
                f"{name!r} is numeric, so it has no states. Use impute or simulate."
            )
        header = [(name, state) for name in asked for state in model.states[name]]

        def beliefs_of(part: Part) -> Floats:
            own, targets = self.on(part), tuple(map(model.names.index, asked))
            modelled = tuple(at for at in targets if model.names[at] not in model.given)
            log_masses, beliefs = own._scores(part.cases, modelled, filtered)
            if modelled != targets:  # a given node may be in no table that counts
                owners = np.array([model.names.index(name) for name, _ in header])
                cells = part.cases.codes[:, owners]
                codes = [model.states[name].index(state) for name, state in header]
                known = np.where(cells < 0, math.nan, cells == codes)
                known[:, np.isin(owners, modelled)] = beliefs
                beliefs = known
            is_spoilt = own._impossible_steps(part, log_masses, coerce)
            if part.is_readable is not None:
                is_spoilt[part.origin.steps] |= ~part.is_readable
            if is_spoilt.any():
                beliefs[_depending_on(is_spoilt, part.cases, filtered)] = math.nan
            return take_rows(beliefs, part.origin.steps)

        parts = self._parts(frame, asked, len(header), coerce)
        beliefs = _joined(map(beliefs_of, parts), len(frame))
        columns = labelled_index(header, ["variable", "state"])
        return pd.DataFrame(beliefs, frame.index, columns, copy=False)

    def impute(self, source: Any, rng: np.random.Generator | None) -> pd.DataFrame:
        """Each case completed by an exact draw, or without ``rng`` in the likeliest way."""
        model, frame = self.model, Frame(source)
        part = self.read_whole(frame, completes=True)
        codes, numbers = self.on(part).complete(part, rng)
        own = [name for name in frame.names if name in model.states]
        columns = dict(zip(model.names, codes.T, strict=False))
        for name, seen in numbers.items():
            if frame.has(name):
                np.copyto(seen, filled := frame.column(name).numbers(), where=~np.isnan(filled))
        return frame_of_columns(
            {
                name: numbers[name]
                if name in numbers
                else decode_column(columns[name], model.states[name])
                for name in dict.fromkeys([*own, *model.names])
            },
            frame.index,
        )

    def read_whole(self, frame: Frame, completes: bool) -> Part:
        held = len(frame) * (4 * blank_codes(1, self.model.tables.cards).nbytes + _BYTES_PER_ROW)
        work, limit = f"Imputing {len(frame):,} rows", self.budget.memory
        check_memory(held, limit, work, " or impute fewer at a time")
        return read_evidence(self.model, frame, (), limit, completes=completes)

    def complete(
        self, part: Part, rng: np.random.Generator | None
    ) -> tuple[Codes, dict[Label, Floats]]:
        """By row: the codes, and a new value of each numeric node given its parents."""
        problem = self.problem
        completed, spans = part.cases.codes.copy(order="F"), self._spans(part.cases, 0)
        with progress_bar("Imputing", len(spans)) as advance:
            for span in spans:
                complete = problem.completer(part.cases.take(span), rng is not None)
                completed[part.cases.steps(span), : len(self.model.names)] = complete(
                    self.entries, rng
                )
                advance()
        # A case with no mass has no completion that keeps what it saw and that every table allows.
        cases, is_ruled_out = part.cases._replace(codes=completed), ~problem.space.support
        is_changed = (part.cases.codes >= 0) & (part.cases.codes != completed)
        picks_a_zero = is_ruled_out.any() and count_entries(self.model, cases)[is_ruled_out].any()
        if self.patterns or is_changed.any() or picks_a_zero:
            self._impossible_steps(part, self._scores(part.cases).log_masses, coerce=False)
        numbers = {
            name: take_rows(own, part.origin.steps)
            for name, own in self._measurements(cases, rng).items()
        }
        return take_rows(completed, part.origin.steps), numbers

    def _measurements(
        self, completed: Cases, rng: np.random.Generator | None
    ) -> dict[Label, Floats]:
        model, problem = self.model, self.problem
        numbers = {name: np.empty(len(completed.codes)) for name in model.numeric}
        for (codes, _), steps, _, factors in completed.windows(len(model.names)) if numbers else ():
            for table in problem.varying:
                if table.in_logs and (node := table.scope[-1]) in range(len(model.scopes))[factors]:
                    bound, axes = (
                        problem.regressions[table.tie],
                        [len(model.nodes) + table.column, *table.scope[:-1]],
                    )
                    eta = bound.eta(self.values[bound.positions])[tuple(codes.T[axes])]
                    numbers[model.name_of(node)][steps] = bound.form.draw(eta, rng)
        return numbers

    def _parts(
        self, frame: Frame, asked: Collection[Label], slots: int, coerce: bool = False
    ) -> Iterator[Part]:
        """Equal rows are found among as many at a time as there is memory for."""
        held, limit = len(frame) * (8 * slots + _BYTES_PER_ROW), self.budget.memory
        check_memory(held, limit, f"Scoring {len(frame):,} rows", " or score fewer at a time")
        size = rows_per_block(self.model, max(limit - held, limit / 8) / 2, 16 * slots)
        if self.model.is_in_time or len(frame) <= size:
            blocks: Iterable[Frame] = [frame]
        else:
            blocks = (frame.block(slice(at, at + size)) for at in range(0, len(frame), size))
        return (read_evidence(self.model, block, asked, limit, coerce) for block in blocks)

    def _spans(self, cases: Cases, slots: int) -> list[slice]:
        cells = min(CELLS_PER_BATCH, self.budget.memory / 4 / _BYTES_PER_CELL)
        return batches_of(cases, cells / (1 + slots / 8 / len(self.model.names)))

    def _scores(self, cases: Cases, targets: Scope = (), filtered: bool = False) -> Scores:
        """Without targets, each case's log mass. With them, that only tells if it is possible."""
        distinct, _, copies = cases.distinct()
        # Where few cases repeat, copying the answers back out would cost more than it saves.
        chosen = distinct if len(distinct.weights) < 0.9 * len(copies) else cases
        slots = sum(self.model.tables.cards[target] for target in targets)
        if len(spans := self._spans(chosen, slots)) == 1:
            scores = self._score_batch(chosen, targets, filtered)
        else:
            scores = Scores(np.empty(len(chosen.weights)), np.empty((len(chosen.codes), slots)))
            with progress_bar("Scoring", len(spans)) as advance:
                for span in spans:
                    found = self._score_batch(chosen.take(span), targets, filtered)
                    scores.log_masses[span], scores.beliefs[chosen.steps(span)] = found
                    advance()
        if chosen is cases:
            return scores
        return Scores(scores.log_masses[copies], scores.beliefs.take(chosen.steps(copies), axis=0))

    def _score_batch(self, cases: Cases, targets: Scope, filtered: bool) -> Scores:
        # A row's own plan reads the tables where they are.
        if self.solver and 8 * self.model.tables.size > self.budget.memory / 2:
            return _one_by_one(self.solver, cases, targets)
        likelihood: Any = self.problem.lay(cases, reported=targets)
        if self.solver:
            single_plans = len(cases.codes) * len(self.model.scopes) * PLANNING_PER_FACTOR
            try:
                is_dearer = likelihood.cost > _WORTH_A_PLAN_A_ROW * single_plans
            except TooLargeError:
                is_dearer = True
            if is_dearer:
                return _one_by_one(self.solver, cases, targets)
        entries = self.entries
        return likelihood.scores(entries, filtered=True) if filtered else likelihood.scores(entries)

    def _log_normalisers(self, cases: Cases) -> Any:
        if self.solver is None:
            return self._scores(only_given(self.model, cases)).log_masses.clip(-1e300)
        if self.solver.log_partition == -math.inf:
            raise InvalidModelError(NO_MASS)
        return self.solver.log_partition

    def _impossible_steps(self, part: Part, log_masses: Floats, coerce: bool) -> Bools:
        is_impossible = (log_masses == -math.inf).repeat(part.cases.lengths)
        if is_impossible.any() and self.model.is_in_time:
            is_impossible = self.problem.impossible_steps(part.cases, self.entries)
        if is_impossible.any() and not coerce:
            step = int(is_impossible.argmax())
            where, model = (
                f"{part.origin.name(step)}: ",
                self.model.model(self.values),
            )
            raise impossible_step(
                model, part.cases.codes[step, : len(self.model.names)], self.budget, where
            )
        return is_impossible


def predictor_of(solver: Solver, latents: list[Label], sequence: Label, time: Label) -> Predictor:
    """For the engine's own model."""
    model = with_time(specification_of(solver.model, latents), sequence, time)
    if not model.is_in_time:
        return Predictor(model, solver.model.tables, solver.budget, solver)
    return Predictor(replace(model, ties=None), model.complete_tables(), solver.budget, None)


def _depending_on(is_spoilt: Bools, cases: Cases, filtered: bool) -> Bools:
    """The steps whose answers depend on a spoilt one: those after it, or all of its case's."""
    if filtered:
        return count_so_far(cases, is_spoilt) > 0
    return in_any_step(cases, is_spoilt).repeat(cases.lengths)


def _joined(blocks: Iterable[Floats], count: int) -> Floats:
    """End to end, holding one block at a time. A lone block is not copied."""
    whole, first = np.empty(0), 0
    for block in blocks:
        if len(block) == count:
            return block
        whole = whole if first else np.empty((count, block.shape[1]))
        whole[first : first + len(block)], first = block, first + len(block)
    return whole


def _one_by_one(solver: Solver, rows: Cases, targets: Scope) -> Scores:
    slots = sum(solver.model.cards[node] for node in targets)
    scores = Scores(np.zeros(len(rows.codes)), np.empty((len(rows.codes), slots)))
    for row, evidence in enumerate(map(evidence_of, rows.codes)):
        if not targets:
            scores.log_masses[row] = solver.log_mass(conditioned(solver.model, evidence))
        elif (beliefs := solver.beliefs_if_possible(targets, evidence)) is None:
            scores.log_masses[row] = -math.inf
        else:
            scores.beliefs[row] = beliefs
    return scores
