"""Health, statistics and re-indexing."""

from dataclasses import asdict
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from videotovecs.algorithms.feature_profile import DetectorName
from videotovecs.services.indexing.reindex import ReindexProgress
from videotovecs.services.stats import LibraryStats, QueueSummary


class Health(BaseModel):
    status: str


class Reindex(BaseModel):
    profile: str
    done: int
    total: int
    failed: int = Field(
        description="Videos that could not be indexed again. They block the switch."
    )
    problem: str | None = Field(description="Why a worker cannot load the new models.")

    @classmethod
    def from_result(cls, progress: ReindexProgress | None) -> Self | None:
        if progress is None:
            return None
        return cls(
            profile=progress.profile.id,
            done=progress.done_count,
            total=progress.total_count,
            failed=progress.failed_count,
            problem=progress.model_error,
        )


class ReindexRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    detector: DetectorName | None = Field(None, description="By default, the server's setting.")
    drop_failed: bool = Field(False, description="Mark videos that block the switch as failed.")


class ReindexState(BaseModel):
    profile: str = Field(description="The one that queries use.")
    reindex: Reindex | None


class Worker(BaseModel):
    id: str
    device: str
    queues: list[str]


class Queue(BaseModel):
    waiting: int = 0
    running: int = 0
    oldest_s: float = 0


class Backlog(BaseModel):
    waiting: int
    running: int
    by_name: dict[str, Queue]
    video_hours_per_hour: float | None = Field(description="Over the latest 50 videos.")
    time_left_s: float | None = Field(description="At the throughput of the latest 50 videos.")

    @classmethod
    def from_result(cls, summary: QueueSummary) -> Self:
        queues_by_name = {
            name.value: Queue(waiting=queue.waiting, running=queue.running, oldest_s=queue.oldest_s)
            for name, queue in summary.by_name.items()
        }
        return cls(
            waiting=summary.waiting,
            running=summary.running,
            by_name=queues_by_name,
            video_hours_per_hour=summary.video_hours_per_hour,
            time_left_s=summary.time_left_s,
        )


class Stats(ReindexState):
    videos: dict[str, int] = Field(description="Counts by status.")
    errors: dict[str, int]
    genres: dict[str, int]
    objects: dict[str, int]
    clusters: dict[str, int]
    queue: Backlog
    workers: list[Worker]
    profile_details: dict[str, Any]
    configured_profile: str = Field(description="If it is not `profile`, `reindex` moves to it.")

    @classmethod
    def from_result(cls, stats: LibraryStats) -> Self:
        return cls(
            videos=stats.videos,
            errors=stats.errors,
            genres=stats.genres,
            objects=stats.objects,
            clusters=stats.clusters,
            queue=Backlog.from_result(stats.queue),
            workers=[
                Worker(id=row.id, device=row.device, queues=row.queues) for row in stats.workers
            ],
            profile=stats.profile.id,
            profile_details=asdict(stats.profile),
            configured_profile=stats.configured_profile.id,
            reindex=Reindex.from_result(stats.reindex),
        )
