"""Moves vectors to and from arrays."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from taugym.jit.compiled import inline, intrinsic
from taugym.jit.simd.arithmetic import (
    BITS,
    BLOCK,
    FLOATS,
    WIDTH,
    Simd,
    SimdType,
    broadcast,
    llvm,
    opaque,
    shuffle,
)

_ZIPPED = [(four, j) for four in range(0, WIDTH, 4) for j in (0, WIDTH, 1, WIDTH + 1)]


def _address(context: Any, builder: Any, array_type: Any, place: Any, pointee: Any) -> Any:
    array, at = place
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), pointee.as_pointer())


def _holding(array: Any) -> SimdType:
    return FLOATS if array.dtype == types.float32 else BITS


@intrinsic
def load(context: Any, array: Any, start: Any) -> Any:
    """The vector at flat index `start` of a contiguous array of 32-bit floats or integers."""
    kind = _holding(array)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, kind.vector), align=4)

    return kind(array, types.intp), emit


@intrinsic
def load_halves(context: Any, array: Any, first: Any, second: Any) -> Any:
    """A vector of the eight entries at one flat index, and then the eight at another."""
    kind = _holding(array)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        run = ir.VectorType(kind.vector.element, WIDTH // 2)
        halves = (_address(context, builder, array, (values[0], at), run) for at in values[1:])
        return _joined(builder, [builder.load(each, align=4) for each in halves])

    return kind(array, types.intp, types.intp), emit


@intrinsic
def load_all(context: Any, array: Any, start: Any, count: Any) -> Any:
    """A tuple of `count` vectors, from one after another."""
    kind, total = _holding(array), count.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, array, values[:2], kind.vector)
        found = [
            builder.load(builder.gep(first, [cgutils.intp_t(i)]), align=4) for i in range(total)
        ]
        return context.make_tuple(builder, signature.return_type, found)

    return types.UniTuple(kind, total)(array, types.intp, count), emit


@intrinsic
def repeat(context: Any, array: Any, start: Any, count: Any) -> Any:
    """What `gather` gives if all lanes have the same start."""
    kind, total = _holding(array), count.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, array, values[:2], kind.vector.element)
        read = (builder.load(builder.gep(first, [cgutils.intp_t(i)])) for i in range(total))
        found = [broadcast(context, builder, kind.scalar, kind, each) for each in read]
        return context.make_tuple(builder, signature.return_type, found)

    return types.UniTuple(kind, total)(array, types.intp, count), emit


@intrinsic
def prefetch(context: Any, array: Any, at: Any) -> Any:
    """Start to bring an entry into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values, ir.IntType(8))
        for_reading = (ir.IntType(32)(each) for each in (0, 3, 1))
        llvm("prefetch.p0", ir.VoidType())(builder, address, *for_reading)

    return types.void(array, types.intp), emit


@intrinsic
def store(context: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector at flat index `start` of such an array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[:2], values[2].type)
        # LLVM would store a choice between old and new under a mask, which AMD's AVX2 does slowly.
        builder.store(opaque(builder, values[2]), address, align=4)

    return types.void(array, types.intp, _holding(array)), emit


def _runs(context: Any, builder: Any, array_type: Any, array: Any, starts: Any) -> list[Any]:
    """A pointer for each lane. The lanes go through memory, which is quicker than unpacking."""
    spilled = cgutils.alloca_once(builder, starts.type)
    builder.store(starts, spilled)
    lanes = builder.bitcast(spilled, ir.IntType(32).as_pointer())
    barrier = ir.FunctionType(ir.VoidType(), [lanes.type])  # or LLVM would skip the memory
    builder.asm(barrier, "", "r,~{memory}", [lanes], side_effect=True)
    data = context.make_array(array_type)(context, builder, array).data
    places = (builder.gep(lanes, [cgutils.intp_t(lane)]) for lane in range(WIDTH))
    read = (builder.load(place) for place in places)
    return [builder.gep(data, [builder.zext(each, cgutils.intp_t)]) for each in read]


