"""A video that kills its worker's process is not retried forever."""

import pytest

from tests.support.video_fixtures import create_unique_video
from videotovecs.db.states import QueueName
from videotovecs.services.indexing.jobs import claim_job
from videotovecs.services.jobs.recovery import recover_jobs


@pytest.mark.parametrize(("death_count", "error_code"), [(11, None), (12, "worker_crashed")])
def test_a_video_fails_at_the_twelfth_death_of_its_worker(
    servers, tmp_path, death_count, error_code
):
    with servers.run_service(workers=False) as service:
        video = service.api.upload_video(create_unique_video(tmp_path), wait=0).json()
        for _ in range(death_count):
            queues = [QueueName.INGEST]
            assert claim_job(service.context, "no heartbeat", queues, include_long_running=True)
            recover_jobs(service.context.database)
            service.execute_sql("UPDATE jobs SET not_before = now()")
        service.start_workers()
        assert (service.api.wait_for_video(video)["error"] or {}).get("code") == error_code
