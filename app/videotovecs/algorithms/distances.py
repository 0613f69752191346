"""The distance between two videos: the paper's best-k-match, on DFFMs or on scene vectors.

Throughout, `frames_a` is (n, d) and `frames_b` is (m, d): one row for each keyframe of a video.
"""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Protocol

import numpy as np
from scipy.spatial.distance import cdist

from videotovecs.algorithms.dffm import DFFM_BLOCKS
from videotovecs.algorithms.types import MIN_NORM, FloatArray, IndexArray, l2_normalize

MetricName = Literal["scene", "dffm"]

_PRUNING_TOLERANCE = 1e-5
"""Relative margin on the lower bound, so that float32 rounding cannot prune a tied candidate."""


class MatchedCells(NamedTuple):
    """The (k,) row and column indexes of a best-k-match. It can index the distance matrix."""

    rows: IndexArray
    columns: IndexArray


@dataclass(frozen=True)
class VideoMatch:
    """The distance of two videos, and their k matched keyframe pairs in ascending distance."""

    distance: float
    rows: IndexArray
    """(k,) keyframe indexes in the first video."""
    columns: IndexArray
    """(k,) keyframe indexes in the second video."""
    frame_distances: FloatArray
    """(k,) the distance of each pair."""


class Neighbor(NamedTuple):
    key: int
    match: VideoMatch


class _HeapEntry(NamedTuple):
    """The sort keys are negated because `heapq` is a min-heap and the root must be the farthest."""

    negated_distance: float
    negated_key: int
    match: VideoMatch


class DistanceMetric(Protocol):
    name: ClassVar[MetricName]

    def compute_frame_distances(self, frames_a: FloatArray, frames_b: FloatArray) -> FloatArray:
        """Return the (n, m) matrix of distances between keyframes."""

    def compute_video_distance(
        self, matched_distances: FloatArray, frames_a: FloatArray, frames_b: FloatArray
    ) -> float:
        """Aggregate `matched_distances`, (k,). The result is non-decreasing in each of them."""


@dataclass(frozen=True)
class DffmMetric:
    """As published: Σ αᵢ·‖block difference‖₂ between frames, summed over the k matches."""

    name: ClassVar[MetricName] = "dffm"
    alpha: tuple[float, ...] = (0.25, 0.25, 0.25, 0.25)
    """The weights of OV, SV, BV and ConvPV."""

    def compute_frame_distances(self, frames_a: FloatArray, frames_b: FloatArray) -> FloatArray:
        block_distances = (
            weight * cdist(frames_a[:, block], frames_b[:, block])
            for weight, block in zip(self.alpha, DFFM_BLOCKS, strict=True)
        )
        return np.asarray(sum(block_distances), dtype=np.float32)

    def compute_video_distance(
        self, matched_distances: FloatArray, frames_a: FloatArray, frames_b: FloatArray
    ) -> float:
        return float(matched_distances.sum(dtype=np.float64))


@dataclass(frozen=True)
class SceneMetric:
    """½ · best-k-match / k + ½ · the distance of the mean vectors, each as 1 − cosine."""

    name: ClassVar[MetricName] = "scene"

    def compute_frame_distances(self, frames_a: FloatArray, frames_b: FloatArray) -> FloatArray:
        return np.maximum(1 - frames_a @ frames_b.T, np.float32(0))

    def compute_video_distance(
        self, matched_distances: FloatArray, frames_a: FloatArray, frames_b: FloatArray
    ) -> float:
        sum_a, sum_b = frames_a.sum(axis=0), frames_b.sum(axis=0)
        norm_product = math.sqrt((sum_a @ sum_a) * (sum_b @ sum_b))
        cosine = float(sum_a @ sum_b) / max(norm_product, MIN_NORM)
        mean_frame_distance = float(matched_distances.sum()) / len(matched_distances)
        return (mean_frame_distance + max(1 - cosine, 0)) / 2


def compute_mean_vector(scene_vectors: FloatArray) -> FloatArray:
    """Return a video's L2-normalized mean vector, (d,), from its `scene_vectors`, (n, d)."""
    return l2_normalize(scene_vectors.mean(axis=0))


def find_best_k_match(distance_matrix: FloatArray) -> MatchedCells:
    """Return the k = min(n, m) matches in `distance_matrix`, (n, m), in ascending distance.

    The paper selects the smallest cell, removes its row and column, and repeats. A cell that is
    the minimum of both its row and its column is always selected, so each iteration selects all
    such cells at once. Ties are resolved in row-major order.
    """
    row_count, column_count = distance_matrix.shape
    rows, columns = np.arange(row_count), np.arange(column_count)
    column_by_row = np.full(row_count, -1)
    remaining = distance_matrix
    while remaining.size:
        nearest_columns = remaining.argmin(axis=1)
        is_mutual = remaining.argmin(axis=0)[nearest_columns] == np.arange(len(rows))
        column_by_row[rows[is_mutual]] = columns[nearest_columns[is_mutual]]
        is_unmatched_column = np.ones(len(columns), dtype=bool)
        is_unmatched_column[nearest_columns[is_mutual]] = False
        rows, columns = rows[~is_mutual], columns[is_unmatched_column]
        remaining = remaining[~is_mutual][:, is_unmatched_column]
    matched_rows = np.flatnonzero(column_by_row >= 0)
    matched_distances = distance_matrix[matched_rows, column_by_row[matched_rows]]
    matched_rows = matched_rows[np.argsort(matched_distances, kind="stable")]
    return MatchedCells(matched_rows, column_by_row[matched_rows])


def match_videos(metric: DistanceMetric, frames_a: FloatArray, frames_b: FloatArray) -> VideoMatch:
    distance_matrix = metric.compute_frame_distances(frames_a, frames_b)
    return _build_match(metric, distance_matrix, frames_a, frames_b)


def find_nearest_videos(
    metric: DistanceMetric,
    query: FloatArray,
    candidates: Iterable[tuple[int, FloatArray]],
    limit: int,
) -> list[Neighbor]:
    """Return the `limit` candidates nearest to `query`, (n, d), ordered by distance, then by key.

    Each of `candidates` is a key and that video's keyframes, (m, d).
    """
    heap: list[_HeapEntry] = []
    for key, frames in candidates:
        distance_matrix = metric.compute_frame_distances(query, frames)
        if len(heap) == limit:
            # Matching each keyframe of the shorter video to its own minimum is a lower bound.
            minima = distance_matrix.min(axis=int(len(query) <= len(frames)))
            lower_bound = metric.compute_video_distance(minima, query, frames)
            if lower_bound > -heap[0].negated_distance * (1 + _PRUNING_TOLERANCE):
                continue
        match = _build_match(metric, distance_matrix, query, frames)
        push = heapq.heappushpop if len(heap) == limit else heapq.heappush
        push(heap, _HeapEntry(-match.distance, -key, match))
    return [Neighbor(-entry.negated_key, entry.match) for entry in sorted(heap, reverse=True)]


def _build_match(
    metric: DistanceMetric, distance_matrix: FloatArray, frames_a: FloatArray, frames_b: FloatArray
) -> VideoMatch:
    rows, columns = find_best_k_match(distance_matrix)
    matched_distances = distance_matrix[rows, columns]
    distance = metric.compute_video_distance(matched_distances, frames_a, frames_b)
    return VideoMatch(distance, rows, columns, matched_distances)
