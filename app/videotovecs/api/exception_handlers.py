"""Maps each exception to a status code, a Retry-After delay and advice in terms of HTTP."""

import errno
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from videotovecs.api.problem_details import HttpError, build_error_response
from videotovecs.db.errors import DATABASE_ERRORS, is_database_outage
from videotovecs.exceptions import (
    ConflictError,
    DomainError,
    ForbiddenError,
    GoneError,
    InvalidInputError,
    ModelError,
    NotFoundError,
    TooLargeError,
    summarize_exception,
)
from videotovecs.storage.object_store import StorageError
from videotovecs.storage.s3 import S3ConfigurationError

logger = logging.getLogger(__name__)

JSON_BODY_ADVICE = "Send the body as JSON, with the header Content-Type: application/json"
NOT_READY_RETRY_AFTER_S = 2
_DATABASE_RETRY_AFTER_S = 2
_STORAGE_RETRY_AFTER_S = 5
_MODEL_RETRY_AFTER_S = 30
"""A retry may have to download the model."""
_MAX_REPORTED_VALIDATION_ERRORS = 5

_STATUS_BY_ERROR_TYPE: dict[type[DomainError], int] = {
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    GoneError: 410,
    TooLargeError: 413,
    InvalidInputError: 422,
}
_HANDLED_ERRORS = (
    HttpError,
    DomainError,
    RequestValidationError,
    HTTPException,
    ClientDisconnect,
    OSError,
    StorageError,
    ModelError,
    *DATABASE_ERRORS,
)


def install_exception_handlers(app: FastAPI) -> None:
    for error_type in _HANDLED_ERRORS:
        app.add_exception_handler(error_type, _handle_exception)


def map_exception(error: Exception, path_params: Mapping[str, Any] | None = None) -> HttpError:
    """Return the error to send for `error`, and log it if it is the server's fault."""
    match error:
        case HttpError():
            return error
        case DomainError():
            return _map_domain_error(error, (path_params or {}).get("video_id", "{id}"))
        case RequestValidationError():
            return _map_validation_errors(error.errors())
        case HTTPException(__cause__=DomainError() as cause):
            return map_exception(cause)  # FastAPI wraps whatever is raised while it reads a body.
        case HTTPException(status_code=405):
            detail = "This path takes another method. `curl -T` needs -X POST. /docs lists them."
            return HttpError(405, "method_not_allowed", detail)
        case HTTPException(status_code=status):
            code = HTTPStatus(status).phrase.lower().replace(" ", "_")
            return HttpError(status, code, f"{error.detail}. /docs lists the endpoints.")
        case ClientDisconnect():
            detail = "The connection closed before the body ended."
            return HttpError(400, "upload_interrupted", detail)
    return _map_server_error(error)


async def _handle_exception(request: Request, error: Exception) -> JSONResponse:
    headers = error.headers if isinstance(error, HTTPException) else None
    return build_error_response(map_exception(error, request.path_params), headers)


def _map_domain_error(error: DomainError, video_id: str) -> HttpError:
    status = next(
        status
        for error_type, status in _STATUS_BY_ERROR_TYPE.items()
        if isinstance(error, error_type)
    )
    advice = _get_advice(error, video_id)
    detail = f"{error.detail} {advice}" if advice else error.detail
    retry_after_s = NOT_READY_RETRY_AFTER_S if error.code == "video_not_ready" else None
    return HttpError(status, error.code, detail, retry_after_s)


def _get_advice(error: DomainError, video_id: str) -> str | None:
    match error.code:
        case "video_not_found":
            return "GET /videos lists them."
        case "video_not_ready":
            return f"GET /videos/{video_id}?wait=60 waits for it."
        case "too_few_examples":
            return "Set some with PATCH /videos/{id} or POST /labels."
        case "field_conflict":
            return (
                "Send an external_id to add a separate video, "
                "or change this one with PATCH /videos/{id}."
            )
        case "invalid_csv" if "single line" in error.detail:
            return "With curl, use --data-binary: -d removes line breaks."
    return None


def _map_validation_errors(errors: Sequence[Any]) -> HttpError:
    """`errors` has the format of pydantic's `ValidationError.errors()`."""
    messages = []
    for error in errors[:_MAX_REPORTED_VALIDATION_ERRORS]:
        if error["type"] == "json_invalid":
            messages.append(f"The body is not valid JSON ({error['ctx']['error']})")
        elif isinstance(error.get("input"), bytes):
            messages.append(JSON_BODY_ADVICE)
        else:
            location = ".".join(str(part) for part in error["loc"] if part not in {"body", "query"})
            messages.append(f"{location or 'body'}: {error['msg'].removeprefix('Value error, ')}")
    return HttpError(422, "invalid_request", "; ".join(messages) + ".")


def _map_server_error(error: Exception) -> HttpError:
    match error:
        case S3ConfigurationError():  # A retry cannot fix it, so it has no Retry-After.
            logger.error("Storage is misconfigured: %s", error.__cause__)
            detail = f"{error}. `videotovecs doctor` checks the server's configuration."
            return HttpError(503, "storage_misconfigured", detail)
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            detail = "The server's disk is full, so nothing was stored. Free some space, and retry."
            return HttpError(507, "storage_full", detail)
        case StorageError() | OSError():
            logger.warning("Storage failed: %s", error)
            detail = "File storage is unavailable. Retry."
            return HttpError(503, "storage_unavailable", detail, _STORAGE_RETRY_AFTER_S)
        case ModelError():
            return HttpError(503, "model_unavailable", str(error), _MODEL_RETRY_AFTER_S)
    if is_database_outage(error):
        logger.warning("The database is unavailable: %s", summarize_exception(error))
        detail = "The database is unavailable. Retry."
        return HttpError(503, "database_unavailable", detail, _DATABASE_RETRY_AFTER_S)
    logger.error("The request raised an unhandled exception", exc_info=error)
    return HttpError(500, "internal_error", "The server failed. Its log has the cause.")
