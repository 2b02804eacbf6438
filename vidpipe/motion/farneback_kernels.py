"""The compiled stages of Farneback's method. They work row by row, to stay in the cache.

Filter taps arrive as tuples: a tuple's length is part of its type, so the loops over them unroll.
"""

import numpy as np
from numpy.typing import NDArray

from vidpipe.compiling import compiled
from vidpipe.motion.lanes import COEFFICIENTS, LANES, compare_pixels

Floats = NDArray[np.float32]
Taps = tuple[float, ...]

_kernel = compiled(fastmath={"contract"}, error_model="numpy")
_stage = compiled(fastmath={"contract"}, error_model="numpy", _nrt=False)
_f32 = np.float32


@_kernel
def expand(image: Floats, g: Taps, xg: Taps, xxg: Taps, inverse: Taps) -> Floats:
    """Fits a quadratic around each pixel: its y, x, yy, xx and xy factors, pixel after pixel."""
    height, width = image.shape
    reach, stride = len(g) - 1, COEFFICIENTS * width
    out = np.empty((height + 1) * stride + COEFFICIENTS * 2 * LANES, np.float32)
    out[height * stride :] = 0  # whole vectors are read, also at the end
    moments = np.empty((3, width + 2 * reach), np.float32)
    for y in range(height):
        _column_moments(image, y, g, xg, xxg, moments)
        for row in range(3):
            _repeat_ends(moments[row], reach, width)
        _row_moments(moments, g, xg, xxg, inverse, width, out[y * stride :])
    return out


@_stage
def _column_moments(image: Floats, y: int, g: Taps, xg: Taps, xxg: Taps, out: Floats) -> None:
    height, width = image.shape
    reach = len(g) - 1
    plain, first, second = out[0, reach:], out[1, reach:], out[2, reach:]
    for x in range(width):
        plain[x], first[x], second[x] = image[y, x] * g[0], 0, 0
    for k in range(1, reach + 1):
        above, below, a, b, c = (
            image[max(y - k, 0)],
            image[min(y + k, height - 1)],
            g[k],
            xg[k],
            xxg[k],
        )
        for x in range(width):
            total, difference = above[x] + below[x], below[x] - above[x]
            plain[x] += a * total
            first[x] += b * difference
            second[x] += c * total


@_stage
def _row_moments(
    rows: Floats, g: Taps, xg: Taps, xxg: Taps, inverse: Taps, width: int, out: Floats
) -> None:
    reach = len(g) - 1
    linear, constant, square, mixed = inverse
    for x in range(width):
        centre = np.uint64(x + reach)
        one, y, yy = rows[0, centre] * g[0], rows[1, centre] * g[0], rows[2, centre] * g[0]
        along = xx = xy = _f32(0)
        for k in range(1, len(g)):
            left, right = np.uint64(x + reach - k), np.uint64(x + reach + k)
            total = rows[0, right] + rows[0, left]
            one += total * g[k]
            xx += total * xxg[k]
            along += (rows[0, right] - rows[0, left]) * xg[k]
            y += (rows[1, right] + rows[1, left]) * g[k]
            xy += (rows[1, right] - rows[1, left]) * xg[k]
            yy += (rows[2, right] + rows[2, left]) * g[k]
        out[5 * x], out[5 * x + 1] = y * linear, along * linear
        out[5 * x + 2], out[5 * x + 3] = one * constant + yy * square, one * constant + xx * square
        out[5 * x + 4] = xy * mixed


@_stage
def _repeat_ends(row: Floats, margin: int, width: int) -> None:
    for i in range(margin):
        row[i], row[margin + width + i] = row[margin], row[margin + width - 1]


