"""The learning job: all the training, clustering and switching that one collection is due."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.db.errors import is_database_outage
from videotovecs.db.models import Classifier, Clustering, LearningRun
from videotovecs.db.repositories.classifiers import ExampleSummary
from videotovecs.db.repositories.jobs import Lease
from videotovecs.db.repositories.learning_runs import RunT
from videotovecs.db.states import QueueName, Status
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import JobInterruptedError, LeaseLostError, summarize_exception
from videotovecs.services.bootstrap import create_vector_indexes
from videotovecs.services.classification import training
from videotovecs.services.classification.predictions import refresh_predictions
from videotovecs.services.classification.service import (
    find_active_classifier,
    set_active_classifier,
)
from videotovecs.services.classification.training_sets import includes_deleted_video, redact_reports
from videotovecs.services.clustering import service as clustering
from videotovecs.services.context import AppContext
from videotovecs.services.indexing import reindex
from videotovecs.services.taxonomy.embeddings import encode_missing_genres
from videotovecs.services.videos.lifecycle import start_job

logger = logging.getLogger(__name__)

LEASE_S = 900
"""One fit on a large collection reports no progress for minutes."""
TARGETS = ("genre", "labels")
MIN_LABELED_VIDEOS = 10
"""Fewer videos give no estimate of a label's frequency, so all its scores would be too high."""
MIN_CHANGE_WHILE_INDEXING = 0.5
"""While videos wait to be indexed, a count must change by this fraction to trigger a new run."""
MIN_CHANGE_WHEN_IDLE = 0.05
MAX_ATTEMPTS = 5
"""Claims of one job before its runs fail. It ends a loop of process deaths or expired leases."""
_FAILURE_CODE = "learning_failed"
_INTERRUPTED_DETAIL = (
    f"The learning process was interrupted {MAX_ATTEMPTS} times. "
    "Check the worker's log and its memory limit."
)


def claim_learning_job(
    context: AppContext, worker_id: str, stop_event: threading.Event
) -> "LearningJob | None":
    """Claim the oldest due learning job of any collection."""
    with context.autocommit() as uow:
        candidate = uow.jobs.peek(QueueName.LEARNING)
    if candidate is None:
        return None
    context = context.for_collection(candidate.collection_pk)
    # Exclusive, so that each writer that relied on a waiting job has committed before it starts.
    with context.write(exclusive=True) as uow:
        job = uow.jobs.lock_learning_job()
        if job is None:
            return None
        if job.attempt >= MAX_ATTEMPTS and _fail_interrupted_runs(uow):
            job = uow.jobs.replace_learning_job(job)  # The other steps get a new attempt count.
        return LearningJob(context, start_job(job, None, worker_id, LEASE_S), stop_event)


