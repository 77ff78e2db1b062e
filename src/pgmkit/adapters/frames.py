"""The one reader of users' frames: cells become the numbers of their nodes' states.

A column is read in two steps. First its library lists its distinct values, and says which of them
each cell holds. Then each distinct value is looked up among the node's states, so the slow work is
done once a value and not once a cell. ``Column.encode`` is the only place where that happens.

A cell becomes empty only if it is null or blank. A look-up that fails is always an error, because
an empty cell is summed out, and the answer would then be wrong with nothing to show for it.
"""

import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.core.arrays import EMPTY, Bools, Codes, Floats
from pgmkit.core.labels import Label, position, suggestion
from pgmkit.core.states import MISSING_TO_PANDAS, StateIndex, is_missing
from pgmkit.errors import InvalidDataError, UnknownStateError, UnknownVariableError, warn

_UNKNOWN = -2
_FEW_NUMBERS = 100  # integers that span fewer are their own codes, with no need to hash them
_READ_AS_TEXT = "To keep a file's names as written, read it with dtype=str, keep_default_na=False."


class Column(NamedTuple):
    """A column as its distinct values, and which of them each cell holds."""

    name: Label
    codes: Codes  # into values; EMPTY for a null
    values: list[Label]  # distinct, and perhaps not all used
    is_declared: bool  # whether its type lists its states, as a categorical's does
    index: pd.Index

    def take(self, rows: np.ndarray | slice) -> "Column":
        return self._replace(codes=self.codes[rows], index=self.index[rows])

    def encode(self, states: StateIndex, readable: Bools | None = None) -> Codes:
        """Each cell's state number, or EMPTY if it is null, or blank text that names no state.

        Any other cell is an error. A caller that would rather give no answer for its row passes
        ``readable``, a flag for each row, and that row's flag is cleared.
        """
        found = [
            (EMPTY if is_missing(value) else _UNKNOWN) if code is None else code
            for value, code in zip(self.values, states.locate(self.values), strict=True)
        ]
        if found == list(range(len(found))):
            return self.codes
        # The extra last entry is where the code of a null, -1, lands.
        narrow = np.min_scalar_type(-len(states.states) - 1)
        encoded = np.array([*found, EMPTY], narrow).take(self.codes)
        if _UNKNOWN in found and (is_unknown := encoded == _UNKNOWN).any():
            if readable is None:
                raise self._unknown(states, int(is_unknown.argmax()))
            readable[is_unknown], encoded[is_unknown] = False, EMPTY
        return encoded

    def _unknown(self, states: StateIndex, row: int) -> UnknownStateError:
        value = self.values[self.codes[row]]
        error = states.unknown(value, f"Row {row_name(self.index, row)}, column {self.name!r}: ")
        are_texts = all(isinstance(state, str) for state in states.states)
        if are_texts and not isinstance(value, str) and not states.intervals:
            return UnknownStateError(f"{error} {_READ_AS_TEXT}")
        return error

    def without_blanks(self) -> "Column":
        """With blank text and NaN as nulls."""
        blanks = [at for at, v in enumerate(self.values) if type(v) is not int and is_missing(v)]
        if not blanks:
            return self
        return self._replace(codes=np.where(np.isin(self.codes, blanks), EMPTY, self.codes))

    def numbers(self) -> Floats:
        """Each cell as a finite number, or NaN if it is empty. Text that spells one counts."""
        values = pd.to_numeric(pd.Series([*self.values, None], dtype=object), errors="coerce")
        numbers = values.to_numpy(float).take(self.codes)
        for row in np.flatnonzero(~np.isfinite(numbers) & (self.codes >= 0)).tolist():
            if not is_missing(value := self.values[self.codes[row]]):
                raise InvalidDataError(
                    f"Row {row_name(self.index, row)}, column {self.name!r}: {value!r} is not a "
                    "finite number. Correct it, or empty the cell."
                )
        return numbers

    def warn_of_states_read_as_empty(self, states: StateIndex) -> None:
        """pandas may have emptied cells such as "None" before they came here."""
        lost = sorted(MISSING_TO_PANDAS.intersection(states.exact).difference(self.values))
        if lost and (self.codes < 0).any():
            warn(
                f"Column {self.name!r} has empty cells, and never holds its state {lost[0]!r}, "
                f"which pandas reads from a file as empty. {_READ_AS_TEXT}"
            )

    def lone_first_text(self) -> str | None:
        """The first cell, if it is text that no other cell holds, while several others repeat."""
        if not 2 < len(self.values) <= len(self.codes) / 2 or self.codes[0] == EMPTY:
            return None
        first = self.values[self.codes[0]]
        return first if isinstance(first, str) and self.codes[0] not in self.codes[1:] else None

    def held(self, rows: np.ndarray | slice = slice(None)) -> list[Label]:
        """The values that these rows hold, less the blank ones."""
        is_held = np.zeros(len(self.values) + 1, bool)
        is_held[self.codes[rows].astype(np.intp)] = True  # twice as quick as by narrow codes
        return [
            v for v, held in zip(self.values, is_held, strict=False) if held and not is_missing(v)
        ]


