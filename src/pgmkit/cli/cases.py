"""The commands that read a table of cases."""

import shlex
from argparse import Namespace
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

import pgmkit as pk
from pgmkit.adapters.from_pgmpy import read_model
from pgmkit.cli.arguments import UsageError
from pgmkit.cli.cells import Cases
from pgmkit.cli.commands import write_model
from pgmkit.cli.csv_files import as_csv
from pgmkit.cli.inputs import Outcome, check_output, engine_for, load_model, named_nodes
from pgmkit.core.labels import Label, listing, suggestion
from pgmkit.core.model import Model
from pgmkit.errors import warn
from pgmkit.formats.files import format_of

# The options that are keywords of the library's calls, and are passed on if they are given.
_KEYWORDS = {"prior", "equivalent_sample_size", "restarts", "seed", "score"}
_KEYWORDS |= {"max_iterations", "max_memory", "max_parents", "max_work"}


def fit(arguments: Namespace) -> Outcome:
    wanted = format_of(arguments.out, arguments.to)
    check_output(arguments.out, "data", arguments.data)
    model = load_model(arguments.model, arguments)
    hidden = _hidden(model, arguments)
    cases, frame = _read(model, arguments, hidden)
    weights = cases.weights(frame.notna().any(axis=1))
    frame = frame.join(cases.others)  # so that the error for a misspelt header has a suggestion
    result = pk.fit_network(model, frame, hidden=hidden, weights=weights, **keywords(arguments))
    return written(result, wanted, arguments)


def keywords(arguments: Namespace) -> dict[str, Any]:
    given = vars(arguments).items()
    return {name: value for name, value in given if name in _KEYWORDS and value is not None}


def written(result: pk.NetworkFit, wanted: str, arguments: Namespace) -> Outcome:
    saved = write_model(read_model(result.network), wanted, arguments)
    names = "log_likelihood", "parameters", "rows", "bic", "deviance", "converged", "iterations"
    data = {name: getattr(result, name) for name in names}
    return Outcome(f"{result}\n{saved.text}", data | saved.data, yes=result.converged)


def score(arguments: Namespace) -> Outcome:
    model = load_model(arguments.model, arguments)
    nodes = list(dict.fromkeys(named_nodes(model, arguments.variables)))
    hidden = _hidden(model, arguments)
    if any(hidden.values()):
        raise UsageError("score cannot change a node's number of states. Pass --hidden X alone.")
    cases, frame = _read(model, arguments, hidden)
    withheld = [node for node in hidden if node in frame]
    others = cases.others.join(frame[withheld].astype(object).fillna("").rename(columns=str))
    frame = frame.drop(columns=withheld)
    weights = cases.weights(frame.notna().any(axis=1))
    if known := [str(node) for node in nodes if node in frame and frame[node].notna().any()]:
        warn(
            f"Rows that observe {listing(known)} get probabilities of 0 and 1. Pass --hidden "
            f"{shlex.join(known)} to predict from the other columns."
        )
    engine = engine_for(model, arguments)
    answers = engine.predict_proba(frame, nodes, errors="coerce")
    logs = engine.log_likelihood(frame)
    if impossible := logs.index[logs == -np.inf].tolist():
        warn(f"The model rules out these rows, which get no marginals: {listing(impossible)}.")
    answers.columns = [f"{node}={state}" for node, state in answers.columns]
    table = pd.concat([others, answers, logs], axis="columns")
    if not arguments.json:
        return Outcome(as_csv(table, arguments.sep or ",").removesuffix("\n"), {})
    total = float(logs.where(weights > 0, 0) @ weights)
    data = {
        "columns": table.columns.tolist(),
        # JSON has no word for NaN or for infinity.
        "rows": table.astype(object).mask(table.isna() | (table == -np.inf), None).values.tolist(),
        "log_likelihood": total if total > -np.inf else None,
    }
    return Outcome("", data)


def _read(
    model: Model, arguments: Namespace, hidden: Collection[Label]
) -> tuple[Cases, pd.DataFrame]:
    """The table, and the states in those of its columns that are nodes."""
    states = {str(index.node): index for index in model.state_index}
    cases = Cases(arguments, states)
    absent = [
        name for name in states if name not in cases.texts and states[name].node not in hidden
    ]
    # A node with no column may be unobserved, so a misspelt header would go unnoticed.
    for name in cases.others:
        if name != cases.column("weights") and (hint := suggestion(name, absent)):
            warn(f"The column {name!r} is not a node, so it is not evidence.{hint}")
    if arguments.encoding and not arguments.data_encoding and not "".join(absent).isascii():
        warn(
            f"No column names {listing(absent)}. --encoding applies to the model as well as the "
            "data; for the data alone, pass --data-encoding in its place."
        )
    columns = {states[name].node: cases.states(name) for name in cases.texts if name in states}
    return cases, pd.DataFrame(columns)


def _hidden(model: Model, arguments: Namespace) -> dict[Label, int | None]:
    hidden, names = {}, set(map(str, model.nodes))
    for text in arguments.hidden:
        name, _, count = text.rpartition("=")
        is_counted = text not in names and name and count.isdecimal()
        (node,) = named_nodes(model, [name if is_counted else text])
        hidden[node] = int(count) if is_counted else None
    return hidden
