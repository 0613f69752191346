"""Indexing, storage and reads for videos of several lengths.

Usage: python -m benchmarks.video_duration CLIP [--durations-s 5 600 7200]

Each is CLIP, cut or looped by stream copy. So they are copies of each other, many times over.
"""

import argparse
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import psutil

from benchmarks import read_requests
from benchmarks.measurement import describe_machine
from tests.support.service_harness import run_fresh_service


def loop_clip(clip, duration_s, path):
    with av.open(clip) as source, av.open(path, "w") as target:
        stream = source.streams.video[0]
        copy, offset = target.add_stream_from_template(stream), 0
        while offset * stream.time_base < duration_s * 0.99:
            source.seek(0)
            for packet in source.demux(stream):
                if packet.dts is not None and (packet.dts + offset) * stream.time_base < duration_s:
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    packet.stream = copy
                    target.mux(packet)
            offset += round(source.duration / av.time_base / stream.time_base)
    return path


def measure_resident_bytes(worker):
    total = 0
    for process in (worker, *worker.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def measure_feature_bytes(service):
    sizes = "SELECT pg_total_relation_size('features') + pg_total_relation_size('keyframes')"
    return service.execute_sql(sizes)[0][0]


def measure_indexing(service, path):
    """Return the video, the seconds that it took, and the worker's peak memory."""
    worker, peak, trace = service.process.find_child("ingest"), 0, []
    start_time, before = time.perf_counter(), measure_feature_bytes(service)
    video = service.api.upload_video(path, wait=0).json()
    while video["status"] not in {"ready", "failed"}:
        video = service.api.get_json(f"/videos/{video['id']}", wait=0.5)
        peak = max(peak, measure_resident_bytes(worker))
        trace.append((time.perf_counter() - start_time, video["progress"]))
    assert video["status"] == "ready", video
    [(keyframes, images)] = service.execute_sql(
        "SELECT cardinality(times), image_ends[cardinality(times)] FROM features"
        " ORDER BY pk DESC LIMIT 1"
    )
    times, progress = np.array(trace).T
    quarters = np.interp(np.array([0.25, 0.5, 0.75]) * times[-1], times, progress).round(2)
    per_hour = 3600 / video["duration_s"] / 1e6
    print(
        f"{video['duration_s']:.0f} s, {keyframes} keyframes: indexed in {times[-1]:.1f} s, "
        f"{peak / 1e9:.2f} GB; progress at each quarter {quarters}\n"
        f"  MB for each hour: {images * per_hour:.1f} of images, "
        f"{(measure_feature_bytes(service) - before) * per_hour:.1f} in Postgres",
        flush=True,
    )
    return video, times[-1], peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--durations-s", type=int, nargs="+", default=[5, 600, 7200])
    arguments = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as work_directory, run_fresh_service() as service:
        results = [
            measure_indexing(
                service,
                loop_clip(arguments.clip, s, Path(work_directory, f"{s}{arguments.clip.suffix}")),
            )
            for s in arguments.durations_s
        ]
        videos, durations_s, peaks = zip(*results, strict=True)
        print(
            f"The longest takes {durations_s[-1] / durations_s[-2]:.1f} times the time "
            f"of the one before, and {peaks[-1] / peaks[-2]:.2f} times the memory"
        )
        service.api.wait_until_idle()
        for video in videos:
            print(f"Reads of the video of {video['duration_s']:.0f} s")
            read_requests.report_latency(
                service, read_requests.VIDEO_PATHS + read_requests.MEDIA_PATHS, [video] * 4
            )


if __name__ == "__main__":
    main()
