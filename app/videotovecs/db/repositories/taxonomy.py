"""Genres, labels and their text embeddings."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import ARRAY, ColumnElement, Text, any_, delete, exists, literal
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import InstrumentedAttribute

from videotovecs.algorithms.types import FloatArray
from videotovecs.db.array_codecs import SCENE_CODEC
from videotovecs.db.models import Genre, GenreEmbedding, Label, NameEmbedding, Video
from videotovecs.db.repositories.base import Repository


class TaxonomyRepository(Repository):
    def list_genres(self) -> Sequence[Genre]:
        return self._session.scalars(self._select_rows(Genre).order_by(Genre.position)).all()

    def get_spellings(self, model: type[Genre | Label], keys: Collection[str]) -> dict[str, str]:
        """Return the stored name for each of `keys` that exists, in order of the keys."""
        if not keys:
            return {}
        query = self._select_columns(model, model.key, model.name).order_by(model.key)
        return {
            row.key: row.name
            for row in self._session.execute(query.where(_is_any(model.key, keys)))
        }

    def get_or_create_labels(self, names_by_key: Mapping[str, str]) -> dict[str, str]:
        """Return the stored name for each key. Of concurrent new spellings, the first stays."""
        spellings = self.get_spellings(Label, names_by_key)
        if new_keys := sorted(names_by_key.keys() - spellings.keys()):
            statement = insert(Label).values(collection_pk=self._collection_pk)
            rows = [{"key": key, "name": names_by_key[key]} for key in new_keys]
            self._session.execute(statement.on_conflict_do_nothing(), rows)
            spellings |= self.get_spellings(Label, new_keys)
        return spellings

    def list_used_genres_except(self, keys: Collection[str]) -> Sequence[str]:
        """Return the names of the genres that a video has, and that are not among `keys`."""
        is_used = exists().where(self._build_scope_clause(Video), Video.genre == Genre.name)
        query = self._select_columns(Genre, Genre.name).where(~_is_any(Genre.key, keys), is_used)
        return self._session.scalars(query).all()

    def list_videos_with_genre(self, name: str) -> Sequence[Video]:
        return self._session.scalars(self._select_rows(Video).filter_by(genre=name)).all()

    def delete_genre(self, genre: Genre) -> None:
        self._session.delete(genre)

    def delete_genre_embeddings(self, key: str) -> None:
        scope_clause = self._build_scope_clause(GenreEmbedding)
        self._session.execute(delete(GenreEmbedding).where(scope_clause).filter_by(key=key))

    def get_embeddings(
        self, model: type[NameEmbedding], encoder_id: str, keys: Collection[str]
    ) -> dict[str, FloatArray]:
        """Return the (dimension,) vector for each of `keys` that has one under the encoder."""
        query = self._select_columns(model, model.key, model.vector).filter_by(
            encoder_id=encoder_id
        )
        rows = self._session.execute(query.where(_is_any(model.key, keys)))
        return {row.key: SCENE_CODEC.decode(row.vector, 1)[0] for row in rows}

    def add_embeddings(
        self, model: type[NameEmbedding], encoder_id: str, vectors_by_key: Mapping[str, FloatArray]
    ) -> None:
        """Store vectors. A key that has one under the encoder keeps it."""
        if not vectors_by_key:
            return
        self._session.flush()
        statement = insert(model).values(collection_pk=self._collection_pk, encoder_id=encoder_id)
        rows = [
            {"key": key, "vector": SCENE_CODEC.encode(vector)}
            for key, vector in vectors_by_key.items()
        ]
        self._session.execute(statement.on_conflict_do_nothing(), rows)


def _is_any(column: InstrumentedAttribute[str], values: Collection[str]) -> ColumnElement[bool]:
    return column == any_(literal(list(values), ARRAY(Text)))
