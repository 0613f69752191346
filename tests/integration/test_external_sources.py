"""Indexing files in place, under `source_roots`."""

import os

from tests.support.video_fixtures import create_unique_video


def test_a_source_is_indexed_in_place_and_never_modified(empty_service, api):
    path = create_unique_video(empty_service.source_directory, filename="a #1 100%.mp4")
    content = path.read_bytes()
    video = api.register_source(path, title="In place").json()
    assert (video["status"], video["filename"]) == ("ready", path.name)
    assert api.get(video["file_url"]).content == content
    assert not empty_service.list_stored_originals()
    assert api.upload_video(path).json()["id"] == video["id"]
    api.delete(f"/videos/{video['id']}")
    assert path.read_bytes() == content


def test_registering_again_queues_only_what_changed(empty_service, api):
    path = create_unique_video(empty_service.source_directory)
    video = api.register_source(path).json()
    repeated_response = api.register_source(path, wait=0)
    assert (repeated_response.status_code, repeated_response.json()) == (200, video)
    create_unique_video(empty_service.source_directory, shot_count=2, filename=path.name)
    changed_response = api.register_source(path)
    assert (changed_response.status_code, changed_response.json()["id"]) == (202, video["id"])
    assert changed_response.json()["shot_count"] == 2


def test_a_source_takes_its_first_external_id_without_a_second_video(empty_service, api):
    path = create_unique_video(empty_service.source_directory)
    video = api.register_source(path).json()
    updated = api.register_source(path, external_id="cms-1", wait=0).json()
    assert (updated["id"], updated["external_id"], updated["status"]) == (
        video["id"],
        "cms-1",
        "ready",
    )
    assert api.register_source(path, external_id="cms-2", wait=0).json()["id"] != video["id"]


def test_a_deleted_source_keeps_its_features_after_reprocessing(empty_service, api, tmp_path):
    path = create_unique_video(empty_service.source_directory)
    video = api.register_source(path).json()
    features = api.get_json(f"/videos/{video['id']}/features")
    path.unlink()
    assert api.get(video["file_url"]).json()["code"] == "source_unavailable"
    reprocessed = api.post(f"/videos/{video['id']}/reprocess?wait=600").json()
    assert reprocessed["status"] == "ready"
    assert "source_unavailable" in reprocessed["warnings"][0]
    assert api.get_json(f"/videos/{video['id']}/features") == features
    path.symlink_to(create_unique_video(tmp_path))
    assert api.get(video["file_url"]).json()["code"] == "source_not_allowed"


def test_only_regular_files_can_be_sources(empty_service, api):
    directory = empty_service.source_directory
    os.mkfifo(directory / "pipe")
    for filename, code in {"pipe": "not_a_video", "none.mp4": "source_unavailable"}.items():
        assert api.register_source(directory / filename, wait=0).json()["code"] == code
