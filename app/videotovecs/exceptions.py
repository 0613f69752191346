"""The exceptions that cross package boundaries. `api.exception_handlers` maps them to statuses."""

import re

_MAX_SUMMARY_LENGTH = 300


class DomainError(Exception):
    """A request that cannot be fulfilled. `code` is stable, and `detail` names the cause."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code, self.detail = code, detail

    def __str__(self) -> str:
        return self.detail


class InvalidInputError(DomainError):
    """A value is malformed or not allowed."""


class TooLargeError(DomainError):
    """An input exceeds a size limit."""


class NotFoundError(DomainError):
    """The resource does not exist."""


class GoneError(DomainError):
    """The resource existed, and is no longer available."""


class ForbiddenError(DomainError):
    """The configuration does not allow access to the resource."""


class ConflictError(DomainError):
    """The resource's current state does not allow the operation."""


class LeaseLostError(Exception):
    """The database no longer records this attempt as the holder of its job."""


class JobInterruptedError(Exception):
    """The worker gives up its job unfinished. The job is, or will be, queued again."""


class SetupError(Exception):
    """A command cannot start. The message is one line, with the cause and the remedy."""


class ModelError(SetupError):
    """A model cannot be downloaded or loaded."""


def summarize_exception(error: BaseException) -> str:
    """Return the first paragraph of another library's error, to quote in one of our messages."""
    cause = getattr(error, "orig", None) or error  # SQLAlchemy wraps the driver's error.
    paragraph = re.split(r"\n\s*\n", str(cause).strip())[0]
    return " ".join(paragraph.split())[:_MAX_SUMMARY_LENGTH].rstrip(".") or type(error).__name__
