"""Flow fields as bytes, with bounded error. `docs/store-format.md` specifies the format.

A grid is rebuilt from one sample by doubling its columns and rows in turn. Each new sample is
predicted by cubic interpolation, and only a quantised correction is stored. Decoding is in
integers, so every machine gets the same values.
"""

import functools
import struct
import threading
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import zstandard
from numpy.typing import NDArray

from vidpipe.compiling import compiled
from vidpipe.errors import BadClipError, DamagedError
from vidpipe.fields import Field, Flow
from vidpipe.packets import KEYFRAME, PACKET, Encoded, Encoding

CODEC = "flow"
_MAGIC = b"VPF1"
_LENGTH = struct.Struct("<I")
_HEADER = struct.Struct("<HHB5B")  # width, height, cell, steps
_MAX_CELLS = 1 << 26

_UNITS_PER_PIXEL = 256
_MAX_PIXELS = 1 << 16
_MEAN_ERROR_UNITS = 0.0298 * _UNITS_PER_PIXEL

# Quantiser steps in units, for the last pass, the one before it, and so on. The coarsest set that
# meets the mean error is used. The first bounds the worst error, and the last meets any mean.
_STEP_SETS = (
    (64, 64, 32, 32, 16),
    (48, 40, 32, 24, 16),
    (32, 32, 24, 24, 16),
    (24, 20, 16, 16, 12),
    (8, 8, 8, 8, 8),
)

_ZERO = np.iinfo(np.int32).min  # stands for a value that is exactly zero
_ZERO_BYTE, _ESCAPE_BYTE = 127, -128

Integers = NDArray[np.int32]


class _Zstd(threading.local):
    def __init__(self) -> None:
        self.decompressor = zstandard.ZstdDecompressor()


_zstd = _Zstd()


def at_least_one(fields: Iterable[Field]) -> Iterator[Field]:
    field = None
    for field in fields:
        yield field
    if field is None:
        raise BadClipError("flow needs at least two frames")


def write_flow(fields: Iterable[Field], file: IO[bytes], fps: float) -> Encoded:
    file.write(_MAGIC)
    rows: list[tuple[int, ...]] = []
    for field in at_least_one(fields):
        data = encode_field(field)
        file.write(_LENGTH.pack(len(data)))
        rows.append((file.tell(), len(data), zlib.crc32(data), len(rows), KEYFRAME))
        file.write(data)
    encoding = Encoding("flow", CODEC, b"", len(rows), field.width, field.height, fps)
    return Encoded(encoding, np.array(rows, PACKET))


def decode_flow(member: bytes) -> Flow:
    """The `.flow` member of a WebDataset sample as (T, H, W, 2) float32 pixels."""
    if not member.startswith(_MAGIC):
        raise DamagedError("these bytes are not vidpipe flow")
    flows, position = [], len(_MAGIC)
    while position < len(member):
        start = position + _LENGTH.size
        position = start + int.from_bytes(member[position:start], "little")
        flows.append(decode_field(member[start:position]).dense())
    if len({flow.shape for flow in flows}) != 1:
        raise DamagedError("flow needs one or more fields, all of one size")
    return np.stack(flows)


def encode_field(field: Field) -> bytes:
    rows, columns, _ = field.grid.shape
    if not np.abs(field.grid).max() < _MAX_PIXELS:
        raise ValueError(f"flow must be finite and below {_MAX_PIXELS} pixels")
    vectors = np.ascontiguousarray(field.grid, np.float32).view(np.int64).ravel()
    targets = _to_units(vectors.take(_coding_order(rows, columns)).view(np.float32))
    for steps in _STEP_SETS:
        codes = targets.copy()
        rebuilt = _rebuild(codes, rows, columns, np.array(steps, np.int32), True)
        if _mean_error(rebuilt, vectors.view(np.float32)) <= _MEAN_ERROR_UNITS:
            break
    small, large = _split_codes(codes)
    body = zstandard.compress(small.tobytes() + large.astype("<i4").tobytes(), 1)
    return _HEADER.pack(field.width, field.height, field.cell, *steps) + body


