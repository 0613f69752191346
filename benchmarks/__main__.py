"""Run every benchmark in turn, each in a process of its own.

Usage: python -m benchmarks DATA [NAME ...]

DATA is the directory of evaluation data. The exit status is not 0 if any of them failed.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.measurement import FEATURES_PATH, time_call


def list_runs(data):
    """In order: the first writes the features that `learning` and the large libraries need."""
    clips, static_clip = data / "clips", data / "formats/long_1080p_videoonly_lowbitrate.mp4"
    return [
        ("retrieval_quality", data / "msrvtt"),
        ("search", data / "msrvtt"),
        ("learning", data, FEATURES_PATH),
        ("detector", data / "coco"),
        ("shots", data),
        ("copies", data, "--seed", 3),
        ("ingest", data),
        ("shot_speed", data),
        ("video_duration", clips / "car-detection.mp4"),
        ("video_duration", static_clip, "--durations-s", 720, 7200),
        *(("endpoint_latency", count) for count in (10, 1000, 100_000)),
        *(("scale", count) for count in (10_000, 100_000)),
        ("write_latency",),
        ("bulk_registration", clips / "friday.mp4", clips / "car-detection.mp4"),
        ("soak",),
        ("load_test",),
        *([("gpu",)] if shutil.which("nvidia-smi") else []),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("names", nargs="*", help="Only these.")
    arguments, failed_names = parser.parse_args(), []
    runs = list_runs(arguments.data_directory)
    if unknown := set(arguments.names) - {name for name, *_ in runs}:
        parser.error(f"There is no benchmark to run named {', '.join(sorted(unknown))}.")
    for name, *options in runs:
        if name in arguments.names or not arguments.names:
            print("\n##", name, *options, flush=True)
            command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, options)]
            process, duration_s = time_call(subprocess.run, command)
            print(f"({duration_s / 60:.1f} minutes)", flush=True)
            if process.returncode:
                failed_names.append(name)
    sys.exit(f"Failed: {', '.join(failed_names)}" if failed_names else 0)


if __name__ == "__main__":
    main()
