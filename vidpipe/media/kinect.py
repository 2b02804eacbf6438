"""The `.skeleton` text files of NTU RGB+D, parsed in one compiled pass."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidpipe.compiling import compiled
from vidpipe.errors import BadClipError

JOINTS = 25
MAX_BYTES = 64 << 20

_MAX_FRAMES, _MAX_BODIES = 100_000, 6
_JOINT_FIELDS = 12
_NEWLINE, _SPACE, _ZERO, _POINT, _MINUS, _PLUS, _E, _COMMA = b"\n 0.-+e,"
_POWERS = 10.0 ** np.arange(-64, 64)
_PROBLEMS = (
    "",
    "the file is cut off",
    f"expected the number of frames, up to {_MAX_FRAMES:,}",
    f"expected the number of bodies, up to {_MAX_BODIES}",
    "expected a body's tracking id",
    f"expected the number of joints, {JOINTS}",
    "expected a joint's x, y and z",
    "there is more after the last frame",
)
_FINE, _CUT_OFF, _BAD_FRAMES, _BAD_BODIES, _BAD_ID, _BAD_JOINTS, _BAD_XYZ, _EXTRA = range(8)

# These allocate nothing, and counting references to `text` would take longer than the parsing.
_inner = compiled(forceinline=True, _nrt=False)

Text = NDArray[np.uint8]
Integers = NDArray[np.int64]


class Sightings(NamedTuple):
    """One row for each body in each frame."""

    num_frames: int
    frames: Integers
    ids: NDArray[np.uint64]
    joints: NDArray[np.float32]


def parse_skeleton(data: bytes) -> Sightings:
    if len(data) > MAX_BYTES:
        raise BadClipError(f"the file is over the limit of {MAX_BYTES >> 20} MiB")
    data = data.removeprefix(b"\xef\xbb\xbf")
    text = np.frombuffer(data + b"\n", np.uint8)  # every scan below stops at a line end
    starts = _line_starts(text, np.flatnonzero(text == _NEWLINE))
    room = len(starts) // (JOINTS + 2) + 1
    frames, ids = np.empty(room, np.int64), np.empty(room, np.uint64)
    joints = np.empty((room, JOINTS, 3), np.float32)
    problem, line, num_frames, count = _parse(text, starts, frames, ids, joints)
    ends_in_joint = count > 0 and frames[count - 1] == num_frames - 1 and line == len(starts) - 1
    if ends_in_joint and len(data[starts[line] :].split()) < _JOINT_FIELDS:
        problem = _CUT_OFF
    if problem:
        position = starts[line] if line < len(starts) else len(data.rstrip())
        number = data.count(b"\n", 0, position) + 1
        raise BadClipError(f"line {number}: {_PROBLEMS[problem]}")
    return Sightings(num_frames, frames[:count], ids[:count], joints[:count])


@compiled()
def _line_starts(text: Text, ends: Integers) -> Integers:
    """Where the first word of each line is, leaving out blank lines."""
    starts, count, position = np.empty(len(ends), np.int64), 0, 0
    for end in ends:
        while position < end and text[position] <= _SPACE:
            position += 1
        starts[count] = position
        count += position < end
        position = end + 1
    return starts[:count]


@_inner
def _parse(
    text: Text,
    starts: Integers,
    frames: Integers,
    ids: NDArray[np.uint64],
    joints: NDArray[np.float32],
) -> tuple[int, int, int, int]:
    """Returns a problem, the last line read, and the numbers of frames and of sightings."""
    line, count, lines = 0, 0, len(starts)
    if lines == 0:
        return _CUT_OFF, 0, 0, 0
    num_frames = _count(text, starts[0], _MAX_FRAMES)
    if num_frames < 0:
        return _BAD_FRAMES, 0, 0, 0
    for frame in range(num_frames):
        line += 1
        bodies = _count(text, starts[line], _MAX_BODIES) if line < lines else 0
        if bodies < 0:
            return _BAD_BODIES, line, num_frames, count
        if line + bodies * (JOINTS + 2) >= lines:
            return _CUT_OFF, lines, num_frames, count
        for _body in range(bodies):
            frames[count] = frame
            ids[count], end = _digits(text, starts[line + 1], np.uint64(0))
            if end == starts[line + 1] or text[end] > _SPACE:
                return _BAD_ID, line + 1, num_frames, count
            if _count(text, starts[line + 2], JOINTS) != JOINTS:
                return _BAD_JOINTS, line + 2, num_frames, count
            line += 2
            count += 1
            for joint in range(JOINTS):
                line += 1
                position = starts[line]
                for axis in range(3):
                    joints[count - 1, joint, axis], position = _number(text, position)
                    if position < 0:
                        return _BAD_XYZ, line, num_frames, count
    return (_FINE, line, num_frames, count) if line + 1 == lines else (_EXTRA, line + 1, 0, 0)


@_inner
def _digits(text: Text, position: int, value: np.uint64) -> tuple[np.uint64, int]:
    """Appends digits to `value`. Tracking ids have 17, which a float would not keep."""
    while _ZERO <= text[np.uint64(position)] <= _ZERO + 9:
        value = value * np.uint64(10) + np.uint64(text[np.uint64(position)] - _ZERO)
        position += 1
    return value, position


@_inner
def _count(text: Text, start: int, limit: int) -> int:
    """A line of one whole number up to `limit`, or -1."""
    value, end = _digits(text, start, np.uint64(0))
    is_number = 0 < end - start < 10 and value <= limit
    while text[end] <= _SPACE and text[end] != _NEWLINE:
        end += 1
    return int(np.int64(value)) if is_number and text[end] == _NEWLINE else -1


@_inner
def _number(text: Text, position: int) -> tuple[float, int]:
    """A decimal and the start of the next word, which is -1 if either is not on this line."""
    negative = text[position] == _MINUS
    start = position + negative
    mantissa, position = _digits(text, start, np.uint64(0))
    length, exponent = position - start, 0
    if text[position] == _POINT or text[position] == _COMMA:
        start = position + 1
        mantissa, position = _digits(text, start, mantissa)
        length, exponent = length + position - start, start - position
    if text[position] | 32 == _E:
        sign = text[position + 1]
        start = position + 1 + (sign in (_MINUS, _PLUS))
        power, position = _digits(text, start, np.uint64(0))
        exponent += int(np.int64(min(power, np.uint64(99)))) * (-1 if sign == _MINUS else 1)
    is_valid = 0 < length < 20 and -64 <= exponent < 16 and text[position] <= _SPACE
    while text[position] <= _SPACE and text[position] != _NEWLINE:
        position += 1
    if not is_valid or text[position] == _NEWLINE:
        return 0.0, -1
    return float(mantissa) * _POWERS[exponent + 64] * (1 - 2 * negative), position
