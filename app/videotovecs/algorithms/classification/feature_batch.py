"""The input features of a classifier, for a batch of videos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from videotovecs.algorithms.distances import compute_mean_vector
from videotovecs.algorithms.types import FloatArray, IndexArray

MAX_KEYFRAME_COUNT = 32
"""For each video. It bounds the time and memory of the estimators that read keyframes."""


@dataclass(frozen=True)
class FeatureBatch:
    mean_scene: FloatArray
    """(n, d) L2-normalized mean vectors."""
    mean_dffm: FloatArray
    """(n, 368)"""
    keyframes: Sequence[FloatArray]
    """Each video's scene vectors, (k, d). The sequence may load an item on access."""

    @classmethod
    def from_keyframes(
        cls, scene_vectors: Sequence[FloatArray], dffms: Sequence[FloatArray]
    ) -> "FeatureBatch":
        """Build a batch from each video's `scene_vectors`, (k, d), and `dffms`, (k, 368)."""
        return cls(
            np.stack([compute_mean_vector(vectors) for vectors in scene_vectors]),
            np.stack([dffm.mean(axis=0) for dffm in dffms]),
            scene_vectors,
        )

    def __len__(self) -> int:
        return len(self.mean_scene)

    def select_rows(self, rows: IndexArray) -> "FeatureBatch":
        """Return the videos at `rows`, without loading their keyframes."""
        keyframes = _LazySequence(lambda index: self.keyframes[int(rows[index])], len(rows))
        return FeatureBatch(self.mean_scene[rows], self.mean_dffm[rows], keyframes)

    def subsample_keyframes(self) -> "FeatureBatch":
        """Keep up to `MAX_KEYFRAME_COUNT` evenly spaced keyframes, loaded lazily and cached."""

        @cache
        def load_keyframes(video_index: int) -> FloatArray:
            frames = self.keyframes[video_index]
            sample_count = min(len(frames), MAX_KEYFRAME_COUNT)
            frame_indexes = np.linspace(0, len(frames) - 1, sample_count, dtype=int)
            return np.asarray(frames[frame_indexes], dtype=np.float32)

        return replace(self, keyframes=_LazySequence(load_keyframes, len(self)))


class _LazySequence(Sequence[FloatArray]):
    def __init__(self, load_item: Callable[[int], FloatArray], length: int) -> None:
        self._load_item, self._length = load_item, length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        # Indexing a range resolves a negative index, and raises the IndexError that ends iteration.
        return self._load_item(range(self._length)[index])
