"""The HTTP client of the commands that call the API."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx

from videotovecs.cli.console import print_diagnostic
from videotovecs.cli.options import DEFAULT_URL, MAX_PAGE_SIZE
from videotovecs.exceptions import DomainError, SetupError, summarize_exception
from videotovecs.network import is_loopback

JsonObject = dict[str, Any]

_CONNECT_TIMEOUT_S = 10
_IO_TIMEOUT_S = 900
"""For each read or write. The server responds to a large upload only after storing it."""


class ApiError(Exception):
    """An error response of the API."""

    def __init__(self, status_code: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status_code, self.code, self.detail = status_code, code, detail


class PostedVideo(NamedTuple):
    video: JsonObject
    is_new: bool


class ApiClient:
    """Raises ApiError for an error response, and SetupError if no VideoToVecs server responds.

    Query parameters whose value is None are omitted.
    """

    def __init__(self, http_client: httpx.Client) -> None:
        self._http_client = http_client
        self._origin = f"{http_client.base_url.scheme}://{http_client.base_url.netloc.decode()}"

    def get_json(self, path: str, **params: Any) -> JsonObject:
        return self.request_json("GET", path, params)

    def request_json(
        self, method: str, path: str, params: JsonObject | None = None, **options: Any
    ) -> JsonObject:
        return self._parse_response(self._send_request(method, path, params, **options))

    def post_video(self, params: JsonObject | None = None, **options: Any) -> PostedVideo:
        response = self._send_request("POST", "/videos", params, **options)
        is_new = response.status_code == httpx.codes.ACCEPTED
        return PostedVideo(self._parse_response(response), is_new)

    def has_stored_file(self, video: JsonObject) -> bool:
        """Whether the library's storage holds the whole file. Only then is its hash the ETag."""
        headers = self._send_request("HEAD", f"/videos/{video['id']}/file", None).headers
        expected = (f'"{video["sha256"]}"', str(video["size_bytes"]))
        return (headers.get("etag"), headers.get("content-length")) == expected

    def find_video_by_hash(self, sha256: str, external_id: str | None = None) -> JsonObject | None:
        """Return the oldest video with this content, preferring one without an `external_id`."""
        newest_first = self.get_json(
            "/videos", sha256=sha256, external_id=external_id, limit=MAX_PAGE_SIZE
        )["items"]
        oldest_video: JsonObject | None = min(
            reversed(newest_first), key=lambda video: video["external_id"] is not None, default=None
        )
        return oldest_video

    def resolve_video_path(self, id_or_file: str) -> str:
        """Return a video's URL path. A file is looked up by its hash, and is never uploaded."""
        path = Path(id_or_file)
        if not path.is_file():
            if not id_or_file or set(id_or_file) & set("./\\"):
                raise SetupError(f"There is no file {id_or_file}. Give a video's file or its id.")
            return f"/videos/{quote(id_or_file)}"
        with path.open("rb") as file:
            video = self.find_video_by_hash(hashlib.file_digest(file, "sha256").hexdigest())
        if video is None:
            raise SetupError(f"{path} is not in the library. Add it with `videotovecs add`.")
        return f"/videos/{video['id']}"

    def _send_request(
        self, method: str, path: str, params: JsonObject | None, **options: Any
    ) -> httpx.Response:
        query = {name: value for name, value in (params or {}).items() if value is not None}
        try:
            return self._http_client.request(method, path, params=query, **options)
        except httpx.ConnectError as error:
            raise SetupError(
                f"No server answers at {self._origin} ({error}). "
                "Start one with `videotovecs serve`, or give its address with --url."
            ) from None
        except httpx.RequestError as error:
            raise SetupError(
                f"The request to {self._origin} failed ({summarize_exception(error)}). Retry."
            ) from None

    def _parse_response(self, response: httpx.Response) -> JsonObject:
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise SetupError(f"{self._origin} needs a valid key. Set VIDEOTOVECS_API_KEY.")
        try:
            body = response.json()
        except ValueError:
            body = None
        if isinstance(body, dict) and response.is_success:
            return body
        if isinstance(body, dict) and {"code", "detail"} <= set(body):
            raise ApiError(response.status_code, body["code"], body["detail"])
        raise SetupError(
            f"The response from {self._origin} ({response.status_code} {response.reason_phrase}) "
            "is not from VideoToVecs. Check --url, and any proxy in between."
        )


@contextmanager
def open_client(url: str) -> Iterator[ApiClient]:
    """Yield a client. An expected error exits with a one-line message and status 1."""
    try:
        with _create_http_client(url) as http_client:
            yield ApiClient(http_client)
    except (ApiError, DomainError, SetupError, OSError, UnicodeError) as error:
        print_diagnostic(f"Error: {error}")
        raise SystemExit(1) from None


def _create_http_client(url: str) -> httpx.Client:
    try:
        base_url = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL:
        raise SetupError(f"--url must look like {DEFAULT_URL}.") from None
    api_key = os.environ.get("VIDEOTOVECS_API_KEY", "").strip()
    if not api_key.isprintable():
        raise SetupError("VIDEOTOVECS_API_KEY contains a control character. Set it to one key.")
    return httpx.Client(
        base_url=base_url,
        headers={b"Authorization": f"Bearer {api_key}".encode()} if api_key else None,
        timeout=httpx.Timeout(_IO_TIMEOUT_S, connect=_CONNECT_TIMEOUT_S),
        trust_env=not is_loopback(base_url.host),  # A proxy would connect to its own loopback.
    )
