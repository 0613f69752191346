"""Probability calibration by Platt scaling, fitted on out-of-fold logits."""

from dataclasses import dataclass
from typing import Any

import autograd.numpy as anp
import numpy as np

from videotovecs.algorithms.classification.activations import convert_to_probabilities
from videotovecs.algorithms.classification.dataset import Target
from videotovecs.algorithms.classification.losses import compute_cross_entropy
from videotovecs.algorithms.classification.optimizers import minimize_with_lbfgs
from videotovecs.algorithms.types import BoolArray, FloatArray

L2_PENALTY = 10.0
"""On log(slope) and shift. It keeps the calibration near the identity when there are few videos."""


@dataclass(frozen=True)
class Calibration:
    """One increasing affine map for all logits. The field names are serialized."""

    slope: float = 1.0
    shift: float = 0.0

    @classmethod
    def fit(cls, target: Target, logits: FloatArray, y_true: BoolArray) -> "Calibration":
        """Minimize the regularized cross-entropy of `logits` and `y_true`, both (n, c)."""

        def compute_loss(parameters: Any) -> Any:
            log_slope, shift = parameters["coefficients"]
            loss = compute_cross_entropy(target, anp.exp(log_slope) * logits + shift, y_true)
            return loss + L2_PENALTY * (log_slope**2 + shift**2) / 2

        solution = minimize_with_lbfgs(compute_loss, {"coefficients": np.zeros(2, np.float32)})
        log_slope, shift = solution["coefficients"]
        return cls(float(np.exp(log_slope)), float(shift))

    def compute_probabilities(self, target: Target, logits: FloatArray) -> FloatArray:
        """Return (n, c) calibrated probabilities for `logits`, (n, c)."""
        calibrated_logits = np.asarray(self.slope * logits + self.shift, np.float32)
        return convert_to_probabilities(target, calibrated_logits)
