"""What the commands share: models and names from the command line, and what they give back."""

import math
import re
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pgmkit as pk
from pgmkit.cli.arguments import UsageError
from pgmkit.core.labels import Label, find_node
from pgmkit.core.model import Model
from pgmkit.formats.delimited import OTHER_FORMATS
from pgmkit.formats.files import format_of, load_snapshot

_TABLE_SUFFIXES = {".csv", ".dat", ".data", ".psv", ".tab", ".tsv", ".txt", *OTHER_FORMATS}
_TABLE_SUFFIXES |= {".tar", ".zip"}  # which fit, score and learn unpack


class Outcome(NamedTuple):
    text: str
    data: dict[str, Any]
    yes: bool = True


def keywords(arguments: Namespace, names: str) -> dict[str, Any]:
    """Those of the options that are given. The others keep the library's defaults."""
    given = vars(arguments)
    return {name: given[name] for name in names.split() if given[name] is not None}


def attributes(result: Any, names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names.split()}


def for_json(table: Any) -> Any:
    """A frame with None for NaN and for the log of zero, which JSON has no words for."""
    return table.astype(object).mask(table.isna() | (table == -math.inf), None)


def load_model(path: str, arguments: Namespace) -> Model:
    return load_snapshot(path, **keywords(arguments, "format max_size encoding"))


def named_nodes(nodes: Iterable[Label], names: list[str]) -> list[Label]:
    """UAI's labels are integers, and a command line has only text."""
    known: dict[Label, Label] = {str(node): node for node in nodes}
    return [find_node(known, name) for name in names]


def observations(model: Model, arguments: Namespace) -> dict[Label, Label]:
    observed: dict[Any, Any] = {}
    if arguments.evidence:
        observed = pk.load_evidence(arguments.evidence, encoding=arguments.encoding)
    if not observed.keys() <= model.index.keys() and 0 not in model.index:
        raise UsageError(
            f"{arguments.evidence} numbers its variables, but this model's have names. Use --given."
        )
    for text in arguments.given:
        usage = f"--given takes X=STATE, not {text!r}. Put each VAR before --given."
        node, wanted = assignment(model, text, usage)
        if observed.setdefault(node, wanted) != wanted:
            raise UsageError(f"{node!r} is given as both {observed[node]!r} and {wanted!r}.")
    return observed


def check_output(arguments: Namespace) -> None:
    """Before the work, so that neither its result nor an input is lost."""
    out = Path(arguments.out)
    if "to" in arguments:
        format_of(out, arguments.to)
    if not out.parent.is_dir():
        raise UsageError(f"{arguments.out}: There is no such folder for the result.")
    if out.is_dir():
        raise UsageError(f"{out}: This is a folder, but the result is a file.")
    if arguments.force or not out.is_file():
        return
    advice = "Name another file, or pass --force."
    for name in ("model", "data", "evidence", "flips"):
        if (source := vars(arguments).get(name)) and out.samefile(source):
            raise UsageError(f"{out}: The result would overwrite the {name}. {advice}")
    if Path(re.sub(r"(\.(bz2|gz|xz|zst))+$", "", out.name.lower())).suffix in _TABLE_SUFFIXES:
        raise UsageError(f"{out}: The result would overwrite what may be a table. {advice}")


def engine_for(model: Model, arguments: Namespace) -> pk.CliqueTreeInference:
    return pk.CliqueTreeInference(model, **keywords(arguments, "max_memory max_work"))


def assignment(model: Model, text: str, usage: str) -> tuple[Label, Label]:
    """From X=STATE. Names and states may hold "=" too, as in age=<=5."""
    known = set(map(str, model.nodes))
    readings = [(text[:at], text[at + 1 :]) for at, mark in enumerate(text) if mark == "="]
    if not readings:
        raise UsageError(usage)
    name, state = next((r for r in reversed(readings) if r[0] in known), readings[0])
    (node,) = named_nodes(model.nodes, [name])
    states = model.state_index[model.index[node]]
    return node, states.states[states.require(state)]
