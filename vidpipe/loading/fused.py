"""Crop, bilinear resize, flip and colour conversion in one pass, touching only the crop."""

import numpy as np
from numpy.typing import NDArray

from vidpipe.compiling import compiled
from vidpipe.loading.crops import Window
from vidpipe.media.pixels import Planes

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Taps = tuple[NDArray[np.uint32], Floats]
"""For each output sample: the source sample before it, and the share of the one after."""

_kernel = compiled(fastmath={"contract"})
_inner = compiled(fastmath={"contract"}, forceinline=True, _nrt=False)


def paint_window(planes: Planes, box: Window, flipped: bool, out: Bytes) -> None:
    """Fills (H, W, 3) `out`. Needs frames of at least four pixels a side."""
    edges = float(box.left), float(box.top), float(box.width), float(box.height)
    _paint(*planes, edges, flipped, out.reshape(len(out), -1))


@_kernel
def _paint(
    y: Bytes,
    u: Bytes,
    v: Bytes,
    width: int,
    chroma_cell: int,
    matrix: Floats,
    box: tuple[float, float, float, float],
    flipped: bool,
    out: Bytes,
) -> None:
    left, top, across, down = box
    rows, columns, cell = len(out), out.shape[1] // 3, chroma_cell
    luma_x = _taps(left, across, columns, width, flipped)
    chroma_x = _taps(left / cell, across / cell, columns, -(-width // cell), flipped)
    luma_rows, luma_shares = _taps(top, down, rows, len(y), False)
    chroma_rows, chroma_shares = _taps(top / cell, down / cell, rows, len(u), False)
    # Two scaled rows of each plane, by the parity of their source row, stay in the first cache.
    scaled, held = np.empty((6, columns), np.float32), np.full(4, -1)
    words, picked = np.empty(width, np.uint32), np.empty(columns, np.uint32)
    for row in range(rows):
        above, chroma_above = np.int64(luma_rows[row]), np.int64(chroma_rows[row])
        for source in (above, above + 1):
            if held[source & 1] != source:
                held[source & 1] = source
                _pick(y[source], y[source], luma_x[0], words, picked)
                _blend(picked, 0, luma_x[1], scaled[source & 1])
        for source in (chroma_above, chroma_above + 1):
            if held[2 + (source & 1)] != source:
                held[2 + (source & 1)] = source
                _pick(u[source], v[source], chroma_x[0], words, picked)
                _blend(picked, 0, chroma_x[1], scaled[2 + (source & 1)])
                _blend(picked, 16, chroma_x[1], scaled[4 + (source & 1)])
        luma_share = 1 - luma_shares[row] if above & 1 else luma_shares[row]
        chroma_share = 1 - chroma_shares[row] if chroma_above & 1 else chroma_shares[row]
        _convert(scaled, np.float32(luma_share), np.float32(chroma_share), matrix, out[row])


@_kernel
def _taps(start: float, length: float, count: int, limit: int, reverse: bool) -> Taps:
    before, shares = np.empty(count, np.uint32), np.empty(count, np.float32)
    for i in range(count):
        position = start + ((count - 1 - i if reverse else i) + 0.5) * (length / count) - 0.5
        position = min(max(position, 0), limit - 1)
        before[i] = min(int(position), limit - 2)
        shares[i] = position - before[i]
    return before, shares


@_inner
def _pick(
    a: Bytes,
    b: Bytes,
    before: NDArray[np.uint32],
    words: NDArray[np.uint32],
    picked: NDArray[np.uint32],
) -> None:
    """Lookups cannot be vectorised, so each fetches both neighbours from two rows in one word."""
    for x in range(
        np.uint64(min(before[0], before[-1])), np.uint64(max(before[0], before[-1]) + 1)
    ):
        after = x + np.uint64(1)
        words[x] = np.uint32(a[x] | a[after] << 8 | b[x] << 16 | b[after] << 24)
    for i in range(len(picked)):
        picked[i] = words[before[i]]


@_inner
def _blend(picked: NDArray[np.uint32], shift: int, shares: Floats, out: Floats) -> None:
    for i in range(len(out)):
        first = np.float32(np.uint8(picked[i] >> shift))
        out[i] = first + (np.float32(np.uint8(picked[i] >> (shift + 8))) - first) * shares[i]


@_inner
def _convert(
    rows: Floats, luma_share: float, chroma_share: float, matrix: Floats, out: Bytes
) -> None:
    red = matrix[0, 0], matrix[0, 1], matrix[0, 2], matrix[0, 3]
    green = matrix[1, 0], matrix[1, 1], matrix[1, 2], matrix[1, 3]
    blue = matrix[2, 0], matrix[2, 1], matrix[2, 2], matrix[2, 3]
    for x in range(rows.shape[1]):
        y = rows[0, x] + (rows[1, x] - rows[0, x]) * luma_share
        u = rows[2, x] + (rows[3, x] - rows[2, x]) * chroma_share - np.float32(128)
        v = rows[4, x] + (rows[5, x] - rows[4, x]) * chroma_share - np.float32(128)
        out[3 * x] = _level(red, y, u, v)
        out[3 * x + 1] = _level(green, y, u, v)
        out[3 * x + 2] = _level(blue, y, u, v)


@_inner
def _level(factors: tuple[float, ...], y: float, u: float, v: float) -> np.uint8:
    value = factors[3] + np.float32(0.5) + factors[0] * y + factors[1] * u + factors[2] * v
    return np.uint8(min(max(np.int32(value), np.int32(0)), np.int32(255)))
