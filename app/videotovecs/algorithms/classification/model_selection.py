"""Resolution of a requested method to an ensemble of estimators, by cross-validation."""

import time

import numpy as np

from videotovecs.algorithms.classification.calibration import Calibration
from videotovecs.algorithms.classification.cross_validation import CrossValidator
from videotovecs.algorithms.classification.dataset import Dataset
from videotovecs.algorithms.classification.ensemble import Ensemble
from videotovecs.algorithms.classification.estimators import ESTIMATORS, Method
from videotovecs.algorithms.types import FloatArray

MIN_VIDEO_COUNT_FOR_SELECTION = 100
"""With fewer videos, cross-validation is too noisy to rank methods, and `auto` selects `linear`."""
_MIN_GAIN_STANDARD_ERRORS = 2
"""The margin that a later, costlier candidate needs, so that noise does not select it."""


def select_ensemble(
    validator: CrossValidator, method: Method, deadline: float, *excluded_folds: int
) -> Ensemble:
    """Return the ensemble for the requested `method`, without using `excluded_folds`.

    Only the first candidate is evaluated after `deadline`, a value of `time.monotonic()`.
    """
    candidates = _list_candidates(validator.dataset, method)
    if len(candidates) == 1 or not _can_cross_validate(validator, excluded_folds):
        return fit_ensemble(validator, candidates[:1], *excluded_folds)
    evaluated_methods: list[Method] = []
    for candidate in candidates:
        validator.compute_out_of_fold_logits(candidate, *excluded_folds)  # Fills the model cache.
        evaluated_methods.append(candidate)
        if time.monotonic() > deadline:
            break
    full_ensemble = fit_ensemble(validator, evaluated_methods, *excluded_folds)
    if method == "ensemble":
        return full_ensemble
    single_method_ensembles = [
        fit_ensemble(validator, [candidate], *excluded_folds) for candidate in evaluated_methods
    ]
    return _select_by_brier_score(
        validator, [*single_method_ensembles, full_ensemble], *excluded_folds
    )


def fit_ensemble(
    validator: CrossValidator, methods: list[Method], *excluded_folds: int
) -> Ensemble:
    """Fit the weights and calibrations of `methods` on their out-of-fold logits."""
    if not _can_cross_validate(validator, excluded_folds):
        return Ensemble.from_single_method(methods[0], Calibration())
    logits_by_method = {
        method: validator.compute_out_of_fold_logits(method, *excluded_folds) for method in methods
    }
    y_true = validator.get_out_of_fold_y_true(*excluded_folds)
    return Ensemble.fit(validator.dataset.target, logits_by_method, y_true)


def _can_cross_validate(validator: CrossValidator, excluded_folds: tuple[int, ...]) -> bool:
    """Return whether a training fold and a validation fold remain."""
    return len(validator.folds) - len(excluded_folds) >= 2


def _list_candidates(dataset: Dataset, method: Method) -> list[Method]:
    if method in ESTIMATORS:
        return [method]
    if method == "auto" and len(dataset.features) < MIN_VIDEO_COUNT_FOR_SELECTION:
        return ["linear"]
    is_multi_label = dataset.target == "labels"
    return [name for name in ESTIMATORS if is_multi_label or name != "classifier_chain"]


def _select_by_brier_score(
    validator: CrossValidator, candidates: list[Ensemble], *excluded_folds: int
) -> Ensemble:
    """Return the first of `candidates`, unless a later one has a significantly lower score."""
    y_true = validator.get_out_of_fold_y_true(*excluded_folds)

    def compute_brier_scores(ensemble: Ensemble) -> FloatArray:
        logits_by_method = {
            method: validator.compute_out_of_fold_logits(method, *excluded_folds)
            for method in ensemble.methods
        }
        probabilities = ensemble.compute_probabilities(validator.dataset.target, logits_by_method)
        return np.asarray(np.square(probabilities - y_true).sum(axis=1))

    best, *later_candidates = candidates
    for candidate in later_candidates:
        gains = compute_brier_scores(best) - compute_brier_scores(candidate)
        if gains.mean() > _MIN_GAIN_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)):
            best = candidate
    return best
