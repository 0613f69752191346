"""Stratified group k-fold cross-validation, with a cache of fitted models."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from videotovecs.algorithms.classification.dataset import RANDOM_SEED, Dataset, ModelParameters
from videotovecs.algorithms.classification.estimators import ESTIMATORS, Method
from videotovecs.algorithms.types import BoolArray, FloatArray, IndexArray

FOLD_COUNT = 4
"""Each fold costs one fit of each method. Fewer folds exist if there are fewer groups."""
_MAX_VALIDATION_SIZE = 500
"""The videos of each fold that are predicted. It bounds the time of validation."""
_MAX_LABEL_MATRIX_SIZE = 1_000_000
"""Videos times classes in one fit. It bounds the time of a fit with many classes."""
_MIN_EXAMPLES_PER_CLASS = 5
"""Retained in every training sample, so that sampling does not remove a rare class."""


class CrossValidator:
    """Fits each method at most once for each set of `excluded_folds`.

    Videos with equal `groups`, (n,), are in the same fold. `on_progress` is called after each fit.
    """

    def __init__(
        self, dataset: Dataset, groups: NDArray[Any], on_progress: Callable[[], None]
    ) -> None:
        self.dataset = dataset
        self._on_progress = on_progress
        self._shuffled_rows = np.random.default_rng(RANDOM_SEED).permutation(len(groups))
        self._shuffled_row_folds = assign_folds(
            dataset.y_true[self._shuffled_rows], groups[self._shuffled_rows]
        )
        self._model_cache: dict[tuple[Method, frozenset[int]], ModelParameters] = {}
        self.folds = list(range(self._shuffled_row_folds.max() + 1))

    def get_validation_rows(self, fold: int) -> IndexArray:
        rows = self._shuffled_rows[self._shuffled_row_folds == fold]
        return np.asarray(rows[:_MAX_VALIDATION_SIZE])

    def get_or_fit_model(self, method: Method, *excluded_folds: int) -> ModelParameters:
        key = method, frozenset(excluded_folds)
        if key not in self._model_cache:
            estimator = ESTIMATORS[method]
            training_set = self.sample_training_set(estimator.max_video_count, *excluded_folds)
            self._model_cache[key] = estimator.fit(training_set)
            self._on_progress()
        return self._model_cache[key]

    def sample_training_set(self, sample_size: int, *excluded_folds: int) -> Dataset:
        """Return up to `sample_size` random videos, plus the minimum examples of each class."""
        rows = self._shuffled_rows[~np.isin(self._shuffled_row_folds, excluded_folds)]
        y_true = self.dataset.y_true[rows]
        row_count, class_count = y_true.shape
        is_sampled = np.arange(row_count) < min(sample_size, _MAX_LABEL_MATRIX_SIZE // class_count)
        for is_positive in y_true.T:
            is_sampled[np.flatnonzero(is_positive)[:_MIN_EXAMPLES_PER_CLASS]] = True
        return self.dataset.select_rows(rows[is_sampled])

    def compute_out_of_fold_logits(self, method: Method, *excluded_folds: int) -> FloatArray:
        """Return (n, c) logits for the rows of `get_out_of_fold_y_true(*excluded_folds)`."""
        folds = [fold for fold in self.folds if fold not in excluded_folds]
        return np.concatenate(
            [self._compute_fold_logits(method, fold, *excluded_folds) for fold in folds]
        )

    def get_out_of_fold_y_true(self, *excluded_folds: int) -> BoolArray:
        """Return the (n, c) true classes of the validation rows of all other folds."""
        rows = [self.get_validation_rows(fold) for fold in self.folds if fold not in excluded_folds]
        return self.dataset.y_true[np.concatenate(rows)]

    def _compute_fold_logits(self, method: Method, fold: int, *excluded_folds: int) -> FloatArray:
        """Predict the validation rows of `fold`, training on neither it nor `excluded_folds`."""
        features = self.dataset.features.select_rows(self.get_validation_rows(fold))
        parameters = self.get_or_fit_model(method, fold, *excluded_folds)
        return ESTIMATORS[method].compute_logits(parameters, features)


def assign_folds(y_true: BoolArray, groups: NDArray[Any]) -> IndexArray:
    """Return each video's fold, (n,): round-robin over `groups`, sorted by their rarest class."""
    _, first_rows, group_indexes = np.unique(groups, return_index=True, return_inverse=True)
    classes_by_frequency = np.argsort(y_true.sum(axis=0), kind="stable")
    rarest_class_ranks = y_true[first_rows][:, classes_by_frequency].argmax(axis=1)
    group_ranks = np.argsort(np.lexsort((first_rows, rarest_class_ranks)))
    return np.asarray(group_ranks[group_indexes] % FOLD_COUNT)
