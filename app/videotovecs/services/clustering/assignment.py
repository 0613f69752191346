"""Assigning one video to the nearest cluster of an existing clustering."""

from collections.abc import Collection

import numpy as np

from videotovecs.algorithms.clustering import kmedoids
from videotovecs.algorithms.dffm import DFFM_DIMENSION
from videotovecs.db.array_codecs import DFFM_CODEC, SCENE_CODEC
from videotovecs.db.models import Clustering
from videotovecs.db.repositories.clusters import NewMembership
from videotovecs.db.unit_of_work import UnitOfWork


def assign_to_clusterings(uow: UnitOfWork, video_pk: int, profile_ids: Collection[str]) -> None:
    """Add a video's new features, under `profile_ids`, to the active and the pending clustering."""
    for clustering_pk in (uow.collection.clustering_pk, uow.collection.pending_clustering_pk):
        clustering = uow.clusters.find_clustering(clustering_pk)
        if clustering is not None and clustering.profile_id in profile_ids:
            assign_to_clustering(uow, clustering, video_pk)


def assign_to_clustering(uow: UnitOfWork, clustering: Clustering, video_pk: int) -> None:
    """The video is locked. Without features under the clustering's profile, it is skipped."""
    profile_id = str(clustering.profile_id)
    batch = uow.features.load_batch(profile_id, [video_pk])
    if not batch.video_pks:
        return
    centers = uow.clusters.list_centers(clustering.pk)
    if clustering.metric == "scene":
        [vector] = batch.features.mean_scene
        neighbor_pks = uow.vector_search.find_nearest(
            profile_id, vector, kmedoids.NEIGHBOR_COUNT + 1
        )
        neighbors = uow.features.load_batch(profile_id, set(neighbor_pks) - {video_pk})
        neighbor_vectors = neighbors.features.mean_scene.reshape(-1, len(vector))
        nearest = kmedoids.assign_scene_cluster(
            vector,
            neighbor_vectors[np.argsort(-neighbor_vectors @ vector)[: kmedoids.NEIGHBOR_COUNT]],
            clustering.video_count or 0,
            [SCENE_CODEC.decode(center.data, 1) for center in centers],
        )
    else:
        nearest = kmedoids.assign_dffm_cluster(
            uow.features.get_keyframe_vectors(profile_id, "dffm", video_pk),
            [DFFM_CODEC.decode(center.data, 1).reshape(-1, DFFM_DIMENSION) for center in centers],
        )
    cluster_id = centers[nearest.cluster_index].cluster_id
    membership = NewMembership(batch.features_pks[0], cluster_id, nearest.distance)
    uow.clusters.insert_memberships(clustering.pk, [membership])
