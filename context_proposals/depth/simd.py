"""Vectors of 64 bytes for Numba kernels.

Each operation is plain LLVM IR on `<64 x i8>`, so LLVM picks the instructions: one AVX-512
register, two of AVX2 or four of NEON. Nothing here checks bounds.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 64

_BYTE = ir.IntType(8)
_INDEX = ir.IntType(32)
_MASK = ir.IntType(LANES)
_VECTOR = ir.VectorType(_BYTE, LANES)
_REDUCE = "vector.reduce" if binding.llvm_version_info >= (12,) else "experimental.vector.reduce"


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"uint8x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_vector = _VectorType()
_pointer = types.CPointer(types.uint8)


def _emit(signature: Any, build: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    """What an intrinsic returns, given `build(builder, *arguments)`."""
    return signature, lambda _context, builder, _signature, values: build(builder, *values)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(lanes))(lanes))


def _address(builder: Any, start: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(start, [offset]), _VECTOR.as_pointer())


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    """Spelt out, as Ubuntu 22.04's LLVM has no `umin` intrinsics. It finds the instruction."""
    return builder.select(builder.icmp_unsigned("<", a, b), a, b)


def _lanewise(name: str) -> Any:
    def operation(_typing: Any, _a: Any, _b: Any) -> Any:
        return _emit(
            _vector(_vector, _vector),
            lambda builder, a, b: _call(builder, f"llvm.{name}.v{LANES}i8", _VECTOR, a, b),
        )

    return intrinsic(operation)


add = _lanewise("uadd.sat")  # Stops at 255.
subtract = _lanewise("usub.sat")  # Stops at 0.


@intrinsic
def minimum(_typing: Any, _a: Any, _b: Any) -> Any:
    """The smaller byte in each lane."""
    return _emit(_vector(_vector, _vector), _smaller)


@intrinsic
def pointer(_typing: Any, array: Any) -> Any:
    """The first element of a contiguous array, which the caller must keep alive.

    Unlike an array, a pointer counts no references and has no negative indices, both of which
    keep LLVM from vectorising a loop.
    """

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), build


@intrinsic
def moved(_typing: Any, start: Any, _offset: Any) -> Any:
    """The pointer that lies some elements further on."""
    return _emit(start(start, types.intp), lambda builder, at, offset: builder.gep(at, [offset]))


@intrinsic
def load(_typing: Any, _start: Any, _offset: Any) -> Any:
    """The vector at an offset from a pointer."""
    return _emit(
        _vector(_pointer, types.intp),
        lambda builder, start, offset: builder.load(_address(builder, start, offset), align=1),
    )


@intrinsic
def store(_typing: Any, _start: Any, _offset: Any, _value: Any) -> Any:
    """Write a vector at an offset from a pointer."""

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        start, offset, value = values
        builder.store(value, _address(builder, start, offset), align=1)
        return context.get_dummy_value()

    return types.void(_pointer, types.intp, _vector), build


@intrinsic
def splat(_typing: Any, _value: Any) -> Any:
    """One byte in every lane."""

    def build(builder: Any, value: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), value, _INDEX(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return _emit(_vector(types.uint8), build)


@intrinsic
def differing_bits(_typing: Any, _a: Any, _b: Any) -> Any:
    """The Hamming distance in each lane."""
    return _emit(
        _vector(_vector, _vector),
        lambda builder, a, b: _call(builder, f"llvm.ctpop.v{LANES}i8", _VECTOR, builder.xor(a, b)),
    )


def _window(start: int) -> Any:
    """The operation that takes a vector from two adjacent ones, `start` lanes into the first."""
    lanes = list(range(start, start + LANES))

    def operation(_typing: Any, _first: Any, _second: Any) -> Any:
        return _emit(_vector(_vector, _vector), lambda build, a, b: _shuffle(build, a, b, lanes))

    return intrinsic(operation)


previous_lanes = _window(LANES - 1)  # Of (before, current): each lane's predecessor.
next_lanes = _window(1)  # Of (current, after): each lane's successor.
second_next_lanes = _window(2)


@intrinsic
def halved(_typing: Any, _value: Any) -> Any:
    """Each lane over two, rounded up."""
    one = _VECTOR([1] * LANES)
    return _emit(_vector(_vector), lambda builder, a: builder.sub(a, builder.lshr(a, one)))


@intrinsic
def least(_typing: Any, _value: Any) -> Any:
    """The smallest lane."""
    name = f"llvm.{_REDUCE}.umin.v{LANES}i8"
    return _emit(types.uint8(_vector), lambda builder, a: _call(builder, name, _BYTE, a))


@intrinsic
def lanes_at_most(_typing: Any, _value: Any, _limit: Any) -> Any:
    """A 64-bit mask of the lanes that do not exceed the limit's; bit 0 is the first lane."""
    return _emit(
        types.uint64(_vector, _vector),
        lambda builder, a, b: builder.bitcast(builder.icmp_unsigned("<=", a, b), _MASK),
    )


@intrinsic
def first_lane(_typing: Any, _mask: Any) -> Any:
    """The lowest set bit of a mask, or 64."""
    return _emit(
        types.int64(types.uint64), lambda builder, mask: builder.cttz(mask, cgutils.false_bit)
    )


@intrinsic
def lane_count(_typing: Any, _mask: Any) -> Any:
    """How many bits of a mask are set."""
    return _emit(types.int64(types.uint64), lambda builder, mask: builder.ctpop(mask))
