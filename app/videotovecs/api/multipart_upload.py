"""Streams the file of a request, from a form or a raw body, without holding it in memory."""

import hashlib
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from videotovecs.api.concurrency import suspend_permit
from videotovecs.api.middleware.body_size_limit import MAX_FIELD_BYTES
from videotovecs.api.problem_details import HttpError
from videotovecs.exceptions import InvalidInputError, TooLargeError
from videotovecs.storage.object_store import CHUNK_BYTES

FILE_SCHEMA = {"type": "string", "format": "binary"}
_FILE_FIELD_ADVICE = "Send one file in the form field `file`, as in: curl -F file=@clip.mp4"
_MAX_FORM_PARTS = 1000
_MAX_FILENAME_BYTES = 255


class FormField(NamedTuple):
    name: str
    value: str


class Upload:
    """A received file, and the other fields of its form."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.filename: str | None = None
        self.fields: list[FormField] = []
        self.size_bytes = 0
        self._digest = hashlib.sha256()
        self._buffer = bytearray()

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    async def write(self, chunk: bytes | bytearray) -> None:
        self._buffer += chunk
        self.size_bytes += len(chunk)
        if len(self._buffer) >= CHUNK_BYTES:
            await self.flush()

    async def flush(self) -> None:
        await run_in_threadpool(self._write_buffer)

    def _write_buffer(self) -> None:
        self._digest.update(self._buffer)
        self.file.write(self._buffer)
        self._buffer.clear()


async def receive_upload(request: Request, destination: IO[bytes]) -> Upload:
    """Write the request's file to `destination`. Part of a file is rejected."""
    declared_size_bytes = _parse_content_range(request.headers.get("content-range"))
    upload = Upload(destination)
    media_type, options = parse_options_header(request.headers.get("content-type", ""))
    async with suspend_permit(request):  # A slow client must not block the others.
        if media_type == "multipart/form-data":
            try:
                await _read_form(request, options.get("boundary", ""), upload)
            except (MultipartError, UnicodeDecodeError) as error:
                raise HttpError(400, "invalid_form", f"The form cannot be read: {error}") from None
        else:
            async for chunk in request.stream():
                await upload.write(chunk)
    if declared_size_bytes not in {None, upload.size_bytes}:
        raise _build_partial_upload_error()
    await upload.flush()
    return upload


@asynccontextmanager
async def receive_temporary_upload(request: Request) -> AsyncIterator[Upload]:
    """Yield the upload, rewound. A large one is on disk, so queued requests hold little memory."""
    with SpooledTemporaryFile(CHUNK_BYTES) as file:
        upload = await receive_upload(request, file)
        file.seek(0)
        yield upload


async def _read_form(request: Request, boundary: str, upload: Upload) -> None:
    name, value, file_count, field_bytes = "", bytearray(), 0, 0
    parser = PushMultipartParser(boundary, max_segment_count=_MAX_FORM_PARTS)
    async for chunk in request.stream():
        for event in parser.parse(chunk):
            if isinstance(event, MultipartSegment):
                name, value = event.name or "", bytearray()
                if name == "file":
                    file_count, upload.filename = file_count + 1, event.filename
                if file_count > 1 or (event.filename and name not in {"file", "metadata"}):
                    raise InvalidInputError("invalid_request", _FILE_FIELD_ADVICE)
            elif name == "file":
                await upload.write(event or b"")
            elif event is None:
                upload.fields.append(FormField(name, value.decode()))
            elif (field_bytes := field_bytes + len(event)) > MAX_FIELD_BYTES:
                detail = f"The form fields exceed the limit of {MAX_FIELD_BYTES} bytes in total."
                raise TooLargeError("too_large", detail)
            else:
                value += event
    # Without the @, curl sends the filename instead of the file.
    if not file_count or (upload.filename is None and upload.size_bytes <= _MAX_FILENAME_BYTES):
        raise InvalidInputError("missing_file", _FILE_FIELD_ADVICE)


def _parse_content_range(header: str | None) -> int | None:
    """Return the file size that `Content-Range` declares. Raise unless it spans the whole file."""
    if header is None:
        return None
    match = re.fullmatch(r"bytes 0-(?P<last>\d{1,18})/(?P<size>\d{1,18})", header)
    if match is None or int(match["last"]) + 1 != int(match["size"]):
        raise _build_partial_upload_error()
    return int(match["size"])


def _build_partial_upload_error() -> HttpError:
    detail = "Content-Range declares part of a file. Send the whole file in one request."
    return HttpError(400, "partial_upload", detail)
