"""A re-index to an encoder of another dimension."""

from dataclasses import replace

import pytest

from tests.support.polling import wait_until
from tests.support.video_fixtures import create_unique_video
from videotovecs.inference.registry import ENCODER_SPECS, SIGLIP
from videotovecs.services.indexing.reindex import request_profile

SMALL_DIMENSION = 64


def read_answers(api, video):
    path = f"/videos/{video['id']}"
    category = api.get_json(f"{path}/category")
    return {
        "dimension": len(api.get_json(f"{path}/features")["keyframes"][0]["scene"]),
        "similar_count": len(api.get_json(f"{path}/similar", limit=50)["items"]),
        "hit_count": len(api.get_json("/search", q="a street", limit=50)["items"]),
        "genres": {genre["name"] for genre in category["genres"]},
        "labels": {label["name"] for label in category["labels"]},
        "source": category["source"],
        "clustered_count": sum(cluster["size"] for cluster in api.get_json("/clusters")["items"]),
    }


@pytest.mark.slow
def test_two_encoders_of_different_dimensions_coexist_until_the_switch(
    empty_service, tmp_path, monkeypatch
):
    service, api = empty_service, empty_service.api
    (mean_path := tmp_path / "mean.txt").write_text("0\n" * SMALL_DIMENSION)
    encoder = replace(SIGLIP, name="small", revision="small", dimension=SMALL_DIMENSION)
    encoder = replace(encoder, image_mean_path=mean_path, text_mean_path=mean_path)
    monkeypatch.setitem(ENCODER_SPECS, encoder.id, encoder)
    for index in range(12):
        fields = {"genre": ("music", "news")[index % 2], "labels": [("odd", "even")[index % 2]]}
        video = api.add_video(create_unique_video(tmp_path), **fields)
    api.wait_until_idle()
    for target in ("genre", "labels"):
        api.post("/classifiers?wait=600", json={"target": target, "method": "linear"})
    api.wait_until_idle()
    with service.context.read() as uow:
        new_profile = replace(uow.collection.profile, scene_revision=encoder.id)

    with service.pause_worker("learning"):
        request_profile(service.context, new_profile)
        api.add_video(create_unique_video(tmp_path), genre="pottery")
        wait_until(lambda: api.get_json("/stats")["reindex"]["done"] == 13)
        query = "SELECT vector_dims(mean_scene), count(*) FROM features GROUP BY 1 ORDER BY 1"
        assert service.execute_sql(query) == [(SMALL_DIMENSION, 13), (SIGLIP.dimension, 13)]
        before = read_answers(api, video)
    api.wait_until_idle()

    assert api.get_json("/stats")["profile"] == new_profile.id
    assert (before["dimension"], before["source"]) == (SIGLIP.dimension, "trained")
    assert (before["clustered_count"], before["labels"]) == (13, {"odd", "even"})
    assert "pottery" in before["genres"]
    assert read_answers(api, video) == before | {"dimension": SMALL_DIMENSION}
    indexes = service.execute_sql(
        "SELECT indexdef FROM pg_indexes WHERE indexdef LIKE '%USING hnsw%'"
    )
    assert [new_profile.id in definition for (definition,) in indexes] == [True] * 4
