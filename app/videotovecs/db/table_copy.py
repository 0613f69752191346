"""All tables, streamed out of Postgres and into it in the binary COPY format."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg
from alembic import command
from psycopg import sql
from sqlalchemy import Connection, func, inspect, select, text, union

from videotovecs.db import migrations
from videotovecs.db.locks import FILE_RETENTION_LOCK_KEY
from videotovecs.db.models import (
    DEFAULT_COLLECTION_PK,
    AggregateCount,
    Base,
    CountDelta,
    Features,
    Video,
)
from videotovecs.db.session import Database, open_unit_of_work
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import SetupError, summarize_exception

_DERIVED_TABLES = {AggregateCount.__tablename__, CountDelta.__tablename__}
"""Triggers fill these again as the other tables are loaded."""
_HNSW_INDEX_NAMES = text(
    "SELECT indexname FROM pg_indexes "
    "WHERE schemaname = current_schema() AND indexdef LIKE '%USING hnsw%' AND tablename = :table"
)
_SEQUENCE_NAME = text("SELECT pg_get_serial_sequence(quote_ident(:table), :column)")


def list_table_columns() -> dict[str, list[str]]:
    """Return the stored columns of each table to copy. A table follows those that it refers to."""
    return {
        table.name: [column.name for column in table.columns if column.computed is None]
        for table in Base.metadata.sorted_tables
        if table.name not in _DERIVED_TABLES
    }


@dataclass(frozen=True)
class TableCopier:
    """The operations of backup and restore, in one transaction."""

    _connection: Connection

    def export_table(self, table: str, columns: Sequence[str]) -> Iterator[Any]:
        statement = _build_copy_statement(table, columns, "TO STDOUT")
        with self._open_cursor() as cursor, cursor.copy(statement) as copy:
            yield from copy

    def count_videos(self) -> int:
        return self._connection.scalars(select(func.count(Video.pk))).one()

    def list_file_keys(self, *, include_originals: bool = True) -> list[str]:
        """Return the keys of the stored files that rows refer to."""
        columns: list[Any] = [Features.images_key]
        if include_originals:
            columns += [Video.storage_key, Video.standby_file["storage_key"].astext]
        keys = union(*(select(column).where(column.is_not(None)) for column in columns))
        return sorted(set(self._connection.scalars(keys)))

    def has_library(self) -> bool:
        return inspect(self._connection).has_table(Video.__tablename__)

    def upgrade_schema(self) -> None:
        migrations.run_migrations(self._connection)

    def drop_tables(self) -> None:
        Base.metadata.drop_all(self._connection)
        command.stamp(migrations.build_alembic_config(self._connection), "base")

    def import_tables(
        self,
        revision: str,
        columns_by_table: Mapping[str, Sequence[str]],
        read_table: Callable[[str], Iterable[bytes]],
    ) -> None:
        """Load tables of schema `revision`, and migrate them. It leaves no vector index."""
        migrations.create_vector_extension(self._connection)
        command.upgrade(migrations.build_alembic_config(self._connection), revision)
        # A table with deferred constraint checks can be neither indexed nor altered.
        self._connection.exec_driver_sql("SET CONSTRAINTS ALL IMMEDIATE")
        for table, columns in columns_by_table.items():
            self._import_table(table, columns, read_table(table))
        self.upgrade_schema()

    @contextmanager
    def open_unit_of_work(self) -> Iterator[UnitOfWork]:
        with open_unit_of_work(self._connection, DEFAULT_COLLECTION_PK) as uow:
            yield uow

    def analyze_tables(self) -> None:
        self._connection.exec_driver_sql("ANALYZE")

    def _import_table(self, table: str, columns: Sequence[str], chunks: Iterable[bytes]) -> None:
        with self._open_cursor() as cursor:
            # Building a vector index once is much faster than inserting into it row by row.
            for name in self._connection.scalars(_HNSW_INDEX_NAMES, {"table": table}).all():
                cursor.execute(sql.SQL("DROP INDEX {}").format(sql.Identifier(name)))
            with cursor.copy(_build_copy_statement(table, columns, "FROM STDIN")) as copy:
                for chunk in chunks:
                    copy.write(chunk)
            for column in columns:
                parameters = {"table": table, "column": column}
                if sequence := self._connection.scalar(_SEQUENCE_NAME, parameters):
                    names = sql.Identifier(column), sql.Identifier(table)
                    advance = sql.SQL("SELECT setval(%s, max({})) FROM {}").format(*names)
                    cursor.execute(advance, [sequence])

    @contextmanager
    def _open_cursor(self) -> Iterator[psycopg.Cursor[Any]]:
        """A psycopg cursor in the same transaction, since SQLAlchemy has no COPY."""
        driver_connection: Any = self._connection.connection.driver_connection
        try:
            with driver_connection.cursor() as cursor:
                yield cursor
        except psycopg.Error as error:
            raise SetupError(
                f"Copying a table failed ({summarize_exception(error)}). Nothing was changed."
            ) from error


@contextmanager
def open_snapshot(database: Database) -> Iterator[TableCopier]:
    with database.engine.connect() as connection:
        connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
        yield TableCopier(connection)


@contextmanager
def open_transaction(database: Database) -> Iterator[TableCopier]:
    with database.engine.begin() as connection:
        yield TableCopier(connection)


@contextmanager
def retain_files(database: Database) -> Iterator[None]:
    """Suspend the deletion of stored files. The exit raises if the lock was lost meanwhile.

    The lock belongs to a transaction: behind PgBouncer, a session's would pass to other clients.
    """
    with database.engine.begin() as connection:
        connection.execute(select(func.pg_advisory_xact_lock(FILE_RETENTION_LOCK_KEY)))
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        yield


def _build_copy_statement(table: str, columns: Sequence[str], direction: str) -> sql.Composed:
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    statement = sql.SQL("COPY {} ({}) {} (FORMAT binary)")
    return statement.format(sql.Identifier(table), names, sql.SQL(direction))