def is_dask(frame: Any) -> bool:
    return is_a(frame, "DataFrame") and type(frame).__module__.startswith("dask")


def unwrapped(source: Any) -> Any:
    """The frame inside a narwhals wrapper; anything else as it is."""
    return source.to_native() if type(source).__module__.startswith("narwhals") else source


class Frame:
    """A user's frame, whose columns are read only when they are asked for."""

    def __init__(self, source: Any) -> None:
        source = unwrapped(source)
        if not isinstance(source, pd.DataFrame):
            source = _eager(source)
        self._source = source
        if isinstance(source, pd.DataFrame):
            if source.columns.has_duplicates:
                repeated = source.columns[source.columns.duplicated()][0]
                raise InvalidDataError(f"The column {repeated!r} appears more than once.")
            # Indexing the frame would take a tuple for several levels.
            self._columns, self.index = dict(source.items()), source.index
        else:
            self._columns = {name: source[name] for name in source.columns}
            self.index = pd.RangeIndex(len(source))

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

    def to_pandas(self) -> pd.DataFrame:
        """A copy of the whole frame."""
        if isinstance(self._source, pd.DataFrame):
            return self._source.copy()
        # As floats, long whole numbers beside an empty cell would lose digits.
        return self._source.to_arrow().to_pandas(integer_object_nulls=True)

    def column(self, name: Label) -> Column:
        series = self._columns[name]
        read = _pandas_column if isinstance(series, pd.Series) else _narwhals_column
        codes, values, is_declared = read(series, name)
        narrow = np.min_scalar_type(-len(values) - 1)
        return Column(name, codes.astype(narrow, copy=False), values, is_declared, self.index)

    def finite_numbers(self, name: Any) -> np.ndarray | None:
        """A column of a numeric type, if no cell is empty. Far quicker than ``column``."""
        if not self.has(name):
            return None
        series = self._columns[name]
        if isinstance(series, pd.Series) and series.dtype.kind in "iuf":
            cells = series.to_numpy()
        elif not isinstance(series, pd.Series) and series.dtype.is_numeric():
            import narwhals

            cells = series.cast(narwhals.Float64).to_numpy()  # NumPy has no Int128
        else:
            return None
        return cells if cells.dtype.kind in "iuf" and np.isfinite(cells).all() else None

    def weights(self, weights: Any) -> Floats:
        """How many times each row counts, from None, a column's name or an array."""
        if weights is None:
            if self.has("_weight"):
                raise InvalidDataError(
                    "The data have pgmpy's column '_weight'. Pass weights='_weight' to count rows "
                    "by it, or drop it to count each once."
                )
            return np.ones(len(self))
        if is_a(weights, "Survey"):
            raise InvalidDataError(
                "A Survey is for fit_network and learn_structure. Elsewhere weights count rows: a "
                "posterior would take them for so many independent cases, and be too narrow. Use "
                "the fit's errors."
            )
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


def _eager(source: Any) -> Any:
    """Arrow's tables as pandas frames, which share their memory; others as narwhals frames."""
    if is_a(source, "RecordBatch") or (is_a(source, "Table") and hasattr(source, "to_batches")):
        return source.to_pandas(types_mapper=pd.ArrowDtype)
    if is_dask(source) or is_a(source, "LazyFrame"):
        method = "compute" if is_dask(source) else "collect"
        raise InvalidDataError(
            f"This {type(source).__name__} is lazy. Pass the result of its {method}()."
        )
    import narwhals

    frame = narwhals.from_native(source, pass_through=True)
    if isinstance(frame, narwhals.DataFrame):
        return frame
    if not isinstance(frame, narwhals.LazyFrame):
        raise InvalidDataError(
            f"Expected a DataFrame of pandas, polars or Arrow, not this {type(source).__name__}."
        )
    return _eager(frame.collect().to_native())  # a database's query, such as DuckDB's


