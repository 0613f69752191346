"""The genre list."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from videotovecs.db.models import Genre
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import ConflictError, InvalidInputError
from videotovecs.inference.registry import get_encoder_spec
from videotovecs.names import fold_name
from videotovecs.services.context import AppContext
from videotovecs.services.events import record_event
from videotovecs.services.jobs.enqueue import enqueue_learning_job
from videotovecs.services.taxonomy.embeddings import add_missing_genre_embeddings


class GenreDefinition(NamedTuple):
    name: str
    description: str | None


def list_genres(uow: UnitOfWork) -> Sequence[Genre]:
    return uow.taxonomy.list_genres()


def replace_genres(context: AppContext, definitions: Sequence[GenreDefinition]) -> Sequence[Genre]:
    """Make the genre list exactly `definitions`."""
    keys = [fold_name(definition.name) for definition in definitions]
    _check_genre_count(context, len(keys))
    key_counts = Counter(keys)
    for key, definition in zip(keys, definitions, strict=True):
        if key_counts[key] > 1:
            detail = f"The list has {definition.name!r} twice. Keep one."
            raise InvalidInputError("duplicate_genre", detail)
    with context.read() as uow:
        _check_dropped_genres_unused(uow, keys)
        encoder = get_encoder_spec(uow.collection.profile)
        stored = {(genre.name, genre.description) for genre in uow.taxonomy.list_genres()}
    for definition in set(definitions) - stored:  # Cached, so that the lock is held briefly.
        context.encoders.encode_name(encoder, *definition)
    with context.write(exclusive=True) as uow:
        _check_dropped_genres_unused(uow, keys)
        genres = {genre.key: genre for genre in uow.taxonomy.list_genres()}
        for key in genres.keys() - keys:
            uow.taxonomy.delete_genre(genres[key])
        for position, (key, definition) in enumerate(zip(keys, definitions, strict=True)):
            if key in genres:
                _update_genre(uow, genres[key], definition, position)
            else:
                uow.taxonomy.add(Genre(key=key, position=position, **definition._asdict()))
        _finish_list_change(context, uow, immediate=True)
        return uow.taxonomy.list_genres()


def prepare_new_genres(context: AppContext, names_by_key: Mapping[str, str]) -> None:
    """Check the limit, and encode the names that are new before a lock is taken to add them."""
    with context.read() as uow:
        encoder = get_encoder_spec(uow.collection.profile)
        stored_keys = {genre.key for genre in uow.taxonomy.list_genres()}
    if new_keys := names_by_key.keys() - stored_keys:
        _check_genre_count(context, len(stored_keys) + len(new_keys))
    for key in new_keys:
        context.encoders.encode_name(encoder, names_by_key[key], None)


def get_or_create_genres(
    context: AppContext, uow: UnitOfWork, names_by_key: Mapping[str, str]
) -> dict[str, str]:
    """Return the list's spelling for each key. `uow` holds the exclusive collection lock."""
    genres = uow.taxonomy.list_genres()
    spellings = {genre.key: genre.name for genre in genres}
    new_names = {key: name for key, name in names_by_key.items() if key not in spellings}
    if new_names:
        _check_genre_count(context, len(genres) + len(new_names))
        for position, (key, name) in enumerate(new_names.items(), genres[-1].position + 1):
            uow.taxonomy.add(Genre(key=key, name=name, position=position))
        _finish_list_change(context, uow, immediate=False)
    return spellings | new_names


def _update_genre(
    uow: UnitOfWork, genre: Genre, definition: GenreDefinition, position: int
) -> None:
    if genre.name != definition.name:  # The foreign key changes the spelling on its videos.
        for video in uow.taxonomy.list_videos_with_genre(genre.name):
            record_event(uow, "video.updated", video)
    if (genre.name, genre.description) != definition:
        uow.taxonomy.delete_genre_embeddings(genre.key)
    genre.name, genre.description, genre.position = *definition, position


def _finish_list_change(context: AppContext, uow: UnitOfWork, *, immediate: bool) -> None:
    add_missing_genre_embeddings(context, uow, uow.collection.profile)
    uow.collection.increase_revision()
    record_event(uow, "classifier.activated")
    enqueue_learning_job(context, uow, immediate=immediate)


def _check_genre_count(context: AppContext, genre_count: int) -> None:
    if genre_count > context.settings.max_genres:
        raise InvalidInputError(
            "too_many_genres",
            f"The list would have {genre_count} genres, and the limit is "
            f"{context.settings.max_genres} (VIDEOTOVECS_MAX_GENRES).",
        )


def _check_dropped_genres_unused(uow: UnitOfWork, kept_keys: Collection[str]) -> None:
    if names := uow.taxonomy.list_used_genres_except(kept_keys):
        raise ConflictError(
            "genre_in_use",
            f"Videos still have the genre {', '.join(map(repr, names))}. "
            "Keep it in the list, or change those videos first.",
        )
