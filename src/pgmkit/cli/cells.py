"""What the cells of a CSV file mean: a node's states, nothing at all, or numbers.

A spreadsheet changes the case of a word and the format of a number, so a cell is matched to a state
more loosely here than in a frame. It is still never guessed at: a cell with two readings, or none,
is an error that names the option which decides. Only a blank, or --missing, makes it empty.
"""

import re
import shlex
import unicodedata
from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from pgmkit.cli.arguments import UsageError
from pgmkit.cli.csv_files import CsvFile
from pgmkit.core.cached import cached
from pgmkit.core.labels import listing, suggestion
from pgmkit.core.states import StateIndex, spelling
from pgmkit.core.suspect_states import alike_texts, missing_marks
from pgmkit.errors import FormatError, warn
from pgmkit.formats.delimited import LooseNames

# By the decimal mark. Thousands may be set apart by the other mark, a space or an apostrophe.
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=\{mark}?\d)([1-9]\d?\d?([{other}\s'’]\d\d\d)+|\d*)(\{mark}\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_NAME_OF_COUNTS = re.compile(r"n|counts?|freq|frequency|_weight", re.I)
# These also name measurements, as do "weight" and "platelet count".
_MAY_NAME_COUNTS = re.compile(r"cases|number|total|.*(counts?|freq|frequency|weights?|wg?t)", re.I)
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
        self._columns = LooseNames(self.texts.columns)
        self._total = self._find_total()
        for mark in arguments.missing:
            holders = [name for name in self.nodes if mark in set(self.texts[name])]
            strangers = [name for name in holders if states[name].locate([mark]) == [None]]
            if blanked := [name for name in holders if name not in strangers]:
                options = " ".join(_missing(f"{name}={mark}") for name in strangers or blanked)
                warn(
                    f"{mark!r} is a state of {listing(blanked)}, but it is read as empty there "
                    f"too. Pass {options} instead, to mark only the columns that are meant."
                )

    @cached
    def filled_rows(self) -> int:
        return int((self.texts != "").any(axis=1).sum())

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

    def filled(self, name: str, *, is_node: bool = True) -> pd.Series:
        """A column's cells, less the blank ones, those that --missing names, and a total.

        A mark that is given for no column in particular applies to the nodes only.
        """
        cells, marks = self.texts[name].drop(self._total), {spelling("")}
        for mark in self._arguments.missing:
            if is_node:
                marks.add(spelling(mark))
            for at in (at for at, letter in enumerate(mark) if letter == "="):
                if self._columns.find(mark[:at]) == name:
                    marks.add(spelling(mark[at + 1 :]))
        empty = [text for text in cells.unique() if spelling(text.strip()) in marks]
        return cells[~cells.isin(empty)]

    def labels(self, name: str) -> pd.Series:
        """A column that tells sequences apart. As among states, 01 is another label than 1."""
        cells = self.filled(name, is_node=False).map(tidied)
        spellings: dict[str, str] = {}
        for row, text in cells.drop_duplicates().items():
            number = re.fullmatch(r"(-?\d+)([.,]0+)?", text)
            key = unicodedata.normalize("NFKC", number[1]) if number else text
            earlier = spellings.setdefault(key, text)
            if earlier != text:
                raise self._file.error(
                    row,
                    f"The column {name!r} holds both {earlier!r} and {text!r}, which are the same "
                    "number. Write them alike if they are one sequence, or else rename one.",
                )
        if alike := alike_texts(list(spellings.values())):
            warn(f"{listing(alike)} are different sequences. Spell them alike if they are one.")
        for mark in missing_marks([text for text in spellings.values() if not is_number(text)]):
            warn(f"The rows whose {name!r} is {mark!r} are one sequence. Drop any that are not.")
        return cells

    def states(self, name: str) -> pd.Series:
        """A node's column, as its states and NaN."""
        states, cells = self._states[name], self.filled(name)
        codes = self.codes(name, cells.unique(), states)
        for text, code in codes.items():
            if code is None:
                row = cells.eq(text).idxmax()
                fault = states.unknown(text, f"Row {row}, column {name!r}: ")
                raise self._file.error(row, f"{fault} {self.advice_on_missing(name, text)}")
        return cells.map(codes).map(pd.Series(states.states, dtype=object))

    def codes(self, name: str, texts: Iterable[str], states: StateIndex) -> dict[str, int | None]:
        """The position among the states of each of a column's texts, or None."""
        names = LooseNames(list(map(str, states.states)))
        codes = {text: states.find(names.find(text) or text.strip()) for text in texts}
        rest = [text for text, code in codes.items() if code is None]
        return codes | self.numbers(name, rest, states.locate)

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
            if not lead and len({*pair} - {None}) > 1 and (self._file.sep != "," or "," in text):
                raise FormatError(
                    f"In column {name!r}, the mark in {text!r} may set apart decimals or "
                    "thousands. Pass --decimal . or --decimal , to say which mark is for decimals."
                )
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
        return counted.astype(float)

    def check_for_counts(self, frame: pd.DataFrame, *, is_decided: bool = False) -> None:
        """A table of frequencies must not pass for a few cases. ``frame`` has the nodes.

        A name such as "weight" may be a measurement's, and is taken for one where cases repeat, as
        they do not in such a table. Then this only warns, as it does if the matter ``is_decided``.
        """
        if self._arguments.weights is not None or self._arguments.no_weights:
            return
        frame = frame.dropna(how="all")
        for name in self.others:
            is_sure = _NAME_OF_COUNTS.fullmatch(name)
            if not (is_sure or _MAY_NAME_COUNTS.fullmatch(name)) or (is_decided and name in frame):
                continue
            texts = set(self.texts[name][frame.index].str.strip()) - {"", "1"}
            if not texts or 2 * sum(map(is_number, texts)) <= len(texts):
                continue
            doubt = (
                f"The column {name!r} may count the rows. Pass --weights {shlex.quote(name)} if it "
                "does, or --no-weights if each row is one case."
            )
            cases = frame.drop(columns=name, errors="ignore")
            if not is_decided and (is_sure or not cases.duplicated().any()):
                nodes = " Or list the nodes after --columns." if not self._states else ""
                raise UsageError(doubt + nodes)
            warn(doubt)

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


def tidied(text: str) -> str:
    """With no spaces around it, and one spelling for each accent."""
    return unicodedata.normalize("NFC", text.strip())


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text.strip()) for pattern in _NUMBERS.values())


def _number(text: str, decimal: str) -> float | None:
    if not _NUMBERS[decimal].fullmatch(text.strip()):
        return None
    plain = re.sub(rf"[^\deE+\-{decimal}]", "", text).replace(",", ".")
    # Floats cannot tell long codes apart.
    return int(plain) if re.fullmatch(r"\d{16,99}", plain) else float(plain)
