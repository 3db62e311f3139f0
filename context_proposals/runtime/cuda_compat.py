"""One Python function for both the CPU's kernels and CUDA's, with the same rounding."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import overload

_Function = TypeVar("_Function", bound=Callable[..., Any])
_untaught: list[Callable[..., Any]] = []

# Numba 0.55 says this of any inlined function that assigns a name twice, and compiles it rightly.
warnings.filterwarnings("ignore", ".*variable .* is not in scope")


def _on_the_cpu(_call: Any, caller: Any, _callee: Any) -> bool:
    """numba-cuda also asks, once the CPU has compiled a function for the same argument types."""
    return not type(caller.func_ir).__module__.startswith("numba.cuda")


def inlined(function: _Function) -> _Function:
    """Make a function callable from kernels. Numba inlines it, so that the CPU's loops vectorise.

    numba-cuda cannot inline Numba's form of it, and so gets its own from `teach_cuda`.
    """
    overload(function, target="cpu", inline=_on_the_cpu, strict=False)(lambda *_: function)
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
