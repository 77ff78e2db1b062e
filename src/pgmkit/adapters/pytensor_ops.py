"""The engine as PyTensor operations. Importing this imports PyTensor.

The plan travels as a constant input, so the operations have no state: they pickle, and compile in
the same time for any rows. The kernel is called through a C pointer, from Python and numba alike.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from pgmkit.circuit.kernels.packed import evaluate
from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.jit import c_function

_SIGNATURE = "void(CPointer(int64), CPointer(f8), CPointer(f8), CPointer(f8), CPointer(f8))"


@functools.cache
def _kernel() -> Any:
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(c_function(evaluate, _SIGNATURE).address)


def _running(kernel: Any) -> Callable[..., tuple[Floats, Floats]]:
    def run(entries: Floats, weights: Floats, pack: Ints) -> tuple[Floats, Floats]:
        entries, weights = np.ascontiguousarray(entries), np.ascontiguousarray(weights)
        pack, log_masses, gradient = (
            np.ascontiguousarray(pack),
            np.empty(len(weights)),
            np.zeros(len(entries)),
        )
        kernel(pack.ctypes, entries.ctypes, weights.ctypes, log_masses.ctypes, gradient.ctypes)
        return log_masses, gradient

    return run


def _pulling(run: Callable[..., tuple[Floats, Floats]]) -> Callable[..., Floats]:
    def pull(
        entries: Floats, weights: Floats, pack: Ints, gradient: Floats, wanted: Floats
    ) -> Floats:
        if (np.abs(wanted - weights) <= 1e-12 * np.abs(weights)).all():
            return gradient.copy()
        return run(entries, wanted, pack)[1]

    return pull


class RowLogMasses(Op):
    """From the entries, the rows' weights and the pack: each row's log mass.

    The second output is the gradient of their weighted sum, which the same passes give.
    """

    __props__ = ()

    def make_node(self, entries: Any, weights: Any, pack: Any) -> Apply:
        inputs = [pt.cast(entries, "float64"), pt.cast(weights, "float64"), pt.as_tensor(pack)]
        outputs = [pt.tensor(dtype="float64", shape=own.type.shape) for own in inputs[1::-1]]
        return Apply(self, inputs, outputs)

    def perform(self, node: Apply, inputs: list[Any], outputs: list[Any]) -> None:
        outputs[0][0], outputs[1][0] = _running(_kernel())(*inputs)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return arguments[-1][1::-1]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, True], [False, False], [False, False]]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        if isinstance(cotangents[1].type, DisconnectedType):
            slope = _Pullback()(*inputs, outputs[1], pt.cast(cotangents[0], "float64"))
        else:
            slope = grad_not_implemented(self, 0, inputs[0], "There is no second derivative.")
        return [slope, DisconnectedType()(), DisconnectedType()()]

    L_op = pullback  # its name before PyTensor 3


class _Pullback(Op):
    """The gradient for any weighting of the rows. For the expected one it is known already."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [inputs[3].type()])

    def perform(self, node: Apply, inputs: list[Any], outputs: list[Any]) -> None:
        outputs[0][0] = _pulling(_running(_kernel()))(*inputs)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [arguments[-1][0]]


class DrawRows(Op):
    """From the entries and a seed: whole rows of state numbers, for predictive sampling."""

    def __init__(self, draw: Callable[[Floats, int], Ints], shape: tuple[int, int]) -> None:
        self.draw, self.shape = draw, shape

    def make_node(self, entries: Any, seed: Any) -> Apply:
        return Apply(self, [entries, seed], [pt.tensor(dtype="int64", shape=self.shape)])

    def perform(self, node: Apply, inputs: list[Any], outputs: list[Any]) -> None:
        outputs[0][0] = self.draw(inputs[0], int(inputs[1]))


@numba_funcify.register(RowLogMasses)
def _compile_masses(op: RowLogMasses, **_: Any) -> Any:
    return numba.njit(_running(_kernel()))


@numba_funcify.register(_Pullback)
def _compile_pullback(op: _Pullback, **_: Any) -> Any:
    return numba.njit(_pulling(numba.njit(_running(_kernel()))))


@numba_funcify.register(DrawRows)
def _compile_draws(op: DrawRows, **_: Any) -> Any:
    python = op.draw

    @numba.njit
    def draw(entries: Floats, seed: Any) -> Ints:
        # Predictive sampling makes one call for a whole table of rows, so Python costs nothing.
        with numba.objmode(rows="int64[:, ::1]"):
            rows = python(entries, int(seed))
        return rows  # noqa: RET504 (numba cannot return from within the block)

    return draw
