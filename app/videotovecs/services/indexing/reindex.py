"""Moving a collection to another profile. Until the switch, queries use the earlier features."""

from collections.abc import Callable
from dataclasses import asdict, dataclass

from videotovecs.algorithms.feature_profile import DetectorName, Profile
from videotovecs.db.models import Video
from videotovecs.db.states import QueueName
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.services.bootstrap import get_configured_profile
from videotovecs.services.context import AppContext
from videotovecs.services.events import record_event
from videotovecs.services.jobs.enqueue import enqueue_learning_job, notify_after_commit
from videotovecs.services.taxonomy.embeddings import add_missing_genre_embeddings
from videotovecs.services.videos.lifecycle import mark_video_failed
from videotovecs.services.videos.service import WRITE_BATCH_SIZE, delete_features


@dataclass(frozen=True)
class ReindexProgress:
    profile: Profile
    done_count: int
    total_count: int
    failed_count: int
    """Videos that could not be analyzed again. They block the switch."""
    model_error: str | None
    """Why a worker cannot load the new models."""


def start_reindex(context: AppContext, detector: DetectorName | None, *, drop_failed: bool) -> None:
    """Re-index with `detector`, or else with the one that the settings specify."""
    settings = context.settings
    if detector is not None:
        settings = settings.model_copy(update={"detector": detector})
    with context.read() as uow:
        profile = get_configured_profile(settings, uow.collection.profiles[-1])
    request_profile(context, profile, drop_failed=drop_failed)


def request_profile(context: AppContext, profile: Profile, *, drop_failed: bool = False) -> None:
    """Start a re-index, retry its failed videos, or, given the active profile, cancel it."""
    with context.write(exclusive=True) as uow:
        collection = uow.collection
        if profile != collection.pending_profile:
            uow.jobs.delete_reindex_jobs()
            is_active = profile == collection.profile
            collection.pending_profile_json = None if is_active else asdict(profile)
        elif drop_failed:
            stalled_pks = uow.features.list_stalled(collection.profile.id, profile.id)
            for video in uow.videos.lock_by_pks(stalled_pks):
                _mark_reindex_failed(context, uow, video)
        if collection.pending_profile is not None:
            uow.jobs.insert_reindex_jobs(
                uow.features.select_unconverted(collection.profile.id, profile.id, stalled=True)
            )
            notify_after_commit(context, uow, QueueName.INGEST_LOW)
        enqueue_learning_job(context, uow, immediate=True)


def get_reindex_progress(uow: UnitOfWork) -> ReindexProgress | None:
    profile, pending_profile = uow.collection.profile, uow.collection.pending_profile
    if pending_profile is None:
        return None
    total_count = uow.features.count(profile.id)
    remaining_count = uow.features.count_unconverted(profile.id, pending_profile.id, stalled=False)
    failed_count = uow.features.count_unconverted(profile.id, pending_profile.id, stalled=True)
    model_errors = [worker.model_error for worker in uow.workers.list_alive() if worker.model_error]
    model_error = max(model_errors, default=None)
    done_count = total_count - remaining_count
    return ReindexProgress(pending_profile, done_count, total_count, failed_count, model_error)


def get_switchable_profile(uow: UnitOfWork) -> Profile | None:
    """Return the pending profile if every indexed video has features under it."""
    profile, pending_profile = uow.collection.profile, uow.collection.pending_profile
    if pending_profile is None:
        return None
    remaining_count = uow.features.count_unconverted(profile.id, pending_profile.id, stalled=False)
    return None if remaining_count else pending_profile


def switch_profile(context: AppContext, uow: UnitOfWork, profile: Profile) -> None:
    """Activate the pending profile. `uow` holds the exclusive collection lock."""
    add_missing_genre_embeddings(context, uow, profile)
    uow.collection.profile_json, uow.collection.pending_profile_json = asdict(profile), None
    uow.collection.increase_revision()
    enqueue_learning_job(context, uow)


def delete_unused_features(context: AppContext, on_progress: Callable[[], None]) -> None:
    """Delete the vector indexes and the features of profiles that are no longer in use."""
    with context.autocommit() as uow:
        uow.vector_indexes.drop_unused(profile.id for profile in uow.collection.profiles)
    while True:
        with context.write() as uow:
            profile_ids = [profile.id for profile in uow.collection.profiles]
            video_pks = uow.features.list_videos_with_other_profiles(profile_ids, WRITE_BATCH_SIZE)
            if not video_pks:
                return
            uow.videos.lock_by_pks(video_pks)
            delete_features(context, uow, video_pks, profile_ids)
        on_progress()


def _mark_reindex_failed(context: AppContext, uow: UnitOfWork, video: Video) -> None:
    delete_features(context, uow, [video.pk])
    video.shot_count = video.predicted_genre = video.predicted_labels = video.confidence = None
    detail = "It could not be analyzed with the new profile. See its warnings."
    mark_video_failed(video, "reindex_failed", detail)
    record_event(uow, "video.failed", video)
