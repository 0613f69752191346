"""A bag of visual words: a k-means codebook over keyframes, TF-IDF, and logistic regression."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from videotovecs.algorithms.classification.codebook import fit_codebook
from videotovecs.algorithms.classification.dataset import Dataset, ModelParameters
from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.classification.logistic_regression import fit_logistic_regression
from videotovecs.algorithms.types import FloatArray, l2_normalize

WORD_COUNT = 128
"""The maximum size w of the codebook."""
_ASSIGNMENT_SCALE = 10.0
"""The inverse temperature of the softmax over a keyframe's cosine similarities to the words."""
_WEIGHT_PRIOR_STD = 3.0
"""In logits for a unit input. It is wider than that of `linear`, which has a zero-shot offset."""


def fit(dataset: Dataset) -> ModelParameters:
    """Return `words`, (w, d), `idf`, (w,), `weights`, (w, c), and `bias`, (c,)."""
    words = fit_codebook(dataset.features.keyframes, WORD_COUNT)
    word_counts = _count_words(words, dataset.features.keyframes)
    document_frequencies = np.minimum(word_counts, 1).sum(axis=0)
    idf = np.log((1 + len(word_counts)) / (1 + document_frequencies)) + 1
    model = fit_logistic_regression(dataset, l2_normalize(word_counts * idf), _WEIGHT_PRIOR_STD)
    return {"words": words, "idf": idf, "weights": model.weights, "bias": model.bias}


def compute_logits(parameters: ModelParameters, features: FeatureBatch) -> FloatArray:
    tf_idf = l2_normalize(_count_words(parameters["words"], features.keyframes) * parameters["idf"])
    return np.asarray(tf_idf @ parameters["weights"] + parameters["bias"], dtype=np.float32)


def _count_words(words: FloatArray, keyframes: Sequence[FloatArray]) -> FloatArray:
    """Return (n, w) word counts. Assignment is soft, because most videos have few keyframes."""
    word_counts = [
        softmax(_ASSIGNMENT_SCALE * frames @ words.T, axis=1).sum(axis=0) for frames in keyframes
    ]
    return np.array(word_counts, dtype=np.float32)
