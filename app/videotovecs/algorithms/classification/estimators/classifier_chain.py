"""A classifier chain: `linear`, with the more frequent labels as additional inputs of each label.

Those inputs are the true labels in training, and the predicted probabilities in prediction.
"""

import numpy as np
from scipy.special import expit

from videotovecs.algorithms.classification.dataset import Dataset, ModelParameters
from videotovecs.algorithms.classification.estimators import linear
from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.types import FloatArray

_LINK_PRIOR_STD = 0.5
"""In logits. It is small because errors in predicted labels propagate along the chain."""


def fit(dataset: Dataset) -> ModelParameters:
    """Return the parameters of `linear`, the chain `order`, (c,), and `links`, (c, c).

    `links[i, j]` is the weight of label i in the logit of label j.
    """
    mean_scene = dataset.features.mean_scene
    scene_dimension = mean_scene.shape[1]
    order = np.argsort(-dataset.y_true.sum(axis=0), kind="stable")
    ranks = np.argsort(order)
    scene_prior_std = np.full((scene_dimension, len(order)), linear.WEIGHT_PRIOR_STD)
    link_prior_std = _LINK_PRIOR_STD * (ranks[:, None] < ranks)
    parameters = linear.fit_with_inputs(
        dataset,
        np.hstack([mean_scene, dataset.y_true]),
        np.vstack([scene_prior_std, link_prior_std], dtype=np.float32),
    )
    weights, links = np.split(parameters["weights"], [scene_dimension])
    return parameters | {"weights": weights, "links": links, "order": order}


def compute_logits(parameters: ModelParameters, features: FeatureBatch) -> FloatArray:
    logits = linear.compute_logits(parameters, features)
    for label_index in parameters["order"]:
        logits += np.outer(expit(logits[:, label_index]), parameters["links"][label_index])
    return logits
