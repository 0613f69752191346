"""Listing, reading, editing, reprocessing and deleting videos."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from videotovecs.api.dependencies import MAX_PAGE_SIZE, AppContextDep, FiltersDep, UrlSignerDep
from videotovecs.api.long_polling import LongPollDep
from videotovecs.api.route_policy import ConcurrencyClass, RoutePolicy
from videotovecs.api.schemas.status import StatusName
from videotovecs.api.schemas.videos import BulkReprocessing, Queued, Reprocessing, Video, VideoPage
from videotovecs.db.repositories.videos import VideoQuery
from videotovecs.services.classification.predictions import predict_categories
from videotovecs.services.videos import pagination
from videotovecs.services.videos import service as video_service
from videotovecs.services.videos.schemas import Edit, Priority

router = APIRouter(tags=["Videos"])

DEFAULT_PAGE_SIZE = 50
IdList = Annotated[list[str], Query(max_length=MAX_PAGE_SIZE, default_factory=list)]


@router.get("/videos", summary="List videos", response_model_exclude_unset=True)
def list_videos(
    context: AppContextDep,
    url_signer: UrlSignerDep,
    filters: FiltersDep,
    id: IdList,
    external_id: IdList,
    status: StatusName | None = None,
    sha256: str | None = None,
    include: Literal["category"] | None = None,
    needs_review: Annotated[
        bool, Query(description="Only videos without your own genre, least confident first.")
    ] = False,
    limit: Annotated[
        int | None,
        Query(
            ge=1,
            le=MAX_PAGE_SIZE,
            description=f"By default {DEFAULT_PAGE_SIZE}, or all the requested ids.",
        ),
    ] = None,
    cursor: str | None = None,
) -> VideoPage:
    query = VideoQuery(
        status=status, sha256=sha256, ids=id, external_ids=external_id, needs_review=needs_review
    )
    limit = limit or max(DEFAULT_PAGE_SIZE, len(id), len(external_id))
    with context.read() as uow:
        page = pagination.list_videos(uow, query, filters, limit, cursor)
        video_pks = [video.pk for video in page.videos]
        categories = predict_categories(context, uow, video_pks) if include else None
    return VideoPage.from_result(page, categories, url_signer)


@router.post("/videos/reprocess", summary="Index all matching videos again", status_code=202)
@RoutePolicy(concurrency_class=ConcurrencyClass.BULK_WRITE)
def reprocess_videos(body: BulkReprocessing, context: AppContextDep) -> Queued:
    count = video_service.reprocess_videos(context, body.status, body.error_code, body.priority)
    return Queued(queued=count)


@router.get("/videos/{video_id}", summary="Get a video")
async def get_video(
    video_id: str, context: AppContextDep, url_signer: UrlSignerDep, long_poll: LongPollDep
) -> Video:
    def fetch_video() -> Video:
        with context.read() as uow:
            return Video.from_row(video_service.get_video(uow, video_id), url_signer)

    return await long_poll.wait_for_terminal_status(fetch_video)


@router.patch("/videos/{video_id}", summary="Change a video's title, genre, labels or metadata")
def edit_video(
    video_id: str, patch: Edit, context: AppContextDep, url_signer: UrlSignerDep
) -> Video:
    return Video.from_row(video_service.edit_video(context, video_id, patch), url_signer)


@router.delete("/videos/{video_id}", summary="Delete a video", status_code=204)
def delete_video(video_id: str, context: AppContextDep) -> None:
    """With its images, features and uploaded file. A source is never deleted."""
    video_service.delete_video(context, video_id)


@router.post("/videos/{video_id}/reprocess", summary="Index a video again", status_code=202)
async def reprocess_video(
    video_id: str,
    response: Response,
    context: AppContextDep,
    url_signer: UrlSignerDep,
    long_poll: LongPollDep,
    body: Reprocessing | None = None,
    priority: Priority | None = None,
) -> Video:
    """A video that was ready stays searchable meanwhile."""
    priority = priority or (body or Reprocessing()).priority
    await run_in_threadpool(video_service.reprocess_video, context, video_id, priority)
    response.headers["Location"] = f"/videos/{video_id}"
    return await get_video(video_id, context, url_signer, long_poll)
