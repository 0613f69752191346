"""Committing the result of the `visual` stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from videotovecs.algorithms.dffm import COCO_CLASSES
from videotovecs.algorithms.distances import compute_mean_vector
from videotovecs.algorithms.feature_profile import Profile
from videotovecs.algorithms.types import Detections, KeyframeFeatures
from videotovecs.db.array_codecs import DFFM_CODEC, SCENE_CODEC
from videotovecs.db.models import Features, Job
from videotovecs.db.states import VISUAL_STAGE_NAME, JobKind, QueueName, Status
from videotovecs.exceptions import JobInterruptedError, LeaseLostError
from videotovecs.services.classification.predictions import store_prediction
from videotovecs.services.clustering.assignment import assign_to_clusterings
from videotovecs.services.clustering.service import create_first_clustering
from videotovecs.services.context import AppContext
from videotovecs.services.events import record_event
from videotovecs.services.indexing.jobs import (
    ClaimedJob,
    JobTransaction,
    finish_stage,
    lock_claimed_job,
    open_job_transaction,
    renew_lease,
    requeue_job,
)
from videotovecs.services.indexing.stages import VISUAL_STAGE
from videotovecs.services.jobs.enqueue import enqueue_learning_job, enqueue_visual_stage
from videotovecs.services.videos.lifecycle import reset_optional_stages
from videotovecs.services.videos.service import delete_features
from videotovecs.services.videos.video_file import discard_standby_file, swap_standby_file

_SCORE_DECIMALS = 6
_BOX_DECIMALS = 5
"""A tenth of a pixel at 8K."""


@dataclass(frozen=True)
class VisualResult:
    sha256: str
    content_type: str
    duration_s: float
    width: int
    height: int
    warnings: Sequence[str]
    shots: Sequence[tuple[float, float]]
    keyframe_times_s: Sequence[float]
    fingerprints: bytes
    images_key: str
    """From `GarbageCollector.store_file`."""
    image_ends: Sequence[int]
    features: Mapping[Profile, Sequence[KeyframeFeatures]]
    step_durations_s: Mapping[str, float]


def record_source_change(
    context: AppContext, claimed: ClaimedJob, size_bytes: int, version: str
) -> None:
    """Record that the in-place source was overwritten, so its hash is unknown until it is read.

    Any job but the `visual` stage is replaced by that stage, since the video's features are
    outdated too. That raises JobInterruptedError.
    """
    with open_job_transaction(context, claimed) as transaction:
        uow, video = transaction.uow, transaction.video
        if video.storage_key is None:
            video.sha256, video.size_bytes, video.source_version = None, size_bytes, version
            record_event(uow, "video.updated", video)
        # An upload of the earlier bytes may have been stored since the claim.
        is_visual = (transaction.job.kind, claimed.stage) == (JobKind.STAGE, VISUAL_STAGE_NAME)
        is_superseded = not is_visual or video.storage_key is not None
        if is_superseded:
            if video.status == Status.FAILED:
                swap_standby_file(video)
            enqueue_visual_stage(context, uow, video, "low")
    if is_superseded:
        raise JobInterruptedError


def complete_visual_stage(context: AppContext, claimed: ClaimedJob, result: VisualResult) -> None:
    """Store a video's features, prediction and cluster in one transaction.

    Raises LeaseLostError, or JobInterruptedError if the profile changed since the claim.
    """
    try:
        _commit_result(context, claimed, result)
    except (LeaseLostError, JobInterruptedError) as error:
        # After any other error the commit may have succeeded, so the images must stay.
        with context.database.write() as uow:
            context.garbage_collector.discard_file(uow, result.images_key)
        if isinstance(error, JobInterruptedError):
            requeue_job(context, claimed)
        raise


def _commit_result(context: AppContext, claimed: ClaimedJob, result: VisualResult) -> None:
    rows = [_build_features_row(claimed, result, profile) for profile in result.features]
    with context.database.write(context.collection_pk) as uow:
        for row in rows:
            uow.keyframe_search.insert_keyframes(row, partial(renew_lease, context, claimed))
        needs_clustering = uow.collection.clustering_pk is None
        uow.lock_collection(exclusive=needs_clustering)
        transaction = lock_claimed_job(uow, claimed)
        collection, video = uow.collection, transaction.video
        is_reindex = transaction.job.kind == JobKind.REINDEX
        if (
            collection.pending_profile if is_reindex else collection.profile
        ) not in result.features:
            raise JobInterruptedError
        delete_features(context, uow, [video.pk], [collection.profile.id] if is_reindex else [])
        context.garbage_collector.cancel_deletion(uow, result.images_key)
        for row in rows:  # The learning job deletes one whose profile is no longer in use.
            uow.features.add(row)
        if is_reindex:
            uow.jobs.delete(transaction.job)
        else:
            _mark_ready(context, transaction, result)
        if collection.pending_profile and collection.pending_profile not in result.features:
            job = Job(kind=JobKind.REINDEX, stage=VISUAL_STAGE_NAME, queue=QueueName.INGEST_LOW)
            job.video_pk, job.is_long_running = video.pk, True
            uow.jobs.add(job)
        assign_to_clusterings(uow, video.pk, {row.profile_id for row in rows})
        if needs_clustering and collection.clustering_pk is None:
            create_first_clustering(uow)
        uow.counters.increment("stage_seconds", result.step_durations_s)
        uow.counters.increment("indexed", {claimed.queue: 1})
        enqueue_learning_job(context, uow)


def _mark_ready(context: AppContext, transaction: JobTransaction, result: VisualResult) -> None:
    uow, video = transaction.uow, transaction.video
    store_prediction(context, uow, video)
    discard_standby_file(context, uow, video)
    video.sha256, video.content_type = result.sha256, result.content_type
    video.duration_s, video.shot_count = result.duration_s, len(result.shots)
    video.width, video.height = result.width, result.height
    video.warnings = list(result.warnings)
    reset_optional_stages(video)
    record_event(uow, "video.ready", video)
    finish_stage(transaction, VISUAL_STAGE, Status.READY)


def _build_features_row(claimed: ClaimedJob, result: VisualResult, profile: Profile) -> Features:
    keyframes = result.features[profile]
    scene = np.stack([keyframe.scene for keyframe in keyframes])
    dffm = np.stack([keyframe.dffm for keyframe in keyframes])
    class_indexes = {
        index for keyframe in keyframes for index in keyframe.detections.classes.tolist()
    }
    mean_scene = compute_mean_vector(scene)
    return Features(
        video_pk=claimed.video.pk,
        profile_id=profile.id,
        mean_scene=mean_scene,
        mean_dffm=DFFM_CODEC.encode(dffm.mean(axis=0)),
        objects=sorted(COCO_CLASSES[index] for index in class_indexes),
        times=list(result.keyframe_times_s),
        scene=SCENE_CODEC.encode(scene),
        dffm=DFFM_CODEC.encode(dffm),
        shots=list(result.shots),
        detections=[_serialize_detections(keyframe.detections) for keyframe in keyframes],
        fingerprints=result.fingerprints,
        images_key=result.images_key,
        image_ends=list(result.image_ends),
        thumbnail_index=int(np.argmax(scene @ mean_scene)),
        started_at=claimed.started_at,
    )


def _serialize_detections(detections: Detections) -> list[tuple[str, float, list[float]]]:
    columns = (detections.classes.tolist(), detections.scores.tolist(), detections.boxes.tolist())
    return [
        (
            COCO_CLASSES[class_index],
            round(score, _SCORE_DECIMALS),
            [round(coordinate, _BOX_DECIMALS) for coordinate in box],
        )
        for class_index, score, box in zip(*columns, strict=True)
    ]
