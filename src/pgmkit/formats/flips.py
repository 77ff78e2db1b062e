"""A column of coin flips, as people and spreadsheets save it.

A row that is wrongly skipped, or a column wrongly chosen, would change the posterior without a
sign. So wherever a file has two readings, this stops and says what to change.
"""

import difflib
import re
from collections import Counter
from functools import lru_cache
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from pgmkit.core.labels import listing, suggestion
from pgmkit.formats.delimited import DelimitedText, LooseNames, Row, check_is_text, without_titles
from pgmkit.formats.source import FilePath, Source, excerpt, spells_number

# The words for heads, and the words for tails.
_VOCABULARIES = {
    "1/0": (["1"], ["0"]),
    "heads/tails": (["h", "head", "heads"], ["t", "tail", "tails"]),
    "yes/no": (["y", "yes"], ["n", "no"]),
    "true/false": (["t", "true"], ["f", "false"]),
}
_EXPECTED = "Expected 1/0, H/T, heads/tails, yes/no or true/false"
_MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "none", "null", "?", "-", "."}
_ONE_OR_ZERO = re.compile(r"([01])(?:[.,]0*)?(?:e[+-]?0+)?")
_SIDE = re.compile(r"(?i)(?<![a-z])(head|tail)s?(?![a-z])")


def read_flips(
    path: FilePath, *, column: str | None = None, encoding: str | None = None
) -> NDArray[np.bool_]:
    """Read one flip a line, with True for 1, H, heads, yes or true.

    Parameters
    ----------
    path : str or os.PathLike
        The file.
    column : str, optional
        A name in the header, or a number from 1. Needed only where the file leaves a doubt.
    encoding : str, optional
        Such as "latin-1". The default is UTF-8.

    Returns
    -------
    numpy.ndarray of bool
        True for heads, in the file's order.

    Raises
    ------
    FormatError
        If a flip is missing or mistyped, or the file has two readings.
    InvalidDataError
        If ``encoding`` is not the name of one.

    Notes
    -----
    Cost: linear in the file. Reference: docs/files.md.

    Examples
    --------
    >>> from pathlib import Path
    >>> from pgmkit.formats.flips import read_flips
    >>> _ = Path("flips.csv").write_text("toss;side\\n1;Heads\\n2;Tails\\n3;Heads\\n")
    >>> read_flips("flips.csv").tolist()
    [True, False, True]
    """
    source = Source(path, encoding=encoding)
    rows = _read_rows(source)
    first, *below = table = without_titles(rows, _is_prose)
    header, body = (first, below) if _is_header(first, below) else (None, table)
    width = max(len(row.cells) for row in rows)
    if column is None or (column.isdecimal() and 1 <= float(column) <= width):
        chosen = _find_column(source, header, body) if column is None else int(column) - 1
        if header and body:
            _check_header(source, header, chosen, body[0].cell(chosen))
    else:
        header, chosen = _named_column(source, rows, first, column, has_header=bool(header))
        body = rows[rows.index(header) + 1 :]
    if not body:
        raise source.error(rows[-1].line, f"{_EXPECTED}, but found only a header.")
    for row in body:
        if header and any(row.cells[len(header.cells) :]):
            raise source.error(
                row.line, f"Expected no more cells than the header on line {header.line} has."
            )
    return _read_column(source, body, chosen)


def _read_rows(source: Source) -> list[Row]:
    """The rows that hold anything, their cells trimmed."""
    check_is_text(source.path, source.data)
    # Commas come last, as beside another separator they are decimal marks.
    text = DelimitedText(source.path, re.sub(r'(?<! ) *" *', '"', source.text), "\t;,")
    rows: list[Row] = []
    for line, cells in text.rows(text.first_common_separator()):
        row = Row(line, list(map(str.strip, cells)))
        # Below a flip, a lone "" is no blank line: it is how pandas writes a missing value.
        if row.filled or (cells == [""] and rows and _vocabularies(rows[-1].cell(0))):
            rows.append(row)
    return rows


def _word(cell: str) -> str:
    number = _ONE_OR_ZERO.fullmatch(cell.lower())
    return number[1] if number else cell.lower()


@lru_cache(maxsize=256)
def _vocabularies(cell: str) -> frozenset[str]:
    """Those that have this cell's word: none if it is no flip, and two for T."""
    word = _word(cell)
    return frozenset(name for name, (up, down) in _VOCABULARIES.items() if word in up + down)


def _is_text(cell: str) -> bool:
    """Not flips, not numbers, and no sign that a value is missing."""
    words = re.findall(r"[^\s,;]+", cell)
    is_data = all(_vocabularies(word) or spells_number(word) for word in words)
    return not (is_data or cell.lower() in _MISSING)


def _is_prose(row: Row) -> bool:
    """Text and no flips. One name among blank cells may be a header, and must not be dropped."""
    start = 1 if not row.cell(0) and (row.filled > 1 or len(row.cells) == 2) else 0
    return _is_text(row.cell(start)) and not any(map(_vocabularies, row.cells))


