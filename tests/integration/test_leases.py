"""After a job is claimed again, only the newest attempt can write."""

import numpy as np
import pytest

from tests.support.factories import (
    WORKER_ID,
    create_claimed_video,
    create_visual_result,
    generate_keyframe_features,
)
from tests.support.service_harness import execute_sql
from videotovecs.exceptions import LeaseLostError
from videotovecs.services.events import publish_events
from videotovecs.services.indexing import jobs
from videotovecs.services.indexing.failure_attribution import count_crash
from videotovecs.services.indexing.visual import complete_visual_stage
from videotovecs.services.jobs.recovery import recover_jobs
from videotovecs.services.videos.service import get_video


def complete_job(context, claimed, shot_count=1):
    features = generate_keyframe_features(0, shot_count, np.random.default_rng(0))
    complete_visual_stage(
        context, claimed, create_visual_result(context, features, claimed.profiles)
    )


STALE_WRITES = {
    "complete": complete_job,
    "fail": lambda context, claimed: jobs.fail_job(context, claimed, "corrupt_video", "Stale."),
    "count_crash": lambda context, claimed: count_crash(context, claimed, "Stale"),
    "requeue": jobs.requeue_job,
    "renew_lease": lambda context, claimed: jobs.renew_lease(context, claimed, progress=0.5),
}


def read_video_state(context, video_id):
    def select_values(statement):
        return [value for (value,) in execute_sql(context.settings.database_url, statement)]

    publish_events(context)
    with context.read() as uow:
        video = get_video(uow, video_id)
    return {
        "status": video.status,
        "progress": video.progress,
        "keyframe_counts": select_values("SELECT cardinality(times) FROM features"),
        "events": select_values("SELECT type FROM events WHERE video_id IS NOT NULL"),
    }


@pytest.mark.parametrize("second_worker_id", [WORKER_ID, "other"])
@pytest.mark.parametrize("write_name", STALE_WRITES)
def test_a_stale_attempt_cannot_write_while_a_newer_one_runs(context, write_name, second_worker_id):
    stale = create_claimed_video(context)
    execute_sql(context.settings.database_url, "UPDATE jobs SET lease_until = now()")
    recover_jobs(context.database)
    current = jobs.claim_job(context, second_worker_id, [stale.queue], include_long_running=True)
    assert current.video.id == stale.video.id

    with pytest.raises(LeaseLostError):
        STALE_WRITES[write_name](context, stale)
    unchanged = {"status": "processing", "progress": 0, "keyframe_counts": [], "events": []}
    assert read_video_state(context, current.video.id) == unchanged

    complete_job(context, current, shot_count=3)
    completed = {"status": "ready", "progress": 1, "keyframe_counts": [3]}
    assert read_video_state(context, current.video.id) == completed | {"events": ["video.ready"]}
