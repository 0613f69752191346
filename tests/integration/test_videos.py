"""Uploading, reading, editing and deleting videos."""

import hashlib
import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from tests.support.api_client import get_problem
from tests.support.factories import (
    create_claimed_video,
    create_visual_result,
    generate_keyframe_features,
)
from tests.support.polling import wait_until
from tests.support.video_fixtures import create_unique_video
from videotovecs.exceptions import LeaseLostError
from videotovecs.services.indexing.visual import complete_visual_stage


def test_an_upload_is_stored_before_its_202_and_then_indexed(empty_service, api, tmp_path):
    path = create_unique_video(tmp_path, shot_count=3, filename="Ünï 动画.MP4")
    fields = {"title": "<b>One</b>", "labels": ["a", " A", "b"], "metadata": '{"k": [1]}'}
    with empty_service.pause_worker("ingest"):
        response = api.upload_video(path, wait=0, **fields)
        assert response.status_code == 202
        (original,) = empty_service.list_stored_originals()
        assert original.read_bytes() == path.read_bytes()
        early_response = api.get(f"{response.headers['location']}/similar")
    assert get_problem(early_response) == (409, "video_not_ready")
    assert "retry-after" in early_response.headers

    video = api.wait_for_video(response.json())
    assert (
        video.items()
        >= {
            "status": "ready",
            "progress": 1,
            "error": None,
            "filename": "Ünï 动画.MP4",
            "title": "<b>One</b>",
            "labels": ["a", "b"],
            "metadata": {"k": [1]},
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
            "shot_count": 3,
        }.items()
    )
    assert video["duration_s"] == pytest.approx(3.6, abs=0.1)
    shots = api.get_json(f"/videos/{video['id']}/shots")["items"]
    times = [keyframe["time_s"] for shot in shots for keyframe in shot["keyframes"]]
    assert times == pytest.approx([0.6, 1.8, 3.0], abs=0.25)
    urls = [shot["keyframes"][0]["image_url"] for shot in shots]
    images = [api.get(url).content for url in urls]
    assert len(set(images)) == 3
    assert {Image.open(io.BytesIO(image)).size for image in images} == {
        (video["width"], video["height"])
    }
    assert api.get(video["thumbnail_url"]).content in images

    features = api.get_json(f"/videos/{video['id']}/features")
    arrays = np.load(io.BytesIO(api.get(f"/videos/{video['id']}/features?format=npz").content))
    assert list(arrays["classes"]) == features["classes"]
    for name, size in {"ov": 80, "sv": 80, "bv": 80, "convpv": 128, "scene": 768}.items():
        assert arrays[name].shape == (3, size)
        assert arrays[name].tolist() == [keyframe[name] for keyframe in features["keyframes"]]


def test_the_original_is_served_in_full_and_in_ranges(api, tmp_path):
    content = create_unique_video(tmp_path).read_bytes()
    response = api.post(
        "/videos?filename=../../x.html&title=raw&wait=600",
        content=content,
        headers={"content-type": "text/html"},
    )
    video = response.json()
    assert (video["filename"], video["title"]) == ("x.html", "raw")
    full_response = api.get(video["file_url"])
    assert full_response.content == content
    assert full_response.headers["content-type"] == "video/mp4"
    assert full_response.headers["x-content-type-options"] == "nosniff"
    slices = {"10-19": content[10:20], "100-": content[100:], "-7": content[-7:]}
    for byte_range, expected_bytes in slices.items():
        partial_response = api.get(video["file_url"], headers={"range": f"bytes={byte_range}"})
        assert (partial_response.status_code, partial_response.content) == (206, expected_bytes)
    out_of_range_response = api.get(video["file_url"], headers={"range": f"bytes={len(content)}-"})
    assert get_problem(out_of_range_response) == (416, "range_not_satisfiable")


def test_concurrent_uploads_of_the_same_bytes_create_one_video(empty_service, api, tmp_path):
    path = create_unique_video(tmp_path)
    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(lambda _: api.upload_video(path), range(6)))
    assert sorted(response.status_code for response in responses) == [200] * 5 + [202]
    repeated_response = api.upload_video(path, title="Named later")
    assert repeated_response.json()["title"] == "Named later"
    assert {response.json()["id"] for response in responses} == {repeated_response.json()["id"]}
    assert len(empty_service.list_stored_originals()) == 1


def test_an_external_id_takes_precedence_over_the_hash(empty_service, api, tmp_path):
    first_path = create_unique_video(tmp_path)
    second_path = create_unique_video(tmp_path, shot_count=2)
    video = api.add_video(first_path, external_id="cms/1", title="Kept")
    duplicate = api.add_video(first_path, external_id="cms/2")
    assert video["id"] != duplicate["id"]
    replaced = api.add_video(second_path, external_id="cms/1")
    assert (replaced["id"], replaced["title"], replaced["shot_count"]) == (video["id"], "Kept", 2)
    assert api.get(replaced["file_url"]).content == second_path.read_bytes()
    assert api.get(duplicate["file_url"]).content == first_path.read_bytes()
    assert len(empty_service.list_stored_files()) == 4


def test_a_failed_replacement_keeps_the_file_and_the_features(api, tmp_path):
    valid_path = create_unique_video(tmp_path)
    video = api.add_video(valid_path, external_id="x")
    features = api.get_json(f"/videos/{video['id']}/features")
    failed_video = api.post("/videos?external_id=x&wait=600", content=b"not a video").json()
    assert (failed_video["status"], failed_video["error"]["code"]) == ("failed", "not_a_video")
    assert api.get(failed_video["file_url"]).content == valid_path.read_bytes()
    assert api.get_json(f"/videos/{video['id']}/features") == features
    assert api.add_video(valid_path, external_id="x")["error"] is None


