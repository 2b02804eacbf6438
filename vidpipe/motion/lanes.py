"""The one step of Farneback's method that the compiler cannot vectorise by itself."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
COEFFICIENTS = 5

_OWN_SHARES = [0.5, 0.5, 0.5, 0.5, 0.25, 0, 0, 0]
_OTHER_SHARES = [-0.5, -0.5, 0.5, 0.5, 0.25, 0, 0, 0]


@intrinsic
def compare_pixels(
    _context: Any, own: Any, other: Any, offsets: Any, weights: Any, stride: Any, x: Any, out: Any
) -> Any:
    """For the 8 pixels from `x`: samples `other` bilinearly and combines it with `own`.

    Both hold five coefficients a pixel, so one 8-lane load fetches a whole neighbour. `offsets`
    index `other`, whose rows are `stride` apart. `weights` is (4, W), and `out` is (5, W).
    """
    return types.void(own, other, offsets, weights, stride, x, out), _emit


def _emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    own, other, offsets, weights, stride, x, out = (
        context.make_array(kind)(context, builder, value)
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(signature.args, values, strict=True)
    )
    vector, whole = ir.VectorType(ir.FloatType(), LANES), ir.IntType(64)

    def plus(base: Any, amount: int) -> Any:
        return builder.add(base, whole(amount))

    def in_row(array: Any, row: int, column: Any) -> Any:
        width = cgutils.unpack_tuple(builder, array.shape)[1]
        return builder.add(builder.mul(width, whole(row)), column)

    def lanes_at(array: Any, index: Any) -> Any:
        return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())

    def shuffled(a: Any, b: Any, order: list[int]) -> Any:
        return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), LANES)(order))

    def sum_of_products(pairs: list[tuple[Any, Any]]) -> Any:
        total, *rest = (builder.fmul(a, b, flags=["contract"]) for a, b in pairs)
        for product in rest:
            total = builder.fadd(total, product, flags=["contract"])
        return total

    pixels = []
    for column in (plus(x, lane) for lane in range(LANES)):
        top = builder.sext(builder.load(builder.gep(offsets.data, [column])), whole)
        corners = [plus(row, side) for row in (top, builder.add(top, stride)) for side in (0, 5)]
        terms = []
        for row, corner in enumerate(corners):
            weight = builder.load(builder.gep(weights.data, [in_row(weights, row, column)]))
            single = builder.insert_element(vector(None), weight, ir.IntType(32)(0))
            loaded = builder.load(lanes_at(other, corner), align=4)
            terms.append((loaded, shuffled(single, single, [0] * LANES)))
        mine = builder.load(lanes_at(own, builder.mul(column, whole(COEFFICIENTS))), align=4)
        both = [(mine, vector(_OWN_SHARES)), (sum_of_products(terms), vector(_OTHER_SHARES))]
        pixels.append(sum_of_products(both))
    # Transposes 8x8, by swapping blocks of one, two and four lanes.
    for size in (1, 2, 4):
        low = [i + (LANES - size) * bool(i & size) for i in range(LANES)]
        for first in (i for i in range(LANES) if not i & size):
            pair = pixels[first], pixels[first + size]
            pixels[first] = shuffled(*pair, low)
            pixels[first + size] = shuffled(*pair, [i + size for i in low])
    for row in range(COEFFICIENTS):
        builder.store(pixels[row], lanes_at(out, in_row(out, row, x)), align=4)
    return context.get_dummy_value()
