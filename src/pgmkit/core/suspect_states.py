"""Warnings for values that became states only because nobody declared any.

Each distinct value of such a column is a state, so a slip in the data gives a model that fits
without complaint and means something else. These are the slips that survey files commonly have.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

from pgmkit.core.labels import Label, listing
from pgmkit.core.states import spelling
from pgmkit.errors import warn

# What people, statistical packages and spreadsheets write in place of a value.
_PLACEHOLDER = re.compile(
    r"\?+|-+|\.+|na|n/a|n\.a\.|nan|null|<na>|missing|#n/a|#name\?|#(null|div/0|value|ref|num)!"
)
# Codebooks mark a missing answer with a small negative number, or with one such as 99, 998 or 9999.
_MISSING_CODE = re.compile(r"(-[1-9]|9|-?(9+[6-9]|8{2,}|7{2,}|6{2,}))(\.0)?")
# More than this many are taken for measurements, or for the names of the rows.
_MOST_FRACTIONS, _MOST_NUMBERS, _MOST_SINGLETONS = 20, 40, 100


def warn_of_suspect_states(node: Label, states: Sequence[Label], rows: int) -> None:
    """``states`` are the values that ``node`` has in that many rows."""

    def suspect(fault: str) -> None:
        warn(f"{node!r} has {fault} If that is meant, declare the states with states=.")

    if alike := alike_texts(states):
        suspect(
            f"the states {listing(alike)}, which differ only in case or spaces, or in how a "
            "letter or a number is written."
        )
    marks = missing_marks(states)
    if marks := _codes_beside_a_scale([state for state in states if state not in marks]) + marks:
        suspect(
            f"the state {marks[0]!r}, which usually marks an empty cell. Read the file with "
            f"na_values={ {node: marks}!r} to make it one."
        )
    numbers = _numbers_among(states)
    # A node such as "smoker" may well have itself as one of two states, beside "non-smoker".
    if node in states and node not in numbers and (len(states) > 2 or numbers):
        suspect("its own name as a state, as when the header is there twice.")
    fractions = sum(math.isfinite(number) and number % 1 != 0 for number in numbers.values())
    is_measured = fractions > _MOST_FRACTIONS or len(numbers) > _MOST_NUMBERS
    if is_measured or len(states) > max(_MOST_SINGLETONS, 0.9 * rows):
        suspect(
            f"{len(states):,} different values, and each becomes a state. Put measurements in "
            "bins first, with pd.cut or pd.qcut."
        )


def alike_texts(states: Sequence[Label]) -> list[str]:
    """Those that are equal but for case, spaces, a full stop, or the form of a letter or number."""
    keys = {
        text: spelling(unicodedata.normalize("NFKC", text).strip().removesuffix(".").casefold())
        for text in states
        if isinstance(text, str)
    }
    counts = Counter(keys.values())
    return [text for text in keys if counts[keys[text]] > 1]


def _numbers_among(states: Sequence[Label]) -> dict[Label, float]:
    return {state: key[1] for state in states if (key := spelling(state))[0] == "number"}


def missing_marks(states: Sequence[Label]) -> list[Label]:
    """Placeholders, and the usual codes for no answer if they lie far from the other numbers."""
    marks = [state for state in states if _PLACEHOLDER.fullmatch(str(state).strip().casefold())]
    numbers = _numbers_among(states)
    codes = [state for state in numbers if _MISSING_CODE.fullmatch(str(numbers[state]))]
    rest = [number for state, number in numbers.items() if state not in codes]
    if len(rest) < 2:
        return marks
    low, high = min(rest), max(rest)
    # Nearest first, so that the -3, -2 and -1 of a scale join the rest one after another.
    for state in sorted(codes, key=lambda state: abs(numbers[state] - low)):
        number, reach = numbers[state], max(high - low, 3)
        if low - reach <= number <= high + reach:
            low, high = min(low, number), max(high, number)
        else:
            marks.append(state)
    return marks


def _codes_beside_a_scale(states: Sequence[Label]) -> list[Label]:
    """-1 below a scale that starts at 0 or 1, or 7 to 9 above a gap that ends one."""
    numbers = _numbers_among(states)
    scale = sorted(number for number in numbers.values() if 0 <= number < 7)
    if len(scale) < 2 or scale[0] > 1 or scale != [scale[0] + step for step in range(len(scale))]:
        return []
    others = {state: number for state, number in numbers.items() if number not in scale}
    is_apart = scale[-1] + 1 not in others.values() and 9 in others.values()
    codes = {-1, 7, 8, 9} if is_apart else {-1}
    return list(others) if codes.issuperset(others.values()) else []


def warn_of_second_header(
    first_row: Mapping[Label, str | None], states: Mapping[Label, Sequence[Label]]
) -> None:
    """Survey programs put each question's wording, or its unit, in a row under the header.

    ``first_row`` has each undeclared node's first cell, or None unless that is a text which occurs
    only once. One such cell may be a rare answer, so it takes two, or one above only numbers.
    """
    texts = [text for text in first_row.values() if text and spelling(text)[0] == "text"]
    if not texts or len(texts) < len(first_row):
        return
    kinds = [spelling(state)[0] for node in first_row for state in states[node]]
    if len(texts) > 1 or kinds.count("number") == len(kinds) - 1:
        warn(
            f"The first row holds {listing(texts, 3)}, and no other row does, as when the header "
            "has a second line. Read the file with skiprows=[1] to leave it out. If it is a case, "
            "declare the states with states=."
        )
