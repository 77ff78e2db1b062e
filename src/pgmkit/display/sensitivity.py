"""Draw the tornado chart of a sensitivity table.

Each CPD entry has a bar from the answer with that entry's odds lowered to the answer with them
raised. The longest bars go on top.
"""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.core.arguments import whole_number
from pgmkit.core.arrays import Floats
from pgmkit.display.diagrams.captions import Caption
from pgmkit.display.style import BLUE, ORANGE, axes_or_new, plain_text
from pgmkit.errors import InvalidDataError, TooLargeError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BARS = 200
_LINE_LENGTH = 48


def plot_sensitivity(table: Any, *, top: int = 10, ax: Axes | None = None) -> Axes:
    """Draw a tornado chart: how far an answer moves when each CPD entry is lowered or raised.

    Parameters
    ----------
    table : pandas.DataFrame
        What ``CliqueTreeInference.sensitivity`` returns, or some of its rows in any order. The
        index names the bars, and the columns ``low`` and ``high`` give their ends.
    top : int, default 10
        How many entries to show. Those with the largest swing are taken, the largest on top.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure of the right size.

    Returns
    -------
    matplotlib.axes.Axes
        With the answer along x, and a row for each entry.

    Raises
    ------
    InvalidDataError
        If ``table`` has no rows or lacks those columns, or ``top`` is not a whole number from 1.
    TooLargeError
        Past 200 bars.

    Notes
    -----
    Bars start at the unchanged answer, ``table.attrs["answer"]``. Where pandas has dropped that,
    each bar runs from ``low`` to ``high`` and has its ends marked.

    Cost: a sort of the rows. Reference: Eschenbach, "Spiderplots versus tornado diagrams for
    sensitivity analysis" (1992).

    Examples
    --------
    >>> import pandas as pd
    >>> import pgmkit as pk
    >>> ends = {"low": [0.24, 0.224], "high": [0.256, 0.272]}
    >>> ax = pk.plot_sensitivity(pd.DataFrame(ends, index=["P(b=1 | a=0)", "P(a=1)"]))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['P(a=1)', 'P(b=1 | a=0)']
    """
    entries, low, high = _largest_swings(table, whole_number(top, "top", least=1))
    answer, question, change = map(table.attrs.get, ("answer", "question", "change"))
    names = [_wrap(entry) for entry in entries]
    width, height = np.max([Caption(name).extent() for name in names], axis=0)
    ax = axes_or_new(ax, (width / 72 + 4.8, (len(names) + 1) * (height + 9) / 72 + 1.3))

    rows = np.arange(len(names))
    down, up = (f"odds {sign} {1 + change:g}" for sign in "÷×") if change else ("lowered", "raised")
    sides = (low, down, ORANGE, "o"), (high, up, BLUE, "D")
    if answer is None:
        ax.barh(rows, high - low, 0.62, low, color="#CCCCCC")
        for ends, label, color, marker in sides:
            ax.plot(ends, rows, marker, color=color, label=label)
    else:
        for ends, label, color, _ in sides:
            ax.barh(rows, ends - answer, 0.62, answer, color=color, label=label)
        ink = ax.xaxis.label.get_color()
        ax.vlines(answer, -0.5, len(names) - 0.4, color=ink, linewidth=1)
    ax.use_sticky_edges = False
    ax.set_yticks(rows, names, parse_math=False, usetex=False)
    ax.set_ylim(len(names) - 0.4, -1.5)  # with an empty row on top, for the legend
    title = _wrap("probability" if question is None else question, max_lines=3, placeholder=" …)")
    ax.set_xlabel(plain_text(title if answer is None else f"{title} = {answer:.4g}"))
    ax.locator_params(axis="x", nbins=5)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.legend(loc="upper center", ncols=2, frameon=False, borderpad=0, borderaxespad=0.2)
    return ax


def _largest_swings(table: Any, top: int) -> tuple[list[Any], Floats, Floats]:
    expected = "table must be the pandas DataFrame that engine.sensitivity returns"
    if not (is_a(table, "DataFrame") and hasattr(table, "attrs")):
        raise InvalidDataError(f"{expected}, not this {type(table).__name__}.")
    if missing := [column for column in ("low", "high") if column not in table]:
        raise InvalidDataError(f"{expected}, but it has no column {missing[0]!r}.")
    try:
        low, high = np.asarray(table[["low", "high"]], np.float64).T
    except (TypeError, ValueError):
        raise InvalidDataError(f"{expected}, but 'low' and 'high' are not numbers.") from None
    swings = np.abs(high - low)
    rows = [row for row in np.argsort(-swings, kind="stable") if np.isfinite(swings[row])][:top]
    if not rows:
        raise InvalidDataError("table has no row with numbers in 'low' and 'high'.")
    if len(rows) > MAX_BARS:
        raise TooLargeError(
            f"This chart needs {len(rows):,} bars, but the limit is {MAX_BARS:,}. "
            f"Lower top, or raise {__name__}.MAX_BARS."
        )
    return list(table.index[rows]), low[rows], high[rows]


def _wrap(name: object, **options: Any) -> str:
    return textwrap.fill(
        str(name), _LINE_LENGTH, break_long_words=False, break_on_hyphens=False, **options
    )
