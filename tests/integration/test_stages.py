"""Optional stages, through stages that this test registers."""

from collections import Counter

import pytest

from tests.support.video_fixtures import create_unique_video
from videotovecs.db.states import Status
from videotovecs.exceptions import InvalidInputError
from videotovecs.services.indexing.jobs import complete_optional_stage, enqueue_outdated_stages
from videotovecs.services.indexing.stages import OPTIONAL_STAGES, StageSpec
from videotovecs_worker.stages import STAGE_FUNCTIONS


@pytest.fixture
def register_stage(monkeypatch):
    """Register a stage that records its runs in `register_stage.runs`, and then calls `action`."""

    def register(spec, action=lambda run: Status.READY):
        def run_stage(run):
            with run.open_original() as path:
                assert path.stat().st_size == run.claimed.video.size_bytes
            register.runs.append(spec.name)
            status = action(run)
            complete_optional_stage(run.context, run.claimed, lambda uow, video: status)

        monkeypatch.setitem(OPTIONAL_STAGES, spec.name, spec)
        monkeypatch.setitem(STAGE_FUNCTIONS, spec.name, run_stage)

    register.runs = []
    return register


def read_stages(service):
    service.api.wait_until_idle()
    [row] = service.execute_sql("SELECT stage_statuses, stage_versions FROM videos")
    return row


def test_a_stage_runs_after_its_prerequisites(empty_service, register_stage, tmp_path):
    register_stage(StageSpec("second", 1, ("first",)), lambda run: Status.SKIPPED)
    register_stage(StageSpec("first", 3))
    empty_service.api.add_video(create_unique_video(tmp_path))
    statuses, versions = read_stages(empty_service)
    assert register_stage.runs == ["first", "second"]
    assert statuses == {"first": "ready", "second": "skipped"}
    assert (versions["first"], versions["second"]) == (3, 1)


def test_adding_or_changing_a_stage_recomputes_only_that_one(
    empty_service, register_stage, tmp_path
):
    register_stage(StageSpec("old", 1))
    video = empty_service.api.add_video(create_unique_video(tmp_path))
    read_stages(empty_service)
    features_pks = empty_service.execute_sql("SELECT pk FROM features")
    for version in (1, 1, 2):
        register_stage(StageSpec("new", version))
        enqueue_outdated_stages(empty_service.context)
        assert read_stages(empty_service)[1]["new"] == version
    assert register_stage.runs == ["old", "new", "new"]
    assert empty_service.execute_sql("SELECT pk FROM features") == features_pks

    empty_service.api.post(f"/videos/{video['id']}/reprocess?wait=600")
    read_stages(empty_service)
    assert Counter(register_stage.runs) == {"old": 2, "new": 3}


def test_a_failed_stage_leaves_the_video_ready(empty_service, register_stage, tmp_path):
    def reject_input(run):
        raise InvalidInputError("bad_track", "The track cannot be decoded.")

    register_stage(StageSpec("broken", 1), reject_input)
    video = empty_service.api.add_video(create_unique_video(tmp_path))
    assert read_stages(empty_service)[0] == {"broken": "failed"}
    video = empty_service.api.get_json(f"/videos/{video['id']}")
    assert (video["status"], video["error"]) == ("ready", None)
    assert video["warnings"] == [
        "The broken stage failed (bad_track): The track cannot be decoded."
    ]
    enqueue_outdated_stages(empty_service.context)
    read_stages(empty_service)
    assert register_stage.runs == ["broken"]
