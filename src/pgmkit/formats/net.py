"""The NET language of Hugin, for networks of discrete chance nodes.

A file is a list of blocks of ``name = value;`` attributes. A ``node`` block gives a variable's
states, and a ``potential`` block its table, in nested brackets in which the child changes fastest.
The other attributes are properties.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.model import Model
from pgmkit.formats.draft import Draft, rows_sum_to_one
from pgmkit.formats.names import NOT_IN_IDENTIFIER, NOT_IN_QUOTES, spell
from pgmkit.formats.properties import UPWARDS, written_properties
from pgmkit.formats.source import Scanner, Source, without_comments

_STRING = r'"(?:[^"\\]++|\\(?s:.))*+"'
_NAME = rf'{_STRING}|[^\s(){{}}|;,="]++'
_NAMES = rf"(?:[\s,]++|{_NAME})*+"
_VALUE = rf'(?:[^;{{}}"]++|{_STRING})*+'
_KEYWORD = r"(net|potential|node|discrete|continuous|decision|utility|function|instance|temporal)\b"
_AS_NET_LIST = str.maketrans("[]", "()", ",")  # from the text of a Python list
# pyAgrum reserves four words.
_NOT_IN_NODE = rf"{NOT_IN_IDENTIFIER}|\A(?=(?:net|node|potential|data)\Z)."

# The text of each value, with its line.
Attributes = dict[str, tuple[str, int]]


def read(source: Source) -> Model:
    scanner = Scanner(source, without_comments(source.text, "%.*", _STRING))
    draft = Draft(source, source.text)
    in_class = scanner.accept(rf"class\b\s*+(?:{_NAME})\s*+\{{")
    potentials = []
    while not (scanner.accept("}") if in_class else scanner.at_end()):
        line = scanner.line
        if in_class and (of_class := _attributes(scanner)):
            _add_properties(draft, None, of_class)
            continue
        keyword = scanner.take(_KEYWORD, "'net', 'node' or 'potential'").lower()
        if keyword == "net":
            _add_properties(draft, None, _block(scanner))
        elif keyword == "potential":
            potentials.append((_scope(scanner), _block(scanner), line))
        else:
            _read_node(scanner, draft, keyword, line)
    scanner.take(r"\Z", "the file to end after one class")
    for scope, attributes, line in potentials:
        draft.add(scope, _entries(draft, scope, attributes, line), line)
        _add_properties(draft, None, attributes)
    _normalize_weights(draft)
    return draft.finish(UPWARDS)


def write(model: Model) -> Iterator[str]:
    names = spell(model, _NOT_IN_NODE, NOT_IN_QUOTES, NOT_IN_QUOTES)
    properties = written_properties(model, names, UPWARDS)
    yield from (f"% {notice}" for notice in names.notices)
    yield "net\n{\n  node_size = (80 40);\n}"
    for node, states, own in zip(names.nodes, names.states, properties, strict=True):
        quoted = " ".join(f'"{state}"' for state in states)
        yield f"node {node}\n{{\n  states = ({quoted});"
        for key, text in own.items():
            value = text.replace(",", "") if key == "position" else f'"{text}"'
            yield f"  {key} = {value};"
        yield "}"
    for node, parents, table in zip(names.nodes, model.parents, model.tables, strict=True):
        given = " | " + " ".join(names.nodes[parent] for parent in parents) if parents else ""
        data = str(table.tolist()).replace("], ", "]\n    ").translate(_AS_NET_LIST)
        yield f"potential ({node}{given})\n{{\n  data = {data};\n}}"


def _unquote(name: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", name[1:-1]) if name.startswith('"') else name


def _names(text: str) -> list[str]:
    return [*map(_unquote, re.findall(_NAME, text))]


def _block(scanner: Scanner) -> Attributes:
    scanner.expect("{")
    attributes = _attributes(scanner)
    scanner.take("}", "'name = value;' or '}'")
    return attributes


def _attributes(scanner: Scanner) -> Attributes:
    attributes: Attributes = {}
    while key := scanner.accept(rf"(?:{_NAME})\s*+="):
        name, line = key[:-1].strip().lower(), scanner.line
        if name in attributes and name in ("states", "data"):
            raise scanner.source.error(line, f"Expected {name!r} once, but it is given twice.")
        attributes[name] = scanner.take(_VALUE, "a value"), line
        scanner.expect(";")
    return attributes


def _add_properties(draft: Draft, node: str | None, attributes: Attributes) -> None:
    """The attributes that are left once the states or the table have been taken out."""
    for key, (text, _) in attributes.items():
        draft.properties.append((node, key, _unquote(text.strip())))


def _list(source: Source, text: str, line: int) -> list[str]:
    if not re.fullmatch(rf"\({_NAMES}\)\s*+", text):
        raise source.error(line, "Expected a list in brackets, and then ';'.")
    return _names(text)


def _read_node(scanner: Scanner, draft: Draft, kind: str, line: int) -> None:
    if kind in ("discrete", "continuous"):
        kind += " " + scanner.take(_KEYWORD, "'node'").lower()
    node = _unquote(scanner.take(_NAME, "a name"))
    if kind not in ("node", "discrete node"):
        raise draft.unsupported(node, kind.removesuffix(" node"), line)
    attributes = _block(scanner)
    if "states" not in attributes:
        raise draft.source.error(line, f"Expected the states of {node!r}, but there are none.")
    states = _list(draft.source, *attributes.pop("states"))
    if states and not any(states):
        states = _unlabelled_states(draft.source, attributes, len(states))
    draft.declare(node, states, line)
    _add_properties(draft, node, attributes)


def _unlabelled_states(source: Source, attributes: Attributes, count: int) -> list[str]:
    """Hugin may leave the labels empty; a numeric node is then known by its values."""
    values = _list(source, *attributes.pop("state_values", ("()", 0)))
    subtype, _ = attributes.pop("subtype", ("", 0))
    if len(values) == count:
        return values
    if len(values) == count + 1:
        return [f"{low} - {high}" for low, high in pairwise(values)]
    if count == 2 and subtype.strip() == "boolean":
        return ["false", "true"]
    return [*map(str, range(count))]


def _scope(scanner: Scanner) -> list[str]:
    """The parents and then the child."""
    heading = scanner.take(rf"\(\s*+(?:{_NAME})\s*+(?:\|{_NAMES})?\)", "( child | parents )")
    child, *parents = _names(heading)
    return [*parents, child]


def _entries(draft: Draft, scope: list[str], attributes: Attributes, line: int) -> Floats:
    source, child = draft.source, scope[-1]
    width = draft.reserve(scope, line)[-1]
    if "data" not in attributes:
        hint = " Expressions are not evaluated." if "model_data" in attributes else ""
        raise source.error(line, f"Expected 'data' for {child!r}, but there is none.{hint}")
    text, line = attributes.pop("data")
    if text.count("(") != text.count(")"):
        raise source.error(line, f"Expected the brackets in the data of {child!r} to pair up.")
    text = text.replace("(", " ").replace(",", " ")
    values = source.numbers(text.replace(")", " "), line)
    # Brackets may be left out, but one that closes inside a row shows that the shape is wrong.
    for group in text.split(")"):
        if (count := len(group.split())) % width:
            raise source.error(
                line + group.removesuffix(group.lstrip()).count("\n"),
                f"Expected {width} numbers in a row of {child!r}, not {count}.",
            )
        line += group.count("\n")
    return values


def _normalize_weights(draft: Draft) -> None:
    """Hugin divides every row by its sum, so its files may hold counts or percentages."""
    nodes = []
    for scope, table, _ in draft.tables:
        if rows_sum_to_one(table) or not table.min() >= 0:
            continue
        weighted = table[table.any(axis=-1)]
        if weighted.size and not rows_sum_to_one(weighted):
            with np.errstate(over="ignore"):
                sums = table.sum(axis=-1, keepdims=True)
            np.divide(table, sums, out=table, where=(sums > 0) & (sums < np.inf))
            nodes.append(scope[-1])
    draft.warn_of(
        nodes,
        "The rows of {} do not sum to 1. They were read as weights and normalised, as Hugin does.",
    )
