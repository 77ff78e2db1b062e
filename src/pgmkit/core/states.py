"""The one rule by which users' values and labels are matched to a node's states.

A value is the state that it equals. Failing that, it is the state that is spelt like it, if there
is exactly one: 1, 1.0 and "1"; True and "TRUE"; an interval and its text. Labels are names, and
never positions.

An observation has one more way to match. A number is a measurement, and belongs to the state that
is an interval and holds it, if there is exactly one.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from pgmkit.core.cached import cached
from pgmkit.core.labels import Label, in_canonical_order, listing, position, unknown_state
from pgmkit.errors import InvalidModelError, UnknownStateError, warn

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[+-]?inf"
_INTERVAL = re.compile(rf"([(\[])\s*({_NUMBER})\s*,\s*({_NUMBER})\s*([)\]])", re.ASCII | re.I)
_IS_NUMBER = re.compile(_NUMBER, re.ASCII)
# The plausible state names among the default na_values of pandas.read_csv.
MISSING_TO_PANDAS = {"None", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A"}


class _MislabelledError(InvalidModelError, UnknownStateError):
    """A table has a label that is not a state, which is a fault of both kinds."""


class StateIndex:
    """Finds the position of a value among one node's states."""

    takes_measurements = True  # for the instances that were pickled without it

    def __init__(
        self, node: Label, states: Sequence[Label], *, takes_measurements: bool = True
    ) -> None:
        self.node, self.states, self.takes_measurements = node, states, takes_measurements

    @cached
    def exact(self) -> dict[Label, int]:
        return {state: code for code, state in enumerate(self.states)}

    @cached
    def _by_spelling(self) -> dict[Any, list[int]]:
        found: dict[Any, list[int]] = {}
        for code, state in enumerate(self.states):
            found.setdefault(spelling(state), []).append(code)
        return found

    @cached
    def intervals(self) -> dict[int, tuple[Any, ...]]:
        """By position, the states that are intervals: each one's two ends, and its brackets."""
        keys = map(spelling, self.states if self.takes_measurements else ())
        return {code: key[1:] for code, key in enumerate(keys) if key[0] == "interval"}

    def find(self, value: Any) -> int | None:
        """The position of the state that a label names, or None."""
        code = position(self.exact, value)
        if code is not None or is_missing(value) or not isinstance(value, Hashable):
            return code
        alike = [
            code
            for code in self._by_spelling.get(spelling(value), ())
            if not _are_different_names(value, self.states[code])
        ]
        return alike[0] if len(alike) == 1 else None

    def locate(self, values: Sequence[Any]) -> list[int | None]:
        """As ``find``, for observations: a number may also fall in an interval."""
        found = [position(self.exact, value) for value in values]
        if None not in found:
            return found
        if not self.intervals:
            return list(map(self.find, values))
        # A column of measurements may have a million values, so they are compared all at once.
        numbers = np.array(list(map(_as_measurement, values)))
        holders, codes = np.zeros((2, len(numbers)), int)
        for code, (low, high, brackets) in self.intervals.items():
            is_inside = numbers >= low if brackets[0] == "[" else numbers > low
            is_inside &= numbers <= high if brackets[1] == "]" else numbers < high
            holders += is_inside
            codes[is_inside] = code
        is_a_state = np.isin(numbers, list(map(_as_measurement, self.states)))
        found = codes.tolist()
        for at in np.flatnonzero((holders != 1) | is_a_state).tolist():
            found[at] = self.find(values[at])
        return found

    def require(self, value: Any, where: str = "") -> int:
        (code,) = self.locate([value])
        if code is None:
            raise self.unknown(value, where)
        return code

    def unknown(self, value: Any, where: str = "") -> UnknownStateError:
        if self.intervals and not math.isnan(_as_measurement(value)):
            return UnknownStateError(
                f"{where}{value!r} is not a state of {self.node!r}, nor in exactly one of its "
                f"intervals, {listing([str(self.states[code]) for code in self.intervals])}. "
                "To take any number, fit with bins that adjoin and end at -inf and inf."
            )
        return unknown_state(value, self.node, self.states, where)

    def order_of(self, labels: Sequence[Label]) -> list[int] | None:
        """For each state, which of the labels names it; None unless they pair off."""
        at = {self.find(label): i for i, label in enumerate(labels)}
        if None in at or not len(at) == len(labels) == len(self.states):
            return None
        return [at[code] for code in range(len(self.states))]

    def align(self, table: np.ndarray, axis: int, labels: Sequence[Label]) -> np.ndarray:
        """A user's labelled axis, in the order of the states."""
        order = self.order_of(labels)
        if order is not None:
            return table.take(order, axis)
        codes = list(map(self.find, labels))
        counts_up = all(type(label) is int and label == i for i, label in enumerate(labels))
        if counts_up and codes == [None] * len(self.states):
            warn(
                f"A table labels the states of {self.node!r} as {listing(labels)}, which were "
                f"taken as the positions of {listing(self.states)}. Use the states' names, or a "
                "plain array."
            )
            return table
        if None in codes:
            fault = f"{labels[codes.index(None)]!r} is not a state"
        elif len(set(codes)) < len(codes):
            [(repeated, _)] = Counter(codes).most_common(1)
            fault = f"{labels[codes.index(repeated)]!r} is there more than once"
        else:
            fault = (
                f"{self.states[min(set(range(len(self.states))).difference(codes))]!r} is missing"
            )
        raise (_MislabelledError if None in codes else InvalidModelError)(
            f"A table labels the states of {self.node!r} as {listing(labels)}, but they are "
            f"{listing(self.states)}: {fault}. Relabel it, or pass a plain array to go by position."
        )


