"""A file being read: its text, its size limit, a scanner over it, and errors that name its lines.

A small file can unpack to a huge one, or declare a huge table, so sizes are counted against the
limit before memory is allocated. The readers keep offsets, and a line number is worked out only for
an error. The patterns that they give the ``Scanner`` use possessive repeats (``*+``, ``++``), which
never backtrack, so a damaged file takes no longer to refuse than a sound one takes to read.
"""

import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from pgmkit.core.arguments import whole_number
from pgmkit.core.arrays import Floats
from pgmkit.core.cached import cached
from pgmkit.core.memory import format_bytes
from pgmkit.errors import FormatError, InvalidDataError, TooLargeError

FilePath = str | os.PathLike[str]

MAX_SIZE = 256 * 2**20
_BEST_GZIP_RATIO = 1032  # the deflate format spends at least two bits on a run of 258 bytes
# Text is split a megabyte at a time, as a list of all its words would be thirty times its size.
_WHOLE_WORDS = re.compile(r".{1,1000000}\S*", re.DOTALL)
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


class Source:
    """The content of a file, unpacked if it is gzipped.

    An *offset* counts characters of ``text``, unless the reader counts in another unit and replaces
    ``line_of``. Lines are worked out only for an error.
    """

    def __init__(
        self, path: FilePath, max_size: int = MAX_SIZE, encoding: str | None = None
    ) -> None:
        self.path = os.fspath(path)
        self.encoding = encoding
        self.max_size = whole_number(max_size, "max_size", least=1)
        self.line_of: Callable[[int], int] | None = None
        self.warnings: list[str] = []
        self._reserved = 0
        self._decoded = ""
        with open(self.path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > max_size:
                raise self._too_large(f"The file holds {format_bytes(size)}")
            self.data = b"".join(self._chunks(file))
        if self.data.startswith(b"\x1f\x8b"):
            self.data = self._unpack(self.data)

    @cached
    def text(self) -> str:
        """Stray bytes pass, as they do no harm in a comment; see ``check_name``."""
        try:
            text = self.data.decode(self.encoding or "utf-8", "surrogateescape")
        except (LookupError, TypeError):
            raise InvalidDataError(
                f"encoding must name a text encoding, such as 'latin-1', not {self.encoding!r}."
            ) from None
        except UnicodeError:
            raise FormatError(f"{self.path}: The file {self.misencoded()}") from None
        text = text.removeprefix("\ufeff")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if "\0" in text:
            raise self.error_on_line(
                text.count("\n", 0, text.index("\0")) + 1,
                "Expected text, but found a zero byte. If this is UTF-16, pass encoding='utf-16'.",
            )
        self._decoded = text
        return text

    def misencoded(self) -> str:
        """The end of a sentence about something that could not be decoded."""
        return (
            f"is not {self.encoding or 'UTF-8'} text. Pass the file's encoding, such as "
            "encoding='latin-1', or save it as UTF-8."
        )

    def hint_of_encoding(self, fault: str) -> str:
        """Half of a misread character can pass for a quote or a bracket, and cause any fault."""
        if self.misencoded() in fault or not UNDECODED_BYTE.search(self._decoded):
            return ""
        return f" Perhaps the file {self.misencoded()}"

    def line(self, offset: int) -> int:
        return self.line_of(offset) if self.line_of else self.text.count("\n", 0, offset) + 1

    def error(self, offset: int, message: str) -> FormatError:
        return self.error_on_line(self.line(offset), message)

    def error_on_line(self, line: int, message: str) -> FormatError:
        return FormatError(f"{self.path}, line {line}: {message}")

    def check_name(self, name: str, offset: int) -> None:
        if UNDECODED_BYTE.search(name):
            raise self.error(offset, f"The name {excerpt(name)} {self.misencoded()}")

    def numbers(self, text: str, offset: int) -> Floats:
        """The numbers, set apart by white space, in a text that starts at ``offset``."""
        try:
            return parse_numbers(text)
        except ValueError:
            word = next(word for word in re.finditer(r"\S+", text) if not spells_number(word[0]))
            raise self.error_on_line(
                self.line(offset) + text.count("\n", 0, word.start()),
                f"Expected a number, but found {excerpt(word[0])}.",
            ) from None

    def reserve(self, size: int, offset: int, purpose: str) -> None:
        """Count memory against the limit before it is allocated."""
        self._reserved += size
        if self._reserved > self.max_size:
            raise self._too_large(
                f"With {purpose}, the model needs {format_bytes(self._reserved)}",
                f", line {self.line(offset)}",
            )

    def _chunks(self, stream: io.BufferedIOBase) -> Iterator[bytes]:
        size = 0
        while chunk := stream.read(2**20):
            size += len(chunk)
            if size > self.max_size:
                raise self._too_large(f"The file unpacks to at least {format_bytes(size)}")
            yield chunk

    def _unpack(self, packed: bytes) -> bytes:
        def chunks() -> Iterator[bytes]:
            return self._chunks(gzip.GzipFile(fileobj=io.BytesIO(packed)))

        try:
            if len(packed) * _BEST_GZIP_RATIO > self.max_size:
                for _ in chunks():  # measures the content and keeps none of it
                    pass
            return b"".join(chunks())
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise FormatError(
                f"{self.path}: The gzip data is cut short or damaged: {error}."
            ) from None

    def _too_large(self, need: str, where: str = "") -> TooLargeError:
        return TooLargeError(
            f"{self.path}{where}: {need}, but the limit is {format_bytes(self.max_size)}. "
            "Raise max_size."
        )


def parse_numbers(text: str) -> Floats:
    """Raises ValueError unless every word is a number."""
    # float() would also take 1_000 and the digits of other scripts.
    if "_" in text or not (text.isascii() or "".join(text.split()).isascii()):
        raise ValueError("not a number")
    words = chain.from_iterable(chunk[0].split() for chunk in _WHOLE_WORDS.finditer(text))
    return np.fromiter(map(float, words), np.float64)


def spells_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return word.isascii() and "_" not in word


def excerpt(text: str) -> str:
    """The start of some text from a file, for a message."""
    shown = text[:40].encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    return repr(f"{shown}..." if len(text) > 40 else shown)


class Scanner:
    """Between calls, ``offset`` is past any white space and comments."""

    def __init__(self, source: Source, comment: str) -> None:
        self.source = source
        self.text = source.text
        self._gap = re.compile(rf"(?:\s++|{comment})*+")
        self.move_to(0)

    def move_to(self, offset: int) -> None:
        gap = self._gap.match(self.text, offset)
        self.offset = gap.end() if gap else offset

    def at_end(self) -> bool:
        return self.offset == len(self.text)

    def accept(self, mark: str) -> bool:
        found = self.text.startswith(mark, self.offset)
        if found:
            self.move_to(self.offset + len(mark))
        return found

    def expect(self, mark: str) -> None:
        if not self.accept(mark):
            raise self.unexpected(repr(mark))

    def take(self, pattern: re.Pattern[str], expected: str) -> str:
        match = pattern.match(self.text, self.offset)
        if not match:
            raise self.unexpected(expected)
        self.move_to(match.end())
        return match[0]

    def unexpected(self, expected: str) -> FormatError:
        rest_of_line = self.text[self.offset : self.offset + 80].partition("\n")[0]
        found = "the end of the file" if self.at_end() else excerpt(rest_of_line)
        offset = min(self.offset, len(self.text.rstrip()))
        return self.source.error(offset, f"Expected {expected}, but found {found}.")


def blank_comments(text: str, string_or_comment: re.Pattern[str]) -> str:
    """Turn comments into spaces, so that everything else keeps its offset and its line."""

    def blank(match: re.Match[str]) -> str:
        if match[0].startswith('"'):
            return match[0]
        return "\n".join(" " * len(line) for line in match[0].split("\n"))

    return string_or_comment.sub(blank, text)
