"""Decoding chosen packets of a stored video, without its container."""

from collections.abc import Iterable, Iterator

import av
from av import VideoCodecContext, VideoFrame

from vidpipe.errors import BadClipError
from vidpipe.packets import MAX_PIXELS, Encoding

STORED_CODECS = ("h264", "mpeg4")

Packet = tuple[int, bytes | memoryview]
"""The index of a frame, and its bytes."""


def decode_packets(encoding: Encoding, packets: Iterable[Packet]) -> Iterator[VideoFrame]:
    """Takes packets in decoding order. Yields frames in display order, with `pts` their index."""
    if encoding.codec not in STORED_CODECS:
        raise BadClipError(f"{encoding.codec!r} is not a codec of stored video")
    decoder = av.CodecContext.create(encoding.codec, "r")
    assert isinstance(decoder, VideoCodecContext)
    decoder.extradata = encoding.codec_config
    decoder.thread_count = 1
    decoder.options = {"max_pixels": str(MAX_PIXELS)}
    for index, data in packets:
        # Decoders read a little past the end, so the bytes go into a packet's padded buffer.
        packet = av.Packet(len(data))
        packet.update(data)
        packet.pts = index
        yield from decoder.decode(packet)
    yield from decoder.decode(None)
