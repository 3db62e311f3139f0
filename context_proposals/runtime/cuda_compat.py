"""One Python function for both the CPU's kernels and CUDA's, with the same rounding."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import overload

_Function = TypeVar("_Function", bound=Callable[..., Any])
_untaught: list[Callable[..., Any]] = []
# They allocate nothing, so they need not count references to their arrays.
_OPTIONS = {"forceinline": True, "error_model": "numpy", "_nrt": False}


def inlined(function: _Function) -> _Function:
    """Make a function callable from kernels. LLVM inlines it, so that the CPU's loops vectorise.

    Numba's own inlining takes twice as long to compile. numba-cuda gets its form of the function
    from `teach_cuda`.
    """
    overload(function, _OPTIONS, target="cpu", strict=False)(lambda *_: function)
    _untaught.append(function)
    return function


def product(a: Any, b: Any) -> Any:
    """`a * b` of two float32, rounded before it is used.

    A GPU fuses a plain product with the sum that follows it, which can move a result that is then
    cut to an integer.
    """
    return a * b


_untaught.append(product)
overload(product, target="cpu", strict=False)(lambda a, b: product)


def teach_cuda() -> None:
    """Call this after importing the functions that a module's CUDA kernels use."""
    from numba import cuda

    if cuda.config.ENABLE_CUDASIM:  # It runs them as plain Python.
        return
    from numba.cuda import extending, libdevice

    while _untaught:
        function = _untaught.pop()
        if function is product:
            extending.overload(product)(lambda a, b: lambda a, b: libdevice.fmul_rn(a, b))
        else:
            extending.register_jitable(function)
