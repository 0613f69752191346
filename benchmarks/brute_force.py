"""The exact distance from one video to every video of a library, vectorized, all in memory."""

from collections import defaultdict

import numpy as np

from videotovecs.algorithms.dffm import DFFM_BLOCKS
from videotovecs.algorithms.types import l2_normalize


class BruteForce:
    """Videos with the same number of keyframes are stacked, and matched all at once."""

    def __init__(self, videos, metric):
        self.metric, self.video_count, by_length = metric, len(videos), defaultdict(list)
        for number, frames in enumerate(videos):
            by_length[len(frames)].append(number)
        self._groups = []
        for numbers in by_length.values():
            frames = np.stack([videos[number] for number in numbers])
            summary = (
                l2_normalize(frames.mean(axis=1))
                if metric == "scene"
                else _compute_squared_norms(frames)
            )
            self._groups.append((numbers, frames, summary))

    def compute_distances(self, query):
        distances = np.empty(self.video_count)
        for numbers, frames, summary in self._groups:
            flat, shape = frames.reshape(-1, frames.shape[2]), (*frames.shape[:2], len(query))
            if self.metric == "scene":
                matched = _sum_best_k_match((1 - flat @ query.T).reshape(shape)) / min(shape[1:])
                distances[numbers] = (matched + 1 - summary @ l2_normalize(query.mean(axis=0))) / 2
            else:
                squares = (
                    video_norms.reshape(-1, 1)
                    + query_norms
                    - 2 * flat[:, block] @ query[:, block].T
                    for block, video_norms, query_norms in zip(
                        DFFM_BLOCKS, summary, _compute_squared_norms(query), strict=True
                    )
                )
                matrix = sum(np.sqrt(np.maximum(square, 0)) for square in squares) / 4
                distances[numbers] = _sum_best_k_match(matrix.reshape(shape))
        return distances


def _compute_squared_norms(frames):
    return [(frames[..., block] ** 2).sum(axis=-1) for block in DFFM_BLOCKS]


def _sum_best_k_match(matrices):
    """(videos, n, m) to (videos,)"""
    video_indexes, total = np.arange(len(matrices)), np.zeros(len(matrices))
    for _ in range(min(matrices.shape[1:])):
        cells = matrices.reshape(len(matrices), -1).argmin(axis=1)
        rows, columns = np.divmod(cells, matrices.shape[2])
        total += matrices[video_indexes, rows, columns]
        matrices[video_indexes, rows] = matrices[video_indexes, :, columns] = np.inf
    return total
