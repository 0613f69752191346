"""The enumerated values that rows store. `services.videos.lifecycle` has their transitions."""

from enum import StrEnum

VISUAL_STAGE_NAME = "visual"
"""The stage whose status is the status of the video."""


class Status(StrEnum):
    """The status of a video, of one of its stages, or of a learning run."""

    QUEUED = "queued"
    PROCESSING = "processing"
    READY = "ready"
    FAILED = "failed"
    SKIPPED = "skipped"
    """Only for an optional stage: it is turned off, or the video has no input for it."""


class JobState(StrEnum):
    """A job that has ended is deleted, so it has no state."""

    WAITING = "waiting"
    RUNNING = "running"


class JobKind(StrEnum):
    STAGE = "stage"
    """Run one stage of one video."""
    REINDEX = "reindex"
    """Compute one video's features under the pending profile. Its status does not change."""
    LEARNING = "learning"
    """Run the training, clustering and profile switch that one collection is due."""


class QueueName(StrEnum):
    """In order of priority."""

    INGEST = "ingest"
    INGEST_LOW = "ingest-low"
    LEARNING = "learning"
