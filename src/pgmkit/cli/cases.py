"""The commands that read a table of cases."""

import shlex
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

import pgmkit as pk
from pgmkit.adapters.from_pgmpy import read_model
from pgmkit.cli.arguments import UsageError
from pgmkit.cli.cells import Cases
from pgmkit.cli.commands import write_model
from pgmkit.cli.csv_files import as_csv
from pgmkit.cli.inputs import (
    Outcome,
    attributes,
    engine_for,
    for_json,
    keywords,
    load_model,
    named_nodes,
)
from pgmkit.core.labels import Label, listing, suggestion
from pgmkit.core.model import Model
from pgmkit.core.states import StateIndex
from pgmkit.errors import warn

FITTING_OPTIONS = "prior equivalent_sample_size seed max_memory max_work"
_VALUES_TRIED = 100  # the commonest of a column, which may have a million


def fit(arguments: Namespace) -> Outcome:
    model, states, hidden = _load(arguments)
    cases, frame, weights, steps = _read(states, arguments)
    cases.check_for_counts(frame.drop(columns=list(steps.values())))
    _check_encoding(
        [node for node in states if node not in frame and node not in hidden], arguments
    )
    # With the other columns, the error for a misspelt header has a suggestion.
    frame = frame.join(cases.others.drop(columns=list(steps.values())))
    options = (
        keywords(arguments, f"{FITTING_OPTIONS} experience keep_zeros restarts max_iterations")
        | steps
    )
    result = pk.fit_network(model, frame, hidden=hidden, weights=weights, **options)
    return written(result, arguments)


def written(result: pk.NetworkFit, arguments: Namespace) -> Outcome:
    saved = write_model(read_model(result.network), arguments)
    data = attributes(result, "log_likelihood parameters rows bic deviance converged iterations")
    return Outcome(f"{result}\n{saved.text}", data | saved.data, yes=result.converged)


def score(arguments: Namespace) -> Outcome:
    model, states, hidden = _load(arguments)
    nodes = list(dict.fromkeys(named_nodes(states, arguments.variables)))
    if any(hidden.values()):
        raise UsageError("score cannot change a node's number of states. Pass --hidden X alone.")
    cases, frame, weights, steps = _read(states, arguments)
    if arguments.json:  # or else there is no total
        cases.check_for_counts(frame, is_decided=True)
    # In time, a node's own cells are its history. Otherwise they would only give the answer away.
    targets = [] if steps else nodes
    explained = {*frame, *hidden, *targets}
    absent = [index for node, index in states.items() if node not in explained]
    _check_encoding([index.node for index in absent], arguments)
    _check_for_renamed(cases, absent, ignored=[cases.column("weights"), *steps.values()])
    if names := [str(index.node) for index in absent if index.node not in nodes]:
        warn(
            f"The data have no column for {listing(names, 20)}. Such a node is summed out; name it "
            "in --hidden if that is meant."
        )
    filled_targets = frame.filter(targets).dropna(axis="columns", how="all")
    withheld = frame.filter(dict.fromkeys([*hidden, *filled_targets]))
    others = cases.others.join(withheld.rename(columns=str).astype(object)).fillna("")
    frame = frame.drop(columns=withheld.columns)
    engine = engine_for(model, arguments)
    answers = pd.DataFrame()
    if nodes:
        answers = engine.predict_proba(frame, nodes, errors="coerce", **steps)
        answers.columns = [f"{node}={state}" for node, state in answers.columns]
    logs = engine.log_likelihood(frame, **steps)
    if steps:
        # Each row shows the log-likelihood of its whole sequence, which counts once in the total.
        sequences = frame.get(steps.get("sequence"), pd.Series(logs.index[0], frame.index))
        logs = sequences.map(logs).rename("sequence_log_likelihood")
        weights = weights.mask(sequences.duplicated(), 0)
    if impossible := logs.index[logs == -np.inf].tolist():
        warn(f"The model rules out these rows, which get no marginals: {listing(impossible)}.")
    table = pd.concat([others, answers, logs], axis="columns")
    if not arguments.json:
        return Outcome(as_csv(table, arguments.sep or ","), {})
    total = float(logs.where(weights > 0, 0) @ weights)
    data = {
        "columns": table.columns.tolist(),
        "rows": for_json(table).values.tolist(),
        "log_likelihood": total if total > -np.inf else None,
    }
    return Outcome("", data)


def _load(arguments: Namespace) -> tuple[Model, dict[Label, StateIndex], dict[Label, int | None]]:
    """The model, the states of each column, and the hidden nodes with any numbers of states.

    A column holds one node, or in sequences the two slices' nodes of one name.
    """
    model = load_model(arguments.model, arguments)
    columns: Any = model.nodes
    if arguments.time is not None:
        if not all(isinstance(node, tuple) for node in columns):
            raise UsageError(
                "--time needs a model of two slices, as pk.save writes a dynamic network."
            )
        columns = [name for name, _ in columns]
    elif arguments.sequence is not None:
        raise UsageError("--sequence needs --time.")
    hidden = {}
    for text in arguments.hidden:
        name, _, count = text.rpartition("=")
        is_counted = name and count.isdecimal() and text not in columns
        (node,) = named_nodes(columns, [name if is_counted else text])
        hidden[node] = int(count) if is_counted else None
    return model, dict(zip(columns, map(StateIndex, columns, model.states), strict=True)), hidden


def _check_encoding(absent: list[Label], arguments: Namespace) -> None:
    if arguments.encoding and not arguments.data_encoding and not str(absent).isascii():
        warn(
            f"No column names {listing(absent)}. --encoding applies to the model as well as the "
            "data; for the data alone, pass --data-encoding in its place."
        )


def _check_for_renamed(cases: Cases, absent: list[StateIndex], ignored: list[str | None]) -> None:
    """Refuse a column that is named like a node that has none, or mostly holds its states."""
    for name in cases.others.columns.drop(ignored, errors="ignore"):
        counts = cases.filled(name).value_counts().head(_VALUES_TRIED)
        alike = []
        for index in absent:
            codes = cases.codes(name, counts.index, index)
            matched = counts[[code is not None for code in codes.values()]]
            if 2 * matched.sum() > counts.sum() or suggestion(name, [index.node]):
                alike.append(str(index.node))
        if alike:
            hint = suggestion(name, alike) or f" Its cells would suit {listing(alike)}."
            raise UsageError(
                f"The column {name!r} is not a node, and there is no column for "
                f"{listing(alike)}.{hint} Rename the column, or pass --hidden {shlex.join(alike)} "
                "if that is not observed."
            )


def _read(
    by_node: Mapping[Label, StateIndex], arguments: Namespace
) -> tuple[Cases, pd.DataFrame, pd.Series, dict[str, Any]]:
    """The table, the frame for the library, its weights, and its keywords time and sequence."""
    states = {str(node): index for node, index in by_node.items()}
    cases = Cases(arguments, states)
    steps = {key: name for key in ("time", "sequence") if (name := cases.column(key))}
    frame = pd.DataFrame(
        {states[name].node: cases.states(name) for name in cases.nodes}, cases.texts.index
    )
    counted = frame.notna().any(axis=1)
    if time := steps.get("time"):
        # A row with a time and nothing else is a step at which nothing was seen, or a forecast.
        counted[cases.filled(time, is_node=False).index] = True
        frame[time] = cases.numeric(time, counted, "the number of a step")
        frame = frame[counted].copy()
    if sequence := steps.get("sequence"):
        frame[sequence] = cases.labels(sequence)
    return cases, frame, cases.weights(counted)[frame.index], steps
