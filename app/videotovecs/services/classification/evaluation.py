"""How well search, clusters and zero-shot prediction agree with the genres that users set."""

from dataclasses import dataclass

import numpy as np

from videotovecs.algorithms.classification.classifier import predict_genres
from videotovecs.algorithms.distances import SceneMetric
from videotovecs.db.models import Classifier, Video
from videotovecs.db.repositories.filters import VideoFilters
from videotovecs.db.states import Status
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import ConflictError
from videotovecs.services.classification.service import list_classifiers
from videotovecs.services.context import AppContext
from videotovecs.services.search.similarity_search import find_similar_videos

NEIGHBOR_COUNT = 10
MIN_VIDEOS_TO_RANK = 20
"""Among fewer videos, the ten nearest are most of them, whatever the quality of the search."""
MAX_QUERIES = 200
MAX_SAMPLE_SIZE = 5000


@dataclass(frozen=True)
class Evaluation:
    video_count: int
    """The sampled videos, which all have the user's genre."""
    query_count: int
    precision_at_10: float | None
    """Of a video's ten nearest videos that have a genre, the fraction with the same one."""
    chance: float
    zero_shot_accuracy: float
    nmi: float | None
    purity: float | None
    classifiers: list[Classifier]
    """The latest ready one of each target and method, and the active ones."""


def evaluate_collection(context: AppContext, uow: UnitOfWork) -> Evaluation:
    from videotovecs.algorithms import metrics  # It imports scikit-learn, which is slow.

    sample = uow.videos.sample_with_own_genre(MAX_SAMPLE_SIZE)
    if len(sample) < 2:
        detail = "Evaluation needs at least 2 indexed videos with your own genre."
        raise ConflictError("too_few_examples", detail)
    genres_by_pk = {video.pk: str(video.genre) for video in sample}
    batch = uow.features.load_batch(uow.collection.profile.id, genres_by_pk)
    y_true = np.array([genres_by_pk[pk] for pk in batch.video_pks])
    vocabulary = context.get_predictor(uow).genres
    y_pred = np.array(vocabulary.names)[
        predict_genres(None, batch.features, vocabulary).argmax(axis=1)
    ]
    _, genre_counts = np.unique(y_true, return_counts=True)
    assignments = uow.clusters.get_assignments(uow.collection.clustering_pk, genres_by_pk)
    _, cluster_indexes = np.unique(
        [cluster.id for cluster in assignments.values()], return_inverse=True
    )
    _, genre_indexes = np.unique([genres_by_pk[pk] for pk in assignments], return_inverse=True)
    queries = sample[:MAX_QUERIES] if len(sample) >= MIN_VIDEOS_TO_RANK else []
    precisions = [_compute_precision(uow, video) for video in queries]
    return Evaluation(
        video_count=len(sample),
        query_count=len(precisions),
        precision_at_10=float(np.mean(precisions)) if precisions else None,
        chance=float((genre_counts * (genre_counts - 1)).sum() / (len(y_true) * (len(y_true) - 1))),
        zero_shot_accuracy=float((y_pred == y_true).mean()),
        nmi=metrics.compute_nmi(genre_indexes, cluster_indexes) if assignments else None,
        purity=metrics.compute_purity(genre_indexes, cluster_indexes) if assignments else None,
        classifiers=_list_current_classifiers(uow),
    )


def _compute_precision(uow: UnitOfWork, video: Video) -> float:
    filters = VideoFilters(has_own_genre=True)
    neighbors = find_similar_videos(uow, video, SceneMetric(), filters, NEIGHBOR_COUNT)
    return sum(neighbor.video.genre == video.genre for neighbor in neighbors) / max(
        len(neighbors), 1
    )


def _list_current_classifiers(uow: UnitOfWork) -> list[Classifier]:
    ready = [run for run in list_classifiers(uow) if run.status == Status.READY]
    latest_ids = {(run.target, run.method): run.id for run in reversed(ready)}
    return [
        run
        for run in ready
        if run.id
        in (latest_ids[run.target, run.method], uow.collection.get_classifier_id(run.target))
    ]
