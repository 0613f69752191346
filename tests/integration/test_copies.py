"""`/copies` on videos that share footage."""

import numpy as np
import pytest

from tests.support.copy_cases import crop_image
from tests.support.synthetic_frames import generate_shot
from tests.support.video_writer import write_video
from videotovecs.services.search import copy_search

FPS = 10


def generate_pan(seed, duration_s):
    return generate_shot(seed, duration_s, FPS, pixels_per_s=15)


@pytest.mark.slow
def test_copies_are_found_aligned_filtered_and_removed_on_deletion(api, tmp_path, monkeypatch):
    def add_video(name, frames, **fields):
        return api.add_video(write_video(tmp_path / f"{name}.mp4", frames, fps=FPS), **fields)["id"]

    def get_copies(video_id, **params):
        items = api.get_json(f"/videos/{video_id}/copies", **params)["items"]
        return {item["video"]["id"]: item for item in items}

    intro_frames = generate_pan(1, 4)
    frames = intro_frames + generate_pan(2, 12)
    source_id, unrelated_id = add_video("source", frames), add_video("other", generate_pan(3, 5))
    excerpt_id = add_video("excerpt", [np.fliplr(crop_image(frame)) for frame in frames[80:130]])
    episode_frames = intro_frames + generate_pan(4, 10)
    episode_id = add_video("episode", episode_frames, metadata='{"series": "pans"}')

    copies = get_copies(source_id)
    assert list(copies) == [excerpt_id, episode_id]
    assert [item["score"] for item in copies.values()] == pytest.approx([1, 4 / 14], abs=0.1)
    segment = {"query_start_s": 8, "query_end_s": 13, "start_s": 0, "end_s": 5}
    inverse = {"query_start_s": 0, "query_end_s": 5, "start_s": 8, "end_s": 13}
    assert copies[excerpt_id]["segments"] == [pytest.approx(segment, abs=0.6)]
    assert get_copies(excerpt_id)[source_id]["segments"] == [pytest.approx(inverse, abs=0.6)]
    assert get_copies(unrelated_id) == {}

    # As in a large library, the indexes supply the candidates, and each must pass the prefilter.
    with monkeypatch.context() as patch:
        for name in ("MAX_EXHAUSTIVE_VIDEOS", "MAX_UNFILTERED_PAIRS", "PAIR_BUDGET"):
            patch.setattr(copy_search, name, 0)
        assert list(get_copies(source_id)) == [excerpt_id, episode_id]

    assert list(get_copies(source_id, limit=1)) == [excerpt_id]
    assert list(get_copies(source_id, limit=1, metadata='{"series": "pans"}')) == [episode_id]
    items = api.get_json(f"/videos/{source_id}/similar", exclude_copies=True)["items"]
    assert {item["video"]["id"] for item in items} == {unrelated_id, episode_id}

    api.delete(f"/videos/{excerpt_id}").raise_for_status()
    assert list(get_copies(source_id)) == [episode_id]
    assert api.get(f"/videos/{excerpt_id}/copies").status_code == 404