def decode_field(data: bytes | memoryview) -> Field:
    try:
        width, height, cell, *steps = _HEADER.unpack_from(data)
        rows, columns = -(-height // cell), -(-width // cell)
        count, body = 2 * rows * columns, data[_HEADER.size :]
        if not (cell <= 2 and 0 < rows * columns <= _MAX_CELLS):
            raise ValueError("impossible size")
        if not count <= zstandard.frame_content_size(body) <= 5 * count:
            raise ValueError("wrong length")
        raw = _zstd.decompressor.decompress(body)
        codes = _join_codes(np.frombuffer(raw, np.int8, count), np.frombuffer(raw[count:], "<i4"))
    except (struct.error, zstandard.ZstdError, ValueError, ZeroDivisionError) as error:
        raise DamagedError(f"a flow field cannot be decoded: {error}") from error
    units = _rebuild(codes, rows, columns, np.array(steps, np.int32), False)
    grid = np.multiply(units, 1 / _UNITS_PER_PIXEL, dtype=np.float32)
    return Field(grid.reshape(rows, columns, 2), width, height, cell)


@functools.lru_cache(maxsize=4)
def _coding_order(rows: int, columns: int) -> NDArray[np.int64]:
    cells = np.arange(rows * columns).reshape(rows, columns)
    passes = [cells[:1, :1]]
    for level in reversed(range(_num_levels(rows, columns))):
        gap = 1 << level
        passes += [cells[:: 2 * gap, gap :: 2 * gap], cells[gap :: 2 * gap, ::gap]]
    return np.concatenate(passes, axis=None)


@compiled()
def _num_levels(rows: int, columns: int) -> int:
    levels = 0
    while 1 << levels < max(rows, columns):
        levels += 1
    return levels


@compiled()
def _rebuild(codes: Integers, rows: int, columns: int, steps: Integers, encode: bool) -> Integers:
    """Returns (rows, 2 * columns) units. To encode, `codes` holds targets, which it replaces."""
    grid = np.zeros((1, 2), np.int32)
    _correct(grid[0], codes[:2], steps[4], encode)
    used = 2
    for level in range(_num_levels(rows, columns) - 1, -1, -1):
        height, width = ((rows - 1) >> level) + 1, ((columns - 1) >> level) + 1
        finer = np.empty((height, 2 * width), np.int32)
        used += _add_columns(grid, finer, codes[used:], steps[min(2 * level + 1, 4)], encode)
        used += _add_rows(finer, codes[used:], steps[min(2 * level, 4)], encode)
        grid = finer
    return grid


@compiled()
def _add_columns(coarse: Integers, fine: Integers, codes: Integers, step: int, encode: bool) -> int:
    """Fills the even rows of `fine`. Each (dx, dy) moves as one 64-bit word."""
    known = coarse.shape[1] // 2
    count = fine.shape[1] - 2 * known
    padded, new = np.empty(2 * known + 6, np.int32), np.empty(count, np.int32)
    padded_cells, new_cells = padded.view(np.int64), new.view(np.int64)
    coarse_cells, fine_cells = coarse.view(np.int64), fine.view(np.int64)
    for row in range(len(coarse)):
        for i in range(known):
            padded_cells[i + 1] = coarse_cells[row, i]
        padded_cells[0] = padded_cells[1]
        padded_cells[known + 1] = padded_cells[known + 2] = padded_cells[known]
        _predict(padded, padded[2:], padded[4:], padded[6:], new)
        _correct(new, codes[row * count :], step, encode)
        fine_cells[2 * row, 2 * known - 2] = coarse_cells[row, known - 1]
        for i in range(count // 2):
            fine_cells[2 * row, 2 * i] = coarse_cells[row, i]
            fine_cells[2 * row, 2 * i + 1] = new_cells[i]
    return len(coarse) * count


@compiled()
def _add_rows(grid: Integers, codes: Integers, step: int, encode: bool) -> int:
    height, count = grid.shape
    last = (height - 1) // 2 * 2
    for row in range(1, height, 2):
        below, far_below = grid[min(row + 1, last)], grid[min(row + 3, last)]
        _predict(grid[max(row - 3, 0)], grid[row - 1], below, far_below, grid[row])
        _correct(grid[row], codes[row // 2 * count :], step, encode)
    return height // 2 * count


@compiled()
def _predict(a: Integers, b: Integers, c: Integers, d: Integers, between: Integers) -> None:
    for i in range(len(between)):
        between[i] = np.int32(9 * (b[i] + c[i]) - a[i] - d[i] + 8) >> 4


@compiled()
def _correct(values: Integers, codes: Integers, step: int, encode: bool) -> None:
    if encode:
        per_step = 1 / step
        for i in range(len(values)):
            code = np.int32(np.rint((codes[i] - values[i]) * per_step))
            zero = np.int32(_ZERO if values[i] else 0)
            codes[i] = zero if codes[i] == _ZERO else code
    for i in range(len(values)):
        values[i] = np.int32(0) if codes[i] == _ZERO else np.int32(values[i] + codes[i] * step)


@compiled()
def _to_units(pixels: Flow) -> Integers:
    units = np.empty(len(pixels), np.int32)
    for i in range(len(pixels)):
        rounded = np.int32(np.rint(pixels[i] * np.float32(_UNITS_PER_PIXEL)))
        units[i] = np.int32(_ZERO) if pixels[i] == 0 else rounded
    return units


@compiled()
def _mean_error(rebuilt: Integers, pixels: Flow) -> float:
    """In units. An integer sum vectorises without depending on the machine's order of adding."""
    units, total = rebuilt.ravel(), 0
    scale = np.float32(_UNITS_PER_PIXEL)
    for i in range(len(pixels) // 2):
        dx = np.float32(units[2 * i]) - pixels[2 * i] * scale
        dy = np.float32(units[2 * i + 1]) - pixels[2 * i + 1] * scale
        total += int(np.int32(np.sqrt(dx * dx + dy * dy) * scale))
    return total / _UNITS_PER_PIXEL / (len(pixels) // 2)


@compiled()
def _split_codes(codes: Integers) -> tuple[NDArray[np.int8], Integers]:
    small = np.empty(len(codes), np.int8)
    for i in range(len(codes)):
        fitted = codes[i] if _ESCAPE_BYTE < codes[i] < _ZERO_BYTE else _ESCAPE_BYTE
        small[i] = _ZERO_BYTE if codes[i] == _ZERO else fitted
    return small, codes[small == _ESCAPE_BYTE]


@compiled()
def _join_codes(small: NDArray[np.int8], large: Integers) -> Integers:
    codes, escapes = np.empty(len(small), np.int32), 0
    for i in range(len(small)):
        codes[i] = _ZERO if small[i] == _ZERO_BYTE else small[i]
        escapes += small[i] == _ESCAPE_BYTE
    if escapes != len(large):
        raise ValueError("wrong number of large corrections")
    position = 0
    for value in large:  # nearly all are in the first, coarse passes
        while small[position] != _ESCAPE_BYTE:
            position += 1
        codes[position] = value
        position += 1
    return codes
