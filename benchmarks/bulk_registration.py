"""Registering an archive's sources twice, and an upload while they wait.

Usage: python -m benchmarks.bulk_registration CLIP OTHER_CLIP [--source-count 10000]
"""

import argparse
import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measurement import describe_machine, time_call
from tests.support.processes import create_temporary_directory
from tests.support.service_harness import ServeProcess

CLIENT_COUNT = 4


def create_sources(clip_path, directory, source_count):
    directory.mkdir()
    paths = [directory / f"{number}.mp4" for number in range(source_count)]
    shutil.copy(clip_path, paths[0])
    for path in paths[1:]:
        os.link(paths[0], path)
    return paths


def register_sources(api, paths):
    """Return the number of responses by status code."""
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        responses = pool.map(lambda path: api.register_source(path, wait=0, priority="low"), paths)
        return dict(Counter(response.status_code for response in responses))


def time_upload(api, path, external_id):
    return time_call(api.add_video, path, external_id=external_id).duration_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("other_clip", type=Path)
    parser.add_argument("--source-count", type=int, default=10_000)
    arguments = parser.parse_args()
    print(describe_machine())
    with create_temporary_directory() as directory:
        paths = create_sources(arguments.clip, directory / "sources", arguments.source_count)
        with ServeProcess(directory / "library", source_roots=directory / "sources") as service:
            api = service.api
            time_upload(api, arguments.clip, "warm-up")
            source_s = time_upload(api, arguments.clip, "source")
            idle_s = time_upload(api, arguments.other_clip, "idle")
            for _ in range(2):
                statuses, duration_s = time_call(register_sources, api, paths)
                print(f"{len(paths)} sources: {duration_s:.0f} s, responses {statuses}", flush=True)
            busy_s = max(time_upload(api, arguments.other_clip, number) for number in range(3))
    print(
        f"An upload takes {idle_s:.1f} s alone, and at most {busy_s:.1f} s during the "
        f"backfill, whose videos take {source_s:.1f} s each"
    )


if __name__ == "__main__":
    main()
