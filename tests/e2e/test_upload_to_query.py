"""From an upload to each kind of query, with real processes and real models."""

import io

import numpy as np

from tests.support.synthetic_frames import generate_shot, generate_solid_frames
from tests.support.video_writer import write_video

RED = (220, 20, 20)
FEATURE_DIMENSIONS = {"ov": 80, "sv": 80, "bv": 80, "convpv": 128, "scene": 768}


def test_an_uploaded_video_is_found_by_similarity_image_and_text(empty_service, tmp_path):
    api = empty_service.api
    frames = [*generate_shot(1, 1.2), *generate_shot(2, 1.2)]
    video = api.add_video(write_video(tmp_path / "original.mp4", frames))
    resized_video = api.add_video(write_video(tmp_path / "resized.mp4", frames, (256, 144)))
    red_video = api.add_video(write_video(tmp_path / "red.mp4", generate_solid_frames(1.2, RED)))
    url = f"/videos/{video['id']}"

    with np.load(io.BytesIO(api.get(f"{url}/features?format=npz").content)) as arrays:
        for name, dimension in FEATURE_DIMENSIONS.items():
            assert arrays[name].shape == (2, dimension)
    neighbors = api.get_json(f"{url}/similar", metric="scene")["items"]
    assert [match["video"]["id"] for match in neighbors] == [resized_video["id"], red_video["id"]]
    image = api.get(video["thumbnail_url"]).content
    image_matches = api.post("/search", files={"file": ("query.jpg", image)}).json()["items"]
    assert {match["video"]["id"] for match in image_matches[:2]} == {
        video["id"],
        resized_video["id"],
    }
    text_matches = api.get_json("/search", q="a plain red screen")["items"]
    assert text_matches[0]["video"]["id"] == red_video["id"]
    genre_names = {genre["name"] for genre in api.get_json("/genres")["items"]}
    assert api.get_json(f"{url}/category")["genre"] in genre_names
