"""XML as a small tree that remembers its lines.

This uses expat directly, because ElementTree drops line numbers and comments.
"""

import codecs
import re
from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

from pgmkit.core.arrays import Floats
from pgmkit.errors import FormatError, PgmkitError
from pgmkit.formats.source import Source

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
_BYTES_PER_ELEMENT = 64
# JavaBayes writes the declaration in capitals, as drafts of XML did.
_CAPITAL_DECLARATION = re.compile(rb"\A<\?XML\s[^>]*+>")


@dataclass(slots=True)
class Element:
    """Tags and attribute names are in lower case, without a namespace prefix."""

    source: Source
    tag: str
    attributes: dict[str, str]
    line: int
    pieces_of_text: list[str] = field(default_factory=list)
    children: list["Element"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces_of_text)

    def numbers(self) -> Floats:
        return self.source.numbers(self.text, self.line)

    def error(self, message: str) -> FormatError:
        return self.source.error(self.line, message)

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag.lower()]

    def one(self, tag: str) -> "Element":
        found = self.all(tag)
        if len(found) != 1:
            at_fault = found[1] if found else self
            raise at_fault.error(f"Expected one <{tag}> in this element, but found {len(found)}.")
        return found[0]

    def attribute(self, name: str) -> str:
        if name not in self.attributes:
            raise self.error(f"Expected the attribute {name!r} in <{self.tag}>.")
        return self.attributes[name]


def parse(source: Source, root_tag: str) -> tuple[Element, str]:
    """The root element, and the text of the comments."""
    if source.encoding:  # which overrules the declaration
        data, parser = source.text.encode(errors="surrogatepass"), expat.ParserCreate("utf-8")
    else:
        data, parser = source.data.removeprefix(codecs.BOM_UTF8), expat.ParserCreate()
    # XML forbids white space before its declaration, but pasted text often has some.
    content = _CAPITAL_DECLARATION.sub(lambda match: match[0].lower(), data.lstrip())
    skipped_lines = data.count(b"\n", 0, len(data) - len(content))
    stack = [Element(source, "", {}, 1)]  # the document, and the elements that are open
    comments: list[str] = []

    def line() -> int:
        return skipped_lines + parser.CurrentLineNumber

    def start(tag: str, attributes: dict[str, str]) -> None:
        local = {_local(name): value for name, value in attributes.items()}
        element = Element(source, _local(tag), local, line())
        # Entities can make the content far larger than the file.
        source.reserve(_BYTES_PER_ELEMENT + sum(map(len, local.values())), element.line, "this tag")
        stack[-1].children.append(element)
        stack.append(element)

    def add_text(text: str) -> None:
        source.reserve(len(text), stack[-1].line, "this text")
        stack[-1].pieces_of_text.append(text)

    def refuse_entity(*_: object) -> NoReturn:
        raise source.error(line(), "This entity is defined outside the file, so it is not read.")

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = add_text
    parser.CommentHandler = comments.append
    parser.ExternalEntityRefHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        message = f"Expected well-formed XML: {expat.ErrorString(error.code)}."
        if not content[parser.ErrorByteIndex :][:1].isascii():
            message += f" Perhaps it {source.misencoded()}"
        raise source.error(line(), message) from None
    except (LookupError, ValueError) as error:
        if isinstance(error, PgmkitError):
            raise
        raise source.error(
            line(), f"Cannot follow the declared encoding: {error}. Pass it as encoding=."
        ) from None
    (root,) = stack[0].children
    if root.tag != root_tag.lower():
        raise root.error(f"Expected <{root_tag}>, but found <{root.tag}>.")
    return root, "\n".join(comments)


def _local(name: str) -> str:
    return name.rpartition(":")[2].lower()
