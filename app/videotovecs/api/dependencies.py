"""The dependencies and parameter types that routes and dashboard views share."""

import json
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import TypeAdapter

from videotovecs.algorithms.dffm import COCO_CLASSES
from videotovecs.api.session_cookie import SessionCookie
from videotovecs.api.signed_urls import UrlSigner
from videotovecs.db.repositories.filters import VideoFilters
from videotovecs.exceptions import InvalidInputError
from videotovecs.names import fold_name
from videotovecs.services.context import AppContext
from videotovecs.services.videos.schemas import Metadata

MAX_PAGE_SIZE = 200
DEFAULT_RESULT_COUNT = 10
_METADATA_ADAPTER: TypeAdapter[dict[str, Any]] = TypeAdapter(Metadata)


def parse_metadata(text: str) -> dict[str, Any]:
    try:
        return _METADATA_ADAPTER.validate_python(json.loads(text))
    except (ValueError, RecursionError):
        detail = 'metadata: It must be a JSON object, such as {"channel": "news"}.'
        raise InvalidInputError("invalid_request", detail) from None


# These are coroutines so that FastAPI does not run them in the thread pool.
async def _get_context(request: Request) -> AppContext:
    """The only place that selects the collection of a request."""
    context: AppContext = request.app.state.context
    return context


async def _get_url_signer(request: Request) -> UrlSigner:
    url_signer: UrlSigner = request.app.state.url_signer
    return url_signer


async def _get_session_cookie(request: Request) -> SessionCookie:
    session_cookie: SessionCookie = request.app.state.session_cookie
    return session_cookie


async def _parse_filters(
    genre: Annotated[str | None, Query(description="The user's own, else the predicted.")] = None,
    label: Annotated[str | None, Query(description="The user's own, else a predicted.")] = None,
    object: Annotated[str | None, Query(description="A COCO class, such as `dog`.")] = None,
    cluster: Annotated[str | None, Query(description="A cluster's id.")] = None,
    metadata: Annotated[str | None, Query(description="JSON that it must contain.")] = None,
) -> VideoFilters:
    class_name = fold_name(object) if object else None
    if class_name is not None and class_name not in COCO_CLASSES:
        detail = f"{object!r} is not one of the detected classes: {', '.join(COCO_CLASSES)}."
        raise InvalidInputError("unknown_object", detail)
    return VideoFilters(
        genre=genre or None,
        label=label or None,
        object=class_name,
        cluster=cluster or None,
        metadata=parse_metadata(metadata) if metadata else None,
    )


AppContextDep = Annotated[AppContext, Depends(_get_context)]
UrlSignerDep = Annotated[UrlSigner, Depends(_get_url_signer)]
SessionCookieDep = Annotated[SessionCookie, Depends(_get_session_cookie)]
FiltersDep = Annotated[VideoFilters, Depends(_parse_filters)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE, description="The maximum number of items.")]
