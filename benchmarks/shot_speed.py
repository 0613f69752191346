"""The speed of `scan_video` against PySceneDetect, on 40 s of edited 1080p H.264.

    python -m benchmarks.shot_speed DATA_DIRECTORY

DATA_DIRECTORY contains `clips/`. The time of VideoToVecs includes keyframe selection and rendering.
"""

import argparse
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import av

from benchmarks.measurement import time_call
from benchmarks.shots import detect_cuts_with_pyscenedetect, detect_cuts_with_videotovecs
from videotovecs_worker.video.fingerprinter import Fingerprinter
from videotovecs_worker.video.thumbnail import FrameThumbnail


class Excerpt(NamedTuple):
    filename: str
    start_s: int
    end_s: int


FPS = 24
WIDTH, HEIGHT = 1920, 1080
EXCERPTS = (
    Excerpt("tears-of-steel-battle-clip-medium.webm", start_s=0, end_s=20),
    Excerpt("big_buck_bunny_0_30.webm", start_s=10, end_s=30),
)


def write_1080p_video(data_directory: Path, output_path: Path) -> Path:
    """Concatenate `EXCERPTS` from `data_directory`/clips as H.264, and return `output_path`."""
    with av.open(output_path, "w") as output:
        stream = output.add_stream("libx264", FPS, {"preset": "faster"})
        stream.cctx.width, stream.cctx.height = WIDTH, HEIGHT
        stream.cctx.thread_type = "AUTO"
        for excerpt in EXCERPTS:
            with av.open(data_directory / "clips" / excerpt.filename) as source:
                frames = source.decode(video=0)
                for frame in islice(frames, excerpt.start_s * FPS, excerpt.end_s * FPS):
                    # Copy into a new frame, to discard the source's timestamp and frame type.
                    planes = frame.to_ndarray(width=WIDTH, height=HEIGHT, format="yuv420p")
                    output.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        output.mux(stream.encode())
    return output_path


def measure_fingerprinting_time_s(video_path: Path) -> float:
    """Return the time that one scan spends in `Fingerprinter.process_frame`."""
    durations_s: list[float] = []
    process_frame = Fingerprinter.process_frame

    def process_and_time_frame(fingerprinter: Fingerprinter, thumbnail: FrameThumbnail) -> None:
        _, duration_s = time_call(process_frame, fingerprinter, thumbnail)
        durations_s.append(duration_s)

    with mock.patch.object(Fingerprinter, "process_frame", process_and_time_frame):
        detect_cuts_with_videotovecs(video_path)
    return sum(durations_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--video", type=Path, help="the path at which to cache the encoded video")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    detectors = {
        "VideoToVecs": detect_cuts_with_videotovecs,
        "PySceneDetect": partial(detect_cuts_with_pyscenedetect, "ContentDetector"),
    }
    min_durations_s = dict.fromkeys(detectors, float("inf"))
    shot_counts = {}
    with tempfile.TemporaryDirectory() as temporary_directory:
        video_path = args.video or Path(temporary_directory, "video.mp4")
        if not video_path.exists():
            write_1080p_video(args.data_directory, video_path)
        for _ in range(args.repeats):
            for name, detect_cuts in detectors.items():
                cut_times_s, duration_s = time_call(detect_cuts, video_path)
                shot_counts[name] = len(cut_times_s) + 1
                min_durations_s[name] = min(min_durations_s[name], duration_s)
        print(f"Fingerprints: {measure_fingerprinting_time_s(video_path):.3f} s")
    for name, duration_s in min_durations_s.items():
        print(f"{name}: {duration_s:.2f} s, {shot_counts[name]} shots")
    print(f"Speed-up: {min_durations_s['PySceneDetect'] / min_durations_s['VideoToVecs']:.2f}")


if __name__ == "__main__":
    main()
