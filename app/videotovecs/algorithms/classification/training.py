"""Training of a classifier, with evaluation by nested cross-validation."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from videotovecs.algorithms import zero_shot
from videotovecs.algorithms.classification.classification_report import (
    ClassificationReport,
    build_report,
    matches_baseline,
)
from videotovecs.algorithms.classification.classifier import (
    Classifier,
    predict_genres,
    predict_labels,
)
from videotovecs.algorithms.classification.cross_validation import CrossValidator
from videotovecs.algorithms.classification.dataset import Dataset, Target
from videotovecs.algorithms.classification.ensemble import Ensemble
from videotovecs.algorithms.classification.estimators import Method
from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.classification.model_selection import fit_ensemble, select_ensemble
from videotovecs.algorithms.classification.zero_shot_fallback import ZeroShotFallback
from videotovecs.algorithms.types import BoolArray, FloatArray, IndexArray
from videotovecs.algorithms.zero_shot import Vocabulary

_MIN_TEST_SIZE = 80
"""In videos. Test folds are added only until this is reached, as each repeats model selection."""
_SELECTION_BUDGET_FRACTION = 0.25
"""Of `budget_s`. The remainder is for fitting the selected methods on more videos."""
_FALLBACK_SAMPLE_SIZE = 20_000
"""In videos. It bounds the time of fitting the zero-shot fallback."""


class InsufficientExamplesError(ValueError):
    """Too few videos or classes have examples. The message is shown to API clients."""


@dataclass(frozen=True)
class TrainingResult:
    classifier: Classifier
    report: ClassificationReport
    matches_baselines: bool
    """Whether it is no worse on the test folds than `baseline_method` and zero-shot genres."""


def train_classifier(
    target: Target,
    method: Method,
    features: FeatureBatch,
    y_true: BoolArray,
    vocabulary: Vocabulary,
    *,
    budget_s: float,
    baseline_method: Method | None = None,
    groups: NDArray[Any] | None = None,
    on_progress: Callable[[], None] = lambda: None,
) -> TrainingResult:
    """Fit `method` to `y_true`, (n, c), and evaluate it on folds unused in fitting and selection.

    `budget_s` limits the candidates that `auto` and `ensemble` try. `baseline_method`, that of the
    active classifier, is refitted on the same folds for comparison. Videos with equal `groups`,
    (n,), are in the same fold. `on_progress` is called after each fit, and may raise to cancel.
    """
    _validate_training_input(target, method, y_true)
    deadline = time.monotonic() + _SELECTION_BUDGET_FRACTION * budget_s
    has_examples = np.asarray(y_true.any(axis=0))
    dataset = Dataset(
        target,
        features.subsample_keyframes(),
        y_true[:, has_examples],
        vocabulary.vectors[has_examples],
    )
    validator = CrossValidator(
        dataset, np.arange(len(y_true)) if groups is None else groups, on_progress
    )
    run = _TrainingRun(validator, vocabulary, has_examples)

    test_folds = run.select_test_folds()
    ensembles = {fold: select_ensemble(validator, method, deadline, fold) for fold in test_folds}
    selected = (
        ensembles[test_folds[0]] if test_folds else select_ensemble(validator, method, deadline)
    )
    classifier = run.build_classifier(method, fit_ensemble(validator, selected.methods))

    test_rows = run.get_test_rows(test_folds)
    y_test, probabilities = y_true[test_rows], run.predict_test_folds(method, ensembles)
    baseline_scores = []
    if target == "genre":  # Without a classifier, genres are zero-shot and labels not predicted.
        mean_scene = features.mean_scene[test_rows]
        baseline_scores.append(zero_shot.compute_logits(mean_scene, vocabulary.vectors))
    if baseline_method and baseline_method not in (method, classifier.method):
        baseline_ensembles = {
            fold: select_ensemble(validator, baseline_method, deadline, fold) for fold in test_folds
        }
        baseline_scores.append(run.predict_test_folds(baseline_method, baseline_ensembles))
    return TrainingResult(
        classifier,
        build_report(target, vocabulary.names, y_test, probabilities),
        matches_baselines=bool(test_folds)
        and all(matches_baseline(target, y_test, probabilities, y) for y in baseline_scores),
    )


def _validate_training_input(target: Target, method: Method, y_true: BoolArray) -> None:
    if method == "classifier_chain" and target == "genre":
        raise ValueError("Method 'classifier_chain' supports target 'labels' only, not 'genre'.")
    if target == "genre" and (invalid_row_count := (y_true.sum(axis=1) != 1).sum()):
        raise ValueError(
            "For target 'genre', each row of y_true must have exactly one True, "
            f"but {invalid_row_count} of {len(y_true)} rows do not."
        )
    if target == "genre" and y_true.any(axis=0).sum() < 2:
        raise InsufficientExamplesError(
            "Training needs examples of at least two genres. Give more videos a genre."
        )
    if len(y_true) < 2 or not y_true.any():
        raise InsufficientExamplesError(
            "Training needs at least two videos with labels. Label more videos."
        )


@dataclass(frozen=True)
class _TrainingRun:
    """Builds the final classifier from all folds, and one for each test fold from the others."""

    validator: CrossValidator
    vocabulary: Vocabulary
    has_examples: BoolArray
    """(c,) for each class of `vocabulary`."""

    def select_test_folds(self) -> list[int]:
        folds = self.validator.folds if len(self.validator.folds) > 1 else []
        return [fold for fold in folds if len(self.get_test_rows(folds[:fold])) < _MIN_TEST_SIZE]

    def get_test_rows(self, test_folds: list[int]) -> IndexArray:
        fold_rows = map(self.validator.get_validation_rows, test_folds)
        return np.concatenate([np.empty(0, np.intp), *fold_rows])

    def build_classifier(
        self, requested_method: Method, ensemble: Ensemble, *excluded_folds: int
    ) -> Classifier:
        names, vectors = self.vocabulary.names, self.vocabulary.vectors
        is_untrained = ~self.has_examples
        untrained = Vocabulary(tuple(compress(names, is_untrained)), vectors[is_untrained])
        is_single_method = len(ensemble.members) == 1 and requested_method != "ensemble"
        models = {
            method: self.validator.get_or_fit_model(method, *excluded_folds)
            for method in ensemble.methods
        }
        fallback_set = self.validator.sample_training_set(_FALLBACK_SAMPLE_SIZE, *excluded_folds)
        return Classifier(
            target=self.validator.dataset.target,
            method=ensemble.methods[0] if is_single_method else "ensemble",
            names=tuple(compress(names, self.has_examples)),
            ensemble=ensemble,
            models=models,
            zero_shot_fallback=ZeroShotFallback.fit(fallback_set, untrained),
        )

    def predict_test_folds(
        self, requested_method: Method, ensemble_by_fold: dict[int, Ensemble]
    ) -> FloatArray:
        """Return (n, c) probabilities of all classes, in the row order of `get_test_rows`."""
        class_count = len(self.has_examples)
        fold_probabilities = [np.empty((0, class_count), np.float32)]
        for fold, ensemble in ensemble_by_fold.items():
            classifier = self.build_classifier(requested_method, ensemble, fold)
            rows = self.validator.get_validation_rows(fold)
            features = self.validator.dataset.features.select_rows(rows)
            if classifier.target == "genre":
                probabilities = predict_genres(classifier, features, self.vocabulary)
            else:
                probabilities = np.zeros((len(features), class_count), np.float32)
                probabilities[:, self.has_examples] = predict_labels(classifier, features)
            fold_probabilities.append(probabilities)
        return np.concatenate(fold_probabilities)
