"""The stages that a video passes through. The worker has the function that computes each."""

from dataclasses import dataclass

from videotovecs.db.states import VISUAL_STAGE_NAME, QueueName


@dataclass(frozen=True)
class StageSpec:
    name: str
    version: int
    """Increase it when the same file would give another result.

    Workers then recompute an optional stage, and no other, for every video. A new version of
    `visual` applies to new uploads and to videos that are reprocessed.
    """
    prerequisites: tuple[str, ...] = (VISUAL_STAGE_NAME,)
    """The stages that must have ended first."""
    queue: QueueName = QueueName.INGEST_LOW


VISUAL_STAGE = StageSpec(VISUAL_STAGE_NAME, version=2, prerequisites=(), queue=QueueName.INGEST)
OPTIONAL_STAGES: dict[str, StageSpec] = {}
"""By name. None of them delays or fails a video."""
