import numpy as np
import pytest
from sklearn.metrics import accuracy_score, average_precision_score

from videotovecs.algorithms import metrics

Y_TRUE = np.array([[1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]], dtype=bool)
Y_SCORE = np.array([[0.9, 0.6, 0.3, 0.1], [0.8, 0.7, 0.2, 0.0], [0.5, 0.4, 0.1, 0.0]])


def test_accuracy_matches_scikit_learn():
    rng = np.random.default_rng(0)
    genres, y_score = rng.integers(3, size=50), rng.random((50, 3))
    expected = accuracy_score(genres, y_score.argmax(axis=1))
    assert metrics.compute_accuracy(np.eye(3, dtype=bool)[genres], y_score) == expected


def test_hit_at_1_and_perr_skip_videos_without_labels():
    assert metrics.compute_hit_at_1(Y_TRUE, Y_SCORE) == 1 / 2
    assert metrics.compute_perr(Y_TRUE, Y_SCORE) == (1 / 2 + 0) / 2


def test_gap_counts_true_labels_outside_the_top_k():
    # Pooled: 0.9 true, 0.8, 0.7 true, 0.6, 0.5, 0.4. The third true label is not retrieved.
    assert metrics.compute_gap(Y_TRUE, Y_SCORE, top_k=2) == pytest.approx((1 / 1 + 2 / 3) / 3)


def test_map_and_gap_match_scikit_learn_with_tied_scores():
    rng = np.random.default_rng(0)
    y_true, y_score = rng.random((60, 5)) < 0.3, rng.random((60, 5)).round(1)
    expected_map = average_precision_score(y_true, y_score, average="macro")
    expected_gap = average_precision_score(y_true, y_score, average="micro")
    assert metrics.compute_mean_average_precision(y_true, y_score) == pytest.approx(expected_map)
    assert metrics.compute_gap(y_true, y_score) == pytest.approx(expected_gap)


def test_map_skips_labels_without_positives():
    assert metrics.compute_mean_average_precision(Y_TRUE, Y_SCORE) == 1


def test_calibration_error_weights_each_bin_by_its_video_count():
    is_correct = np.array([True, False, True, True])
    confidence = np.array([0.92, 1.0, 0.96, 0.55])
    error = metrics.compute_expected_calibration_error(is_correct, confidence)
    assert error == pytest.approx(3 / 4 * (0.96 - 2 / 3) + 1 / 4 * 0.45)


@pytest.mark.parametrize(
    ("classes", "clusters", "expected"),
    [
        # The mutual information is 1 bit, and the entropies are 1 and 2 bits.
        ([0, 0, 1, 1], [0, 1, 2, 3], 1 / 1.5),
        ([0, 0, 0], [0, 1, 2], 0),
        ([0, 0, 0], [0, 0, 0], 1),
    ],
)
def test_nmi_is_normalized_by_the_arithmetic_mean_of_the_entropies(classes, clusters, expected):
    assert metrics.compute_nmi(classes, clusters) == pytest.approx(expected)


def test_purity_counts_the_majority_class_of_each_cluster():
    assert metrics.compute_purity(list("aabbbc"), [0, 0, 0, 1, 1, 1]) == 4 / 6
    assert metrics.compute_purity(list("aabbbc"), [0] * 6) == 3 / 6
