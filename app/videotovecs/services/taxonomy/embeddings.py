"""The text embeddings of genres and labels, which are stored for each encoder."""

from collections.abc import Callable, Collection

import numpy as np

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.algorithms.types import FloatArray
from videotovecs.algorithms.zero_shot import Vocabulary
from videotovecs.db.array_codecs import SCENE_CODEC
from videotovecs.db.models import GenreEmbedding, Label, LabelEmbedding
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.inference.registry import get_encoder_spec
from videotovecs.names import fold_name
from videotovecs.services.context import AppContext


def encode_missing_genres(
    context: AppContext, uow: UnitOfWork, profile: Profile, on_progress: Callable[[], None]
) -> dict[str, FloatArray]:
    """Return, by key, a vector for each genre that has none under the profile's encoder."""
    encoder, genres = get_encoder_spec(profile), uow.taxonomy.list_genres()
    stored = uow.taxonomy.get_embeddings(
        GenreEmbedding, encoder.id, [genre.key for genre in genres]
    )
    vectors = {}
    for genre in genres:
        if genre.key not in stored:
            on_progress()
            vectors[genre.key] = context.encoders.encode_name(
                encoder, genre.name, genre.description
            )
    return vectors


def add_missing_genre_embeddings(context: AppContext, uow: UnitOfWork, profile: Profile) -> None:
    """`uow` holds a lock, so encode the names first: `encode_name` caches its results."""
    vectors = encode_missing_genres(context, uow, profile, on_progress=lambda: None)
    uow.taxonomy.add_embeddings(GenreEmbedding, get_encoder_spec(profile).id, vectors)


def build_genre_vocabulary(
    context: AppContext, uow: UnitOfWork, profile: Profile, on_progress: Callable[[], None]
) -> Vocabulary:
    """Return the genre list under any profile's encoder, without storing what it encodes."""
    genres = uow.taxonomy.list_genres()
    keys = [genre.key for genre in genres]
    vectors = uow.taxonomy.get_embeddings(GenreEmbedding, get_encoder_spec(profile).id, keys)
    for key, vector in encode_missing_genres(context, uow, profile, on_progress).items():
        vectors[key] = _round_as_stored(vector)
    return Vocabulary(
        tuple(genre.name for genre in genres), np.stack([vectors[key] for key in keys])
    )


def build_label_vocabulary(
    context: AppContext,
    uow: UnitOfWork,
    profile: Profile,
    names: Collection[str],
    on_progress: Callable[[], None],
) -> Vocabulary:
    """Return the labels `names` in order of their keys, and store the vectors that it encodes."""
    encoder = get_encoder_spec(profile)
    spellings = uow.taxonomy.get_spellings(Label, [fold_name(name) for name in names])
    vectors = uow.taxonomy.get_embeddings(LabelEmbedding, encoder.id, spellings)
    for key in spellings.keys() - vectors.keys():
        on_progress()
        vectors[key] = _round_as_stored(context.encoders.encode_name(encoder, spellings[key], None))
        with context.autocommit() as writer:
            writer.taxonomy.add_embeddings(LabelEmbedding, encoder.id, {key: vectors[key]})
    matrix = np.array([vectors[key] for key in spellings], np.float32)
    return Vocabulary(tuple(spellings.values()), matrix.reshape(-1, encoder.dimension))


def _round_as_stored(vector: FloatArray) -> FloatArray:
    rounded: FloatArray = SCENE_CODEC.decode(SCENE_CODEC.encode(vector), 1)[0]
    return rounded
