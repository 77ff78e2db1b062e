"""XDSL, the format of GeNIe and SMILE. Tables run as in XMLBIF, the child changing fastest."""

import html
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import filterfalse
from typing import Any

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.model import Model
from pgmkit.formats.draft import Draft, Shape, rows_as_text, rows_sum_to_one
from pgmkit.formats.names import UNPRINTABLE, spell, starting_with_letters
from pgmkit.formats.properties import DOWNWARDS, ESTIMATED_ZEROS, pixels, written_properties
from pgmkit.formats.source import Source
from pgmkit.formats.xml_tree import DECLARATION, Element, parse

_NOT_IN_ID = r"[^A-Za-z0-9_]"
_NOT_IN_LABEL = rf"(?!\n){UNPRINTABLE}|\A\s|\s\Z"
# The tags and attributes that are read, or that are only GeNIe's settings.
_ACCOUNTED_FOR = re.compile(
    "smile|version|id|numsamples|discsamples|nodes|cpt|state|parents|probabilities|property|"
    "deterministic|resultingstates|noisymax|strengths|parameters|extensions|genie|app|name|node|"
    "position|faultnameformat|interior|outline|font|color|size|bold|italic|barchart|active|width|"
    "height|window"
)
_HALF_WIDTH, _HALF_HEIGHT, _COLUMN, _ROW = 40, 20, 130, 100  # pixels
_STYLE = """<interior color="e5f6f7"/><outline color="000080"/>
  <font color="000000" name="Arial" size="8"/>"""


def read(source: Source) -> Model:
    root, comments = parse(source, "smile")
    draft = Draft(source, comments)
    elements = root.one("nodes").children
    for element in elements:
        node = element.attribute("id")
        if element.tag not in ("cpt", "deterministic", "noisymax"):
            raise draft.unsupported(node, element.tag, element.line)
        if "dynamic" in element.attributes:
            raise draft.unsupported(node, "dynamic", element.line)
        draft.declare(node, [state.attribute("id") for state in element.all("state")], element.line)
    for element in root.all("dynamic"):
        for temporal in element.children:
            raise draft.unsupported(temporal.attribute("id"), "dynamic", temporal.line)
    by_agrum = _read_properties(draft, root).startswith("aGrUM")
    for element in elements:
        parents = element.one("parents").text.split() if element.all("parents") else []
        scope = [*parents, element.attribute("id")]
        shape = draft.reserve(scope, element.line)
        if element.tag == "cpt":
            content = element.one("probabilities")
            values = content.numbers()
        elif element.tag == "deterministic":
            content = element.one("resultingstates")
            values = _deterministic(draft, content, scope[-1], shape)
        else:
            content = element.one("parameters")
            values = _noisy_max(draft, element, content, shape)
            draft.properties.append((None, "noisy-MAX parameters", content.text))
        if by_agrum and values.size == math.prod(shape):  # there the first parent changes fastest
            values = np.moveaxis(values.reshape(shape[-1], *shape[:-1], order="F"), 0, -1)
        draft.add(scope, values, content.line)
    return draft.finish()


def write(model: Model) -> Iterator[str]:
    names = starting_with_letters(
        spell(model, _NOT_IN_ID, _NOT_IN_ID, _NOT_IN_LABEL, label_all=True)
    )
    properties = written_properties(model, names, DOWNWARDS)
    centres = _with_layout(model, pixels(model, DOWNWARDS, _HALF_WIDTH))
    yield DECLARATION
    yield from (f"<!-- {notice} -->" for notice in names.notices)
    yield '<smile version="1.0" id="unknown">\n<nodes>'
    for node in _parents_first(model):
        yield f'<cpt id="{names.nodes[node]}">'
        yield from (f'  <state id="{state}"/>' for state in names.states[node])
        if parents := model.parents[node]:
            yield f"  <parents>{' '.join(names.nodes[parent] for parent in parents)}</parents>"
        yield f"  <probabilities>{' '.join(rows_as_text(model.tables[node]))}</probabilities>"
        if zeros := properties[node].get(ESTIMATED_ZEROS):
            yield f'  <property id="{ESTIMATED_ZEROS}">{zeros}</property>'
        yield "</cpt>"
    yield '</nodes>\n<extensions>\n<genie version="1.0" app="pgmkit" name="unknown">'
    for node, (x, y) in sorted(centres.items()):
        box = f"{x - _HALF_WIDTH} {y - _HALF_HEIGHT} {x + _HALF_WIDTH} {y + _HALF_HEIGHT}"
        yield f'<node id="{names.nodes[node]}">'
        yield f"  <name>{html.escape(names.labels[node], quote=False)}</name>"
        yield f"  {_STYLE}\n  <position>{box}</position>\n</node>"
    yield "</genie>\n</extensions>\n</smile>"


