"""The request body of an image search, for the API and the dashboard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO

from fastapi import Request

from videotovecs.api.multipart_upload import receive_temporary_upload
from videotovecs.api.route_policy import Access, ConcurrencyClass, RoutePolicy
from videotovecs.exceptions import InvalidInputError

IMAGE_SEARCH_POLICY = RoutePolicy(
    access=Access.READ,
    file_size_setting="max_picture_bytes",
    concurrency_class=ConcurrencyClass.IMAGE_SEARCH,
)


@asynccontextmanager
async def receive_query_image(request: Request) -> AsyncIterator[IO[bytes]]:
    async with receive_temporary_upload(request) as upload:
        if upload.fields:
            detail = f"{upload.fields[0].name}: Give it in the query string."
            raise InvalidInputError("invalid_request", detail)
        yield upload.file
