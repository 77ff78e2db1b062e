"""Answers for each row or sequence of a frame, from a model whose tables are all known."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Frame
from pgmkit.adapters.to_pandas import decode_column, labelled_index, plain_index
from pgmkit.circuit.plan import PLANNING_PER_FACTOR
from pgmkit.circuit.questions import Scores
from pgmkit.core.arguments import one_of
from pgmkit.core.arrays import Bools, Codes, Floats, Scope
from pgmkit.core.cached import cached
from pgmkit.core.labels import Label, find_nodes
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.progress import progress_bar
from pgmkit.core.rows import Cases, blank_codes
from pgmkit.errors import InvalidDataError, InvalidModelError, TooLargeError
from pgmkit.inference.clashes import impossible_step
from pgmkit.inference.evidence import NO_MASS, evidence_of
from pgmkit.inference.pruning import conditioned
from pgmkit.inference.solver import Solver
from pgmkit.problem.counting import count_entries
from pgmkit.problem.dataset import Part, informative, only_given
from pgmkit.problem.keywords import with_time
from pgmkit.problem.problem import CELLS_PER_BATCH, Problem, spans_of
from pgmkit.problem.reading import check_given, read_evidence, rows_per_block
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification
from pgmkit.problem.structure import specification_of

_BYTES_PER_CELL = 100  # in a batch
_BYTES_PER_ROW = 24  # for its log mass, its marks, and one cell as it is being read
# A row's own plan leaves out more, so past this many times the cost of making one it may win.
_WORTH_A_PLAN_A_ROW = 3


class Predictor:
    """It serves the engine and a fit alike.

    A ``solver`` of the same model takes the rows that are too wide to share a tree.
    """

    def __init__(
        self, model: Specification, tables: Sequence[Floats], budget: Budget, solver: Solver | None
    ) -> None:
        self.model, self.tables, self.budget, self.solver = model, tables, budget, solver

    @cached
    def problem(self) -> Problem:
        return Problem(
            ParameterSpace.at(self.model, self.model.tables.join(self.tables)), self.budget
        )

    def log_likelihoods(self, source: Any) -> pd.Series:
        frame, logs = Frame(source), []
        for part in self._parts(frame, (), 0):
            check_given(self.model, part)
            cases = informative(self.model, part.cases)
            logs.append(self._scores(part.cases).log_masses)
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
        header = [(name, state) for name in asked for state in model.states[name]]

        def beliefs_of(part: Part) -> Floats:
            check_given(model, part, in_every_case=True)
            targets = tuple(map(model.names.index, asked))
            log_masses, beliefs = self._scores(part.cases, targets, filtered)
            is_spoilt = self._impossible_steps(part, log_masses, coerce)
            if part.is_readable is not None:
                is_spoilt[part.origin.steps] |= ~part.is_readable
            if is_spoilt.any():
                beliefs[_depending_on(is_spoilt, part.cases, filtered)] = math.nan
            return beliefs[part.origin.steps]

        parts = self._parts(frame, asked, len(header), coerce)
        beliefs = _joined(map(beliefs_of, parts), len(frame))
        columns = labelled_index(header, ["variable", "state"])
        return pd.DataFrame(beliefs, frame.index, columns, copy=False)

    def impute(self, source: Any, rng: np.random.Generator | None) -> pd.DataFrame:
        """Each case completed by an exact draw, or without ``rng`` in the likeliest way."""
        model, frame = self.model, Frame(source)
        part = self.read_whole(frame)
        check_given(model, part, in_every_case=True)
        codes = self.complete(part, rng)
        order = dict.fromkeys(
            [*(name for name in frame.names if name in model.states), *model.names]
        )
        columns = dict(zip(model.names, codes.T, strict=True))
        return frame_of_states(
            {name: (columns[name], model.states[name]) for name in order}, frame.index
        )

    def read_whole(self, frame: Frame) -> Part:
        held = len(frame) * (4 * blank_codes(1, self.model.tables.cards).nbytes + _BYTES_PER_ROW)
        work, limit = f"Imputing {len(frame):,} rows", self.budget.memory
        check_memory(held, limit, work, " or impute fewer at a time")
        return read_evidence(self.model, frame, (), limit)

    def complete(self, part: Part, rng: np.random.Generator | None) -> Codes:
        """By row of the frame."""
        problem = self.problem
        completed, spans = part.cases.codes.copy(order="F"), self._spans(part.cases, 0)
        with progress_bar("Imputing", len(spans)) as advance:
            for span in spans:
                complete = problem.completer(part.cases.take(span), rng is not None)
                completed[part.cases.steps(span)] = complete(problem.space.supplied, rng)
                advance()
        # A case with no mass has no completion that keeps what it saw and that every table allows.
        counts = count_entries(self.model, part.cases._replace(codes=completed))
        is_changed = (part.cases.codes >= 0) & (part.cases.codes != completed)
        if is_changed.any() or counts[~problem.space.support].any():
            self._impossible_steps(part, self._scores(part.cases).log_masses, coerce=False)
        return completed[part.origin.steps]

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
        return spans_of(cases, cells / (1 + slots / 8 / len(self.model.names)))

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
        entries = self.problem.space.supplied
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
            is_impossible = self.problem.impossible_steps(part.cases, self.problem.space.supplied)
        if is_impossible.any() and not coerce:
            step = int(is_impossible.argmax())
            where, model = (
                f"{part.origin.name(step)}: ",
                self.model.model(self.problem.space.supplied),
            )
            raise impossible_step(model, part.cases.codes[step], self.budget, where)
        return is_impossible


def predictor_of(solver: Solver, latents: list[Label], sequence: Label, time: Label) -> Predictor:
    """For the engine's own model."""
    model = with_time(specification_of(solver.model, latents), sequence, time)
    if not model.is_in_time:
        return Predictor(model, solver.model.tables, solver.budget, solver)
    return Predictor(replace(model, ties=None), model.complete_tables(), solver.budget, None)


def frame_of_states(
    columns: Mapping[Label, tuple[Codes, Sequence[Label]]], index: pd.Index
) -> pd.DataFrame:
    """From each node's codes and states."""
    decoded = {at: decode_column(*column) for at, column in enumerate(columns.values())}
    frame = pd.DataFrame(decoded, copy=False).set_axis(index)
    return frame.set_axis(plain_index(list(columns)), axis="columns")


def _depending_on(is_spoilt: Bools, cases: Cases, filtered: bool) -> Bools:
    """The steps whose answers depend on a spoilt one: those after it, or all of its case's."""
    so_far, ends = np.concatenate([[0], is_spoilt.cumsum()]), cases.lengths.cumsum()
    at_the_end = so_far[1:] if filtered else so_far[ends].repeat(cases.lengths)
    return at_the_end > so_far[ends - cases.lengths].repeat(cases.lengths)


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
