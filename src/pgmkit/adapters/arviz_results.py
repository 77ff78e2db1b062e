"""ArviZ results in and out.

ArviZ 0.x keeps a result in an ``InferenceData``, and 1.x in an ``xarray.DataTree``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NoReturn

import narwhals as nw
import numpy as np
import pandas as pd

from pgmkit.adapters.arviz_quiet import quietly
from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.core.labels import listing, unknown_variable
from pgmkit.errors import InvalidDataError, UnknownVariableError

_BOOKKEEPING = {"creation_library", "creation_library_language", "sample_dims"}
# PyMC and nutpie flag each transition that reached the limit. Stan and NumPyro record the limit.
_DEPTH_FLAGS = ("reached_max_treedepth", "maxdepth_reached")
_DEPTH_LIMITS = ("max_depth", "max_treedepth", "max_tree_depth")
# NUTS records a probability for each transition. PyMC's HMC and Metropolis record the outcome.
_ACCEPTANCE = ("acceptance_rate", "mean_tree_accept", "accepted")


class Variables(dict):
    """Draws by the name of their variable. Asking for one that is not here says where to look."""

    groups: Mapping[Any, str] = {}  # for a variable outside the posterior, the group that holds it

    def __missing__(self, name: Any) -> NoReturn:
        if name in self.groups:
            raise UnknownVariableError(
                f"{name!r} is not in the posterior, but in the result's group "
                f"{self.groups[name]!r}. Pass that group: result[{self.groups[name]!r}]."
            )
        raise unknown_variable(name, self)


@dataclass(frozen=True, eq=False)
class SamplerRun:
    """A sampler's output. The variables are as they came: labelled arrays, or anything else."""

    variables: Variables
    diverging: np.ndarray | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    energy: np.ndarray | None = None  # (chain, draw, ...), as is the next
    at_depth_limit: np.ndarray | None = None
    method: str | None = None  # "nuts", "hmc" or "gibbs", where the result shows which
    acceptance_rate: float | None = None


def is_result(source: Any) -> bool:
    return any(is_a(source, kind) for kind in ("InferenceData", "DataTree", "Dataset"))


def read_run(source: Any) -> SamplerRun:
    """From an ArviZ result, a group of one, a frame, a dict of arrays, or one array, named None."""
    groups: dict[str, Any] = {}
    if is_a(source, "InferenceData") or (is_a(source, "DataTree") and source.children):
        names = source.children if is_a(source, "DataTree") else source.groups()
        groups = {name: source[name] for name in names}
        if "posterior" not in groups:
            raise InvalidDataError(
                f"The result has no posterior group, only {listing(groups) or 'nothing'}. To test "
                "another group, pass it alone, as in result['prior']."
            )
        source = groups["posterior"]
    if not is_result(source):
        return SamplerRun(Variables(_read_arrays(source)))
    variables = Variables(source.data_vars)
    # An observed variable is in several groups, and its draws are the predictive ones.
    last_is_best = sorted(groups, key="posterior_predictive".__eq__)
    variables.groups = {
        name: group
        for group in last_is_best
        if "draw" in groups[group].dims and group != "log_likelihood"
        for name in groups[group].data_vars
    }
    statistics = groups.get("sample_stats", {})
    settings = {name: value for name, value in source.attrs.items() if name not in _BOOKKEEPING}
    diverging, energy = (_statistic(statistics, name) for name in ("diverging", "energy"))
    at_limit = _at_depth_limit(statistics, settings | getattr(statistics, "attrs", {}))
    rate = next((float(statistics[key].mean()) for key in _ACCEPTANCE if key in statistics), None)
    return SamplerRun(
        variables, diverging, settings, energy, at_limit, _method(statistics, settings), rate
    )


