"""Tables of cases as CSV files. Every cell is text, as it is written.

The csv module does all the parsing. This module only chooses the separator and the header's line.
Where there is a model, they are those under which a line names the most nodes. Without one, the
separator is the one that splits the most lines alike, and the header is the first full line. Every
row must then be as long as the header, so a wrong choice ends in an error and not in a wrong table.
"""

import csv
import io
import re
import sys
import unicodedata
from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

import pandas as pd
from pandas.io.common import get_handle

from pgmkit.core.labels import listing
from pgmkit.errors import FormatError, warn
from pgmkit.formats.source import spells_number

# A comma may also be a decimal mark, and a space a part of a name, so they lose a tie.
_SEPARATORS = "\t;|, "
_LINES_SEARCHED = 100
UNNAMED = re.compile(r"column \d+")  # what a column is called if the header has no name for it
_WHICH_OPTIONS = "If the separator or the header's line is misjudged, pass --sep or --header."
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


class CsvFile:
    """The file that the arguments name. ``known`` are the names that its columns may have.

    ``cells`` has the rows under the header, numbered from 1. A column that stands for a known name
    has that name.
    """

    def __init__(self, arguments: Namespace, known: Collection[str] = ()) -> None:
        self.path = arguments.data
        self._text = _read_text(self.path, arguments.data_encoding or arguments.encoding)
        self._names = LooseNames(known)
        self.sep, first = self._find_header(arguments.sep, arguments.header, known)
        self._lines, parsed = zip(*self._rows(self.sep, first, strict=True), strict=True)
        header, *rows = parsed
        while rows and not rows[-1]:  # empty lines at the end are no cases
            rows.pop()
        if _has_row_names(header, rows):
            header = ["", *header]
        self.cells = self._tabulate(header, rows)

    def error(self, row: int, message: str) -> FormatError:
        return FormatError(f"{self.path}, line {self._lines[row]}: {message}")

    def _rows(self, sep: str, first: int, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
        """From line ``first`` on, each row with the number of the line on which it starts."""
        lines = islice(io.StringIO(self._text, newline=""), first - 1, None)
        is_spaced = f'{sep} "' in self._text  # or else a space may belong to a state's name
        reader = csv.reader(lines, delimiter=sep, strict=strict, skipinitialspace=is_spaced)
        line = first
        try:
            for row in reader:
                yield line, list(map(sys.intern, row))  # so that equal cells share their memory
                line = first + reader.line_num
        except csv.Error as error:
            if strict:
                raise FormatError(
                    f"{self.path}, line {line}: A quote is not closed where its cell ends "
                    f"({error}). {_WHICH_OPTIONS}"
                ) from None

    def _find_header(
        self, given_sep: str | None, given_line: int | None, known: Collection[str]
    ) -> tuple[str, int]:
        """The separator and the header's line."""
        tops = {
            sep: {
                line: row
                for line, row in islice(
                    self._rows(sep, given_line or 1, strict=False),
                    1 if given_line else _LINES_SEARCHED,
                )
                if any(map(str.strip, row))
            }
            for sep in given_sep or _SEPARATORS
        }
        tops = {sep: rows for sep, rows in tops.items() if rows}
        if not tops:
            raise FormatError(f"{self.path}: The file is empty from line {given_line or 1} on.")
        if not known:
            sep = max(tops, key=lambda sep: _regularity(sep, tops[sep].values()))
            filled = {line: sum(map(bool, map(str.strip, row))) for line, row in tops[sep].items()}
            # A column of row names has no name of its own.
            enough = max(2, max(filled.values()) - 1)
            line = next((line for line in filled if filled[line] >= enough), min(filled))
            if line > min(filled):
                warn(f"Line {line} is taken for the header. {_WHICH_OPTIONS}")
            return sep, line

        def merit(sep: str, line: int) -> tuple[int, ...]:
            named = set(map(self._names.find, tops[sep][line])) - {None}
            # Nodes that are numbered could be matched by any row, so there the first line wins.
            words = [name for name in named if not str(name).isdigit()]
            is_spaced_title = sep == " " and len(named) < len(tops[sep][line]) / 2
            return bool(named), not is_spaced_title, len(words), -line, len(named), sep == ","

        sep, line = max(((s, line) for s in tops for line in tops[s]), key=lambda at: merit(*at))
        if not merit(sep, line)[0]:
            raise FormatError(
                f"{self.path}: The first line must be a header that names nodes, such as "
                f"{listing(known, 3)}, but it holds {listing(tops[sep][line], 4):.200}. "
                f"{_WHICH_OPTIONS}"
            )
        return sep, line

    def _tabulate(self, header: list[str], rows: list[list[str]]) -> pd.DataFrame:
        width = max(at for at, name in enumerate(header, 1) if name.strip())
        for number, row in enumerate(rows, 1):
            if any(map(str.strip, row[len(header) :] if len(row) >= width else row)):
                raise self.error(
                    number,
                    f"The header has {len(header)} cells, but this row has {len(row)}. "
                    f"{_WHICH_OPTIONS}",
                )
        cells = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1), dtype=object)
        cells = cells.reindex(columns=range(len(header)), fill_value="").fillna("")
        columns = {}
        for at, written in enumerate(header):
            name = self._names.find(written)
            if name is None or (name != written and name in header):
                name = written.strip()
            if name in columns:
                raise self.error(0, f"The column {name!r} appears more than once.")
            if name or any(map(str.strip, cells[at])):
                columns[name or f"column {at + 1}"] = cells[at]
        return pd.DataFrame(columns)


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


def _read_text(path: str, encoding: str | None) -> str:
    try:
        # As pandas opens a file, which unpacks it if its suffix is one such as .gz or .zip.
        with get_handle(path, "r", encoding=encoding or "utf-8", compression="infer") as file:
            text = file.handle.read().removeprefix("\ufeff")
    except (UnicodeError, LookupError, EOFError) as error:
        raise FormatError(
            f"{path}: It is not {encoding or 'UTF-8'} text ({error}). Save it as CSV in UTF-8, or "
            "name its encoding, such as --data-encoding cp1252 for Excel's CSV, or utf-16 for its "
            "Unicode text."
        ) from None
    return re.sub(r"\Asep=.", "", text)  # a note to Excel, and no part of the table


def _regularity(sep: str, rows: Collection[list[str]]) -> tuple[bool, int]:
    """How many of the rows have the commonest length. A space counts only if nothing else does."""
    ((width, count),) = Counter(map(len, rows)).most_common(1)
    return (sep != " ", count) if width > 1 else (False, 0)


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R's write.table starts each row with a name of its own, which has no cell in the header."""
    rows = list(filter(None, rows))
    return (
        {len(row) for row in rows} == {len(header) + 1}
        and len({row[0] for row in rows}) == len(rows)
        and any(row[-1].strip() for row in rows)
    )


def as_csv(table: pd.DataFrame, sep: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe, and so stays text."""

    def as_text(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        if _FORMULA.match(cell) and not spells_number(cell):
            cell = f"'{cell}"
        # The csv module quotes a cell for its own line ending, but not for a bare carriage return.
        return re.sub(r"\r\n?", "\n", cell)

    safe = table.apply(lambda column: column if column.dtype.kind == "f" else column.map(as_text))
    header = list(map(as_text, table.columns))
    return str(safe.to_csv(sep=sep, index=False, header=header, lineterminator="\n"))
