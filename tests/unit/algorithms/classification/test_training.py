import subprocess
import sys
from collections import Counter
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from tests.support.slow_parameters import mark_slow_except
from tests.support.synthetic_dataset import (
    DEFAULT_SCENE_DIMENSION,
    INFORMATIVE_VOCABULARY,
    RANDOM_VOCABULARY,
    generate_dataset,
    select_vocabulary,
)
from videotovecs.algorithms import metrics
from videotovecs.algorithms.classification.classifier import (
    Classifier,
    predict_genres,
    predict_labels,
)
from videotovecs.algorithms.classification.estimators import Method
from videotovecs.algorithms.classification.training import (
    InsufficientExamplesError,
    train_classifier,
)
from videotovecs.algorithms.types import l2_normalize
from videotovecs.algorithms.zero_shot import Vocabulary

pytestmark = pytest.mark.filterwarnings("error")

SLOW_METHODS = ("random_forest", "netvlad", "ensemble")
TARGETS_AND_METHODS = [
    pytest.param(target, method, marks=pytest.mark.slow if method in SLOW_METHODS else ())
    for target in ("genre", "labels")
    for method in get_args(Method)
    if (target, method) != ("genre", "classifier_chain")
]


def train_on_dataset(target, method, dataset, vocabulary=RANDOM_VOCABULARY, **options):
    options.setdefault("budget_s", 600)
    return train_classifier(target, method, dataset.features, dataset.y_true, vocabulary, **options)


def split_into_two_groups(video_count):
    """Return `groups` that give two folds, which need fewer fits than four."""
    return np.arange(video_count) // (video_count // 2)


def generate_dataset_without_objects(video_count):
    """Return a dataset with zero DFFMs, from which `random_forest` cannot learn."""
    dataset = generate_dataset(video_count)
    features = replace(dataset.features, mean_dffm=np.zeros_like(dataset.features.mean_dffm))
    return replace(dataset, features=features)


class ReadCountingList(list):
    def __init__(self, items):
        super().__init__(items)
        self.read_counts = Counter()

    def __getitem__(self, index):
        assert type(index) is int
        self.read_counts[index] += 1
        return super().__getitem__(index)


@pytest.mark.parametrize(("target", "method"), TARGETS_AND_METHODS)
def test_method_learns_without_informative_names_and_round_trips_through_bytes(target, method):
    training_set = generate_dataset(80, multi_label=target == "labels")
    test_set = generate_dataset(40, seed=1, multi_label=target == "labels")
    groups = split_into_two_groups(80)
    classifier = train_on_dataset(target, method, training_set, groups=groups).classifier
    probabilities = predict_labels(classifier, test_set.features)
    deserialized = Classifier.from_bytes(classifier.to_bytes())

    assert classifier.method == ("linear" if method == "auto" else method)
    assert metrics.compute_mean_average_precision(test_set.y_true, probabilities) > 0.9
    np.testing.assert_array_equal(predict_labels(deserialized, test_set.features), probabilities)
    [unbatched] = predict_labels(deserialized, test_set.features.select_rows(np.array([3])))
    np.testing.assert_allclose(unbatched, probabilities[3], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["genre", "labels"])
def test_identical_videos_of_different_classes_get_similar_probabilities(target):
    dataset = generate_dataset(3)
    dataset = replace(dataset, features=dataset.features.select_rows(np.zeros(3, dtype=int)))
    classifier = train_on_dataset(target, "ensemble", dataset).classifier
    probabilities = predict_labels(classifier, dataset.features)
    assert probabilities.shape == (3, 3)
    assert np.ptp(probabilities) < 0.3


@pytest.mark.parametrize(
    "method", mark_slow_except(["random_forest", "netvlad", "classifier_chain"], "classifier_chain")
)
def test_label_without_negative_examples_is_predicted(method):
    dataset = replace(generate_dataset(6), y_true=np.ones((6, 1), dtype=bool))
    vocabulary = select_vocabulary(RANDOM_VOCABULARY, [0])
    classifier = train_on_dataset("labels", method, dataset, vocabulary).classifier
    assert (predict_labels(classifier, dataset.features) > 0.5).all()


@pytest.mark.slow
def test_training_is_deterministic():
    first, second = (
        train_on_dataset(
            "genre", "ensemble", generate_dataset(12), groups=split_into_two_groups(12)
        )
        for _ in range(2)
    )
    features = generate_dataset(5, seed=1).features
    np.testing.assert_array_equal(
        predict_labels(first.classifier, features), predict_labels(second.classifier, features)
    )


@pytest.mark.slow
def test_groups_prevent_duplicates_from_inflating_the_accuracy():
    rows = np.repeat(np.arange(40), 4)
    dataset = generate_dataset(40, noise=100)
    dataset = replace(
        dataset, features=dataset.features.select_rows(rows), y_true=dataset.y_true[rows]
    )
    ungrouped_report = train_on_dataset("genre", "linear", dataset).report
    grouped_report = train_on_dataset("genre", "linear", dataset, groups=rows).report
    assert ungrouped_report.metrics["accuracy"] > 0.8
    assert grouped_report.metrics["accuracy"] < 0.5


