"""ArviZ's trace plot of one parameter, drawn on given axes."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np

from pgmkit.adapters.arviz_quiet import quietly
from pgmkit.adapters.arviz_results import build_result, is_legacy, load_arviz


def plot_trace(
    values: np.ndarray, diverging: np.ndarray | None, ax: Any, colors: Sequence[str]
) -> None:
    """Draw each chain in a colour of its own, and mark the divergences."""
    groups: dict[str, dict[str, Any]] = {"posterior": {"x": values}}
    if diverging is not None and diverging.shape == values.shape:
        groups["sample_stats"] = {"diverging": diverging.astype(bool)}
    result = build_result(groups, {}, {})
    with quietly():
        plot = _plot_legacy if is_legacy() else _plot_collection
        plot(result, ax, list(islice(cycle(colors), max(2, len(values)))))


def _plot_legacy(result: Any, ax: Any, colors: list[str]) -> None:
    from matplotlib.figure import Figure

    # plot_trace insists on a density beside the trace, so that goes on a figure never shown.
    axes = np.array([[Figure().subplots(), ax]])
    style = {"chain_prop": {"color": colors}, "trace_kwargs": {"linewidth": 0.6, "alpha": 0.6}}
    load_arviz().plot_trace(
        result, axes=axes, compact=False, backend="matplotlib", show=False, **style
    )


def _plot_collection(result: Any, ax: Any, colors: list[str]) -> None:
    import xarray as xr

    az = load_arviz()
    places = {
        "/": xr.Dataset({"figure": np.array(ax.figure, dtype=object)}),
        "plot": xr.Dataset({"x": np.array(ax, dtype=object)}),
    }
    collection = az.PlotCollection(
        result["posterior"].dataset,
        xr.DataTree.from_dict(places),
        aes={"color": ["chain"], "overlay": ["chain"]},
        backend="matplotlib",
        color=colors,
    )
    az.plot_trace(
        result, plot_collection=collection, visuals={"trace": {"width": 0.6, "alpha": 0.6}}
    )
