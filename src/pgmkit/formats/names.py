"""Names as text, written so that they load as they were.

A format cannot hold every name, so up to three rules change the names on the way out. Each rule
that was used is announced by a notice, in a comment at the top of the file, and is undone only in a
file that has its notice. So a name such as ``cells_x1000_ml`` in anyone else's file stays as it is.
Saved files depend on the rules and on the words of the notices, which must never change.

1. The nodes ``(name, 0)`` and ``(name, 1)`` of a two-slice model become ``name_0`` and ``name_1``.
2. A character that the format cannot hold becomes ``_xHHHH_``, its code point in hexadecimal, and
   the empty name becomes ``_x_``. The result is a plain identifier, which other programs can read.
   Labels are escaped in the same way.
3. Where a name must start with a letter, one that does not is given the prefix ``id_``.
"""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pgmkit.core.labels import Label, listing
from pgmkit.core.model import Model
from pgmkit.errors import FormatError

# Each holds a double quote, which BIF and NET always escape, so no saved name can be taken for one.
SLICE_NOTICE = 'pgmkit: "_0" or "_1" at the end of a node is its time slice'
ESCAPE_NOTICE = 'pgmkit: "_xHHHH_" in a name stands for the character U+HHHH'
PREFIX = "id_"
PREFIX_NOTICE = f'pgmkit: one "{PREFIX}" at the start of an id is not part of the name'

UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]"
NOT_IN_QUOTES = rf'["\\]|{UNPRINTABLE}'
NOT_IN_IDENTIFIER = r"[^A-Za-z0-9_]|\A[0-9]"

_ESCAPE = re.compile(r"_x([0-9A-F]{4,6})_")
_EMPTY = "_x_"


@dataclass(frozen=True)
class Spelling:
    """The names of a model as a file will hold them."""

    nodes: list[str]
    states: list[list[str]]
    labels: list[str]  # empty for a node that has none
    notices: list[str]  # one for each rule that was used


def spell(
    model: Model, bad_in_node: str, bad_in_state: str, bad_in_label: str, *, label_all: bool = False
) -> Spelling:
    """The patterns match the characters that need an escape. ``label_all`` falls back on names."""
    notices = [SLICE_NOTICE] if model.is_two_slice else []
    nodes = _as_text(
        model.nodes, "The nodes", "{0[0]!s}_{0[1]:.0f}".format if model.is_two_slice else str
    )
    states = [
        _as_text(names_of_states, f"In {node!r}, the states")
        for node, names_of_states in zip(model.nodes, model.states, strict=True)
    ]
    labels = [
        str(model.appearance.get(node, {}).get("label") or (name if label_all else ""))
        for node, name in zip(model.nodes, nodes, strict=True)
    ]
    groups = [
        (bad_in_node, nodes),
        (bad_in_label, [*filter(None, labels)]),
        *((bad_in_state, names_of_states) for names_of_states in states),
    ]
    if all(name and not re.search(bad, name) for bad, names in groups for name in names):
        return Spelling(nodes, states, labels, notices)
    nodes, _, *states = ([_escape(name, bad) for name in names] for bad, names in groups)
    labels = [label and _escape(label, bad_in_label) for label in labels]
    return Spelling(nodes, states, labels, [*notices, ESCAPE_NOTICE])


def starting_with_letters(names: Spelling) -> Spelling:
    """A name that starts with the prefix gets it too, so that one can always be taken off."""
    groups = [names.nodes, *names.states]
    if all(name[0].isalpha() for group in groups for name in group):
        return names
    nodes, *states = (
        [
            name if name[0].isalpha() and not name.startswith(PREFIX) else PREFIX + name
            for name in group
        ]
        for group in groups
    )
    return Spelling(nodes, states, names.labels, [*names.notices, PREFIX_NOTICE])


def find_notices(comments: str) -> list[str]:
    """The notices in a text, whatever their spacing, since editors wrap comments."""
    return [
        notice
        for notice in (SLICE_NOTICE, ESCAPE_NOTICE, PREFIX_NOTICE)
        if re.search(r"\s+".join(map(re.escape, notice.split())), comments)
    ]


def restore(written: Any, notices: Sequence[str], *, is_node: bool = False) -> Label:
    """Undo the rules that a file announces, the last one first."""
    name = written.removeprefix(PREFIX) if PREFIX_NOTICE in notices else written
    name = unescape(name, notices)
    if is_node and SLICE_NOTICE in notices and name.endswith(("_0", "_1")):
        return name[:-2], int(name[-1])
    return name


def unescape(name: str, notices: Sequence[str]) -> str:
    def character(match: re.Match[str]) -> str:
        code = int(match[1], 16)
        return chr(code) if code <= sys.maxunicode else match[0]

    if ESCAPE_NOTICE not in notices:
        return name
    return "" if name == _EMPTY else _ESCAPE.sub(character, name)


def text_losses(model: Model) -> list[str]:
    """A warning if some names will come back as other values."""
    nodes: Sequence[Any] = model.nodes
    if model.is_two_slice:
        nodes = [name for name, _ in nodes]
    labels = (label for names in (nodes, *model.states) for label in names)
    others = dict.fromkeys(label for label in labels if not isinstance(label, str))
    if not others:
        return []
    return [
        f"This format holds names as text, so {listing(others, 3)} will load as strings. Numbers "
        "and intervals in a frame or in evidence still match their states."
    ]


def _escape(name: str, bad: str) -> str:
    # The name's own "_x" is escaped too, wherever it could be read as the start of an escape.
    pattern = rf"{bad}|_(?=x[0-9A-F]{{4}})|\A_(?=x_\Z)"
    return re.sub(pattern, lambda match: f"_x{ord(match[0]):04X}_", name) or _EMPTY


def _as_text(labels: Sequence[Label], subject: str, write: Callable[[Any], str] = str) -> list[str]:
    by_text: dict[str, Label] = {}
    for label in labels:
        text = write(label)
        if text in by_text:
            raise FormatError(
                f"{subject} {by_text[text]!r} and {label!r} would both be saved as {text!r}. "
                "Rename one of them."
            )
        by_text[text] = label
    return list(by_text)
