"""The learning job with injected errors, and after the deletion of a training video."""

import threading
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import psycopg
import pytest
from sqlalchemy import exc

from tests.support.factories import create_claimed_video, generate_keyframe_features, seed_video
from tests.support.fake_models import install_fake_encoders
from tests.support.service_harness import execute_sql
from videotovecs.algorithms.classification import training
from videotovecs.services.classification.service import (
    activate_classifier,
    get_classifier,
    list_classifiers,
    request_classifier,
)
from videotovecs.services.clustering import service as clustering
from videotovecs.services.context import AppContext
from videotovecs.services.indexing import reindex
from videotovecs.services.jobs import learning_job
from videotovecs.services.jobs.enqueue import enqueue_learning_job
from videotovecs.services.jobs.recovery import recover_jobs
from videotovecs.services.videos.schemas import Edit
from videotovecs.services.videos.service import delete_video, edit_video

VIDEO_COUNT = 12


@pytest.fixture(scope="module")
def trained_library_settings(servers):
    """Labeled videos and an active classifier. Only the first video has the label "private"."""
    rng = np.random.default_rng(0)
    with servers.create_library() as settings:
        with closing(AppContext(settings)) as context:
            install_fake_encoders(context)
            for index in range(VIDEO_COUNT):
                video_id = seed_video(context, generate_keyframe_features(index % 2, 2, rng))
                labels = [f"topic {index % 2}", *(["private"] if index == 0 else [])]
                edit_video(context, video_id, Edit(labels=labels))
            run_learning_job(context)
            assert get_active_classifier_id(context) is not None
        yield settings


@pytest.fixture
def library_settings(servers, trained_library_settings):
    with servers.copy_library(trained_library_settings) as settings:
        yield settings


@pytest.fixture
def video_ids(library_settings):
    rows = execute_sql(library_settings.database_url, "SELECT id FROM videos ORDER BY pk")
    return [video_id for (video_id,) in rows]


def run_learning_job(context):
    recover_jobs(context.database)  # The worker has no heartbeat, so its last job is requeued.
    with context.write() as uow:
        enqueue_learning_job(context, uow, immediate=True)
    learning_job.claim_learning_job(context, "test", threading.Event()).run()


def get_active_classifier_id(context):
    with context.read() as uow:
        return uow.collection.label_classifier_id


def load_classifier(context, classifier_id):
    with context.read() as uow:
        return get_classifier(uow, classifier_id)


def get_latest_error_code(context):
    with context.read() as uow:
        return list_classifiers(uow)[0].error_code


def list_reported_labels(context):
    with context.read() as uow:
        return {row["name"] for run in list_classifiers(uow) for row in run.report["per_label"]}


def make_new_classifiers_score_worse(monkeypatch):
    train_classifier = training.train_classifier

    def train_worse_classifier(*arguments, **options):
        return replace(train_classifier(*arguments, **options), matches_baselines=False)

    monkeypatch.setattr(training, "train_classifier", train_worse_classifier)


def inject_error(monkeypatch, module, function_name, error):
    mock = Mock(side_effect=error)
    monkeypatch.setattr(module, function_name, mock)
    return mock


@pytest.mark.parametrize("is_stored_by_0_1_0", [False, True])
def test_deleting_a_video_replaces_the_classifier_and_removes_its_labels(
    context, video_ids, monkeypatch, is_stored_by_0_1_0
):
    previous_id = get_active_classifier_id(context)
    assert "private" in list_reported_labels(context)
    if is_stored_by_0_1_0:
        execute_sql(context.settings.database_url, "UPDATE classifiers SET training_set = NULL")
    make_new_classifiers_score_worse(monkeypatch)
    create_claimed_video(context)  # An indexing backlog postpones other retraining.
    delete_video(context, video_ids[0])
    run_learning_job(context)
    active_classifier = load_classifier(context, get_active_classifier_id(context))
    assert active_classifier.video_count == VIDEO_COUNT - 1
    assert list_reported_labels(context) == {"topic 0", "topic 1"}

    activate_classifier(context, previous_id)
    run_learning_job(context)
    assert get_active_classifier_id(context) == previous_id


def test_deleting_a_video_outside_the_training_set_keeps_the_classifier(
    context, video_ids, monkeypatch
):
    previous_id = get_active_classifier_id(context)
    make_new_classifiers_score_worse(monkeypatch)
    edit_video(context, video_ids[1], Edit(labels=["topic 0"]))
    features = generate_keyframe_features(0, 2, np.random.default_rng(1))
    delete_video(context, seed_video(context, features))
    run_learning_job(context)
    assert get_active_classifier_id(context) == previous_id


def test_a_failed_automatic_run_is_listed_once_and_deactivates_its_predecessor(
    context, video_ids, monkeypatch
):
    train_mock = inject_error(monkeypatch, training, "train_classifier", KeyError("injected"))
    delete_video(context, video_ids[0])
    for _ in range(2):
        run_learning_job(context)
    assert get_latest_error_code(context) == "learning_failed"
    assert (train_mock.call_count, get_active_classifier_id(context)) == (1, None)


def test_a_run_that_raises_fails_and_the_other_steps_run(context, monkeypatch):
    inject_error(monkeypatch, training, "train_classifier", RuntimeError("injected"))
    inject_error(monkeypatch, learning_job, "refresh_predictions", TypeError("injected"))
    inject_error(monkeypatch, reindex, "delete_unused_features", psycopg.DataError("injected"))
    classifier_id = request_classifier(context, "labels", "linear", activate=True)
    clustering_id = clustering.request_clustering(context, "scene", k=2)
    run_learning_job(context)
    classifier = load_classifier(context, classifier_id)
    assert (classifier.status, classifier.error_detail) == ("failed", "injected.")
    with context.read() as uow:
        assert clustering.get_clustering(uow, clustering_id).status == "ready"
    assert execute_sql(context.settings.database_url, "SELECT pk FROM jobs") == []


def test_a_reindex_switches_although_training_and_clustering_raise(context, monkeypatch):
    with context.write(exclusive=True) as uow:
        # Every video already has the features of this profile.
        uow.collection.pending_profile_json = uow.collection.profile_json
    inject_error(monkeypatch, training, "train_classifier", RuntimeError("injected"))
    cluster_mock = inject_error(monkeypatch, clustering, "compute_clustering", RuntimeError())
    run_learning_job(context)
    with context.read() as uow:
        assert uow.collection.pending_profile is None
    assert cluster_mock.called


@pytest.mark.parametrize("error", [exc.TimeoutError(), psycopg.OperationalError()])
def test_a_database_outage_fails_no_run(context, monkeypatch, error):
    classifier_id = request_classifier(context, "labels", "linear", activate=True)
    with monkeypatch.context() as patch:
        inject_error(patch, training, "train_classifier", error)
        with pytest.raises(type(error)):
            run_learning_job(context)
    run_learning_job(context)
    assert load_classifier(context, classifier_id).status == "ready"


@pytest.mark.parametrize("is_automatic", [False, True])
def test_a_run_that_always_kills_the_process_fails(context, monkeypatch, is_automatic):
    inject_error(monkeypatch, training, "train_classifier", SystemExit())
    if is_automatic:
        execute_sql(context.settings.database_url, "UPDATE classifiers SET fingerprint = NULL")
    else:
        request_classifier(context, "labels", "linear", activate=False)
    for _ in range(learning_job.MAX_ATTEMPTS):
        with pytest.raises(SystemExit):
            run_learning_job(context)
    run_learning_job(context)
    assert get_latest_error_code(context) == "learning_failed"
