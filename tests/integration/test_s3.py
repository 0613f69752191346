"""S3 storage on a real server, behind a proxy that injects error responses."""

import http.client
import os
import re
import shutil
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from obstore.exceptions import PermissionDeniedError

from tests.support.s3_server import BUCKET_NAME, run_s3_server
from videotovecs.cli.doctor import Doctor
from videotovecs.cli.upload.file_discovery import discover_files
from videotovecs.exceptions import DomainError, SetupError
from videotovecs.services.context import AppContext
from videotovecs.settings import Settings
from videotovecs.storage import external_sources
from videotovecs.storage.object_store import ObjectStore, StorageError

STORAGE_URL = f"s3://{BUCKET_NAME}/library"
SOURCE_ROOT = f"s3://{BUCKET_NAME}/sources"
MULTIPART_SIZE_BYTES = 6 * 2**20
"""Above the minimum part size of 5 MiB, so the upload has two parts."""


class ProxyHandler(BaseHTTPRequestHandler):
    def forward_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request_line = f"{self.command} {self.path}"
        self.server.requests.append((request_line, self.headers["Authorization"]))
        if error := self.server.pop_error(request_line):
            status, code = error
            content = f"<Error><Code>{code}</Code></Error>".encode()
            headers = {"Content-Length": len(content), "x-amz-bucket-region": "eu-west-3"}
        else:
            with closing(http.client.HTTPConnection(self.server.upstream)) as connection:
                connection.request(self.command, self.path, body, dict(self.headers))
                response = connection.getresponse()
                status, headers, content = response.status, response.headers, response.read()
            del headers["Transfer-Encoding"]
            # SeaweedFS normalizes keys, but Amazon S3 stores and lists them as they are.
            if "list-type" in self.path:
                content = content.replace(b"/EMPTY/", b"//")
                del headers["Content-Length"]
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward_request


