"""A SIMD value for Numba: 16 float32 or 8 float64 lanes with ordinary arithmetic.

Numba's auto-vectoriser neither keeps a block of sums in registers nor vectorises `exp`. With this
type the kernels do both, and LLVM maps it onto whatever vector width the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANE_BYTES = 64
Vector: TypeAlias = Any
"""A value of the Numba type `Lanes`, inside compiled code."""
_FUSE = ("contract",)  # allows multiply-add, and keeps infinities meaningful


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, release the GIL, and cache on disk where that is possible."""
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(**options)(function)


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        self.count = LANE_BYTES * 8 // dtype.bitwidth
        self.vector = ir.VectorType(
            ir.FloatType() if self.count == 16 else ir.DoubleType(), self.count
        )
        self.integers = ir.VectorType(ir.IntType(dtype.bitwidth), self.count)
        self.limits = np.finfo(dtype.name)
        super().__init__(f"Lanes({dtype})")

    def constant(self, value: float) -> ir.Constant:
        return ir.Constant(self.vector, [float(value)] * self.count)

    def integer(self, value: int) -> ir.Constant:
        return ir.Constant(self.integers, [value] * self.count)

    def polynomial(self, builder: ir.IRBuilder, x: ir.Value, coefficients: np.ndarray) -> ir.Value:
        result = self.constant(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            product = builder.fmul(result, x, flags=_FUSE)
            result = builder.fadd(product, self.constant(coefficient), flags=_FUSE)
        return result


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _broadcast(context: Any, builder: Any, lanes: Lanes, kind: types.Type, value: Any) -> Any:
    if isinstance(kind, Lanes):
        return value
    index = ir.IntType(32)
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(lanes.constant(0), scalar, index(0))
    return builder.shuffle_vector(
        first, first, ir.Constant(ir.VectorType(index, lanes.count), None)
    )


def _lanewise(emit: Callable[..., Any], result: types.Type | None = None) -> Any:
    """An intrinsic of Lanes and scalars, from `emit(builder, lanes, *operands)`."""

    def declare(*kinds: types.Type) -> Any:
        lanes = next(kind for kind in kinds if isinstance(kind, Lanes))

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            pairs = zip(kinds, values, strict=True)
            return emit(builder, lanes, *(_broadcast(context, builder, lanes, *p) for p in pairs))

        return (result or lanes)(*kinds), generate

    by_operands = {
        1: lambda _, a: declare(a),
        2: lambda _, a, b: declare(a, b),
        3: lambda _, a, b, c: declare(a, b, c),
    }
    return intrinsic(by_operands[emit.__code__.co_argcount - 2])


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    _overload(operation, lambda builder, _, a, b: getattr(builder, instruction)(a, b, flags=_FUSE))


def _overload(operation: Callable[..., Any], emit: Callable[..., Any]) -> None:
    compute = _lanewise(emit)

    @overload(operation)
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba matches this signature to the lambda's
        if isinstance(a, Lanes) or isinstance(b, Lanes):
            return lambda a, b: compute(a, b)
        return None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
# A comparison gives 1 or 0 in each lane, which LLVM folds back into a mask at `where`.
_overload(
    operator.gt,
    lambda builder, lanes, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), lanes.vector),
)


def _address(context: Any, builder: Any, kind: types.Array, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), Lanes(kind.dtype).vector.as_pointer())


