"""Text in rows and cells, as people and spreadsheets save it: tables of cases, and flips.

The csv module does all the parsing. This module only chooses the separator, and the line on which
the table starts. A *title* is any line above that one.
"""

import csv
import io
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from pgmkit.errors import FormatError

_LINES_SEARCHED = 100
_NOTE_TO_EXCEL = re.compile(r'(?i)[ \t]*"?sep=(.)"?[,;\t ]*(?=[\r\n])')


class Row(NamedTuple):
    line: int  # on which it starts, from 1
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))

    def cell(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""


class DelimitedText:
    """A file's text. ``separators`` are those to try, and the earlier wins a tie.

    If there are several, a first line such as ``sep=;`` decides. ``tops`` has, for each that is
    left, the first rows that hold anything, or only the row on line ``first`` if that is given.
    """

    def __init__(self, path: str, text: str, separators: str, first: int | None = None) -> None:
        if note := _NOTE_TO_EXCEL.match(text):
            text, separators = text[note.end() :], note[1] if separators[1:] else separators
        self.path, self._text = path, text
        self.tops = {}
        for sep in separators:
            rows = islice(self.rows(sep, first or 1, strict=False), 1 if first else _LINES_SEARCHED)
            if top := [row for row in rows if row.filled]:
                self.tops[sep] = top
        if not self.tops:
            raise self.error(first or 1, "The file is empty here.")

    def error(self, line: int, message: str) -> FormatError:
        return FormatError(f"{self.path}, line {line}: {message}")

    def rows(self, sep: str, first: int = 1, *, strict: bool = True) -> Iterator[Row]:
        """From line ``first`` on. Unless ``strict``, an open quote swallows the rows below it."""
        lines = islice(io.StringIO(self._text, newline=""), first - 1, None)
        is_spaced = f'{sep} "' in self._text  # or else a space may belong to a state's name
        reader = csv.reader(lines, delimiter=sep, strict=strict, skipinitialspace=is_spaced)
        line = first
        try:
            for cells in reader:
                yield Row(line, list(map(sys.intern, cells)))  # so that equal cells share memory
                line = first + reader.line_num
        except csv.Error as error:
            if strict:
                raise self.error(
                    line,
                    f"A quote is not closed where its cell ends ({error}). Put the quotes in "
                    "pairs, and double any that is inside a cell.",
                ) from None

    def most_regular_separator(self) -> str:
        """The one that splits the most rows alike. A space counts only if nothing else does."""

        def regularity(sep: str) -> tuple[bool, int]:
            ((width, count),) = Counter(len(row.cells) for row in self.tops[sep]).most_common(1)
            return (sep != " ", count) if width > 1 else (False, 0)

        return max(self.tops, key=regularity)


class LooseNames:
    """Finds the name that a text is, or else the only one that it is but for case and spaces."""

    def __init__(self, names: Collection[str]) -> None:
        counts = Counter(map(_folded, names))
        self._names = {_folded(name): name for name in names if counts[_folded(name)] == 1}
        self._exact = set(names)

    def find(self, text: str) -> str | None:
        exact = (name for name in (text, text.strip()) if name in self._exact)
        return next(exact, self._names.get(_folded(text)))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().casefold()


def without_titles(rows: list[Row], is_prose: Callable[[Row], bool] | None = None) -> list[Row]:
    """Drop the leading rows that are too narrow for the table.

    A reader that can tell prose from its data passes ``is_prose``. Then only prose is dropped, and
    so is a comment, or whatever a blank line sets apart from more prose.
    """
    widest, start = max(row.filled for row in rows[:_LINES_SEARCHED]), 0
    for at, (row, below) in enumerate(pairwise(rows)):
        # A header may lack one name, as it does above a column of row names.
        enough = max(widest - 1, 2 if row.cell(0) else 1)
        is_narrow = at == start and row.filled < min(widest, enough)
        if not (is_prose(row) if is_prose else is_narrow):
            break
        is_set_apart = below.line > row.line + 1 and is_prose and is_prose(below)
        if is_narrow or is_set_apart or row.cell(0).startswith("# "):
            start = at + 1
    return rows[start:]
