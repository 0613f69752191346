"""A calibrated, weighted mean of the probabilities of one or more methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from videotovecs.algorithms.classification.activations import convert_to_logits
from videotovecs.algorithms.classification.calibration import Calibration
from videotovecs.algorithms.classification.dataset import Target
from videotovecs.algorithms.classification.estimators import Method
from videotovecs.algorithms.types import BoolArray, FloatArray

_MIN_WEIGHT_FRACTION = 0.05
"""Of the total weight. A method with less is dropped, which saves its cost at prediction."""
_WEIGHT_EPSILON = 1e-9
"""Makes the weights uniform, and not NaN, if least squares sets all of them to 0."""


@dataclass(frozen=True)
class EnsembleMember:
    """The field names are serialized."""

    method: Method
    weight: float
    calibration: Calibration


@dataclass(frozen=True)
class Ensemble:
    """The field names are serialized."""

    members: tuple[EnsembleMember, ...]
    calibration: Calibration
    """Applied to the weighted mean of the calibrated members."""

    @classmethod
    def from_single_method(cls, method: Method, calibration: Calibration) -> "Ensemble":
        return cls((EnsembleMember(method, 1.0, calibration),), Calibration())

    @classmethod
    def fit(
        cls, target: Target, logits_by_method: Mapping[Method, FloatArray], y_true: BoolArray
    ) -> "Ensemble":
        """Fit weights to out-of-fold logits, each (n, c), by non-negative least squares."""
        calibrations = {
            method: Calibration.fit(target, logits, y_true)
            for method, logits in logits_by_method.items()
        }
        if len(calibrations) == 1:
            [(method, calibration)] = calibrations.items()
            return cls.from_single_method(method, calibration)
        columns = [
            calibration.compute_probabilities(target, logits_by_method[method]).ravel()
            for method, calibration in calibrations.items()
        ]
        weights, _residual = nnls(np.column_stack(columns), y_true.ravel().astype(float))
        is_retained = weights >= _MIN_WEIGHT_FRACTION * weights.sum()
        weights = np.where(is_retained, weights + _WEIGHT_EPSILON, 0)
        members = tuple(
            EnsembleMember(method, float(weight / weights.sum()), calibrations[method])
            for method, weight in zip(calibrations, weights, strict=True)
            if weight
        )
        combined_logits = _combine_logits(target, members, logits_by_method)
        return cls(members, Calibration.fit(target, combined_logits, y_true))

    @property
    def methods(self) -> list[Method]:
        return [member.method for member in self.members]

    def compute_probabilities(
        self, target: Target, logits_by_method: Mapping[Method, FloatArray]
    ) -> FloatArray:
        """Return (n, c) probabilities from the (n, c) logits of each member."""
        combined_logits = _combine_logits(target, self.members, logits_by_method)
        return self.calibration.compute_probabilities(target, combined_logits)


def _combine_logits(
    target: Target, members: Sequence[EnsembleMember], logits_by_method: Mapping[Method, FloatArray]
) -> FloatArray:
    """Return the (n, c) logits of the weighted mean of the members' calibrated probabilities."""
    mean_probabilities = sum(
        member.weight
        * member.calibration.compute_probabilities(target, logits_by_method[member.method])
        for member in members
    )
    return convert_to_logits(target, np.asarray(mean_probabilities))
