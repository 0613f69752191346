"""Setting genres and labels from a CSV."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from videotovecs.api.dependencies import AppContextDep
from videotovecs.api.multipart_upload import FILE_SCHEMA, receive_temporary_upload
from videotovecs.api.route_policy import ConcurrencyClass, RoutePolicy
from videotovecs.api.schemas.taxonomy import LabelImport
from videotovecs.services.taxonomy import label_import

router = APIRouter(tags=["Genres and labels"])

_CSV_EXAMPLE = "file,genre,labels\nclip.mp4,sports,goal|crowd\n"
_REQUEST_BODY = {
    "required": True,
    "content": {
        "text/csv": {"schema": {"type": "string"}, "example": _CSV_EXAMPLE},
        "application/octet-stream": {"schema": FILE_SCHEMA},
    },
}


@router.post(
    "/labels",
    summary="Set genres and labels from a CSV",
    openapi_extra={"requestBody": _REQUEST_BODY},
)
@RoutePolicy(file_size_setting="max_csv_bytes", concurrency_class=ConcurrencyClass.LABEL_IMPORT)
async def import_labels(
    request: Request, context: AppContextDep, dry_run: bool = False
) -> LabelImport:
    """Columns: `id`, `external_id` or `file`; and any of `genre`, `labels`, `title` and
    `metadata.KEY`. A blank cell changes nothing."""
    async with receive_temporary_upload(request) as upload:
        result = await run_in_threadpool(
            lambda: label_import.import_labels(context, upload.file.read(), dry_run=dry_run)
        )
    return LabelImport.from_result(result)
