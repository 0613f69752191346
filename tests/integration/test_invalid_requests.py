"""Requests that change nothing, and so share one empty library."""

import pytest

from tests.support.api_client import get_problem
from tests.support.service_harness import FIXTURE_LIMITS

FILE_FIELD = {"file": ("a.mp4", b"x")}


@pytest.fixture(scope="module")
def service(servers, tmp_path_factory):
    source_root = tmp_path_factory.mktemp("sources").as_uri()
    with servers.run_service(workers=False, source_roots=source_root, **FIXTURE_LIMITS) as service:
        yield service


@pytest.mark.parametrize(
    ("request_options", "expected", "expected_detail"),
    [
        ({"files": {"file": ("a.mp4", b"")}}, (422, "empty_file"), "empty"),
        ({"content": b""}, (422, "empty_file"), "empty"),
        ({"files": {"video": ("a.mp4", b"x")}}, (422, "invalid_request"), "file=@"),
        ({"files": {"file": (None, b"clip.mp4")}}, (422, "missing_file"), "file=@"),
        (
            {"files": FILE_FIELD, "data": {"metadata": "[1]"}},
            (422, "invalid_request"),
            "JSON object",
        ),
        (
            {"files": FILE_FIELD, "data": {"metadata": '{"a": NaN}'}},
            (422, "invalid_request"),
            "JSON",
        ),
        ({"files": FILE_FIELD, "data": {"title": "a\0"}}, (422, "invalid_request"), "NUL"),
        ({"files": FILE_FIELD, "data": {"titel": "a"}}, (422, "invalid_request"), "titel"),
        (
            {"files": FILE_FIELD, "data": {"labels": list(map(str, range(101)))}},
            (422, "too_many_labels"),
            "100",
        ),
        ({"content": [bytes(10**6)] * 21}, (413, "too_large"), "MAX_UPLOAD_BYTES"),
        (
            {"json": {"source_url": "file:///srv/a.mp4"}},
            (403, "source_not_allowed"),
            "SOURCE_ROOTS",
        ),
    ],
)
def test_an_invalid_upload_is_rejected_with_its_cause_and_stores_nothing(
    service, request_options, expected, expected_detail
):
    response = service.api.post("/videos", **request_options)
    assert get_problem(response) == expected
    assert expected_detail in response.json()["detail"]
    assert not service.list_stored_files()
    assert service.api.get_json("/videos")["items"] == []


@pytest.mark.parametrize(
    ("method", "url", "expected_detail"),
    [
        ("POST", "/labels?dryrun=true", "dry_run"),
        ("POST", "/videos/reprocess?error_code=too_long", "in the body"),
        ("POST", "/videos?genere=x", "genre"),
        ("GET", "/videos?genra=x", "genre"),
        ("GET", "/videos?genre=a&genre=b", "twice"),
    ],
)
def test_a_query_parameter_is_never_ignored_silently(service, method, url, expected_detail):
    response = service.api.request(method, url, json={})
    assert response.status_code == 422
    assert expected_detail in response.json()["detail"]


def test_a_cache_buster_and_a_repeated_list_parameter_are_accepted(service):
    assert service.api.get("/videos?_=123&id=a&id=b").status_code == 200


def test_json_with_another_content_type_does_not_become_a_video(service):
    response = service.api.post("/videos", content=b'{"source_url": "file:///a.mp4"}')
    assert "application/json" in response.json()["detail"]
    assert not list(service.api.iterate_videos())
