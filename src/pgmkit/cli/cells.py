"""What the cells of a CSV file mean: a node's states, nothing at all, or numbers.

A spreadsheet changes the case of a word and the format of a number, so a cell is matched to a state
more loosely here than in a frame. It is still never guessed at: a cell with two readings, or none,
is an error that names the option which decides. Only a blank, or --missing, makes it empty.
"""

import re
import shlex
from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from pgmkit.cli.arguments import UsageError
from pgmkit.cli.csv_files import CsvFile
from pgmkit.core.labels import listing, suggestion
from pgmkit.core.states import StateIndex, spelling
from pgmkit.errors import FormatError, warn
from pgmkit.formats.delimited import LooseNames

# By the decimal mark. Thousands may be set apart by the other mark, a space or an apostrophe.
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=\{mark}?\d)([1-9]\d?\d?([{other}\s'’]\d\d\d)+|\d*)(\{mark}\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_NAME_OF_COUNTS = re.compile(r"n|cases|number|total|.*(counts?|freq|frequency|weights?|wg?t)", re.I)
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.I)


class Cases:
    """A table of cases. ``states`` are the model's, by the name of each node's column.

    ``others`` are the columns that are no nodes, as they are written.
    """

    def __init__(self, arguments: Namespace, states: Mapping[str, StateIndex]) -> None:
        self._arguments, self._states = arguments, states
        self._file = CsvFile(arguments, states)
        self.texts = self._file.cells
        self.others = self.texts.drop(columns=list(states), errors="ignore")
        self.nodes = self.texts.columns.drop(self.others.columns)
        self._total = self._find_total()
        for mark in arguments.missing:
            holders = [name for name in self.nodes if mark in set(self.texts[name])]
            strangers = [name for name in holders if states[name].find(mark) is None]
            if blanked := [name for name in holders if name not in strangers]:
                options = " ".join(_missing(f"{name}={mark}") for name in strangers or blanked)
                warn(
                    f"{mark!r} is a state of {listing(blanked)}, but it is read as empty there "
                    f"too. Pass {options} instead, to mark only the columns that are meant."
                )

    def column(self, option: str) -> str | None:
        """The name of the column that an option such as --weights gives, if it is given."""
        wanted = getattr(self._arguments, option)
        return None if wanted is None else self.named(wanted, option)

    def named(self, wanted: str, option: str) -> str:
        if wanted in self._states:
            raise UsageError(f"--{option} names {wanted!r}, which is a node.")
        if (name := LooseNames(self.others.columns).find(wanted)) is None:
            hint = suggestion(wanted, self.others)
            raise UsageError(f"The data have no column {wanted!r} for --{option}.{hint}")
        return name

    def filled(self, name: str) -> pd.Series:
        """A column's cells, less the blank ones, those that --missing names, and a total."""
        cells = self.texts[name].drop(self._total)
        marks = {spelling(mark.removeprefix(f"{name}=")) for mark in ["", *self._arguments.missing]}
        empty = [text for text in cells.unique() if spelling(text.strip()) in marks]
        return cells[~cells.isin(empty)]

    def states(self, name: str) -> pd.Series:
        """A node's column, as its states and NaN."""
        states, cells = self._states[name], self.filled(name)
        names = LooseNames(list(map(str, states.states)))
        codes = {text: states.find(names.find(text) or text.strip()) for text in cells.unique()}
        rest = [text for text, code in codes.items() if code is None]
        codes |= self.numbers(name, rest, states.locate)
        for text, code in codes.items():
            if code is None:
                row = cells.eq(text).idxmax()
                fault = states.unknown(text, f"Row {row}, column {name!r}: ")
                raise self._file.error(row, f"{fault} {self.advice_on_missing(name, text)}")
        return cells.map(codes).map(pd.Series(states.states, dtype=object))

    def advice_on_missing(self, name: str, text: str) -> str:
        """For the one column, where the text may be a state of another or look like an option."""
        mark = text.strip()
        is_a_state = any(index.locate([mark]) != [None] for index in self._states.values())
        is_ambiguous = is_a_state or re.match(r"-\D", mark) or (mark.isdigit() and not self._states)
        value = f"{name}={mark}" if is_ambiguous else mark
        return f"Pass {_missing(value)} if it marks an empty cell."

    def numbers(
        self, name: str, texts: Collection[str], meanings: Callable[[Sequence[Any]], Any] = list
    ) -> dict[str, Any]:
        """The meaning of the number in each of a column's texts, or None.

        The decimal mark is the one under which more of them mean something. If both serve, and
        they disagree, as over 1.250, then a point is believed only where commas separate the cells.
        """
        point, comma = (
            meanings([_number(text, self._arguments.decimal or mark) for text in texts])
            for mark in ".,"
        )
        lead = comma.count(None) - point.count(None)
        for text, *pair in zip(texts, point, comma, strict=True):
            if lead or len({*pair} - {None}) < 2 or (self._file.sep == "," and "," not in text):
                continue
            doubt = (
                f"In column {name!r}, the mark in {text!r} may set apart decimals or "
                "thousands. Pass --decimal . or --decimal , to say which mark is for decimals."
            )
            if self._file.sep == ";" or "," in text:
                raise FormatError(doubt)
            warn(f"{doubt} A point was assumed.")
            break
        return dict(zip(texts, comma if lead < 0 else point, strict=True))

    def numeric(self, name: str, rows: pd.Series, what: str) -> pd.Series:
        """A column that must hold a number in each of the flagged rows. The others get zero."""
        cells = self.texts[name].where(rows, "0")
        found = cells.map(self.numbers(name, cells.unique())).astype(float)
        for row, text in cells[found.isna()].items():
            raise self._file.error(row, f"Row {row}, column {name!r}: {text!r} is not {what}.")
        return found

    def weights(self, counted: pd.Series) -> pd.Series:
        """A row that is not flagged, such as a total or a blank, counts for nothing."""
        if name := self.column("weights"):
            return self.numeric(name, counted, "a weight")
        for name in filter(_NAME_OF_COUNTS.fullmatch, self.others):
            if self.texts[name].str.fullmatch(r"[\d\s.,]*").all():
                warn(f"Pass --weights {shlex.quote(name)} if that column counts the rows.")
        return counted.astype(float)

    def _find_total(self) -> Iterable[int]:
        """The last filled row, if it starts with a word such as Total that is not a state."""
        for row in reversed(self.texts.index):
            for name, text in self.texts.loc[row].items():
                if not text.strip():
                    continue
                states = map(str, self._states[name].states if name in self._states else ())
                is_a_state = LooseNames([*states, *self.texts[name].drop(row).unique()]).find(text)
                if is_a_state or not _TOTAL.fullmatch(text.strip()):
                    return []
                warn(f"Row {row} starts with {text!r}, so it is taken for a total and not a case.")
                return [row]
        return []


def _missing(value: str) -> str:
    return f"--missing {shlex.quote(value)}"


def _number(text: str, decimal: str) -> float | None:
    if not _NUMBERS[decimal].fullmatch(text.strip()):
        return None
    return float(re.sub(rf"[^\deE+\-{decimal}]", "", text).replace(",", "."))
