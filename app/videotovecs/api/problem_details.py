"""Error responses: RFC 9457 problem details, with a stable `code`."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

PROBLEM_MEDIA_TYPE = "application/problem+json"
MAX_DETAIL_LENGTH = 2000
"""In characters. A `detail` may quote input of any length."""
_ELLIPSIS = "..."


class HttpError(Exception):
    """An error with its HTTP status. Services raise `DomainError` instead."""

    def __init__(
        self, status: int, code: str, detail: str, retry_after_s: int | None = None
    ) -> None:
        super().__init__(detail)
        self.status, self.code, self.detail = status, code, detail
        self.retry_after_s = retry_after_s


class ProblemDetails(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Conflict"])
    status: int = Field(examples=[409])
    code: str = Field(description="Stable, for programs.", examples=["video_not_ready"])
    detail: str = Field(description="The cause and the remedy.")


def build_error_response(
    error: HttpError, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    body = ProblemDetails(
        title=HTTPStatus(error.status).phrase,
        status=error.status,
        code=error.code,
        detail=_truncate_detail(error.detail).encode(errors="replace").decode(),
    )
    response = JSONResponse(body.model_dump(), error.status, headers, PROBLEM_MEDIA_TYPE)
    if error.retry_after_s is not None:
        response.headers["Retry-After"] = str(error.retry_after_s)
    if error.status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _truncate_detail(detail: str) -> str:
    """Remove the middle, since the remedy is at the end."""
    if len(detail) <= MAX_DETAIL_LENGTH:
        return detail
    head_length = MAX_DETAIL_LENGTH // 2
    tail_length = MAX_DETAIL_LENGTH - head_length - len(_ELLIPSIS)
    return f"{detail[:head_length]}{_ELLIPSIS}{detail[-tail_length:]}"
