"""Samples decoded frames for the shot detector, the keyframe selector and the fingerprinter."""

from collections import deque

from videotovecs_worker.video.fingerprinter import Fingerprinter
from videotovecs_worker.video.frame import Frame
from videotovecs_worker.video.keyframe_selector import KeyframeCandidate, KeyframeSelector
from videotovecs_worker.video.shot_detector import MIN_SHOT_DURATION_S, ShotDetector
from videotovecs_worker.video.slide_detector import SlideDetector
from videotovecs_worker.video.thumbnail import THUMBNAIL_SIZE_PX, FrameThumbnail

THUMBNAIL_INTERVAL_S = 0.045
"""Measured from the start of the last sampled frame to the end of the next. Every frame is
sampled up to 44 frames per second, and higher frame rates are subsampled."""
CANDIDATE_INTERVAL_S = 0.21
"""Measured likewise. About five keyframe candidates per second, as each retains a frame."""


class FrameProcessor:
    """Buffers each keyframe candidate until the shot detector has determined its shot."""

    def __init__(self) -> None:
        self.cut_times_s: list[float] = []
        self.fingerprinter = Fingerprinter()
        self._detector = ShotDetector()
        self._slide_detector = SlideDetector()
        self._selector = KeyframeSelector()
        self._pending_candidates: deque[KeyframeCandidate] = deque()
        self._last_thumbnail_time_s = -float("inf")
        self._last_candidate_time_s = -float("inf")
        self._selector_start_s = -float("inf")
        self._previous_frame: Frame | None = None
        self._first_blank_candidate: KeyframeCandidate | None = None

    def process_frame(self, frame: Frame) -> list[KeyframeCandidate]:
        """Return the keyframes whose selection becomes final with `frame`."""
        previous_frame, self._previous_frame = self._previous_frame, frame
        return self._sample_frame(previous_frame, end_s=frame.time_s) if previous_frame else []

    def finish_video(self, end_s: float) -> list[KeyframeCandidate]:
        """Return the remaining keyframes. A video that is entirely blank has one."""
        keyframes = self._sample_frame(self._previous_frame, end_s) if self._previous_frame else []
        if self._first_blank_candidate and self._last_candidate_time_s < 0:
            return [self._first_blank_candidate]
        keyframes += self._apply_cuts(self._detector.finish_video(end_s))
        keyframes += self._flush_candidates(before_s=float("inf"))
        if self._selector.is_empty:  # Merge a last shot without candidates into the previous one.
            del self.cut_times_s[-1:]
        return keyframes + self._selector.finish_shot()

    def _sample_frame(self, frame: Frame, end_s: float) -> list[KeyframeCandidate]:
        """Sampling uses the frame's `end_s`, so that one of long duration is never skipped."""
        if (
            frame.time_s == self._last_thumbnail_time_s
            or end_s - self._last_thumbnail_time_s < THUMBNAIL_INTERVAL_S
        ):
            return []
        self._last_thumbnail_time_s = frame.time_s
        thumbnail = FrameThumbnail(frame.time_s, frame.buffer.create_thumbnail(THUMBNAIL_SIZE_PX))
        self.fingerprinter.process_frame(thumbnail)
        if slide_change := self._slide_detector.process_frame(frame, thumbnail, end_s):
            self._detector.add_slide_change(slide_change)
        if thumbnail.is_blank:
            if self._first_blank_candidate is None:
                self._first_blank_candidate = self._create_candidate(frame, thumbnail)
        elif end_s - self._last_candidate_time_s >= CANDIDATE_INTERVAL_S:
            self._last_candidate_time_s = frame.time_s
            self._pending_candidates.append(self._create_candidate(frame, thumbnail))
        keyframes = self._apply_cuts(self._detector.process_frame(thumbnail))
        return keyframes + self._flush_candidates(before_s=self._detector.finalized_until_s)

    def _apply_cuts(self, cut_times_s: list[float]) -> list[KeyframeCandidate]:
        """End the current shot at each cut, unless it has no candidate. Return the keyframes.

        A shot shorter than `MIN_SHOT_DURATION_S` shares the keyframe selection of the next one.
        """
        keyframes = []
        for cut_time_s in cut_times_s:
            keyframes += self._flush_candidates(before_s=cut_time_s)
            if cut_time_s - self._selector_start_s < MIN_SHOT_DURATION_S:
                self.cut_times_s.append(cut_time_s)
            elif not self._selector.is_empty:
                keyframes += self._selector.finish_shot()
                self._selector, self._selector_start_s = KeyframeSelector(), cut_time_s
                self.cut_times_s.append(cut_time_s)
        return keyframes

    def _flush_candidates(self, before_s: float) -> list[KeyframeCandidate]:
        """Pass the candidates earlier than `before_s` to the selector. Return its keyframes."""
        keyframes = []
        while self._pending_candidates and self._pending_candidates[0].time_s < before_s:
            keyframes += self._selector.add_candidate(self._pending_candidates.popleft())
        return keyframes

    def _create_candidate(self, frame: Frame, thumbnail: FrameThumbnail) -> KeyframeCandidate:
        return KeyframeCandidate(
            thumbnail,
            frame.buffer.retain_frame(),
            frame.progress,
            self._slide_detector.animated_mask,
        )
