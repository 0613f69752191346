"""The estimators, each of which fits one model. Only `fit` may import scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from videotovecs.algorithms.classification.dataset import Dataset, ModelParameters
from videotovecs.algorithms.classification.estimators import (
    classifier_chain,
    linear,
    mixture_of_experts,
    netvlad,
    random_forest,
    visual_words,
)
from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.types import FloatArray

Method = Literal[
    "auto",
    "linear",
    "random_forest",
    "visual_words",
    "mixture_of_experts",
    "classifier_chain",
    "netvlad",
    "ensemble",
]


@dataclass(frozen=True)
class Estimator:
    fit: Callable[[Dataset], ModelParameters]
    compute_logits: Callable[[ModelParameters, FeatureBatch], FloatArray]
    """Returns (n, c)."""
    max_video_count: int
    """A larger training set is subsampled, to bound the time of one fit."""


ESTIMATORS: dict[Method, Estimator] = {
    "linear": Estimator(linear.fit, linear.compute_logits, 20_000),
    "classifier_chain": Estimator(classifier_chain.fit, classifier_chain.compute_logits, 20_000),
    "mixture_of_experts": Estimator(
        mixture_of_experts.fit, mixture_of_experts.compute_logits, 10_000
    ),
    "visual_words": Estimator(visual_words.fit, visual_words.compute_logits, 2000),
    "netvlad": Estimator(netvlad.fit, netvlad.compute_logits, 2000),
    "random_forest": Estimator(random_forest.fit, random_forest.compute_logits, 5000),
}
"""In the order in which `auto` and `ensemble` evaluate them."""
