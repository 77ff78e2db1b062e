"""Rows of a network as an observed variable of PyMC. Importing this imports PyMC."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import ancestors
from pytensor.raise_op import CheckAndRaise

from pgmkit.adapters.pytensor_ops import DrawRows, RowLogs, TotalLog
from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.labels import listing
from pgmkit.errors import InvalidModelError, UnknownVariableError


def as_expression(table: Any, name: str) -> Any:
    try:
        if isinstance(table, list | tuple) and any(isinstance(own, list | tuple) for own in table):
            table = [as_expression(own, name) for own in table]
        return pt.as_tensor(table)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InvalidModelError(
            f"{name} is not a PyTensor expression or an array: {error}"
        ) from None


def is_expression(table: Any) -> bool:
    return isinstance(table, pytensor.graph.Variable)


def shape_of(expression: Any) -> tuple[int, ...]:
    """A variable with named dimensions has no static shape, so that has to be worked out."""
    if None not in expression.type.shape:
        return expression.type.shape
    mode = pytensor.Mode("py", "fast_run").excluding("cxx_only", "fusion", "inplace")
    return tuple(expression.shape.eval(mode=mode).tolist())


def _open_model(model: Any = None) -> Any:
    model = model or pm.Model.get_context(error_if_none=False)
    if not isinstance(model, pm.Model):
        raise InvalidModelError("No PyMC model is open. Make this call inside `with pm.Model():`.")
    return model


def labelled_positions(table: Any) -> tuple[Any, Any]:
    """A variable of ``pymc.dims`` as a vector, and a DataArray that says where each entry lies."""
    shape, coords = shape_of(table.values), _open_model().coords
    labels = {dim: list(coords[dim]) for dim in table.dims if coords.get(dim) is not None}
    positions = np.arange(math.prod(shape)).reshape(shape)
    return table.values.ravel(), xarray.DataArray(positions, labels, table.dims)


def add_observed_rows(
    name: str,
    tables: Sequence[tuple[Any, tuple[int, ...]]],
    likelihood: Any,
    codes: Ints,
    coords: Mapping[str, Sequence[Any]],
) -> Any:
    """Add the variable to the open model.

    ``tables`` pairs each expression with its shape. ``coords`` starts with the axes of ``codes``.
    """
    model, row_logs = _open_model(), RowLogs(likelihood)
    unchanged = CheckAndRaise(
        ValueError, f"{name} is planned for its observed rows, and scores no others."
    )

    def logp(value: Any, parameters: Any) -> Any:
        return row_logs(unchanged(parameters.ravel(), pt.eq(value, codes).all()))

    def dist(parameters: Any, size: Any) -> Any:
        seed = pm.Uniform.dist(0, 2.0**53)
        return DrawRows(likelihood, row_logs.digest)(parameters.ravel(), seed)

    pieces = [pt.specify_shape(table, shape).ravel() for table, shape in tables]
    coords = {model.name_for(dimension): labels for dimension, labels in coords.items()}
    model.add_coords(coords)
    return pm.CustomDist(
        name,
        pt.concatenate(pieces or [np.empty(0)]),
        dist=dist,
        logp=logp,
        signature="(e)->(n)",
        dtype="int64",
        observed=codes,
        dims=tuple(coords)[:2],
    )


class AddedRows:
    """A variable that ``add_observed_rows`` added, found again in its model."""

    def __init__(self, name: str, model: Any) -> None:
        self.model = model = _open_model(model)
        found = {
            variable.name: (variable, node.op.likelihood)
            for variable in model.observed_RVs
            if isinstance(variable.owner.op, OpFromGraph)
            for node in variable.owner.op.fgraph.apply_nodes
            if isinstance(node.op, DrawRows)
        }
        name = name if name in found else model.name_for(str(name))
        if name not in found:
            raise UnknownVariableError(
                f"network_likelihood did not add {name!r} to this model. It added "
                f"{listing(found) or 'nothing'}."
            )
        variable, self.likelihood = found[name]
        self.dimension = model.named_vars_to_dims[name][0]
        self.labels = list(model.coords[self.dimension])
        # Another observed variable stands for its data, and is not to be drawn again.
        self._parameters = variable.owner.op.dist_params(variable.owner)[0].ravel()
        above = set(ancestors([self._parameters], blockers=model.basic_RVs))
        self.inputs = [free for free in model.free_RVs if free in above]
        self._data = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs if rv in above}

    def compile(self) -> Callable[..., Floats]:
        """A function from a value of each of ``inputs`` to the likelihood's parameters."""
        data = {rv: values.astype(rv.dtype) for rv, values in self._data.items()}
        return pm.compile(self.inputs, self._parameters, givens=data, allow_input_downcast=True)


def on_sticks(sticks: Any, likelihood: Any, log_heads: Any, log_tails: Any) -> Any:
    """The rows' log likelihood, with the tables as chains of coins as ``sticks`` lays them out."""
    heads, tails = (
        pt.zeros(len(sticks.firsts))[sticks.coins].set(own) for own in (log_heads, log_tails)
    )
    passed = pt.cumsum(tails) - tails
    entries = pt.exp(heads + passed - passed[sticks.firsts]) * sticks.is_possible + sticks.fixed
    return TotalLog(likelihood)(entries)[0]
