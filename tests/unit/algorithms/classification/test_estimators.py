from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from tests.support.slow_parameters import mark_slow_except
from tests.support.synthetic_dataset import RANDOM_VOCABULARY, generate_dataset, generate_prototypes
from videotovecs.algorithms.classification.cross_validation import CrossValidator
from videotovecs.algorithms.classification.dataset import RANDOM_SEED, Dataset
from videotovecs.algorithms.classification.ensemble import Ensemble
from videotovecs.algorithms.classification.estimators import (
    ESTIMATORS,
    classifier_chain,
    mixture_of_experts,
    random_forest,
)
from videotovecs.algorithms.classification.logistic_regression import fit_logistic_regression
from videotovecs.algorithms.metrics import compute_mean_average_precision


def create_dataset(target, synthetic_dataset, vocabulary=RANDOM_VOCABULARY):
    return Dataset(target, synthetic_dataset.features, synthetic_dataset.y_true, vocabulary.vectors)


# 48 is less than the number of components of either projection.
@pytest.mark.parametrize("scene_dimension", mark_slow_except([48, 1152], 48))
@pytest.mark.parametrize("method", [method for method in ESTIMATORS if method != "random_forest"])
def test_estimator_learns_from_scene_vectors_of_any_dimension(method, scene_dimension):
    vocabulary = generate_prototypes(scene_dimension).informative_vocabulary
    training_set = generate_dataset(60, scene_dimension=scene_dimension)
    test_set = generate_dataset(20, seed=1, scene_dimension=scene_dimension)
    parameters = ESTIMATORS[method].fit(create_dataset("labels", training_set, vocabulary))
    logits = ESTIMATORS[method].compute_logits(parameters, test_set.features)
    assert compute_mean_average_precision(test_set.y_true, logits) > 0.9


def test_array_forest_matches_the_scikit_learn_classifier():
    dataset = create_dataset("genre", generate_dataset(40))
    features = generate_dataset(30, seed=1).features
    # Mixtures of two classes have probabilities between 0 and 1.
    mixed_dffms = (features.mean_dffm + np.roll(features.mean_dffm, 1, axis=0)) / 2
    reference = RandomForestClassifier(random_forest.TREE_COUNT, random_state=RANDOM_SEED)
    reference.fit(dataset.features.mean_dffm, dataset.y_true.argmax(axis=1))
    parameters = random_forest.fit(dataset)
    logits = random_forest.compute_logits(parameters, replace(features, mean_dffm=mixed_dffms))
    expected = reference.predict_proba(mixed_dffms)
    np.testing.assert_allclose(softmax(logits, axis=1), expected, atol=0.06)


def test_logistic_regression_without_an_offset_matches_scikit_learn():
    dataset = create_dataset("genre", generate_dataset(60, noise=3))
    inputs = dataset.features.mean_scene
    model = fit_logistic_regression(dataset, inputs, weight_prior_std=2.0)
    reference = LogisticRegression(C=2.0**2).fit(inputs, dataset.y_true.argmax(axis=1))
    probabilities = softmax(inputs @ model.weights + model.bias, axis=1)
    np.testing.assert_allclose(probabilities, reference.predict_proba(inputs), atol=0.01)


def test_mixture_output_is_the_gated_mean_of_the_experts():
    layer = {
        "gates": np.array([[0.0, 0.2]]),
        "experts": np.array([[2.0, -1.0]]),
        "bias": np.zeros(2),
    }
    expected = softmax([0, 0.2]) @ expit([2, -1])
    probabilities = expit(mixture_of_experts.apply_layer(layer, np.ones((1, 1))))
    np.testing.assert_allclose(probabilities, [[expected]], atol=1e-3)


def test_chained_label_depends_only_on_more_frequent_labels():
    features = generate_dataset(80, noise=100).features
    has_frequent_label = np.arange(80) < 40
    y_true = np.column_stack([has_frequent_label & (np.arange(80) > 4), has_frequent_label])
    dataset = Dataset("labels", features, y_true, RANDOM_VOCABULARY.vectors[:2])
    links = classifier_chain.fit(dataset)["links"]
    assert links[1, 0] > 1
    assert np.count_nonzero(links) == 1


def test_ensemble_keeps_complementary_methods_and_drops_an_uninformative_one():
    rng = np.random.default_rng(0)
    strong_logits, weak_logits, noise = rng.normal(0, 2, (3, 2000, 3)).astype(np.float32)
    y_true = rng.random((2000, 3)) < 0.7 * expit(strong_logits) + 0.3 * expit(weak_logits)
    logits_by_method = {"linear": strong_logits, "netvlad": weak_logits, "visual_words": noise}
    ensemble = Ensemble.fit("labels", logits_by_method, y_true)
    assert ensemble.methods == ["linear", "netvlad"]
    strong_member, weak_member = ensemble.members
    assert strong_member.weight > weak_member.weight


def test_training_sample_keeps_the_only_example_of_a_class():
    dataset = create_dataset("labels", generate_dataset(100))
    dataset.y_true[:, 3] = np.arange(100) == 57
    validator = CrossValidator(dataset, groups=np.arange(100), on_progress=lambda: None)
    sample = validator.sample_training_set(sample_size=10)
    assert len(sample.y_true) < 30
    assert sample.y_true[:, 3].sum() == 1