def _read_properties(draft: Draft, root: Element) -> str:
    """Gather what the file holds beside its tables, and return the name of its writer."""
    writer, queue = "", [(root, root)]
    for parent, element in queue:
        # A submodel has a window of its own, so a position in it says nothing of the whole.
        is_nested = parent.tag == "submodel"
        queue += [(element, c) for c in element.children if not (is_nested and c.tag == "position")]
        writer, owner = element.attributes.get("app", writer), parent.attributes.get("id")
        for key in filterfalse(_ACCOUNTED_FOR.fullmatch, (element.tag, *element.attributes)):
            draft.properties.append((None, f"<{key}>" if key == element.tag else f"{key}=", key))
        if element.tag in ("name", "position", "property"):
            key = "label" if element.tag == "name" else element.attributes.get("id", element.tag)
            draft.properties.append((owner, key, element.text.strip()))
    return writer


def _with_layout(model: Model, centres: dict[int, list[int]]) -> dict[int, list[int]]:
    """GeNIe needs every position. Nodes without one go in rows below the rest, parents first."""
    bottom = max((y for _, y in centres.values()), default=0)
    rows, filled = dict[int, int](), Counter[int]()
    for node in filterfalse(centres.__contains__, model.parents_first()):
        row = rows[node] = 1 + max((rows.get(p, 0) for p in model.parents[node]), default=0)
        filled[row] += 1
        # Rows are staggered, so that an arrow that skips one does not run through its boxes.
        centres[node] = [_COLUMN * filled[row] - _COLUMN // 2 * (row % 2), bottom + _ROW * row]
    return centres


def _parents_first(model: Model) -> Sequence[int]:
    """SMILE needs a node's parents above it. The model's own order is kept if it will do."""
    if all(scope[-1] == max(scope) for scope in model.scopes):
        return range(len(model.nodes))
    return model.parents_first()


def _deterministic(draft: Draft, element: Element, node: str, shape: Shape) -> Floats:
    results, rows = element.text.split(), math.prod(shape[:-1])
    if len(results) != rows:
        raise element.error(f"Expected {rows} resulting states of {node!r}, not {len(results)}.")
    codes = [draft.code(node, state, element.line) for state in results]
    return np.equal.outer(codes, range(shape[-1])).astype(float)


def _noisy_max(draft: Draft, element: Element, parameters: Element, shape: Shape) -> Floats:
    """Expand a noisy-MAX node (Díez, 1993) into its table.

    Each parent, and a leak, draws a state of the child independently, and the child takes the
    earliest state drawn. So P(child >= k) is the product of each draw's chance of k or later.
    The parameters are one row for each state of each parent, in order of strength, then the leak.
    """
    node, (*cards, width) = element.attribute("id"), shape
    weights = parameters.numbers()
    complete = weights.size == (sum(cards) + 1) * width
    if complete:
        weights = weights.reshape(-1, width)
        draft.clear_residue(node, weights)
    if not (complete and weights.min() >= 0 and rows_sum_to_one(weights)):
        raise parameters.error(
            f"Expected the parameters of {node!r} to be {sum(cards) + 1} distributions of "
            f"{width} numbers: one for each state of each parent, and the leak.",
        )
    at_least = np.cumsum(weights[:, ::-1], axis=1)[:, ::-1]
    at_least /= weights.sum(axis=1, keepdims=True)  # or rounding would grow with every parent
    *by_parent, table = np.split(at_least, np.cumsum(cards, dtype=int))
    for rows, states in zip(by_parent, _states_by_strength(element, cards), strict=True):
        table = (table[:, None] * rows[np.argsort(states)]).reshape(-1, width)
    return table - np.pad(table[:, 1:], ((0, 0), (0, 1)))


def _states_by_strength(element: Element, cards: Sequence[int]) -> list[Any]:
    """For each parent, the numbers of its states in the order of their rows."""
    as_declared = [list(range(card)) for card in cards]
    if not element.all("strengths"):
        return as_declared
    listed = element.one("strengths")
    *orders, rest = np.split(listed.numbers(), np.cumsum(cards, dtype=int))
    if rest.size or list(map(sorted, orders)) != as_declared:
        raise listed.error(
            f"Expected the strengths of {element.attribute('id')!r} to list, for each parent, "
            "the number of each of its states once.",
        )
    return orders
