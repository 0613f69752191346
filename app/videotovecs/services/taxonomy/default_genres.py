"""The genre list of a new collection."""

from importlib.resources import files
from importlib.resources.abc import Traversable

import numpy as np

from videotovecs.db.models import Genre, GenreEmbedding
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.inference.registry import EncoderSpec, get_encoder_spec
from videotovecs.names import fold_name

DEFAULT_GENRES = (
    "animals",
    "animation",
    "beauty and fashion",
    "cars and vehicles",
    "comedy",
    "education",
    "family and kids",
    "film and drama",
    "food and cooking",
    "gaming",
    "how-to",
    "interviews and talks",
    "music",
    "nature",
    "news",
    "science and technology",
    "screen recording",
    "security camera",
    "sports",
    "travel",
)


def get_embeddings_file(encoder: EncoderSpec) -> Traversable:
    """Written by scripts/default_genres.py, so that creating a library needs no text encoder."""
    return files(__package__) / f"default_genres_{encoder.name}.npy"


def add_default_genres(uow: UnitOfWork) -> None:
    encoder = get_encoder_spec(uow.collection.profile)
    with get_embeddings_file(encoder).open("rb") as file:
        vectors = np.load(file)
    for position, name in enumerate(DEFAULT_GENRES):
        uow.taxonomy.add(Genre(key=fold_name(name), name=name, position=position))
    vectors_by_key = dict(zip(map(fold_name, DEFAULT_GENRES), vectors, strict=True))
    uow.taxonomy.add_embeddings(GenreEmbedding, encoder.id, vectors_by_key)
