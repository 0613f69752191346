"""Logistic regression with Gaussian priors and an optional logit offset."""

from dataclasses import dataclass
from typing import Any

import autograd.numpy as anp
import numpy as np

from videotovecs.algorithms.classification.dataset import Dataset, ModelParameters
from videotovecs.algorithms.classification.losses import compute_cross_entropy
from videotovecs.algorithms.classification.optimizers import minimize_with_lbfgs
from videotovecs.algorithms.types import FloatArray

BIAS_PRIOR_STD = {"genre": 0.5, "labels": 3.0}
"""In logits, for each target. Labels differ far more in frequency than genres do."""
OFFSET_WEIGHT_PRIOR_STD = 0.2
"""Around a mean of 1, so that few examples leave the offset nearly unscaled."""


@dataclass(frozen=True)
class LogisticModel:
    """logits = inputs @ weights + bias + offset_weight · offset"""

    weights: FloatArray
    """(p, c), for p input features."""
    bias: FloatArray
    """(c,)"""
    offset_weight: float


def fit_logistic_regression(
    dataset: Dataset,
    inputs: FloatArray,
    weight_prior_std: float | FloatArray,
    offset: float | FloatArray = 0.0,
) -> LogisticModel:
    """Return the maximum a posteriori model for `inputs`, (n, p), and `offset`, (n, c).

    `weight_prior_std` is a scalar or (p, c). Where it is 0, the weight is fixed at 0.
    """
    target, class_count = dataset.target, dataset.y_true.shape[1]

    # The optimizer works on standardized parameters, whose priors are all N(0, 1).
    def rescale_parameters(standardized: Any) -> tuple[Any, Any, Any]:
        bias = standardized["bias"] * BIAS_PRIOR_STD[target]
        weights = standardized["weights"] * weight_prior_std
        return weights, bias, 1 + standardized["offset_weight"] * OFFSET_WEIGHT_PRIOR_STD

    def compute_loss(standardized: Any) -> Any:
        weights, bias, offset_weight = rescale_parameters(standardized)
        logits = anp.dot(inputs, weights) + bias + offset_weight * offset
        l2_penalty = sum(anp.sum(values * values) for values in standardized.values()) / 2
        return compute_cross_entropy(target, logits, dataset.y_true) + l2_penalty

    initial_parameters: ModelParameters = {
        "weights": np.zeros((inputs.shape[1], class_count), np.float32),
        "bias": np.zeros(class_count, np.float32),
        "offset_weight": np.zeros(1, np.float32),
    }
    solution = minimize_with_lbfgs(compute_loss, initial_parameters)
    weights, bias, offset_weight = rescale_parameters(solution)
    return LogisticModel(weights, bias, offset_weight.item())