def test_report_lists_every_genre_and_counts_each_held_out_video_once():
    dataset = generate_dataset(40)
    dataset = replace(dataset, y_true=np.pad(dataset.y_true, [(0, 0), (0, 1)]))
    unused_vector = l2_normalize(np.ones((1, DEFAULT_SCENE_DIMENSION)))
    text_vectors = np.vstack([INFORMATIVE_VOCABULARY.vectors, unused_vector])
    vocabulary = Vocabulary((*"abcd", "unused"), text_vectors)
    report = train_on_dataset("genre", "linear", dataset, vocabulary).report
    assert report.confusion == np.diag([10, 10, 10, 10, 0]).tolist()
    assert [(label.name, label.support, label.recall) for label in report.per_label[-2:]] == [
        ("d", 10, 1.0),
        ("unused", 0, None),
    ]


def test_metrics_are_none_without_held_out_videos():
    result = train_on_dataset("genre", "auto", generate_dataset(4), groups=np.zeros(4))
    assert set(result.report.metrics.values()) == {None}
    assert not result.matches_baselines


@pytest.mark.slow
def test_zero_shot_is_a_baseline_for_genres():
    dataset, vocabulary = generate_dataset_without_objects(40), INFORMATIVE_VOCABULARY
    groups = split_into_two_groups(40)
    assert train_on_dataset("genre", "linear", dataset, vocabulary).matches_baselines
    result = train_on_dataset("genre", "random_forest", dataset, vocabulary, groups=groups)
    assert not result.matches_baselines


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "vocabulary"),
    [
        # With zero text vectors, zero-shot is at chance level.
        ("genre", replace(RANDOM_VOCABULARY, vectors=np.zeros_like(RANDOM_VOCABULARY.vectors))),
        # Zero-shot would be better, but it is not a baseline for labels.
        ("labels", INFORMATIVE_VOCABULARY),
    ],
    ids=["genre", "labels"],
)
@pytest.mark.parametrize(("baseline_method", "expected"), [(None, True), ("linear", False)])
def test_chance_level_classifier_fails_only_against_a_better_baseline_method(
    target, vocabulary, baseline_method, expected
):
    result = train_on_dataset(
        target,
        "random_forest",
        generate_dataset_without_objects(40),
        vocabulary,
        groups=split_into_two_groups(40),
        baseline_method=baseline_method,
    )
    assert result.matches_baselines is expected


@pytest.mark.parametrize(
    ("budget_s", "expected_method"),
    [pytest.param(600, "random_forest", marks=pytest.mark.slow), (0, "linear")],
)
def test_auto_selects_the_best_method_that_the_budget_allows(budget_s, expected_method):
    dataset = generate_dataset(100, noise=100)  # Only the DFFMs are informative.
    result = train_on_dataset("genre", "auto", dataset, budget_s=budget_s)
    assert result.classifier.method == expected_method


@pytest.mark.slow
def test_confidence_is_calibrated_when_a_third_of_the_genres_are_random():
    def generate_noisy_dataset(video_count, seed):
        dataset = generate_dataset(video_count, seed)
        dataset.y_true[::3] = np.random.default_rng(seed).permuted(dataset.y_true[::3], axis=1)
        return dataset

    training_set, test_set = generate_noisy_dataset(400, 0), generate_noisy_dataset(1000, 1)
    result = train_on_dataset("genre", "linear", training_set, INFORMATIVE_VOCABULARY)
    probabilities = predict_genres(result.classifier, test_set.features, INFORMATIVE_VOCABULARY)
    is_correct = metrics.compute_top_1_hits(test_set.y_true, probabilities)
    assert metrics.compute_expected_calibration_error(is_correct, probabilities.max(axis=1)) < 0.08


@pytest.mark.parametrize(("method", "expected_counts"), [("linear", set()), ("visual_words", {1})])
def test_keyframes_are_read_once_and_only_by_methods_that_need_them(method, expected_counts):
    dataset, progress_calls = generate_dataset(12), []
    keyframes = ReadCountingList(dataset.features.keyframes)
    dataset = replace(dataset, features=replace(dataset.features, keyframes=keyframes))
    train_on_dataset("genre", method, dataset, on_progress=lambda: progress_calls.append(None))
    assert set(keyframes.read_counts.values()) == expected_counts
    assert len(progress_calls) > 4


def test_training_rejects_examples_of_a_single_genre():
    dataset, rows = generate_dataset(8), np.array([0, 4])
    features, y_true = dataset.features.select_rows(rows), dataset.y_true[rows]
    with pytest.raises(InsufficientExamplesError, match="at least two genres"):
        train_classifier("genre", "auto", features, y_true, RANDOM_VOCABULARY, budget_s=60)


def test_training_rejects_classifier_chain_for_genres():
    with pytest.raises(ValueError, match="supports target 'labels' only"):
        train_on_dataset("genre", "classifier_chain", generate_dataset(8))


@pytest.mark.slow
def test_prediction_does_not_import_scikit_learn(tmp_path):
    for method in ("random_forest", "visual_words", "mixture_of_experts", "netvlad"):
        result = train_on_dataset("genre", method, generate_dataset(8), groups=np.zeros(8))
        (tmp_path / method).write_bytes(result.classifier.to_bytes())
    program = f"""
import pathlib, sys, numpy
import videotovecs.algorithms.clustering.kmedoids
from videotovecs.algorithms.classification.classifier import Classifier, predict_labels
from videotovecs.algorithms.classification.feature_batch import FeatureBatch
scene_vectors, dffm = numpy.ones((2, {DEFAULT_SCENE_DIMENSION}), "f"), numpy.ones((2, 368), "f")
features = FeatureBatch.from_keyframes([scene_vectors], [dffm])
for path in pathlib.Path(sys.argv[1]).iterdir():
    predict_labels(Classifier.from_bytes(path.read_bytes()), features)
print("sklearn" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]).strip() == b"False"
