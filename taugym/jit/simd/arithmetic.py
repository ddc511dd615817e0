"""The vector types, and what can be worked out from them."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.core.typeconv import Conversion
from numba.extending import (
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from taugym.jit.compiled import inline, intrinsic

WIDTH = 16
BLOCK = 4  # in an image, the lanes are a square of this side, row by row
LANES = np.arange(WIDTH, dtype=np.float32)

Simd: TypeAlias = Any  # exists in compiled code only
Emit: TypeAlias = Callable[..., ir.Value]


class SimdType(types.Type):  # type: ignore[misc]
    def __init__(self, scalar: types.Type, element: ir.Type) -> None:
        self.scalar, self.vector = scalar, ir.VectorType(element, WIDTH)
        super().__init__(f"Simd({scalar})")

    def can_convert_from(self, context: Any, other: types.Type) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


@register_model(SimdType)
class _SimdModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, simd_type: SimdType) -> None:
        super().__init__(manager, simd_type, simd_type.vector)


FLOATS = SimdType(types.float32, ir.FloatType())
BITS = SimdType(types.uint32, ir.IntType(32))
# Without AVX-512's mask registers, LLVM would pack masks into bytes between any two operations.
_HAS_MASKS = "+avx512f" in codegen.get_host_cpu_features().split(",")
_MASK = SimdType(types.boolean, ir.IntType(1 if _HAS_MASKS else 32))
_FUSE = ("contract",)


def shuffle(builder: ir.IRBuilder, value: ir.Value, order: list[int], other: Any = None) -> Any:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(value, other or value, indices)


def broadcast(context: Any, builder: ir.IRBuilder, source: Any, target: Any, value: Any) -> Any:
    scalar = context.cast(builder, value, source, target.scalar)
    first = builder.insert_element(target.vector(ir.Undefined), scalar, ir.IntType(32)(0))
    return shuffle(builder, first, [0] * WIDTH)


lower_cast(types.Number, SimdType)(broadcast)


def llvm(name: str, result: ir.Type | None = None) -> Emit:
    def emit(builder: ir.IRBuilder, *arguments: ir.Value) -> ir.Value:
        shape = ir.FunctionType(result or arguments[0].type, [each.type for each in arguments])
        function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}")
        return builder.call(function, arguments)

    return emit


def opaque(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """The same vector, but without mask registers LLVM cannot see how it was made."""
    if _HAS_MASKS:
        return value
    hidden = llvm("arithmetic.fence.v16f32")(builder, builder.bitcast(value, FLOATS.vector))
    return builder.bitcast(hidden, value.type)


def _as_mask(builder: ir.IRBuilder, flags: ir.Value) -> ir.Value:
    return opaque(builder, builder.sext(flags, _MASK.vector))


def _flags(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
    """One bit for each lane."""
    return mask if _HAS_MASKS else builder.icmp_signed("<", mask, mask.type(None))


def _binary(function: Any, rules: dict[SimdType, Emit], result: Any = None) -> None:
    """Teach Numba a two-argument operator or builtin."""

    def typer(left: Any, right: Any) -> Any:
        for vector in rules:
            if vector in (left, right) and all(
                each == vector or isinstance(each, types.Number) for each in (left, right)
            ):
                return (result or vector)(vector, vector)
        return None

    type_callable(function)(lambda context: typer)
    lower_builtin(function, SimdType, SimdType)(
        lambda context, builder, signature, values: rules[signature.args[0]](builder, *values)
    )


def _compare(sign: str) -> Emit:
    return lambda builder, a, b: _as_mask(builder, builder.fcmp_ordered(sign, a, b))


def _equal(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return _as_mask(builder, builder.icmp_unsigned("==", a, b))


def _pick(sign: str) -> Emit:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _fusable(name: str) -> Emit:
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=_FUSE)


_Builder = ir.IRBuilder
for _add in (operator.add, operator.iadd):
    _binary(_add, {FLOATS: _fusable("fadd"), BITS: _Builder.add})
for _multiply in (operator.mul, operator.imul):
    _binary(_multiply, {FLOATS: _fusable("fmul"), BITS: _Builder.mul})
_binary(operator.sub, {FLOATS: _fusable("fsub")})
_binary(operator.truediv, {FLOATS: _Builder.fdiv})
_binary(operator.and_, {_MASK: _Builder.and_, BITS: _Builder.and_})
_binary(operator.or_, {_MASK: _Builder.or_})
_binary(operator.eq, {BITS: _equal}, _MASK)
_binary(operator.xor, {BITS: _Builder.xor})
_binary(operator.rshift, {BITS: _Builder.lshr})
_binary(operator.lt, {FLOATS: _compare("<")}, _MASK)
_binary(operator.gt, {FLOATS: _compare(">")}, _MASK)
_binary(min, {FLOATS: _pick("<")})
_binary(max, {FLOATS: _pick(">")})
type_callable(abs)(lambda context: lambda value: FLOATS if value == FLOATS else None)
type_callable(operator.invert)(lambda context: lambda value: _MASK if value == _MASK else None)
lower_builtin(operator.invert, SimdType)(lambda _, builder, __, values: builder.not_(*values))
lower_builtin(abs, SimdType)(lambda _, builder, __, values: llvm("fabs.v16f32")(builder, *values))


def _function(signature: Any, emit: Emit) -> Any:
    """A one-argument function for compiled code."""

    def typer(context: Any, value: Any) -> Any:
        return signature, lambda _, builder, __, values: emit(builder, *values)

    return intrinsic(typer)


def _fold(combine: Emit, span: int) -> Emit:
    """Combine each run of `span` lanes, in a fixed order, and leave the result in all of them."""

    def emit(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        for step in (step for step in (1, 2, 4, 8) if step < span):
            value = combine(builder, value, _swapped(step)(builder, value))
        return value

    return emit


def _swapped(step: int) -> Emit:
    return lambda builder, value: shuffle(builder, value, [lane ^ step for lane in range(WIDTH)])


def _eight(builder: ir.IRBuilder, value: ir.Value, start: int) -> ir.Value:
    return shuffle(builder, value, list(range(start, start + 8)))


def _as_bits(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
    return builder.zext(builder.bitcast(_flags(builder, mask), ir.IntType(WIDTH)), ir.IntType(64))


def _from_bits(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    flags = ir.VectorType(ir.IntType(1), WIDTH)
    return _as_mask(builder, builder.bitcast(builder.trunc(bits, ir.IntType(WIDTH)), flags))


def _reduce(name: str) -> Emit:
    reduce = llvm(f"vector.reduce.{name}.v16i1", ir.IntType(1))
    return lambda builder, mask: reduce(builder, _flags(builder, mask))


def _first(emit: Emit) -> Emit:
    return lambda builder, value: builder.extract_element(emit(builder, value), ir.IntType(32)(0))


splat = _function(FLOATS(FLOATS), lambda builder, value: value)
sqrt = _function(FLOATS(FLOATS), llvm("sqrt.v16f32"))
floor = _function(FLOATS(FLOATS), llvm("floor.v16f32"))
to_bits = _function(BITS(FLOATS), lambda builder, value: builder.fptosi(value, BITS.vector))
to_floats = _function(FLOATS(BITS), lambda builder, value: builder.sitofp(value, FLOATS.vector))
raw = _function(BITS(FLOATS), lambda builder, value: builder.bitcast(value, BITS.vector))
from_raw = _function(FLOATS(BITS), lambda builder, value: builder.bitcast(value, FLOATS.vector))
any_of = _function(types.boolean(_MASK), _reduce("or"))
all_of = _function(types.boolean(_MASK), _reduce("and"))
as_bits = _function(types.int64(_MASK), _as_bits)
count = _function(types.int64(_MASK), lambda builder, mask: builder.ctpop(_as_bits(builder, mask)))
from_bits = _function(_MASK(types.int64), _from_bits)
lowest = _function(types.float32(FLOATS), _first(_fold(_pick("<"), WIDTH)))
highest = _function(types.float32(FLOATS), _first(_fold(_pick(">"), WIDTH)))
total = _function(types.float32(FLOATS), _first(_fold(_Builder.fadd, WIDTH)))
_beside = _function(FLOATS(FLOATS), _swapped(1))
_below = _function(FLOATS(FLOATS), _swapped(BLOCK))
# 1 in the lanes whose partner in those swaps is to the right, or below, and else -1.
_rightward = _function(FLOATS(FLOATS), lambda *_: FLOATS.vector((1 - LANES % 2 * 2).tolist()))
_downward = _function(
    FLOATS(FLOATS), lambda *_: FLOATS.vector((1 - LANES // BLOCK % 2 * 2).tolist())
)


@intrinsic
def where(context: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Each lane from `chosen` where the mask holds, else from `otherwise`."""
    kind = BITS if BITS in (chosen, otherwise) else FLOATS

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(_flags(builder, values[0]), *values[1:])

    return kind(_MASK, kind, kind), emit


