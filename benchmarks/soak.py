"""Kill processes of a running service at random, and check that every upload ends exactly once.

Usage: python -m benchmarks.soak [--kills 30] [--seed 0]
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.support.polling import wait_until
from tests.support.processes import CHILD_PROCESS_PATTERNS, filter_running
from tests.support.service_harness import run_fresh_service
from tests.support.video_fixtures import create_unique_video


def try_upload(api, path):
    """Return the video id, or False if the client should retry."""
    response = api.upload_video(path, wait=0)
    assert response.status_code in {200, 202, 503}, response.text
    return response.is_success and response.json()["id"]


def kill_process(service, name):
    """Return the processes that must not survive it."""
    if name == "serve":
        processes = service.process.list_process_tree()
        service.process.popen.kill()
        service.process.popen.wait()
        service.__enter__()
        return processes
    child = wait_until(lambda: service.process.find_child(CHILD_PROCESS_PATTERNS[name]))
    processes = [child, *child.children(recursive=True)]
    child.kill()
    return processes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, kill_counts = random.Random(arguments.seed), Counter()
    video_ids, killed, recovery_times_s = [], [], []
    with tempfile.TemporaryDirectory() as work_directory, run_fresh_service(lease_s=9) as service:
        for _ in range(arguments.kills):
            path = create_unique_video(Path(work_directory), shot_count=rng.randint(1, 3))
            video_ids.append(wait_until(lambda path=path: try_upload(service.api, path)))
            time.sleep(rng.uniform(0, 2))
            name = rng.choice([*CHILD_PROCESS_PATTERNS, "serve"])
            kill_counts[name] += 1
            start_time = time.monotonic()
            killed += kill_process(service, name)
            if rng.random() < 0.3:  # Otherwise the next kill occurs during the recovery.
                wait_until(lambda: is_ready(service.api, video_ids[-1]), 300)
                recovery_times_s.append(time.monotonic() - start_time)
        wait_until(lambda: all(is_ready(service.api, video_id) for video_id in video_ids), 600)
        events = service.api.list_events()
        final_events = [
            event for event in events if event["type"] in {"video.ready", "video.failed"}
        ]
        assert sorted(event["video_id"] for event in final_events) == sorted(video_ids)
        assert service.execute_sql("SELECT count(*) FROM features") == [(len(video_ids),)]
        service.execute_sql("UPDATE file_deletions SET delete_after = now()")  # No grace period.
        wait_until(lambda: len(service.list_stored_files()) == 2 * len(video_ids))
        assert not filter_running(killed)
    print(f"Kills: {dict(kill_counts)}. All {len(video_ids)} uploads became ready exactly once.")
    print(f"From a kill to an empty queue: at most {max(recovery_times_s, default=0):.0f} s")


def is_ready(api, video_id):
    response = api.get(f"/videos/{video_id}")
    assert not response.is_success or response.json()["status"] != "failed", response.text
    return response.is_success and response.json()["status"] == "ready"


if __name__ == "__main__":
    main()
