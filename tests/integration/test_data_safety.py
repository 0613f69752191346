"""Accepted bytes and users' fields survive duplicate uploads, replacements and changed sources."""

import hashlib
import json
import os

import pytest

from tests.support.in_process_service import InProcessService
from tests.support.video_fixtures import create_unique_video
from videotovecs.services.backup.archive import open_archive
from videotovecs.services.backup.create import create_backup
from videotovecs.services.backup.restore import restore_backup


def upload_with_api(service, path):
    assert service.api.upload_video(path).status_code == 200


def upload_with_cli(service, path):
    result = service.run_cli("add", path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("upload", [upload_with_api, upload_with_cli])
def test_an_upload_is_stored_when_only_a_source_has_its_bytes(empty_service, api, upload):
    path = create_unique_video(empty_service.source_directory)
    content, video = path.read_bytes(), api.register_source(path).json()
    upload(empty_service, path)
    assert api.register_source(path).json()["id"] == video["id"]
    path.unlink()
    assert api.get(video["file_url"]).content == content
    assert [listed["id"] for listed in api.iterate_videos()] == [video["id"]]


def test_a_changed_source_does_not_replace_an_upload_of_its_earlier_bytes(empty_service, api):
    path = create_unique_video(empty_service.source_directory)
    content, video = path.read_bytes(), api.register_source(path).json()
    upload_with_api(empty_service, path)
    create_unique_video(empty_service.source_directory, filename=path.name)
    changed = api.register_source(path).json()
    assert api.get(changed["file_url"]).content == path.read_bytes()
    assert api.get(video["file_url"]).content == content


@pytest.mark.parametrize(
    ("upload", "corrupt_file"),
    [
        (upload_with_api, os.unlink),
        (upload_with_cli, os.unlink),
        (upload_with_cli, lambda file: os.truncate(file, 10)),
    ],
)
def test_an_upload_restores_a_lost_original(empty_service, api, tmp_path, upload, corrupt_file):
    path = create_unique_video(tmp_path)
    video = api.add_video(path)
    corrupt_file(*empty_service.list_stored_originals())
    upload(empty_service, path)
    assert api.get(video["file_url"]).content == path.read_bytes()
    assert len(empty_service.list_stored_originals()) == 1


def test_an_overwritten_source_gets_its_new_hash_size_and_version(empty_service, api):
    path = create_unique_video(empty_service.source_directory)
    old_content, video = path.read_bytes(), api.register_source(path).json()
    new_content = create_unique_video(
        empty_service.source_directory, shot_count=2, filename=path.name
    ).read_bytes()
    reprocessed = api.post(f"/videos/{video['id']}/reprocess?wait=600").json()
    assert reprocessed["sha256"] == hashlib.sha256(new_content).hexdigest()
    assert (reprocessed["size_bytes"], reprocessed["shot_count"]) == (len(new_content), 2)
    assert api.register_source(path).status_code == 200
    assert api.post("/videos", content=old_content).json()["id"] != video["id"]


def test_a_source_overwritten_with_invalid_content_loses_its_hash(empty_service, api):
    path = create_unique_video(empty_service.source_directory)
    video = api.register_source(path).json()
    path.write_bytes(b"text")
    reprocessed = api.post(f"/videos/{video['id']}/reprocess?wait=600").json()
    assert (reprocessed["status"], reprocessed["sha256"]) == ("failed", None)
    assert reprocessed["size_bytes"] == 4


@pytest.mark.parametrize("content_range", ["bytes 0-99/5000", "bytes 100-199/200", "bytes 0-99/*"])
def test_a_partial_upload_changes_nothing(api, content_range):
    video = api.post("/videos?external_id=x&wait=600", content=b"whole").json()
    headers = {"Content-Range": content_range}
    response = api.post("/videos?external_id=x", content=bytes(100), headers=headers)
    assert (response.status_code, response.json()["code"]) == (400, "partial_upload")
    assert api.get_json(f"/videos/{video['id']}") == video
    assert api.get(video["file_url"]).content == b"whole"


def test_a_content_range_that_covers_the_whole_file_is_accepted(api):
    headers = {"Content-Range": "bytes 0-99/100"}
    assert api.post("/videos", content=bytes(100), headers=headers).status_code == 202
    assert api.post("/videos", content=bytes(99), headers=headers).status_code == 400


def post_fields(api, metadata=None, **fields):
    params = {"wait": 600, **fields} | ({"metadata": json.dumps(metadata)} if metadata else {})
    return api.post("/videos", params=params, content=b"the same bytes")


def test_a_match_by_bytes_fills_empty_fields_and_adds_keys_and_labels(api):
    post_fields(api, {"a": {"b": 1}, "c": [1]}, genre="music", labels=["x", "y"])
    fields = {"title": "Late", "genre": "MUSIC", "labels": ["Y", "z"]}
    video = post_fields(api, {"a": {"d": None}, "c": [1]}, **fields).json()
    assert (video["title"], video["genre"], video["labels"]) == ("Late", "music", ["x", "y", "z"])
    assert video["metadata"] == {"a": {"b": 1, "d": None}, "c": [1]}


@pytest.mark.parametrize(
    ("field_name", "fields"),
    [
        ("title", {"title": "Second"}),
        ("genre", {"genre": "news"}),
        ("metadata.a.b", {"metadata": {"a": {"b": True}}}),
        ("metadata.a", {"metadata": {"a": None}}),
    ],
)
def test_a_conflicting_value_for_known_bytes_is_rejected(api, field_name, fields):
    video = post_fields(api, {"a": {"b": 1}}, title="First", genre="music").json()
    response = post_fields(api, labels=["new"], **fields)
    assert (response.status_code, response.json()["code"]) == (409, "field_conflict")
    for expected in (field_name, video["id"], "external_id", "PATCH"):
        assert expected in response.json()["detail"]
    assert api.get_json(f"/videos/{video['id']}") == video


@pytest.mark.slow
def test_add_gives_a_known_video_the_genre_of_its_directory(empty_service, api, tmp_path):
    content = create_unique_video(tmp_path).read_bytes()
    for genre in ("music", "news", "travel"):
        (tmp_path / "videos" / genre).mkdir(parents=True)
        (tmp_path / "videos" / genre / "a.mp4").write_bytes(content)
    assert empty_service.run_cli("add", tmp_path / "videos", "--genre-from-folder").returncode == 0
    for file in empty_service.list_stored_originals():
        file.unlink()
    for genre in ("music", "news"):
        result = empty_service.run_cli("add", tmp_path / "videos" / genre, "--genre-from-folder")
        assert result.returncode == 0
        assert [video["genre"] for video in api.iterate_videos()] == [genre]


def test_a_racing_duplicate_keeps_the_file_that_a_worker_may_have_claimed(
    empty_service, api, tmp_path, monkeypatch
):
    path, collector = create_unique_video(tmp_path), empty_service.context.garbage_collector
    first_keys = []

    def store_file_after_another_upload(self, *arguments):
        monkeypatch.undo()
        api.upload_video(path)
        first_keys.extend(empty_service.execute_sql("SELECT storage_key FROM videos"))
        return self.store_file(*arguments)

    monkeypatch.setattr(type(collector), "store_file", store_file_after_another_upload)
    assert api.upload_video(path).status_code == 200
    assert empty_service.execute_sql("SELECT storage_key FROM videos") == first_keys


def list_event_types(api, cursor):
    return [event["type"] for event in api.list_events(cursor)]


def test_a_new_genre_emits_a_classifier_event(api):
    cursor = api.get_last_cursor()
    video = post_fields(api, genre="pottery").json()
    assert list_event_types(api, cursor).count("classifier.activated") == 1
    for genre in ("curling", "pottery"):
        api.patch(f"/videos/{video['id']}", json={"genre": genre}).raise_for_status()
    assert list_event_types(api, cursor).count("classifier.activated") == 2


def test_a_retry_indexes_the_replacement_that_failed(library_settings, tmp_path):
    short_path, long_path, longer_path = (
        create_unique_video(tmp_path, shot_count) for shot_count in (1, 3, 4)
    )
    with InProcessService(library_settings.model_copy(update={"max_duration_s": 2})) as service:
        video = service.api.add_video(short_path, external_id="x")
        for path in (longer_path, long_path):
            failed = service.api.upload_video(path, external_id="x").json()
            assert failed["error"]["code"] == "too_long"
        assert service.api.upload_video(short_path).json()["status"] == "failed"
        retried = service.api.post(f"/videos/{video['id']}/reprocess?wait=600").json()
        assert retried["error"]["code"] == "too_long"
        assert service.api.get(video["file_url"]).content == short_path.read_bytes()
        assert len(service.list_stored_originals()) == 2
    with InProcessService(library_settings) as service:
        selection = {"status": "failed", "error_code": "too_long"}
        assert service.api.post("/videos/reprocess", json=selection).json() == {"queued": 1}
        assert service.api.wait_for_video(video)["shot_count"] == 3
        assert service.api.get(video["file_url"]).content == long_path.read_bytes()
        assert len(service.list_stored_originals()) == 1


def test_a_cursor_from_after_the_backup_stays_unknown_as_the_feed_grows(library_settings, tmp_path):
    service, backup_path = InProcessService(library_settings), tmp_path / "backup.zip"
    api = service.api

    def make_changes(change_count):
        for index in range(change_count):
            api.patch(f"/videos/{video['id']}", json={"title": f"{index}"}).raise_for_status()

    with service:
        video = post_fields(api).json()
        cursor_before_backup = api.get_last_cursor()
        create_backup(library_settings, backup_path, include_originals=True)
        make_changes(5)
        cursor_after_backup = api.get_last_cursor()
    with open_archive(backup_path) as archive:
        restore_backup(library_settings, archive, overwrite=True)
    with service:
        make_changes(40)
        response = api.get("/events", params={"cursor": cursor_after_backup})
        assert (response.status_code, response.json()["code"]) == (410, "cursor_unknown")
        assert list_event_types(api, cursor_before_backup) == ["video.updated"] * 40
