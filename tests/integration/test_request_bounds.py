"""Bounded cost, query validation and headers.

The application runs in this process, on a database without workers, so that a test can block
or break one function and count queries.
"""

import asyncio
import io
import threading
from contextlib import asynccontextmanager

import httpx
import numpy as np
import pytest
from PIL import Image
from sqlalchemy import event

from tests.support.factories import generate_keyframe_features, seed_video
from tests.support.service_harness import execute_sql
from videotovecs.api.app import create_app
from videotovecs.dashboard.app import install_dashboard
from videotovecs.db import models
from videotovecs.db.ids import generate_id
from videotovecs.services import events
from videotovecs.services.classification import evaluation
from videotovecs.services.search import query_search, similarity_search
from videotovecs.services.taxonomy import label_import
from videotovecs.services.videos import features, uploads
from videotovecs.services.videos import service as video_service
from videotovecs.storage.object_store import BlobStat

pytestmark = pytest.mark.anyio

ORIGIN = "http://localhost:3000"
TIMEOUT_S = 60
"""It only keeps a failing test from hanging."""


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def library_settings(servers):
    with servers.create_library(cors_origins=ORIGIN) as settings:
        yield settings


@pytest.fixture
async def client(context):
    app = create_app(context)
    install_dashboard(app)
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        yield client


@pytest.fixture
def video_id(context):
    return seed_video(context, generate_keyframe_features(0, 2, np.random.default_rng(0)))


async def wait_until(predicate):
    async with asyncio.timeout(TIMEOUT_S):
        while not predicate():
            await asyncio.sleep(0.05)


@asynccontextmanager
async def start_requests(client, count, method, url, **options):
    tasks = [asyncio.create_task(client.request(method, url, **options)) for _ in range(count)]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def test_a_label_report_is_capped_and_counts_every_unused_row(client, video_id):
    rows = [f"{video_id},genre{index % 2}" for index in range(3000)]
    rows = [f"{'x' * 100_000},a", *rows, *["missing,a"] * 12_000]
    response = await client.post("/labels", content="\n".join(["id,genre", *rows]))
    assert len(response.content) < 200_000
    report = response.json()
    assert (report["updated"], report["unmatched_count"]) == (0, 15_001)
    assert [item["row"] for item in report["unmatched"]] == list(range(2, 1002))
    assert "and 2990 more" in report["unmatched"][1]["reason"]


async def test_only_distinct_labels_of_merged_rows_count_against_the_limit(client, video_id):
    csv_text = "id,labels\n" + "".join(f"{video_id},label{index}\n" for index in range(101))
    report = (await client.post("/labels", content=csv_text)).json()
    assert (report["updated"], report["unmatched_count"]) == (0, 101)
    assert "VIDEOTOVECS_MAX_LABELS" in report["unmatched"][0]["reason"]
    await client.post("/labels", content="id,labels\n" + f"{video_id},rain|Rain\n" * 101)
    assert (await client.get(f"/videos/{video_id}")).json()["labels"] == ["rain"]


async def test_an_error_that_quotes_long_input_is_capped(client, video_id):
    response = await client.patch(f"/videos/{video_id}", json={"x" * 500_000: 1})
    assert response.status_code == 422
    assert len(response.json()["detail"]) <= 2000


