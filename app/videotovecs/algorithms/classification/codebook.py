"""Vector quantization of keyframe vectors."""

import warnings
from collections.abc import Sequence

import numpy as np

from videotovecs.algorithms.classification.dataset import RANDOM_SEED
from videotovecs.algorithms.types import FloatArray, l2_normalize

_MAX_SAMPLE_SIZE = 5000
"""In vectors. It bounds the time of an unsupervised fit."""
_KMEANS_MAX_ITERATIONS = 15
"""Vectors are assigned to the centers softly, so k-means need not converge."""


def fit_codebook(keyframes: Sequence[FloatArray], center_count: int) -> FloatArray:
    """Return (≤ `center_count`, d) L2-normalized k-means centers of `keyframes`, each (k, d)."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    vectors = sample_vectors(keyframes)
    kmeans = KMeans(
        min(center_count, len(vectors)),
        init="random",
        n_init=1,
        max_iter=_KMEANS_MAX_ITERATIONS,
        random_state=RANDOM_SEED,
    )
    # KMeans warns if duplicate keyframes leave fewer distinct vectors than centers.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return l2_normalize(kmeans.fit(vectors).cluster_centers_)


def sample_vectors(keyframes: Sequence[FloatArray]) -> FloatArray:
    """Return a random sample, (≤ `_MAX_SAMPLE_SIZE`, d), of the rows of all `keyframes`."""
    vectors = np.concatenate(list(keyframes))
    return vectors[np.random.default_rng(RANDOM_SEED).permutation(len(vectors))[:_MAX_SAMPLE_SIZE]]
