"""Search by text and by image."""

from typing import IO, Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from videotovecs.api.dependencies import (
    DEFAULT_RESULT_COUNT,
    AppContextDep,
    FiltersDep,
    Limit,
    UrlSignerDep,
)
from videotovecs.api.image_query import IMAGE_SEARCH_POLICY, receive_query_image
from videotovecs.api.multipart_upload import FILE_SCHEMA
from videotovecs.api.route_policy import ConcurrencyClass, RoutePolicy
from videotovecs.api.schemas.search import Hits
from videotovecs.services.search import query_search

router = APIRouter(tags=["Search"])

MAX_QUERY_LENGTH = 1000
_FORM_SCHEMA = {
    "title": "Picture",  # Generated clients name a class after it.
    "type": "object",
    "required": ["file"],
    "properties": {"file": FILE_SCHEMA},
}
_REQUEST_BODY = {"required": True, "content": {"multipart/form-data": {"schema": _FORM_SCHEMA}}}


@router.get("/search", summary="Find videos by a description")
@RoutePolicy(concurrency_class=ConcurrencyClass.TEXT_SEARCH)
def search_by_text(
    q: Annotated[str, Query(max_length=MAX_QUERY_LENGTH, examples=["a dog on a beach"])],
    context: AppContextDep,
    url_signer: UrlSignerDep,
    filters: FiltersDep,
    limit: Limit = DEFAULT_RESULT_COUNT,
) -> Hits:
    """It matches what the frames show, not titles or speech. English works best."""
    with context.read() as uow:
        hits = query_search.search_by_text(context, uow, q, filters, limit)
    return Hits.from_result(hits, url_signer)


@router.post(
    "/search",
    name="search_by_picture",
    summary="Find videos by an image",
    openapi_extra={"requestBody": _REQUEST_BODY},
)
@IMAGE_SEARCH_POLICY
async def search_by_image(
    request: Request,
    context: AppContextDep,
    url_signer: UrlSignerDep,
    filters: FiltersDep,
    limit: Limit = DEFAULT_RESULT_COUNT,
) -> Hits:
    """A JPEG, PNG or WebP image, in the form field `file` or as the body. A read key suffices."""

    def find_hits(image_file: IO[bytes]) -> list[query_search.SearchHit]:
        with context.read() as uow:
            return query_search.search_by_image(context, uow, image_file, filters, limit)

    async with receive_query_image(request) as image_file:
        return Hits.from_result(await run_in_threadpool(find_hits, image_file), url_signer)
