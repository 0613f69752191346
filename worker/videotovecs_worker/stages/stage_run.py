"""What the function of every stage receives."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from videotovecs.services.context import AppContext
from videotovecs.services.indexing.jobs import ClaimedJob
from videotovecs.services.indexing.visual import record_source_change
from videotovecs_worker.inference_batcher import InferenceBatcher


@dataclass(frozen=True)
class StageRun:
    context: AppContext
    claimed: ClaimedJob
    batcher: InferenceBatcher
    report_progress: Callable[[float], None]
    """Call it at every sign of progress, with the fraction done. It renews the lease, or raises."""
    step_durations_s: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    @contextmanager
    def measure_step(self, step: str) -> Iterator[None]:
        start_time = time.perf_counter()
        yield
        self.step_durations_s[step] += time.perf_counter() - start_time

    @contextmanager
    def open_original(self) -> Iterator[Path]:
        """Yield the path of the video's file, or of a local copy if it is in a bucket."""
        video = self.claimed.video
        with self.measure_step("fetch"):
            blob = self.context.get_original(video)
            size_bytes, version = blob.stat()
        if video.storage_key is None and version != video.source_version:
            record_source_change(self.context, self.claimed, size_bytes, version)
        if blob.path is not None:
            yield blob.path
            return
        with self.context.storage.open_spool_file() as local_copy:
            with self.measure_step("fetch"):
                for chunk in blob.iterate_chunks(0, size_bytes):
                    local_copy.write(chunk)
                    self.report_progress(0.0)
                local_copy.flush()
            yield Path(local_copy.name)
