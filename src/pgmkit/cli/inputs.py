"""What the commands share: models and names from the command line, and what they give back."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pgmkit as pk
from pgmkit.cli.arguments import UsageError
from pgmkit.core.labels import Label, unknown_variable
from pgmkit.core.model import Model
from pgmkit.formats.files import load_snapshot
from pgmkit.formats.source import MAX_SIZE


class Outcome(NamedTuple):
    text: str
    data: dict[str, Any]
    yes: bool = True


def load_model(path: str, arguments: Namespace) -> Model:
    return load_snapshot(
        path,
        format=arguments.format,
        max_size=arguments.max_size or MAX_SIZE,
        encoding=arguments.encoding,
    )


def _by_text(labels: Iterable[Label]) -> dict[str, Label]:
    """UAI's labels are integers, and a command line has only text."""
    return {str(label): label for label in labels}


def named_nodes(nodes: Iterable[Label], names: list[str]) -> list[Label]:
    known = _by_text(nodes)
    for name in names:
        if name not in known:
            raise unknown_variable(name, known)
    return [known[name] for name in names]


def observations(model: Model, arguments: Namespace) -> dict[Label, Label]:
    observed: dict[Any, Any] = (
        pk.load_evidence(arguments.evidence, encoding=arguments.encoding)
        if arguments.evidence
        else {}
    )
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


def check_output(path: str, what: str, *inputs: str | None) -> None:
    """Before the work, so that neither its result nor an input is lost."""
    out = Path(path)
    if not out.parent.is_dir():
        raise UsageError(f"{out}: There is no such folder for the result.")
    if out.is_dir():
        raise UsageError(f"{out}: This is a folder, but the result is a file.")
    for source in filter(None, inputs):
        if out.exists() and out.samefile(source):
            raise UsageError(f"{out}: The result would overwrite the {what}.")


def engine_for(model: Model, arguments: Namespace) -> pk.CliqueTreeInference:
    limits = {name: getattr(arguments, name) for name in ("max_memory", "max_work")}
    return pk.CliqueTreeInference(model, **{name: n for name, n in limits.items() if n})


def assignment(model: Model, text: str, usage: str) -> tuple[Label, Label]:
    """From X=STATE. Names and states may hold "=" too, as in age=<=5."""
    known = _by_text(model.nodes)
    readings = [(text[:at], text[at + 1 :]) for at, mark in enumerate(text) if mark == "="]
    if not readings:
        raise UsageError(usage)
    name, state = next((r for r in reversed(readings) if r[0] in known), readings[0])
    (node,) = named_nodes(model.nodes, [name])
    states = model.state_index[model.index[node]]
    return node, states.states[states.require(state)]