def _counts_rows(rows: list[Row], column: int) -> bool:
    return any(
        all(row.cell(column) == str(count) for count, row in enumerate(rows, first))
        for first in (0, 1)
    )


def _is_header(first: Row, below: list[Row]) -> bool:
    if below and not first.cells[0] and below[0].cells[0] == "0" and _counts_rows(below, 0):
        return True  # as pandas writes it, where even 0 can be a column's name
    if any(map(spells_number, first.cells)):
        return False
    if not any(map(_vocabularies, first.cells)):
        return any(map(_is_text, first.cells))
    # A name such as "n", "y" or "heads" is also a flip, so the cells below must decide.
    for column, name in enumerate(first.cells if below else ()):
        cell = below[0].cell(column)
        if _is_text(name) and (_vocabularies(cell) or spells_number(cell)):
            return True
        if _SIDE.fullmatch(name):
            return not any("heads/tails" in _vocabularies(row.cell(column)) for row in below)
    return False


def _check_header(source: Source, header: Row, column: int, first_flip: str) -> None:
    """Refuse a header that may be a mistyped flip, or that turns the meaning of the flips."""
    name, used = header.cell(column), _vocabularies(first_flip)
    words = [word for vocabulary in used for side in _VOCABULARIES[vocabulary] for word in side]
    start = re.split("[,;\t]", name)[0].lower()  # a remark may follow it
    if _is_text(name) and difflib.get_close_matches(start, words, cutoff=0.8):
        doubt = "may be a mistyped flip. If it is a header"
    elif "heads/tails" not in used and {*_SIDE.findall(name.lower())} == {"tail"}:
        doubt = "suggests that 1, yes or true means tails. To count them as heads all the same"
    else:
        return
    raise source.error(header.line, f"{excerpt(name)} {doubt}, choose the column by name.")


def _named_column(
    source: Source, rows: list[Row], first: Row, name: str, *, has_header: bool
) -> tuple[Row, int]:
    """A name makes a header of any line of prose, or of a first row such as "y"."""
    headers = list(takewhile(_is_prose, rows))
    if has_header or not any(map(spells_number, first.cells)):
        headers.append(first)
    for row in headers:
        if found := LooseNames(row.cells).find(name):
            if (count := row.cells.count(found)) > 1:
                raise source.error(
                    row.line, f"{count} columns are named {name!r}. Choose one by its number."
                )
            return row, row.cells.index(found)
    names = f"or one of {listing(first.cells)}." if has_header else "as there is no header."
    raise source.error(
        first.line,
        f"There is no column {name!r}. Expected a number from 1 to {len(first.cells)}, "
        f"{names}{suggestion(name, first.cells if has_header else ())}",
    )


def _find_column(source: Source, header: Row | None, body: list[Row]) -> int:
    cells = [(column, cell) for row in body for column, cell in enumerate(row.cells) if cell]
    filled = Counter(column for column, _ in cells)
    flips = Counter(column for column, cell in cells if _vocabularies(cell))
    has_index = len(body) > 2 or (header is not None and not header.cells[0])
    if len(filled) > 1 and has_index and _counts_rows(body, 0):
        del flips[0]
    # Most cells and not all: a typing slip must not hand the choice to another column.
    candidates = sorted(column for column in flips if 2 * flips[column] > filled[column])
    if len(candidates) > 1:
        names = [(header and header.cell(column)) or column + 1 for column in candidates]
        raise source.error(
            (header or body[0]).line,
            f"Expected one flip a line, but the columns {listing(names)} all hold flips. "
            "Choose a column by name or number.",
        )
    if len(filled) > 1 and not flips:
        raise source.error(body[0].line, f"{_EXPECTED}, but no column holds these.")
    if len(body) == 2 and len(candidates) == 1:
        for column, cell in cells:
            if cell.isdigit() and column not in candidates and not _counts_rows(body, column):
                raise source.error(
                    body[0].line,
                    "Expected one flip a line, but these look like counts of heads and tails. "
                    "If they are two flips, choose their column by name or number.",
                )
    return max(candidates or flips or filled, key=flips.__getitem__, default=0)


def _read_column(source: Source, rows: list[Row], column: int) -> NDArray[np.bool_]:
    cells = [row.cell(column) for row in rows]
    possible = frozenset(_VOCABULARIES)
    for at, cell in enumerate(cells):
        if not _vocabularies(cell):
            found = excerpt(cell) if cell else "an empty cell"
            raise source.error(rows[at].line, f"{_EXPECTED}, but found {found}.")
        if not possible & _vocabularies(cell):
            hint = f" If {excerpt(cells[0])} is a header, choose the column by that name."
            raise source.error(
                rows[at].line,
                f"Expected {' or '.join(sorted(possible))} like the flips above, but found "
                f"{excerpt(cell)}. Write all flips one way.{hint if at == 1 else ''}",
            )
        possible &= _vocabularies(cell)
    if len(possible) > 1:
        raise source.error(
            rows[0].line, "Every flip is T, which may mean tails or true. Write the word out."
        )
    words_for_heads, _ = _VOCABULARIES[min(possible)]
    return np.array([_word(cell) in words_for_heads for cell in cells])
