"""Ends a process with a one-line error message instead of a traceback."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from pydantic import ValidationError

from videotovecs.exceptions import SetupError, summarize_exception

EXIT_CONFIGURATION_ERROR = os.EX_CONFIG
"""The exit status (78) after which the supervisor does not restart a process."""
EXIT_FAILURE = 1


@contextmanager
def exit_on_error(database_errors: tuple[type[Exception], ...]) -> Iterator[None]:
    """Exit on an error that the operator can fix. Other exceptions propagate.

    `database_errors` is `db.errors.DATABASE_ERRORS`, which a top-level module cannot import.
    """
    try:
        yield
    except SetupError as error:
        _exit_with_message(str(error), EXIT_CONFIGURATION_ERROR)
    except ValidationError as error:
        messages = (
            f"VIDEOTOVECS_{str(field_error['loc'][0]).upper()}: {field_error['msg']}."
            for field_error in error.errors()
        )
        _exit_with_message(" ".join(messages), EXIT_CONFIGURATION_ERROR)
    except database_errors as error:
        _exit_with_message(
            f"The database failed: {summarize_exception(error)}. Check VIDEOTOVECS_DATABASE_URL.",
            EXIT_FAILURE,
        )
    except OSError as error:
        message = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        _exit_with_message(message, EXIT_FAILURE)


def _exit_with_message(message: str, exit_status: int) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    raise SystemExit(exit_status) from None
