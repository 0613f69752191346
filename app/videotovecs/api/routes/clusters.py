"""Clusters, and clusterings on request."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from videotovecs.api.dependencies import AppContextDep, UrlSignerDep
from videotovecs.api.long_polling import LongPollDep
from videotovecs.api.schemas.clustering import Clustering, ClusteringRequest, Clusters
from videotovecs.services.clustering import service as clustering_service

router = APIRouter(tags=["Clusters"])

MAX_LISTED_MEMBERS = 20


@router.get("/clusters", summary="List the clusters, largest first")
def list_clusters(
    context: AppContextDep,
    url_signer: UrlSignerDep,
    members: Annotated[
        int, Query(ge=0, le=MAX_LISTED_MEMBERS, description="The members to list for each.")
    ] = 0,
) -> Clusters:
    """`GET /videos?cluster=ID` lists all of a cluster's members."""
    with context.read() as uow:
        return Clusters.from_result(clustering_service.list_clusters(uow, members), url_signer)


@router.post("/clusterings", summary="Cluster the library again", status_code=202)
async def start_clustering(
    response: Response,
    context: AppContextDep,
    long_poll: LongPollDep,
    body: ClusteringRequest | None = None,
) -> Clustering:
    """In the background. Later automatic clusterings keep its `metric` and `k`."""
    body = body or ClusteringRequest()
    clustering_id = await run_in_threadpool(
        clustering_service.request_clustering, context, body.metric, body.k
    )
    response.headers["Location"] = f"/clusterings/{clustering_id}"
    return await get_clustering(clustering_id, context, long_poll)


@router.get("/clusterings/{clustering_id}", summary="Get a clustering")
async def get_clustering(
    clustering_id: str, context: AppContextDep, long_poll: LongPollDep
) -> Clustering:
    def fetch_clustering() -> Clustering:
        with context.read() as uow:
            row = clustering_service.get_clustering(uow, clustering_id)
            return Clustering.from_row(row, uow.collection)

    return await long_poll.wait_for_terminal_status(fetch_clustering)
