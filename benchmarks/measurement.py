"""Timing, and the formats in which benchmarks report it."""

import os
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

CACHE_DIRECTORY = Path("/var/tmp/videotovecs-benchmarks")
"""Indexed libraries are kept here between runs."""
FEATURES_PATH = CACHE_DIRECTORY / "features.npz"
LEARNING_TIMEOUT_S = 3000


class TimedCall(NamedTuple):
    result: Any
    duration_s: float


def describe_machine():
    cpu_info = Path("/proc/cpuinfo").read_text()
    matches = (
        re.search(rf"^{key}\s*: (.*)", cpu_info, re.M) for key in ("model name", "cpu family")
    )
    name, family = (match[1] if match else "unknown" for match in matches)
    bf16 = "with" if "bf16" in cpu_info else "without"
    return f"{name} (family {family}), {len(os.sched_getaffinity(0))} cores, {bf16} bf16"


def format_latency(durations_s):
    median_ms, p95_ms = np.percentile(durations_s, [50, 95]) * 1000
    return f"median {median_ms:.0f} ms, p95 {p95_ms:.0f} ms"


def time_call(function, *arguments, **options):
    start_time = time.perf_counter()
    return TimedCall(function(*arguments, **options), time.perf_counter() - start_time)


def get_peak_memory_gb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) / 1e6
