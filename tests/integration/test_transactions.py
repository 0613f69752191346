"""Overlapping transactions, in the orders in which each guarantee would otherwise break."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest

from tests.support.factories import generate_keyframe_features, seed_video
from tests.support.polling import wait_until
from videotovecs.db.models import Collection
from videotovecs.db.repositories.filters import VideoFilters
from videotovecs.db.repositories.videos import VideoQuery
from videotovecs.db.states import QueueName, Status
from videotovecs.exceptions import NotFoundError
from videotovecs.services import events
from videotovecs.services.bootstrap import create_vector_indexes
from videotovecs.services.classification.predictions import predict_categories
from videotovecs.services.clustering import service as clustering
from videotovecs.services.jobs.enqueue import enqueue_learning_job
from videotovecs.services.jobs.learning_job import claim_learning_job
from videotovecs.services.stats import get_stats
from videotovecs.services.taxonomy.default_genres import add_default_genres
from videotovecs.services.videos import lifecycle
from videotovecs.services.videos.pagination import list_videos
from videotovecs.services.videos.schemas import Edit
from videotovecs.services.videos.service import delete_video, edit_video, get_video, lock_video


def seed_videos(context, video_count, **columns):
    rng = np.random.default_rng(video_count)
    return [
        seed_video(context, generate_keyframe_features(index % 2, 2, rng), **columns)
        for index in range(video_count)
    ]


def test_an_edit_commits_while_another_video_is_being_written(context):
    first_id, second_id = seed_videos(context, 2)
    with context.write() as uow:
        lock_video(uow, first_id).genre = "music"
        uow.flush()
        assert edit_video(context, second_id, Edit(genre="music")).genre == "music"
    with context.read() as uow:
        assert get_stats(uow, context.settings).genres == {"music": 2}


def test_a_cursor_does_not_skip_an_event_that_commits_late(context):
    early_id, late_id = seed_videos(context, 2)
    cursor = events.list_events(context, 0, 100)[-1].position
    with context.write() as uow:
        events.record_event(uow, "video.updated", lock_video(uow, late_id))
        uow.flush()
        edit_video(context, early_id, Edit(title="committed first"))
        [first] = events.list_events(context, cursor, 100)
    [second] = events.list_events(context, first.position, 100)
    assert (first.video_id, second.video_id) == (early_id, late_id)


def test_a_learning_job_starts_after_the_writers_that_rely_on_it(context):
    with context.write() as uow:
        enqueue_learning_job(context, uow, immediate=True)
    with ThreadPoolExecutor(1) as pool:
        with context.write() as uow:
            uow.jobs.insert_learning_job(delay_s=0)  # It finds the waiting job, and adds none.
            claim = pool.submit(claim_learning_job, context, "worker", threading.Event())
            driver_connection = uow.jobs._get_driver_connection()
            query = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
            wait_until(lambda: claim.done() or driver_connection.execute(query).fetchall())
            assert not claim.done()
        assert claim.result() is not None


def test_post_commit_callbacks_run_once_and_not_after_a_rollback(context):
    calls = []

    def write_and_raise():
        with context.write() as uow:
            uow.add_after_commit("key", lambda: calls.append("rolled back"))
            raise RuntimeError

    with pytest.raises(RuntimeError):
        write_and_raise()
    with context.write() as uow:
        for _ in range(2):
            uow.add_after_commit("key", lambda: calls.append("committed"))
        assert calls == []
    assert calls == ["committed"]


def test_videos_that_change_during_a_clustering_are_all_in_it_at_the_switch(context):
    deleted_id, *_ = seed_videos(context, 12)
    run = clustering.build_automatic_clustering(None)
    with context.read() as uow:
        old_clustering_pk = uow.collection.clustering_pk
        result = clustering.compute_clustering(uow, run, uow.collection.profile.id, lambda: None)
    delete_video(context, deleted_id)
    seed_videos(context, 1)
    clustering.store_pending_clustering(context, run, result, lambda: None)
    seed_videos(context, 2)
    with context.read() as uow:
        assert uow.collection.clustering_pk == old_clustering_pk
        assert sum(cluster.size for cluster in clustering.list_clusters(uow, 0)) == 14
    with context.write(exclusive=True) as uow:
        clustering.activate_clustering(uow, run)
    clustering.delete_inactive_clusterings(context, lambda: None)
    with context.read() as uow:
        assert sum(cluster.size for cluster in clustering.list_clusters(uow, 0)) == 14
        assert uow.counters.count_by_cluster(old_clustering_pk) == {}


def test_repositories_see_one_collection(context):
    with context.write() as uow:
        collection = Collection(name="other", profile_json=asdict(uow.collection.profile))
        uow.collections.create(collection)
    other_context = context.for_collection(collection.pk)
    with other_context.write(exclusive=True) as uow:
        add_default_genres(uow)
        create_vector_indexes(uow)
    [own_id] = seed_videos(context, 1, external_id="same", genre="music")
    [other_id] = seed_videos(other_context, 1, external_id="same", genre="news")

    for scoped_context, video_id, genre in (
        (context, own_id, "music"),
        (other_context, other_id, "news"),
    ):
        assert {event.video_id for event in events.list_events(scoped_context, 0, 100)} == {
            video_id
        }
        with scoped_context.read() as uow:
            [video] = list_videos(uow, VideoQuery(), VideoFilters(), 10, None).videos
            stats = get_stats(uow, context.settings)
            assert (video.id, stats.genres, stats.videos["ready"]) == (video_id, {genre: 1}, 1)
            assert stats.queue.by_name[QueueName.LEARNING].waiting == 1
            assert list(predict_categories(scoped_context, uow, [1, 2])) == [video.pk]
            query = np.ones(768, np.float32)
            assert uow.vector_search.find_nearest(uow.collection.profile.id, query, 2) == [video.pk]
    with context.read() as uow, pytest.raises(NotFoundError):
        get_video(uow, other_id)


def test_a_transition_outside_the_state_machine_is_rejected(context):
    [video_id] = seed_videos(context, 1)
    with (
        context.read() as uow,
        pytest.raises(lifecycle.InvalidTransitionError, match="ready to proc"),
    ):
        lifecycle.set_stage_status(get_video(uow, video_id), "visual", Status.PROCESSING)
