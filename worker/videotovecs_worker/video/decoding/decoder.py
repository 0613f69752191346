"""Decodes the main video stream of a file, within the duration and resolution limits."""

import heapq
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer

from videotovecs_worker.video.container_formats import DEFAULT_CONTENT_TYPE, detect_content_type
from videotovecs_worker.video.decode_stats import DecodeStats
from videotovecs_worker.video.decoding.demuxing import (
    allows_discontinuities,
    get_declared_duration_s,
    get_demuxer_name,
    open_container,
    read_packets,
    to_seconds,
)
from videotovecs_worker.video.decoding.frame_buffer import (
    MAX_RETAINED_PIXELS,
    PyAVFrameBuffer,
    StreamContext,
)
from videotovecs_worker.video.decoding.stereo_layout import read_stereo_layout
from videotovecs_worker.video.decoding.stream_selection import (
    count_pixels,
    find_decodable_streams,
    get_video_stream,
    select_main_stream,
)
from videotovecs_worker.video.exceptions import InvalidVideoError
from videotovecs_worker.video.frame import Frame
from videotovecs_worker.video.input_stream import InputStream
from videotovecs_worker.video.messages import VideoLimits
from videotovecs_worker.video.stray_timestamps import (
    MAX_STRAY_COUNT,
    StrayTimestampFilter,
    Timestamped,
)
from videotovecs_worker.video.timestamps import TimestampNormalizer

FULL_PROBE_MAX_BYTES = 64 * 2**20
"""Up to this file size, demuxing every packet to measure the duration has a negligible cost."""
PARTIAL_PROBE_PACKET_COUNT = 2000
"""The packets that are probed in a larger file, which is enough to compare its streams."""

ALLOCATION_LIMIT_FACTOR = 2
"""FFmpeg's `max_pixels` as a multiple of ours. It only bounds memory, and is higher than ours
because a decoder that reaches it does not report the cause."""
INT32_MAX = 2**31 - 1
LARGE_FRAME_MIN_PIXELS = 4 * MAX_RETAINED_PIXELS
LARGE_FRAME_MAX_THREADS = 2
"""Each decoder thread holds its own frames, so fewer threads are used above 4K."""

FRAME_SKIP_MIN_PIXELS = 640 * 360
"""At or below this resolution, decoding is too cheap for skipping frames to be worthwhile."""
FRAME_SKIP_MAX_FRAME_DURATION_S = 1 / 20
"""Below 20 frames per second, skipping frames would delay the detected cuts too much."""
DEBLOCKING_SKIP_MIN_PIXELS = 1920 * 800
"""Letterboxed 1080p. From this resolution, downscaling a keyframe removes block edges."""
DEBLOCKING_SKIP_MIN_BITS_PER_PIXEL = 0.03
"""Below this bit rate, blocking artifacts remain visible after downscaling."""

ALPHA_DECODER_BY_CODEC = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
"""WebM stores alpha as a second bitstream, which FFmpeg's native decoders ignore."""