class Proxy(ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.upstream, self.requests, self.errors, self.pattern = upstream, [], [], ""
        self.url = f"http://127.0.0.1:{self.server_port}"

    def inject_error(self, status, code, pattern="", count=1000):
        """Fail the next `count` requests whose method and path match `pattern`."""
        self.pattern, self.errors = pattern, [(status, code)] * count

    def pop_error(self, request_line):
        with suppress(IndexError):
            return re.search(self.pattern, request_line) and self.errors.pop()


@pytest.fixture(scope="module")
def bucket():
    with run_s3_server() as bucket:
        bucket.store.put("sources/a.mp4", b"video")
        yield bucket


@pytest.fixture(autouse=True)
def proxy(bucket, tmp_path, monkeypatch):
    with Proxy(bucket.environment["AWS_ENDPOINT"].removeprefix("http://")) as proxy:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        variables = bucket.environment | {
            "AWS_ENDPOINT": proxy.url,
            "AWS_CONFIG_FILE": str(tmp_path / "config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "credentials"),
            # No client may fall back to an instance metadata service.
            "AWS_METADATA_ENDPOINT": proxy.url,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        external_sources._open_bucket.cache_clear()
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield proxy
        proxy.shutdown()


@pytest.fixture
def storage(proxy, tmp_path):
    return ObjectStore(STORAGE_URL, tmp_path)


def store_bytes(storage, content):
    key = storage.generate_key("videos")
    with storage.open_spool_file() as spooled_file:
        spooled_file.write(content)
        storage.persist_file(spooled_file, key)
    return storage.get_blob(key)


def run_doctor_check(name, tmp_path):
    urls = {"database_url": None, "broker_url": None, "storage_url": STORAGE_URL}
    settings = Settings(data_dir=tmp_path, source_roots=[SOURCE_ROOT], **urls)
    return next(result for result in Doctor(settings).run_checks() if result.name == name)


def test_a_multipart_upload_survives_throttling(storage, proxy):
    content = os.urandom(MULTIPART_SIZE_BYTES)
    proxy.inject_error(503, "SlowDown", "partNumber=2", count=3)
    blob = store_bytes(storage, content)
    assert not proxy.errors
    assert b"".join(blob.iterate_chunks(0, len(content))) == content


def test_the_write_check_retries_at_most_once(storage, proxy):
    proxy.inject_error(503, "SlowDown")
    with pytest.raises(StorageError, match="503"):
        storage.check_writable()
    assert len(proxy.requests) <= 2


def test_the_write_check_fails_when_the_spool_directory_is_full(storage, tmp_path, monkeypatch):
    storage.check_writable()
    full_usage = shutil.disk_usage(tmp_path)._replace(free=8192)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full_usage)
    with pytest.raises(OSError, match="incoming"):
        storage.check_writable()


@pytest.mark.parametrize(
    ("status", "code", "expected"),
    [
        (403, "AccessDenied", "denied access"),
        (301, "PermanentRedirect", "AWS_REGION"),
        (400, "AuthorizationHeaderMalformed", "AWS_REGION"),
    ],
)
def test_a_configuration_error_names_its_cause(storage, proxy, status, code, expected):
    blob = store_bytes(storage, b"video")
    proxy.inject_error(status, code)
    for operation in (
        storage.check_writable,
        blob.stat,
        lambda: list(blob.iterate_chunks(0, 1)),
        lambda: store_bytes(storage, b"video"),
        lambda: store_bytes(storage, bytes(MULTIPART_SIZE_BYTES)),
    ):
        with pytest.raises(PermissionDeniedError, match=expected) as raised:
            operation()
        # The worker fails a stored video permanently on these.
        assert not isinstance(raised.value, DomainError | PermissionError | FileNotFoundError)
    with pytest.raises(SetupError, match=expected):
        discover_files([SOURCE_ROOT], in_place=True)


def test_the_api_distinguishes_a_configuration_error_from_an_outage(proxy, servers):
    proxy.inject_error(403, "AccessDenied")
    with servers.run_service(
        workers=False, storage_url=STORAGE_URL, source_roots=SOURCE_ROOT
    ) as service:
        upload = service.api.post("/videos", files={"file": ("a.mp4", bytes(1000))})
        source = service.api.post("/videos", json={"source_url": f"{SOURCE_ROOT}/a.mp4"})

    assert (upload.status_code, upload.json()["code"]) == (503, "storage_misconfigured")
    assert "Retry-After" not in upload.headers
    assert (source.status_code, source.json()["code"]) == (422, "source_unavailable")
    assert all("denied access" in response.json()["detail"] for response in (upload, source))


def test_listing_accepts_keys_with_empty_segments(bucket):
    for key in ("archive/logs/EMPTY/x.txt", "archive/b c+.mp4", "archive-2/c.mp4"):
        bucket.store.put(key, b"video")
    url = f"{bucket.url}/archive"

    for path in (url, f"{url}/"):
        result = discover_files([path], in_place=True)
        assert list(result.files) == [f"{url}/b c+.mp4"]
        assert result.skipped_paths == [f"{url}/logs//x.txt"]
    assert (
        discover_files([f"{url}/b c+.mp4"], in_place=True).files[f"{url}/b c+.mp4"].size_bytes == 5
    )
    with pytest.raises(SetupError, match="Cannot list"):
        discover_files([f"{url}/missing.mp4"], in_place=True)


def test_aws_profile_supplies_credentials_region_and_endpoint(proxy, tmp_path, monkeypatch):
    (tmp_path / "credentials").write_text(
        f"[library]\naws_access_key_id = {os.environ['AWS_ACCESS_KEY_ID']}\n"
        f"aws_secret_access_key = {os.environ['AWS_SECRET_ACCESS_KEY']}\n"
    )
    (tmp_path / "config").write_text(
        f"[profile library]\nregion = eu-west-3\nendpoint_url = {proxy.url}\n"
    )
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_PROFILE", "library")

    assert store_bytes(ObjectStore(STORAGE_URL, tmp_path), b"video").stat().size_bytes == 5
    assert discover_files([SOURCE_ROOT], in_place=True).files
    assert all("/eu-west-3/s3/" in authorization for _, authorization in proxy.requests)

    monkeypatch.delenv("AWS_ENDPOINT")  # Creating a store sends no request.
    assert ObjectStore(STORAGE_URL, tmp_path).get_blob("key").store.config["endpoint"] == proxy.url
    monkeypatch.setenv("AWS_PROFILE", "missing")
    with pytest.raises(SetupError, match="AWS_PROFILE"):
        ObjectStore(STORAGE_URL, tmp_path)
    urls = {"database_url": "postgresql://unused", "broker_url": "redis://unused"}
    with pytest.raises(SetupError, match="AWS_PROFILE"):
        AppContext(
            Settings(data_dir=tmp_path, storage_url=None, source_roots=[SOURCE_ROOT], **urls)
        )


def test_doctor_accepts_full_permissions_and_leaves_no_object(bucket, tmp_path):
    initial_keys = bucket.list_keys()
    assert run_doctor_check("storage", tmp_path).ok
    assert run_doctor_check("sources", tmp_path).ok
    assert bucket.list_keys() == initial_keys


@pytest.mark.parametrize(
    ("name", "pattern", "permission"),
    [
        ("storage", "^PUT", "s3:PutObject"),
        ("storage", "^GET .*/checks/", "s3:GetObject"),
        ("storage", "list-type", "s3:ListBucket"),
        ("storage", r"^DELETE [^?]*$|\?delete", "s3:DeleteObject"),
        ("storage", "^DELETE .*uploadId", "s3:AbortMultipartUpload"),
        ("sources", "list-type", "s3:ListBucket"),
        ("sources", r"a\.mp4", "s3:GetObject"),
    ],
)
def test_doctor_names_a_missing_permission(proxy, tmp_path, name, pattern, permission):
    proxy.inject_error(403, "AccessDenied", pattern)
    result = run_doctor_check(name, tmp_path)
    assert not result.ok
    assert permission in result.detail
