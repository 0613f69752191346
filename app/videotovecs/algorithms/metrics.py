"""Evaluation metrics for classification, ranking and clustering.

Unless a docstring gives another shape, `y_true` is (n, c) and boolean, and `y_score` is (n, c),
for n videos and c classes. This module imports scikit-learn, so prediction must not import it.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from videotovecs.algorithms.types import BoolArray, IndexArray

ScoreArray = NDArray[np.floating[Any]]


def compute_top_1_hits(y_true: BoolArray, y_score: ScoreArray) -> BoolArray:
    """Return (n,) flags: whether each video's highest-scoring class is true."""
    return np.asarray(y_true[np.arange(len(y_true)), y_score.argmax(axis=1)])


def compute_accuracy(y_true: BoolArray, y_score: ScoreArray) -> float:
    """Return the top-1 accuracy. A video may have any number of true classes."""
    return float(compute_top_1_hits(y_true, y_score).mean())


def compute_hit_at_1(y_true: BoolArray, y_score: ScoreArray) -> float:
    """Return the top-1 accuracy over the videos that have at least one true class."""
    is_labeled = y_true.any(axis=1)
    return compute_accuracy(y_true[is_labeled], y_score[is_labeled])


def compute_perr(y_true: BoolArray, y_score: ScoreArray) -> float:
    """Return the precision at equal recall rate: precision@k for a video with k true classes."""
    true_counts = y_true.sum(axis=1)
    cumulative_hits = np.take_along_axis(y_true, _rank_classes(y_score), axis=1).cumsum(axis=1)
    labeled_rows = np.flatnonzero(true_counts)
    k = true_counts[labeled_rows]
    return float((cumulative_hits[labeled_rows, k - 1] / k).mean())


def compute_gap(y_true: BoolArray, y_score: ScoreArray, top_k: int = 20) -> float:
    """Return the global average precision of all videos' `top_k` predictions, pooled.

    Recall is relative to all true classes, including those outside `top_k`. The default is that
    of the YouTube-8M benchmark.
    """
    top_classes = _rank_classes(y_score)[:, :top_k]
    pooled_true = np.take_along_axis(y_true, top_classes, axis=1).ravel()
    pooled_scores = np.take_along_axis(y_score, top_classes, axis=1).ravel()
    recall = float(pooled_true.sum() / y_true.sum())
    return compute_average_precision(pooled_true, pooled_scores) * recall


def compute_average_precision(y_true: BoolArray, y_score: ScoreArray) -> float:
    """Return the average precision of one ranking, or 0 without positives. Both arrays are (n,).

    It equals scikit-learn's `average_precision_score`, whose input validation costs many times the
    computation. Training calls this several times for each class.
    """
    if not y_true.any():
        return 0.0
    thresholds = np.sort(y_score[y_true])
    true_positive_counts = len(thresholds) - np.searchsorted(thresholds, thresholds)
    retrieved_counts = len(y_score) - np.searchsorted(np.sort(y_score), thresholds)
    return float((true_positive_counts / retrieved_counts).mean())


def compute_per_class_average_precision(y_true: BoolArray, y_score: ScoreArray) -> ScoreArray:
    """Return one average precision for each class that has a positive video."""
    columns = np.flatnonzero(y_true.any(axis=0))
    return np.array(
        [compute_average_precision(y_true[:, column], y_score[:, column]) for column in columns]
    )


def compute_mean_average_precision(y_true: BoolArray, y_score: ScoreArray) -> float:
    return float(compute_per_class_average_precision(y_true, y_score).mean())


def compute_expected_calibration_error(
    is_correct: BoolArray, confidence: ScoreArray, bin_count: int = 10
) -> float:
    """Return the weighted mean of |confidence − accuracy| over `bin_count` bins of equal width.

    `is_correct` and `confidence` are (n,).
    """
    bin_indexes = np.minimum((confidence * bin_count).astype(int), bin_count - 1)
    bin_errors = np.bincount(bin_indexes, weights=confidence - is_correct)
    return float(np.abs(bin_errors).sum() / len(is_correct))


def compute_nmi(classes: ArrayLike, clusters: ArrayLike) -> float:
    """Return the normalized mutual information of `classes` and `clusters`, both (n,)."""
    return float(normalized_mutual_info_score(classes, clusters))


def compute_purity(classes: ArrayLike, clusters: ArrayLike) -> float:
    """Return the fraction of videos in their cluster's majority class. Both arguments are (n,)."""
    counts = contingency_matrix(classes, clusters)
    return float(counts.max(axis=0).sum() / counts.sum())


def _rank_classes(y_score: ScoreArray) -> IndexArray:
    """Return (n, c) class indexes in descending order of score."""
    return np.argsort(-y_score, axis=1, kind="stable")
