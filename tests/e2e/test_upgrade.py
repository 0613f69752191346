"""A release's data directory and its backup give that release's responses with the current code.

`scripts/release_library.py` creates the fixtures. These tests use only the HTTP API and the CLI.
They share one service per fixture, whose responses are read before any test changes the library.
"""

import json
import lzma
import os
import pwd
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.processes import create_temporary_directory, run_command
from tests.support.releases import responses
from tests.support.releases.comparison import find_differences
from tests.support.service_harness import ServeProcess
from tests.support.video_fixtures import create_unique_video

RELEASES_DIRECTORY = Path(__file__).parents[1] / "releases"
RELEASES = sorted(path.parent for path in RELEASES_DIRECTORY.glob("*/backup.zip"))
SECTIONS = (
    "videos",
    "shots",
    "features",
    "predictions",
    "scene_neighbors",
    "dffm_neighbors",
    "copies",
    "genres",
    "classifiers",
    "clusters",
    "filters",
)


def extract_archive(path, output_directory):
    with tarfile.open(path) as archive:
        archive.extractall(output_directory, filter="tar")


def extract_library(release, data_directory):
    extract_archive(release / "library.tar.xz", data_directory.parent)
    if os.geteuid() == 0:  # Postgres then runs as another user, who must own its files.
        users = {user.pw_name: user for user in pwd.getpwall()}
        owner = users.get("videotovecs") or pwd.getpwnam("nobody")
        for path in data_directory.glob("postgres/**/*"):
            os.chown(path, owner.pw_uid, owner.pw_gid)
        os.chown(data_directory / "postgres", owner.pw_uid, owner.pw_gid)


def restore_backup(release, data_directory):
    result = run_command("restore", release / "backup.zip", "--data-dir", data_directory)
    assert result.returncode == 0, result.stderr


@pytest.fixture(
    scope="module",
    params=[(path, load) for path in RELEASES for load in (extract_library, restore_backup)],
    ids=lambda param: f"{param[0].name}-{param[1].__name__}",
)
def upgraded(request):
    release, load = request.param
    expected = json.loads(lzma.decompress((release / "responses.json.xz").read_bytes()))
    with (
        create_temporary_directory() as directory,
        responses.lock_source_directory() as source_directory,
    ):
        extract_archive(release / "sources.tar.xz", source_directory)
        load(release, directory / "library")
        with ServeProcess(directory / "library", source_roots=source_directory.as_uri()) as service:
            service.api.wait_until_idle()
            video_ids = {video["id"] for video in expected["sections"]["videos"]}
            yield SimpleNamespace(
                service=service,
                api=service.api,
                expected=expected,
                video_ids=video_ids,
                sections=responses.read_responses(service.api, video_ids),
                events=responses.read_events(service.api),
                all_ids={video["id"] for video in service.api.iterate_videos()},
            )


def assert_unchanged(expected, actual):
    assert expected
    differences = list(find_differences(expected, actual))
    assert not differences, "\n".join([f"{len(differences)} differences:", *differences[:20]])


@pytest.mark.parametrize("section", SECTIONS)
def test_responses_are_unchanged(upgraded, section):
    assert_unchanged(upgraded.expected["sections"][section], upgraded.sections[section])


def test_originals_sources_and_images_are_unchanged(upgraded):
    expected = upgraded.expected["files"]
    assert_unchanged(expected, responses.hash_files(upgraded.api, expected))


def test_the_queued_video_is_indexed(upgraded):
    queued = upgraded.expected["queued_video"]
    video = upgraded.api.get_json(f"/videos/{queued['id']}")
    assert (video["status"], video["sha256"]) == ("ready", queued["sha256"])
    assert upgraded.all_ids == upgraded.video_ids | {queued["id"]}


def test_every_stored_event_cursor_continues_the_feed(upgraded):
    expected, actual = upgraded.expected["events"], upgraded.events
    assert_unchanged(expected, actual[: len(expected)])
    new_events = [page["items"][0] for page in actual[len(expected) :]]
    video_events = [(event["type"], event["video_id"]) for event in new_events if event["video_id"]]
    assert video_events == [("video.ready", upgraded.expected["queued_video"]["id"])]


def test_an_unchanged_source_is_recognized(upgraded):
    (video,) = (video for video in upgraded.expected["sections"]["videos"] if video["source_url"])
    response = upgraded.api.post("/videos", json={"source_url": video["source_url"]})
    assert (response.status_code, response.json()["id"]) == (200, video["id"])
    assert response.json()["status"] == "ready"


def test_every_stored_classifier_predicts_as_before(upgraded):
    expected = upgraded.expected["classifier_predictions"]
    video_ids = list(next(iter(expected.values())))
    assert_unchanged(expected, responses.read_classifier_predictions(upgraded.api, video_ids))


def test_a_new_video_is_indexed_with_the_stored_models(upgraded, tmp_path):
    api, sections = upgraded.api, upgraded.expected["sections"]
    cursor = upgraded.expected["events"][-1]["next_cursor"]
    result = upgraded.service.run_cli("add", create_unique_video(tmp_path, filename="new.mp4"))
    assert result.returncode == 0, result.stderr
    (video,) = (video for video in api.iterate_videos() if video["filename"] == "new.mp4")
    assert video["status"] == "ready"

    category = api.get_json(f"/videos/{video['id']}/category")
    assert {category["classifier_id"]} == {
        prediction["classifier_id"] for prediction in sections["predictions"].values()
    }
    assert category["cluster"]["id"] in {cluster["id"] for cluster in sections["clusters"]}
    for metric in ("scene", "dffm"):
        neighbors = api.get_json(f"/videos/{video['id']}/similar", metric=metric, limit=200)[
            "items"
        ]
        assert {neighbor["video"]["id"] for neighbor in neighbors} > set(sections["features"])
    events = api.get_json("/events", cursor=cursor)["items"]
    event_types = [event["type"] for event in events if event["video_id"] == video["id"]]
    assert event_types == ["video.created", "video.ready"]
    assert "Traceback" not in upgraded.service.read_log()
