"""Uploads or registers files concurrently."""

import hashlib
import os
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from videotovecs.cli.client import ApiClient, ApiError, JsonObject
from videotovecs.cli.progress import create_transfer_progress_bar
from videotovecs.cli.upload.file_discovery import InputFile
from videotovecs.cli.upload.result import UploadResult
from videotovecs.exceptions import SetupError

_CHUNK_BYTES = 1024**2
_FATAL_ERROR_CODES = {"read_only_key", "host_not_allowed", "storage_full", "storage_misconfigured"}
"""Every other file would fail with the same error, so these stop the command."""


@dataclass(frozen=True)
class UploadOptions:
    in_place: bool
    genre_from_directory: bool
    priority: str
    concurrency: int
    metadata: JsonObject | None = None
    external_id_root: str | None = None

    def build_external_id(self, file: InputFile) -> str | None:
        """Return the file's path relative to `external_id_root`, or raise if it is outside."""
        root = self.external_id_root
        if root is None:
            return None
        root = (root if root.startswith("s3://") else os.path.abspath(root)).rstrip("/") + "/"  # noqa: PTH100
        if not file.location.startswith(root):
            raise SetupError(f"{file.location} is not under --external-id-root {root}.")
        # Escaped, since replacing invalid bytes could give two files one id.
        return os.fsencode(file.location.removeprefix(root)).decode(errors="backslashreplace")


class Uploader:
    def __init__(self, client: ApiClient, options: UploadOptions) -> None:
        self._client, self._options = client, options
        self._stop_event = threading.Event()
        self._progress_bar = create_transfer_progress_bar()
        description = "Registering" if options.in_place else "Uploading"
        self._task_id = self._progress_bar.add_task(description)
        self._sent_bytes_by_file: dict[InputFile, int] = {}

    def send_files(self, files: Sequence[InputFile]) -> Generator[UploadResult]:
        """Yield results in the order of `files`. Closing the generator cancels the transfers."""
        self._progress_bar.update(self._task_id, total=sum(file.size_bytes for file in files))
        with self._progress_bar, ThreadPoolExecutor(self._options.concurrency) as executor:
            try:
                yield from executor.map(self._send_file, files)
            finally:
                self._stop_event.set()

    def _send_file(self, file: InputFile) -> UploadResult:
        genre = None
        if self._options.genre_from_directory:
            genre = _replace_invalid_utf8(file.path.parent.name)
        try:
            if self._options.in_place:
                return self._register_file(file, genre)
            return self._upload_file(file, genre)
        except ApiError as error:
            if error.code in _FATAL_ERROR_CODES:
                raise
            return UploadResult(file, upload_error={"code": error.code, "detail": error.detail})
        except OSError as error:
            detail = f"{error.strerror}."
            return UploadResult(file, upload_error={"code": "unreadable", "detail": detail})
        finally:
            unsent_bytes = file.size_bytes - self._sent_bytes_by_file.pop(file, 0)
            self._progress_bar.advance(self._task_id, unsent_bytes)

    def _register_file(self, file: InputFile, genre: str | None) -> UploadResult:
        body = {"source_url": file.url, "priority": self._options.priority}
        if genre is not None:
            body["genre"] = genre
        if external_id := self._options.build_external_id(file):
            body["external_id"] = external_id
        video, is_new = self._client.post_video(json=body)
        return UploadResult(file, self._set_fields(video, None), is_new)

    def _upload_file(self, file: InputFile, genre: str | None) -> UploadResult:
        with Path(file.location).open("rb") as stream:
            digest = hashlib.sha256()
            for chunk in self._read_chunks(stream):
                digest.update(chunk)
            external_id = self._options.build_external_id(file)
            video, is_new = self._client.find_video_by_hash(digest.hexdigest(), external_id), False
            if video is None or not self._client.has_stored_file(video):
                stream.seek(0)
                filename = _replace_invalid_utf8(file.path.name)
                video, is_new = self._client.post_video(
                    {
                        "filename": filename,
                        "external_id": external_id,
                        "priority": self._options.priority,
                    },
                    content=self._track_progress(file, self._read_chunks(stream)),
                    headers={"Content-Type": "application/octet-stream"},
                )
        # A separate request: an upload of known content with a different genre is a conflict.
        return UploadResult(file, self._set_fields(video, genre), is_new)

    def _set_fields(self, video: JsonObject, genre: str | None) -> JsonObject:
        """A PATCH merges the metadata into the keys that a known video has."""
        patch: JsonObject = {"metadata": self._options.metadata} if self._options.metadata else {}
        if genre is not None and genre != video["genre"]:
            patch["genre"] = genre
        if not patch:
            return video
        return self._client.request_json("PATCH", f"/videos/{video['id']}", json=patch)

    def _read_chunks(self, stream: IO[bytes]) -> Iterator[bytes]:
        while chunk := stream.read(_CHUNK_BYTES):
            if self._stop_event.is_set():
                raise CancelledError
            yield chunk

    def _track_progress(self, file: InputFile, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            yield chunk
            self._sent_bytes_by_file[file] = self._sent_bytes_by_file.get(file, 0) + len(chunk)
            self._progress_bar.advance(self._task_id, len(chunk))


def _replace_invalid_utf8(name: str) -> str:
    """Replace each byte of a filename that is not valid UTF-8 with U+FFFD."""
    return os.fsencode(name).decode(errors="replace")
