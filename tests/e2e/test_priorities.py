"""Scheduling in a real worker, where inference takes long enough for jobs to queue."""

import shutil

import pytest

from tests.support.video_fixtures import create_unique_video

pytestmark = pytest.mark.slow


def test_an_upload_precedes_low_priority_jobs_which_still_complete(empty_service, tmp_path):
    api, directory = empty_service.api, empty_service.source_directory
    source_path = create_unique_video(directory, shot_count=2)
    upload_path = create_unique_video(tmp_path)
    paths = [shutil.copy(source_path, directory / f"backfill{index}.mp4") for index in range(8)]
    for path in paths:
        api.register_source(path, wait=0, priority="low")
    cursor = api.get_last_cursor()
    video = api.add_video(upload_path)
    assert api.get_json("/stats")["queue"]["time_left_s"] > 0
    api.wait_until_idle()
    events = api.list_events(cursor)
    ready_ids = [event["video_id"] for event in events if event["type"] == "video.ready"]
    assert ready_ids.index(video["id"]) <= 2  # Two slots were running low-priority jobs.
    assert api.get_json("/stats")["videos"]["ready"] == 9


def test_a_short_video_does_not_wait_for_long_videos(empty_service, tmp_path):
    api = empty_service.api
    long_path = create_unique_video(tmp_path, shot_count=120)
    short_path = create_unique_video(tmp_path)
    for external_id in range(4):
        api.upload_video(long_path, wait=0, external_id=external_id)
    api.add_video(short_path)
    assert api.get_json("/stats")["videos"]["ready"] == 1
