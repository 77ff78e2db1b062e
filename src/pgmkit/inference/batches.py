"""One plan run over many rows: of evidence, or of tables."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import columns_of, encode_column, labelled_index, row_name
from pgmkit.core.arrays import Floats, logarithm
from pgmkit.core.labels import find_node
from pgmkit.core.memory import check_memory
from pgmkit.core.model import Model
from pgmkit.errors import ImpossibleEvidenceError
from pgmkit.inference.evidence import Evidence, impossible, read_evidence, read_targets
from pgmkit.inference.pruning import LIKELIHOOD, selector
from pgmkit.inference.solver import Slots, Solver

_ENTRIES_PER_BATCH = 1_000_000


def predict_rows(solver: Solver, frame: Any, variables: Any) -> pd.DataFrame:
    model = solver.model
    targets = read_targets(model, variables, Evidence({}, []))
    columns = {find_node(model.index, name): column for name, column in columns_of(frame).items()}
    probed = tuple(dict.fromkeys([*targets, *sorted(columns)]))
    codes = np.full((len(frame), len(probed)), -1, np.min_scalar_type(-max(model.cards)))
    for i, node in enumerate(probed):
        if node in columns:
            codes[:, i] = encode_column(columns[node], model.states[node])
    whole_rows = codes.view(f"V{codes.itemsize * len(probed)}").ravel()
    _, firsts, copies = np.unique(whole_rows, return_index=True, return_inverse=True)

    def evidence_of(row: int) -> Evidence:
        pairs = zip(probed, codes[row].tolist(), strict=True)
        return Evidence({node: code for node, code in pairs if code >= 0}, [])

    slots, shared = Slots(model, probed), solver.shared_plan(probed)
    width = slots.spans[len(targets) - 1].stop
    answers = np.full((len(firsts), width), math.nan)
    if shared is None:
        for i, row in enumerate(firsts):
            with suppress(ImpossibleEvidenceError):
                answers[i] = solver.beliefs(targets, evidence_of(row))
    else:
        for batch in _batches(len(firsts), len(slots.owner)):
            masses, beliefs = shared.run_rows(slots.indicators(codes[firsts[batch]]))
            answers[batch] = np.where(masses[:, None] > -math.inf, beliefs[:, :width], math.nan)
    failed = firsts[np.isnan(answers[:, 0])]
    if len(failed):
        row = int(failed.min())
        raise impossible(model, evidence_of(row), f"Row {row_name(frame, row)}: ")
    names = [(model.nodes[node], state) for node in targets for state in model.states[node]]
    header = labelled_index(names, ["variable", "state"])
    return pd.DataFrame(answers[copies], index=frame.index, columns=header)


def query_many(
    model: Model,
    draw_table: Callable[[int, int], Floats],
    count: int,
    variable: Any,
    evidence: Any,
    limit: float,
) -> Floats:
    """One variable's distribution under ``count`` draws of a Bayesian network's tables.

    ``draw_table(node, n)`` gives the logarithms of n draws of a CPD. It is called in batches, and
    only for the nodes that the query needs.
    """
    solver = Solver(model, limit)
    given = read_evidence(model, evidence)
    targets = read_targets(model, [variable], given)
    needed = 8 * 3 * count * model.cards[targets[0]]  # the answers, and copies to summarise them
    check_memory(needed, limit, f"A query with {count:,} draws", " or ask for fewer draws")
    factors = solver.relevant(targets, given)
    circuit = solver.plan(factors, keep=targets)
    largest = max(model.tables[factor.source].size for factor in factors)
    answers = np.empty((count, circuit.output_width))
    for batch in _batches(count, circuit.input_width + largest):
        draws = batch.stop - batch.start
        tables = [
            np.tile(logarithm(table), (draws, 1))
            if source == LIKELIHOOD
            else draw_table(source, draws)[selector(model.scopes[source], given.observed)]
            for _, table, source in factors
        ]
        rows = np.hstack([*(t.reshape(draws, -1) for t in tables), np.zeros((draws, circuit.ones))])
        masses, answers[batch] = circuit.run_rows(np.ascontiguousarray(rows), logs=True)
        if not np.isfinite(masses).all():
            raise impossible(model, given)
    return answers


def _batches(rows: int, width: int) -> list[slice]:
    size = max(1, _ENTRIES_PER_BATCH // width)
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]