@pytest.mark.parametrize(
    ("method", "url", "body", "module", "function_name", "limit"),
    [
        ("GET", "/search?q=golf", None, query_search, "search_by_text", 2),
        ("GET", "/ui/search?q=golf", None, query_search, "search_by_text", 2),
        ("POST", "/search", b"image", query_search, "search_by_image", 1),
        ("POST", "/ui/search", b"image", query_search, "search_by_image", 1),
        ("POST", "/labels", b"csv_text", label_import, "import_labels", 1),
        ("POST", "/videos", b"video", uploads, "add_file", 6),
        ("DELETE", "/videos/{id}", None, video_service, "delete_video", 8),
        ("GET", "/evaluation", None, evaluation, "evaluate_collection", 1),
        ("GET", "/videos/{id}/similar", None, similarity_search, "find_similar_videos", 6),
        ("GET", "/videos/{id}/thumbnail", None, features, "read_keyframe_image", 8),
    ],
)
async def test_one_slow_request_class_leaves_threads_and_connections_for_others(
    client, context, video_id, monkeypatch, method, url, body, module, function_name, limit
):
    unblocked, calls = threading.Event(), []

    def block_thread(*args, **kwargs):
        calls.append(args)
        unblocked.wait(TIMEOUT_S)
        raise OSError

    monkeypatch.setattr(module, function_name, block_thread)
    async with start_requests(client, 45, method, url.format(id=video_id), content=body) as tasks:
        try:
            await wait_until(lambda: len(calls) >= limit)
            for path in ("/stats", "/videos"):
                assert (await asyncio.wait_for(client.get(path), 15)).status_code == 200
            assert len(calls) == limit
        finally:
            unblocked.set()
        assert {response.status_code for response in await asyncio.gather(*tasks)} == {503}


async def test_stalled_downloads_leave_threads_for_others(client, context, video_id, monkeypatch):
    unblocked, calls = threading.Event(), []

    class StalledBlob:
        path = None

        def stat(self):
            return BlobStat(4, "version")

        def iterate_chunks(self, start, end):
            calls.append(start)
            unblocked.wait(TIMEOUT_S)
            yield b"data"

    monkeypatch.setattr(context, "get_original", lambda video: StalledBlob())
    async with start_requests(client, 45, "GET", f"/videos/{video_id}/file") as tasks:
        try:
            await wait_until(lambda: len(calls) >= 8)
            assert (await asyncio.wait_for(client.head("/videos/none/file"), 15)).status_code == 404
            assert len(calls) == 8
        finally:
            unblocked.set()
        assert {response.content for response in await asyncio.gather(*tasks)} == {b"data"}


@pytest.mark.parametrize(
    ("url", "content_type"),
    [("/labels", "text/csv"), ("/videos", "video/mp4"), ("/videos", "application/json")],
)
async def test_clients_that_stall_in_the_body_block_nobody(client, url, content_type):
    headers, started = {"Content-Type": content_type}, []

    class StalledBody:
        async def __aiter__(self):
            started.append(url)
            yield b"x"
            await asyncio.Event().wait()

    async with start_requests(client, 10, "POST", url, content=StalledBody(), headers=headers):
        await wait_until(lambda: len(started) == 10)
        response = await asyncio.wait_for(client.post(url, headers=headers), TIMEOUT_S)
        assert response.status_code == 422


def record_checkouts(context):
    checkouts = []
    event.listen(context.database.engine, "checkout", lambda *args: checkouts.append(args))
    return checkouts


async def assert_polls_are_shared(checkouts, request_count):
    """After each request's first query, one poll of two checkouts runs every 0.2 s."""
    await wait_until(lambda: len(checkouts) >= request_count)
    await asyncio.sleep(0.5)
    loop = asyncio.get_running_loop()
    start = loop.time()
    await asyncio.sleep(1)
    assert len(checkouts) < 1.5 * request_count + (loop.time() - start) / 0.2


@pytest.mark.parametrize(
    ("path", "kind", "table", "columns"),
    [
        ("videos", "video", models.Video, {"size_bytes": 1, "labels": []}),
        ("classifiers", "classifier", models.Classifier, {"target": "genre", "method": "auto"}),
        ("clusterings", "clustering", models.Clustering, {"metric": "scene"}),
    ],
)
async def test_long_polls_of_a_resource_share_one_query(
    client, context, path, kind, table, columns
):
    resource_id = generate_id(kind)
    with context.database.write() as uow:
        uow.videos.add(table(id=resource_id, status="processing", **columns))
    url = f"/{path}/{resource_id}"
    assert (await client.get(f"{url}?wait=0.3")).json()["status"] == "processing"
    checkouts = record_checkouts(context)
    async with start_requests(client, 100, "GET", f"{url}?wait=600") as tasks:
        try:
            await assert_polls_are_shared(checkouts, 100)
            assert not any(task.done() for task in tasks)
        finally:
            execute_sql(
                context.settings.database_url,
                f"UPDATE {path} SET status = 'failed' WHERE id = %s",
                [resource_id],
            )
        responses = await asyncio.wait_for(asyncio.gather(*tasks), TIMEOUT_S)
    assert {response.json()["status"] for response in responses} == {"failed"}


