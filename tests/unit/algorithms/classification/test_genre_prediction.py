import numpy as np
import pytest

from tests.support.synthetic_dataset import (
    CLASS_COUNT,
    INFORMATIVE_VOCABULARY,
    RANDOM_VOCABULARY,
    generate_dataset,
    select_vocabulary,
)
from videotovecs.algorithms.classification.classifier import predict_genres
from videotovecs.algorithms.classification.training import train_classifier
from videotovecs.algorithms.metrics import compute_accuracy
from videotovecs.algorithms.zero_shot import Vocabulary

TEST_SET = generate_dataset(80, seed=1)


def train_on_genres(vocabulary, genre_indexes):
    """Return a classifier for `vocabulary`, trained on examples of `genre_indexes` only."""
    dataset = generate_dataset(24)
    rows = np.flatnonzero(dataset.y_true[:, genre_indexes].any(axis=1))
    y_true = np.eye(CLASS_COUNT, len(vocabulary.names), dtype=bool)[rows % CLASS_COUNT]
    features = dataset.features.select_rows(rows)
    return train_classifier("genre", "auto", features, y_true, vocabulary, budget_s=60).classifier


def test_zero_shot_predicts_genres_without_a_classifier():
    probabilities = predict_genres(None, TEST_SET.features, INFORMATIVE_VOCABULARY)
    assert compute_accuracy(TEST_SET.y_true, probabilities) > 0.95


def test_genres_without_examples_are_predicted():
    classifier = train_on_genres(INFORMATIVE_VOCABULARY, [0, 1])
    probabilities = predict_genres(classifier, TEST_SET.features, INFORMATIVE_VOCABULARY)
    assert compute_accuracy(TEST_SET.y_true, probabilities) > 0.95


def test_genre_added_after_training_is_predicted():
    classifier = train_on_genres(select_vocabulary(INFORMATIVE_VOCABULARY, [0, 1, 2]), [0, 1, 2])
    probabilities = predict_genres(classifier, TEST_SET.features, INFORMATIVE_VOCABULARY)
    assert compute_accuracy(TEST_SET.y_true, probabilities) > 0.95


def test_trained_genres_outrank_untrained_genres_with_more_similar_text_vectors():
    text_vectors = np.vstack([RANDOM_VOCABULARY.vectors, INFORMATIVE_VOCABULARY.vectors])
    vocabulary = Vocabulary(tuple("abcdwxyz"), text_vectors)
    classifier = train_on_genres(vocabulary, [0, 1, 2, 3])
    probabilities = predict_genres(classifier, TEST_SET.features, vocabulary)
    assert compute_accuracy(np.pad(TEST_SET.y_true, [(0, 0), (0, 4)]), probabilities) > 0.95


@pytest.fixture(scope="module")
def classifier_of_all_genres():
    return train_on_genres(RANDOM_VOCABULARY, [0, 1, 2, 3])


@pytest.mark.parametrize("columns", [[3, 1, 0, 2], [2, 0], [1]])
def test_genres_can_be_reordered_or_removed_after_training(classifier_of_all_genres, columns):
    classifier = classifier_of_all_genres
    expected = predict_genres(classifier, TEST_SET.features, RANDOM_VOCABULARY)[:, columns]
    expected /= expected.sum(axis=1, keepdims=True)
    vocabulary = select_vocabulary(RANDOM_VOCABULARY, columns)
    probabilities = predict_genres(classifier, TEST_SET.features, vocabulary)
    np.testing.assert_allclose(probabilities, expected, atol=1e-5)


def test_prediction_is_zero_shot_if_no_trained_genre_remains():
    classifier = train_on_genres(RANDOM_VOCABULARY, [0, 1])
    vocabulary = Vocabulary(tuple("wxyz"), INFORMATIVE_VOCABULARY.vectors)
    probabilities = predict_genres(classifier, TEST_SET.features, vocabulary)
    expected = predict_genres(None, TEST_SET.features, vocabulary)
    np.testing.assert_allclose(probabilities, expected, atol=1e-6)
