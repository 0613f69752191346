"""A video's original file and its images."""

from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from videotovecs.api.blob_response import build_blob_response
from videotovecs.api.dependencies import AppContextDep
from videotovecs.api.multipart_upload import FILE_SCHEMA
from videotovecs.api.route_policy import Access, ConcurrencyClass, RoutePolicy
from videotovecs.exceptions import GoneError
from videotovecs.services.videos import features
from videotovecs.services.videos import service as video_service

router = APIRouter(tags=["Videos"])

_MEDIA_POLICY = RoutePolicy(
    access=Access.READ_OR_SIGNED_URL, concurrency_class=ConcurrencyClass.MEDIA
)
_IMAGE_CACHE_MAX_AGE_S = 300
_BINARY_BODY = {"schema": FILE_SCHEMA}
# Client generators recognize only application/octet-stream as binary.
_JPEG_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {"image/jpeg": _BINARY_BODY, "application/octet-stream": _BINARY_BODY}}
}
_FILE_RESPONSE = {"content": {"application/octet-stream": _BINARY_BODY, "*/*": _BINARY_BODY}}


@router.head("/videos/{video_id}/file", include_in_schema=False)
@router.get(
    "/videos/{video_id}/file",
    summary="Get the original file",
    response_class=Response,
    responses={200: _FILE_RESPONSE, 206: _FILE_RESPONSE},
)
@_MEDIA_POLICY
def get_file(video_id: str, request: Request, context: AppContextDep) -> Response:
    """Takes one `Range`, so that players can seek."""
    with context.read() as uow:
        video = video_service.get_video(uow, video_id)
    blob = context.get_original(video)
    try:
        blob_stat = blob.stat()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        location = video.source_url or "the library's storage"
        detail = f"The file can no longer be read at {location}. The video's features are kept."
        raise GoneError("source_unavailable", detail) from None
    headers = {
        "ETag": f'"{video.sha256 if video.storage_key else blob_stat.version}"',
        "Content-Disposition": f"inline; filename*=UTF-8''{quote(video.filename or video.id, '')}",
        "Content-Security-Policy": "default-src 'none'; media-src 'self'",
    }
    # The decoder sets `content_type`. The type that the client declared is never used.
    media_type = video.content_type or "application/octet-stream"
    return build_blob_response(request, blob, blob_stat.size_bytes, media_type, headers)


@router.get(
    "/videos/{video_id}/thumbnail",
    summary="Get the most typical keyframe",
    response_class=Response,
    responses=_JPEG_RESPONSES,
)
@_MEDIA_POLICY
def get_thumbnail(video_id: str, context: AppContextDep) -> Response:
    return _build_jpeg_response(features.read_keyframe_image(context, video_id, None))


@router.get(
    "/videos/{video_id}/keyframes/{index}",
    summary="Get a keyframe",
    response_class=Response,
    responses=_JPEG_RESPONSES,
)
@_MEDIA_POLICY
def get_keyframe(video_id: str, index: int, context: AppContextDep) -> Response:
    return _build_jpeg_response(features.read_keyframe_image(context, video_id, index))


def _build_jpeg_response(image: bytes) -> Response:
    headers = {"Cache-Control": f"private, max-age={_IMAGE_CACHE_MAX_AGE_S}"}
    return Response(image, headers=headers, media_type="image/jpeg")
