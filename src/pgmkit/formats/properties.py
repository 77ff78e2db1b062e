"""What a file says of a node beside its table: its label, its position and its estimated zeros.

Each named format has a place for keys and their text. Whatever else stands there is dropped, and is
named in a warning unless it is only an editor's setting. In a model y runs upwards, as in NET; the
other formats count pixels downwards. Saved files depend on the key of the zeros and on their
numbering, which must never change.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmkit.core.model import Model
from pgmkit.errors import FormatError
from pgmkit.formats.names import UNPRINTABLE, Spelling, unescape
from pgmkit.formats.source import UNDECODED_BYTE

if TYPE_CHECKING:
    from pgmkit.formats.draft import Draft

UPWARDS, DOWNWARDS = 1, -1
# Its text numbers entries from 0, with the child changing fastest and then the last parent.
ESTIMATED_ZEROS = "pgmkit_estimated_zeros"
# Readers of BIF and XMLBIF trim a property, end it at ";", split it at "=" and look for comments.
NOT_IN_PROPERTY = rf'["\\;={{}}]|/(?=[/*])|{UNPRINTABLE}|\A\s|\s\Z'

# The network's own name, its writer's stamps, and Hugin's settings other than descriptions.
_NOT_CONTENT = re.compile("name|label|software|fast|weight|node_size|hr_(?!desc|state_).*")
# aGrUM writes "software" with no equals sign.
_KEY_AND_TEXT = re.compile(r'(?s)(?:[\s"]*+(software\b|\w++(?=\s*+=))\s*+=?)?(.*)')
_NUMBER = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]*+)?(?:[eE][+-]?[0-9]{1,2})?")


def split_property(line: str) -> tuple[str, str]:
    """BIF's and XMLBIF's ``key = text``, which may be in quotes, or may be free text."""
    key, text = _KEY_AND_TEXT.findall(line)[0]
    return key.lower() or "free text", text.strip(' \t\n"')


def with_properties(model: Model, draft: Draft, y_direction: int) -> Model:
    """The model with the properties that it can hold. The rest are named in one warning."""
    index = {written: node for node, written in enumerate(draft.states)}
    appearance, zeros, dropped = defaultdict[Any, dict](dict), {}, set()
    for written, key, text in draft.properties:
        node, numbers = index.get(written, -1), [*map(float, _NUMBER.findall(text))]
        match key if written in index else None:
            case "label" if UNDECODED_BYTE.search(text):
                dropped.add("labels in another encoding (pass it as encoding=)")
            case "label" if text:
                appearance[model.nodes[node]]["label"] = unescape(text, draft.notices)
            case "position" if len(numbers) in (2, 4):  # a point, or the corners of a box
                x, y = np.reshape(numbers, (-1, 2)).mean(axis=0).tolist()
                appearance[model.nodes[node]]["pos"] = x, y_direction * y
            case kept if kept == ESTIMATED_ZEROS:
                table = model.tables[node]
                is_listed = np.isin(np.arange(table.size).reshape(table.shape), numbers)
                zeros[node] = is_listed & (table == 0)  # another program may have changed the table
            case _ if text not in ("", "()", written) and not _NOT_CONTENT.fullmatch(key):
                dropped.add(key)
    if dropped:
        draft.source.warnings.append(
            "The model has every table in full, but a saved copy will lack the file's "
            f"{', '.join(sorted(dropped))}."
        )
    return replace(model, appearance=dict(appearance), estimated_zeros=zeros)


def written_properties(model: Model, names: Spelling, y_direction: int) -> list[dict[str, str]]:
    """For each node, the text of the properties that it has."""
    properties = [{"label": label} if label else {} for label in names.labels]
    for node, (x, y) in pixels(model, y_direction).items():
        properties[node]["position"] = f"({x}, {y})"
    for node, is_marked in model.estimated_zeros.items():
        if is_marked.any():
            properties[node][ESTIMATED_ZEROS] = " ".join(map(str, np.flatnonzero(is_marked)))
    return properties


def pixels(model: Model, y_direction: int, least: int = 0) -> dict[int, list[int]]:
    """The positions as editors want them: whole numbers from ``least`` up, with room for boxes."""
    looks = enumerate(model.appearance.get(node, {}) for node in model.nodes)
    given = {node: own["pos"] for node, own in looks if "pos" in own}
    if not given:
        return {}
    try:
        points = np.asarray_chkfinite([*given.values()], float).reshape(len(given), 2)
    except (TypeError, ValueError):
        raise FormatError(
            "Each node's 'pos' must be two finite numbers, as in bn.nodes[node]['pos'] = (0, 100)."
        ) from None
    points *= 1, y_direction
    # networkx's layouts span 2, and one written by hand a few units, which cannot be pixels.
    spacing = np.ptp(points, axis=0).max() / math.sqrt(len(given))
    if 0 < spacing < 20:
        points *= 150 / spacing
    points += np.maximum(least - points.min(axis=0), 0)
    return dict(zip(given, points.round().astype(int).tolist(), strict=True))