async def test_long_polls_of_events_share_one_query(client, context):
    checkouts = record_checkouts(context)
    async with start_requests(client, 100, "GET", "/events?wait=600") as tasks:
        await assert_polls_are_shared(checkouts, 2 * 100)  # To publish, then to read.
        assert not any(task.done() for task in tasks)
        with context.database.write() as uow:
            events.record_event(uow, "clusters.updated")
        responses = await asyncio.wait_for(asyncio.gather(*tasks), TIMEOUT_S)
    assert {response.json()["items"][0]["type"] for response in responses} == {"clusters.updated"}


async def test_every_operation_refuses_an_unknown_query_parameter(client):
    paths = (await client.get("/openapi.json")).json()["paths"]
    for path, operations in paths.items():
        for method in operations:
            url = path.format(video_id="v", classifier_id="m", clustering_id="g", index=0)
            response = await client.request(method, url, params={"department": "news"})
            assert response.status_code == 422, (method, path)
            assert response.json()["detail"].startswith("department: "), (method, path)
    assert (await client.head("/videos/v/file?department=news")).status_code == 422
    assert (await client.get("/videos?signature=x")).status_code == 422
    assert (await client.patch("/videos/v?wait=1", json={})).status_code == 422


async def test_underscore_names_signatures_and_wait_on_background_work_pass(client, video_id):
    assert (await client.get("/videos?_limit=x&_=1&_=2")).status_code == 200
    assert (await client.patch(f"/videos/{video_id}?_=1", json={})).status_code == 200
    response = await client.post("/videos/reprocess?wait=1", json={"status": "failed"})
    assert response.status_code == 202
    for path in ("file", "thumbnail", "keyframes/0"):
        assert (await client.get(f"/videos/v/{path}?expires=1&signature=x")).status_code == 404


async def test_a_500_has_a_request_id_and_cors_headers(client, monkeypatch, caplog):
    monkeypatch.setattr(query_search, "search_by_text", lambda *args: 1 / 0)
    response = await client.get("/search?q=golf", headers={"Origin": ORIGIN})
    assert (response.status_code, response.json()["code"]) == (500, "internal_error")
    assert response.headers["Access-Control-Allow-Origin"] == ORIGIN
    assert response.headers["X-Request-Id"]
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("/videos/?limit=1", "/videos?limit=1"),
        ("/ui/models/", "/ui/models"),
        ("/ui/static", "/ui/static/"),
    ],
)
async def test_a_redirect_names_no_scheme_or_host(client, url, expected):
    response = await client.get(url)
    assert (response.status_code, response.headers["Location"]) == (307, expected)


@pytest.mark.parametrize("path", ["/search", "/ui/search"])
@pytest.mark.parametrize("size", [(2000, 1), (1000, 1000)])
async def test_image_search_accepts_thin_images_and_several_megabytes(client, path, size):
    file = io.BytesIO()
    Image.new("RGB", size, "red").save(file, "PNG", compress_level=0)
    assert (await client.post(path, content=file.getvalue())).status_code == 200


@pytest.mark.parametrize("path", ["/videos", "/labels", "/search"])
@pytest.mark.parametrize("content_range", ["bytes 0-3/8", "bytes 4-7/8", "bytes 0-7/8"])
async def test_part_of_a_file_is_rejected(client, path, content_range):
    response = await client.post(path, content=b"part", headers={"Content-Range": content_range})
    assert (response.status_code, response.json()["code"]) == (400, "partial_upload")


async def test_a_large_file_with_the_wrong_method_gets_405(client):
    assert (await client.put("/videos", content=bytes(2 * 1024**2))).status_code == 405
