"""Test media with known content, written and read without vidpipe."""

import io
from fractions import Fraction

import av
import cv2
import numpy as np

HERE = {"workers": 0, "progress": False}
BITS = 16
MOTIONS = np.array([(1 + 2.5 * np.sin(t / 3), -1 + 2 * np.cos(t / 2)) for t in range(23)])


def barcodes(count, first=0, width=128, height=48):
    """Frames whose stripes spell their number in binary."""
    for number in range(first, first + count):
        stripes = (number >> (np.arange(width) * BITS // width) & 1) * 200 + 30
        yield np.broadcast_to(stripes[None, :, None], (height, width, 3)).astype(np.uint8)


def read_barcodes(frames):
    frames = np.asarray(frames)
    centres = ((np.arange(BITS) + 0.5) * frames.shape[2] / BITS).astype(int)
    return ((frames[:, :, centres].mean(axis=(1, 3)) > 128) @ (1 << np.arange(BITS))).tolist()


def moving_texture(motions, width=208, height=144, seed=0):
    """Frame t + 1 is frame t moved by motions[t] = (dx, dy)."""
    noise = np.random.default_rng(seed).normal(size=(512, 512, 3)).astype(np.float32)
    texture = cv2.GaussianBlur(noise * 0.3 + noise[..., :1], (0, 0), 3)
    texture = np.clip(128 + 45 * texture / texture.std(), 0, 255).astype(np.uint8)
    for x, y in np.cumsum([(0, 0), *motions], axis=0):
        shift = np.array([[1, 0, x - 150], [0, 1, y - 150]], float)
        yield cv2.warpAffine(
            texture, shift, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP
        )


def write_video(
    path,
    frames,
    *,
    fps=25,
    codec="libx264",
    pix_fmt="yuv420p",
    options=None,
    container_options=None,
    rotation=None,
    colour=None,
    milliseconds=None,
):
    """`colour` is (matrix, range). `milliseconds` gives each frame its own time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    defaults = {"crf": "10", "preset": "veryfast"} if codec == "libx264" else {}
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, Fraction(fps), defaults | (options or {}))
        coder = stream.codec_context
        coder.pix_fmt = pix_fmt
        if codec != "libx264":
            coder.bit_rate = 2_000_000
        if rotation:
            stream.set_display_rotation(*rotation)
        if milliseconds is not None:
            coder.time_base = Fraction(1, 1000)
        for index, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            if colour:
                frame = frame.reformat(
                    format=pix_fmt, dst_colorspace=colour[0], dst_color_range=colour[1]
                )
            if index == 0:
                coder.width, coder.height = frame.width, frame.height
                if colour:
                    coder.colorspace = frame.colorspace
                    coder.color_range = frame.color_range
            if milliseconds is not None:
                frame.pts, frame.time_base = milliseconds[index], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_clip(path, code, count=6, **options):
    """A short video whose first frame has this barcode."""
    codec = {".webm": "libvpx-vp9", ".avi": "mpeg4"}.get(path.suffix, "libx264")
    return write_video(path, barcodes(count, code), codec=codec, **options)


def write_frames(folder, count, first=0, pattern="img_{:05d}.jpg"):
    """Numbered from 1."""
    folder.mkdir(parents=True)
    for number, picture in enumerate(barcodes(count, first), 1):
        cv2.imwrite(str(folder / pattern.format(number)), picture)
    return folder


def write_audio(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux(stream.encode(frame) + stream.encode())


def decode(video):
    """A plain sequential decode of a path or of bytes, turned upright."""
    file = io.BytesIO(video) if isinstance(video, bytes) else str(video)
    with av.open(file) as container:
        frames = container.decode(video=0)
        return np.stack([np.rot90(f.to_ndarray(format="rgb24"), f.rotation // 90) for f in frames])


def luma_psnr(a, b):
    """Of luma as video holds it, in 219 levels."""
    weights = np.array([0.299, 0.587, 0.114], np.float32) * 219 / 255
    error = np.mean([np.mean((x @ weights - y @ weights) ** 2) for x, y in zip(a, b, strict=True)])
    return 10 * np.log10(255**2 / max(error, 1e-2))