@intrinsic
def permute_halves(context: Any, vector: Any, lanes: Any) -> Any:
    """In each lane, the one of that number, modulo eight, in the same half of the vector."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # LLVM has no such operation for all processors, and seldom finds this one by itself.
        if "+avx2" in context.codegen().magic_tuple()[2].split(","):
            low, high = (
                llvm("x86.avx2.permps")(builder, *(_eight(builder, each, half) for each in values))
                for half in (0, 8)
            )
            return shuffle(builder, low, list(range(WIDTH)), high)
        found, lanes = values[0], builder.and_(values[1], BITS.vector([7] * WIDTH))
        lanes = builder.or_(lanes, BITS.vector([lane & 8 for lane in range(WIDTH)]))
        for lane in map(ir.IntType(32), range(WIDTH)):
            picked = builder.extract_element(values[0], builder.extract_element(lanes, lane))
            found = builder.insert_element(found, picked, lane)
        return found

    return FLOATS(FLOATS, BITS), emit


@intrinsic
def sum_halves(context: Any, vector: Any) -> Any:
    """The sum of the first eight lanes and the sum of the last eight."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = _fold(_Builder.fadd, WIDTH // 2)(builder, *values)
        halves = [builder.extract_element(sums, ir.IntType(32)(i)) for i in (0, WIDTH // 2)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.float32, 2)(FLOATS), emit


@inline
def saturate(value: Simd) -> Simd:
    """Clamp to [0, 1]; NaN becomes 0."""
    return min(max(value, 0.0), 1.0)


@inline
def mix(start: Simd, end: Simd, share: Simd) -> Simd:
    return start + (end - start) * share


@inline
def slope(value: Simd) -> Simd:
    """How much a value changes across one pixel of the block."""
    return abs(_beside(value) - value) + abs(_below(value) - value)


@inline
def gradient(value: Simd) -> tuple[Simd, Simd]:
    """Its change for one pixel to the right, and for one pixel down."""
    across, down = _beside(value) - value, _below(value) - value
    return across * _rightward(across), down * _downward(down)