@dataclass(frozen=True)
class LearningJob:
    context: AppContext
    lease: Lease
    stop_event: threading.Event

    def run(self) -> None:
        """Run every step. A step that raises is logged, and the others still run."""
        context, on_progress = self.context, self._report_progress
        steps: list[Callable[[], None]] = [
            self._create_vector_indexes,
            partial(self._run_requests, Classifier, self._train),
            self._switch_profile,
            partial(refresh_predictions, context, on_progress),
            partial(self._run_requests, Clustering, self._cluster),
            *(partial(self._retrain, target) for target in TARGETS),
            *(partial(redact_reports, context, target) for target in TARGETS),
            partial(refresh_predictions, context, on_progress),
            self._recluster,
            partial(clustering.delete_inactive_clusterings, context, on_progress),
            partial(reindex.delete_unused_features, context, on_progress),
        ]
        for step in steps:
            with _contain_errors():
                step()
        with context.write() as uow:
            uow.jobs.delete(uow.jobs.lock_leased(self.lease))

    def _report_progress(self) -> None:
        if self.stop_event.is_set():
            raise JobInterruptedError
        with self.context.autocommit() as uow:
            uow.jobs.renew_lease(self.lease)

    @contextmanager
    def _write_exclusively(self) -> Iterator[UnitOfWork]:
        """A transaction for a switch. It commits only if this attempt still holds the job."""
        with self.context.write(exclusive=True) as uow:
            uow.jobs.lock_leased(self.lease)
            yield uow

    def _create_vector_indexes(self) -> None:
        with self.context.autocommit() as uow:
            create_vector_indexes(uow)

    def _check_attempts(self, run: LearningRun) -> None:
        """An automatic run has no row while it computes, so a claim cannot mark it as failed."""
        if run.automatic and self.lease.attempt > MAX_ATTEMPTS:
            raise RuntimeError(_INTERRUPTED_DETAIL)

    def _run_requests(self, model: type[RunT], execute_run: Callable[[RunT], None]) -> None:
        while True:
            with self.context.write() as uow:
                run = next(iter(uow.learning_runs.list_unfinished_requests(model)), None)
                if run is None:
                    return
                run.status, run_id = Status.PROCESSING, run.id
            with _contain_errors(partial(self._store_failure, model, run_id)):
                execute_run(run)

    def _store_failure(self, model: type[LearningRun], run_id: str, detail: str) -> None:
        with self.context.write() as uow:
            if run := uow.learning_runs.find_by_id(model, run_id):
                run.mark_failed(_FAILURE_CODE, detail)

    def _fit_classifier(self, run: Classifier, profile: Profile) -> bool:
        """`train_classifier`, except that an error marks `run` as failed and returns False."""
        with _contain_errors(partial(run.mark_failed, _FAILURE_CODE)):
            self._check_attempts(run)
            return training.train_classifier(self.context, run, profile, self._report_progress)
        return False

    def _train(self, run: Classifier, superseded_id: str | None = None) -> None:
        """The classifier `superseded_id` is deactivated however `run` scores, even if it fails."""
        with self.context.read() as uow:
            profile, baseline_id = (
                uow.collection.profile,
                uow.collection.get_classifier_id(run.target),
            )
        matches_baselines = self._fit_classifier(run, profile)
        with self._write_exclusively() as uow:
            training.save_classifier(uow, run)
            active_id, is_ready = (
                uow.collection.get_classifier_id(run.target),
                run.status == Status.READY,
            )
            is_improvement = matches_baselines and active_id == baseline_id
            if superseded_id is not None and active_id == superseded_id:
                set_active_classifier(uow, run.target, run.id if is_ready else None)
            elif is_ready and (is_improvement if run.automatic else run.activate):
                set_active_classifier(uow, run.target, run.id)

    def _retrain(self, target: str) -> None:
        with self.context.read() as uow:
            examples = uow.classifiers.summarize_examples(target, uow.collection.profile.id)
            active, superseded_id = find_active_classifier(uow, target), None
            if active and includes_deleted_video(uow, active, examples.fingerprint):
                superseded_id = active.id
            elif not _is_retraining_due(uow, target, examples):
                return
            run = training.build_automatic_classifier(uow, target)
        is_first_label_classifier = target == "labels" and active is None
        if examples.example_count >= (MIN_LABELED_VIDEOS if is_first_label_classifier else 1):
            self._train(run, superseded_id)
        elif active is not None:
            with self._write_exclusively() as uow:
                set_active_classifier(uow, target, None)

    def _prepare_clustering(self, run: Clustering, profile: Profile) -> None:
        self._check_attempts(run)
        with self.context.read() as uow:
            if uow.features.count(profile.id, 1) == 0:
                raise ValueError("Every video was deleted before the clustering started")
            result = clustering.compute_clustering(uow, run, profile.id, self._report_progress)
        self._report_progress()
        clustering.store_pending_clustering(self.context, run, result, self._report_progress)

    def _cluster(self, run: Clustering) -> None:
        with self.context.read() as uow:
            profile = uow.collection.profile
        self._prepare_clustering(run, profile)
        with self._write_exclusively() as uow:
            clustering.activate_clustering(uow, run)

    def _recluster(self) -> None:
        with self.context.read() as uow:
            profile_id, is_indexing = uow.collection.profile.id, uow.jobs.has_visual_jobs()
            video_count = uow.features.count(profile_id)
            active = uow.clusters.find_clustering(uow.collection.clustering_pk)
        if active is None or video_count == 0:
            return
        min_change = MIN_CHANGE_WHILE_INDEXING if is_indexing else MIN_CHANGE_WHEN_IDLE
        if active.profile_id != profile_id or _has_changed(
            video_count, active.video_count, min_change
        ):
            self._cluster(clustering.build_automatic_clustering(active))
        elif not is_indexing:
            clustering.update_cluster_names(self.context)

    def _switch_profile(self) -> None:
        """End a re-index: features, classifiers and clusters all change in one transaction."""
        context = self.context
        with context.read() as uow:
            profile = reindex.get_switchable_profile(uow)
            if profile is None:
                return
            encode_missing_genres(context, uow, profile, self._report_progress)
            targets = [target for target in TARGETS if uow.collection.get_classifier_id(target)]
            classifiers = [training.build_automatic_classifier(uow, target) for target in targets]
            active_clustering = uow.clusters.find_clustering(uow.collection.clustering_pk)
            has_features = uow.features.count(profile.id, 1) > 0
        for classifier in classifiers:
            self._fit_classifier(classifier, profile)
        new_clustering = None
        if active_clustering is not None and has_features:
            with _contain_errors():
                run = clustering.build_automatic_clustering(active_clustering)
                self._prepare_clustering(run, profile)
                new_clustering = run
        with self._write_exclusively() as uow:
            if reindex.get_switchable_profile(uow) != profile:
                return
            reindex.switch_profile(context, uow, profile)
            for classifier in classifiers:
                training.save_classifier(uow, classifier)
                is_ready = classifier.status == Status.READY
                set_active_classifier(uow, classifier.target, classifier.id if is_ready else None)
            if new_clustering is not None:
                clustering.activate_clustering(uow, new_clustering)