@intrinsic
def load(_: Any, array: types.Array, index: types.Integer) -> Any:
    """The lanes that start at a flat index of a contiguous array."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: types.Array, index: types.Integer, value: Lanes) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, value), generate


@intrinsic
def spread(_: Any, array: types.Array, index: types.Integer) -> Any:
    """The element at a flat index of a contiguous array, in every lane."""
    lanes = Lanes(array.dtype)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        element = builder.load(builder.gep(data, [values[1]]))
        return _broadcast(context, builder, lanes, array.dtype, element)

    return lanes(array, types.intp), generate


def _any_above(builder: Any, lanes: Lanes, a: Any, b: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(lanes.count))
    return builder.icmp_unsigned("!=", mask, mask.type(0))


def _call_llvm(function: str, builder: Any, lanes: Lanes, x: Any) -> Any:
    name = f"llvm.{function}.v{lanes.count}f{lanes.dtype.bitwidth}"
    kind = ir.FunctionType(lanes.vector, [lanes.vector])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])


def _clamp_exponent(builder: Any, lanes: Lanes, x: Any) -> Any:
    least = lanes.constant(lanes.limits.minexp - 1)
    return builder.select(builder.fcmp_ordered(">", x, least), x, least)


def _exp2(builder: Any, lanes: Lanes, x: Any) -> Any:
    # Adding this constant rounds x and leaves its biased exponent in the low bits.
    rounder = lanes.constant(1.5 * 2.0**lanes.limits.nmant + lanes.limits.maxexp - 1)
    shifted = builder.fadd(x, rounder)
    fraction = builder.fsub(x, builder.fsub(shifted, rounder))
    bits = builder.shl(builder.bitcast(shifted, lanes.integers), lanes.integer(lanes.limits.nmant))
    fit = np.polynomial.Chebyshev.interpolate(np.exp2, 5 if lanes.count == 16 else 11, [-0.5, 0.5])
    power = lanes.polynomial(builder, fraction, fit.convert(kind=np.polynomial.Polynomial).coef)
    return builder.fmul(power, builder.bitcast(bits, lanes.vector))


def _log(builder: Any, lanes: Lanes, x: Any) -> Any:
    # x = 2^e · f with f in [√½, √2), and ln f = 2 artanh((f − 1)/(f + 1)).
    shift, one = lanes.integer(lanes.limits.nmant), lanes.constant(1)
    bits = builder.bitcast(x, lanes.integers)
    e = builder.ashr(
        builder.sub(bits, builder.bitcast(lanes.constant(0.5**0.5), lanes.integers)), shift
    )
    f = builder.bitcast(builder.sub(bits, builder.shl(e, shift)), lanes.vector)
    t = builder.fdiv(builder.fsub(f, one), builder.fadd(f, one))
    series = 2 / np.arange(1, 10 if lanes.count == 16 else 22, 2)
    log_f = builder.fmul(t, lanes.polynomial(builder, builder.fmul(t, t), series))
    return builder.fadd(
        log_f, builder.fmul(builder.sitofp(e, lanes.vector), lanes.constant(np.log(2)))
    )


maximum = _lanewise(lambda builder, _, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _lanewise(lambda builder, _, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
where = _lanewise(
    lambda builder, lanes, test, a, b: builder.select(
        builder.fcmp_ordered("!=", test, lanes.constant(0)), a, b
    )
)
magnitude = _lanewise(lambda builder, lanes, x: _call_llvm("fabs", builder, lanes, x))
sqrt = _lanewise(lambda builder, lanes, x: _call_llvm("sqrt", builder, lanes, x))
any_above = _lanewise(_any_above, types.boolean)
log = _lanewise(_log)
clamp_exponent = _lanewise(_clamp_exponent)
"""Raise −∞, NaN and exponents that would underflow to the one that `exp2` maps to exactly 0."""
exp2 = _lanewise(_exp2)
"""2^x, for x that went through `clamp_exponent` and does not overflow."""
exp = _lanewise(
    lambda builder, lanes, x: _exp2(
        builder,
        lanes,
        _clamp_exponent(builder, lanes, builder.fmul(x, lanes.constant(1 / np.log(2)))),
    )
)
"""e^x, for x that does not overflow."""
log_indicator = _lanewise(
    lambda builder, lanes, a, b: builder.select(
        builder.fcmp_ordered("<=", a, b), lanes.constant(0), lanes.constant(-np.inf)
    )
)
"""0 where a <= b, and −∞ elsewhere."""