def test_patch_is_a_merge_patch(api, tmp_path):
    metadata = {"a": {"b": 1, "c": 2}, "d": 3}
    video = api.add_video(
        create_unique_video(tmp_path), title="T", genre="MUSIC", metadata=json.dumps(metadata)
    )
    assert video["genre"] == "music"
    patch = {"genre": None, "labels": ["x"], "metadata": {"a": {"b": None, "e": [None]}, "d": True}}
    response = api.patch(
        f"/videos/{video['id']}",
        content=json.dumps(patch),
        headers={"content-type": "application/merge-patch+json"},
    )
    edited = response.json()
    assert (edited["title"], edited["genre"], edited["labels"]) == ("T", None, ["x"])
    assert edited["metadata"] == {"a": {"c": 2, "e": [None]}, "d": True}
    assert edited["updated_at"] > video["updated_at"]
    type_change_response = api.patch(f"/videos/{video['id']}", json={"metadata": {"d": 1}})
    assert type_change_response.json()["metadata"]["d"] is not True


def test_a_deleted_video_has_no_files_and_no_resources(empty_service, api, tmp_path):
    path = create_unique_video(tmp_path)
    kept_video = api.add_video(create_unique_video(tmp_path))
    files_before = empty_service.list_stored_files()
    deleted_video = api.add_video(path)
    assert api.delete(f"/videos/{deleted_video['id']}").status_code == 204
    assert empty_service.list_stored_files() == files_before
    assert api.get_json(f"/videos/{kept_video['id']}/similar")["items"] == []
    for suffix in ("", "/file", "/thumbnail", "/shots", "/features", "/similar", "/category"):
        assert get_problem(api.get(f"/videos/{deleted_video['id']}{suffix}")) == (
            404,
            "video_not_found",
        )
    assert api.add_video(path)["id"] != deleted_video["id"]


def test_a_video_stays_searchable_while_it_is_reprocessed(empty_service, api, tmp_path):
    other_video = api.add_video(create_unique_video(tmp_path))
    url = f"/videos/{api.add_video(create_unique_video(tmp_path, shot_count=3))['id']}"

    def get_distance():
        return api.get_json(f"/videos/{other_video['id']}/similar")["items"][0]["distance"]

    distance = get_distance()
    with empty_service.block_inference() as wait_for_keyframe:
        response = api.post(f"{url}/reprocess")
        assert response.status_code == 202
        assert response.json()["status"] != "ready"
        wait_for_keyframe()
        assert api.get_json(url)["status"] == "processing"
        assert api.get(f"{url}/category").status_code == 200
        assert get_distance() == distance
        assert api.post(f"{url}/reprocess").status_code == 202
    assert api.get_json(url, wait=600)["status"] == "ready"
    assert get_distance() == distance
    wait_until(lambda: len(empty_service.list_stored_files()) == 4)


def test_deleting_a_video_in_progress_leaves_nothing(empty_service, api, tmp_path):
    with empty_service.block_inference() as wait_for_keyframe:
        video = api.upload_video(create_unique_video(tmp_path, shot_count=2), wait=0).json()
        wait_for_keyframe()
        assert api.delete(f"/videos/{video['id']}").status_code == 204
    with empty_service.pause_worker("ingest"):  # It waits for the job's thread to end.
        assert not empty_service.list_stored_files()
    query = "SELECT (SELECT count(*) FROM features) + count(*) FROM keyframes"
    assert empty_service.execute_sql(query) == [(0,)]


def test_deleting_a_video_just_before_its_commit_leaves_nothing(empty_service, api):
    context = empty_service.context
    claimed = create_claimed_video(context)
    features = generate_keyframe_features(0, 2, np.random.default_rng(0))
    result = create_visual_result(context, features, claimed.profiles)
    api.delete(f"/videos/{claimed.video.id}").raise_for_status()
    assert empty_service.list_stored_files()
    with pytest.raises(LeaseLostError):
        complete_visual_stage(context, claimed, result)
    assert not empty_service.list_stored_files()


def test_pages_contain_every_video_once_newest_first(api):
    ids = [api.post("/videos", content=b"invalid %d" % index).json()["id"] for index in range(7)]
    assert [video["id"] for video in api.iterate_videos(limit=3)] == ids[::-1]
    assert [video["id"] for video in api.iterate_videos(id=ids[2:4])] == [
        ids[3],
        ids[2],
    ]
    digest = hashlib.sha256(b"invalid 5").hexdigest()
    assert [video["id"] for video in api.iterate_videos(sha256=digest)] == [ids[5]]


def test_invalid_files_fail_with_an_error_code(api, tmp_path):
    video_bytes = create_unique_video(tmp_path).read_bytes()
    for content, code in [(b"hello\n" * 99, "not_a_video"), (video_bytes[:2000], "corrupt_video")]:
        video = api.post("/videos?wait=600", content=content).json()
        assert (video["status"], video["error"]["code"]) == ("failed", code)
        assert get_problem(api.get(f"/videos/{video['id']}/similar")) == (409, "video_failed")


@pytest.mark.slow
def test_bulk_reprocessing_queues_the_videos_that_match(api, tmp_path):
    for content in (b"one", b"two", create_unique_video(tmp_path).read_bytes()[:2000]):
        api.post("/videos?wait=600", content=content)
    cursor = api.get_last_cursor()
    selection = {"status": "failed", "error_code": "not_a_video"}
    assert api.post("/videos/reprocess", json=selection).json() == {"queued": 2}
    api.wait_until_idle()
    assert [event["type"] for event in api.list_events(cursor)].count("video.failed") == 2
