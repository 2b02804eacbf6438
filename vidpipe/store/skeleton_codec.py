"""Skeletons as `.npy` members, in one packet. `height` counts bodies and `width` joints."""

import zlib
from typing import IO

import numpy as np
from numpy.typing import NDArray

from vidpipe.errors import DamagedError
from vidpipe.packets import KEYFRAME, PACKET, Encoded, Encoding

CODEC = "skeleton"


def write_skeleton(joints: NDArray[np.float32], file: IO[bytes], fps: float) -> Encoded:
    """Takes (T, body, joint, xyz)."""
    values = np.ascontiguousarray(joints, "<f4")
    np.save(file, values)
    row = file.tell() - values.nbytes, values.nbytes, zlib.crc32(values.tobytes()), 0, KEYFRAME
    num_frames, bodies, num_joints, _ = values.shape
    encoding = Encoding("npy", CODEC, b"", num_frames, num_joints, bodies, fps)
    return Encoded(encoding, np.array([row], PACKET))


def decode_skeleton(packet: bytes | memoryview, encoding: Encoding) -> NDArray[np.float32]:
    shape = encoding.num_frames, encoding.height, encoding.width, 3
    try:
        return np.frombuffer(packet, "<f4").reshape(shape)
    except ValueError as error:
        raise DamagedError("it does not have the size that its index gives") from error
