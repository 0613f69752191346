"""Loads the settings for the commands that access a library directly, and not through the API."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from videotovecs.settings import Settings


@contextmanager
def load_settings(data_dir: Path | None = None) -> Iterator["Settings"]:
    """Configure logging and yield the settings. An expected error exits with a one-line message."""
    from videotovecs.db.errors import DATABASE_ERRORS
    from videotovecs.error_handling import exit_on_error
    from videotovecs.logging_config import configure_logging
    from videotovecs.settings import Settings

    configure_logging()
    with exit_on_error(DATABASE_ERRORS):
        yield Settings(data_dir=data_dir) if data_dir else Settings()
