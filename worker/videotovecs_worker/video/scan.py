"""Extracts the shots, keyframes and fingerprint of a video in one decoding pass."""

from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

from videotovecs_worker.video.decoding.decoder import VideoDecoder
from videotovecs_worker.video.exceptions import InvalidVideoError
from videotovecs_worker.video.frame import DisplayProperties
from videotovecs_worker.video.frame_processor import FrameProcessor
from videotovecs_worker.video.keyframe_limiter import KeyframeLimiter
from videotovecs_worker.video.keyframe_renderer import KeyframeRenderer
from videotovecs_worker.video.messages import Keyframe, ScanProgress, ScanSummary, Shot, VideoLimits
from videotovecs_worker.video.progress_throttle import ProgressThrottle


def scan_video(
    file: BinaryIO, limits: VideoLimits, thread_count: int
) -> Iterator[ScanProgress | Keyframe | ScanSummary]:
    """Yield keyframes in time order as they are selected, progress messages, and last a summary.

    `thread_count` is the number of decoder threads. Raises `InvalidVideoError` for a file that
    cannot be indexed. Exceptions raised by `file` propagate unchanged.
    """
    decoder = VideoDecoder(file, limits, thread_count)
    processor = FrameProcessor()
    limiter = KeyframeLimiter(limits.max_keyframes)
    renderer = KeyframeRenderer(limiter)
    throttle = ProgressThrottle()
    display_properties: DisplayProperties | None = None
    for frame in decoder.decode_frames():
        if frame is not None:
            if display_properties is None:
                display_properties = frame.buffer.retain_frame().display_properties
            yield from renderer.render_keyframes(processor.process_frame(frame))
        yield from throttle.report_progress(frame.progress if frame else 0.0)
    if display_properties is None:
        raise InvalidVideoError.for_corrupt_video("none of its frames can be decoded")
    duration_s = decoder.duration_s
    yield from renderer.render_keyframes(processor.finish_video(duration_s))
    yield ScanProgress(1.0)
    boundaries_s = [0.0, *processor.cut_times_s, duration_s]
    yield ScanSummary(
        duration_s=duration_s,
        width=display_properties.display_size.width,
        height=display_properties.display_size.height,
        shots=tuple(Shot(start_s, end_s) for start_s, end_s in pairwise(boundaries_s)),
        warnings=(*decoder.stats.get_warnings(duration_s), *limiter.get_warnings()),
        content_type=decoder.content_type,
        fingerprints=processor.fingerprinter.finish_video(duration_s, display_properties),
    )
