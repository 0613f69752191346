"""What the heartbeat and the Celery task need from a runner of either kind."""

from enum import Enum, auto
from typing import Protocol

from videotovecs.algorithms.feature_profile import Profile


class Capacity(Enum):
    NONE = auto()
    SHORT_JOBS_ONLY = auto()
    ANY_JOB = auto()


class JobRunner(Protocol):
    def run_next_job(self) -> bool:
        """Claim a job and run it. Return whether there was one."""

    def get_available_capacity(self) -> Capacity: ...

    def list_running_job_pks(self) -> list[int]: ...

    def check_health(self, elapsed_s: float) -> str | None:
        """Called before each heartbeat. Return why a required model does not load, if so."""

    def set_required_profiles(self, profiles: tuple[Profile, ...]) -> None: ...
