"""Differentiable loss functions. Arrays that autograd traces are typed as Any."""

from typing import Any

import autograd.numpy as anp

from videotovecs.algorithms.classification.dataset import Target
from videotovecs.algorithms.types import BoolArray


def compute_log_sum_exp(values: Any, axis: int) -> Any:
    """Return log Σ exp(`values`) without overflow, keeping `axis` with length 1."""
    maximum = anp.max(values, axis=axis, keepdims=True)
    return maximum + anp.log(anp.sum(anp.exp(values - maximum), axis=axis, keepdims=True))


def compute_cross_entropy(target: Target, logits: Any, y_true: BoolArray) -> Any:
    """Return the cross-entropy of `logits` and `y_true`, both (n, c), summed over the videos."""
    log_normalizers = (
        compute_log_sum_exp(logits, axis=1) if target == "genre" else anp.logaddexp(0, logits)
    )
    return anp.sum(log_normalizers) - anp.sum(logits * y_true)