def _method(statistics: Any, settings: Mapping[str, Any]) -> str | None:
    """Only NUTS builds trees, and only Hamiltonian samplers diverge."""
    if any(name in statistics for name in ("tree_depth", *_DEPTH_FLAGS)):
        return "nuts"
    if "diverging" in statistics:
        return "hmc"
    return "gibbs" if settings.get("method") == "gibbs" else None


def _read_arrays(source: Any) -> Mapping[Any, Any]:
    if is_a(source, "DataArray"):
        return {source.name: source}
    frame = source
    if isinstance(source, pd.DataFrame | pd.Series):
        if {"chain", "draw"} <= set(source.index.names):
            frame = source.reset_index(allow_duplicates=True)
            frame = frame.loc[:, ~frame.columns.duplicated()]
    elif nw.dependencies.is_into_dataframe(source):
        frame = pd.DataFrame({c.name: c.to_numpy() for c in nw.from_native(source).iter_columns()})
    if isinstance(frame, pd.DataFrame | Mapping) and "_weight" in frame:
        raise InvalidDataError(
            "The column '_weight' says that these draws are weighted, and the tests count each "
            "draw once. Pass unweighted draws, such as those of pgmpy's rejection_sample. If the "
            "weights are all equal, drop the column."
        )
    if isinstance(source, Mapping):
        return source
    if isinstance(frame, pd.DataFrame) and {"chain", "draw"} <= set(frame):
        return _by_chain_and_draw(frame)
    return {None: source}


def _by_chain_and_draw(frame: pd.DataFrame) -> dict[Any, Any]:
    """The other columns of a frame that has a row for each draw of each chain, in any order."""
    import xarray as xr

    keys = ["chain", "draw"]
    if frame.empty or frame[keys].isna().any(axis=None) or frame.duplicated(keys).any():
        raise InvalidDataError(
            "Each row must have a chain and a draw, and no two rows the same ones. Give each entry "
            "of a vector a column of its own, or pass the ArviZ result."
        )
    lengths = frame.groupby("chain", observed=True).size()
    if lengths.min() < lengths.max():
        raise InvalidDataError(
            f"The chains have from {lengths.min():,} to {lengths.max():,} draws, but must be of "
            f"one length. Cut them with frame.groupby('chain').head({lengths.min()})."
        )
    return {
        name: xr.DataArray(column.to_numpy().reshape(len(lengths), -1), dims=keys)
        for name, column in frame.sort_values(keys).drop(columns=keys).items()
    }


def _statistic(statistics: Any, *names: str) -> np.ndarray | None:
    """The first of these that was recorded."""
    for name in names:
        if name in statistics:
            recorded = statistics[name]
            return (
                read_variable(name, recorded)[0]
                if "draw" in recorded.dims
                else np.atleast_2d(recorded)
            )
    return None


def _at_depth_limit(statistics: Any, settings: Mapping[str, Any]) -> np.ndarray | None:
    flags, depth = _statistic(statistics, *_DEPTH_FLAGS), _statistic(statistics, "tree_depth")
    # Stan's settings are text, with a copy for each chain.
    limits = [np.ravel(settings[name])[0] for name in _DEPTH_LIMITS if name in settings]
    return depth >= int(limits[0]) if flags is None and depth is not None and limits else flags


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
    """What ``pm.sample`` would return for these groups of arrays.

    ArviZ's converters take time quadratic in a network's size, and would give scalar data an axis.
    """
    import xarray

    datasets = {}
    for group, arrays in groups.items():
        leading = [] if group.endswith("_data") else ["chain", "draw"]
        dataset = xarray.Dataset(
            {name: ([*leading, *dims.get(name, ())], array) for name, array in arrays.items()},
            attrs={"created_at": datetime.now(UTC).isoformat(), "sample_dims": leading},
        )
        labels = {dim: list(coords.get(dim, range(size))) for dim, size in dataset.sizes.items()}
        datasets[group] = dataset.assign_coords(labels)
    with quietly():
        import arviz
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**datasets)
    return xarray.DataTree.from_dict(datasets)
