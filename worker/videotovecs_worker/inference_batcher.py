"""One copy of the models, which serves batches of keyframes from all the videos in progress.

An error or a timeout stops all inference and sets `failure`, and the process must restart. The
keyframes in flight become suspects. When its job is retried, a suspect runs alone, right after a
self-test. Only a failure in that isolated run is attributed to the video.
"""

import logging
import math
import queue
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.algorithms.types import KeyframeFeatures, RgbImage
from videotovecs.db.states import QueueName
from videotovecs.exceptions import ModelError, summarize_exception
from videotovecs.services.indexing.jobs import ClaimedJob

logger = logging.getLogger(__name__)

FeaturesByProfile = dict[Profile, KeyframeFeatures]
CONCURRENT_BATCH_COUNT = 2
"""While one batch is resized or waits for its threads, the other runs."""
LOW_PRIORITY_DELAY_S = 10
"""How long later keyframes may overtake a low-priority one. It is never starved."""
_LOAD_RETRY_S = 30
_BATCH_TIMEOUT_S = 0.05
"""How long a partial batch waits for more keyframes. It costs a GPU as much as a full one."""
_IDLE_POLL_S = 1
"""How often an idle thread checks whether the batcher is closed."""


class Extractor(Protocol):
    def extract(self, images: Sequence[RgbImage]) -> list[KeyframeFeatures]: ...

    def run_self_test(self) -> None: ...


@dataclass(frozen=True, order=True)
class _Request:
    due_time: float
    image: RgbImage = field(compare=False)
    profiles: tuple[Profile, ...] = field(compare=False)
    result: Future[FeaturesByProfile] = field(compare=False)
    job_pk: int = field(compare=False)
    is_suspect: bool = field(compare=False)


@dataclass(eq=False)
class _ModelCall:
    batch: list[_Request]
    elapsed_s: float = 0


class _LoadFailure(NamedTuple):
    retry_time: float
    message: str


@dataclass(frozen=True)
class InferenceFailure:
    reason: str
    suspect_checksums: dict[int, set[str]]
    """Of the keyframes in flight, by job key."""
    culprit_job_pk: int | None
    """The job whose keyframe failed in isolation."""


