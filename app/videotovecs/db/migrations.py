"""Upgrading a database to this release's schema, and rejecting any other."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from psycopg.errors import InsufficientPrivilege
from sqlalchemy import Connection, func, select, text
from sqlalchemy.exc import ProgrammingError

from videotovecs.db.locks import MIGRATION_LOCK_KEY
from videotovecs.db.models import DEFAULT_COLLECTION_PK
from videotovecs.db.session import Database, open_unit_of_work
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import SetupError

logger = logging.getLogger(__name__)

_SCRIPTS_PACKAGE = "videotovecs_migrations"
_MIN_PGVECTOR_VERSION = [0, 8]


@contextmanager
def upgrade_schema(database: Database) -> Iterator[UnitOfWork]:
    """Migrate, and yield a unit of work in the same transaction. Processes may call it at once."""
    with database.engine.begin() as connection:
        run_migrations(connection)
        with open_unit_of_work(connection, DEFAULT_COLLECTION_PK) as uow:
            yield uow


def run_migrations(connection: Connection) -> None:
    connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK_KEY)))
    is_current = _is_current(connection)
    create_vector_extension(connection)
    if not is_current:
        if revision := MigrationContext.configure(connection).get_current_revision():
            logger.info("Migrating the library from schema %s. This can take minutes.", revision)
        command.upgrade(build_alembic_config(connection), "head")


def create_vector_extension(connection: Connection) -> None:
    """Create pgvector's extension if it is missing, or raise SetupError with the cause."""
    if not connection.scalar(text("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'")):
        raise SetupError(
            "pgvector is not installed on the Postgres server of VIDEOTOVECS_DATABASE_URL. "
            "Install pgvector 0.8 or later there."
        )
    try:
        connection.execute(text("CREATE EXTENSION IF NOT EXISTS vector"))
    except ProgrammingError as error:
        if not isinstance(error.orig, InsufficientPrivilege):
            raise
        raise SetupError(
            "The role in VIDEOTOVECS_DATABASE_URL has no permission to create the pgvector "
            "extension. Run `CREATE EXTENSION vector` in that database as a superuser."
        ) from error
    _check_pgvector_version(connection)


def require_current_schema(database: Database) -> None:
    with database.engine.connect() as connection:
        if not _is_current(connection):
            raise SetupError(
                "The database is not set up for this release. Run `videotovecs migrate`."
            )
        _check_pgvector_version(connection)


def build_alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", f"{_SCRIPTS_PACKAGE}:.")
    return config


def list_revisions() -> list[str]:
    """Return the schema revisions of this release, the newest first."""
    scripts = ScriptDirectory(str(resources.files(_SCRIPTS_PACKAGE)))
    return [script.revision for script in scripts.walk_revisions()]


def _check_pgvector_version(connection: Connection) -> None:
    version = connection.scalar(
        text("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
    )
    if version and [int(part) for part in version.split(".")[:2]] < _MIN_PGVECTOR_VERSION:
        raise SetupError(
            f"The database has pgvector {version}, but 0.8 or later is required. Install it on "
            "the server, then run `ALTER EXTENSION vector UPDATE` in that database."
        )


def _is_current(connection: Connection) -> bool:
    revisions = list_revisions()
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision not in {None, *revisions}:
        raise SetupError(
            f"This library was written by a newer release of VideoToVecs (schema {revision}), "
            "and was left untouched. Upgrade VideoToVecs to open it."
        )
    return revision == revisions[0]
