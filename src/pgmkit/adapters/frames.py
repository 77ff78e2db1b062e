"""The way in for data: frames of pandas, or of whatever narwhals reads, become state numbers."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.core.arrays import EMPTY, Codes, Floats
from pgmkit.core.labels import Label, position, suggestion
from pgmkit.core.states import MISSING_TO_PANDAS, StateIndex, is_missing
from pgmkit.errors import InvalidDataError, UnknownStateError, UnknownVariableError, warn

_UNKNOWN = -2
_READ_AS_TEXT = "To keep a file's names as written, read it with dtype=str, keep_default_na=False."


class Column(NamedTuple):
    name: Label
    codes: Codes  # into values; -1 for a null
    values: list[Label]  # distinct, and perhaps not all used
    is_declared: bool  # whether its type lists its states, as a categorical's does
    index: pd.Index

    def encode(self, states: StateIndex) -> Codes:
        """Each cell's state number, or EMPTY. Blank text is empty unless it names a state."""
        found = [states.exact.get(value) for value in self.values]
        if None in found:
            found = [_code_of(value, states) for value in self.values]
        count = len(states.states)
        if found == list(range(len(found))):
            encoded = self.codes
        else:
            # The extra last entry is where the code -1 lands.
            encoded = np.array([*found, EMPTY], np.min_scalar_type(-count - 1)).take(self.codes)
        if _UNKNOWN in found and (encoded == _UNKNOWN).any():
            row = int(encoded.argmin())
            value = self.values[self.codes[row]]
            error = states.unknown(
                value, f"Row {row_name(self.index, row)}, column {self.name!r}: "
            )
            if not isinstance(value, str) and all(isinstance(s, str) for s in states.states):
                error = UnknownStateError(f"{error} {_READ_AS_TEXT}")
            raise error
        lost = sorted(MISSING_TO_PANDAS.intersection(states.exact).difference(self.values))
        if lost and (self.codes < 0).any():
            warn(
                f"Column {self.name!r} has empty cells, and never holds its state {lost[0]!r}, "
                f"which pandas reads from a file as empty. {_READ_AS_TEXT}"
            )
        return encoded

    def known(self, states: StateIndex) -> np.ndarray:
        """Which cells are empty or hold a state."""
        is_known = [_code_of(value, states) != _UNKNOWN for value in self.values]
        return np.array([*is_known, True]).take(self.codes)

    def held(self, rows: np.ndarray | slice = slice(None)) -> list[Label]:
        """The values that these rows hold, less the blank ones."""
        is_held = np.zeros(len(self.values) + 1, bool)
        is_held[self.codes[rows]] = True
        return [
            v for v, held in zip(self.values, is_held, strict=False) if held and not is_missing(v)
        ]


def _code_of(value: Label, states: StateIndex) -> int:
    code = states.find(value)
    if code is None:
        return EMPTY if is_missing(value) else _UNKNOWN
    return code