def _pandas_column(series: pd.Series, name: Label) -> tuple[Codes, list[Label], bool]:
    """The codes, the values, and whether they are declared: see ``Column``."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return series.array.codes, dtype.categories.tolist(), True
    if isinstance(dtype, np.dtype) and dtype.kind in "iu" and len(cells := series.to_numpy()):
        lowest, highest = int(cells.min()), int(cells.max())
        if highest - lowest < _FEW_NUMBERS:
            codes = np.subtract(cells, lowest, out=np.empty(len(cells), np.int8), casting="unsafe")
            return codes, list(range(lowest, highest + 1)), False
    arrow_type: Any = getattr(dtype, "pyarrow_dtype", None)
    value_type = getattr(arrow_type, "value_type", arrow_type)
    if getattr(value_type, "extension_name", "").startswith("pandas."):
        # Intervals and periods, which only pandas can restore.
        chunks = series.array.__arrow_array__().chunks
        plain = [
            chunk if value_type is arrow_type else chunk.dictionary_decode() for chunk in chunks
        ]
        series = pd.concat([chunk.to_pandas() for chunk in plain] or [pd.Series([])])
    elif hasattr(arrow_type, "index_type"):
        import pyarrow

        # An Arrow dictionary is only a way to store values, unless it says that it is ordered.
        stored = series.array.__arrow_array__()
        if arrow_type.ordered and not any(chunk.dictionary.null_count for chunk in stored.chunks):
            return _pandas_column(stored.to_pandas(), name)
        if str(value_type) == "string_view":  # which Arrow cannot take out of a dictionary
            value_type = pyarrow.large_string()
            stored = stored.cast(pyarrow.dictionary(arrow_type.index_type, value_type))
        series = pd.Series(pd.arrays.ArrowExtensionArray(stored.cast(value_type)))
    try:
        codes, values = pd.factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise InvalidDataError(f"Column {name!r} cannot hold states: {error}.") from None
    if str(value_type) == "time64[ns]" and len(set(values)) < len(values):
        raise _too_fine(name)
    return codes, values.tolist(), False


def _narwhals_column(series: Any, name: Label) -> tuple[Codes, list[Label], bool]:
    """As ``_pandas_column``, with no need of Arrow, which polars does not require."""
    import narwhals

    dtype = series.dtype
    if dtype.is_nested():
        raise InvalidDataError(f"Column {name!r} cannot hold states: it is {dtype}.")
    if isinstance(dtype, narwhals.Object):
        return _pandas_column(pd.Series(series.to_list(), dtype=object), name)
    zone = getattr(dtype, "time_zone", None)
    if zone or getattr(dtype, "time_unit", None) == "ns":
        # Python would round nanoseconds, and confuse the two hours of a change of clocks.
        times = pd.Series(series.to_numpy())
        if zone:
            times = times.dt.tz_localize("UTC").dt.tz_convert(zone)
        return _pandas_column(times, name)
    is_declared = isinstance(dtype, narwhals.Enum)
    if is_declared:
        values = list(dtype.categories)
    else:
        values = series.drop_nulls().unique(maintain_order=True).to_list()
    if isinstance(dtype, narwhals.Enum | narwhals.Categorical):
        series = series.cast(narwhals.String)
    codes = np.full(len(series), EMPTY)
    if numbers := {value: number for number, value in enumerate(values)}:
        codes = series.replace_strict(numbers, default=EMPTY, return_dtype=narwhals.Int32)
        codes = codes.to_numpy()
    # The values went to Python and back, and a cell that no longer equals its own is not empty.
    if np.count_nonzero(codes == EMPTY) != series.null_count():
        raise _too_fine(name)
    return codes, values, is_declared


def _too_fine(name: Label) -> InvalidDataError:
    return InvalidDataError(
        f"Column {name!r} has values that Python cannot hold exactly, such as times of day in "
        "nanoseconds. Cast it to integers."
    )


def encode_column(series: pd.Series, states: tuple[Label, ...]) -> Codes:
    """The state number of each draw. A draw is never a measurement, so it finds no interval."""
    column = Frame(series.to_frame(series.name)).column(series.name)
    index = StateIndex(series.name, states, takes_measurements=False)
    column.warn_of_states_read_as_empty(index)
    return column.encode(index)


def row_name(index: pd.Index, row: int) -> str:
    """A row's index label, as plain Python shows it."""
    return repr(index[row : row + 1].tolist()[0])
