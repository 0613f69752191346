"""Selects the video stream to decode."""

import av
from av.container import InputContainer
from av.stream import Disposition

from videotovecs_worker.video.decoding.demuxing import get_demuxer_name
from videotovecs_worker.video.exceptions import InvalidVideoError
from videotovecs_worker.video.timestamps import TimestampNormalizer

MAX_UNRELIABLE_PROBE_SCORE = 25
"""FFmpeg's AVPROBE_SCORE_RETRY, out of 100. Arbitrary data can match a format with this score."""
MIN_RELATIVE_DURATION = 0.5
"""A stream shorter than this fraction of the longest is not the main one, whatever its size."""

_STILL_IMAGE_DISPOSITIONS = (
    Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
)


def find_decodable_streams(container: InputContainer) -> dict[int, av.VideoStream]:
    """Return the decodable video streams by index. Raise `InvalidVideoError` if there are none."""
    streams = [
        stream
        for stream in container.streams.video
        if not stream.disposition & _STILL_IMAGE_DISPOSITIONS
    ]
    if decodable_streams := {stream.index: stream for stream in streams if stream.cctx is not None}:
        return decodable_streams
    # A valid MP3 file can also have a low probe score.
    if container.probe_score <= MAX_UNRELIABLE_PROBE_SCORE and get_demuxer_name(container) != "mp3":
        raise InvalidVideoError.for_unsupported_format()
    if not container.streams:
        raise InvalidVideoError.for_corrupt_video("it has no readable stream")
    if streams:
        raise InvalidVideoError.for_unsupported_codec()
    raise InvalidVideoError.for_missing_video_stream()


def select_main_stream(
    streams: list[av.VideoStream], timelines: dict[int, TimestampNormalizer]
) -> av.VideoStream:
    """Return the stream with the highest resolution, ignoring single-frame and short streams.

    `timelines` has the frame count and the duration of each stream, by index.
    """
    candidates = [stream for stream in streams if timelines[stream.index].frame_count > 1]
    candidates = candidates or streams
    max_duration_s = max(timelines[stream.index].end_s for stream in candidates)
    min_duration_s = MIN_RELATIVE_DURATION * max_duration_s
    return max(
        (stream for stream in candidates if timelines[stream.index].end_s >= min_duration_s),
        key=lambda stream: (count_pixels(stream), bool(stream.disposition & Disposition.default)),
    )


def get_video_stream(container: InputContainer, stream_index: int) -> av.VideoStream:
    for stream in container.streams.video:
        if stream.index == stream_index and stream.cctx is not None:
            return stream
    raise InvalidVideoError.for_corrupt_video(f"video stream {stream_index} cannot be read")


def count_pixels(stream: av.VideoStream) -> int:
    return stream.cctx.width * stream.cctx.height
