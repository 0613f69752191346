"""A random forest on the mean DFFM, as published.

The nodes of all trees are concatenated into plain arrays, so prediction needs no scikit-learn.
"""

import numpy as np
from scipy import sparse

from videotovecs.algorithms.classification.activations import convert_to_logits
from videotovecs.algorithms.classification.dataset import RANDOM_SEED, Dataset, ModelParameters
from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.types import FloatArray

TREE_COUNT = 100
"""The default of scikit-learn."""
_SMOOTHING_VOTES = 0.5
"""Added to each class's votes, so that a class without votes has a finite logit."""


def fit(dataset: Dataset) -> ModelParameters:
    """Return the arrays of a forest with m nodes in total.

    `roots` is (trees,), `children` is (m, 2), and `feature` and `threshold` are (m,). A leaf has a
    negative `feature`. The leaves' class fractions are an (m, c) matrix in CSR format.
    """
    from sklearn.ensemble import RandomForestRegressor

    # On columns of 0 and 1, squared error is the Gini impurity and a leaf's mean is its vote.
    # Unlike the classifier, the regressor has one layout for genres, labels and empty columns.
    forest = RandomForestRegressor(TREE_COUNT, max_features="sqrt", random_state=RANDOM_SEED)
    y_true = dataset.y_true
    forest.fit(dataset.features.mean_dffm, y_true if y_true.shape[1] > 1 else y_true[:, 0])
    trees = [estimator.tree_ for estimator in forest.estimators_]
    node_counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *node_counts[:-1]])
    children = np.hstack([(tree.children_left, tree.children_right) for tree in trees]).T
    votes = sparse.vstack(
        [sparse.csr_array(tree.value[:, :, 0] * (tree.feature < 0)[:, None]) for tree in trees]
    )
    return {
        "target": np.array(dataset.target),
        "roots": roots,
        "children": (children + np.repeat(roots, node_counts)[:, None]).astype(np.int32),
        "feature": np.concatenate([tree.feature for tree in trees]).astype(np.int16),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "votes": votes.data.astype(np.float32),
        "vote_columns": votes.indices,
        "vote_starts": votes.indptr,
        "shape": np.array(votes.shape),
    }


def compute_logits(parameters: ModelParameters, features: FeatureBatch) -> FloatArray:
    video_count, tree_count = len(features), len(parameters["roots"])
    # Traverse all (video, tree) pairs at once, one level in each iteration.
    rows = np.repeat(np.arange(video_count), tree_count)
    nodes = np.tile(parameters["roots"], video_count)
    while len(active_pairs := np.flatnonzero(parameters["feature"][nodes] >= 0)):
        split_nodes = nodes[active_pairs]
        values = features.mean_dffm[rows[active_pairs], parameters["feature"][split_nodes]]
        is_right_child = values > parameters["threshold"][split_nodes]
        nodes[active_pairs] = parameters["children"][split_nodes, is_right_child.astype(int)]
    votes = sparse.csr_array(
        (parameters["votes"], parameters["vote_columns"], parameters["vote_starts"]),
        shape=tuple(parameters["shape"]),
    )
    leaf_indicator = sparse.csr_array(
        (np.ones(len(rows)), (rows, nodes)), (video_count, votes.shape[0])
    )
    probabilities = (leaf_indicator @ votes).toarray() / tree_count
    return convert_to_logits(
        parameters["target"].item(), probabilities, epsilon=_SMOOTHING_VOTES / tree_count
    )
