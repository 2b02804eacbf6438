"""Storing a source's bitstream as it is, so that its pixels stay exact."""

import itertools
import zlib
from collections.abc import Iterator
from fractions import Fraction
from typing import IO

import av
import numpy as np
from av import VideoFrame

from vidpipe.errors import BadClipError
from vidpipe.media.containers import blame_clip, open_container
from vidpipe.media.encode import describe_mp4
from vidpipe.media.pixels import UPRIGHT, plane_array
from vidpipe.media.seek import STORED_CODECS, Packet, decode_packets
from vidpipe.media.source import open_video, video_stream
from vidpipe.packets import KEYFRAME, PACKET, Encoded, Encoding
from vidpipe.watch import watch

WHOLE_FILE = "file"
"""The codec of a member that is a copy of its source, and is decoded from its start."""

_CHUNK_BYTES = 1 << 20


def remux_if_exact(
    source: IO[bytes],
    target: IO[bytes],
    *,
    max_short_side: int | None,
    max_keyframe_interval: int | None,
) -> Encoded | None:
    """Copies the packets into an MP4, if every group of pictures then decodes alone, unchanged."""
    if not _worth_trying(source, max_short_side, max_keyframe_interval):
        return None
    with open_video(source) as video:
        size = video.width, video.height
        if video.orientation != UPRIGHT:
            return None
        index_of_pts, checksums = {}, []
        for index, frame in enumerate(video.frames):
            if (frame.width, frame.height) != size:
                return None
            index_of_pts[frame.pts] = index
            checksums.append(_checksum(frame))
    if list(index_of_pts) != sorted(pts for pts in index_of_pts if pts is not None):
        return None
    try:
        _remux(source, target, index_of_pts, video.fps)
        encoded = describe_mp4(target, own_encoding=False)
        with blame_clip():
            exact = list(_checksums_by_group(target, encoded)) == list(enumerate(checksums))
    except BadClipError:  # the source decoded above, so it is this form of it that does not work
        return None
    return encoded if exact else None


def copy_whole(source: IO[bytes], target: IO[bytes], extension: str) -> Encoded:
    with open_video(source) as video:
        num_frames = sum(1 for _ in video.frames)
    source.seek(0)
    rows = []
    while chunk := source.read(_CHUNK_BYTES):
        rows.append((target.tell(), len(chunk), zlib.crc32(chunk), 0, 0))
        target.write(chunk)
    size = video.width, video.height
    encoding = Encoding(extension, WHOLE_FILE, b"", num_frames, *size, float(video.fps))
    return Encoded(encoding, np.array(rows, PACKET))


def _worth_trying(source: IO[bytes], max_short_side: int | None, max_interval: int | None) -> bool:
    with open_container(source) as container:
        stream = video_stream(container)
        codec = stream.codec_context
        if codec.name not in STORED_CODECS or codec.pix_fmt not in ("yuv420p", "yuvj420p"):
            return False
        if max_short_side and min(codec.width, codec.height) > max_short_side:
            return False
        interval = 0
        for packet in watch.steps(container.demux(stream)):
            interval = 1 if packet.is_keyframe else interval + (packet.size > 0)
            if max_interval and interval > max_interval:
                return False
    return True


def _remux(
    source: IO[bytes], target: IO[bytes], index_of_pts: dict[int | None, int], fps: Fraction
) -> None:
    with open_container(source) as container, av.open(target, "w", format="mp4") as output:
        template = video_stream(container)
        stream = output.add_stream_from_template(template)
        stream.time_base = 1 / fps
        delay = template.codec_context.reorder_depth
        shown = (p for p in container.demux(template) if p.size and p.pts in index_of_pts)
        for position, packet in enumerate(shown):
            packet.pts, packet.dts = index_of_pts[packet.pts], position - delay
            packet.duration, packet.time_base, packet.stream = 1, 1 / fps, stream
            output.mux(packet)


def _checksums_by_group(file: IO[bytes], encoded: Encoded) -> Iterator[tuple[int | None, object]]:
    table = encoded.packets

    def packets(start: int, stop: int) -> Iterator[Packet]:
        for offset, size, _, frame, _ in table[start:stop].tolist():
            file.seek(offset)
            yield frame, file.read(size)

    starts = np.flatnonzero(table["flags"] & KEYFRAME).tolist()
    for start, stop in itertools.pairwise([*starts, len(table)]):
        for frame in decode_packets(encoded.encoding, packets(start, stop)):
            yield frame.pts, _checksum(frame)


def _checksum(frame: VideoFrame) -> object:
    crc = 0
    for plane in frame.planes:
        crc = zlib.crc32(np.ascontiguousarray(plane_array(plane)), crc)  # type: ignore[arg-type]
    return crc, frame.colorspace, frame.color_range == 2
