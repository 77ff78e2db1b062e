"""BIF, the Bayesian Interchange Format (Cozman, version 0.15), as its writers really use it.

The specification wants names to be single words, but bnlearn and pgmpy write any name bare. So a
name here is whatever stands between two pieces of punctuation, and a list is split in the way that
gives the declared count or the declared names. Only single words are written, since pyAgrum reads
nothing else, even in quotes.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, compress, product
from typing import NamedTuple

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.labels import listing, unknown_state
from pgmkit.core.model import Model
from pgmkit.formats.draft import Draft, Shape, rows_as_text
from pgmkit.formats.names import spell
from pgmkit.formats.properties import DOWNWARDS, NOT_IN_PROPERTY, split_property, written_properties
from pgmkit.formats.source import Scanner, Source, blank_comments, excerpt, parse_numbers

_STRING = r'"[^"\n]*+"'
_COMMENT = r"(?<!:)//[^\n]*+|/\*(?s:.*?)\*/"  # the slashes of a URL start no comment
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|{_COMMENT}")


def _up_to(stops: str) -> str:
    return rf'(?:[^{stops}"/]++|{_STRING}|{_COMMENT}|"|/(?!\*))*+'


_KEYWORD = re.compile(r"(?i)(?:network|variable|probability)\b")
_HEADING = re.compile(_up_to("{};"))
_PROPERTY = re.compile(r"(?i)property\b")
_FREE_TEXT = re.compile(rf'(?:[^;"]++|{_STRING}|")*+;')
_TYPE = re.compile(r"(?i)type\b")
_WORD = re.compile(r"\w+")
_COUNT = re.compile(r"[0-9]{1,18}")
_STATES = re.compile(_up_to("{}"))
_STATEMENT = re.compile(_up_to(";}"))
_CHILD_AND_PARENTS = re.compile(rf'\(((?:[^|"]++|{_STRING}|")*+)\|(.*)\)', re.DOTALL)
_TABLE_OR_DEFAULT = re.compile(r"(?i)\s*(table|default)\b")
# Ways to split a list: at commas outside brackets, as in (0,5]; at every comma; at white space.
_LIST_ITEMS = [
    re.compile(rf"{_STRING}|(?=[^\s,])(?:[(\[][^()\[\]]*+[)\]]|[^,])++"),
    re.compile(rf"{_STRING}|[^\s,][^,]*+"),
    re.compile(rf"{_STRING}|\S++"),
]
_RESERVED = "network|variable|probability|property|type|discrete|default|table"
# A word may start with digits if a letter follows, other than the e of an exponent. Letters beyond
# ASCII stay, though pyAgrum refuses them: a model in another script would be nothing but escapes.
_NOT_IN_WORD = rf"[^\w.-]|\A(?![^\W0-9]|[0-9]+[A-DF-Za-df-z_]).|\A(?=(?:{_RESERVED})\Z)."
_NOT_IN_STATE = rf"(?!\A[+-]?[0-9]+\Z)(?:{_NOT_IN_WORD})"


_ParentCodes = list[dict[str, int]]  # for each parent, the number of each of its states


class _Block(NamedTuple):
    """A probability block. It is read last, since its variables may be declared below it."""

    heading: str
    offset: int
    statements: list[tuple[str, int]]


def read(source: Source) -> Model:
    scanner = Scanner(source, _COMMENT)
    draft = Draft(source, source.text)
    blocks = []
    while not scanner.at_end():
        offset = scanner.offset
        keyword = scanner.take(_KEYWORD, "'network', 'variable' or 'probability'").lower()
        heading = _take(scanner, _HEADING).strip()
        scanner.expect("{")
        if keyword == "variable":
            _read_variable(scanner, draft, heading, offset)
        elif keyword == "probability":
            blocks.append(_Block(heading, offset, _statements(scanner, draft)))
        else:
            _read_properties(scanner, draft)
            scanner.expect("}")
        scanner.accept(";")
    for block in blocks:
        _read_table(draft, block)
    return draft.finish()


def write(model: Model) -> Iterator[str]:
    names = spell(model, _NOT_IN_WORD, _NOT_IN_STATE, NOT_IN_PROPERTY)
    nodes, states = names.nodes, names.states
    properties = written_properties(model, names, DOWNWARDS)
    yield from (f"// {notice}" for notice in names.notices)
    yield "network unknown {\n}"
    for node, listed, own in zip(nodes, states, properties, strict=True):
        yield f"variable {node} {{"
        yield f"  type discrete [ {len(listed)} ] {{ {', '.join(listed)} }};"
        yield from (f"  property {key} = {text};" for key, text in own.items())
        yield "}"
    for node, parents, table in zip(nodes, model.parents, model.tables, strict=True):
        given = " | " + ", ".join(nodes[parent] for parent in parents) if parents else ""
        yield f"probability ( {node}{given} ) {{"
        labels = product(*(states[parent] for parent in parents))
        for label, row in zip(labels, rows_as_text(table, ", "), strict=True):
            yield f"  ({', '.join(label)}) {row};" if parents else f"  table {row};"
        yield "}"


def _unquote(name: str) -> str:
    name = name.strip()
    return name[1:-1] if len(name) > 1 and name[0] == name[-1] == '"' else name


def _split(text: str, fits: Callable[[list[str]], bool]) -> list[str]:
    """The names in a list: the first reading that fits, or else the likeliest."""
    readings = []
    for item in _LIST_ITEMS:
        readings.append([*map(_unquote, item.findall(text))])
        if fits(readings[-1]) and not (item is _LIST_ITEMS[-1] and "," in text):
            return readings[-1]
    return readings[0]


def _take(scanner: Scanner, pattern: re.Pattern[str]) -> str:
    text = scanner.take(pattern, "a name")
    return blank_comments(text, _STRING_OR_COMMENT) if "/" in text else text


def _read_properties(scanner: Scanner, draft: Draft, node: str | None = None) -> None:
    while _PROPERTY.match(scanner.text, scanner.offset):
        statement = scanner.take(_FREE_TEXT, "a property that ends in ';'")
        draft.properties.append((node, *split_property(statement[len("property") : -1])))


def _read_variable(scanner: Scanner, draft: Draft, heading: str, offset: int) -> None:
    if not heading or "\n" in heading:
        raise scanner.source.error(offset, "Expected the variable's name and then '{'.")
    node = _unquote(heading)
    _read_properties(scanner, draft, node)
    states = _read_type(scanner, draft, node)
    _read_properties(scanner, draft, node)
    scanner.expect("}")
    draft.declare(node, states, offset)


def _read_type(scanner: Scanner, draft: Draft, node: str) -> list[str]:
    offset = scanner.offset
    scanner.take(_TYPE, f"the type of {node!r}")
    kind = scanner.take(_WORD, "'discrete'")
    if kind.lower() != "discrete":
        raise draft.unsupported(node, kind, offset)
    scanner.expect("[")
    count = int(scanner.take(_COUNT, "the number of states"))
    scanner.expect("]")
    scanner.expect("{")
    states = _split(_take(scanner, _STATES), lambda names: len(names) == count)
    scanner.expect("}")
    scanner.accept(";")
    if len(states) != count:
        raise scanner.source.error(
            offset, f"Expected {count} states of {node!r}, but found {len(states)}."
        )
    return states


def _statements(scanner: Scanner, draft: Draft) -> list[tuple[str, int]]:
    """The statements up to the closing brace, without comments, each with its offset."""
    start = scanner.offset
    end = scanner.text.find("}", start)
    body = scanner.text[start:end]
    if end >= 0 and not any(mark in body for mark in '"/{') and "property" not in body.lower():
        # Nothing here can hide a semicolon, so the body can be split. Scanning it instead makes
        # the reading of alarm, pathfinder and munin1 take 1.7 times as long.
        scanner.move_to(end + 1)
        texts = body.split(";")
        offsets = accumulate([len(text) + 1 for text in texts], initial=start)
        return list(zip(texts, offsets, strict=False))
    statements = []
    _read_properties(scanner, draft)
    while not scanner.accept("}"):
        offset = scanner.offset
        statements.append((_take(scanner, _STATEMENT), offset))
        if not scanner.text.startswith("}", scanner.offset) and not scanner.accept(";"):
            raise scanner.unexpected("';' or '}'")
        _read_properties(scanner, draft)
    return statements


def _read_scope(draft: Draft, block: _Block) -> list[str]:
    """The parents and then the child."""

    def declared(names: list[str]) -> bool:
        return all(name in draft.states for name in names)

    heading, inner = block.heading, block.heading[1:-1]
    if not (heading.startswith("(") and heading.endswith(")") and inner.strip(", \t\n")):
        raise draft.source.error(
            block.offset, f"Expected ( child | parents ), but found {excerpt(heading)}."
        )
    alone = [_unquote(inner)]
    if match := _CHILD_AND_PARENTS.fullmatch(heading):
        scope = [*_split(match[2], declared), _unquote(match[1])]
        return alone if declared(alone) and not declared(scope) else scope
    if declared(alone):
        return alone
    names = _split(inner, declared) or alone  # JavaBayes writes no bar after the child
    return [*names[1:], names[0]]


def _read_table(draft: Draft, block: _Block) -> None:
    source = draft.source
    scope = _read_scope(draft, block)
    shape = draft.reserve(scope, block.offset)
    rows = []
    whole: dict[str, tuple[Floats, int]] = {}
    for text, offset in block.statements:
        row = text.lstrip()
        offset += len(text) - len(row)
        if row.startswith("("):
            rows.append((row, offset))
        elif match := _TABLE_OR_DEFAULT.match(row):
            keyword = match[1].lower()
            if keyword in whole:
                raise source.error(offset, f"{scope[-1]!r} has more than one {keyword}.")
            whole[keyword] = source.numbers(row[match.end() :].replace(",", " "), offset), offset
        elif row:
            raise source.error(
                offset,
                f"Expected 'table', 'default' or a row in brackets, but found {excerpt(row)}.",
            )
    if "table" in whole:
        if rows:
            raise source.error(rows[0][1], f"{scope[-1]!r} has both a whole table and rows.")
        values, offset = whole["table"]
        if values.size == math.prod(shape):
            values = values.reshape(shape[-1], -1).T  # in a flat table the child changes slowest
        draft.add(scope, values, offset)
        return
    codes = [{state: at for at, state in enumerate(draft.states[node])} for node in scope[:-1]]
    table = None if whole else _complete_rows(codes, shape, [row for row, _ in rows])
    if table is None:
        table = _any_rows(source, scope, codes, shape, rows, whole.get("default"), block.offset)
    draft.add(scope, table, block.offset)


def _complete_rows(codes: _ParentCodes, shape: Shape, rows: list[str]) -> Floats | None:
    """The usual table, every row given once under bare names, in bulk. None if it is otherwise.

    Without this, the reading of alarm, pathfinder and munin1 takes nearly three times as long.
    """
    if len(rows) != math.prod(shape[:-1]):
        return None
    labels, _, numbers = zip(*[row[1:].rpartition(")") for row in rows], strict=True)
    if {label.count(",") for label in labels} != {len(codes) - 1}:
        return None
    cells = [*map(str.strip, ",".join(labels).split(","))]
    positions = np.zeros(len(rows), np.int64)
    try:
        for axis, known in enumerate(codes):
            positions *= len(known)
            positions += [*map(known.__getitem__, cells[axis :: len(codes)])]
        # NaN marks the end of each row, so that a long row cannot make up for a short one.
        values = parse_numbers(" nan ".join([*numbers, ""]).replace(",", " "))
        values = values.reshape(len(rows), shape[-1] + 1)[:, :-1]
    except (KeyError, ValueError):
        return None
    table = np.full(values.shape, np.nan)
    table[positions] = values
    return None if np.isnan(table).any() else table


def _any_rows(
    source: Source,
    scope: Sequence[str],
    codes: _ParentCodes,
    shape: Shape,
    rows: list[tuple[str, int]],
    default: tuple[Floats, int] | None,
    block_offset: int,
) -> Floats:
    """A table from rows and a default, one row at a time; or the error that says what is wrong."""
    *parents, child = scope
    table = np.empty((math.prod(shape[:-1]), shape[-1]))
    given = np.zeros(len(table), bool)

    def checked(values: Floats, offset: int) -> Floats:
        if len(values) != shape[-1]:
            raise source.error(
                offset, f"Expected {shape[-1]} numbers in a row of {child!r}, not {len(values)}."
            )
        return values

    if default:
        table[:] = checked(*default)
    for row, offset in rows:
        listed, closed, numbers = row[1:].rpartition(")")
        states = _split(listed, lambda names: len(names) == len(parents))
        if not closed or len(states) != len(parents):
            raise source.error(
                offset,
                f"Expected a state in brackets for each parent of {child!r} "
                f"({listing(parents)}), but found {excerpt(row)}.",
            )
        position = 0
        for state, parent, known in zip(states, parents, codes, strict=True):
            if state not in known:
                raise source.error(offset, str(unknown_state(state, parent, known)))
            position = position * len(known) + known[state]
        if given[position]:
            raise source.error(offset, f"{child!r} has the row ({listing(states)}) twice.")
        given[position] = True
        table[position] = checked(source.numbers(numbers.replace(",", " "), offset), offset)
    if not (default or given.all()):
        label = next(compress(product(*codes), ~given))
        missing = f"the row ({listing(label)})" if rows else "a table"
        raise source.error(block_offset, f"Expected {missing} for {child!r}, but there is none.")
    return table
