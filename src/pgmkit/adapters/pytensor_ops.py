"""A likelihood that is computed in Python, as PyTensor operations. This imports PyTensor.

PyMC asks for a log probability for each row, and a sampler then adds them up. One pass of the
engine gives that sum together with its gradient, so a rewrite replaces the sum of ``RowLogs`` by
``TotalLog``, which has both as outputs. PyMC and nutpie rewrite before they differentiate. A graph
that is not rewritten gives the same numbers, in two passes.

Each operation calls a method of its likelihood, from numba too, so it compiles in the same time for
any rows. Code that numba keeps on disk cannot point to a Python object. It holds a digest of the
likelihood instead, and looks that up in whichever process it runs.
"""

from hashlib import sha256
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle
import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import register_canonicalize

_LIKELIHOODS: WeakValueDictionary[str, Any] = WeakValueDictionary()  # by digest
_NO_SECOND_DERIVATIVE = (
    "network_likelihood has no second derivative. For a Hessian, take finite differences of "
    "model.compile_dlogp()."
)


class _Callback(Op):
    """Calls the likelihood's method of the name ``method``, which returns a tuple of arrays."""

    __props__ = ("digest",)
    method: str

    def __init__(self, likelihood: Any, digest: str | None = None) -> None:
        self.digest = digest or sha256(cloudpickle.dumps(likelihood)).hexdigest()
        # Equal likelihoods become one object, which lives as long as any operation that uses it.
        self.likelihood = _LIKELIHOODS.setdefault(self.digest, likelihood)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.likelihood, self.digest)

    def __str__(self) -> str:
        return type(self).__name__

    def output_types(self, parameters: Any) -> list[Any]:
        return [parameters.type]

    def make_node(self, *inputs: Any) -> Apply:
        floats = [pt.cast(pt.as_tensor(value), "float64") for value in inputs]
        return Apply(self, floats, [output() for output in self.output_types(floats[0])])

    def perform(self, node: Apply, inputs: list[Any], outputs: list[Any]) -> None:
        for output, value in zip(outputs, _call(self.digest, self.method, inputs), strict=True):
            output[0] = value

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        raise NotImplementedError(_NO_SECOND_DERIVATIVE)

    def L_op(self, *arguments: Any) -> list[Any]:  # its name before PyTensor 3
        return self.pullback(*arguments)


class RowLogs(_Callback):
    """From the parameters: each row's log probability, times its weight."""

    method = "row_logs"

    def output_types(self, parameters: Any) -> list[Any]:
        return [pt.TensorType("float64", self.likelihood.part.cases.weights.shape)]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        return [_ScaledGradient(self.likelihood, self.digest)(*inputs, *cotangents)]


class _ScaledGradient(_Callback):
    """From the parameters and a multiplier for each row: the gradient of the multiplied sum."""

    method = "scaled_gradient"


class TotalLog(_Callback):
    """From the parameters: the sum of ``RowLogs``, and its gradient."""

    method = "total_and_gradient"

    def output_types(self, parameters: Any) -> list[Any]:
        return [pt.dscalar, parameters.type]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        if not isinstance(cotangents[1].type, DisconnectedType):
            raise NotImplementedError(_NO_SECOND_DERIVATIVE)
        return [cotangents[0] * outputs[1]]


class DrawRows(_Callback):
    """From the parameters and a seed: whole rows of state numbers, for predictive sampling."""

    method = "predict"

    def output_types(self, parameters: Any) -> list[Any]:
        shape = len(self.likelihood.part.origin.rows), len(self.likelihood.columns)
        return [pt.TensorType("int64", shape)]


@register_canonicalize
@node_rewriter([Sum])
def _sum_rows_in_one_pass(fgraph: Any, node: Apply) -> list[Any] | None:
    rows = node.inputs[0].owner
    if rows is None or not isinstance(rows.op, RowLogs) or node.outputs[0].type != pt.dscalar:
        return None
    return [TotalLog(rows.op.likelihood, rows.op.digest)(*rows.inputs)[0]]


def _call(digest: str, method: str, inputs: Any) -> tuple[np.ndarray, ...]:
    results = getattr(_LIKELIHOODS[digest], method)(*inputs)
    return tuple([np.asarray(result, order="C") for result in results])


@register_funcify_and_cache_key(_Callback)
def _compile_callback(op: _Callback, node: Apply, **_: Any) -> tuple[Any, str]:
    digest, method = op.digest, op.method
    arrays = [
        numba.types.Array(numba.from_dtype(np.dtype(v.dtype)), v.ndim, "C") for v in node.outputs
    ]
    result_type, is_single = numba.types.Tuple(arrays), len(arrays) == 1

    @numba.njit
    def all_outputs(*inputs: Any) -> Any:
        with numba.objmode(results=result_type):
            results = _call(digest, method, inputs)
        return results  # noqa: RET504 (numba cannot return from within the block)

    @numba.njit
    def only_output(*inputs: Any) -> Any:
        return all_outputs(*inputs)[0]

    compiled = only_output if is_single else all_outputs
    compiled.likelihood = op.likelihood  # nutpie keeps the compiled code, and drops the graph
    return compiled, f"pgmkit_{method}_{digest}"
