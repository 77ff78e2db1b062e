"""BIF, the Bayesian Interchange Format (Cozman, version 0.15), as its writers really use it.

The specification wants names to be single words, but bnlearn and pgmpy write any name bare. So a
name here is whatever stands between two pieces of punctuation, and a list is split in the way that
gives the declared count or the declared names. Only single words are written, since pyAgrum reads
nothing else, even in quotes.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, product
from typing import NamedTuple

from pgmkit.core.labels import listing
from pgmkit.core.model import Model
from pgmkit.formats.draft import Draft, child_fastest, rows_as_text
from pgmkit.formats.names import spell
from pgmkit.formats.properties import DOWNWARDS, NOT_IN_PROPERTY, split_property, written_properties
from pgmkit.formats.source import Scanner, Source, excerpt, without_comments

_STRING = r'"[^"\n]*+"'
_COMMENT = r"(?<!:)//[^\n]*+|/\*(?s:.*?)\*/"  # the slashes of a URL start no comment


def _up_to(stops: str) -> str:
    return rf'(?:[^{stops}"]++|{_STRING}|")*+'


_HEADING, _STATES = _up_to("{};"), _up_to("{}")
_PROPERTY = rf"property\b{_up_to(';')};"
_NO_COMMENT = "|".join(
    [
        _STRING,
        # The free text of a property. Comments just before it stay, and are passed over with it. A
        # list whose first state is called "property" is told apart by the brace that closes it.
        rf"[{{}};](?:\s++|{_COMMENT})*+(?i:property)\b(?!{_up_to(';{}')}\}}){_up_to(';')}",
        r"/\*(?s:.*)",  # never closed
    ]
)
_STATEMENT = rf"(?=\(|table\b|default\b){_up_to(';}')}[;\s]*+"
_CHILD_AND_PARENTS = re.compile(rf"\(({_up_to('|')})\|(.*)\)", re.DOTALL)
# Ways to split a list: at commas outside brackets, as in (0,5]; at every comma; at white space.
_LIST_ITEMS = [
    re.compile(rf"{_STRING}|(?=[^\s,])(?:[^,(\[]++|[(\[][^()\[\]]*+[)\]]|[^,])++"),
    re.compile(rf"{_STRING}|[^\s,][^,]*+"),
    re.compile(rf"{_STRING}|\S++"),
]
_RESERVED = "network|variable|probability|property|type|discrete|default|table"
# A word may start with digits if a letter follows, other than the e of an exponent. Letters beyond
# ASCII stay, though pyAgrum refuses them: a model in another script would be nothing but escapes.
_NOT_IN_WORD = rf"[^\w.-]|\A(?![^\W0-9]|[0-9]+[A-DF-Za-df-z_]).|\A(?=(?:{_RESERVED})\Z)."
_NOT_IN_STATE = rf"(?!\A[+-]?[0-9]+\Z)(?:{_NOT_IN_WORD})"


_Key = str | tuple[str, ...]  # "table", "default", or a state of each parent


class _Block(NamedTuple):
    """A probability block. It is read last, since its variables may be declared below it."""

    line: int
    heading: str
    statements: list[tuple[int, str]]  # each with its line


def read(source: Source) -> Model:
    text = source.text
    if "/" in text:  # far quicker to look for than comments are
        text = without_comments(text, _COMMENT, _NO_COMMENT)
    scanner, draft = Scanner(source, text), Draft(source, source.text)
    blocks = []
    while not scanner.at_end():
        line = scanner.line
        keyword = scanner.take(
            r"(network|variable|probability)\b", "'network', 'variable' or 'probability'"
        ).lower()
        heading = scanner.take(_HEADING, "a name").strip()
        scanner.expect("{")
        if keyword == "variable":
            _read_variable(scanner, draft, heading, line)
        elif keyword == "probability":
            blocks.append(_Block(line, heading, _statements(scanner, draft)))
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


def _read_properties(scanner: Scanner, draft: Draft, node: str | None = None) -> bool:
    """Whether there were any."""
    pieces = iter(partial(scanner.accept, f"{_PROPERTY}|{_COMMENT}"), None)
    found = [text for text in pieces if not text.startswith("/")]
    draft.properties += [(node, *split_property(text[len("property") : -1])) for text in found]
    return bool(found)


def _read_variable(scanner: Scanner, draft: Draft, heading: str, line: int) -> None:
    if not heading or "\n" in heading:
        raise draft.source.error(line, "Expected the variable's name and then '{'.")
    node = _unquote(heading)
    _read_properties(scanner, draft, node)
    draft.declare(node, _read_type(scanner, draft, node), line)
    _read_properties(scanner, draft, node)
    scanner.expect("}")


def _read_type(scanner: Scanner, draft: Draft, node: str) -> list[str]:
    line = scanner.line
    scanner.take(r"type\b", f"the type of {node!r}")
    kind = scanner.take(r"\w+", "'discrete'")
    if kind.lower() != "discrete":
        raise draft.unsupported(node, kind, line)
    size = int(scanner.take(r"\[\s*+[0-9]{1,18}\s*+\]", "the number of states, as in [ 2 ]")[1:-1])
    listed = scanner.take(rf"\{{{_STATES}\}}", "the states in braces")[1:-1]
    states = _split(listed, lambda names: len(names) == size)
    scanner.accept(";")
    if len(states) != size:
        raise draft.source.error(
            line, f"Expected {size} states of {node!r}, but found {len(states)}."
        )
    return states


def _statements(scanner: Scanner, draft: Draft) -> list[tuple[int, str]]:
    statements = []
    while True:
        line = scanner.line
        if statement := scanner.accept(_STATEMENT):
            statements.append((line, statement))
        elif not (scanner.accept(";") or _read_properties(scanner, draft)):
            scanner.take("}", "'table', 'default', a row in brackets or '}'")
            return statements


def _read_scope(draft: Draft, block: _Block) -> list[str]:
    """The parents and then the child."""

    def declared(names: list[str]) -> bool:
        return all(name in draft.states for name in names)

    heading, inner = block.heading, block.heading[1:-1]
    if not (heading.startswith("(") and heading.endswith(")") and inner.strip(", \t\n")):
        raise draft.source.error(
            block.line, f"Expected ( child | parents ), but found {excerpt(heading)}."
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
    *parents, child = scope = _read_scope(draft, block)
    width = draft.reserve(scope, block.line)[-1]
    if not block.statements:
        raise source.error(block.line, f"Expected a table for {child!r}, but there is none.")
    texts: dict[_Key, str] = {}
    for line, statement in block.statements:
        key, text = _read_statement(draft, parents, child, statement, line)
        if key in texts:
            fault = (
                f"more than one {key}"
                if isinstance(key, str)
                else f"the row ({listing(key)}) twice"
            )
            raise source.error(line, f"{child!r} has {fault}.")
        if key != "table" and (size := len(text.split())) != width:
            raise source.error(line, f"Expected {width} numbers in a row of {child!r}, not {size}.")
        texts[key] = text
    line = block.statements[0][0]
    if "table" in texts:
        if texts.keys() - {"table", "default"}:
            raise source.error(line, f"{child!r} has both a whole table and rows.")
        draft.add(scope, child_fastest(source.numbers(texts["table"], line), width), line)
        return
    rows = source.numbers("".join(texts.values()), line).reshape(-1, width)
    positions, order = dict(zip(texts, count())), []
    for states in product(*(draft.states[parent] for parent in parents)):
        if states not in texts and "default" not in texts:
            raise source.error(
                block.line,
                f"Expected the row ({listing(states)}) for {child!r}, but there is none.",
            )
        order.append(positions[states if states in texts else "default"])
    draft.add(scope, rows[order], block.line)


def _read_statement(
    draft: Draft, parents: list[str], child: str, statement: str, line: int
) -> tuple[_Key, str]:
    """What it gives numbers for, and those numbers with only white space between them."""
    key: _Key
    if statement.startswith("("):
        listed, closed, numbers = statement[1:].rpartition(")")
        key = tuple(_split(listed, lambda names: len(names) == len(parents)))
        if not closed or len(key) != len(parents):
            raise draft.source.error(
                line,
                f"Expected a state in brackets for each parent of {child!r} "
                f"({listing(parents)}), but found {excerpt(statement)}.",
            )
        for parent, state in zip(parents, key, strict=True):
            draft.code(parent, state, line)
    else:
        key = "table" if statement[0] in "tT" else "default"
        numbers = statement[len(key) :]
    return key, numbers.replace(",", " ").replace(";", " ")