class VideoDecoder:
    """`stats`, `duration_s` and `content_type` are final once `decode_frames` is exhausted."""

    def __init__(self, file: BinaryIO, limits: VideoLimits, thread_count: int) -> None:
        self._input_stream = InputStream(file)
        self._limits = limits
        self._thread_count = thread_count
        self._probed_duration_s: float | None = None
        self._byte_offset = 0
        self.stats = DecodeStats()
        self.duration_s = 0.0
        self.content_type = DEFAULT_CONTENT_TYPE

    def decode_frames(self) -> Iterator[Frame | None]:
        """Yield the frames in display order, and None as a heartbeat for each packet."""
        # With all decoders disabled, an oversized frame is rejected before it is allocated.
        with open_container(self._input_stream, codec_whitelist="none") as container:
            header = self._input_stream.header
            self.content_type = detect_content_type(get_demuxer_name(container), header)
            stream_index = yield from self._probe_container(container)
        pixel_limit = max(self._limits.max_pixels, VideoLimits.max_pixels)
        max_pixels = str(min(ALLOCATION_LIMIT_FACTOR * pixel_limit, INT32_MAX))
        with open_container(self._input_stream, max_pixels=max_pixels) as container:
            stream = get_video_stream(container, stream_index)
            skip_loop_filter = "all" if _can_skip_deblocking(container, stream) else "default"
            codec = _create_alpha_decoder(stream) or stream.cctx
            codec.options = {"max_pixels": max_pixels, "skip_loop_filter": skip_loop_filter}
            yield from self._decode_stream(container, stream, codec)

    def _probe_container(self, container: InputContainer) -> Generator[None, None, int]:
        """Check the limits, and return the index of the main stream. Yield once per packet.

        The duration is measured from packets, because the header can be wrong.
        """
        streams = find_decodable_streams(container)
        declared_duration_s = get_declared_duration_s(container)
        max_duration_s = self._limits.max_duration_s
        allow_discontinuities = allows_discontinuities(container)
        is_small_file = self._input_stream.size_bytes <= FULL_PROBE_MAX_BYTES
        if not is_small_file and declared_duration_s > max_duration_s and not allow_discontinuities:
            self._check_duration(self._probe_time_at_duration_limit(container))
        is_full_probe = is_small_file or not 0 < declared_duration_s <= max_duration_s
        max_packet_count = None if is_full_probe else PARTIAL_PROBE_PACKET_COUNT
        timelines: dict[int, TimestampNormalizer] = defaultdict(
            lambda: TimestampNormalizer(allow_discontinuities)
        )
        filters: dict[int, StrayTimestampFilter[float]] = defaultdict(StrayTimestampFilter)
        for packet in islice(read_packets(container, DecodeStats()), max_packet_count):
            yield None
            if packet.stream_index in streams and not packet.is_discard:
                timestamp_s = to_seconds(packet.pts if packet.dts is None else packet.dts, packet)
                duration_s = to_seconds(packet.duration, packet) or 0
                for entry in filters[packet.stream_index].add_item(timestamp_s, duration_s):
                    self._check_duration(timelines[packet.stream_index].normalize_timestamp(*entry))
        for stream_index, timestamp_filter in filters.items():
            for entry in timestamp_filter.finish_stream():
                self._check_duration(timelines[stream_index].normalize_timestamp(*entry))
        main_stream = select_main_stream(list(streams.values()), timelines)
        self._check_resolution(main_stream.cctx.width, main_stream.cctx.height)
        self._probed_duration_s = timelines[main_stream.index].end_s if is_full_probe else None
        return main_stream.index

    def _probe_time_at_duration_limit(self, container: InputContainer) -> float:
        """Seek to `max_duration_s`, and return the latest time that follows and is not stray."""
        start_ticks = container.start_time or 0
        timestamps_s = [0.0] * (MAX_STRAY_COUNT + 1)
        with suppress(av.FFmpegError):
            container.seek(start_ticks + int(self._limits.max_duration_s * av.time_base))
            packets = islice(read_packets(container, DecodeStats()), PARTIAL_PROBE_PACKET_COUNT)
            timestamps_s += [to_seconds(packet.pts, packet) or 0 for packet in packets]
            container.seek(start_ticks)
        return heapq.nlargest(MAX_STRAY_COUNT + 1, timestamps_s)[-1] - start_ticks / av.time_base

    def _decode_stream(
        self, container: InputContainer, stream: av.VideoStream, codec: av.VideoCodecContext
    ) -> Iterator[Frame | None]:
        codec.thread_type = "AUTO"
        if count_pixels(stream) > LARGE_FRAME_MIN_PIXELS:
            codec.thread_count = min(self._thread_count, LARGE_FRAME_MAX_THREADS)
        else:
            codec.thread_count = self._thread_count
        self.stats.declared_duration_s = get_declared_duration_s(container)
        timeline = TimestampNormalizer(allows_discontinuities(container))
        context = StreamContext()
        initial_size = (stream.cctx.width, stream.cctx.height)
        for entry in self._decode_timestamped_frames(container, stream, codec):
            if entry is None:
                yield None
                continue
            timestamp_s, frame = entry
            if frame.key_frame or not timeline.frame_count:
                context.stereo_layout = read_stereo_layout(frame) or context.stereo_layout
            time_s = timeline.normalize_timestamp(
                timestamp_s, to_seconds(frame.duration, stream) or 0
            )
            self._check_duration(time_s)
            self.duration_s = timeline.end_s
            # The stream's aspect ratio applies only to its initial resolution.
            sample_aspect_ratio = stream.sample_aspect_ratio
            if (frame.width, frame.height) != initial_size:
                sample_aspect_ratio = codec.sample_aspect_ratio or sample_aspect_ratio
            buffer = PyAVFrameBuffer(frame, float(sample_aspect_ratio or 1), context)
            yield Frame(time_s, self._estimate_progress(time_s), buffer)

    def _decode_timestamped_frames(
        self, container: InputContainer, stream: av.VideoStream, codec: av.VideoCodecContext
    ) -> Iterator[Timestamped[av.VideoFrame] | None]:
        """Yield the frames with stray timestamps corrected, and None for each packet."""
        timestamp_filter: StrayTimestampFilter[av.VideoFrame] = StrayTimestampFilter()
        use_dts = get_demuxer_name(container) == "avi"  # AVI stores no presentation timestamps.
        for packet in self._read_decoder_input(container, stream):
            yield None
            if packet is not None:
                self._byte_offset = max(self._byte_offset, packet.pos or 0)
                if packet.stream_index != stream.index:
                    continue
            for frame in self._decode_packet(codec, packet):
                self._check_resolution(frame.width, frame.height)
                timestamp = frame.dts if use_dts else frame.best_effort_timestamp
                yield from timestamp_filter.add_item(to_seconds(timestamp, stream), frame)
        yield from timestamp_filter.finish_stream()

    def _read_decoder_input(
        self, container: InputContainer, stream: av.VideoStream
    ) -> Iterator["av.Packet[Any] | None"]:
        """Yield the packets of every stream, then None to flush the decoder.

        Other streams are included so that heartbeats continue through a long run of audio packets.
        """
        can_skip_frames = _can_skip_nonreference_frames(container, stream)
        for packet in read_packets(container, self.stats):
            if can_skip_frames and packet.stream_index == stream.index:
                duration_s = to_seconds(packet.duration, packet) or 0
                is_short_frame = 0 < duration_s <= FRAME_SKIP_MAX_FRAME_DURATION_S
                stream.cctx.skip_frame = "NONREF" if is_short_frame else "DEFAULT"
            yield packet
        yield None

    def _decode_packet(
        self, codec: av.VideoCodecContext, packet: "av.Packet[Any] | None"
    ) -> list[av.VideoFrame]:
        self.stats.packet_count += packet is not None
        try:
            frames = codec.decode(packet)
        except av.error.MemoryError:
            raise
        except av.FFmpegError:
            self.stats.corrupt_packet_count += 1
            return []
        self.stats.corrupt_packet_count += packet is not None and packet.is_corrupt
        self.stats.corrupt_frame_count += sum(
            bool(frame.is_corrupt or frame.decode_error_flags) for frame in frames
        )
        return frames

    def _estimate_progress(self, time_s: float) -> float:
        if self._probed_duration_s:
            return min(time_s / self._probed_duration_s, 1.0)
        return min(self._byte_offset / self._input_stream.size_bytes, 1.0)

    def _check_duration(self, time_s: float) -> None:
        if time_s > self._limits.max_duration_s:
            raise InvalidVideoError.for_exceeded_duration(self._limits.max_duration_s)

    def _check_resolution(self, width: int, height: int) -> None:
        if width * height > self._limits.max_pixels:
            raise InvalidVideoError.for_exceeded_resolution(width, height, self._limits.max_pixels)


