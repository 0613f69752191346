"""The latency of PATCH while the learning worker predicts and clusters every video again.

Usage: python -m benchmarks.write_latency [--video-count 100000] [--executable OTHER_RELEASE]

Each video has one keyframe, since neither step reads more than its mean vector.
"""

import argparse
import random
import time

import numpy as np

from benchmarks.bulk_loader import ensure_library, prewarm_cache
from benchmarks.measurement import LEARNING_TIMEOUT_S, describe_machine, time_call
from tests.support.processes import EXECUTABLE
from tests.support.service_harness import ServeProcess

REQUEST_INTERVAL_S = 0.02
POLL_INTERVAL_S = 0.25
IDLE_DURATION_S = 5
EDITED_VIDEO_COUNT = 5000


def measure_edits(name, api, video_ids, is_finished):
    """Edit random videos until `is_finished()`, and print the latency."""
    durations_s, start_time, rng = [], time.monotonic(), random.Random(0)
    while not durations_s or not is_finished():
        next_poll_time = time.monotonic() + POLL_INTERVAL_S
        while time.monotonic() < next_poll_time:
            edit = {"title": f"{time.time()}", "metadata": {"edited_at": time.time()}}
            call = time_call(api.patch, f"/videos/{rng.choice(video_ids)}", json=edit)
            call.result.raise_for_status()
            durations_s.append(call.duration_s)
            time.sleep(REQUEST_INTERVAL_S)
    p50_ms, p99_ms, max_ms = np.percentile(durations_s, [50, 99, 100]) * 1000
    print(
        f"{name}: {len(durations_s)} requests in {time.monotonic() - start_time:.0f} s; "
        f"p50 {p50_ms:.0f} ms, p99 {p99_ms:.0f} ms, max {max_ms:.0f} ms",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video-count", type=int, default=100_000)
    parser.add_argument("--executable", default=EXECUTABLE)
    arguments = parser.parse_args()
    video_count, is_current = arguments.video_count, arguments.executable == EXECUTABLE
    print(f"{describe_machine()}; {video_count} videos of one keyframe")
    data_dir = ensure_library(video_count, max_keyframes=1, migrate=is_current)
    with ServeProcess(data_dir, arguments.executable) as service:
        api, execute_sql = service.api, service.execute_sql

        def is_learning_finished():
            return not execute_sql("SELECT 1 FROM jobs")

        api.wait_until_idle(LEARNING_TIMEOUT_S)
        prewarm_cache(service)
        rows = execute_sql(f"SELECT id FROM videos ORDER BY id LIMIT {EDITED_VIDEO_COUNT}")
        video_ids, deadline = [video_id for (video_id,) in rows], time.monotonic() + IDLE_DURATION_S
        measure_edits("Idle", api, video_ids, lambda: time.monotonic() > deadline)

        [(old_revision,)] = execute_sql("SELECT coalesce(max(predicted_revision), 0) FROM videos")
        api.put(
            "/genres", json={"items": api.get_json("/genres")["items"][::-1]}
        ).raise_for_status()
        measure_edits("Predicting", api, video_ids, is_learning_finished)
        query = "SELECT count(*) FROM videos WHERE predicted_revision > %s"
        assert execute_sql(query, [old_revision]) == [(video_count,)]

        location = api.post("/clusterings").raise_for_status().headers["location"]
        measure_edits("Clustering", api, video_ids, is_learning_finished)
        clustering = api.get_json(location)
        assert (clustering["active"], clustering["video_count"]) == (True, video_count), clustering


if __name__ == "__main__":
    main()
