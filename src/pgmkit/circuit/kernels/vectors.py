"""The one operation that is written for the processor's vector unit.

LLVM will not vectorise the plain loop, because it cannot know that the three entries are apart.
"""

from typing import Any

from pgmkit.core.arrays import Floats
from pgmkit.core.jit import when_compiling

LANES = 16


def vector_multiply_add(values: Floats, z: int, x: int, y: int) -> None:
    """In each lane, add the product of entries x and y to entry z."""
    entries = values.reshape(-1, LANES)
    entries[z] += entries[x] * entries[y]


@when_compiling
def _declare_instruction() -> None:
    from llvmlite import ir  # type: ignore[import-untyped]
    from numba import types
    from numba.core import cgutils
    from numba.extending import intrinsic, overload

    vector = ir.VectorType(ir.DoubleType(), LANES)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        if context.enable_boundscheck:
            entries = builder.udiv(array.nitems, array.nitems.type(LANES))
            for index in arguments[1:]:
                cgutils.do_boundscheck(context, builder, index, entries)
        data = builder.bitcast(array.data, vector.as_pointer())
        places = [builder.gep(data, [index]) for index in arguments[1:]]
        z, x, y = (builder.load(place, align=8) for place in places)
        # Not fused, so that a row's digits are the same in a lane, alone and uncompiled.
        builder.store(builder.fadd(z, builder.fmul(x, y)), places[0], align=8)
        return context.get_dummy_value()

    @intrinsic
    def instruction(typing: Any, values: Any, z: Any, x: Any, y: Any) -> Any:
        return types.void(values, types.intp, types.intp, types.intp), emit

    @overload(vector_multiply_add, jit_options={"_nrt": False, "forceinline": True})
    def choose(values: Any, z: Any, x: Any, y: Any) -> Any:
        def compiled(values: Any, z: Any, x: Any, y: Any) -> None:
            instruction(values, z, x, y)

        return compiled
