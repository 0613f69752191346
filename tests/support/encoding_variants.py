"""Writers that encode the same frames with different containers, codecs, metadata and defects.

`ENCODING_VARIANTS[name](directory, frames)` writes RGB frames of `FRAME_SIZE` at `FPS`, and
returns the path of the file.
"""

from fractions import Fraction
from functools import partial

import av
import numpy as np
from av.video.reformatter import ColorRange, ColorTrc

from tests.support.hdr_encoding import convert_to_hlg, convert_to_pq
from tests.support.synthetic_frames import FPS, FRAME_SIZE
from tests.support.video_writer import (
    BT709,
    BT2020,
    add_audio_stream,
    add_video_stream,
    encode_audio,
    encode_frames,
    overwrite_bytes,
    write_video,
)

FIELD_OFFSET_PX = 8
"""The horizontal offset between the two fields of an interlaced frame, as in a fast pan."""
SHORT_GOP_SIZE = 5
"""In frames. Decoding recovers at the next intra frame, so a short GOP confines an error."""
CORRUPT_PACKETS = slice(6, 9)
"""Three packets within the second GOP."""
TRUNCATED_PACKET_BYTES = 8
"""A truncated file ends this far into a packet."""
MATROSKA_DURATION_HEADER = b"\x44\x89\x88"
"""The ID and size of the Duration element. Its value is a big-endian double, in milliseconds."""
AVI_FRAME_COUNT_OFFSET = 40
"""The byte offset of `dwLength` from the start of the `strh` chunk."""
LATIN1_TEXT = b"\xe9t\xe9\xff"
"""Invalid as UTF-8."""


def create_writer(filename, **settings):
    """Return a variant that passes `settings` to `write_video`."""
    return lambda directory, frames: write_video(directory / filename, frames, **settings)


def create_transforming_writer(transform, **settings):
    """Return a variant that applies `transform` to each frame before encoding."""
    return lambda directory, frames: write_video(
        directory / "transformed.mp4", [transform(frame) for frame in frames], **settings
    )


def create_black_bar_writer(top=0, bottom=0, left=0, right=0):
    """Return a variant that adds black bars, whose sizes are in pixels."""
    padding = ((top, bottom), (left, right), (0, 0))
    return create_transforming_writer(partial(np.pad, pad_width=padding))


def create_hdr_writer(transform, color_trc, **settings):
    return create_transforming_writer(
        transform,
        pix_fmt="yuv420p10le",
        colorspace=BT2020,
        color_primaries=BT2020,
        color_trc=color_trc,
        **settings,
    )


def write_interlaced(directory, frames):
    interlaced_frames = [frame.copy() for frame in frames]
    for frame in interlaced_frames:
        frame[1::2] = np.roll(frame[1::2], FIELD_OFFSET_PX, axis=1)
    path = directory / "interlaced.ts"
    return write_video(path, interlaced_frames, options={"x264-params": "tff=1"})


def write_with_resolution_change(directory, frames):
    """Concatenate two transport streams byte by byte, so that the timestamps also reset."""
    middle, path = len(frames) // 2, directory / "concatenated.ts"
    muxer_options = {"mpegts_flags": "initial_discontinuity"}
    segments = [
        write_video(path, segment_frames, size, muxer_options=muxer_options).read_bytes()
        for segment_frames, size in ((frames[:middle], FRAME_SIZE), (frames[middle:], (480, 360)))
    ]
    path.write_bytes(b"".join(segments))
    return path


def write_with_variable_frame_rate(directory, frames):
    """Keep every fifth frame of the first half, and all frames of the second."""
    middle = len(frames) // 2
    indexes = [*range(0, middle, 5), *range(middle, len(frames))]
    return write_video(
        directory / "vfr.mp4",
        [frames[index] for index in indexes],
        timestamps_s=[index / FPS for index in indexes],
    )


