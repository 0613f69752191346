"""The `visual` stage: decode a video, infer its keyframes' features, and store their images."""

import logging
from collections import deque
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.algorithms.types import KeyframeFeatures
from videotovecs.exceptions import ModelError
from videotovecs.services.indexing.visual import VisualResult, complete_visual_stage
from videotovecs_worker.decoder_process import FileDigest, decode_video
from videotovecs_worker.inference_batcher import CONCURRENT_BATCH_COUNT, FeaturesByProfile
from videotovecs_worker.stages.stage_run import StageRun
from videotovecs_worker.video.messages import (
    Keyframe,
    Region,
    ScanProgress,
    ScanSummary,
    VideoLimits,
)

logger = logging.getLogger(__name__)

_MAX_PENDING_BATCHES = 2 * CONCURRENT_BATCH_COUNT
"""Enough to keep the models busy, and few enough to bound memory."""
_DECODER_TIMEOUT_LEASE_FRACTION = 2 / 3
"""A stalled decoder must be detected before the lease expires."""
_MAX_PROGRESS_BEFORE_COMMIT = 0.99
_INFERENCE_POLL_S = 1


def run_visual_stage(run: StageRun) -> None:
    required_profile, *other_profiles = run.claimed.profiles
    if not run.batcher.can_load(required_profile):
        raise ModelError(f"The models of profile {required_profile.id} do not load.")
    # An upload does not wait for the models of a re-index. A later job adds those features.
    profiles = (required_profile, *filter(run.batcher.can_load, other_profiles))
    result = _Pipeline(run, profiles).compute_result()
    complete_visual_stage(run.context, run.claimed, result)
    logger.info("Indexed", extra={"keyframes": len(result.keyframe_times_s)})


class _SubmittedKeyframe(NamedTuple):
    future: Future[FeaturesByProfile]
    region: Region


class _Pipeline:
    def __init__(self, run: StageRun, profiles: tuple[Profile, ...]) -> None:
        self._run, self._profiles = run, profiles
        video = run.claimed.video
        # An in-place source may have been overwritten, so it is always hashed.
        self._sha256 = video.sha256 if video.storage_key else None
        self._decoded_fraction = 0.0
        self._keyframe_times_s: list[float] = []
        self._image_ends: list[int] = []
        self._keyframes: list[_SubmittedKeyframe] = []
        self._pending: deque[Future[FeaturesByProfile]] = deque()

    def compute_result(self) -> VisualResult:
        run, context = self._run, self._run.context
        with context.storage.open_spool_file() as images_file:
            try:
                with run.open_original() as path:
                    summary = self._scan_file(path, images_file)
                self._wait_for_inference(max_pending=0)
            finally:
                for future in self._pending:
                    future.cancel()
            with run.measure_step("store"):
                images_key = context.garbage_collector.store_file(images_file, "keyframes")
        features = {
            profile: [
                _map_boxes_to_frame(keyframe.future.result()[profile], keyframe.region)
                for keyframe in self._keyframes
            ]
            for profile in self._profiles
        }
        return VisualResult(
            sha256=self._sha256 or "",
            content_type=summary.content_type,
            duration_s=summary.duration_s,
            width=summary.width,
            height=summary.height,
            warnings=summary.warnings,
            shots=[(shot.start_s, shot.end_s) for shot in summary.shots],
            keyframe_times_s=self._keyframe_times_s,
            fingerprints=summary.fingerprints,
            images_key=images_key,
            image_ends=self._image_ends,
            features=features,
            step_durations_s=run.step_durations_s,
        )

    def _scan_file(self, path: Path, images_file: IO[bytes]) -> ScanSummary:
        settings = self._run.context.settings
        messages = decode_video(
            path,
            VideoLimits(settings.max_duration_s, settings.max_pixels, settings.max_keyframes),
            settings.thread_count,
            compute_digest=self._sha256 is None,
            timeout_s=settings.lease_s * _DECODER_TIMEOUT_LEASE_FRACTION,
        )
        with closing(messages):
            while True:
                with self._run.measure_step("decode"):
                    message = next(messages)
                match message:
                    case ScanSummary():
                        return message
                    case ScanProgress(fraction):
                        self._decoded_fraction = fraction
                    case FileDigest(sha256):
                        self._sha256 = sha256
                    case Keyframe():
                        self._submit_keyframe(message, images_file)
                self._report_progress()

    def _submit_keyframe(self, keyframe: Keyframe, images_file: IO[bytes]) -> None:
        images_file.write(keyframe.jpeg)
        self._keyframe_times_s.append(keyframe.time_s)
        self._image_ends.append(images_file.tell())
        if keyframe.is_duplicate:
            self._keyframes.append(self._keyframes[-1])
            return
        batcher = self._run.batcher
        self._wait_for_inference(max_pending=_MAX_PENDING_BATCHES * batcher.batch_size)
        future = batcher.submit(keyframe.image, self._profiles, self._run.claimed)
        self._pending.append(future)
        self._keyframes.append(_SubmittedKeyframe(future, keyframe.region))

    def _wait_for_inference(self, max_pending: int) -> None:
        """The lease is renewed only while batches complete, for this video or for another."""
        batcher = self._run.batcher
        with self._run.measure_step("inference"):
            while len(self._pending) > max_pending:
                batch_count = batcher.completed_batch_count
                if wait([self._pending[0]], timeout=_INFERENCE_POLL_S).done:
                    self._pending.popleft().result()
                elif batcher.completed_batch_count == batch_count:
                    continue
                self._report_progress()

    def _report_progress(self) -> None:
        waiting_count = sum(not future.done() for future in self._pending)
        inferred_fraction = 1 - waiting_count / (len(self._keyframes) + 1)
        self._run.report_progress(
            _MAX_PROGRESS_BEFORE_COMMIT * self._decoded_fraction * inferred_fraction
        )


def _map_boxes_to_frame(features: KeyframeFeatures, region: Region) -> KeyframeFeatures:
    """Convert boxes from the coordinates of the model input to those of the displayed frame."""
    x0, y0, x1, y1 = region
    boxes = features.detections.boxes * ([x1 - x0, y1 - y0] * 2) + [x0, y0] * 2
    detections = replace(features.detections, boxes=boxes.astype(np.float32))
    return replace(features, detections=detections)
