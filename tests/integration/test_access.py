"""Keys, signed URLs, origins, and responses that conform to the OpenAPI document."""

import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from fastapi.routing import iter_route_contexts

from tests.support.api_client import ServiceClient
from tests.support.video_fixtures import create_unique_video
from videotovecs.api.app import create_app
from videotovecs.dashboard.app import install_dashboard

ORIGIN = "http://localhost:3000"


@pytest.fixture(scope="module")
def service(servers, tmp_path_factory):
    keys = {"api_keys": "first-secret, second-secret", "read_keys": "reader-secret"}
    with servers.run_service(cors_origins=ORIGIN, max_wait_s=2, **keys) as service:
        service.video = service.api.upload_video(
            create_unique_video(tmp_path_factory.mktemp("clip")), wait=0
        ).json()
        service.api.wait_until_idle()
        service.video = service.api.get_json(f"/videos/{service.video['id']}")
        yield service


@pytest.fixture
def create_client(service):
    with ExitStack() as stack:
        yield lambda key=None: stack.enter_context(ServiceClient(service.port, key))


def iterate_routes(service):
    app = create_app(service.context)
    install_dashboard(app)
    for route in iter_route_contexts(app.routes):
        path = re.sub(r"\{.*?\}", "1", route.path.replace("{video_id}", service.video["id"]))
        for method in route.methods or ["GET"]:
            yield method, path


def test_only_health_ready_and_signing_in_are_open(service, create_client):
    routes = set(iterate_routes(service))
    assert {("DELETE", f"/videos/{service.video['id']}"), ("GET", "/metrics")} <= routes
    for key in (None, "first-secre", "first-secret,"):
        anonymous_client = create_client(key)
        open_paths = {
            path
            for method, path in routes
            if anonymous_client.request(method, path).status_code != 401
        }
        assert open_paths == {"/health", "/ready", "/ui/sign-in"}
    assert create_client("second-secret").get("/videos").status_code == 200


def test_an_unknown_path_or_method_needs_a_key(create_client):
    assert create_client().get("/unknown").status_code == 401
    assert create_client().post("/health").status_code == 401


def test_a_read_key_changes_nothing(service, create_client):
    reader = create_client("reader-secret")
    for method, path in iterate_routes(service):
        if not path.startswith("/ui/sign-"):
            is_read = method in {"GET", "HEAD"} or path in {"/search", "/ui/search"}
            assert (reader.request(method, path).status_code == 403) != is_read, (method, path)


@pytest.mark.parametrize(("key", "status"), [("wrong", b"401"), ("first-secret", b"413")])
def test_a_rejection_arrives_before_the_body_is_sent(service, key, status):
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as client:
        head = f"POST /videos HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\n"
        client.sendall(f"{head}Content-Length: {10**12}\r\n\r\n".encode())
        assert client.recv(12).endswith(status)


def test_a_signed_url_opens_one_thing_to_read(service, create_client):
    anonymous_client, video = create_client(), service.video
    assert anonymous_client.get(video["thumbnail_url"]).headers["content-type"] == "image/jpeg"
    assert (
        anonymous_client.get(video["file_url"], headers={"range": "bytes=0-9"}).status_code == 206
    )
    signature = video["thumbnail_url"].partition("?")[2]
    assert anonymous_client.get(f"/videos/{video['id']}/file?{signature}").status_code == 401
    assert anonymous_client.delete(f"/videos/{video['id']}?{signature}").status_code == 401
    assert (
        anonymous_client.get(video["thumbnail_url"].replace("expires=", "expires=9")).status_code
        == 401
    )


def test_only_listed_origins_may_read_responses(service, create_client):
    for origin, allowed in {ORIGIN: ORIGIN, "http://localhost:3001": None}.items():
        preflight_headers = {
            "access-control-request-method": "GET",
            "access-control-request-headers": "authorization",
        }
        preflight = create_client().options(
            "/videos", headers={"origin": origin, **preflight_headers}
        )
        for response in (preflight, service.api.get("/videos", headers={"origin": origin})):
            assert response.headers.get("access-control-allow-origin") == allowed


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "example.test"},
        {"host": "localhost.example.test:8000"},
        {"origin": "http://example.test"},
        {"origin": "http://localhost:3000"},
        {"origin": "null"},
    ],
)
def test_without_keys_foreign_pages_are_refused(empty_service, headers):
    assert empty_service.api.get("/videos", headers=headers).status_code == 403
    assert empty_service.api.post("/videos", content=b"x", headers=headers).status_code == 403


def test_metrics_show_the_queue_the_stages_and_the_requests(service):
    text = service.api.get("/metrics").text
    assert 'videotovecs_queue_depth{queue="ingest"} 0.0' in text
    assert 'videotovecs_indexed_total{queue="ingest"} 1.0' in text
    assert float(re.search(r'stage_seconds_total\{stage="inference"\} (\S+)', text)[1]) > 0
    # The histogram is global, so it also counts the uploads of other tests in this process.
    assert 'videotovecs_request_seconds_count{operation="add_video",status="202"}' in text


@pytest.mark.slow
def test_schemathesis_finds_no_error_and_no_schema_violation(service, tmp_path):
    config = f'parameters = {{ video_id = "{service.video["id"]}" }}\n'
    (tmp_path / "schemathesis.toml").write_text(config)
    conformance_checks = [
        f"{part}_conformance" for part in ("status_code", "content_type", "response_schema")
    ]
    checks = ",".join(["not_a_server_error", *conformance_checks])
    result = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{service.api.base_url}/openapi.json", "--checks", checks),
            *("--header", "Authorization: Bearer first-secret", "--request-timeout", "120"),
            *("--seed", "1", "--max-examples", "15", "--phases", "examples,coverage,fuzzing"),
            *("--exclude-method", "DELETE", "--suppress-health-check", "all"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-6000:]


def test_no_key_reaches_the_log(service, create_client, caplog):
    caplog.set_level("INFO", "videotovecs")
    for key in ("first-secret", "reader-secret", "wrong-secret"):
        create_client(key).delete("/videos/none")
    assert caplog.text.count("DELETE '/videos/none'") == 3
    assert not any("secret" in repr(vars(record)) for record in caplog.records)
