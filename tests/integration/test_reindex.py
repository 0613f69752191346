"""A library whose profile differs from the one that the settings specify."""

import pytest

from tests.support.reindex_helpers import set_outdated_profile
from tests.support.video_fixtures import create_unique_video


@pytest.fixture
def service(servers):
    """A DETR library, served with the setting for RetinaNet."""
    with servers.run_service(detector="retinanet") as service:
        yield service


def test_a_library_keeps_its_profile_under_another_setting_and_logs_a_warning(service):
    stats = service.api.get_json("/stats")

    assert stats["profile"].startswith("detr-")
    assert stats["configured_profile"].startswith("retinanet-")
    assert stats["reindex"] is None
    assert f"keeps {stats['profile']} until you run `videotovecs reindex`" in service.read_log()


@pytest.mark.slow
def test_a_video_that_fails_blocks_the_switch_until_it_is_dropped(service, tmp_path):
    set_outdated_profile(service)
    video = service.api.add_video(create_unique_video(tmp_path))
    (original,) = service.list_stored_originals()
    original.unlink()

    blocked_result = service.run_cli("reindex", "--wait", detector="detr")
    drop_result = service.run_cli("reindex", "--wait", "--drop-failed", detector="detr")

    assert blocked_result.returncode == 1
    assert "1 video could not be re-indexed" in blocked_result.stderr
    assert "--drop-failed" in blocked_result.stderr
    assert drop_result.returncode == 0
    assert service.api.wait_for_video(video)["error"]["code"] == "reindex_failed"
