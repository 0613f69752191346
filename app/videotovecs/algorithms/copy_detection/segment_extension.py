"""Extension of a seed, in both directions, to the range of samples that two videos share."""

from dataclasses import dataclass

import numpy as np

from videotovecs.algorithms.copy_detection.frame_similarity import AlignedFrames
from videotovecs.algorithms.copy_detection.image_filters import MOTION_LAG, detect_flat_frames
from videotovecs.algorithms.copy_detection.seed_matching import Seed, compute_descriptors
from videotovecs.algorithms.copy_detection.spatial_alignment import SpatialTransform
from videotovecs.algorithms.copy_detection.temporal_alignment import (
    find_best_offset,
    interpolate_samples,
)
from videotovecs.algorithms.types import BoolArray, FloatArray, IndexArray, l2_normalize

OFFSET_WINDOW_RADIUS = 5
"""The samples on each side of a seed from which the offset is estimated."""
EXTENSION_RADIUS = 240
"""The samples on each side of a seed that are compared. Other seeds continue a longer match."""
SUBSAMPLE_OFFSETS = np.array([-0.5, -0.25, 0, 0.25, 0.5], np.float32)
"""The fractional offsets that are tried, because a copy may start between two samples."""
MIN_SEED_SIMILARITY = 0.85
"""Of a seed's two images, after spatial alignment."""
MIN_MOVING_SIMILARITY = 0.88
"""The median image similarity of a match that has matching motion."""
MIN_STATIC_SIMILARITY = 0.96
"""The same for a match without motion, where the images are the only evidence."""
MAX_GAP_LENGTH = 2
"""The consecutive mismatched samples that a match may contain."""
MIN_MOTION_STEP_COUNT = 3
"""The steps of matching motion that verify a match. Three steps span 2.5 s."""
FLAT_FRAME_WEIGHT = 0.5
"""The weight of a motion step of flat frames, because unrelated titles can move alike."""
MIN_MATCHING_MOTION_FRACTION = 0.3
"""Of the motion energy of a match. In a long range, a few steps match by chance."""
CONFIDENT_MOTION_SIMILARITY = 0.85
"""The mean motion similarity from which a match is confident."""
CONFIDENT_MOTION_SCORE = 20
"""The summed motion similarity from which a match is confident, whatever its length."""
MIN_STATIC_COVERAGE = 0.8
"""The fraction of the probe that a match without motion must cover, which excludes title cards."""


@dataclass(frozen=True)
class MatchedRange:
    """The probe samples from `start` to `stop`, exclusive, that also occur in the reference."""

    start: int
    stop: int
    offset: float
    """The index in the reference minus the index in the probe."""
    motion_score: float
    """The motion similarity, summed over the range."""

    @property
    def length(self) -> int:
        return self.stop - self.start

    @property
    def is_confident(self) -> bool:
        """If False, other offsets are also tried, because repetitive footage matches at several."""
        motion_step_count = self.length - MOTION_LAG
        return self.motion_score >= min(
            CONFIDENT_MOTION_SIMILARITY * motion_step_count, CONFIDENT_MOTION_SCORE
        )


