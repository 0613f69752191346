"""Distinguishes a database outage, which a retry can fix, from an error in a statement."""

import psycopg
from sqlalchemy import exc

DATABASE_ERRORS = (exc.SQLAlchemyError, psycopg.Error)
"""Some queries use the driver directly, and SQLAlchemy does not wrap their errors."""

_PROGRAM_LIMIT_EXCEEDED = "54"
"""The SQLSTATE class of operational errors that depend on the data, such as an oversized row."""
_TRANSIENT_ERRORS = (
    exc.TimeoutError,  # The connection pool is exhausted.
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,  # During a failover.
)


def is_database_outage(error: BaseException) -> bool:
    cause = error.orig if isinstance(error, exc.DBAPIError) else error
    if isinstance(cause, psycopg.Error) and (cause.sqlstate or "")[:2] == _PROGRAM_LIMIT_EXCEEDED:
        return False
    return isinstance(cause, _TRANSIENT_ERRORS)
