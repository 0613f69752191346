"""Applying users' edits to videos, with the stored spelling of each genre and label."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from videotovecs.db.models import Genre, Video
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.names import fold_name
from videotovecs.services.context import AppContext
from videotovecs.services.jobs.enqueue import enqueue_learning_job
from videotovecs.services.taxonomy.genres import get_or_create_genres, prepare_new_genres
from videotovecs.services.videos.schemas import Edit, check_label_count, check_metadata_size


@dataclass(frozen=True)
class VideoEditor:
    context: AppContext
    uow: UnitOfWork
    genre_spellings: Mapping[str, str]
    label_spellings: Mapping[str, str]

    def apply_edit(self, video: Video, edit: Edit, *, merge_metadata: bool = False) -> bool:
        """Set the fields that `edit` gives on a locked video, and return whether any changed."""
        ground_truth, description = (video.genre, video.labels), _describe_fields(video)
        if "title" in edit.model_fields_set:
            video.title = edit.title
        if "genre" in edit.model_fields_set:
            video.genre = edit.genre and self.genre_spellings.get(fold_name(edit.genre), edit.genre)
        if "labels" in edit.model_fields_set:
            check_label_count(self.context.settings, edit.labels)
            names_by_key = index_names(edit.labels or ())
            video.labels = [
                self.label_spellings.get(key, name) for key, name in names_by_key.items()
            ]
        if "metadata" in edit.model_fields_set:
            metadata = edit.metadata
            if merge_metadata:
                metadata = apply_merge_patch(video.user_metadata, metadata)
            check_metadata_size(self.context.settings, metadata or {})
            self.uow.videos.set_metadata(video, metadata or {})
        if (video.genre, video.labels) != ground_truth:
            enqueue_learning_job(self.context, self.uow)
        return _describe_fields(video) != description


@contextmanager
def open_editor(context: AppContext, edits: Sequence[Edit]) -> Iterator[VideoEditor]:
    """A write transaction in which the genres and labels of `edits` exist.

    It holds the exclusive collection lock only if a genre joins the list.
    """
    genre_names = index_names(edit.genre for edit in edits if edit.genre)
    label_names = index_names(name for edit in edits for name in edit.labels or ())
    with context.write() as uow:
        genre_spellings = uow.taxonomy.get_spellings(Genre, genre_names)
        if len(genre_spellings) == len(genre_names):
            label_spellings = uow.taxonomy.get_or_create_labels(label_names)
            yield VideoEditor(context, uow, genre_spellings, label_spellings)
            return
    prepare_new_genres(context, genre_names)
    with context.write(exclusive=True) as uow:
        genre_spellings = get_or_create_genres(context, uow, genre_names)
        label_spellings = uow.taxonomy.get_or_create_labels(label_names)
        yield VideoEditor(context, uow, genre_spellings, label_spellings)


def index_names(names: Iterable[str]) -> dict[str, str]:
    """Return the first spelling of each name, by its key."""
    names_by_key: dict[str, str] = {}
    for name in names:
        names_by_key.setdefault(fold_name(name), name)
    return names_by_key


def apply_merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7396."""
    if not isinstance(patch, dict):
        return patch
    base = target if isinstance(target, dict) else {}
    merged = base | {key: apply_merge_patch(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if key not in patch or value is not None}


def _describe_fields(video: Video) -> str:
    """Unlike the values themselves, their `repr` distinguishes 1 from true."""
    return repr((video.title, video.genre, video.labels, video.user_metadata))