def spelling(value: Any) -> tuple[Any, ...]:
    """What a value has in common with the others that are written like it."""
    if isinstance(value, bool | np.bool_):
        return "truth", bool(value)
    if isinstance(value, Integral):
        return "number", int(value)
    if isinstance(value, Real | Decimal):
        return "number", _as_written(float(value))
    text = str(value)
    if text.lower() in ("true", "false"):
        return "truth", text.lower() == "true"
    if _IS_NUMBER.fullmatch(text):
        is_whole = text.lstrip("+-").isdigit() and len(text) < 100
        return "number", int(text) if is_whole else _as_written(float(text))
    if ends := _INTERVAL.fullmatch(text):
        return "interval", float(ends[2]), float(ends[3]), ends[1] + ends[4]
    return "text", text


def _as_measurement(value: Any) -> float:
    """The number that a value is, or spells; or NaN, which no interval holds."""
    if isinstance(value, float):
        return value
    kind, number, *_ = spelling(value)
    return float(str(number)) if kind == "number" else math.nan  # a huge integer becomes inf


def _as_written(number: float) -> float:
    """0.1 for the 0.10000000149 that a float32 column holds."""
    if abs(number) < 2**24 and not number.is_integer() and float(np.float32(number)) == number:
        return float(str(np.float32(number)))
    return number


def _are_different_names(a: Any, b: Any) -> bool:
    """Two texts may be one number or interval as programs print it, but "01" is not "1"."""
    if not (isinstance(a, str) and isinstance(b, str)):
        return False
    kind, value, *_ = spelling(a)
    if kind != "number":
        return kind != "interval"
    forms = {repr(float(value)), str(int(value)) if float(value).is_integer() else ""}
    return not {a, b} <= forms


def state_names(states: Sequence[Label]) -> list[str]:
    """The states as a reader should see them: 1 for 1.0, and 26.277 for 26.276999999999997.

    Both come from floating point and not from the user. Other text is left as it is, and so are
    states that would no longer differ.
    """
    names = list(map(_without_float_noise, states))
    return names if len(set(names)) == len(names) else list(map(str, states))


def _without_float_noise(state: Label) -> str:
    text = str(state)
    if not (isinstance(state, float | np.floating) or _INTERVAL.fullmatch(text)):
        return text
    return re.sub(r"\d+\.(0|\d{9,})\b", lambda number: f"{float(number[0]):.14g}", text)


def is_missing(value: Any) -> bool:
    """None, any library's NaN, or blank text."""
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def in_natural_order(states: Collection[Label]) -> tuple[Label, ...]:
    """Numbers and intervals by size, even as text; dates by time; anything else canonically."""
    ordered: list[Any] = in_canonical_order(states)
    keys = list(map(spelling, ordered))
    if {key[0] for key in keys} in ({"number"}, {"interval"}):
        return tuple(ordered[i] for i in sorted(range(len(keys)), key=keys.__getitem__))
    if len(set(map(type, ordered))) == 1 and not isinstance(ordered[0], frozenset | tuple):
        try:
            return tuple(sorted(ordered))
        except TypeError:
            pass
    return tuple(ordered)


def text_twins(states: Iterable[Label]) -> tuple[str, Label] | None:
    """A text and another kind of value that is spelt like it, if the states hold such a pair."""
    states = list(states)
    values = {state: state for state in states if not isinstance(state, str)}
    spelt = {spelling(state): state for state in values}
    for text in states if values else ():
        if isinstance(text, str):
            key = spelling(text)
            twin = spelt.get(key, values.get(key[1]) if key[0] in ("number", "truth") else None)
            if twin is not None:
                return text, twin
    return None
