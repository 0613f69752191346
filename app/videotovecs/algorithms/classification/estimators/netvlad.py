"""NetVLAD pooling of the keyframes, a hidden layer, context gating and a mixture of experts.

In array shapes, p is the dimension of a projected keyframe and k the number of keyframes.
"""

from collections.abc import Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np

from videotovecs.algorithms.classification.codebook import fit_codebook
from videotovecs.algorithms.classification.dataset import RANDOM_SEED, Dataset, ModelParameters
from videotovecs.algorithms.classification.decomposition import fit_projection
from videotovecs.algorithms.classification.estimators import mixture_of_experts
from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.classification.losses import compute_cross_entropy, compute_log_sum_exp
from videotovecs.algorithms.classification.optimizers import ADAM_BATCH_SIZE, minimize_with_adam
from videotovecs.algorithms.types import BoolArray, FloatArray, IndexArray

CENTER_COUNT = 4
"""The VLAD clusters. They are few because most videos have few keyframes."""
_COMPONENT_COUNT = 64
"""The maximum of p. It bounds the number of parameters, which is quadratic in p."""
_INITIAL_ASSIGNMENT_SCALE = 3.0
"""The inverse temperature of the soft assignment of keyframes to centers, before training."""
_INITIAL_CENTER_SCALE = 0.1
"""With centers near the origin, the initial residuals are nearly the keyframes themselves."""
_INITIAL_NOISE_STD = 0.01
"""Breaks the symmetry between the centers in the hidden layer."""
_HIDDEN_NORM = 8.0
"""The norm of the hidden vector: √64, so that its elements have a mean square of 1."""
_NORM_EPSILON = 1e-6
"""Added to a squared norm, so that the gradient is finite at 0."""
_EPOCH_COUNT = 12
_MIN_STEP_COUNT = 40
"""An epoch of a small training set has too few steps to converge."""
_MAX_STEP_COUNT = 400
"""It bounds the time of one fit."""
_LEARNING_RATE = 0.01


def fit(dataset: Dataset) -> ModelParameters:
    """Return the parameters of `_initialize_network`, and the projection `axes`, (d, p)."""
    projection = fit_projection(dataset.features.keyframes, _COMPONENT_COUNT)
    frames, mask = _project_and_pad(dataset.features.keyframes, projection)
    video_count = len(frames)

    def compute_loss(parameters: Any, rows: IndexArray) -> Any:
        logits = _apply_network(parameters, frames[rows], mask[rows])
        loss = compute_cross_entropy(dataset.target, logits, dataset.y_true[rows])
        return loss / len(rows) + mixture_of_experts.compute_l2_penalty(parameters) / video_count

    initial_parameters = _initialize_network(dataset, fit_codebook([frames[mask]], CENTER_COUNT))
    step_count = int(
        np.clip(_EPOCH_COUNT * video_count / ADAM_BATCH_SIZE, _MIN_STEP_COUNT, _MAX_STEP_COUNT)
    )
    parameters = minimize_with_adam(
        compute_loss, initial_parameters, video_count, step_count, _LEARNING_RATE
    )
    return parameters | {"axes": projection}


def compute_logits(parameters: ModelParameters, features: FeatureBatch) -> FloatArray:
    frames, mask = _project_and_pad(features.keyframes, parameters["axes"])
    return np.asarray(_apply_network(parameters, frames, mask), dtype=np.float32)


def _initialize_network(dataset: Dataset, centers: FloatArray) -> ModelParameters:
    """Return a network that approximates mean pooling, which needs few examples to train."""
    center_count, dimension = centers.shape
    rng = np.random.default_rng(RANDOM_SEED)
    noise = rng.normal(0, _INITIAL_NOISE_STD, (center_count * dimension, dimension))
    pooling_parameters: ModelParameters = {
        "assign": _INITIAL_ASSIGNMENT_SCALE * centers.T,
        "assign_bias": np.zeros(center_count),
        "centres": _INITIAL_CENTER_SCALE * centers,
        "hidden": np.tile(np.eye(dimension), (center_count, 1)) + noise,
        "context": np.zeros((dimension, dimension)),
        "context_bias": np.zeros(dimension),
    }
    return pooling_parameters | mixture_of_experts.initialize_layer(dataset, dimension)


def _apply_network(parameters: Any, frames: FloatArray, mask: BoolArray) -> Any:
    """Return (n, c) logits for `frames`, (n, k, p). `mask`, (n, k), is False for padding."""
    video_count, frame_count, dimension = frames.shape
    assignment_logits = (
        anp.dot(frames.reshape(-1, dimension), parameters["assign"]) + parameters["assign_bias"]
    )
    assignments = anp.exp(assignment_logits - compute_log_sum_exp(assignment_logits, axis=1))
    assignments = anp.reshape(assignments, (video_count, frame_count, -1))
    assignments = anp.swapaxes(assignments * mask[:, :, None], 1, 2)
    residuals = (
        assignments @ frames - anp.sum(assignments, axis=2, keepdims=True) * parameters["centres"]
    )
    vlad = _normalize_differentiably(anp.reshape(residuals, (video_count, -1)))
    hidden = _HIDDEN_NORM * _normalize_differentiably(anp.dot(vlad, parameters["hidden"]))
    context_gate = mixture_of_experts.compute_sigmoid(
        anp.dot(hidden, parameters["context"]) + parameters["context_bias"]
    )
    return mixture_of_experts.apply_layer(parameters, hidden * context_gate)


def _normalize_differentiably(vectors: Any) -> Any:
    return vectors / anp.sqrt(anp.sum(vectors * vectors, axis=-1, keepdims=True) + _NORM_EPSILON)


def _project_and_pad(
    keyframes: Sequence[FloatArray], projection: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Return the projected `keyframes`, zero-padded to (n, k, p), and their mask, (n, k)."""
    projected = [frames @ projection for frames in keyframes]
    frame_counts = np.array([len(frames) for frames in projected])
    mask = np.arange(frame_counts.max()) < frame_counts[:, None]
    padded = np.zeros((*mask.shape, projection.shape[1]), dtype=np.float32)
    padded[mask] = np.concatenate(projected)
    return padded, mask
