"""A collection's active classifiers and genre list, deserialized for prediction."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from videotovecs.algorithms.classification.classifier import (
    Classifier,
    predict_genres,
    predict_labels,
)
from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.types import FloatArray
from videotovecs.algorithms.zero_shot import Vocabulary
from videotovecs.db.models import GenreEmbedding
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.inference.registry import get_encoder_spec
from videotovecs.names import fold_name

MAX_PREDICTED_LABELS = 20


class ClassScore(NamedTuple):
    name: str
    score: float


@dataclass(frozen=True)
class Predictor:
    revision: int
    genres: Vocabulary
    genre_classifier_id: str | None
    genre_classifier: Classifier | None
    label_classifier: Classifier | None

    @classmethod
    def load(cls, uow: UnitOfWork) -> Self:
        collection, genres = uow.collection, uow.taxonomy.list_genres()
        spellings = {genre.key: genre.name for genre in genres}
        encoder_id = get_encoder_spec(collection.profile).id
        vectors = uow.taxonomy.get_embeddings(GenreEmbedding, encoder_id, spellings)
        vocabulary = Vocabulary(
            tuple(spellings.values()), np.stack([vectors[key] for key in spellings])
        )
        if genre_classifier := _load_classifier(uow, collection.genre_classifier_id):
            # A genre whose case has changed is still the class that was learned.
            names = tuple(spellings.get(fold_name(name), name) for name in genre_classifier.names)
            genre_classifier = replace(genre_classifier, names=names)
        label_classifier = _load_classifier(uow, collection.label_classifier_id)
        return cls(
            collection.revision,
            vocabulary,
            collection.genre_classifier_id,
            genre_classifier,
            label_classifier,
        )

    def score_genres(self, features: FeatureBatch) -> list[list[ClassScore]]:
        """Return all genres for each video, the most probable first."""
        probabilities = predict_genres(self.genre_classifier, features, self.genres)
        return [_rank_classes(self.genres.names, row) for row in probabilities]

    def score_labels(self, features: FeatureBatch) -> list[list[ClassScore]]:
        if self.label_classifier is None:
            return [[] for _ in features.mean_scene]
        probabilities, names = (
            predict_labels(self.label_classifier, features),
            self.label_classifier.names,
        )
        return [_rank_classes(names, row, MAX_PREDICTED_LABELS) for row in probabilities]


def _load_classifier(uow: UnitOfWork, classifier_id: str | None) -> Classifier | None:
    model = uow.classifiers.find_model(classifier_id) if classifier_id else None
    return Classifier.from_bytes(model) if model else None


def _rank_classes(
    names: tuple[str, ...], probabilities: FloatArray, limit: int | None = None
) -> list[ClassScore]:
    order = np.argsort(-probabilities, kind="stable")[:limit]
    ranked = zip(order.tolist(), probabilities[order].tolist(), strict=True)
    return [ClassScore(names[index], probability) for index, probability in ranked]
