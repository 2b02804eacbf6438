"""Writing MP4 files."""

import zlib
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import IO

import av
import numpy as np
from av import VideoFrame, VideoStream
from av.video.frame import PictureType

from vidpipe.media.containers import open_container
from vidpipe.media.pixels import Converter, Picture, copy_colour_tags, doubled_frame, frame_of
from vidpipe.media.source import exact_rate
from vidpipe.packets import DISPOSABLE, KEYFRAME, PACKET, Encoded, Encoding

KEYFRAME_INTERVAL = 24

_LOSSLESS = {"qp": "0", "preset": "ultrafast", "g": "16"}
# A fixed quantiser, because a rate factor would starve noise of bits.
_FOR_BROWSERS = {"qp": "12", "preset": "veryfast", "tune": "psnr"}
# Dots are too small to predict, so searching for motion gains little.
FOR_DOTS = _FOR_BROWSERS | {"preset": "ultrafast", "x264-params": "8x8dct=1:cabac=1"}
COMPACT = {"crf": "28", "preset": "superfast"}


def for_seeking(crf: float) -> dict[str, str]:
    """Short closed groups whose B-frames nothing refers to, so that readers can skip them."""
    return {
        "crf": str(crf),
        "preset": "veryfast",
        "tune": "fastdecode,psnr",
        # Without cpu-independent, x264's AVX-512 code gives other bytes from run to run.
        "x264-params": f"keyint={KEYFRAME_INTERVAL}:scenecut=0:bframes=3:b-adapt=0:b-pyramid=none"
        ":cpu-independent=1",
    }


def intra_only(crf: float) -> dict[str, str]:
    """Every frame stands alone. MPEG-4 decodes such frames twice as fast as H.264."""
    step = str(min(max(round(5 * 2 ** ((crf - 20) / 6)), 1), 31))
    return {"codec": "mpeg4", "g": "1", "qmin": step, "qmax": step, "b": "1000M"}


class VideoWriter:
    """Encodes frames at a steady rate. The first frame sets size, pixel format and colour tags."""

    def __init__(self, file: IO[bytes], fps: float | Fraction, options: Mapping[str, str]) -> None:
        self._container = av.open(file, "w", format="mp4")
        # MPEG-4 takes time bases with denominators up to 65535.
        self._rate = 1 / (1 / exact_rate(fps)).limit_denominator(65535)
        self._options = dict(options)
        self.codec = self._options.pop("codec", "libx264")
        self._stream: VideoStream | None = None
        self.num_frames = 0

    def write(self, frame: VideoFrame) -> None:
        self._stream = self._stream or self._add_stream(frame)
        frame.pts, frame.time_base, frame.duration = self.num_frames, 1 / self._rate, 1
        frame.pict_type = PictureType.NONE  # else the source's keyframes would be forced
        self._container.mux(self._stream.encode(frame))
        self.num_frames += 1

    def _add_stream(self, frame: VideoFrame) -> VideoStream:
        codec = "libx264rgb" if frame.format.is_rgb else self.codec
        stream = self._container.add_stream(codec, self._rate, self._options)
        assert isinstance(stream, VideoStream)
        coder = stream.codec_context
        coder.width, coder.height, coder.pix_fmt = frame.width, frame.height, frame.format.name
        coder.thread_count = 1  # the bytes depend on it
        copy_colour_tags(frame, coder)
        return stream

    def close(self) -> None:
        if self._stream is not None:
            self._container.mux(self._stream.encode())
            self._stream = None
        self._container.close()


def write_video(
    frames: Iterable[VideoFrame], file: IO[bytes], fps: float | Fraction, options: Mapping[str, str]
) -> None:
    writer = VideoWriter(file, fps, options)
    try:
        for frame in frames:
            writer.write(frame)
    finally:
        writer.close()


def write_lossless(pictures: Iterable[Picture], file: IO[bytes], fps: float) -> Encoded:
    """Takes RGB or grey pictures."""
    write_video(map(frame_of, pictures), file, fps, _LOSSLESS)
    return describe_mp4(file)


def write_for_browsers(
    pictures: Iterable[Picture],
    file: IO[bytes],
    fps: float | Fraction,
    *,
    doubled: bool = False,
    options: Mapping[str, str] = _FOR_BROWSERS,
) -> None:
    """Browsers play only lossy 4:2:0, so an odd side repeats its last row or column.

    4:2:0 shares one colour among four pixels. `doubled` gives each of the picture's its own.
    """

    def padded(picture: Picture) -> VideoFrame:
        margins = [(0, side % 2) for side in picture.shape[:2]] + [(0, 0)] * (picture.ndim - 2)
        frame = frame_of(np.pad(picture, margins, "edge"))
        return Converter(frame.width, frame.height).yuv(frame)

    write_video(map(doubled_frame if doubled else padded, pictures), file, fps, options)


def describe_mp4(file: IO[bytes], *, own_encoding: bool = True) -> Encoded:
    """Lists the packets of an MP4 in which each is one frame.

    In vidpipe's own encodings, nothing refers to a frame that is decoded after a later one.
    """
    with open_container(file) as container:
        stream = container.streams.video[0]
        rows, times = [], []
        for packet in container.demux(stream):
            if packet.size:
                flags = KEYFRAME * packet.is_keyframe
                rows.append((packet.pos, packet.size, zlib.crc32(packet), 0, flags))
                times.append(packet.pts or 0)
        table = np.array(rows, PACKET)
        table["frame"][np.argsort(times)] = np.arange(len(table))
        if own_encoding:
            table["flags"][table["frame"] < np.maximum.accumulate(table["frame"])] |= DISPOSABLE
        codec = stream.codec_context
        fps = float(stream.average_rate or 0)
        config = codec.extradata or b""
        encoding = Encoding("mp4", codec.name, config, len(table), codec.width, codec.height, fps)
    return Encoded(encoding, table)
