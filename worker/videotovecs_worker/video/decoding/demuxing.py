"""Opens a container, and reads its metadata and packets."""

from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer

from videotovecs_worker.video import container_formats
from videotovecs_worker.video.decode_stats import DecodeStats
from videotovecs_worker.video.exceptions import InvalidVideoError
from videotovecs_worker.video.input_stream import InputStream

MAX_CONSECUTIVE_READ_ERRORS = 100
"""A demuxer can resynchronize after corrupt data. After this many errors it is assumed not to."""


def open_container(input_stream: InputStream, **options: str) -> InputContainer:
    """Open `input_stream` with FFmpeg `options`, and without access to other files or URLs."""
    if container_formats.has_non_video_signature(input_stream.header):
        raise InvalidVideoError.for_unsupported_format()
    input_stream.seek(0)
    container_options = {
        "format_whitelist": ",".join(container_formats.ALLOWED_DEMUXERS),
        "protocol_whitelist": "none",
    }
    try:
        return av.open(input_stream, "r", options=options, container_options=container_options)
    except av.FFmpegError as error:
        if container_formats.has_video_signature(input_stream.header):
            cause = "its header or index cannot be read"
            raise InvalidVideoError.for_corrupt_video(cause) from error
        raise InvalidVideoError.for_unsupported_format() from error


def get_demuxer_name(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def allows_discontinuities(container: InputContainer) -> bool:
    """Return whether the format allows recordings with unrelated timestamps to be concatenated."""
    return get_demuxer_name(container) in ("mpeg", "mpegts")


def get_declared_duration_s(container: InputContainer) -> float:
    """Return the duration in the header, or 0 if there is none."""
    if container.duration_estimation_method == "bitrate":
        return 0.0
    if get_demuxer_name(container) == "avi":
        # FFmpeg shortens the duration of a truncated AVI, but leaves its frame count unchanged.
        return max(to_seconds(stream.frames, stream) or 0 for stream in container.streams.video)
    return (container.duration or 0) / av.time_base


def to_seconds(ticks: int | None, source: "av.Packet[Any] | av.VideoStream") -> float | None:
    """Convert `ticks` from the time base of `source`. Return None if either is unknown."""
    return None if ticks is None or not source.time_base else ticks * float(source.time_base)


def read_packets(container: InputContainer, stats: DecodeStats) -> Iterator["av.Packet[Any]"]:
    """Yield the packets of all streams. Read errors are counted in `stats` and skipped."""
    consecutive_error_count = 0
    while consecutive_error_count < MAX_CONSECUTIVE_READ_ERRORS:
        try:
            for packet in container.demux():
                if packet.size:
                    consecutive_error_count = 0
                    end_ticks = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                    end_s = to_seconds(end_ticks, packet) or 0
                    stats.max_timestamp_s = max(stats.max_timestamp_s, end_s)
                    yield packet
            return
        except av.FFmpegError:
            stats.corrupt_packet_count += consecutive_error_count == 0
            consecutive_error_count += 1
    stats.ended_with_read_error = True