def _create_alpha_decoder(stream: av.VideoStream) -> av.VideoCodecContext | None:
    """Return a decoder for a WebM `stream` with alpha, or None for any other stream."""
    has_alpha = any(key.lower() == "alpha_mode" for key in stream.metadata)
    decoder_name = ALPHA_DECODER_BY_CODEC.get(stream.cctx.name)
    if not has_alpha or decoder_name is None:
        return None
    return cast(av.VideoCodecContext, av.CodecContext.create(decoder_name, "r"))


def _can_skip_nonreference_frames(container: InputContainer, stream: av.VideoStream) -> bool:
    """Skipping requires a container that stores a timestamp with each frame.

    HEVC is excluded, because a higher temporal layer can depend on its non-reference frames.
    """
    return (
        stream.cctx.name in ("h264", "mpeg2video")
        and count_pixels(stream) > FRAME_SKIP_MIN_PIXELS
        and get_demuxer_name(container) in ("mov", "matroska", "mpegts", "flv")
    )


def _can_skip_deblocking(container: InputContainer, stream: av.VideoStream) -> bool:
    """Return whether blocking artifacts are weak enough to disappear in a downscaled keyframe."""
    pixel_count = count_pixels(stream)
    bits_per_pixel = container.bit_rate / max(pixel_count * float(stream.guessed_rate or 0), 1)
    return (
        stream.cctx.name == "h264"
        and pixel_count >= DEBLOCKING_SKIP_MIN_PIXELS
        and bits_per_pixel >= DEBLOCKING_SKIP_MIN_BITS_PER_PIXEL
    )
