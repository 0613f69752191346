"""Logistic regression on the mean vector, with the zero-shot logits as an offset.

The prior shrinks the weights toward zero, so with few examples the model stays near zero-shot.
"""

import numpy as np

from videotovecs.algorithms import zero_shot
from videotovecs.algorithms.classification.dataset import Dataset, ModelParameters
from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.classification.logistic_regression import fit_logistic_regression
from videotovecs.algorithms.types import FloatArray

WEIGHT_PRIOR_STD = 2.0
"""In logits for a unit input. It corresponds to scikit-learn's C = 4."""


def fit(dataset: Dataset) -> ModelParameters:
    """Return `weights`, (d, c), and `bias`, (c,)."""
    return fit_with_inputs(dataset, dataset.features.mean_scene, WEIGHT_PRIOR_STD)


def fit_with_inputs(
    dataset: Dataset, inputs: FloatArray, weight_prior_std: float | FloatArray
) -> ModelParameters:
    """Fit on `inputs`, (n, p), whose first d columns are the mean vector.

    The zero-shot offset is linear in the mean vector, so it is folded into those d weights.
    """
    mean_scene, text_vectors = dataset.features.mean_scene, dataset.text_vectors
    offset = zero_shot.compute_logits(mean_scene, text_vectors)
    model = fit_logistic_regression(dataset, inputs, weight_prior_std, offset)
    weights = model.weights.copy()
    weights[: mean_scene.shape[1]] += model.offset_weight * zero_shot.LOGIT_SCALE * text_vectors.T
    return {"weights": weights, "bias": model.bias}


def compute_logits(parameters: ModelParameters, features: FeatureBatch) -> FloatArray:
    logits = features.mean_scene @ parameters["weights"] + parameters["bias"]
    return np.asarray(logits, dtype=np.float32)
