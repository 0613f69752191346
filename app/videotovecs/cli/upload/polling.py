"""Polls uploaded videos until each is ready or has failed."""

import time
from collections.abc import Sequence
from http import HTTPStatus

from videotovecs.cli.client import ApiClient, ApiError
from videotovecs.cli.options import MAX_PAGE_SIZE
from videotovecs.cli.progress import create_progress_bar
from videotovecs.cli.upload.result import UploadResult

_POLL_INTERVAL_S = 0.5
"""Short enough for the progress bar to move smoothly."""
_DELETED_ERROR = {"code": "video_not_found", "detail": "It was deleted before it was indexed."}


def wait_for_indexing(client: ApiClient, results: Sequence[UploadResult]) -> None:
    """Update `results` in place. Videos are indexed in order, so only the first page is polled."""
    pending_results = [result for result in results if result.is_pending]
    total_count = len(pending_results)
    with create_progress_bar() as progress_bar:
        task_id = progress_bar.add_task("Indexing", total=total_count)
        while pending_results:
            page = pending_results[:MAX_PAGE_SIZE]
            refresh_results(client, page)
            page = [result for result in page if result.is_pending]
            pending_results = page + pending_results[MAX_PAGE_SIZE:]
            finished_count = total_count - len(pending_results)
            partial_progress = sum(result.video["progress"] for result in page if result.video)
            progress_bar.update(
                task_id,
                completed=finished_count + partial_progress,
                description=f"Indexing {finished_count:,}/{total_count:,}",
            )
            if page:
                time.sleep(_POLL_INTERVAL_S)


def refresh_results(client: ApiClient, results: Sequence[UploadResult]) -> None:
    """Fetch each result's video again. During an outage (503), a result keeps its last state."""
    accepted_results = [result for result in results if result.video]
    for start_index in range(0, len(accepted_results), MAX_PAGE_SIZE):
        try:
            _refresh_page(client, accepted_results[start_index : start_index + MAX_PAGE_SIZE])
        except ApiError as error:
            if error.status_code != HTTPStatus.SERVICE_UNAVAILABLE:
                raise


def _refresh_page(client: ApiClient, results: Sequence[UploadResult]) -> None:
    video_ids = [result.video["id"] for result in results if result.video]
    videos = client.get_json("/videos", id=video_ids, limit=MAX_PAGE_SIZE)["items"]
    videos_by_id = {video["id"]: video for video in videos}
    for result, video_id in zip(results, video_ids, strict=True):
        result.video = videos_by_id.get(video_id)
        result.upload_error = None if result.video else _DELETED_ERROR
