"""Tables of cases as CSV files. Every cell is text, as it is written.

Where there is a model, the separator and the header's line are those under which a line names the
most nodes. Every row must then be as long as the header, so a wrong choice ends in an error and not
in a wrong table.
"""

import io
import re
import tarfile
import zipfile
from argparse import Namespace
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from pgmkit.core.labels import listing
from pgmkit.errors import FormatError, warn
from pgmkit.formats.delimited import DelimitedText, LooseNames, Row, check_is_text, without_titles
from pgmkit.formats.source import spells_number

# A comma may also be a decimal mark, and a space a part of a name, so they lose a tie.
_SEPARATORS = "\t;|, "
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "zstandard"}
UNNAMED = re.compile(r"column \d+")  # what a column is called if the header has no name for it
_WHICH_OPTIONS = "If the separator or the header's line is misjudged, pass --sep or --header."
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\n]")


class CsvFile:
    """The file that the arguments name. ``known`` are the names that its columns may have.

    ``cells`` has the rows under the header, numbered from 1. A column that stands for a known name
    has that name.
    """

    def __init__(self, arguments: Namespace, known: Collection[str] = ()) -> None:
        content = _read_text(arguments.data, arguments.data_encoding or arguments.encoding)
        text = DelimitedText(
            arguments.data, content, arguments.sep or _SEPARATORS, arguments.header
        )
        self._text, self._names = text, LooseNames(known)
        self.sep, first = self._naming_header(known) if known else self._first_full_line()
        self._lines, (header, *rows) = zip(*text.rows(self.sep, first), strict=True)
        while rows and not rows[-1]:  # empty lines at the end are no cases
            rows.pop()
        self.cells = self._tabulate(["", *header] if _has_row_names(header, rows) else header, rows)

    def error(self, row: int, message: str) -> FormatError:
        return self._text.error(self._lines[row], message)

    def _first_full_line(self) -> tuple[str, int]:
        sep = self._text.most_regular_separator()
        top = self._text.tops[sep]
        line = without_titles(top)[0].line
        if line > top[0].line:
            warn(f"Line {line} is taken for the header. {_WHICH_OPTIONS}")
        return sep, line

    def _naming_header(self, known: Collection[str]) -> tuple[str, int]:
        def merit(sep: str, row: Row) -> tuple[int, ...]:
            named = set(map(self._names.find, row.cells)) - {None}
            # Nodes that are numbered could be matched by any row, so there the first line wins.
            words = [name for name in named if not str(name).isdigit()]
            is_spaced_title = sep == " " and len(named) < len(row.cells) / 2
            return bool(named), not is_spaced_title, len(words), -row.line, len(named), sep == ","

        choices = ((sep, row) for sep, top in self._text.tops.items() for row in top)
        sep, row = max(choices, key=lambda choice: merit(*choice))
        if not merit(sep, row)[0]:
            raise self._text.error(
                row.line,
                f"The first line must be a header that names nodes, such as {listing(known, 3)}, "
                f"but it holds {listing(row.cells, 4):.200}. {_WHICH_OPTIONS}",
            )
        return sep, row.line

    def _tabulate(self, header: list[str], rows: list[list[str]]) -> pd.DataFrame:
        width = max(at for at, name in enumerate(header, 1) if name.strip())
        for number, row in enumerate(rows, 1):
            if any(map(str.strip, row[len(header) :] if len(row) >= width else row)):
                raise self.error(
                    number,
                    f"The header has {len(header)} cells, but this row has {len(row)}. "
                    f"{_WHICH_OPTIONS}",
                )
        columns = {}
        for at, written in enumerate(header):
            name = self._names.find(written)
            if name is None or (name != written and name in header):
                name = written.strip()
            if name in columns:
                raise self.error(0, f"The column {name!r} appears more than once.")
            cells = [row[at] if at < len(row) else "" for row in rows]
            if name or any(map(str.strip, cells)):
                columns[name or f"column {at + 1}"] = cells
        return pd.DataFrame(columns, range(1, len(rows) + 1), dtype=object)


def _read_text(path: str, encoding: str | None) -> str:
    data = Path(path).read_bytes()
    try:
        data = _unpacked(data, Path(path.lower()))
    except Exception as error:  # each kind of archive has errors of its own
        raise FormatError(
            f"{path}: It cannot be unpacked ({error}). Unpack it with another program, or get a "
            "new copy if it is damaged."
        ) from None
    check_is_text(path, data)
    try:
        return str(data, encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise FormatError(
            f"{path}: It is not {encoding or 'UTF-8'} text ({error}). Save it as CSV in UTF-8, or "
            "name its encoding, such as --data-encoding cp1252 for Excel's CSV, or utf-16 for its "
            "Unicode text."
        ) from None


def _unpacked(data: bytes, path: Path) -> bytes:
    """By the last suffixes, such as .gz, .zip or .tar.xz."""
    stream = io.BytesIO(data)
    if module := _COMPRESSORS.get(path.suffix):
        return _unpacked(import_module(module).open(stream).read(), path.with_suffix(""))
    if path.suffix == ".zip":
        archive = zipfile.ZipFile(stream)
        return archive.read(_only_file(archive.namelist()))
    if path.suffix == ".tar":
        tar: Any = tarfile.TarFile(fileobj=stream)
        return tar.extractfile(_only_file(tar.getnames())).read()
    return data


def _only_file(names: list[str]) -> str:
    if len(names) != 1:
        raise ValueError(f"it must hold one file, but holds {listing(names) or 'none'}")
    return names[0]


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R's write.table starts each row with a name of its own, which has no cell in the header."""
    rows = list(filter(None, rows))
    return (
        {len(row) for row in rows} == {len(header) + 1}
        and len({row[0] for row in rows}) == len(rows)
        and any(row[-1].strip() for row in rows)
    )


def as_csv(table: pd.DataFrame, sep: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe, and so stays text.

    A spreadsheet may split lines on another separator than ours, so a cell that holds any is
    quoted. The csv module can quote only for its own.
    """
    needs_quotes = re.compile(f'[\t;|,"\r\n{re.escape(sep)}]')

    def as_text(cell: object) -> str:
        text = re.sub(r"\r\n?", "\n", cell) if isinstance(cell, str) else str(cell)
        if _FORMULA.match(text) and not spells_number(text):
            text = f"'{text}"
        return '"' + text.replace('"', '""') + '"' if needs_quotes.search(text) else text

    rows = [table.columns, *table.astype(object).where(table.notna(), "").to_numpy()]
    return "\n".join(sep.join(map(as_text, row)) for row in rows)
