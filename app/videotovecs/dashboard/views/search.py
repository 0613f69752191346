"""Search by text and by image."""

from dataclasses import replace
from typing import IO

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from videotovecs.api.dependencies import AppContextDep, FiltersDep, UrlSignerDep
from videotovecs.api.image_query import IMAGE_SEARCH_POLICY, receive_query_image
from videotovecs.api.route_policy import ConcurrencyClass, RoutePolicy
from videotovecs.api.schemas.search import Hits
from videotovecs.dashboard.rendering import PageRoute, render_template
from videotovecs.services.search import query_search

router = APIRouter(route_class=PageRoute)

RESULT_COUNT = 30


@router.get("/ui/search", name="search_page")
@RoutePolicy(is_page=True, concurrency_class=ConcurrencyClass.TEXT_SEARCH)
def render_text_search(
    request: Request,
    context: AppContextDep,
    url_signer: UrlSignerDep,
    filters: FiltersDep,
    q: str = "",
) -> Response:
    if not q.strip():
        return render_template(request, "search.html", hits=None)
    with context.read() as uow:
        hits = query_search.search_by_text(context, uow, q, filters, RESULT_COUNT)
    return render_template(request, "search.html", hits=Hits.from_result(hits, url_signer).items)


@router.post("/ui/search", name="picture_search_page")
@replace(IMAGE_SEARCH_POLICY, is_page=True)
async def render_image_search(
    request: Request, context: AppContextDep, url_signer: UrlSignerDep, filters: FiltersDep
) -> Response:
    def find_hits(image_file: IO[bytes]) -> list[query_search.SearchHit]:
        with context.read() as uow:
            return query_search.search_by_image(context, uow, image_file, filters, RESULT_COUNT)

    async with receive_query_image(request) as image_file:
        hits = await run_in_threadpool(find_hits, image_file)
    return render_template(request, "search.html", hits=Hits.from_result(hits, url_signer).items)
