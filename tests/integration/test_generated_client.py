"""A client that a stock generator makes from /openapi.json works unmodified."""

import json
import subprocess
import sys
from importlib import import_module

import pytest

from tests.support.synthetic_frames import generate_shot
from tests.support.video_writer import write_video

KEY = "write-7c1e94b0d25a63f8"


def generate_client(document, directory):
    (directory / "openapi.json").write_bytes(document)
    (directory / "config.json").write_text('{"post_hooks": []}')
    options = "--path openapi.json --config config.json --meta none --output-path generated"
    command = [sys.executable, "-m", "openapi_python_client", "generate"]
    result = subprocess.run(
        [*command, *options.split()], cwd=directory, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    paths = json.loads(document)["paths"].values()
    operation_ids = {operation["operationId"] for path in paths for operation in path.values()}
    assert operation_ids <= {module.stem for module in directory.glob("generated/api/*/*.py")}
    assert "Cannot parse response" not in result.stdout + result.stderr


def get_operation(name):
    return import_module(f"generated.api.{name}").sync


@pytest.mark.slow
def test_a_generated_client_uploads_a_video_and_queries_it(servers, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    with servers.run_service(api_keys=KEY) as service:
        generate_client(service.api.get("/openapi.json").content, tmp_path)
        client = import_module("generated").AuthenticatedClient(
            str(service.api.base_url), KEY, httpx_args={"trust_env": False}
        )
        models, types = import_module("generated.models"), import_module("generated.types")

        def upload_video(name, seed):
            with write_video(tmp_path / name, generate_shot(seed, 1)).open("rb") as file:
                form = models.AddVideoFilesUpload(
                    file=types.File(file, name), labels=["drawn", "short"]
                )
                return get_operation("videos.add_video")(client=client, body=form, wait=600)

        with client:
            first, second = upload_video("first.mp4", 1), upload_video("second.mp4", 2)
            similar = get_operation("search.find_similar")(first.id, client=client)
            category = get_operation("genres_and_labels.get_category")(first.id, client=client)
            hits = get_operation("search.search_by_text")(client=client, q="discs")
            missing = get_operation("videos.get_video")("none", client=client)

    assert (first.status, first.filename, first.labels) == (
        "ready",
        "first.mp4",
        ["drawn", "short"],
    )
    assert [item.video.id for item in similar.items] == [second.id]
    assert category.source == "zero_shot"
    assert {hit.video.id for hit in hits.items} == {first.id, second.id}
    assert missing.code == "video_not_found"
