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
from pathlib import Path
from typing import NamedTuple

from pgmkit.errors import FormatError

_LINES_SEARCHED = 100
_NOTE_TO_EXCEL = re.compile(r'(?i)[ \t]*"?sep=(.)"?[,;\t ]*(?=[\r\n])')
OTHER_FORMATS = {
    **dict.fromkeys((".xls", ".xlsb", ".xlsm", ".xlsx"), "an Excel workbook"),
    **dict.fromkeys((".sav", ".zsav"), "an SPSS file"),
    **dict.fromkeys((".sas7bdat", ".xpt"), "a SAS file"),
    **dict.fromkeys((".rda", ".rdata", ".rds"), "an R data file"),
    **dict.fromkeys((".arrow", ".feather"), "an Arrow file"),
    ".dta": "a Stata file",
    ".numbers": "a Numbers workbook",
    ".ods": "an OpenDocument workbook",
    ".parquet": "a Parquet file",
}
# How zip, gzip, xz, Zstandard and bzip2 files begin.
_PACKED = re.compile(rb"PK\x03\x04|\x1f\x8b|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d1AY&SY")


def check_is_text(path: str, data: bytes) -> None:
    """Name a binary format, which no encoding would mend. Some programs call their CSV ".xls"."""
    is_binary = re.search(rb"[\0-\x08]", data) and not data.startswith((b"\xff\xfe", b"\xfe\xff"))
    kinds = [kind for end, kind in OTHER_FORMATS.items() if end in Path(path.lower()).suffixes]
    if is_binary and kinds:
        raise FormatError(f"{path}: This is {kinds[0]}, and not text. Save the table as CSV.")
    if _PACKED.match(data):
        raise FormatError(
            f"{path}: This is an archive or a workbook, and not text. Unpack it, or save the table "
            "as CSV."
        )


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
            next(self.rows(separators[0], first or 1), None)  # a row that cannot be read says why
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
            if not strict:
                return
            cause = (
                f"A quote is not closed where its cell ends ({error}). Put the quotes in pairs, "
                "and double any that is inside a cell."
            )
            if "field limit" in str(error):
                cause = (
                    f"A cell has over {csv.field_size_limit():,} characters. Shorten it, or delete "
                    "its column."
                )
                if first + reader.line_num > line + 1:
                    cause += " If it should not run over several lines, close its quote."
            raise self.error(line, cause) from None

    def first_common_separator(self) -> str:
        """The first that splits most rows, for a table that may be ragged or have no header."""
        common = (
            sep
            for sep, top in self.tops.items()
            if 2 * sum(len(row.cells) > 1 for row in top) > len(top)
        )
        return next(common, "\0")  # which splits nothing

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
    top, start = rows[:_LINES_SEARCHED], 0
    widest = max(row.filled for row in top)
    has_columns = any(cell.strip() for row in top for cell in row.cells[1:])

    def is_narrow(row: Row) -> bool:
        # A header may lack one name, as it does above a column of row names.
        heads_one_column = not row.cell(0) and (len(row.cells) == 2 or widest == 1)
        return has_columns and row.filled < max(widest - 1, 1 if heads_one_column else 2)

    is_prose = is_prose or is_narrow
    for at, (row, below) in enumerate(pairwise(rows)):
        if not is_prose(row):
            break
        is_set_apart = below.line > row.line + 1 and is_prose(below) and not is_narrow(below)
        if (at == start and is_narrow(row)) or is_set_apart or row.cell(0).startswith("# "):
            start = at + 1
    return rows[start:]
