"""Queries on real footage, through the real models."""

import io
from typing import NamedTuple

import pytest
from PIL import ExifTags, Image

from tests.support.api_client import ServiceClient
from tests.support.reference_distances import compute_dffm_distance, compute_scene_distance

pytestmark = pytest.mark.slow

CLIP_COUNTS = {"biking": 4, "horse_riding": 4, "golf_swing": 3}
ROTATE_CLOCKWISE = 6
"""The EXIF orientation of an image that is displayed rotated by 90 degrees."""


class Library(NamedTuple):
    api: ServiceClient
    videos: list[dict]
    categories: list[dict]
    """The response of `/category` for each video, right after its upload."""


@pytest.fixture(scope="module")
def library(shared_service, evaluation_data_directory):
    api = shared_service.api
    for video in list(api.iterate_videos()):
        api.delete(f"/videos/{video['id']}").raise_for_status()
    api.wait_until_idle()
    shared_service.execute_sql("UPDATE collections SET clustering_pk = NULL; DELETE FROM clusters")
    paths = [
        path
        for action, clip_count in CLIP_COUNTS.items()
        for path in sorted((evaluation_data_directory / "actions" / action).iterdir())[:clip_count]
    ]
    paths.append(evaluation_data_directory / "clips/big_buck_bunny_0_30.webm")
    videos, categories = [], []
    for path in paths:
        videos.append(api.add_video(path, metadata=f'{{"action": "{path.parent.name}"}}'))
        categories.append(api.get_json(f"/videos/{videos[-1]['id']}/category"))
    return Library(api, videos, categories)


def list_result_actions(api, path, **params):
    return [item["video"]["metadata"]["action"] for item in api.get_json(path, **params)["items"]]


def test_the_first_video_has_a_genre_and_the_tenth_a_cluster(library):
    api, videos, categories = library
    assert categories[0]["source"] == "zero_shot"
    assert sum(genre["score"] for genre in categories[0]["genres"]) == pytest.approx(1, abs=1e-3)
    assert [category["cluster"] is not None for category in categories] == [False] * 9 + [True] * 3
    assert categories[-1]["genre"] in {"animation", "nature", "animals"}
    assert {category["genre"] for category in categories[8:11]} == {"sports"}
    clusters = api.get_json("/clusters")["items"]
    assert sum(cluster["size"] for cluster in clusters) == len(videos)


@pytest.mark.parametrize(
    ("params", "compute_distance"),
    [
        ({}, compute_scene_distance),
        ({"metric": "dffm"}, compute_dffm_distance),
        (
            {"metric": "dffm", "alpha": "1,0,2,.5"},
            lambda query, other: compute_dffm_distance(query, other, (1, 0, 2, 0.5)),
        ),
    ],
)
def test_distances_equal_the_formula_on_the_published_features(library, params, compute_distance):
    api, video_ids = library.api, [video["id"] for video in library.videos]
    features = {
        video_id: api.get_json(f"/videos/{video_id}/features")["keyframes"]
        for video_id in video_ids
    }
    assert all(any(keyframe["convpv"]) for keyframe in features[video_ids[0]])
    for query_id in (video_ids[0], video_ids[-1]):
        items = api.get_json(f"/videos/{query_id}/similar", limit=200, **params)["items"]
        expected = {
            video_id: compute_distance(features[query_id], keyframes)
            for video_id, keyframes in features.items()
            if video_id != query_id
        }
        distances = {item["video"]["id"]: item["distance"] for item in items}
        assert distances == pytest.approx(expected, rel=1e-3)
        assert [item["distance"] for item in items] == sorted(distances.values())
        for item in items:
            keyframe_counts = len(features[query_id]), len(features[item["video"]["id"]])
            assert len(item["matches"]) == min(keyframe_counts)


def test_the_nearest_video_shows_the_same_action(library):
    for video in library.videos[:-1]:
        actions = list_result_actions(library.api, f"/videos/{video['id']}/similar", limit=1)
        assert actions == [video["metadata"]["action"]]


def test_the_counts_in_stats_equal_those_of_the_filters(library):
    library.api.wait_until_idle()
    stats = library.api.get_json("/stats")
    assert stats["objects"]["horse"] > 0
    for name in ("genre", "object", "cluster"):
        for value, count in stats[f"{name}s"].items():
            assert len(list(library.api.iterate_videos(**{name: value}))) == count


def test_filters_apply_before_the_limit(library):
    api, path = library.api, f"/videos/{library.videos[0]['id']}/similar"
    metadata = '{"action": "golf_swing"}'
    assert list_result_actions(api, path, limit=2, metadata=metadata) == ["golf_swing"] * 2
    assert list_result_actions(api, path, limit=1, object="Horse") == ["horse_riding"]
    neighbors = api.get_json(path)["items"]
    assert api.get_json(path, max_distance=neighbors[2]["distance"])["items"] == neighbors[:3]
    assert api.get(path, params={"object": "unicorn"}).json()["code"] == "unknown_object"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("a person riding a horse", "horse_riding"), ("playing golf", "golf_swing")],
)
def test_a_text_query_finds_the_action_that_it_describes(library, text, expected):
    assert list_result_actions(library.api, "/search", q=text, limit=2) == [expected] * 2


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
def test_an_image_with_an_exif_rotation_finds_its_keyframe(library, image_format):
    api, video_id = library.api, library.videos[-1]["id"]
    keyframe = api.get_json(f"/videos/{video_id}/shots")["items"][-1]["keyframes"][0]
    image = Image.open(io.BytesIO(api.get(keyframe["image_url"]).content)).reduce(2)
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = ROTATE_CLOCKWISE
    image.rotate(90, expand=True).save(file, image_format, exif=exif)
    best_item = api.post("/search", files={"file": ("query", file.getvalue())}).json()["items"][0]
    assert (best_item["video"]["id"], best_item["time_s"]) == (video_id, keyframe["time_s"])
    assert best_item["score"] > 0.8


def test_an_invalid_query_image_is_rejected(shared_service):
    api, oversized_file = shared_service.api, io.BytesIO()
    Image.new("1", (9000, 9000)).save(oversized_file, "PNG")
    response = api.post("/search", content=oversized_file.getvalue())
    assert response.json()["code"] == "resolution_too_high"
    assert api.post("/search", content=b"GIF89a").json()["code"] == "not_a_picture"
