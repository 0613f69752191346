"""Videos with given features, committed by the transaction that ends the `visual` stage.

For tests of what follows indexing, which need more videos than there is time to decode.
"""

import secrets
from datetime import UTC, datetime

import numpy as np

from tests.support.fake_models import build_keyframe_features
from videotovecs.algorithms.dffm import CONVPV_DIMENSION
from videotovecs.algorithms.types import l2_normalize
from videotovecs.db.ids import generate_id
from videotovecs.db.models import Video
from videotovecs.db.states import VISUAL_STAGE_NAME
from videotovecs.services.indexing.jobs import ClaimedJob
from videotovecs.services.indexing.visual import VisualResult, complete_visual_stage
from videotovecs.services.jobs.enqueue import enqueue_visual_stage
from videotovecs.services.videos.lifecycle import start_job

WORKER_ID = "seeding"
LEASE_S = 60
SCENE_DIMENSION = 768
"""That of the default encoder."""


def generate_keyframe_features(topic, keyframe_count, rng, dimension=SCENE_DIMENSION):
    """Return keyframes near a direction that `topic` seeds, with an object of class `topic`."""
    center = l2_normalize(np.random.default_rng(topic).normal(size=dimension))
    return [
        build_keyframe_features(
            topic,
            rng.random(CONVPV_DIMENSION, dtype=np.float32),
            l2_normalize(center + l2_normalize(rng.normal(size=dimension))),
        )
        for _ in range(keyframe_count)
    ]


def create_visual_result(context, features, profiles):
    """Return a result with one shot of 1 s for each of `features`, and store its empty images."""
    with context.storage.open_spool_file() as images_file:
        images_key = context.garbage_collector.store_file(images_file, "keyframes")
    keyframe_count = len(features)
    return VisualResult(
        sha256=secrets.token_hex(32),
        content_type="video/mp4",
        duration_s=keyframe_count,
        width=320,
        height=240,
        warnings=[],
        shots=[(start_s, start_s + 1) for start_s in range(keyframe_count)],
        keyframe_times_s=[start_s + 0.5 for start_s in range(keyframe_count)],
        fingerprints=b"",
        images_key=images_key,
        image_ends=[0] * keyframe_count,
        features=dict.fromkeys(profiles, features),
        step_durations_s={"decode": 0},
    )


def create_claimed_video(context, **columns):
    """Insert a video and claim its job in one transaction, so that no worker can claim it."""
    video = Video(**{"id": generate_id("video"), "size_bytes": 1} | columns)
    with context.autocommit() as uow:
        uow.workers.record_heartbeat(WORKER_ID, [], "cpu", None)
    with context.write() as uow:
        enqueue_visual_stage(context, uow, video, "low")  # It notifies no worker.
        job = uow.jobs.find_for_video(video.pk, VISUAL_STAGE_NAME)
        return ClaimedJob(
            lease=start_job(job, video, WORKER_ID, LEASE_S),
            stage=VISUAL_STAGE_NAME,
            queue=job.queue,
            is_long_running=False,
            video=video,
            profiles=uow.collection.profiles,
            suspect_checksums=frozenset(),
            worker_death_count=0,
            started_at=datetime.now(UTC),
        )


def seed_video(context, features, **columns):
    """Add a ready video, and return its id. `columns` are attributes of `db.models.Video`."""
    claimed = create_claimed_video(context, **columns)
    result = create_visual_result(context, features, claimed.profiles)
    complete_visual_stage(context, claimed, result)
    return claimed.video.id
