"""Answers for the sequences of a long frame."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Columns, Frame
from pgmkit.circuit.rows import RowPlanner
from pgmkit.core.arguments import one_of
from pgmkit.core.arrays import Bools, Scope
from pgmkit.core.labels import Label, position
from pgmkit.core.memory import Budget
from pgmkit.core.model import Model
from pgmkit.core.tables import Tables
from pgmkit.errors import ImpossibleEvidenceError
from pgmkit.inference.evidence import Evidence, read_targets
from pgmkit.inference.scoring import frame_of_beliefs, frame_of_states
from pgmkit.sequences.likelihood import SequenceLikelihood
from pgmkit.sequences.long_frames import read_timeline
from pgmkit.sequences.two_slices import one_step, with_both_slices


class FrameInTime:
    """A long frame on a two-slice model. ``errors`` is as ``predict_proba`` takes it."""

    def __init__(
        self,
        model: Model,
        budget: Budget,
        source: Any,
        sequence: Label,
        time: Label,
        errors: str = "raise",
    ) -> None:
        slices, both = with_both_slices(model)
        # The frame's columns, and the variables that are asked for, go by the bare names.
        self.step = one_step(both)
        self.names = {node: node[0] for node in slices.nodes}
        self.tables, self.budget = Tables(both.cards, both.scopes), budget
        self.entries, frame = self.tables.join(both.tables), Frame(source)
        self.timeline, self.index = read_timeline(frame, sequence, time, budget.memory), frame.index
        for name in {sequence, time}.difference([None], slices.names):
            frame.drop(name)
        self.coerce = one_of(errors, "errors", "raise", "coerce") == "coerce"
        columns = Columns(self.step, frame, coerce=self.coerce)
        self.nodes_in_frame = tuple(columns.codes)
        self.sequences, self.is_readable = (
            self.timeline.spread(*columns.rows()),
            columns.is_readable,
        )

    def log_likelihoods(self) -> pd.Series:
        log_masses = self._likelihood().scores(self.entries).log_masses
        return pd.Series(log_masses, self.timeline.labels, name="log_likelihood")

    def predict(self, variables: Any, filtered: bool) -> pd.DataFrame:
        # A row is one step, so either copy of a node stands for its name.
        if position(self.names, variables) is not None:  # type: ignore[arg-type]
            variables = [variables]
        if isinstance(variables, list):
            variables = [self.names.get(variable, variable) for variable in variables]
        targets, timeline = read_targets(self.step, variables, Evidence({}, [])), self.timeline
        likelihood = self._likelihood(targets)
        log_masses, beliefs = likelihood.scores(self.entries, filtered)
        is_spoilt = self._impossible_steps(likelihood, log_masses)
        is_spoilt[timeline.steps[~self.is_readable]] = True
        if is_spoilt.any():
            # A step spoils the answers that depend on it: those after it, or all of its sequence's.
            so_far, starts = np.concatenate([[0], is_spoilt.cumsum()]), self.sequences.starts
            ends = (
                timeline.steps + 1 if filtered else (starts + timeline.lengths)[timeline.sequences]
            )
            beliefs[timeline.steps[so_far[ends] > so_far[starts[timeline.sequences]]]] = math.nan
        return frame_of_beliefs(self.step, targets, beliefs[timeline.steps], self.index)

    def impute(self, rng: np.random.Generator | None) -> pd.DataFrame:
        likelihood = self._likelihood(keeps_leaves=True)
        self._impossible_steps(likelihood, likelihood.scores(self.entries).log_masses)
        completed = likelihood.complete(self.entries, rng)[self.timeline.steps]
        return frame_of_states(self.step, list(completed.T), self.index, first=self.nodes_in_frame)

    def _likelihood(self, targets: Scope = (), keeps_leaves: bool = False) -> SequenceLikelihood:
        cpds = () if keeps_leaves else range(len(self.tables.scopes))
        support = self.entries > 0
        planner = RowPlanner(self.tables, self.budget, reported=targets, support=support, cpds=cpds)
        return SequenceLikelihood(planner, len(self.step.nodes), self.sequences)

    def _impossible_steps(self, likelihood: SequenceLikelihood, log_masses: np.ndarray) -> Bools:
        if (log_masses > -math.inf).all():
            return np.zeros(len(self.sequences.codes), bool)
        is_impossible = likelihood.impossible_steps(self.entries)
        if not self.coerce:
            raise ImpossibleEvidenceError(
                f"{self.timeline.name(int(is_impossible.argmax()))}: what was seen has probability "
                "zero, given the steps before."
            )
        return is_impossible
