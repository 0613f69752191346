"""Combination of a classifier's probabilities with zero-shot ones for genres without examples."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from videotovecs.algorithms import zero_shot
from videotovecs.algorithms.classification.dataset import Dataset
from videotovecs.algorithms.types import FloatArray, l2_normalize
from videotovecs.algorithms.zero_shot import Vocabulary

_CENTROID_LOGIT_SCALE = 20.0
"""Logits for each unit of cosine similarity to a trained genre's centroid."""
_CENTROID_SIMILARITY_OFFSET = 0.3
"""The similarity that maps to logit 0. A video is nearer to other videos than to any text."""
_CONFUSION_WEIGHT = 2
"""An untrained genre is penalized once it gets over 1/2 of the true genre's probability mass."""
_PROBABILITY_EPSILON = 1e-30
"""Keeps the logarithm finite where a float32 probability has underflowed to 0."""


@dataclass(frozen=True)
class ZeroShotFallback:
    centroids: FloatArray
    """(t, d) the L2-normalized mean of each trained genre's examples."""
    logit_penalties: dict[str, float]
    """The amount subtracted from the zero-shot logit of each genre without examples."""

    @classmethod
    def fit(cls, dataset: Dataset, untrained: Vocabulary) -> "ZeroShotFallback":
        """Penalize each `untrained` genre that zero-shot confuses with a trained one."""
        mean_scene, membership = dataset.features.mean_scene, dataset.y_true.T.astype(np.float32)
        text_vectors = np.concatenate([dataset.text_vectors, untrained.vectors])
        # (t, c): the zero-shot probability of each genre, summed over a trained genre's examples.
        confusion = membership @ softmax(zero_shot.compute_logits(mean_scene, text_vectors), axis=1)
        true_mass, untrained_mass = confusion.diagonal()[:, None], confusion[:, len(membership) :]
        excess_mass = np.maximum(_CONFUSION_WEIGHT * untrained_mass - true_mass, 0)
        penalties = np.log1p(excess_mass.sum(axis=0))
        return cls(
            l2_normalize(membership @ mean_scene),
            dict(zip(untrained.names, penalties.tolist(), strict=True)),
        )

    def extend_probabilities(
        self,
        mean_scene: FloatArray,
        genres: Vocabulary,
        trained_names: tuple[str, ...],
        trained_probabilities: FloatArray,
    ) -> FloatArray:
        """Return (n, c) probabilities of `genres` from `trained_probabilities`, (n, t).

        The similarities of `mean_scene`, (n, d), to text vectors and centroids determine the total
        probability of the trained genres, and `trained_probabilities` divides it among them.
        """
        column_by_name = {name: column for column, name in enumerate(trained_names)}
        genre_columns = [index for index, name in enumerate(genres.names) if name in column_by_name]
        trained_columns = [column_by_name[genres.names[index]] for index in genre_columns]
        logits = zero_shot.compute_logits(mean_scene, genres.vectors)
        logits -= np.array([self.logit_penalties.get(name, 0) for name in genres.names], np.float32)
        if genre_columns:
            similarities = mean_scene @ self.centroids[trained_columns].T
            centroid_logits = _CENTROID_LOGIT_SCALE * (similarities - _CENTROID_SIMILARITY_OFFSET)
            total_logit = logsumexp(
                np.maximum(logits[:, genre_columns], centroid_logits), axis=1, keepdims=True
            )
            weights = trained_probabilities[:, trained_columns] + _PROBABILITY_EPSILON
            conditional_probabilities = weights / weights.sum(axis=1, keepdims=True)
            logits[:, genre_columns] = total_logit + np.log(conditional_probabilities)
        return np.asarray(softmax(logits, axis=1), dtype=np.float32)
