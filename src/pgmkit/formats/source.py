"""A file being read: its bytes, its size limit, and errors that name its lines."""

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
_BEST_GZIP_RATIO = 1032
# Text is split a megabyte at a time, as a list of all its words would be thirty times its size.
_WHOLE_WORDS = re.compile(r".{1,1000000}\S*", re.DOTALL)
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


class Source:
    """The content of a file, unpacked if it is gzipped.

    A *place* is an offset into ``text``, unless the reader counts in another unit and replaces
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
        return text

    def misencoded(self) -> str:
        """The end of a sentence about something that could not be decoded."""
        return (
            f"is not {self.encoding or 'UTF-8'} text. Pass the file's encoding, such as "
            "encoding='latin-1', or save it as UTF-8."
        )

    def hint_of_encoding(self, message: str) -> str:
        """Half of a misread character can pass for a quote or a bracket, and cause any fault."""
        if "encoding=" in message or not _UNDECODED_BYTE.search(vars(self).get("text", "")):
            return ""
        return f" Perhaps the file {self.misencoded()}"

    def line(self, place: int) -> int:
        return self.line_of(place) if self.line_of else self.text.count("\n", 0, place) + 1

    def error(self, place: int, message: str) -> FormatError:
        return self.error_on_line(self.line(place), message)

    def error_on_line(self, line: int, message: str) -> FormatError:
        return FormatError(f"{self.path}, line {line}: {message}")

    def check_name(self, name: str, place: int) -> None:
        if _UNDECODED_BYTE.search(name):
            raise self.error(place, f"The name {excerpt(name)} {self.misencoded()}")

    def numbers(self, text: str, place: int) -> Floats:
        """The numbers, set apart by white space, in a text that starts at ``place``."""
        try:
            return parse_numbers(text)
        except ValueError:
            word = next(word for word in re.finditer(r"\S+", text) if not spells_number(word[0]))
            raise self.error_on_line(
                self.line(place) + text.count("\n", 0, word.start()),
                f"Expected a number, but found {excerpt(word[0])}.",
            ) from None

    def reserve(self, size: int, place: int, purpose: str) -> None:
        """Count memory against the limit before it is allocated."""
        self._reserved += size
        if self._reserved > self.max_size:
            raise self._too_large(
                f"With {purpose}, the model needs {format_bytes(self._reserved)}",
                f", line {self.line(place)}",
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
    words = chain.from_iterable(part[0].split() for part in _WHOLE_WORDS.finditer(text))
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
    return repr(shown + "..." * (len(text) > 40))
