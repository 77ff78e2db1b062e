"""XMLBIF (Cozman), read in versions 0.2 and 0.3 and written in 0.3.

In a table of version 0.3 the child changes fastest, and then the last parent. In version 0.2 the
child changes slowest. That version has no number in the file, and is known by its tags.
"""

import html
from collections.abc import Iterator

from pgmkit.core.model import Model
from pgmkit.formats.draft import Draft, child_fastest, rows_as_text
from pgmkit.formats.names import UNPRINTABLE, spell
from pgmkit.formats.properties import DOWNWARDS, NOT_IN_PROPERTY, split_property, written_properties
from pgmkit.formats.source import Source
from pgmkit.formats.xml_tree import DECLARATION, Element, parse

# Readers trim the text of an element, so white space at either end needs an escape.
_NOT_IN_TEXT = rf"{UNPRINTABLE}|\A\s|\s\Z"


def read(source: Source) -> Model:
    root, comments = parse(source, "BIF")
    network = root.one("NETWORK")
    draft = Draft(source, comments)
    early = _is_version_0_2(root, network)
    for variable in network.all("VARIABLE"):
        node = _name(variable.one("NAME"))
        kind = variable.attributes.get("type", "nature")
        if early and variable.all("TYPE"):
            kind = _name(variable.one("TYPE"))
        if kind.lower() not in ("nature", "chance", "discrete"):
            raise draft.unsupported(node, kind, variable.line)
        states = variable.all("VALUE" if early else "OUTCOME")
        draft.declare(node, [*map(_name, states)], variable.line)
        _read_properties(draft, variable, node)
    _read_properties(draft, network)
    for definition in network.all("DEFINITION") + network.all("PROBABILITY"):
        _read_properties(draft, definition)
        scope = [*map(_name, definition.all("GIVEN")), _name(definition.one("FOR"))]
        width = draft.reserve(scope, definition.line)[-1]
        for entry in definition.all("ENTRY") + definition.all("DEFAULT"):
            raise entry.error(f"Expected one whole <TABLE>, as <{entry.tag.upper()}> is not read.")
        table = definition.one("TABLE")
        values = source.numbers(table.text.replace(",", " "), table.line)
        draft.add(scope, child_fastest(values, width) if early else values, table.line)
    return draft.finish()


def write(model: Model) -> Iterator[str]:
    names = spell(model, _NOT_IN_TEXT, _NOT_IN_TEXT, NOT_IN_PROPERTY)
    properties = written_properties(model, names, DOWNWARDS)
    yield DECLARATION
    yield from (f"<!-- {notice} -->" for notice in names.notices)
    yield '<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>'
    for node, states, own in zip(names.nodes, names.states, properties, strict=True):
        yield '<VARIABLE TYPE="nature">'
        yield _element("NAME", node)
        yield from (_element("OUTCOME", state) for state in states)
        yield from (_element("PROPERTY", f"{key} = {text}") for key, text in own.items())
        yield "</VARIABLE>"
    for node, parents, table in zip(names.nodes, model.parents, model.tables, strict=True):
        yield "<DEFINITION>"
        yield _element("FOR", node)
        yield from (_element("GIVEN", names.nodes[parent]) for parent in parents)
        yield _element("TABLE", "\n    ".join(rows_as_text(table)))
        yield "</DEFINITION>"
    yield "</NETWORK>\n</BIF>"


def _read_properties(draft: Draft, owner: Element, node: str | None = None) -> None:
    draft.properties += [(node, *split_property(line.text)) for line in owner.all("PROPERTY")]


def _is_version_0_2(root: Element, network: Element) -> bool:
    variables = network.all("VARIABLE")
    early = [variable for variable in variables if not variable.all("OUTCOME")]
    if not any(variable.all("VALUE") for variable in early):
        return False
    claims_later = root.attributes.get("version", "").strip() == "0.3"
    if claims_later or len(early) < len(variables) or network.all("DEFINITION"):
        raise early[0].error(
            "Expected <OUTCOME>, as the rest of the file is XMLBIF 0.3. <VALUE> belongs to "
            "version 0.2, whose tables run in another order.",
        )
    return True


def _name(element: Element) -> str:
    name = element.text.strip()
    if not name or element.children:
        raise element.error(f"Expected a name in <{element.tag.upper()}>.")
    return name


def _element(tag: str, text: str) -> str:
    return f"  <{tag}>{html.escape(text, quote=False)}</{tag}>"
