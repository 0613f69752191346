"""A cheap test, around the most similar keyframes, of whether two videos need a full comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest

import numpy as np

from videotovecs.algorithms.copy_detection.fingerprints import SAMPLE_INTERVAL_S, PackedFingerprint
from videotovecs.algorithms.copy_detection.seed_matching import compute_descriptors, find_seeds
from videotovecs.algorithms.copy_detection.segment_extension import SegmentExtender
from videotovecs.algorithms.types import FloatArray

MAX_KEYFRAME_PAIR_COUNT = 2
"""The most similar keyframe pairs that are tested. Each costs one seed search."""
MAX_SEED_COUNT = 2
"""The most similar seeds that are tested for each pair. Each costs one spatial alignment."""
WINDOW_RADIUS_S = 12.0
"""On each side of a keyframe. In a long shot that changes, keyframes are about 10 s apart."""


@dataclass(frozen=True)
class PrefilterInput:
    """One video, with k keyframes."""

    fingerprint: PackedFingerprint
    keyframe_times_s: Sequence[float]
    """(k,)"""
    scene_vectors: FloatArray
    """(k, d)"""

    def read_window(self, keyframe_index: int) -> FloatArray:
        """Return the (n, 16, 16) samples within `WINDOW_RADIUS_S` of the keyframe."""
        time_s = self.keyframe_times_s[keyframe_index]
        start = round((time_s - WINDOW_RADIUS_S) / SAMPLE_INTERVAL_S)
        stop = round((time_s + WINDOW_RADIUS_S) / SAMPLE_INTERVAL_S)
        return self.fingerprint[max(start, 0) : stop].astype(np.float32)


def passes_prefilter(first: PrefilterInput, second: PrefilterInput) -> bool:
    """Return whether a pair of images matches near the most similar keyframes.

    Motion is not tested: with a static camera, those keyframes may be from different times.
    """
    similarities = first.scene_vectors @ second.scene_vectors.T
    rows = np.argsort(-similarities.max(axis=1))[:MAX_KEYFRAME_PAIR_COUNT].tolist()
    return any(
        _has_matching_image(
            first.read_window(row), second.read_window(int(similarities[row].argmax()))
        )
        for row in rows
    )


def _has_matching_image(probe: FloatArray, reference: FloatArray) -> bool:
    if not len(probe) or not len(reference):
        return False
    extender = SegmentExtender(probe, reference, compute_descriptors(reference))
    seeds = find_seeds(probe, extender.reference_descriptors)
    best_seeds = nlargest(MAX_SEED_COUNT, seeds, lambda seed: seed.similarity)
    return any(extender.align_seed(seed) for seed in best_seeds)
