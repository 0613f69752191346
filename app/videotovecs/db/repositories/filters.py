"""The filters that lists and searches share, each as a set of video keys."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Select, or_, select

from videotovecs.db.models import (
    Collection,
    Features,
    Genre,
    JsonObject,
    Label,
    Membership,
    Scoped,
    Video,
)
from videotovecs.db.repositories.base import Repository
from videotovecs.names import fold_name

KeyQuery = Select[*tuple[Any, ...]]
VideoSelection = Sequence[KeyQuery]
"""The videos whose keys are in all of these sets. Most sets are read from an index alone."""


@dataclass(frozen=True)
class VideoFilters:
    """`genre` and `label` match the user's own value or, without one, the predicted value."""

    genre: str | None = None
    label: str | None = None
    object: str | None = None
    cluster: str | None = None
    metadata: JsonObject | None = None
    has_own_genre: bool = False


class FilterRepository(Repository):
    def build_selection(self, filters: VideoFilters, collection: Collection) -> VideoSelection:
        queries: list[KeyQuery] = []
        if filters.genre is not None:
            genre = self._find_spelling(Genre, filters.genre)
            queries.append(self._select_keys(Video, Video.pk, Video.effective_genre == genre))
        if filters.label is not None:
            has_label = Video.effective_labels.contains([self._find_spelling(Label, filters.label)])
            queries.append(self._select_keys(Video, Video.pk, has_label))
        if filters.object is not None:
            has_object = Features.objects.contains([filters.object])
            is_active = Features.profile_id == collection.profile.id
            queries.append(self._select_keys(Features, Features.video_pk, is_active, has_object))
        if filters.cluster is not None:
            # The clustering implies the collection, and without that column the index suffices.
            members = select(Membership.video_pk).filter_by(
                clustering_pk=collection.clustering_pk, cluster_id=filters.cluster
            )
            queries.append(members.correlate(None))
        if filters.metadata is not None:
            # Stored values keep the Unicode form in which they were sent.
            clauses = (
                or_(*map(Video.user_metadata.contains, _list_json_forms({key: value})))
                for key, value in filters.metadata.items()
            )
            queries.append(self._select_keys(Video, Video.pk, *clauses))
        if filters.has_own_genre:
            queries.append(self._select_keys(Video, Video.pk, Video.genre.is_not(None)))
        return queries

    def _select_keys(
        self, model: type[Scoped], column: Any, *clauses: ColumnElement[bool]
    ) -> KeyQuery:
        return self._select_columns(model, column).where(*clauses).correlate(None)

    def _find_spelling(self, model: type[Genre | Label], name: str) -> str:
        """A separate query, since the planner needs the value to estimate its selectivity."""
        query = self._select_columns(model, model.name).where(model.key == fold_name(name))
        return self._session.scalar(query) or name


def _list_json_forms(value: Any) -> list[Any]:
    forms = [value, _normalize_json(value, "NFC"), _normalize_json(value, "NFD")]
    return [form for index, form in enumerate(forms) if form not in forms[:index]]


def _normalize_json(value: Any, form: Literal["NFC", "NFD"]) -> Any:
    if isinstance(value, dict):
        return {
            _normalize_json(key, form): _normalize_json(item, form) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_normalize_json(item, form) for item in value]
    return unicodedata.normalize(form, value) if isinstance(value, str) else value


def build_selection_clauses(column: Any, selection: VideoSelection) -> list[ColumnElement[bool]]:
    return [column.in_(keys) for keys in selection]