@dataclass(frozen=True)
class SegmentExtender:
    """In the methods, `anchor` is the probe index of the seed."""

    probe: FloatArray
    """(n, 16, 16)"""
    reference: FloatArray
    """(m, 16, 16)"""
    reference_descriptors: FloatArray
    """(m, DESCRIPTOR_DIMENSION)"""

    def align_seed(self, seed: Seed) -> SpatialTransform | None:
        """Return the refined transform of `seed`, or None if its two images do not match."""
        probe_sample = self.probe[seed.probe_index, None]
        reference_sample = self.reference[seed.reference_index, None]
        transform = seed.transform.refine(probe_sample, reference_sample)
        frames = AlignedFrames(
            transform.align_probe(probe_sample), transform.align_reference(reference_sample)
        )
        [similarity] = frames.select_rows(frames.find_visible_rows()).similarity
        return transform if similarity >= MIN_SEED_SIMILARITY else None

    def extend_seed(self, seed: Seed) -> MatchedRange | None:
        """Return the verified match that contains `seed`, or None."""
        if (transform := self.align_seed(seed)) is None:
            return None
        anchor = seed.probe_index
        offset = self._estimate_offset(anchor, transform)
        if not 0 <= anchor + offset < len(self.reference):
            return None
        return self._find_matched_range(anchor, *self._refine_alignment(anchor, offset, transform))

    def _estimate_offset(self, anchor: int, transform: SpatialTransform) -> int:
        """Search the whole reference by descriptors, then the best region by aligned images."""
        radius = OFFSET_WINDOW_RADIUS
        probe_start = max(min(anchor - radius, len(self.probe) - 2 * radius), 0)
        probe_window = self.probe[probe_start : probe_start + 2 * radius + 1]
        reference_start = 0
        if len(self.reference) > 2 * EXTENSION_RADIUS:
            descriptors = compute_descriptors(probe_window, transform)
            coarse_index = find_best_offset(descriptors, self.reference_descriptors)
            reference_start = max(coarse_index - EXTENSION_RADIUS, 0)
        reference_window = self.reference[reference_start : reference_start + 2 * EXTENSION_RADIUS]
        window_offset = find_best_offset(
            transform.align_probe(probe_window), transform.align_reference(reference_window)
        )
        return reference_start + window_offset - probe_start

    def _refine_alignment(
        self, anchor: int, offset: int, transform: SpatialTransform
    ) -> tuple[float, SpatialTransform]:
        """Return `offset` refined to a fraction of a sample, and `transform` refitted there."""
        indexes = self._get_sample_indexes(anchor, offset, MOTION_LAG)
        probe_samples, candidate_count = self.probe[indexes], len(SUBSAMPLE_OFFSETS)
        reference_indexes = np.add.outer(SUBSAMPLE_OFFSETS, indexes + offset).ravel()
        shifted_samples = interpolate_samples(self.reference, reference_indexes)
        candidates = transform.align_reference(shifted_samples).reshape(candidate_count, -1)
        similarities = l2_normalize(candidates) @ transform.align_probe(probe_samples).ravel()
        best_index = int(similarities.argmax())
        reference_samples = np.split(shifted_samples, candidate_count)[best_index]
        refined_offset = offset + float(SUBSAMPLE_OFFSETS[best_index])
        return refined_offset, transform.refine(probe_samples, reference_samples)

    def _find_matched_range(
        self, anchor: int, offset: float, transform: SpatialTransform
    ) -> MatchedRange | None:
        indexes = self._get_sample_indexes(anchor, offset, EXTENSION_RADIUS)
        window_start, probe_samples = int(indexes[0]), self.probe[indexes]
        frames = AlignedFrames(
            transform.align_probe(probe_samples),
            transform.align_reference(interpolate_samples(self.reference, indexes + offset)),
        )
        window_anchor = anchor - window_start
        anchor_frames = frames[max(window_anchor - MOTION_LAG, 0) : window_anchor + MOTION_LAG + 1]
        visible_rows = anchor_frames.find_visible_rows()
        is_matching = frames.select_rows(visible_rows).detect_matching_frames()
        if (window_range := _find_range_containing(is_matching, window_anchor)) is None:
            return None
        matched_frames = frames[window_range]
        is_flat = detect_flat_frames(probe_samples[window_range])
        if not _verify_match(matched_frames, visible_rows, is_flat, len(self.probe)):
            return None
        motion = matched_frames.select_rows(visible_rows).compute_motion()
        start, stop = window_start + window_range.start, window_start + window_range.stop
        return MatchedRange(start, stop, offset, float(motion.similarity.sum()))

    def _get_sample_indexes(self, anchor: int, offset: float, radius: int) -> IndexArray:
        """Return the probe indexes within `radius` of `anchor` that map into the reference."""
        indexes = np.arange(max(anchor - radius, 0), min(anchor + radius + 1, len(self.probe)))
        # A sample extends half an interval to each side of its index.
        is_inside = (indexes + offset >= -0.5) & (indexes + offset <= len(self.reference) - 0.5)
        return np.asarray(indexes[is_inside])


def _find_range_containing(is_matching: BoolArray, anchor: int) -> slice | None:
    """Return the range of True in `is_matching`, (n,), around `anchor`, bridging short gaps."""
    indexes = np.flatnonzero(is_matching)
    for group in np.split(indexes, np.flatnonzero(np.diff(indexes) > MAX_GAP_LENGTH + 1) + 1):
        if len(group) and group[0] <= anchor <= group[-1]:
            return slice(int(group[0]), int(group[-1]) + 1)
    return None


def _verify_match(
    frames: AlignedFrames, visible_rows: IndexArray, is_flat: BoolArray, probe_length: int
) -> bool:
    """Return whether `frames` has enough matching motion, or is a static copy of the probe.

    `is_flat` is (n,), for the n probe samples of `frames`.
    """
    visible_frames = frames.select_rows(visible_rows)
    has_matching_motion = visible_frames.detect_matching_motion()
    motion_energy = visible_frames.compute_motion().energy
    step_weights = np.where(is_flat[MOTION_LAG:] | is_flat[:-MOTION_LAG], FLAT_FRAME_WEIGHT, 1)
    step_count = (has_matching_motion * step_weights).sum()
    min_energy = MIN_MATCHING_MOTION_FRACTION * motion_energy.sum()
    if (
        step_count >= MIN_MOTION_STEP_COUNT
        and motion_energy[has_matching_motion].sum() >= min_energy
    ):
        similarities = visible_frames.similarity[MOTION_LAG:][has_matching_motion]
        return bool(np.median(similarities) >= MIN_MOVING_SIMILARITY)
    if (~is_flat).sum() < MIN_STATIC_COVERAGE * probe_length or not frames.has_consistent_motion():
        return False
    min_similarity = MIN_MOVING_SIMILARITY if step_count > 1 else MIN_STATIC_SIMILARITY
    return bool(np.median(visible_frames.similarity) >= min_similarity)
