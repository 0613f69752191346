"""Encodes RGB frames and audio into media files."""

from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import ColorRange

from tests.support.synthetic_frames import FPS

TIME_BASE = Fraction(1, 90_000)
"""The MPEG system clock, used for explicit timestamps."""
BIT_RATE = 2_000_000
"""In bits per second. High enough for older codecs to encode test frames with little loss."""
AUDIO_SAMPLE_RATE_HZ = 8000

# The ITU-T H.273 codes of these standards, for both matrix coefficients and color primaries.
BT709 = 1
BT2020 = 9

_FAST_ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "18"},
    "libx265": {"preset": "ultrafast", "crf": "16", "x265-params": "log-level=none"},
    "libvpx": {"deadline": "realtime", "cpu-used": "8"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
    "libsvtav1": {"preset": "11"},
    "dnxhd": {"profile": "dnxhr_lb"},
}
_SCALER_COLORSPACES = {BT709: "ITU709", BT2020: "BT2020"}


def write_video(
    path,
    frames,
    size=None,
    *,
    muxer=None,
    muxer_options=None,
    timestamps_s=None,
    rotation_degrees=0,
    mirror=False,
    **stream_settings,
):
    """Encode `frames` at `size` (width, height), and return `path`.

    `rotation_degrees` (counterclockwise) and `mirror` set the display matrix.
    `stream_settings` are passed to `add_video_stream`.
    """
    height, width = frames[0].shape[:2]
    with av.open(path, "w", muxer, container_options=muxer_options) as container:
        stream = add_video_stream(container, size or (width, height), **stream_settings)
        if rotation_degrees or mirror:
            stream.set_display_rotation(rotation_degrees, hflip=mirror)
        if timestamps_s is not None:
            stream.cctx.time_base = TIME_BASE
        encode_frames(stream, frames, timestamps_s)
    return path


def add_video_stream(
    container, size, codec="libx264", fps=FPS, pix_fmt="yuv420p", options=(), **codec_attributes
):
    """`options` are encoder options. `codec_attributes` are set on the codec context."""
    stream = container.add_stream(codec, fps, _FAST_ENCODER_OPTIONS.get(codec, {}) | dict(options))
    stream.cctx.width, stream.cctx.height = size
    for name, value in {"pix_fmt": pix_fmt, "bit_rate": BIT_RATE, **codec_attributes}.items():
        setattr(stream.cctx, name, value)
    return stream


def encode_frames(stream, frames, timestamps_s=None):
    """Encode and mux `frames`, which are 8-bit or 16-bit RGB arrays, then flush the encoder."""
    codec = stream.cctx
    for index, image in enumerate(frames):
        pixel_format = "rgb24" if image.dtype == np.uint8 else "rgb48le"
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), pixel_format).reformat(
            codec.width,
            codec.height,
            codec.pix_fmt,
            dst_colorspace=_SCALER_COLORSPACES.get(codec.colorspace, "ITU601"),
            dst_color_range=codec.color_range or ColorRange.MPEG,
        )
        if timestamps_s is not None:
            frame.pts = round(timestamps_s[index] * TIME_BASE.denominator)
            frame.time_base = TIME_BASE
        stream.container.mux(stream.encode(frame))
    stream.container.mux(stream.encode())


def add_audio_stream(container):
    return container.add_stream("aac", AUDIO_SAMPLE_RATE_HZ, layout="mono")


def encode_audio(stream, duration_s, corrupt=False):
    """Encode and mux white noise. With `corrupt`, overwrite the payload of every packet."""
    sample_count = int(AUDIO_SAMPLE_RATE_HZ * duration_s)
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, (1, sample_count))
    frame = av.AudioFrame.from_ndarray(noise.astype(np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts = AUDIO_SAMPLE_RATE_HZ, 0
    for packet in [*stream.encode(frame), *stream.encode()]:
        if corrupt:
            packet.update(b"\x5a" * packet.size)
        stream.container.mux(packet)


def overwrite_bytes(path, marker, offset, replacement):
    """Write `replacement` at `offset` bytes from the first occurrence of `marker` in the file."""
    content = bytearray(path.read_bytes())
    start = content.index(marker) + offset
    content[start : start + len(replacement)] = replacement
    path.write_bytes(content)
    return path
