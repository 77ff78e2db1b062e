"""A file being read: its text, its size limit, a scanner over it, and errors that name its lines.

A small file can unpack to a huge one, or declare a huge table, so sizes are counted against the
limit before memory is allocated. The patterns that readers give the ``Scanner`` use possessive
repeats (``*+``, ``++``), which never backtrack, so a damaged file takes no longer to refuse than a
sound one takes to read.
"""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain

import numpy as np

from pgmkit.core.arguments import whole_number
from pgmkit.core.arrays import Floats
from pgmkit.core.cached import cached
from pgmkit.core.memory import format_bytes
from pgmkit.errors import FormatError, InvalidDataError, TooLargeError

FilePath = str | os.PathLike[str]

MAX_SIZE = 256 * 2**20
# Text is split a megabyte at a time, as a list of all its words would be thirty times its size.
_WHOLE_WORDS = re.compile(r".{1,1000000}\S*", re.DOTALL)
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


class Source:
    """The content of a file, unpacked if it is gzipped."""

    def __init__(
        self, path: FilePath, max_size: int = MAX_SIZE, encoding: str | None = None
    ) -> None:
        self.path = os.fspath(path)
        self.encoding = encoding
        self.max_size = whole_number(max_size, "max_size", least=1)
        self.warnings: list[str] = []
        self._reserved = 0
        self._decoded = ""
        self._check_size(os.path.getsize(path), ": The file holds")
        with open(path, "rb") as file:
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
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        if "\0" in text:
            raise self.error(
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

    def error(self, line: int, message: str) -> FormatError:
        return FormatError(f"{self.path}, line {line}: {message}")

    def check_name(self, name: str, line: int) -> None:
        if UNDECODED_BYTE.search(name):
            raise self.error(line, f"The name {excerpt(name)} {self.misencoded()}")

    def numbers(self, text: str, line: int) -> Floats:
        """The numbers, set apart by white space, in a text that starts on that line."""
        with suppress(ValueError):
            # float() would also take 1_000 and the digits of other scripts.
            if "_" not in text and (text.isascii() or "".join(text.split()).isascii()):
                words = chain.from_iterable(map(str.split, _WHOLE_WORDS.findall(text)))
                return np.fromiter(map(float, words), np.float64)
        word = next(word for word in re.finditer(r"\S+", text) if not spells_number(word[0]))
        raise self.error(
            line + text.count("\n", 0, word.start()),
            f"Expected a number, but found {excerpt(word[0])}.",
        )

    def reserve(self, size: int, line: int, purpose: str) -> None:
        """Count memory against the limit before it is allocated."""
        self._reserved += size
        self._check_size(self._reserved, f", line {line}: With {purpose}, the model needs")

    def _chunks(self, stream: io.BufferedIOBase) -> Iterator[bytes]:
        size = 0
        while chunk := stream.read(2**20):
            size += len(chunk)
            self._check_size(size, ": The file unpacks to at least")
            yield chunk

    def _unpack(self, packed: bytes) -> bytes:
        try:
            for _ in self._chunks(gzip.GzipFile(fileobj=io.BytesIO(packed))):
                pass  # measures the content and keeps none of it
            return gzip.decompress(packed)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise FormatError(
                f"{self.path}: The gzip data is cut short or damaged: {error}."
            ) from None

    def _check_size(self, size: int, need: str) -> None:
        if size > self.max_size:
            raise TooLargeError(
                f"{self.path}{need} {format_bytes(size)}, but the limit is "
                f"{format_bytes(self.max_size)}. Raise max_size."
            )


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


def without_comments(text: str, comment: str, kept: str) -> str:
    """All else stays on its line. No comment starts inside ``kept`` text, such as a string."""

    def blank(match: re.Match[str]) -> str:
        return " " + "\n" * match[1].count("\n") if match[1] else match[0]

    return re.sub(f"({comment})|{kept}", blank, text)


class Scanner:
    """Takes a text piece by piece, by patterns that ignore case. ``line`` is the next piece's."""

    def __init__(self, source: Source, text: str) -> None:
        self.source, self.line = source, 1
        self._text, self._offset = text.rstrip(), 0
        self.accept("")

    def at_end(self) -> bool:
        return self._offset == len(self._text)

    def accept(self, pattern: str) -> str | None:
        """The next piece if it matches, which is then passed with the white space after it."""
        match = _with_space(pattern).match(self._text, self._offset)
        if not match:
            return None
        self._offset = match.end()
        self.line += match[0].count("\n")
        return match[1]

    def take(self, pattern: str, expected: str) -> str:
        piece = self.accept(pattern)
        if piece is None:
            rest_of_line = self._text[self._offset :].partition("\n")[0]
            found = excerpt(rest_of_line) if rest_of_line else "the end of the file"
            raise self.source.error(self.line, f"Expected {expected}, but found {found}.")
        return piece

    def expect(self, mark: str) -> None:
        self.take(re.escape(mark), repr(mark))


@lru_cache
def _with_space(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"({pattern})\s*+", re.IGNORECASE)
