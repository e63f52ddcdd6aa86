"""A vector of WIDTH float32 values for Numba code, held in registers.

Numba's own vectoriser will not keep a tile of sums in registers across a loop, which a fast matrix
product needs. LLVM lowers these operations to whatever instructions the processor has.
Arrays may be float32, or uint16 holding the bits of bfloat16. Offsets are never checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

# Four rows of this width must fit in the processor's registers.
WIDTH = 64 if binding.get_host_cpu_features().get("avx512f") else 16

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, WIDTH), ir.VectorType(_INT, WIDTH)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        super().__init__(manager, vector_type, _FLOATS)


_VECTOR = VectorType()


def _call(builder: Any, name: str, returns: Any, *args: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, args, fastmath=flags)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    element = context.get_data_type(array_type.dtype)
    return builder.bitcast(builder.gep(data, [offset]), ir.VectorType(element, WIDTH).as_pointer())


def _constant(value: float, kind: Any = _FLOATS) -> Any:
    return ir.Constant(kind, [value] * WIDTH)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_address(context, builder, array, *args), align=2)
        if array.dtype == types.float32:
            return values
        widened = builder.shl(builder.zext(values, _INTS), _constant(16, _INTS))
        return builder.bitcast(widened, _FLOATS)

    return _VECTOR(array, types.int64), build


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.int64, _VECTOR), build


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring that element's cache line near, without waiting for it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(2), _INT(1)])  # to read, into L2, as data

    return types.void(array, types.int64), build


@intrinsic
def widen(_: Any, value: Any) -> Any:
    """One array element as float32."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if value == types.float32:
            return args[0]
        return builder.bitcast(builder.shl(builder.zext(args[0], _INT), _INT(16)), _FLOAT)

    return types.float32(value), build


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_constant(0.0), args[0], _INT(0))
        return builder.shuffle_vector(first, first, _constant(0, _INTS))

    return _VECTOR(types.float32), build


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""
    return _VECTOR(a, b, c), lambda _, builder, __, args: _call(builder, "fmuladd", _FLOATS, *args)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return _VECTOR(a, b), build


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "vector.reduce.fmax", _FLOAT, *args)

    return types.float32(vector), build


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", _FLOAT, _FLOAT(0), *args, flags=("reassoc",))

    return types.float32(vector), build


@intrinsic
def exp(_: Any, vector: Any) -> Any:
    """exp(x) for x ≤ 0, to float32's precision. Below −60 it is 0, which avoids slow denormals."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def madd(a: Any, b: Any, c: Any) -> Any:
            return _call(builder, "fmuladd", _FLOATS, a, b, c)

        x = args[0]  # x = k ln 2 + r; adding 1.5 × 2²³ leaves the integer k in the low bits
        shifted = madd(x, _constant(1.4426950408889634), _constant(12582912.0))
        k = builder.fsub(shifted, _constant(12582912.0))
        r = madd(k, _constant(2.1219444005469057e-4), madd(k, _constant(-0.693359375), x))
        series = _constant(1 / 5040)
        for factorial in (720, 120, 24, 6, 2, 1, 1):
            series = madd(series, r, _constant(1 / factorial))
        exponent = builder.add(builder.bitcast(shifted, _INTS), _constant(127, _INTS))
        power = builder.bitcast(builder.shl(exponent, _constant(23, _INTS)), _FLOATS)
        vanishes = builder.fcmp_ordered("<", x, _constant(-60.0))
        return builder.select(vanishes, _constant(0.0), builder.fmul(series, power))

    return _VECTOR(vector), build


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _VECTOR(a, b), lambda _, builder, __, args: getattr(builder, instruction)(*args)

    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _VECTOR else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
