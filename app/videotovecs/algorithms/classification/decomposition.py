"""Dimensionality reduction of scene vectors by truncated SVD."""

from collections.abc import Sequence

import numpy as np

from videotovecs.algorithms.classification.codebook import sample_vectors
from videotovecs.algorithms.classification.dataset import RANDOM_SEED
from videotovecs.algorithms.types import FloatArray

_POWER_ITERATION_COUNT = 2
"""Few suffice, because only the spanned subspace matters and not the individual components."""


def fit_projection(keyframes: Sequence[FloatArray], component_count: int) -> FloatArray:
    """Return (d, ≤ `component_count`) leading singular vectors of `keyframes`, each (k, d)."""
    from sklearn.utils.extmath import randomized_svd

    *_, components = randomized_svd(
        sample_vectors(keyframes),
        component_count,
        n_iter=_POWER_ITERATION_COUNT,
        random_state=RANDOM_SEED,
    )
    return np.ascontiguousarray(components.T, dtype=np.float32)
