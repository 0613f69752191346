"""Clusters, and the clusterings that compute them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Self, cast

from pydantic import BaseModel, ConfigDict, Field

from videotovecs.algorithms.distances import MetricName
from videotovecs.api.schemas.status import Failure, StatusName, get_status_name
from videotovecs.api.schemas.videos import Video
from videotovecs.api.signed_urls import UrlSigner
from videotovecs.db import models
from videotovecs.services.clustering.service import ClusterSummary

MAX_CLUSTER_COUNT = 200


class Cluster(BaseModel):
    id: str
    name: str
    size: int
    medoid: Video
    members: list[Video] = Field(description="With `members=N`: those nearest to the medoid.")

    @classmethod
    def from_result(cls, cluster: ClusterSummary, url_signer: UrlSigner) -> Self:
        medoid, *members = (Video.from_row(row, url_signer) for row in cluster.members)
        return cls(
            id=cluster.id, name=cluster.name, size=cluster.size, medoid=medoid, members=members
        )


class Clusters(BaseModel):
    items: list[Cluster]

    @classmethod
    def from_result(cls, clusters: Iterable[ClusterSummary], url_signer: UrlSigner) -> Self:
        return cls(items=[Cluster.from_result(cluster, url_signer) for cluster in clusters])


class ClusteringRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    k: int | None = Field(
        None, ge=1, le=MAX_CLUSTER_COUNT, description="Selected automatically when null."
    )
    metric: MetricName = "scene"


class Clustering(BaseModel):
    id: str
    status: StatusName
    error: Failure | None
    metric: MetricName
    k: int | None
    video_count: int | None
    active: bool
    created_at: datetime

    @classmethod
    def from_row(cls, row: models.Clustering, collection: models.Collection) -> Self:
        return cls(
            id=row.id,
            status=get_status_name(row),
            error=Failure.from_row(row),
            metric=cast(MetricName, row.metric),
            k=row.k or row.requested_k,
            video_count=row.video_count,
            active=collection.clustering_pk == row.pk,
            created_at=row.created_at,
        )