def _joined(builder: Any, parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    middle = len(parts) // 2
    front, back = _joined(builder, parts[:middle]), _joined(builder, parts[middle:])
    return shuffle(builder, front, list(range(2 * front.type.count)), back)


def _transposed(builder: Any, vectors: list[Any]) -> list[Any]:
    """Within each four lanes, vector i's lane j becomes vector j's lane i."""
    for _ in range(2):
        vectors = [
            shuffle(builder, vectors[i], [four + j + half for four, j in _ZIPPED], vectors[i + 2])
            for i in (0, 1)
            for half in (0, 2)
        ]
    return vectors


def _read_runs(builder: Any, pointers: list[Any], offset: Any, run: ir.VectorType) -> list[Any]:
    moved = (builder.gep(each, [offset]) for each in pointers)
    return [builder.load(builder.bitcast(each, run.as_pointer()), align=4) for each in moved]


@intrinsic
def gather(context: Any, array: Any, starts: Any, count: Any) -> Any:
    """`count` vectors, whose lanes are the entries from each lane's flat index on.

    The count is a multiple of 4. Plain loads and shuffles beat the gather instructions.
    """
    kind, total = _holding(array), count.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers, found = _runs(context, builder, array, *values[:2]), []
        run = ir.VectorType(kind.vector.element, 4)
        for first in range(0, total, 4):
            rows = _read_runs(builder, pointers, cgutils.intp_t(first), run)
            found += _transposed(builder, [_joined(builder, rows[i::4]) for i in range(4)])
        return context.make_tuple(builder, signature.return_type, found)

    return types.UniTuple(kind, total)(array, BITS, count), emit


@intrinsic
def gather_squares(context: Any, array: Any, starts: Any, pitch: Any) -> Any:
    """The two entries at each lane's flat index, and the two that are `pitch` further on."""
    kind = _holding(array)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _runs(context, builder, array, *values[:2])
        pair = ir.VectorType(kind.vector.element, 2)
        offsets = cgutils.intp_t(0), values[2]
        above, below = (_read_runs(builder, pointers, at, pair) for at in offsets)
        rows = [_joined(builder, list(both)) for both in zip(above, below, strict=True)]
        found = _transposed(builder, [_joined(builder, rows[i::4]) for i in range(4)])
        return context.make_tuple(builder, signature.return_type, found)

    return types.UniTuple(kind, 4)(array, BITS, types.intp), emit


@intrinsic
def scatter(context: Any, array: Any, starts: Any, vectors: Any) -> Any:
    """The reverse of `gather`, for a tuple of a multiple of four vectors."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = _runs(context, builder, array, *values[:2])
        given = cgutils.unpack_tuple(builder, values[2])
        for first in range(0, len(given), 4):
            rows = _transposed(builder, given[first : first + 4])
            for lane, pointer in enumerate(pointers):
                run = shuffle(builder, rows[lane % 4], [lane // 4 * 4 + i for i in range(4)])
                moved = builder.gep(pointer, [cgutils.intp_t(first)])
                builder.store(run, builder.bitcast(moved, run.type.as_pointer()), align=4)

    return types.void(array, BITS, vectors), emit


@intrinsic
def load_block(context: Any, image: Any, pixel: Any, width: Any) -> Any:
    """The block at flat index `pixel` of an image of 32-bit numbers."""
    kind = _holding(image)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, pixel, width = values
        starts = (builder.add(pixel, builder.mul(width, width.type(row))) for row in range(BLOCK))
        run = ir.VectorType(kind.vector.element, BLOCK)
        rows = (_address(context, builder, image, (array, start), run) for start in starts)
        return _joined(builder, [builder.load(each, align=4) for each in rows])

    return kind(image, types.intp, types.intp), emit


@intrinsic
def store_block(context: Any, image: Any, pixel: Any, width: Any, channels: Any) -> Any:
    """Write a tuple of channels to the block at flat index `pixel`: bytes, or one of floats."""
    count = len(channels)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array, pixel, width, packed = values
        planes = cgutils.unpack_tuple(builder, packed)
        side = BLOCK * count
        order = list(range(WIDTH))
        if image.dtype == types.uint8:  # a pixel's channels become the bytes of one word
            words = [builder.fptosi(plane, BITS.vector) for plane in planes]
            shifted = (builder.shl(w, BITS.vector([8 * c] * WIDTH)) for c, w in enumerate(words))
            whole = functools.reduce(builder.or_, shifted)
            planes = [builder.bitcast(whole, ir.VectorType(ir.IntType(8), 4 * WIDTH))]
            order = [4 * lane + c for lane in range(WIDTH) for c in range(count)]
        for row in range(BLOCK):
            run = shuffle(builder, planes[0], order[row * side : (row + 1) * side])
            start = builder.add(pixel, builder.mul(width, width.type(row)))
            at = builder.mul(start, start.type(count))
            builder.store(run, _address(context, builder, image, (array, at), run.type), align=1)

    return types.void(image, types.intp, types.intp, channels), emit


@inline
def store_all(array: Any, start: int, vectors: Simd) -> None:
    """Write a tuple of vectors, one after another."""
    for row, vector in enumerate(vectors):
        store(array, start + row * WIDTH, vector)