def write_with_frame_rate(fps, directory, frames):
    frame_count = len(frames) * fps // FPS
    resampled_frames = [frames[index * FPS // fps] for index in range(frame_count)]
    return write_video(directory / "resampled.mp4", resampled_frames, fps=fps)


def write_with_start_time(start_s, filename, directory, frames):
    timestamps_s = [start_s + index / FPS for index in range(len(frames))]
    return write_video(directory / filename, frames, timestamps_s=timestamps_s)


def write_with_edit_list(directory, frames):
    """Prepend 1 s of different frames at negative timestamps, which the edit list excludes."""
    return write_with_start_time(-1, "edit_list.mp4", directory, [255 - frames[0]] * FPS + frames)


def write_with_declared_duration(duration_s, directory, frames):
    path = write_video(directory / "wrong_duration.mkv", frames)
    value = np.array(duration_s * 1000, ">f8").tobytes()
    return overwrite_bytes(path, MATROSKA_DURATION_HEADER, len(MATROSKA_DURATION_HEADER), value)


def write_with_wrong_frame_count(directory, frames):
    path = write_video(directory / "wrong_frame_count.avi", frames, codec="mpeg4")
    return overwrite_bytes(path, b"strh", AVI_FRAME_COUNT_OFFSET, (2**30).to_bytes(4, "little"))


def write_as_second_stream(
    filename, directory, frames, *, size, frame_count=None, is_cover_art=False, **stream_settings
):
    """The keyword arguments describe the first stream, which contains inverted frames."""
    with av.open(directory / filename, "w") as container:
        first_stream = add_video_stream(container, size, **stream_settings)
        main_stream = add_video_stream(container, FRAME_SIZE)
        if is_cover_art:
            first_stream.disposition = av.stream.Disposition.attached_pic
        encode_frames(first_stream, [255 - frame for frame in frames[:frame_count]])
        encode_frames(main_stream, frames)
    return directory / filename


def write_with_audio(filename, directory, frames, *, extra_duration_s=0, corrupt=False):
    with av.open(directory / filename, "w") as container:
        audio_stream = add_audio_stream(container)
        video_stream = add_video_stream(container, FRAME_SIZE)
        encode_audio(audio_stream, len(frames) / FPS + extra_duration_s, corrupt)
        encode_frames(video_stream, frames)
    return directory / filename


def write_with_latin1_tags(directory, frames):
    path = directory / "tags.mkv"
    with av.open(path, "w") as container:
        stream = add_video_stream(container, FRAME_SIZE)
        container.metadata["title"], stream.metadata["title"] = "first", "second"
        encode_frames(stream, frames)
    overwrite_bytes(path, b"first", 0, LATIN1_TEXT)
    return overwrite_bytes(path, b"second", 0, LATIN1_TEXT)


def write_with_corrupt_packets(directory, frames):
    path = write_video(directory / "corrupt.mp4", frames, gop_size=SHORT_GOP_SIZE)
    with av.open(path) as container:
        byte_ranges = [(packet.pos, packet.size) for packet in container.demux() if packet.size]
    with path.open("r+b") as file:
        for offset, size in byte_ranges[CORRUPT_PACKETS]:
            file.seek(offset)
            file.write(b"\xff" * size)
    return path


def write_truncated(filename, directory, frames, **settings):
    """Repeat the last frame for 2 s, and truncate the file one GOP into the repetition."""
    padded_frames = frames + frames[-1:] * 2 * FPS
    path = write_video(directory / filename, padded_frames, gop_size=SHORT_GOP_SIZE, **settings)
    with av.open(path) as container:
        packet_offset = list(container.demux())[len(frames) + SHORT_GOP_SIZE].pos
    path.write_bytes(path.read_bytes()[: packet_offset + TRUNCATED_PACKET_BYTES])
    return path


def write_with_blank_gaps(level, directory, frames):
    """Insert 2 s of frames of gray `level` at the start, in the middle and at the end."""
    middle, gap = len(frames) // 2, [np.full_like(frames[0], level)] * 2 * FPS
    return write_video(directory / "gaps.mp4", gap + frames[:middle] + gap + frames[middle:] + gap)


_STILL_IMAGE_STREAM = {
    "size": (640, 640),
    "frame_count": 1,
    "codec": "mjpeg",
    "pix_fmt": "yuvj420p",
}

EQUIVALENT_VARIANTS = {
    "baseline": create_writer("baseline.mp4"),
    "rotated_90": create_transforming_writer(partial(np.rot90, k=-1), rotation_degrees=90),
    "rotated_180": create_transforming_writer(partial(np.rot90, k=2), rotation_degrees=180),
    "rotated_270": create_transforming_writer(np.rot90, rotation_degrees=-90),
    "mirrored": create_transforming_writer(np.fliplr, mirror=True),
    "rotated_and_mirrored": create_transforming_writer(
        lambda frame: np.rot90(np.fliplr(frame), -1), rotation_degrees=90, mirror=True
    ),
    "anamorphic": create_writer("a.mp4", size=(160, 240), sample_aspect_ratio=Fraction(2)),
    "interlaced": write_interlaced,
    "odd_size": create_writer("a.webm", size=(321, 241), codec="libvpx-vp9"),
    "resolution_change": write_with_resolution_change,
    "10_bit": create_writer("a.mp4", pix_fmt="yuv420p10le"),
    "12_bit": create_writer("a.mkv", codec="ffv1", pix_fmt="yuv444p12le"),
    "pq": create_hdr_writer(convert_to_pq, ColorTrc.SMPTE2084, codec="libx265"),
    "hlg": create_hdr_writer(convert_to_hlg, ColorTrc.ARIB_STD_B67),
    "full_range": create_writer("a.mp4", color_range=ColorRange.JPEG),
    "full_range_10_bit": create_writer("a.mp4", color_range=ColorRange.JPEG, pix_fmt="yuv420p10le"),
    "bt709": create_writer(
        "a.mp4", colorspace=BT709, color_primaries=BT709, color_trc=ColorTrc.BT709
    ),
    "invalid_color_tags": create_writer(
        "a.mp4", options={"x264-params": "colormatrix=YCgCo:transfer=log100:colorprim=film"}
    ),
    "wrong_pq_tag": create_writer("a.mp4", color_trc=ColorTrc.SMPTE2084),
    "variable_frame_rate": write_with_variable_frame_rate,
    "start_offset_ts": partial(write_with_start_time, 50_000, "a.ts"),
    "start_offset_mkv": partial(write_with_start_time, 50_000, "a.mkv"),
    "edit_list": write_with_edit_list,
    "no_duration": create_writer("a.mkv", muxer_options={"live": "1"}),
    "understated_duration": partial(write_with_declared_duration, 0.5),
    "cover_art": partial(write_as_second_stream, "a.mp4", is_cover_art=True, **_STILL_IMAGE_STREAM),
    "still_image_first": partial(write_as_second_stream, "a.mkv", **_STILL_IMAGE_STREAM),
    "preview_first": partial(write_as_second_stream, "a.mkv", size=(80, 60)),
    "corrupt_audio": partial(write_with_audio, "a.mp4", corrupt=True),
    "longer_audio": partial(write_with_audio, "a.mkv", extra_duration_s=3),
    "latin1_tags": write_with_latin1_tags,
    "wrong_extension": create_writer("clip.JPG", muxer="mp4"),
    "non_ascii_filename": create_writer("видео 動画 فيديو 100%d.MP4", muxer="mp4"),
    "letterbox": create_black_bar_writer(top=40, bottom=40),
    "pillarbox": create_black_bar_writer(left=200, right=200),
    "windowbox": create_black_bar_writer(top=30, bottom=30, left=50, right=50),
    "one_bar": create_black_bar_writer(left=70),
    "3_fps": partial(write_with_frame_rate, 3),
    "120_fps": partial(write_with_frame_rate, 120),
    "mov_prores": create_writer("a.mov", codec="prores", pix_fmt="yuv422p10le"),
    "mov_dnxhd": create_writer("a.mov", codec="dnxhd", pix_fmt="yuv422p", colorspace=BT709),
    "mp4_av1": create_writer("a.mp4", codec="libsvtav1"),
    "3gp": create_writer("a.3gp", size=(352, 288), codec="h263"),
    "mkv": create_writer("a.mkv"),
    "webm": create_writer("a.webm", codec="libvpx"),
    "avi": create_writer("a.avi", codec="mpeg4"),
    "avi_h264": create_writer("a.avi"),
    "flv": create_writer("a.flv", codec="flv"),
    "wmv": create_writer("a.wmv", codec="wmv2"),
    "ogg": create_writer("a.ogv", codec="libvpx"),
    "mxf": create_writer("a.mxf", codec="mpeg2video"),
    "dv": create_writer(
        "a.dv", size=(720, 576), codec="dvvideo", sample_aspect_ratio=Fraction(16, 15)
    ),
    "realmedia": create_writer("a.rm", codec="rv20"),
    "gif": create_writer("a.gif", codec="gif", pix_fmt="rgb8"),
    "mpeg_program": create_writer("a.mpg", codec="mpeg2video"),
    "mpeg_transport": create_writer("a.ts"),
    "mpeg_elementary": create_writer("a.m2v", codec="mpeg2video"),
    "h264_elementary": create_writer("a.h264"),
    "hevc_elementary": create_writer("a.hevc", codec="libx265"),
}
"""Apart from black bars, these display the same frames at the same times as the baseline."""

WARNING_VARIANTS = {
    "corrupt_packets": write_with_corrupt_packets,
    "truncated_mp4": partial(write_truncated, "a.mp4", muxer_options={"movflags": "faststart"}),
    "truncated_mkv": partial(write_truncated, "a.mkv", muxer_options={"cluster_time_limit": "1"}),
    "truncated_avi": partial(write_truncated, "a.avi", codec="mpeg4"),
    "overstated_duration": partial(write_with_declared_duration, 100 * 3600),
    "wrong_frame_count": write_with_wrong_frame_count,
}
"""These are indexed with a warning."""

ENCODING_VARIANTS = {
    **EQUIVALENT_VARIANTS,
    **WARNING_VARIANTS,
    "black_gaps": partial(write_with_blank_gaps, 0),
    "white_gaps": partial(write_with_blank_gaps, 255),
}
