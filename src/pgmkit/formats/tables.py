"""Tables of cases as CSV files. Every cell is text, as it is written."""

import re
from collections.abc import Collection

import pandas as pd

from pgmkit.core.labels import listing
from pgmkit.errors import FormatError
from pgmkit.formats.source import FilePath, spells_number

_SEPARATORS = ",;\t|"
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def read_cases(
    path: FilePath, nodes: Collection[str], sep: str, encoding: str | None
) -> pd.DataFrame:
    """The rows under the header, numbered from 1, less any empty margins around them."""
    try:
        # With no header, so that pandas does not rename a column that is there twice.
        cells = pd.read_csv(
            path, sep=sep, header=None, dtype=str, na_filter=False, encoding=encoding or "utf-8-sig"
        )
    except (UnicodeError, LookupError) as error:
        raise FormatError(
            f"{path}: It is not {encoding or 'UTF-8'} text ({error}). Pass --encoding."
        ) from None
    except pd.errors.EmptyDataError:
        raise FormatError(f"{path}: The file is empty.") from None
    except (pd.errors.ParserError, EOFError) as error:
        raise FormatError(
            f"{path}: {str(error).strip().rpartition('error: ')[2]}. The first line must be the "
            f"header, and {sep!r} must separate the cells; pass --sep if it is something else."
        ) from None
    is_filled = cells.apply(lambda column: column.str.strip() != "")
    filled_rows = cells.index[is_filled.any(axis=1)]
    if filled_rows.empty:
        raise FormatError(f"{path}: The file is empty.")
    cells = cells.loc[filled_rows[0] : filled_rows[-1], is_filled.any()]
    header = pd.Index([name if name in nodes else name.strip() for name in cells.iloc[0]])
    if not header.isin(nodes).any():
        raise FormatError(f"{path}: {_why_no_nodes(header.tolist(), nodes, sep)}")
    header = pd.Index([name or f"column {at + 1}" for at, name in zip(cells, header, strict=True)])
    if header.has_duplicates:
        raise FormatError(
            f"{path}: The column {header[header.duplicated()][0]!r} appears more than once."
        )
    rows = cells.iloc[1:].set_axis(header, axis="columns")
    return rows.set_axis(pd.RangeIndex(1, len(rows) + 1))


def read_weights(cells: pd.Series, is_blank_row: pd.Series) -> pd.Series:
    """A row with nothing in it counts for nothing."""
    numbers = pd.to_numeric(cells.mask(is_blank_row, "0").str.strip(), errors="coerce")
    if numbers.isna().any():
        row = numbers.isna().idxmax()
        raise FormatError(f"Row {row}, column {cells.name!r}: {cells[row]!r} is not a weight.")
    return numbers


def _why_no_nodes(header: list[str], nodes: Collection[str], sep: str) -> str:
    for other in _SEPARATORS.replace(sep, ""):
        if any(name.strip('" ') in nodes for cell in header for name in cell.split(other)):
            return f"The header is separated by {other!r}, not by {sep!r}. Pass --sep {other!r}."
    return (
        f"The first line must be a header that names nodes, such as {listing(nodes, 3)}, but it "
        f"holds {listing(header, 4):.200}."
    )


def as_csv(table: pd.DataFrame, sep: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe, and so stays text."""

    def as_text(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        is_formula = _FORMULA.match(cell) and not spells_number(cell)
        # The csv module quotes a cell for its own line ending, but not for a bare carriage return.
        return "'" * bool(is_formula) + re.sub(r"\r\n?", "\n", cell)

    safe = table.apply(lambda column: column if column.dtype.kind == "f" else column.map(as_text))
    header = list(map(as_text, table.columns))
    return str(safe.to_csv(sep=sep, index=False, header=header, lineterminator="\n"))
