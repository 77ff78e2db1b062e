"""ArviZ results in and out.

ArviZ 0.x keeps a result in an ``InferenceData``, and 1.x in an ``xarray.DataTree``.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgmkit.adapters.arviz_quiet import quietly
from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.core.labels import listing
from pgmkit.errors import InvalidDataError

_BOOKKEEPING = {"creation_library", "creation_library_language", "sample_dims"}
# PyMC and nutpie flag each transition that reached the limit. Stan and NumPyro record the limit.
_DEPTH_FLAGS = ("reached_max_treedepth", "maxdepth_reached")
_DEPTH_LIMITS = ("max_depth", "max_treedepth", "max_tree_depth")


@dataclass(frozen=True, eq=False)
class SamplerRun:
    """A sampler's output. The variables are as they came: labelled arrays, or anything else."""

    variables: Mapping[Any, Any]
    diverging: np.ndarray | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    energy: np.ndarray | None = None  # (chain, draw, ...), as is the next
    at_depth_limit: np.ndarray | None = None


@functools.cache
def load_arviz() -> Any:
    with quietly():
        import arviz
    return arviz


def is_legacy() -> bool:
    return load_arviz().__version__.startswith("0.")


def is_result(source: Any) -> bool:
    return any(is_a(source, kind) for kind in ("InferenceData", "DataTree", "Dataset"))


def read_run(source: Any) -> SamplerRun:
    """From an ArviZ result, its posterior group, a dict of arrays, or one array, named None."""
    statistics: Any = {}
    if is_a(source, "InferenceData") or (is_a(source, "DataTree") and source.children):
        groups = list(source.children if is_a(source, "DataTree") else source.groups())
        if "posterior" not in groups:
            raise InvalidDataError(
                f"The result has no posterior group, only {listing(groups) or 'nothing'}."
            )
        statistics = source["sample_stats"] if "sample_stats" in groups else {}
        source = source["posterior"]
    if is_a(source, "DataArray"):
        return SamplerRun({source.name: source})
    if not (is_a(source, "Dataset") or is_a(source, "DataTree")):
        return SamplerRun(source if isinstance(source, Mapping) else {None: source})
    settings = {name: value for name, value in source.attrs.items() if name not in _BOOKKEEPING}
    diverging, energy = (_statistic(statistics, name) for name in ("diverging", "energy"))
    at_limit = _at_depth_limit(statistics, settings | getattr(statistics, "attrs", {}))
    return SamplerRun(dict(source.data_vars), diverging, settings, energy, at_limit)


def _statistic(statistics: Any, name: str) -> np.ndarray | None:
    if name not in statistics:
        return None
    own = statistics[name]
    return read_variable(name, own)[0] if "draw" in own.dims else np.atleast_2d(own.values)


def _at_depth_limit(statistics: Any, settings: Mapping[str, Any]) -> np.ndarray | None:
    for name in _DEPTH_FLAGS:
        if name in statistics:
            return _statistic(statistics, name)
    depth = _statistic(statistics, "tree_depth")
    # Stan's settings are text, with a copy for each chain.
    limits = [np.ravel(settings[name])[0] for name in _DEPTH_LIMITS if name in settings]
    return depth >= int(limits[0]) if depth is not None and limits else None


def read_variable(name: str, variable: Any) -> tuple[np.ndarray, dict[str, list[Any]]]:
    """The values with chain and draw first, and the labels along any other named dimensions."""
    if not is_a(variable, "DataArray"):
        try:
            if np.ma.is_masked(variable):
                variable = variable.astype(float).filled(np.nan)
            return np.asarray(variable), {}
        except (TypeError, ValueError) as error:
            raise InvalidDataError(f"The draws of {name!r} are not an array: {error}") from None
    if "draw" not in variable.dims:
        raise InvalidDataError(
            f"The draws of {name!r} need the dimensions chain and draw, not {variable.dims}."
        )
    if "chain" not in variable.dims:
        variable = variable.expand_dims("chain")
    variable = variable.transpose("chain", "draw", ...)
    return variable.values, {dim: variable[dim].values.tolist() for dim in variable.dims[2:]}


def build_result(
    groups: Mapping[str, Mapping[str, Any]],
    coords: Mapping[str, Sequence[Any]],
    dims: Mapping[str, Sequence[str]],
) -> Any:
    """What ``pm.sample`` would return for these groups of arrays."""
    az = load_arviz()
    labels = {
        # ArviZ copies these for each variable: an array at once, but a list item by item.
        "coords": {
            dim: np.array(values) if isinstance(values, range) else list(values)
            for dim, values in coords.items()
        },
        "dims": {name: list(own) for name, own in dims.items()},
    }
    with quietly():
        return az.from_dict(**groups, **labels) if is_legacy() else az.from_dict(groups, **labels)
