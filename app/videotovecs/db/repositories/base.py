"""The collection scope, and the SQL fragments that repositories share."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, TypeVar, cast

import psycopg
from sqlalchemy import ARRAY, BigInteger, ColumnElement, Select, any_, func, literal, select
from sqlalchemy import cast as sql_cast
from sqlalchemy.orm import Session

from videotovecs.db.models import Scoped

ScopedT = TypeVar("ScopedT", bound=Scoped)


class Repository:
    """Reads and writes the rows of one collection, unless a method says that it covers all."""

    def __init__(self, session: Session, collection_pk: int) -> None:
        self._session, self._collection_pk = session, collection_pk

    def add(self, row: Scoped) -> None:
        row.collection_pk = self._collection_pk
        self._session.add(row)

    def _build_scope_clause(self, model: type[Scoped]) -> ColumnElement[bool]:
        return model.collection_pk == self._collection_pk

    def _select_rows(self, model: type[ScopedT]) -> Select[ScopedT]:
        return select(model).where(self._build_scope_clause(model))

    def _select_columns(self, model: type[Scoped], *columns: Any) -> Select[*tuple[Any, ...]]:
        return select(*columns).select_from(model).where(self._build_scope_clause(model))

    def _count_rows(self, query: Select[*tuple[Any, ...]]) -> int:
        return self._session.scalars(select(func.count()).select_from(query.subquery())).one()

    def _get_driver_connection(self) -> psycopg.Connection[Any]:
        """Return the psycopg connection, which is in the session's transaction."""
        connection = self._session.connection().connection.driver_connection
        return cast(psycopg.Connection[Any], connection)


def build_key_array(pks: Iterable[int]) -> ColumnElement[Any]:
    """One `bigint[]` parameter. It is sent as text, since psycopg adapts long lists slowly."""
    return sql_cast(literal(f"{{{','.join(map(str, pks))}}}"), ARRAY(BigInteger))


def build_any_clause(column: Any, pks: Iterable[int]) -> ColumnElement[bool]:
    """`column IN pks`, for any number of keys."""
    clause: ColumnElement[bool] = column == any_(build_key_array(pks))
    return clause


def build_timestamp(offset_s: float = 0) -> ColumnElement[Any]:
    """The database server's current time, plus `offset_s` seconds."""
    return func.clock_timestamp() + timedelta(seconds=offset_s)
