"""A mixture of logistic experts on the mean vector, with a softmax gate for each class."""

from typing import Any

import autograd.numpy as anp
import numpy as np

from videotovecs.algorithms.classification.dataset import RANDOM_SEED, Dataset, ModelParameters
from videotovecs.algorithms.classification.decomposition import fit_projection
from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.classification.losses import compute_cross_entropy
from videotovecs.algorithms.classification.optimizers import minimize_with_lbfgs
from videotovecs.algorithms.types import FloatArray

EXPERT_COUNT = 2
"""For each class."""
_COMPONENT_COUNT = 128
"""The maximum dimension of the projected input. It bounds the number of parameters."""
_INPUT_SCALE = 4.0
"""With the unit L2 penalty, this is the standard deviation of the prior on the weights."""
_MAX_ITERATIONS = 40
"""Of L-BFGS. It bounds the time of one fit."""
_INITIAL_WEIGHT_STD = 0.05
"""Random initial weights break the symmetry between the experts."""
_MAX_GATE_LOGIT = 5
"""Gate logits are soft-clipped to this magnitude, so that their exponentials stay finite."""
_PROBABILITY_EPSILON = 1e-6
"""Keeps the log-odds finite when all experts saturate."""


def fit(dataset: Dataset) -> ModelParameters:
    """Return the parameters of `initialize_layer`, and the scaled projection `axes`, (d, p)."""
    projection = _INPUT_SCALE * fit_projection([dataset.features.mean_scene], _COMPONENT_COUNT)
    inputs = dataset.features.mean_scene @ projection

    def compute_loss(layer: Any) -> Any:
        loss = compute_cross_entropy(dataset.target, apply_layer(layer, inputs), dataset.y_true)
        return loss + compute_l2_penalty(layer)

    initial_layer = initialize_layer(dataset, inputs.shape[1])
    return minimize_with_lbfgs(compute_loss, initial_layer, _MAX_ITERATIONS) | {"axes": projection}


def compute_logits(parameters: ModelParameters, features: FeatureBatch) -> FloatArray:
    inputs = features.mean_scene @ parameters["axes"]
    return np.asarray(apply_layer(parameters, inputs), dtype=np.float32)


def initialize_layer(dataset: Dataset, input_dimension: int) -> ModelParameters:
    """Return a layer that predicts each class's Laplace-smoothed frequency.

    `gates` and `experts` are (`input_dimension`, e · c) and `bias` is (e · c,), for e experts.
    """
    frequencies = (dataset.y_true.sum(axis=0) + 1) / (len(dataset.y_true) + 2)
    shape = (input_dimension, EXPERT_COUNT * len(frequencies))
    rng = np.random.default_rng(RANDOM_SEED)
    gates, experts = rng.normal(0, _INITIAL_WEIGHT_STD, (2, *shape)).astype(np.float32)
    bias = np.tile(np.log(frequencies / (1 - frequencies)), EXPERT_COUNT).astype(np.float32)
    return {"gates": gates, "experts": experts, "bias": bias}


def apply_layer(layer: Any, inputs: Any) -> Any:
    """Return the (n, c) log-odds of Σₑ softmax(gate)ₑ · sigmoid(expertₑ) for `inputs`, (n, p)."""
    shape = (inputs.shape[0], EXPERT_COUNT, -1)
    gate_logits = anp.reshape(anp.dot(inputs, layer["gates"]), shape)
    # The softmax's denominator cancels in the odds, so only its numerator is computed.
    gates = anp.exp(_MAX_GATE_LOGIT * anp.tanh(gate_logits / _MAX_GATE_LOGIT))
    expert_logits = anp.reshape(anp.dot(inputs, layer["experts"]) + layer["bias"], shape)
    probabilities = compute_sigmoid(expert_logits)
    positive_mass = anp.sum(gates * (probabilities + _PROBABILITY_EPSILON), axis=1)
    negative_mass = anp.sum(gates * (1 - probabilities + _PROBABILITY_EPSILON), axis=1)
    return anp.log(positive_mass / negative_mass)


def compute_l2_penalty(layer: Any) -> Any:
    return anp.sum(layer["gates"] * layer["gates"] + layer["experts"] * layer["experts"]) / 2


def compute_sigmoid(values: Any) -> Any:
    """Return the logistic function, written with tanh so that its gradient cannot overflow."""
    return (1 + anp.tanh(values / 2)) / 2
