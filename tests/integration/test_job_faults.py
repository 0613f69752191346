"""Errors injected into an indexing job count against the video only if it caused them."""

import errno
from contextlib import closing, suppress
from typing import NamedTuple
from unittest.mock import Mock

import psycopg
import pytest
from sqlalchemy import exc

from tests.support.factories import create_claimed_video
from tests.support.fake_models import FakeExtractor
from tests.support.service_harness import execute_sql
from videotovecs.db.ids import generate_id
from videotovecs.db.models import Video
from videotovecs.db.states import VISUAL_STAGE_NAME, QueueName, Status
from videotovecs.services.indexing import failure_attribution
from videotovecs.services.indexing.jobs import requeue_job
from videotovecs.services.jobs.recovery import recover_jobs
from videotovecs.services.videos.service import get_video
from videotovecs_worker.decoder_process import DecoderCrashError
from videotovecs_worker.indexing_runner import IndexingRunner
from videotovecs_worker.inference_batcher import InferenceBatcher
from videotovecs_worker.stages import STAGE_FUNCTIONS
from videotovecs_worker.worker_info import WorkerInfo

MAX_ATTEMPTS = 2
CLAIM_COUNT = 2 * MAX_ATTEMPTS


class Outcome(NamedTuple):
    error_code: str | None
    attempt_count: int


STILL_QUEUED = Outcome(None, CLAIM_COUNT)
FAILED = Outcome("source_unavailable", MAX_ATTEMPTS)


@pytest.fixture
def library_settings(servers, tmp_path):
    with servers.create_library(
        max_attempts=MAX_ATTEMPTS, source_roots=tmp_path.as_uri()
    ) as settings:
        yield settings


def create_queued_video(context, **columns):
    claimed = create_claimed_video(context, **columns)
    requeue_job(context, claimed)
    return claimed.video


@pytest.fixture
def queued_video(context):
    """A video with a stored file and a waiting job."""
    key = context.storage.generate_key("originals")
    with context.storage.open_spool_file() as file:
        file.write(b"content")
        context.storage.persist_file(file, key)
    return create_queued_video(context, storage_key=key)


def attempt_indexing(context, monkeypatch, video, error):
    """Raise `error` in each of up to `CLAIM_COUNT` attempts."""
    run_stage = Mock(side_effect=error)
    monkeypatch.setitem(STAGE_FUNCTIONS, VISUAL_STAGE_NAME, run_stage)
    worker = WorkerInfo((QueueName.INGEST, QueueName.INGEST_LOW), "cpu", 1)
    with closing(InferenceBatcher(FakeExtractor, 1, ())) as batcher:
        runner = IndexingRunner(context, worker, batcher)
        for _ in range(CLAIM_COUNT):
            with suppress(exc.TimeoutError, psycopg.OperationalError):
                runner.run_next_job()
            recover_jobs(context.database)  # `worker` has no heartbeat, so its job is requeued.
            execute_sql(context.settings.database_url, "UPDATE jobs SET not_before = now()")
    with context.read() as uow:
        return Outcome(get_video(uow, video.id).error_code, run_stage.call_count)


@pytest.mark.parametrize(
    "error",
    [exc.TimeoutError(), psycopg.OperationalError(), OSError(errno.ENOSPC, "No space left")],
    ids=["pool timeout", "psycopg", "full disk"],
)
def test_a_worker_fault_is_not_counted(context, monkeypatch, queued_video, error):
    assert attempt_indexing(context, monkeypatch, queued_video, error) == STILL_QUEUED


def test_a_repeated_io_error_fails_the_video(context, monkeypatch, queued_video):
    assert attempt_indexing(context, monkeypatch, queued_video, OSError(errno.EIO, "I/O")) == FAILED


@pytest.mark.parametrize(
    "error",
    [OSError(errno.EIO, "I/O"), FileNotFoundError(), DecoderCrashError("Stalled")],
    ids=repr,
)
def test_a_storage_outage_is_not_counted(context, monkeypatch, queued_video, error):
    directory = context.storage.get_blob("").path
    directory.rename(directory.with_name("unmounted"))
    assert attempt_indexing(context, monkeypatch, queued_video, error) == STILL_QUEUED


@pytest.mark.parametrize(
    ("unreadable_names", "expected"), [({"a"}, FAILED), ({"a", "b"}, STILL_QUEUED)]
)
def test_an_unreadable_source_fails_only_if_another_one_is_readable(
    context, monkeypatch, tmp_path, unreadable_names, expected
):
    error = OSError(errno.EIO, "I/O")
    video = create_queued_video(context, source_url=(tmp_path / "a").as_uri())
    with context.write() as uow:
        url = (tmp_path / "b").as_uri()
        uow.videos.add(
            Video(id=generate_id("video"), status=Status.READY, size_bytes=1, source_url=url)
        )

    def read_first_byte(blob):
        if blob.path.name in unreadable_names:
            raise error

    monkeypatch.setattr(failure_attribution, "_read_first_byte", read_first_byte)
    assert attempt_indexing(context, monkeypatch, video, error) == expected
