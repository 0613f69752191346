"""POST /videos. It reads its own body, so that a large file is streamed to disk once."""

import logging
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from videotovecs.api.content_types import has_json_body
from videotovecs.api.dependencies import AppContextDep, UrlSignerDep, parse_metadata
from videotovecs.api.exception_handlers import JSON_BODY_ADVICE
from videotovecs.api.long_polling import LongPollDep
from videotovecs.api.multipart_upload import FILE_SCHEMA, FormField, Upload, receive_upload
from videotovecs.api.route_policy import ConcurrencyClass, RoutePolicy
from videotovecs.api.routes.videos import get_video
from videotovecs.api.schemas.videos import Registration, Video
from videotovecs.exceptions import InvalidInputError
from videotovecs.services.context import AppContext
from videotovecs.services.videos import uploads
from videotovecs.services.videos.schemas import UploadFields

logger = logging.getLogger(__name__)
router = APIRouter(tags=["Videos"])

_FORM_SCHEMA: dict[str, Any] = {
    "title": "Upload",
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": FILE_SCHEMA,
        "external_id": {"type": "string", "description": "Your own id for the video."},
        "title": {"type": "string"},
        "genre": {"type": "string"},
        "labels": {"type": "array", "items": {"type": "string"}},
        "metadata": {"type": "string", "description": "A JSON object."},
        "priority": {"type": "string", "enum": ["normal", "low"]},
    },
}
_REQUEST_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": _FORM_SCHEMA},
        "application/json": {"schema": Registration.model_json_schema()},
        "application/octet-stream": {"schema": FILE_SCHEMA},
    },
}
_QUERY_PARAMETERS = [
    {"name": name, "in": "query", "schema": schema, "description": "For a body of raw bytes."}
    for name, schema in _FORM_SCHEMA["properties"].items()
    if name != "file"
]
_MAX_SNIFFED_BYTES = 4096
"""A file up to this size is checked for being a registration with the wrong Content-Type."""


@router.post(
    "/videos",
    summary="Add a video",
    status_code=202,
    responses={200: {"model": Video, "description": "The library had this video already."}},
    openapi_extra={"requestBody": _REQUEST_BODY, "parameters": _QUERY_PARAMETERS},
)
@RoutePolicy(
    file_size_setting="max_upload_bytes",
    accepts_json=True,
    concurrency_class=ConcurrencyClass.UPLOAD,
)
async def add_video(
    request: Request,
    response: Response,
    context: AppContextDep,
    url_signer: UrlSignerDep,
    long_poll: LongPollDep,
    filename: Annotated[str | None, Query(description="For a body of raw bytes.")] = None,
) -> Video:
    """Send a form, the raw bytes, or JSON with a `source_url`. With raw bytes, the form's other
    fields go in the query string."""
    query_fields = [
        FormField(name, value)
        for name, value in request.query_params.multi_items()
        if name in UploadFields.model_fields
    ]
    try:
        if has_json_body(request.headers):
            result = await _add_source(request, context, query_fields)
        else:
            result = await _add_file(request, context, query_fields, filename)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    video_id = result.video.id
    logger.info("Accepted" if result.is_queued else "Duplicate", extra={"video_id": video_id})
    response.status_code = 202 if result.is_queued else 200
    response.headers["Location"] = f"/videos/{video_id}"
    if long_poll.timeout_s:
        return await get_video(video_id, context, url_signer, long_poll)
    return Video.from_row(result.video, url_signer)


async def _add_source(
    request: Request, context: AppContext, query_fields: list[FormField]
) -> uploads.UploadResult:
    body = Registration.model_validate_json(await request.body())
    if query_fields:
        body = Registration(**_parse_fields(query_fields) | body.model_dump(exclude_unset=True))
    return await run_in_threadpool(uploads.add_source, context, body.source_url, body)


async def _add_file(
    request: Request, context: AppContext, query_fields: list[FormField], filename: str | None
) -> uploads.UploadResult:
    with context.storage.open_spool_file() as spooled_file:
        upload = await receive_upload(request, spooled_file)
        if _is_registration(upload):
            raise InvalidInputError("invalid_request", f"{JSON_BODY_ADVICE}.")
        fields = UploadFields(**_parse_fields([*query_fields, *upload.fields]))
        filename = filename or upload.filename
        return await run_in_threadpool(
            uploads.add_file, context, spooled_file, upload.sha256, filename, fields
        )


def _is_registration(upload: Upload) -> bool:
    """`curl -d` sends JSON with the Content-Type of a URL-encoded form."""
    if upload.size_bytes > _MAX_SNIFFED_BYTES:
        return False
    upload.file.seek(0)
    return b'"source_url"' in upload.file.read()


def _parse_fields(form_fields: Iterable[FormField]) -> dict[str, Any]:
    """A blank field counts as omitted, since browsers send unfilled inputs as blank."""
    values: dict[str, Any] = {}
    for name, value in form_fields:
        if not value.strip():
            continue
        if name == "labels":
            values.setdefault(name, []).append(value)
        elif name in values:
            raise InvalidInputError("invalid_request", f"{name}: It was given twice.")
        else:
            values[name] = parse_metadata(value) if name == "metadata" else value
    return values
