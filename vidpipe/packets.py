"""Packet tables, which say what bytes each frame of a stored clip needs."""

from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from vidpipe.errors import BadClipError

PACKET = np.dtype(
    [("offset", "<u8"), ("size", "<u4"), ("crc", "<u4"), ("frame", "<u4"), ("flags", "<u4")]
)
MAX_PIXELS = 8192 * 8192
MAX_FRAMES = 5_000_000

KEYFRAME = 1
DISPOSABLE = 2  # no other frame refers to it

PacketTable = NDArray[Any]
"""PACKET rows in decoding order. Offsets count from the start of the member."""


@dataclass(frozen=True, slots=True)
class Encoding:
    """How to decode one member."""

    extension: str
    codec: str
    codec_config: bytes
    num_frames: int
    width: int
    height: int
    fps: float


@dataclass(frozen=True)
class Encoded:
    """Describes a member that has just been written to a file."""

    encoding: Encoding
    packets: PacketTable


Result = tuple[IO[bytes], Encoded] | BadClipError
"""What a recipe makes of one clip."""


def packets_needed(table: PacketTable, frames: NDArray[np.int64]) -> NDArray[np.int64]:
    """The rows to decode, in order, to get these frames. Groups of pictures must be closed."""
    wanted = np.zeros(len(table), bool)
    wanted[frames] = True
    wanted = wanted[table["frame"]]
    flags = table["flags"]
    group = np.cumsum(flags & KEYFRAME, dtype=np.int64)
    last_wanted = np.full(group[-1] + 1, -1)
    np.maximum.at(last_wanted, group[wanted], np.flatnonzero(wanted))
    leads_to_wanted = np.arange(len(table)) <= last_wanted[group]
    return np.flatnonzero(wanted | (leads_to_wanted & (flags & DISPOSABLE == 0)))
