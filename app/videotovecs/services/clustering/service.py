"""Computing, publishing and listing clusters.

A clustering is written beside the active one, and a pointer switch then activates it. So the
exclusive collection lock is held for a time that does not depend on the number of videos.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from videotovecs.algorithms.clustering import kmedoids
from videotovecs.algorithms.clustering.id_matching import match_cluster_ids
from videotovecs.algorithms.clustering.naming import name_clusters
from videotovecs.algorithms.distances import MetricName
from videotovecs.algorithms.types import IndexArray
from videotovecs.db.array_codecs import CODECS_BY_METRIC
from videotovecs.db.ids import generate_id
from videotovecs.db.models import Cluster, Clustering, Video
from videotovecs.db.repositories.clusters import NamingInput, NewMembership
from videotovecs.db.repositories.features import LazyKeyframeVectors
from videotovecs.db.states import Status
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import ConflictError, NotFoundError
from videotovecs.services.clustering.assignment import assign_to_clustering
from videotovecs.services.context import AppContext
from videotovecs.services.events import record_event
from videotovecs.services.jobs.enqueue import enqueue_learning_job

MIN_VIDEOS_TO_CLUSTER = 10
_MEMBERSHIP_BATCH_SIZE = 2000
"""Memberships written or deleted by one transaction, which takes some tens of milliseconds."""


@dataclass(frozen=True)
class ClusterSummary:
    id: str
    name: str
    size: int
    members: list[Video]
    """The medoid, and then the members nearest to it."""


@dataclass(frozen=True)
class ClusteringResult:
    """A clustering that has been computed from a snapshot, and is not stored yet."""

    profile_id: str
    clusters: list[Cluster]
    memberships: list[NewMembership]


def list_clusters(uow: UnitOfWork, member_count: int) -> list[ClusterSummary]:
    """Return the clusters, largest first, each with its medoid and `member_count` more members."""
    clustering_pk = uow.collection.clustering_pk
    names, sizes = (
        uow.clusters.get_names(clustering_pk),
        uow.counters.count_by_cluster(clustering_pk),
    )
    members_by_id = uow.clusters.get_nearest_members(clustering_pk, 1 + member_count)
    clusters = [
        ClusterSummary(cluster_id, names[cluster_id], sizes[cluster_id], members)
        for cluster_id, members in members_by_id.items()
    ]
    return sorted(clusters, key=lambda cluster: (-cluster.size, cluster.name))


def get_cluster_names(uow: UnitOfWork) -> dict[str, str]:
    """By cluster id."""
    return uow.clusters.get_names(uow.collection.clustering_pk)


def get_clustering(uow: UnitOfWork, clustering_id: str) -> Clustering:
    clustering = uow.learning_runs.find_by_id(Clustering, clustering_id)
    if clustering is None:
        raise NotFoundError("clustering_not_found", f"There is no clustering {clustering_id!r}.")
    return clustering


def request_clustering(context: AppContext, metric: MetricName, k: int | None) -> str:
    """Queue a clustering, and return its id."""
    required_count = max(k or 0, 2)
    with context.write() as uow:
        video_count = uow.features.count(uow.collection.profile.id, required_count)
        if video_count < required_count:
            detail = f"That needs {required_count} indexed videos, and there are {video_count}."
            raise ConflictError("too_few_videos", detail)
        run = Clustering(id=generate_id("clustering"), metric=metric, requested_k=k)
        uow.learning_runs.add(run)
        enqueue_learning_job(context, uow, immediate=True)
    return run.id


def build_automatic_clustering(previous: Clustering | None) -> Clustering:
    """Return an unsaved run with the `metric` and the `k` that were last requested."""
    metric, k = (previous.metric, previous.requested_k) if previous else ("scene", None)
    return Clustering(
        id=generate_id("clustering"),
        status=Status.PROCESSING,
        automatic=True,
        metric=metric,
        requested_k=k,
    )


def compute_clustering(
    uow: UnitOfWork, run: Clustering, profile_id: str, on_progress: Callable[[], None]
) -> ClusteringResult:
    """`uow` is a snapshot, or holds the exclusive collection lock."""
    batch = uow.features.load_batch(profile_id)
    if run.metric == "scene":
        vectors = batch.features.mean_scene
        partition = kmedoids.cluster_scene_vectors(vectors, run.requested_k, on_progress)
    else:
        dffms = LazyKeyframeVectors(uow.features, profile_id, "dffm", batch.video_pks)
        partition = kmedoids.cluster_dffms(dffms, run.requested_k, on_progress)
    inputs = uow.clusters.list_naming_inputs(profile_id, uow.collection.clustering_pk)
    matched_ids = match_cluster_ids([row.cluster_id for row in inputs], partition.assignment)
    ids = [matched_id or generate_id("cluster") for matched_id in matched_ids]
    names, codec = _name_clusters(partition.assignment, inputs), CODECS_BY_METRIC[run.metric]
    clusters = [
        Cluster(id=cluster_id, name=name, center=codec.encode(center))
        for cluster_id, name, center in zip(ids, names, partition.centers, strict=True)
    ]
    columns = (batch.features_pks, partition.assignment.tolist(), partition.distances.tolist())
    memberships = [
        NewMembership(features_pk, ids[cluster_index], distance)
        for features_pk, cluster_index, distance in zip(*columns, strict=True)
    ]
    return ClusteringResult(profile_id, clusters, memberships)


def create_first_clustering(uow: UnitOfWork) -> None:
    """Cluster a collection that has just enough videos. `uow` holds the exclusive lock."""
    profile_id = uow.collection.profile.id
    if uow.features.count(profile_id, MIN_VIDEOS_TO_CLUSTER) < MIN_VIDEOS_TO_CLUSTER:
        return
    run = build_automatic_clustering(None)
    result = compute_clustering(uow, run, profile_id, on_progress=lambda: None)
    _store_clusters(uow, run, result)
    uow.clusters.insert_memberships(run.pk, result.memberships)
    activate_clustering(uow, run)


def store_pending_clustering(
    context: AppContext, run: Clustering, result: ClusteringResult, on_progress: Callable[[], None]
) -> None:
    """Store `result`, with a membership for every video, ready for `activate_clustering`."""
    delete_inactive_clusterings(context, on_progress)
    with context.write(exclusive=True) as uow:
        _store_clusters(uow, run, result)
        uow.collection.pending_clustering_pk = run.pk
    for start in range(0, len(result.memberships), _MEMBERSHIP_BATCH_SIZE):
        on_progress()
        with context.write() as uow:
            batch = result.memberships[start : start + _MEMBERSHIP_BATCH_SIZE]
            uow.clusters.insert_memberships(run.pk, batch)
    # These videos were indexed after the snapshot, and before the clustering became pending.
    with context.read() as uow:
        unassigned_pks = uow.clusters.list_unassigned(run.pk, result.profile_id)
    for video_pk in unassigned_pks:
        on_progress()
        with context.write() as uow:
            uow.videos.lock_by_pks([video_pk])
            assign_to_clustering(uow, run, video_pk)


def activate_clustering(uow: UnitOfWork, run: Clustering) -> None:
    """`uow` holds the exclusive collection lock."""
    run.status = Status.READY
    uow.learning_runs.save(run)
    uow.collection.clustering_pk = run.pk
    if uow.collection.pending_clustering_pk == run.pk:
        uow.collection.pending_clustering_pk = None
    record_event(uow, "clusters.updated")


def delete_inactive_clusterings(context: AppContext, on_progress: Callable[[], None]) -> None:
    """Delete the clusters of replaced clusterings, and of a pending one that was interrupted."""
    with context.read() as uow:
        clustering_pks = uow.clusters.list_inactive_with_clusters(uow.collection.clustering_pk)
        has_pending = uow.collection.pending_clustering_pk is not None
    if has_pending:
        with context.write(exclusive=True) as uow:
            uow.collection.pending_clustering_pk = None
    for clustering_pk in clustering_pks:
        has_memberships = True
        while has_memberships:
            on_progress()
            with context.write() as uow:
                has_memberships = uow.clusters.delete_memberships(
                    clustering_pk, _MEMBERSHIP_BATCH_SIZE
                )
                if not has_memberships:
                    uow.clusters.delete_clusters(clustering_pk)


def update_cluster_names(context: AppContext) -> None:
    """Rename clusters after their members' genres, which change without a new clustering."""
    with context.read() as uow:
        clustering_pk, old_names = uow.collection.clustering_pk, get_cluster_names(uow)
        if clustering_pk is None:
            return
        inputs = uow.clusters.list_naming_inputs(uow.collection.profile.id, clustering_pk)
    members = [row for row in inputs if row.cluster_id is not None]
    if not members:
        return
    ids, assignment = np.unique([str(row.cluster_id) for row in members], return_inverse=True)
    new_names = dict(zip(ids.tolist(), _name_clusters(assignment, members), strict=True))
    if not new_names.items() <= old_names.items():
        with context.write() as uow:
            uow.clusters.update_names(clustering_pk, new_names)
            record_event(uow, "clusters.updated")


def _store_clusters(uow: UnitOfWork, run: Clustering, result: ClusteringResult) -> None:
    run.profile_id = result.profile_id
    run.video_count, run.k = len(result.memberships), len(result.clusters)
    uow.learning_runs.save(run)
    for cluster in result.clusters:
        cluster.clustering_pk = run.pk
        uow.clusters.add(cluster)


def _name_clusters(assignment: IndexArray, inputs: list[NamingInput]) -> list[str]:
    return name_clusters(assignment, [row.genre for row in inputs], [row.objects for row in inputs])
