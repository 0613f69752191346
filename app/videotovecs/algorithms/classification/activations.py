"""Conversion between logits and probabilities: softmax for genres, sigmoid for labels."""

import numpy as np
from scipy.special import expit, softmax

from videotovecs.algorithms.classification.dataset import Target
from videotovecs.algorithms.types import FloatArray


def convert_to_probabilities(target: Target, logits: FloatArray) -> FloatArray:
    """Return (n, c) probabilities for `logits`, (n, c). Only genres are mutually exclusive."""
    return np.asarray(softmax(logits, axis=1) if target == "genre" else expit(logits), np.float32)


def convert_to_logits(
    target: Target, probabilities: FloatArray, epsilon: float = 1e-6
) -> FloatArray:
    """Invert `convert_to_probabilities`. `epsilon` keeps the result finite at 0 and 1."""
    log_complement = 0 if target == "genre" else np.log(np.maximum(1 - probabilities, 0) + epsilon)
    return np.asarray(np.log(probabilities + epsilon) - log_complement, dtype=np.float32)