@_kernel
def refine(
    first: Floats,
    second: Floats,
    flow: Floats,
    trust: Floats,
    area: float,
    triples: Taps,
    singles: Taps,
) -> None:
    """One iteration, in place on (2, H, W) `flow`.

    The window is as wide as three times the length of `triples`, plus that of `singles`.
    """
    _, height, width = flow.shape
    window, padded = 3 * len(triples) + len(singles), -(-width // LANES) * LANES
    half, stride = window // 2, COEFFICIENTS * width
    offsets, weights = np.zeros(padded, np.int32), np.zeros((4, padded), np.float32)
    outside, compared = np.empty(padded, np.float32), np.empty((5, padded), np.float32)
    ring, equations = np.zeros((window, 5, width), np.float32), np.empty((5, width), np.float32)
    totals = np.zeros((5, width), np.float64)  # a running float32 sum would drift
    columns, thirds = (
        np.empty((5, width + window), np.float32),
        np.empty(width + window, np.float32),
    )
    sums = np.empty((5, width), np.float32)
    for y in range(-half, height + half):
        if y == -half or 0 < y < height:  # the outermost rows repeat
            row = max(y, 0)
            _locate(flow[0, row], flow[1, row], row, height, offsets, weights, outside)
            _compare(first[row * stride :], second, offsets, weights, stride, compared)
            _equations(compared, flow[0, row], flow[1, row], outside, trust[row], equations)
        for term in range(5):
            _slide(
                equations[term], ring[(y + half) % window, term], totals[term], columns[term, half:]
            )
            if y >= half:
                _repeat_ends(columns[term], half, width)
                _sum_along(columns[term], thirds, triples, singles, sums[term])
        if y >= half:
            _solve(sums, flow[0, y - half], flow[1, y - half], area)


@_stage
def _locate(
    dx: Floats,
    dy: Floats,
    y: int,
    height: int,
    offsets: NDArray[np.int32],
    weights: Floats,
    outside: Floats,
) -> None:
    width = len(dx)
    for x in range(width):
        across, down = _f32(np.int32(x)) + dx[x], _f32(y) + dy[x]
        left, top = np.floor(across), np.floor(down)
        inside = (left >= 0) & (left < _f32(width - 1)) & (top >= 0) & (top < _f32(height - 1))
        offset = np.int32(np.int32(top) * np.int32(width) + np.int32(left))
        offsets[x] = np.int32(COEFFICIENTS * offset) if inside else np.int32(0)
        right, lower = across - left, down - top
        upper, lower = (_f32(1) - lower if inside else _f32(0)), (lower if inside else _f32(0))
        weights[0, x], weights[1, x] = upper - right * upper, right * upper
        weights[2, x], weights[3, x] = lower - right * lower, right * lower
        outside[x] = (
            _f32(1) if inside else _f32(2)
        )  # with no second quadratic, the mean is the first


@_stage
def _compare(
    own: Floats,
    other: Floats,
    offsets: NDArray[np.int32],
    weights: Floats,
    stride: int,
    out: Floats,
) -> None:
    for x in range(0, len(offsets), LANES):
        compare_pixels(own, other, offsets, weights, stride, x, out)


@_stage
def _equations(
    compared: Floats, dx: Floats, dy: Floats, outside: Floats, trust: Floats, out: Floats
) -> None:
    """Each pixel's share of the normal equations: three matrix terms and two right-hand sides."""
    for x in range(len(dx)):
        scale = outside[x] * trust[x]
        yy, xx, xy = compared[2, x] * scale, compared[3, x] * scale, compared[4, x] * scale
        down = compared[0, x] * trust[x] + yy * dy[x] + xy * dx[x]
        across = compared[1, x] * trust[x] + xy * dy[x] + xx * dx[x]
        out[0, x], out[1, x], out[2, x] = yy * yy + xy * xy, (yy + xx) * xy, xx * xx + xy * xy
        out[3, x], out[4, x] = yy * down + xy * across, xy * down + xx * across


@_stage
def _slide(new: Floats, oldest: Floats, totals: NDArray[np.float64], out: Floats) -> None:
    for x in range(len(new)):
        total = totals[x] + (np.float64(new[x]) - np.float64(oldest[x]))
        oldest[x], totals[x], out[x] = new[x], total, total


@_stage
def _sum_along(row: Floats, thirds: Floats, triples: Taps, singles: Taps, out: Floats) -> None:
    """Sums of three first: fifteen neighbours then take eight loads."""
    for x in range(len(row) - 3):
        thirds[x] = row[x] + row[x + 1] + row[x + 2]
    for x in range(len(out)):
        total = _f32(0)
        for k in range(len(triples)):
            total += thirds[x + 3 * k]
        for k in range(len(singles)):
            total += row[x + 3 * len(triples) + k]
        out[x] = total


@_stage
def _solve(sums: Floats, dx: Floats, dy: Floats, area: float) -> None:
    damping = 1e-3 * area * area
    for x in range(len(dx)):
        yy, xy, xx = np.float64(sums[0, x]), np.float64(sums[1, x]), np.float64(sums[2, x])
        down, across = np.float64(sums[3, x]), np.float64(sums[4, x])
        inverse = _f32(1) / _f32(yy * xx - xy * xy + damping)
        dx[x], dy[x] = (
            _f32(yy * across - xy * down) * inverse,
            _f32(xx * down - xy * across) * inverse,
        )
