"""Sends a local or an S3 file, or one byte range of it, within the `FILE_CHUNK` limit."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import NamedTuple

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import FileResponse, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from videotovecs.api.concurrency import Permit, get_semaphore
from videotovecs.api.problem_details import HttpError, build_error_response
from videotovecs.api.route_policy import ConcurrencyClass
from videotovecs.storage.object_store import CHUNK_BYTES, Blob


class _ByteRange(NamedTuple):
    start: int
    end: int
    """Exclusive."""

    def __str__(self) -> str:
        return f"{self.start}-{self.end - 1}"


def build_blob_response(
    request: Request, blob: Blob, size_bytes: int, media_type: str, headers: dict[str, str]
) -> Response:
    """`headers` must include the ETag, with which `If-Range` is compared."""
    is_unchanged = request.headers.get("if-range", headers["ETag"]) == headers["ETag"]
    byte_range = _parse_range(request.headers.get("range", "") if is_unchanged else "", size_bytes)
    if byte_range and byte_range.start >= byte_range.end:
        error = HttpError(416, "range_not_satisfiable", f"The file has {size_bytes} bytes.")
        return build_error_response(error, {"Content-Range": f"bytes */{size_bytes}"})
    semaphore = get_semaphore(request, ConcurrencyClass.FILE_CHUNK)
    if blob.path is not None:
        return _LocalFileResponse(blob.path, byte_range, semaphore, media_type, headers)
    start, end = byte_range or (0, size_bytes)
    headers = headers | {"Accept-Ranges": "bytes", "Content-Length": str(end - start)}
    if byte_range:
        headers["Content-Range"] = f"bytes {byte_range}/{size_bytes}"
    chunks = blob.iterate_chunks(start, end) if request.method == "GET" else iter(())
    status = 206 if byte_range else 200
    return StreamingResponse(_stream_chunks(chunks, semaphore), status, headers, media_type)


class _LocalFileResponse(FileResponse):
    """It holds a permit except while it sends, so a stalled mount cannot take every thread."""

    chunk_size = CHUNK_BYTES

    def __init__(
        self,
        path: Path,
        byte_range: _ByteRange | None,
        semaphore: asyncio.Semaphore,
        media_type: str,
        headers: dict[str, str],
    ) -> None:
        super().__init__(path, headers=headers, media_type=media_type)
        self._byte_range, self._permit = byte_range, Permit(semaphore)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_without_permit(message: Message) -> None:
            self._permit.release()
            await send(message)
            if message["type"] == "http.response.start" or message.get("more_body"):
                await self._permit.acquire()

        # Only the validated range is passed on: FileResponse reports an invalid one in plain text.
        headers = Headers({"range": f"bytes={self._byte_range}"} if self._byte_range else {})
        await self._permit.acquire()
        try:
            await super().__call__({**scope, "headers": headers.raw}, receive, send_without_permit)
        finally:
            self._permit.release()


async def _stream_chunks(
    chunks: Iterator[bytes], semaphore: asyncio.Semaphore
) -> AsyncIterator[bytes]:
    while True:
        async with semaphore:
            chunk = await run_in_threadpool(lambda: next(chunks, None))
        if chunk is None:
            return
        yield chunk


def _parse_range(header: str, size_bytes: int) -> _ByteRange | None:
    """Return None for anything but one byte range. RFC 9110 lets a server ignore the header."""
    if match := re.fullmatch(r"bytes=(?P<first>\d{1,18})-(?P<last>\d{0,18})", header):
        return _ByteRange(
            int(match["first"]), min(int(match["last"] or size_bytes) + 1, size_bytes)
        )
    if match := re.fullmatch(r"bytes=-(?P<length>\d{1,18})", header):
        return _ByteRange(max(size_bytes - int(match["length"]), 0), size_bytes)
    return None
