"""Which error responses stop `videotovecs add`, and which fail only one file."""

import httpx
import pytest

from videotovecs.cli.client import ApiClient, ApiError
from videotovecs.cli.upload.file_discovery import InputFile
from videotovecs.cli.upload.uploader import Uploader, UploadOptions

FILES = [InputFile(f"/videos/{name}.mp4", size_bytes=1) for name in ("a", "b")]


def register_files(status_code, code):
    """Register `FILES` with a mock server that returns this error for every request."""
    transport = httpx.MockTransport(
        lambda _: httpx.Response(status_code, json={"code": code, "detail": "The cause."})
    )
    options = UploadOptions(
        in_place=True, genre_from_directory=False, priority="normal", concurrency=1
    )
    with httpx.Client(base_url="http://127.0.0.1", transport=transport) as http_client:
        return list(Uploader(ApiClient(http_client), options).send_files(FILES))


@pytest.mark.parametrize(
    ("status_code", "code"),
    [
        (403, "read_only_key"),
        (403, "host_not_allowed"),
        (503, "storage_misconfigured"),
        (507, "storage_full"),
    ],
)
def test_an_error_that_applies_to_every_file_stops_the_command(status_code, code):
    with pytest.raises(ApiError, match="The cause") as error_info:
        register_files(status_code, code)

    assert (error_info.value.status_code, error_info.value.code) == (status_code, code)


def test_another_error_is_recorded_for_each_file():
    results = register_files(422, "source_unavailable")

    expected_error = {"code": "source_unavailable", "detail": "The cause."}
    assert [(result.file, result.error) for result in results] == [
        (file, expected_error) for file in FILES
    ]
