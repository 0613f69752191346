"""The time offset between two sequences of samples."""

import numpy as np

from videotovecs.algorithms.copy_detection.image_filters import compute_motion
from videotovecs.algorithms.types import FloatArray, l2_normalize

MOTION_ENERGY_FLOOR = 0.002
"""As a fraction of an image's energy. Weaker motion is attenuated, because it is mostly noise."""


def find_best_offset(probe: FloatArray, reference: FloatArray) -> int:
    """Return the index in `reference`, (m, ...), that corresponds to index 0 of `probe`, (n, ...).

    It maximizes the cross-correlation of the images plus that of their motion. Motion determines
    the offset for a static camera, whose images are all similar.
    """
    probe = l2_normalize(probe.reshape(len(probe), -1))
    reference = l2_normalize(reference.reshape(len(reference), -1))
    correlation = _sum_diagonals(probe @ reference.T)
    motion_similarities = (
        _normalize_motion(compute_motion(probe)) @ _normalize_motion(compute_motion(reference)).T
    )
    if motion_similarities.size:
        motion_correlation = _sum_diagonals(motion_similarities)
        margin = (len(correlation) - len(motion_correlation)) // 2
        correlation[margin:-margin] += motion_correlation
    return int(correlation.argmax()) - len(probe) + 1


def interpolate_samples(samples: FloatArray, indexes: FloatArray) -> FloatArray:
    """Return (k, h, w) linear interpolations of `samples`, (n, h, w), at `indexes`, (k,)."""
    indexes = np.clip(indexes, 0, len(samples) - 1)
    lower_indexes = indexes.astype(int)
    upper_indexes = np.minimum(lower_indexes + 1, len(samples) - 1)
    weights = (indexes - lower_indexes)[:, None, None]
    interpolated = samples[lower_indexes] * (1 - weights) + samples[upper_indexes] * weights
    return np.asarray(interpolated, np.float32)


def _normalize_motion(motion: FloatArray) -> FloatArray:
    """Scale the rows of `motion`, (n, p), toward norm 1, so that shot changes do not dominate."""
    energy = (motion * motion).sum(axis=1, keepdims=True)
    return np.asarray(motion / np.sqrt(energy + MOTION_ENERGY_FLOOR))


def _sum_diagonals(matrix: FloatArray) -> FloatArray:
    """Return the (n + m − 1,) diagonal sums of `matrix`, (n, m), from bottom left to top right."""
    row_count, column_count = matrix.shape
    sums = np.zeros(row_count + column_count - 1, np.float32)
    for index, row in enumerate(matrix[::-1]):
        sums[index : index + column_count] += row
    return sums
