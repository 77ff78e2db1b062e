"""Kernels: plain Python functions that numba compiles once that is worth the wait.

A kernel runs as it is written on small work, and compiled on large, so there is one algorithm and
a first answer needs no compiler. Python calls one through an ``Entry``.

numba optimises a kernel again within each caller, so keep the calls above a large one shallow.
"""

import functools
import hashlib
import inspect
import os
import sys
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# The operations that an entry may do uncompiled, at a microsecond or two each, before it compiles.
UNCOMPILED_ALLOWANCE = 1_000_000

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": True}
# Without numba's runtime a function cannot allocate, and so counts no references to its arrays.
_LEAN = {**_OPTIONS, "_nrt": False}
_undeclared: list[Callable[[], object]] = []
_compiler = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child forked in the middle of a compilation would inherit numba's lock, held for ever.
    os.register_at_fork(
        before=_compiler.acquire,
        after_in_parent=_compiler.release,
        after_in_child=_compiler.release,
    )


def when_compiling(declare: F) -> F:
    """Put off a declaration to numba, which is slow to import, until something is compiled."""
    _undeclared.append(declare)
    return declare


def _declare(function: F, choose: Callable[..., Any], options: dict[str, Any]) -> F:
    def declare() -> None:
        from numba.extending import overload

        overload(function, jit_options=options, strict=False)(choose)

    when_compiling(declare)
    return function


def kernel(function: F) -> F:
    """A function that other kernels may call. It allocates no arrays."""
    return _declare(function, lambda *_: function, _LEAN)


def inlined_kernel(function: F) -> F:
    """The same, for one so small that a call would cost more than its work."""
    return _declare(function, lambda *_: function, {**_LEAN, "forceinline": True})


def allocating_kernel(function: F) -> F:
    """A kernel that may allocate. Only others of its kind may take the arrays that it returns."""
    return _declare(function, lambda *_: function, _OPTIONS)


def generic_kernel(function: Callable[..., Any]) -> Any:
    """An inlined kernel with a version for each class of named tuple, as ``singledispatch``."""
    return _generic(function, {**_LEAN, "forceinline": True})


def generic_allocating_kernel(function: Callable[..., Any]) -> Any:
    return _generic(function, _OPTIONS)


def _generic(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    generic = functools.singledispatch(function)
    return _declare(generic, lambda first, *_: generic.dispatch(first.instance_class), options)


def unsigned(index: int) -> int:
    """An index that is not negative. Compiled, this spares the test for wrapping around."""
    return index


_declare(unsigned, lambda _: lambda index: np.uint64(index), {**_LEAN, "forceinline": True})


def int64(number: Any) -> int:
    """Also for constants: numba would compile a callee anew for each one that it is given."""
    return int(number)


_declare(int64, lambda _: lambda number: np.int64(number), {**_LEAN, "forceinline": True})


def array_at(pointer: Any, size: int) -> np.ndarray:
    """The array that a C pointer points to."""
    return np.ctypeslib.as_array(pointer, (size,))


def _compiled_array_at(*_: Any) -> Callable[..., Any]:
    from numba import carray

    return lambda pointer, size: carray(pointer, size)


_declare(array_at, _compiled_array_at, _OPTIONS)


class Entry:
    """A kernel as Python calls it. It compiles once for each class of its first argument."""

    def __init__(
        self, function: Callable[..., Any], options: dict[str, Any] = _OPTIONS, patience: float = 1
    ) -> None:
        self._patience = patience  # its share of the allowance
        self.function, self._options = _declare(function, lambda *_: function, options), options
        self._compiled: dict[type, Any] = {}
        self._uncompiled_work: dict[type, float] = {}

    def __call__(self, *arguments: Any, operations: float) -> Any:
        return self.choose(arguments, operations)(*arguments)

    def choose(self, arguments: tuple[Any, ...], operations: float) -> Callable[..., Any]:
        """The compiled version if it is at hand, or if the work so far has earned it."""
        kind = type(arguments[0])
        if kind in self._compiled:
            return self._compiled[kind]
        done = self._uncompiled_work.get(kind)
        self._uncompiled_work[kind] = total = (done or 0) + operations
        is_small = total <= self._patience * UNCOMPILED_ALLOWANCE
        if is_small and (done is not None or not self._is_on_disk(kind)):
            return self._uncompiled
        with _compiler:
            if kind not in self._compiled:
                import numba

                options = {"nogil": True, **self._options}
                dispatcher = _jitted(self.function, kind.__name__, numba.njit, options)
                dispatcher.compile(tuple(map(numba.typeof, arguments)))
                self._compiled[kind] = dispatcher
        return self._compiled[kind]

    def _is_on_disk(self, kind: type) -> bool:
        """By looking where numba would, since importing it to ask takes a second."""
        pattern = f"*.{_cache_name(self.function, kind.__name__)}-*.nbc"
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            return any(Path(chosen).glob(f"*/{pattern}"))
        return any(Path(inspect.getfile(self.function)).with_name("__pycache__").glob(pattern))

    def _uncompiled(self, *arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return self.function(*arguments)


def lean_entry(function: Callable[..., Any]) -> Entry:
    """An entry that allocates no arrays."""
    return Entry(function, _LEAN)


def quick_entry(function: Callable[..., Any]) -> Entry:
    """An entry that compiles in a second or two, and so earns it sooner."""
    return Entry(function, patience=0.05)


@functools.cache
def c_function(function: Callable[..., None], signature: str) -> Any:
    """A kernel compiled for other compiled code, which calls it through its ``ctypes``."""
    with _compiler:
        import numba

        jit = functools.partial(numba.cfunc, signature)
        return _jitted(function, "c", jit, {"error_model": "numpy"})


def _jitted(function: Any, variant: str, jit: Callable[..., Any], options: dict[str, Any]) -> Any:
    with _compiler:
        while _undeclared:
            _undeclared.pop()()
        named = types.FunctionType(function.__code__, function.__globals__)
        named.__qualname__ = _cache_name(function, variant)
        try:
            return jit(cache=True, **options)(named)
        except RuntimeError:
            # Neither the package's folder nor the user's cache folder is writable.
            return jit(**options)(named)


def _cache_name(function: Any, variant: str) -> str:
    """numba notices edits to a function's own file only, but it names its cache after the function.

    So a digest of all the kernels beside it, in that name, makes it notice edits to those.
    """
    return f"{function.__name__}_{variant}_{_digest(Path(inspect.getfile(function)).parent)}"


@functools.cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in [*sorted(folder.glob("*.py")), Path(__file__)])
    build = f"{sys.version_info[:2]} {os.environ.get('NUMBA_BOUNDSCHECK')}"
    return hashlib.sha256(sources + build.encode()).hexdigest()[:12]
