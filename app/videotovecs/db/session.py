"""The connection pool, and the three kinds of unit of work."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

from videotovecs.db.models import DEFAULT_COLLECTION_PK
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import SetupError
from videotovecs.settings import Settings

POOL_SIZE = 10
MAX_POOL_OVERFLOW = 10
POOL_TIMEOUT_S = 20
_DEFAULT_CONNECTION_PARAMETERS = {"connect_timeout": "2", "tcp_user_timeout": "15000"}
_DEFAULT_SERVER_SETTINGS = {
    # Compiling a plan, or starting parallel workers, takes longer than these queries do.
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
    "default_toast_compression": "lz4",
}
_IDLE_TIMEOUT_SQL = "SET LOCAL idle_in_transaction_session_timeout = '20s'"
"""For write transactions, so that a suspended process cannot hold its locks indefinitely."""


class Database:
    def __init__(self, url: str) -> None:
        """The parameters of `url`, including `options`, override the defaults."""
        try:
            parsed_url = make_url(url)
        except (ArgumentError, ValueError):
            message = "VIDEOTOVECS_DATABASE_URL must look like postgresql://user:pw@host/db."
            raise SetupError(message) from None
        query = {**_DEFAULT_CONNECTION_PARAMETERS, **parsed_url.query}
        self.engine = create_engine(
            parsed_url.set(drivername="postgresql+psycopg", query=query),
            pool_size=POOL_SIZE,
            max_overflow=MAX_POOL_OVERFLOW,
            pool_timeout=POOL_TIMEOUT_S,
            pool_pre_ping=True,
            hide_parameters=True,
            # Filters differ too much in selectivity for one prepared plan to suit all values.
            connect_args={"prepare_threshold": None},
        )
        settings_sql = _build_settings_sql(" ".join(parsed_url.normalized_query.get("options", ())))

        @event.listens_for(self.engine, "begin")
        def apply_settings(connection: Connection) -> None:
            # Per transaction: PgBouncer rejects startup options and shares sessions among clients.
            options: Any = connection.get_execution_options()
            if options.get("isolation_level") != "AUTOCOMMIT":
                connection.exec_driver_sql(f"{settings_sql}; {options.get('begin_sql', '')}")

        self._read_engine = self.engine.execution_options(
            isolation_level="REPEATABLE READ", postgresql_readonly=True
        )
        self._write_engine = self.engine.execution_options(begin_sql=_IDLE_TIMEOUT_SQL)
        self._autocommit_engine = self.engine.execution_options(isolation_level="AUTOCOMMIT")

    @classmethod
    def from_settings(cls, settings: Settings) -> "Database":
        if settings.database_url is None:
            raise SetupError(
                "VIDEOTOVECS_DATABASE_URL is not set. Set it, or use `videotovecs serve`, "
                "which starts its own servers."
            )
        return cls(settings.database_url)

    @contextmanager
    def read(self, collection_pk: int = DEFAULT_COLLECTION_PK) -> Iterator[UnitOfWork]:
        """One read-only snapshot. It never waits for a writer."""
        with Session(self._read_engine) as session:
            yield UnitOfWork(session, collection_pk)

    @contextmanager
    def write(
        self, collection_pk: int = DEFAULT_COLLECTION_PK, *, idle_timeout: bool = True
    ) -> Iterator[UnitOfWork]:
        """One transaction, with no lock yet. `db.locks` has the order in which to take them.

        Without `idle_timeout` it may wait for slow I/O, and must take no lock that others wait for.
        """
        engine = self._write_engine if idle_timeout else self.engine
        with open_unit_of_work(engine, collection_pk) as uow:
            yield uow

    @contextmanager
    def autocommit(self, collection_pk: int = DEFAULT_COLLECTION_PK) -> Iterator[UnitOfWork]:
        """Each statement commits by itself: for a heartbeat, a lease renewal or index DDL."""
        with open_unit_of_work(self._autocommit_engine, collection_pk) as uow:
            yield uow

    def close(self) -> None:
        self.engine.dispose()


@contextmanager
def open_unit_of_work(bind: Engine | Connection, collection_pk: int) -> Iterator[UnitOfWork]:
    """On a connection that is in a transaction, the work commits with that transaction."""
    with Session(bind, expire_on_commit=False) as session, session.begin():
        uow = UnitOfWork(session, collection_pk)
        yield uow
        uow.run_before_commit()
    uow.run_after_commit()


def _build_settings_sql(options: str) -> str:
    """`SET LOCAL` for the defaults that libpq's `options` does not set. Times are always UTC."""
    overridden = re.findall(r"(?:-c\s*|--)([\w.]+)=", options.lower())
    settings = {
        name: value for name, value in _DEFAULT_SERVER_SETTINGS.items() if name not in overridden
    }
    settings["timezone"] = "UTC"
    return "; ".join(f"SET LOCAL {name} = '{value}'" for name, value in settings.items())
