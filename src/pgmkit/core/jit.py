"""Kernels: small loops that numba compiles on first use, and keeps in its cache.

Nothing here looks at what that cache holds. Callers use a kernel only where it saves more time
than loading it takes, so small work never imports numba and an empty cache changes no result.

numba notices edits to a kernel's own file only, so a kernel's helpers must be in that file.
"""

import contextlib
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from pgmkit.core.progress import progress_bar

F = TypeVar("F", bound=Callable[..., Any])

# Importing numba and loading a cached kernel takes some tenths of a second. The threshold is set by
# judgement a little below that, since later jobs then get the kernels for nothing.
WORTH_LOADING = 200_000_000  # nanoseconds

_declarations: list[Callable[[], object]] = []
_saved_so_far = 0.0
_compiler = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child forked in the middle of a compilation would inherit numba's lock, held for ever.
    os.register_at_fork(
        before=_compiler.acquire,
        after_in_parent=_compiler.release,
        after_in_child=_compiler.release,
    )


def have_earned_kernels(saving: float) -> bool:
    """Add the nanoseconds that kernels would save one question to this process's total.

    Many small questions can so earn what none does alone. The two ways agree only to rounding, so
    work that amplifies rounding, as a sampler does, must not ask this.
    """
    global _saved_so_far
    _saved_so_far += max(saving, 0)
    return _saved_so_far >= WORTH_LOADING


def before_compiling(declare: F) -> F:
    """Put off a declaration to numba, which is slow to import, until something is compiled."""
    _declarations.append(declare)
    return declare


def helper(function: F) -> F:
    """A function that kernels may call. It allocates no arrays, and so counts no references."""

    @before_compiling
    def declare() -> None:
        from numba.extending import register_jitable

        register_jitable(error_model="numpy", _nrt=False, forceinline=True)(function)

    return function


class Kernel:
    """A function that is compiled when it is first called, and then runs without the GIL."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled is None:
            notice = "Loading a kernel (the first use compiles it, once)"
            with _compiler, progress_bar(notice, None, patience=0) as advance:
                advance(0)
                self._compiled = self._compiled or _compile(self.function, arguments)
        return self._compiled(*arguments)


def _compile(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[..., Any]:
    import numba

    if numba.config.DISABLE_JIT:
        return function
    while _declarations:
        _declarations.pop()()
    signature = tuple(map(numba.typeof, arguments))
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    # A cache may be damaged, full or read-only, and each fails in its own way. A fault of the
    # kernel itself is raised by the last attempt, which does without the cache.
    for empty_first in (False, True):
        with contextlib.suppress(Exception):
            compiled = numba.njit(cache=True, **options)(function)
            if empty_first:
                compiled.recompile()
            compiled.compile(signature)
            return compiled
    return numba.njit(signature, **options)(function)