class Frame:
    """A user's frame, whose columns are read only when they are asked for."""

    def __init__(self, source: Any) -> None:
        if is_a(source, "RecordBatch") or (is_a(source, "Table") and hasattr(source, "to_batches")):
            source = source.to_pandas(types_mapper=pd.ArrowDtype)
        if isinstance(source, pd.DataFrame):
            if source.columns.has_duplicates:
                repeated = source.columns[source.columns.duplicated()][0]
                raise InvalidDataError(f"The column {repeated!r} appears more than once.")
            # Indexing the frame would take a tuple for several levels.
            self._columns, self.index = dict(source.items()), source.index
            return
        import narwhals

        frame = narwhals.from_native(source, pass_through=True)
        if isinstance(frame, narwhals.LazyFrame):
            raise InvalidDataError(
                f"This {type(source).__name__} is lazy. Pass the result of its collect() or "
                "compute()."
            )
        if not isinstance(frame, narwhals.DataFrame):
            raise InvalidDataError(
                "Expected a DataFrame of pandas, polars or Arrow, not this "
                f"{type(source).__name__}."
            )
        self._columns = {name: frame[name] for name in frame.columns}
        self.index = pd.RangeIndex(len(frame))

    def __len__(self) -> int:
        return len(self.index)

    @property
    def names(self) -> list[Label]:
        return list(self._columns)

    def has(self, name: Any) -> bool:
        return position(self._columns, name) is not None

    def block(self, span: slice) -> "Frame":
        """A view of some rows, which keep their labels."""
        block = copy.copy(self)
        block.index = self.index[span]
        block._columns = {
            name: series.iloc[span] if isinstance(series, pd.Series) else series[span]
            for name, series in self._columns.items()
        }
        return block

    def drop(self, name: Label) -> None:
        """Forget a column. The user's own frame keeps it."""
        del self._columns[name]

    def column(self, name: Label) -> Column:
        series = self._columns[name]
        if isinstance(series, pd.Series):
            return _pandas_column(series, name, self.index)
        import narwhals

        if isinstance(series.dtype, narwhals.Object):
            return _pandas_column(pd.Series(series.to_list(), dtype=object), name, self.index)
        if isinstance(series.dtype, narwhals.Enum):
            values, is_declared = list(series.dtype.categories), True
        else:
            if series.dtype.is_nested():
                raise InvalidDataError(f"Column {name!r} cannot hold states: it is {series.dtype}.")
            values, is_declared = series.drop_nulls().unique(maintain_order=True).to_list(), False
        if isinstance(series.dtype, narwhals.Enum | narwhals.Categorical):
            series = series.cast(narwhals.String)
        codes = np.full(len(series), EMPTY)
        if values:
            numbers = list(range(len(values)))
            codes = series.replace_strict(
                values, numbers, default=EMPTY, return_dtype=narwhals.Int32
            ).to_numpy()
        return Column(name, _narrowed(codes, values), values, is_declared, self.index)

    def weights(self, weights: Any) -> Floats:
        """How many times each row counts, from None, a column's name or an array."""
        if weights is None:
            if self.has("_weight"):
                warn("The column '_weight' is ignored. Pass weights='_weight' to count rows by it.")
            return np.ones(len(self))
        if self.has(weights):
            given = self._columns[weights]
        elif isinstance(weights, str):
            hint = suggestion(weights, self.names)
            raise UnknownVariableError(
                f"The data have no column {weights!r} for the weights.{hint}"
            )
        else:
            given = weights
        if isinstance(given, pd.Series) and not given.index.equals(self.index):
            if not (given.index.is_unique and self.index.isin(given.index).all()):
                raise InvalidDataError(
                    "The weights' index is not the frame's. Pass an array to go by position."
                )
            given = given.reindex(self.index)
        try:
            if isinstance(given, pd.Series):
                given = given.to_numpy(np.float64, na_value=np.nan)
            numbers = np.array(given, np.float64)
        except (TypeError, ValueError) as error:
            raise InvalidDataError(f"The weights must be numbers: {error}.") from None
        if numbers.shape != (len(self),):
            raise InvalidDataError(
                f"weights must name a column, or hold a number for each of the {len(self):,} rows, "
                f"but its shape is {numbers.shape}."
            )
        is_usable = np.isfinite(numbers) & (numbers >= 0)
        if not is_usable.all():
            row = int(is_usable.argmin())
            raise InvalidDataError(
                f"Row {row_name(self.index, row)} has the weight {numbers[row]}, but weights count "
                "rows: they must be finite and not negative."
            )
        return numbers


def _pandas_column(series: pd.Series, name: Label, index: pd.Index) -> Column:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Column(name, series.array.codes, dtype.categories.tolist(), True, index)
    arrow_type: Any = getattr(dtype, "pyarrow_dtype", None)
    value_type = getattr(arrow_type, "value_type", arrow_type)
    if getattr(value_type, "extension_name", "").startswith("pandas."):
        # Intervals and periods, which only pandas can restore.
        chunks = series.array.__arrow_array__().chunks
        plain = [own if value_type is arrow_type else own.dictionary_decode() for own in chunks]
        series = pd.concat([own.to_pandas() for own in plain] or [pd.Series([])])
    elif hasattr(arrow_type, "index_type"):
        # An Arrow dictionary is only a way to store values, unless it says that it is ordered.
        stored = series.array.__arrow_array__()
        if arrow_type.ordered and not any(own.dictionary.null_count for own in stored.chunks):
            return _pandas_column(stored.to_pandas(), name, index)
        series = pd.Series(pd.arrays.ArrowExtensionArray(stored.cast(arrow_type.value_type)))
    try:
        codes, values = pd.factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise InvalidDataError(f"Column {name!r} cannot hold states: {error}.") from None
    return Column(name, _narrowed(codes, values), values.tolist(), False, index)


def _narrowed(codes: Codes, values: Sequence[Label]) -> Codes:
    return codes.astype(np.min_scalar_type(-len(values) - 1))


def encode_column(series: pd.Series, states: Sequence[Label]) -> Codes:
    return _pandas_column(series, series.name, series.index).encode(StateIndex(series.name, states))


def row_name(index: pd.Index, row: int) -> str:
    """A row's index label, as plain Python shows it."""
    return repr(index[row : row + 1].tolist()[0])
