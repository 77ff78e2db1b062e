"""The commands that read a table of cases."""

from argparse import Namespace
from typing import Any

import pandas as pd

import pgmkit as pk
from pgmkit.adapters.frames import Frame
from pgmkit.adapters.from_pgmpy import read_model
from pgmkit.cli.arguments import UsageError
from pgmkit.cli.commands import write_model
from pgmkit.cli.inputs import Outcome, check_output, engine_for, load_model, named_nodes
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, listing, suggestion
from pgmkit.core.model import Model
from pgmkit.errors import UnknownStateError, warn
from pgmkit.formats.files import format_of
from pgmkit.formats.tables import as_csv, read_cases, read_weights


def fit(arguments: Namespace) -> Outcome:
    wanted = format_of(arguments.out, arguments.to)
    check_output(arguments.out, "data", arguments.data)
    model = load_model(arguments.model, arguments)
    cases, others, weights = _read(model, arguments)
    options = {
        name: getattr(arguments, name) for name in ("max_memory", "max_work", "max_iterations")
    }
    result = pk.fit_network(
        model,
        cases.join(others),  # so that a misspelt header gets a suggestion
        hidden=_hidden(model, arguments),
        weights=weights,
        prior=arguments.prior,
        equivalent_sample_size=arguments.equivalent_sample_size,
        restarts=arguments.restarts,
        seed=arguments.seed,
        **{name: value for name, value in options.items() if value},
    )
    written = write_model(read_model(result.network), wanted, arguments)
    names = "log_likelihood", "parameters", "rows", "bic", "deviance", "converged", "iterations"
    data = {name: getattr(result, name) for name in names}
    return Outcome(f"{result}\n{written.text}", data | written.data, yes=result.converged)


def score(arguments: Namespace) -> Outcome:
    model = load_model(arguments.model, arguments)
    nodes, hidden = (
        list(dict.fromkeys(named_nodes(model, arguments.variables))),
        _hidden(model, arguments),
    )
    if any(hidden.values()):
        raise UsageError("score cannot change a node's number of states. Pass --hidden X alone.")
    cases, others, weights = _read(model, arguments)
    absent = [str(node) for node in model.nodes if node not in cases]
    for name in others:
        # A node with no column is unobserved, so a misspelt header would go unnoticed.
        if name != arguments.weights and suggestion(name, absent):
            is_certain = name.casefold() in map(str.casefold, absent)
            hint = suggestion(name, absent)
            message = f"The column {name!r} is not a node, so it is not evidence.{hint}"
            if is_certain:
                raise UsageError(message)
            warn(message)
    withheld = [node for node in hidden if node in cases]
    others = others.join(cases[withheld].fillna("").rename(columns=str))
    cases = cases.drop(columns=withheld)
    if known := [node for node in nodes if node in cases and cases[node].notna().all()]:
        warn(
            f"Every row observes {listing(known)}. To predict it from the rest, pass --hidden too."
        )
    engine = engine_for(model, arguments)
    answers, logs = engine.predict_proba(cases, nodes), engine.log_likelihood(cases)
    answers.columns = [f"{node}={state}" for node, state in answers.columns]
    table = pd.concat([others, answers, logs], axis="columns")
    data = {
        "columns": table.columns.tolist(),
        "rows": table.to_numpy(object).tolist(),
        "log_likelihood": float(logs @ weights),
    }
    return Outcome(as_csv(table, arguments.sep).removesuffix("\n"), data)


def _read(model: Model, arguments: Namespace) -> tuple[pd.DataFrame, pd.DataFrame, Floats]:
    """The nodes' columns, as states and None; the others, as they are written; and the weights."""
    nodes = {str(node): node for node in model.nodes}
    table = read_cases(arguments.data, nodes, arguments.sep, arguments.encoding)
    if arguments.weights in nodes:
        raise UsageError(f"--weights names {arguments.weights!r}, which is a node.")
    cases = {}
    for name in table.columns.intersection(list(nodes), sort=False):
        states, meanings = model.state_index[model.index[nodes[name]]], dict[str, Any]()
        for text in table[name].unique():
            code = states.find(text if text in states.exact else text.strip())
            if text.strip() in arguments.missing or (code is None and not text.strip()):
                meanings[text] = None
            elif code is None:
                error = states.unknown(
                    text, f"Row {(table[name] == text).idxmax()}, column {name!r}: "
                )
                raise UnknownStateError(
                    f"{error} If it marks an empty cell, pass --missing {text.strip()!r}."
                )
            else:
                meanings[text] = states.states[code]
        cases[nodes[name]] = table[name].map(meanings)
    others, weights = table.drop(columns=list(nodes), errors="ignore"), arguments.weights
    if weights in others:
        weights = read_weights(others[weights], table.map(str.strip).eq("").all(axis=1))
    return pd.DataFrame(cases), others, Frame(others).weights(weights)


def _hidden(model: Model, arguments: Namespace) -> dict[Label, int | None]:
    hidden, names = {}, set(map(str, model.nodes))
    for text in arguments.hidden:
        name, _, count = text.rpartition("=")
        is_counted = text not in names and name and count.isdecimal()
        (node,) = named_nodes(model, [name if is_counted else text])
        hidden[node] = int(count) if is_counted else None
    return hidden
