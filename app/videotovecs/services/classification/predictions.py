"""A video's predicted genre and labels: computed for responses, and stored for filters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from videotovecs.db.models import Video
from videotovecs.db.repositories.clusters import ClusterAssignment
from videotovecs.db.repositories.videos import StoredPrediction
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.services.classification.predictor import ClassScore
from videotovecs.services.context import AppContext

LABEL_FILTER_THRESHOLD = 0.5
"""The score from which a predicted label matches a filter."""
_REFRESH_BATCH_SIZE = 500
"""Videos updated by one statement. An edit of one of them waits for the whole statement."""


@dataclass(frozen=True)
class Prediction:
    genres: list[ClassScore]
    labels: list[ClassScore]
    classifier_id: str | None
    """Of the genre classifier; None for a zero-shot prediction."""


@dataclass(frozen=True)
class Category:
    prediction: Prediction
    cluster: ClusterAssignment | None


def predict_categories(
    context: AppContext, uow: UnitOfWork, video_pks: Sequence[int]
) -> dict[int, Category]:
    """Return the category of each video that has features. It never lags behind a classifier."""
    predictions = _predict_videos(context, uow, video_pks)
    clusters = uow.clusters.get_assignments(uow.collection.clustering_pk, predictions)
    return {pk: Category(prediction, clusters.get(pk)) for pk, prediction in predictions.items()}


def store_prediction(context: AppContext, uow: UnitOfWork, video: Video) -> None:
    """Set the stored prediction of a locked video that has features."""
    stored = _summarize_prediction(video.pk, _predict_videos(context, uow, [video.pk])[video.pk])
    video.predicted_genre, video.confidence = stored.genre, stored.confidence
    video.predicted_labels, video.predicted_revision = stored.labels, uow.collection.revision


def refresh_predictions(context: AppContext, on_progress: Callable[[], None]) -> None:
    """Update the stored predictions of an earlier genre list or classifier.

    They are computed from a snapshot, so no lock is held during inference.
    """
    with context.read() as uow:
        video_pks = uow.videos.list_pks_predicted_before(uow.collection.revision)
    for start in range(0, len(video_pks), _REFRESH_BATCH_SIZE):
        on_progress()
        with context.read() as uow:
            revision = uow.collection.revision
            predictions = _predict_videos(
                context, uow, video_pks[start : start + _REFRESH_BATCH_SIZE]
            )
        rows = [_summarize_prediction(pk, prediction) for pk, prediction in predictions.items()]
        # If the revision has changed since, a later learning job is queued and updates them again.
        with context.write() as uow:
            uow.videos.update_outdated_predictions(rows, revision)


def _predict_videos(
    context: AppContext, uow: UnitOfWork, video_pks: Sequence[int]
) -> dict[int, Prediction]:
    batch = uow.features.load_batch(uow.collection.profile.id, video_pks)
    if not batch.video_pks:
        return {}
    predictor = context.get_predictor(uow)
    scores = (predictor.score_genres(batch.features), predictor.score_labels(batch.features))
    return {
        pk: Prediction(genres, labels, predictor.genre_classifier_id)
        for pk, genres, labels in zip(batch.video_pks, *scores, strict=True)
    }


def _summarize_prediction(video_pk: int, prediction: Prediction) -> StoredPrediction:
    labels = [label.name for label in prediction.labels if label.score >= LABEL_FILTER_THRESHOLD]
    top_genre = prediction.genres[0]
    return StoredPrediction(video_pk, top_genre.name, top_genre.score, labels)