@contextmanager
def _contain_errors(on_error: Callable[[str], None] | None = None) -> Iterator[None]:
    """Log and suppress an error. An interruption or a database outage propagates, for a retry."""
    try:
        yield
    except Exception as error:
        if isinstance(error, LeaseLostError | JobInterruptedError) or is_database_outage(error):
            raise
        logger.exception("A learning step failed.")
        if on_error is not None:
            on_error(f"{summarize_exception(error)}.")


def _fail_interrupted_runs(uow: UnitOfWork) -> bool:
    """Fail the runs that earlier attempts left `processing`, and return whether there were any."""
    runs: list[LearningRun] = [
        *uow.learning_runs.list_unfinished_requests(Classifier),
        *uow.learning_runs.list_unfinished_requests(Clustering),
    ]
    interrupted_runs = [run for run in runs if run.status == Status.PROCESSING]
    for run in interrupted_runs:
        run.mark_failed(_FAILURE_CODE, _INTERRUPTED_DETAIL)
    return bool(interrupted_runs)


def _is_retraining_due(uow: UnitOfWork, target: str, examples: ExampleSummary) -> bool:
    last = uow.classifiers.find_last_attempt(target, uow.collection.profile.id)
    if last is not None and last.fingerprint == examples.fingerprint:
        return False
    last_count = last.video_count if last else 0
    is_idle = not uow.jobs.has_visual_jobs()
    return is_idle or _has_changed(examples.example_count, last_count, MIN_CHANGE_WHILE_INDEXING)


def _has_changed(count: int, previous_count: int | None, min_fraction: float) -> bool:
    return abs(count - (previous_count or 0)) >= max(min_fraction * (previous_count or 0), 1)
