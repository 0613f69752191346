"""Re-indexing under another profile."""

from fastapi import APIRouter, Response

from videotovecs.api.dependencies import AppContextDep
from videotovecs.api.schemas.operations import Reindex, ReindexRequest, ReindexState
from videotovecs.services.indexing import reindex

router = APIRouter(tags=["Operations"])


@router.post("/reindex", summary="Move the library to the configured profile", status_code=202)
def start_reindex(
    response: Response, context: AppContextDep, body: ReindexRequest | None = None
) -> ReindexState:
    """In the background; `/stats` shows the progress. Another request retries what failed."""
    body = body or ReindexRequest()
    reindex.start_reindex(context, body.detector, drop_failed=body.drop_failed)
    response.headers["Location"] = "/stats"
    with context.read() as uow:
        progress = Reindex.from_result(reindex.get_reindex_progress(uow))
        return ReindexState(profile=uow.collection.profile.id, reindex=progress)
