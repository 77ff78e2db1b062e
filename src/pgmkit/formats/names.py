"""Names as text: one lossless escape for the characters that a format cannot hold.

A character becomes ``_xHHHH_``, its code point in hexadecimal, and the empty name becomes ``_x_``.
The result is a plain identifier, which other programs can read. Escapes count only in a file that
has ``NOTICE`` in a comment, so that a name such as ``cells_x1000_ml`` in anyone else's file stays
as it is. Where a name must start with a letter, one that does not is given ``PREFIX``, which counts
only in a file that has ``PREFIX_NOTICE``. Saved files depend on all of this: it must never change.
"""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from pgmkit.core.labels import Label, listing
from pgmkit.core.model import Model
from pgmkit.errors import FormatError

# It holds a double quote, which BIF and NET always escape, so no saved name can be taken for it.
NOTICE = 'pgmkit: "_xHHHH_" in a name stands for the character U+HHHH'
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
    escaped: bool
    prefixed: bool = False


def spell(model: Model, bad_in_node: str, bad_in_state: str) -> Spelling:
    """The two patterns match the characters that need an escape."""
    nodes = _as_text(model.nodes, "The nodes")
    states = [
        _as_text(own, f"In {node!r}, the states")
        for node, own in zip(model.nodes, model.states, strict=True)
    ]
    groups = [(bad_in_node, nodes), *((bad_in_state, own) for own in states)]
    if all(name and not re.search(bad, name) for bad, names in groups for name in names):
        return Spelling(nodes, states, escaped=False)
    nodes, *states = ([_escape(name, bad) for name in names] for bad, names in groups)
    return Spelling(nodes, states, escaped=True)


def starting_with_letters(names: Spelling) -> Spelling:
    """A name that starts with the prefix gets it too, so that one can always be taken off."""
    groups = [names.nodes, *names.states]
    if all(name[0].isalpha() for group in groups for name in group):
        return names
    nodes, *states = (
        [PREFIX * (not name[0].isalpha() or name.startswith(PREFIX)) + name for name in group]
        for group in groups
    )
    return Spelling(nodes, states, names.escaped, prefixed=True)


def has_notice(text: str, notice: str = NOTICE) -> bool:
    """Whatever its spacing, since editors and XML formatters wrap comments."""
    return re.search(r"\s+".join(map(re.escape, notice.split())), text) is not None


def unescape(name: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = int(match[1], 16)
        return chr(code) if code <= sys.maxunicode else match[0]

    return "" if name == _EMPTY else _ESCAPE.sub(character, name)


def text_losses(model: Model) -> list[str]:
    """A warning if some names will come back as other values."""
    labels = (label for names in (model.nodes, *model.states) for label in names)
    others = dict.fromkeys(label for label in labels if not isinstance(label, str))
    if not others:
        return []
    return [f"This format holds names as text, so {listing(others)} will load as strings."]


def _escape(name: str, bad: str) -> str:
    # The name's own "_x" is escaped too, wherever it could be read as the start of an escape.
    pattern = rf"{bad}|_(?=x[0-9A-F]{{4}})|\A_(?=x_\Z)"
    return re.sub(pattern, lambda match: f"_x{ord(match[0]):04X}_", name) or _EMPTY


def _as_text(labels: Sequence[Label], subject: str) -> list[str]:
    by_text: dict[str, Label] = {}
    for label in labels:
        text = str(label)
        if text in by_text:
            raise FormatError(
                f"{subject} {by_text[text]!r} and {label!r} would both be saved as {text!r}. "
                "Rename one of them."
            )
        by_text[text] = label
    return list(by_text)
