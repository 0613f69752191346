"""A card for each cluster."""

from fastapi import APIRouter, Request, Response

from videotovecs.api.dependencies import AppContextDep, UrlSignerDep
from videotovecs.api.route_policy import RoutePolicy
from videotovecs.api.schemas.clustering import Clusters
from videotovecs.dashboard.rendering import PageRoute, render_template
from videotovecs.services.clustering.service import list_clusters

router = APIRouter(route_class=PageRoute)

MEMBER_COUNT = 5
"""The thumbnails of a card, besides the medoid's."""


@router.get("/ui/clusters", name="clusters_page")
@RoutePolicy(is_page=True)
def render_clusters(request: Request, context: AppContextDep, url_signer: UrlSignerDep) -> Response:
    with context.read() as uow:
        clusters = Clusters.from_result(list_clusters(uow, MEMBER_COUNT), url_signer)
    return render_template(request, "clusters.html", clusters=clusters.items)
