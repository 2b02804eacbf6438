"""Numbered image files as a video."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import av
from av import VideoCodecContext, VideoFrame

from vidpipe.errors import BadClipError
from vidpipe.media.source import SourceVideo, exact_rate
from vidpipe.packets import MAX_PIXELS
from vidpipe.watch import watch

_CODECS = {b"\xff\xd8": "mjpeg", b"\x89P": "png", b"BM": "bmp", b"RI": "webp"}


def image_video(
    names: Sequence[str], read: Callable[[str], bytes], fps: float, from_seconds: float = 0
) -> SourceVideo:
    """The frames begin at or before `from_seconds`."""
    first = max(min(int(from_seconds * fps) - 1, len(names) - 1), 0)
    return SourceVideo(_frames(names, read, exact_rate(fps), first), exact_rate(fps), 0)


def _frames(
    names: Sequence[str], read: Callable[[str], bytes], fps: Fraction, first: int
) -> Iterator[VideoFrame]:
    for index in range(first, len(names)):
        frame = _decode(names[index], read(names[index]))
        frame.pts, frame.time_base = index, 1 / fps
        yield frame


def _decode(name: str, data: bytes) -> VideoFrame:
    if data[:2] not in _CODECS:
        raise BadClipError(f"{name} is not a JPEG, PNG, BMP or WebP image")
    decoder = av.CodecContext.create(_CODECS[data[:2]], "r")
    assert isinstance(decoder, VideoCodecContext)
    decoder.thread_count = 1
    decoder.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
    packet = av.Packet(len(data))
    packet.update(data)
    try:
        frames = watch.call(lambda: decoder.decode(packet) or decoder.decode(None))
    except av.error.MemoryError:
        raise
    except av.FFmpegError:
        frames = []
    if not frames:
        raise BadClipError(f"{name} is damaged or cut off")
    return frames[0]
