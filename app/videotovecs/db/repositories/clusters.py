"""The clusters and memberships of each clustering."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ARRAY, Double, Text, delete, exists, func, literal, select, true, update
from sqlalchemy.dialects.postgresql import insert

from videotovecs.db.models import Cluster, Clustering, Features, Membership, Video
from videotovecs.db.repositories.base import Repository, build_any_clause, build_key_array


class ClusterAssignment(NamedTuple):
    id: str
    name: str
    distance: float


class NewMembership(NamedTuple):
    features_pk: int
    cluster_id: str
    distance: float


class ClusterCenter(NamedTuple):
    cluster_id: str
    data: bytes


class NamingInput(NamedTuple):
    cluster_id: str | None
    genre: str | None
    objects: list[str]


class ClusterRepository(Repository):
    def find_clustering(self, clustering_pk: int | None) -> Clustering | None:
        return None if clustering_pk is None else self._session.get(Clustering, clustering_pk)

    def get_names(self, clustering_pk: int | None) -> dict[str, str]:
        """By cluster id."""
        query = self._select_columns(Cluster, Cluster.id, Cluster.name)
        rows = self._session.execute(query.filter_by(clustering_pk=clustering_pk))
        return {row.id: row.name for row in rows}

    def update_names(self, clustering_pk: int, names_by_id: Mapping[str, str]) -> None:
        for cluster_id, name in names_by_id.items():
            cluster = update(Cluster).filter_by(clustering_pk=clustering_pk, id=cluster_id)
            self._session.execute(cluster.values(name=name))

    def list_centers(self, clustering_pk: int) -> list[ClusterCenter]:
        query = self._select_columns(Cluster, Cluster.id, Cluster.center)
        query = query.filter_by(clustering_pk=clustering_pk).order_by(Cluster.id)
        return [ClusterCenter(*row) for row in self._session.execute(query)]

    def get_nearest_members(self, clustering_pk: int | None, limit: int) -> dict[str, list[Video]]:
        """Return, by cluster id, the `limit` members nearest to its center, the medoid first."""
        order = (Membership.distance, Membership.video_pk)
        members = select(*order).filter_by(clustering_pk=clustering_pk, cluster_id=Cluster.id)
        nearest = members.order_by(*order).limit(limit).lateral()
        query = self._select_columns(Cluster, Cluster.id, Video).filter_by(
            clustering_pk=clustering_pk
        )
        query = query.join(nearest, true()).join(Video, Video.pk == nearest.c.video_pk)
        members_by_cluster = defaultdict(list)
        for cluster_id, video in self._session.execute(query.order_by(*nearest.c)):
            members_by_cluster[cluster_id].append(video)
        return members_by_cluster

    def get_assignments(
        self, clustering_pk: int | None, video_pks: Iterable[int]
    ) -> dict[int, ClusterAssignment]:
        columns = (Membership.video_pk, Cluster.id, Cluster.name, Membership.distance)
        query = self._select_columns(Membership, *columns)
        query = query.where(Membership.clustering_pk == clustering_pk)
        query = query.join(
            Cluster,
            (Cluster.clustering_pk == clustering_pk) & (Cluster.id == Membership.cluster_id),
        )
        rows = self._session.execute(query.where(build_any_clause(Membership.video_pk, video_pks)))
        return {pk: ClusterAssignment(*assignment) for pk, *assignment in rows}

    def list_naming_inputs(self, profile_id: str, clustering_pk: int | None) -> list[NamingInput]:
        """One for each video with features under `profile_id`, oldest first."""
        is_member = (Membership.video_pk == Video.pk) & (Membership.clustering_pk == clustering_pk)
        columns = (Membership.cluster_id, Video.effective_genre, Features.objects)
        query = (
            self._select_columns(Video, *columns).join(Features).outerjoin(Membership, is_member)
        )
        query = query.where(Features.profile_id == profile_id).order_by(Video.pk)
        return [NamingInput(*row) for row in self._session.execute(query)]

    def insert_memberships(self, clustering_pk: int, memberships: Sequence[NewMembership]) -> None:
        """Skip features that were deleted since they were read, or that have a membership."""
        features_pks, cluster_ids, distances = zip(*memberships, strict=True)
        arrays = (
            build_key_array(features_pks),
            literal(list(cluster_ids), ARRAY(Text)),
            literal(list(distances), ARRAY(Double)),
        )
        values = func.unnest(*arrays).table_valued(*NewMembership._fields).render_derived()
        columns = (*values.c, Features.video_pk, Features.collection_pk, literal(clustering_pk))
        rows = select(*columns).join_from(values, Features, Features.pk == values.c.features_pk)
        rows = rows.with_for_update(read=True, key_share=True, of=Features)
        names = [*NewMembership._fields, "video_pk", "collection_pk", "clustering_pk"]
        self._session.execute(insert(Membership).from_select(names, rows).on_conflict_do_nothing())

    def list_unassigned(self, clustering_pk: int, profile_id: str) -> Sequence[int]:
        """Return the videos that have features under `profile_id`, and no membership."""
        is_member = exists().where(
            Membership.features_pk == Features.pk, Membership.clustering_pk == clustering_pk
        )
        query = self._select_columns(Features, Features.video_pk).filter_by(profile_id=profile_id)
        return self._session.scalars(query.where(~is_member)).all()

    def list_inactive_with_clusters(self, active_pk: int | None) -> Sequence[int]:
        query = self._select_columns(Cluster, Cluster.clustering_pk).distinct()
        is_inactive = Cluster.clustering_pk.is_distinct_from(active_pk)
        return self._session.scalars(query.where(is_inactive)).all()

    def delete_memberships(self, clustering_pk: int, limit: int) -> bool:
        """Delete up to `limit` memberships, and return whether there were any.

        One that is skipped because it is locked is being deleted with its video.
        """
        batch = select(Membership.features_pk).filter_by(clustering_pk=clustering_pk).limit(limit)
        pks = self._session.scalars(batch.with_for_update(skip_locked=True)).all()
        deletion = delete(Membership).filter_by(clustering_pk=clustering_pk)
        deletion = deletion.where(build_any_clause(Membership.features_pk, pks))
        self._session.execute(deletion.execution_options(synchronize_session=False))
        return bool(pks)

    def delete_clusters(self, clustering_pk: int) -> None:
        """Delete a clustering's clusters, and the clustering too unless a user requested it."""
        self._session.execute(delete(Cluster).filter_by(clustering_pk=clustering_pk))
        self._session.execute(delete(Clustering).filter_by(pk=clustering_pk, automatic=True))