class InferenceBatcher:
    def __init__(
        self,
        load_extractor: Callable[[Profile], Extractor],
        batch_size: int,
        profiles: tuple[Profile, ...],
        timeout_s: float = math.inf,
    ) -> None:
        self.batch_size = batch_size
        self.completed_batch_count = 0
        self.failure: InferenceFailure | None = None
        self._load_extractor, self._timeout_s = load_extractor, timeout_s
        self._extractors = {profile: load_extractor(profile) for profile in profiles}
        self._required_profiles = profiles
        self._load_failures: dict[Profile, _LoadFailure] = {}
        self._requests: queue.PriorityQueue[_Request] = queue.PriorityQueue()
        self._calls: set[_ModelCall] = set()
        self._calls_changed = threading.Condition()
        self._busy_thread_count = 0
        self._is_closed = False
        self._batching_lock, self._loading_lock = threading.Lock(), threading.Lock()
        for _ in range(CONCURRENT_BATCH_COUNT):
            threading.Thread(target=self._serve_requests, name="inference", daemon=True).start()

    def submit(
        self, image: RgbImage, profiles: tuple[Profile, ...], job: ClaimedJob
    ) -> Future[FeaturesByProfile]:
        is_suspect = (
            bool(job.suspect_checksums) and _compute_checksum(image) in job.suspect_checksums
        )
        delay_s = LOW_PRIORITY_DELAY_S if job.queue == QueueName.INGEST_LOW else 0
        due_time, job_pk = time.monotonic() + delay_s, job.lease.job_pk
        request = _Request(due_time, image, profiles, Future(), job_pk, is_suspect)
        self._requests.put(request)
        return request.result

    def run_self_test(self, profiles: tuple[Profile, ...]) -> None:
        for extractor in map(self._get_extractor, profiles):
            with self._track_call([]):
                extractor.run_self_test()

    def advance_clock(self, elapsed_s: float) -> float:
        """Apply the timeout, and return the age of the oldest call in seconds.

        The caller supplies the time, so that a suspended process does not time out on resuming.
        """
        with self._calls_changed:
            for call in self._calls:
                call.elapsed_s += elapsed_s
                if call.elapsed_s > self._timeout_s:
                    self._record_failure(call, f"No result after {self._timeout_s:.0f} s")
            return max((call.elapsed_s for call in self._calls), default=0)

    def can_load(self, profile: Profile) -> bool:
        """A failure is cached for `_LOAD_RETRY_S`, since an attempt can start a download."""
        failure = self._load_failures.get(profile)
        if failure is not None and time.monotonic() < failure.retry_time:
            return False
        try:
            self._get_extractor(profile)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            logger.error("The models of %s do not load: %s", profile.id, error)
            self._load_failures[profile] = _LoadFailure(
                time.monotonic() + _LOAD_RETRY_S, str(error)
            )
            return False
        self._load_failures.pop(profile, None)
        return True

    def get_load_error(self) -> str | None:
        failures = map(self._load_failures.get, self._required_profiles)
        return next((failure.message for failure in failures if failure), None)

    def set_required_profiles(self, profiles: tuple[Profile, ...]) -> None:
        """The models of other profiles are unloaded before the next batch."""
        self._required_profiles = profiles

    def close(self) -> None:
        self._is_closed = True

    def _serve_requests(self) -> None:
        while self.failure is None and not self._is_closed:
            with self._batching_lock:
                requests = self._collect_batch()
                batch = [
                    request for request in requests if request.result.set_running_or_notify_cancel()
                ]
                for suspect in (request for request in batch if request.is_suspect):
                    # Holding `_batching_lock` keeps the other threads idle.
                    with self._calls_changed:
                        self._calls_changed.wait_for(lambda: self._busy_thread_count == 0)
                    self._run_batch([suspect])
                with self._calls_changed:
                    self._busy_thread_count += 1
            self._run_batch([request for request in batch if not request.is_suspect])
            with self._calls_changed:
                self._busy_thread_count -= 1
                self._calls_changed.notify_all()

    def _collect_batch(self) -> list[_Request]:
        batch: list[_Request] = []
        with suppress(queue.Empty):
            batch.append(self._requests.get(timeout=_IDLE_POLL_S))
            deadline = time.monotonic() + _BATCH_TIMEOUT_S
            while len(batch) < self.batch_size:
                batch.append(self._requests.get(timeout=max(deadline - time.monotonic(), 0)))
        return batch

    def _run_batch(self, batch: list[_Request]) -> None:
        """After a failure, results stay pending until the process exits."""
        if not batch or self.failure is not None:
            return
        try:
            if batch[0].is_suspect:
                self.run_self_test(batch[0].profiles)
            for request, features in zip(batch, self._extract_features(batch), strict=True):
                request.result.set_result(features)
        except Exception as error:
            if self.failure is None:  # The models did not load.
                for request in batch:
                    request.result.set_exception(ModelError(summarize_exception(error)))
        self.completed_batch_count += 1

    def _extract_features(self, batch: list[_Request]) -> list[FeaturesByProfile]:
        results: list[FeaturesByProfile] = [{} for _ in batch]
        for profile in {profile for request in batch for profile in request.profiles}:
            extractor = self._get_extractor(profile)  # It may download, so it has no timeout.
            rows = [row for row, request in enumerate(batch) if profile in request.profiles]
            with self._track_call([batch[row] for row in rows]):
                features = extractor.extract([batch[row].image for row in rows])
            for row, keyframe_features in zip(rows, features, strict=True):
                results[row][profile] = keyframe_features
        return results

    def _get_extractor(self, profile: Profile) -> Extractor:
        with self._loading_lock:
            if profile not in self._extractors:
                extractor = self._load_extractor(profile)
                with self._track_call([], is_fatal=False):
                    extractor.run_self_test()
                self._extractors[profile] = extractor
            for unused_profile in self._extractors.keys() - {profile, *self._required_profiles}:
                del self._extractors[unused_profile]
            return self._extractors[profile]

    @contextmanager
    def _track_call(self, batch: list[_Request], *, is_fatal: bool = True) -> Iterator[None]:
        call = _ModelCall(batch)
        with self._calls_changed:
            self._calls.add(call)
        try:
            yield
        except Exception as error:
            if is_fatal:
                logger.exception("The models raised an error.")
                self._record_failure(call, summarize_exception(error))
            raise
        finally:
            with self._calls_changed:
                self._calls.remove(call)

    def _record_failure(self, failed_call: _ModelCall, reason: str) -> None:
        with self._calls_changed:
            checksums = defaultdict(set)
            for request in (request for call in self._calls for request in call.batch):
                checksums[request.job_pk].add(_compute_checksum(request.image))
            isolated_job_pks = (
                request.job_pk for request in failed_call.batch if request.is_suspect
            )
            failure = InferenceFailure(reason, dict(checksums), next(isolated_job_pks, None))
            self.failure = self.failure or failure


def _compute_checksum(image: RgbImage) -> str:
    return f"{zlib.crc32(image.tobytes()):08x}"
