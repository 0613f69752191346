"""Re-indexing with real models and real worker processes."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.support.polling import wait_until
from tests.support.reindex_helpers import set_outdated_profile
from tests.support.service_harness import run_fresh_service
from tests.support.video_fixtures import create_unique_video

pytestmark = pytest.mark.slow

PRESERVED_FIELDS = ("id", "external_id", "genre", "labels", "sha256", "status")


@pytest.fixture
def outdated_service(tmp_path):
    """A library of two videos, indexed with a profile other than the default."""
    with run_fresh_service() as service:
        set_outdated_profile(service)
        fields = {"genre": "sports", "labels": ["goal", "crowd"], "external_id": "cms-1"}
        service.api.add_video(create_unique_video(tmp_path), **fields)
        service.api.add_video(create_unique_video(tmp_path), genre="cooking")
        service.api.wait_until_idle()
        yield service


def list_preserved_fields(api):
    return [{name: video[name] for name in PRESERVED_FIELDS} for video in api.iterate_videos()]


def list_profile_ids(service, video):
    query = "SELECT profile_id FROM features JOIN videos ON videos.pk = video_pk WHERE id = %s"
    return {profile_id for (profile_id,) in service.execute_sql(query, [video["id"]])}


def list_referenced_files(service):
    query = "SELECT storage_key FROM videos UNION SELECT images_key FROM features"
    return {service.data_dir / "files" / key for (key,) in service.execute_sql(query)}


def test_queries_use_the_old_features_until_the_profile_switches(outdated_service, tmp_path):
    service, api = outdated_service, outdated_service.api
    old_profile, fields_before = api.get_json("/stats")["profile"], list_preserved_fields(api)
    url = f"/videos/{fields_before[0]['id']}"
    old_features = api.get_json(f"{url}/features")

    with service.pause_worker("learning"):
        with service.pause_worker("ingest"):
            output = json.loads(service.run_cli("reindex", "--json", detector="detr").stdout)
            new_profile = output["reindex"]["profile"]
            initial_progress = api.get_json("/stats")["reindex"]
        new_video = api.add_video(create_unique_video(tmp_path))
        wait_until(lambda: api.get_json("/stats")["reindex"]["done"] == 3)

        assert initial_progress == {
            "profile": new_profile,
            "done": 0,
            "total": 2,
            "failed": 0,
            "problem": None,
        }
        assert list_profile_ids(service, new_video) == {old_profile, new_profile}
        assert api.get_json(f"{url}/features") == old_features
        new_features = api.get_json(f"/videos/{new_video['id']}/features")
        assert new_features["profile"] == old_profile != new_profile
        assert len(api.get_json(f"{url}/similar", metric="dffm")["items"]) == 2
    result = service.run_cli("reindex", "--detector", "detr", "--wait")
    api.wait_until_idle()

    assert result.stdout == f"The library uses the profile {new_profile}.\n"
    assert api.get_json("/stats")["profile_details"]["detector_size"] == 480
    assert api.get_json(f"{url}/features")["profile"] == new_profile
    assert len(api.get_json(f"{url}/similar", metric="dffm")["items"]) == 2
    assert list_preserved_fields(api)[1:] == fields_before
    row_counts = service.execute_sql("SELECT profile_id, count(*) FROM features GROUP BY 1")
    assert row_counts == [(new_profile, 3)]
    wait_until(lambda: service.list_stored_files() == list_referenced_files(service))
    assert len(service.list_stored_files()) == 6


def test_models_that_do_not_load_are_reported_and_block_no_upload(tmp_path):
    weights_path = tmp_path / "wrong.safetensors"
    save_file({"other": np.zeros(1, np.float32)}, weights_path)
    with run_fresh_service(retinanet_weights=weights_path) as service:
        service.api.add_video(create_unique_video(tmp_path))
        result = service.run_cli("reindex", "--detector", "retinanet", "--wait")
        assert result.returncode == 1
        assert "wrong.safetensors" in result.stderr
        service.api.add_video(create_unique_video(tmp_path))
        progress = service.api.get_json("/stats")["reindex"]
        assert (progress["done"], progress["total"]) == (0, 2)
