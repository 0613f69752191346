"""This code beside another release, in one run. The two alternate, so noise affects both.

Usage: python -m benchmarks.release_comparison DATA EXECUTABLE [--only reads,ingest,registration]

EXECUTABLE is the other release's `videotovecs`. A ratio above 1 means that this code is slower.
"""

import argparse
import random
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks import read_requests
from benchmarks.bulk_loader import ensure_library, prewarm_cache
from benchmarks.bulk_registration import create_sources, register_sources
from benchmarks.endpoint_latency import draw_samples, label_and_cluster
from benchmarks.measurement import describe_machine, time_call
from benchmarks.retrieval_quality import index_files
from benchmarks.shot_speed import write_1080p_video
from tests.support.processes import EXECUTABLE, create_temporary_directory
from tests.support.service_harness import ServeProcess, run_fresh_service

CLIPS_PER_ROUND = 3
ROUND_COUNT = 2
SOURCE_COUNT = 1500


def print_row(name, other_value, own_value):
    print(f"{other_value:9.1f}{own_value:9.1f}{own_value / other_value:7.2f}  {name}", flush=True)


def alternate_order(round_index):
    """Return the indexes of the other release and of this code, in this round's order."""
    return (1, 0) if round_index % 2 else (0, 1)


def compare_reads(executable, video_count, sample_count):
    print(f"Median ms at {video_count} videos: the other release, this code, ratio")
    services = [
        ServeProcess(ensure_library(video_count, migrate=False), executable),
        ServeProcess(ensure_library(video_count)),
    ]
    with ExitStack() as stack:
        for service in map(stack.enter_context, services):
            label_and_cluster(service, video_count)
            service.execute_sql("VACUUM ANALYZE")
            prewarm_cache(service)
        samples = [draw_samples(service, video_count, 1, sample_count) for service in services]
        for template in read_requests.VIDEO_PATHS + read_requests.LIBRARY_PATHS:
            durations_s = np.zeros((len(services), sample_count))
            for sample_index in range(sample_count):
                for index in alternate_order(sample_index):
                    path = template.format(**samples[index][sample_index])
                    response, durations_s[index, sample_index] = time_call(
                        services[index].api.get, path
                    )
                    response.raise_for_status()
            print_row(template, *np.median(durations_s[:, 1:], axis=1) * 1000)


def compare_ingest(executable, data_directory):
    print("Seconds from upload to ready: the other release, this code, ratio")
    clip_paths = sorted((data_directory / "msrvtt").glob("*.mp4"))
    warm_up_path, *clip_paths = random.Random(0).sample(
        clip_paths, 1 + CLIPS_PER_ROUND * ROUND_COUNT
    )
    with ExitStack() as stack:
        film_path = stack.enter_context(create_temporary_directory()) / "film.mp4"
        write_1080p_video(data_directory, film_path)
        apis = [
            stack.enter_context(run_fresh_service(path)).api for path in (executable, EXECUTABLE)
        ]
        for api in apis:
            api.add_video(warm_up_path)
        rounds_by_name = {
            f"{len(clip_paths)} short clips": [
                clip_paths[i::ROUND_COUNT] for i in range(ROUND_COUNT)
            ],
            f"The 1080p film, {ROUND_COUNT} times": [[film_path]] * ROUND_COUNT,
        }
        for name, rounds in rounds_by_name.items():
            totals_s = [0, 0]
            for round_index, paths in enumerate(rounds):
                for index in alternate_order(round_index):
                    videos, duration_s = time_call(index_files, apis[index], paths)
                    totals_s[index] += duration_s
                    for video in videos.values():
                        assert video["status"] == "ready", video
                        apis[index].delete(f"/videos/{video['id']}").raise_for_status()
                    apis[index].wait_until_idle()
            print_row(name, *totals_s)


def compare_registration(executable, data_directory):
    """Each service runs alone, since its worker indexes what is registered."""
    print(f"Seconds for {SOURCE_COUNT} sources: the other release, this code, ratio")
    durations_s = []
    with create_temporary_directory() as directory:
        clip_path = data_directory / "clips/friday.mp4"
        paths = create_sources(clip_path, directory / "sources", SOURCE_COUNT)
        for path in (executable, EXECUTABLE):
            with run_fresh_service(path, source_roots=directory) as service:
                calls = [time_call(register_sources, service.api, paths) for _ in range(2)]
            assert [call.result for call in calls] == [{202: SOURCE_COUNT}, {200: SOURCE_COUNT}]
            durations_s.append([call.duration_s for call in calls])
    for name, *values in zip(("Registering", "Registering again"), *durations_s, strict=True):
        print_row(name, *values)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("executable")
    parser.add_argument("--only", default="reads,ingest,registration")
    parser.add_argument("--video-count", type=int, default=10_000)
    parser.add_argument("--sample-count", type=int, default=41)
    arguments = parser.parse_args()
    print(describe_machine())
    if "reads" in arguments.only:
        compare_reads(arguments.executable, arguments.video_count, arguments.sample_count)
    if "ingest" in arguments.only:
        compare_ingest(arguments.executable, arguments.data_directory)
    if "registration" in arguments.only:
        compare_registration(arguments.executable, arguments.data_directory)


if __name__ == "__main__":
    main()
