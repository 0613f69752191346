"""Classifiers, and the examples that they are trained on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, Text, cast, delete, func, select, update

from videotovecs.db.models import Classifier, Features, JsonObject, Video
from videotovecs.db.repositories.base import Repository

_HAS_GROUND_TRUTH = {
    "genre": Video.genre.is_not(None),
    "labels": func.cardinality(Video.labels) > 0,
}


class ExampleSummary(NamedTuple):
    example_count: int
    fingerprint: str
    """It changes when an example's features, genre or labels do."""


class Example(NamedTuple):
    video_pk: int
    genre: str | None
    labels: list[str]
    sha256: str | None


class ClassifierRepository(Repository):
    def list_newest_first(self, target: str | None = None) -> Sequence[Classifier]:
        query = self._select_rows(Classifier).order_by(Classifier.pk.desc())
        return self._session.scalars(query.filter_by(target=target) if target else query).all()

    def find_last_attempt(self, target: str, profile_id: str) -> Classifier | None:
        """Return the newest classifier that was trained in order to become active."""
        query = self._select_rows(Classifier).order_by(Classifier.pk.desc()).limit(1)
        return self._session.scalar(
            query.filter_by(target=target, activate=True, profile_id=profile_id)
        )

    def find_model(self, classifier_id: str) -> bytes | None:
        query = self._select_columns(Classifier, Classifier.model).filter_by(id=classifier_id)
        model: bytes | None = self._session.scalar(query)
        return model

    def update_report(self, classifier_pk: int, report: JsonObject, training_set: bytes) -> None:
        changes = update(Classifier).values(report=report, training_set=training_set)
        self._session.execute(changes.filter_by(pk=classifier_pk))

    def delete_old_automatic(self, target: str, keep_count: int, keep_id: str | None) -> None:
        automatic = self._select_columns(Classifier, Classifier.pk)
        automatic = automatic.filter_by(automatic=True, target=target)
        old = automatic.order_by(Classifier.pk.desc()).offset(keep_count)
        self._session.execute(
            delete(Classifier).where(
                Classifier.pk.in_(old), Classifier.id.is_distinct_from(keep_id)
            )
        )

    def has_examples(self, target: str, profile_id: str) -> bool:
        query = self._select_examples(target, profile_id, Video.pk)
        return bool(self._session.scalar(select(query.exists())))

    def summarize_examples(self, target: str, profile_id: str) -> ExampleSummary:
        ground_truth = cast(Video.genre if target == "genre" else Video.labels, Text)
        digest = func.sum(func.hashtextextended(ground_truth, Features.pk))
        query = self._select_examples(target, profile_id, func.count(), digest)
        count, total = self._session.execute(query).one()
        return ExampleSummary(count, f"{count}:{total}")

    def list_examples(self, target: str, profile_id: str) -> list[Example]:
        """Oldest video first."""
        columns = (Video.pk, Video.genre, Video.labels, Video.sha256)
        query = self._select_examples(target, profile_id, *columns).order_by(Video.pk)
        return [Example(*row) for row in self._session.execute(query)]

    def _select_examples(
        self, target: str, profile_id: str, *columns: Any
    ) -> Select[*tuple[Any, ...]]:
        query = self._select_columns(Video, *columns).join(Features)
        return query.where(Features.profile_id == profile_id, _HAS_GROUND_TRUTH[target])
