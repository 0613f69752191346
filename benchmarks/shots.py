"""Shot detection accuracy on real edited video and on spliced clips, against PySceneDetect.

    python -m benchmarks.shots DATA_DIRECTORY

DATA_DIRECTORY contains `actions/`, and `shots/` with videos and their `boundaries.csv`.
PySceneDetect is in the `reference` dependency group.
"""

import argparse
import csv
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import av
import numpy as np

from tests.support.synthetic_frames import FRAME_SIZE
from tests.support.video_scan import scan_file
from videotovecs.algorithms.types import RgbImage
from videotovecs_worker.video.frame import FrameSize

FPS = 30
SHOTS_PER_VIDEO = 12
MIN_SHOT_FRAMES, MAX_SHOT_FRAMES = 2 * FPS, 5 * FPS
TRANSITION_KINDS = ("cut", "dissolve", "fade")
REFERENCE_KINDS = ("cut", "gradual")
TRANSITION_FRAMES = 18
"""The length of a dissolve, or of a fade-out and a fade-in together: 0.6 s."""
TOLERANCE_S = 0.15
"""A detected cut matches a transition if it is at most this far outside it."""

FLASH_PROBABILITY = 1 / 3
FLASH_FRAMES = 2
MIN_FLASH_INTENSITY = 0.5
"""The lowest weight of white in a flash."""
FLASH_MARGIN_FRAMES = TRANSITION_FRAMES + 4
"""The minimum distance of a flash from the ends of its shot, so that it is in no transition."""

PYSCENEDETECT_DETECTORS = ("Content", "Adaptive", "Hash", "Histogram", "Threshold")


@dataclass(frozen=True)
class Transition:
    kind: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class LabeledVideo:
    frames: list[RgbImage]
    transitions: list[Transition]


@dataclass
class DetectionCounts:
    predicted_count: int = 0
    transitions_by_kind: Counter[str] = field(default_factory=Counter)
    true_positives_by_kind: Counter[str] = field(default_factory=Counter)

    def add_video(self, cut_times_s: list[float], transitions: list[Transition]) -> None:
        """One cut inside a transition is a true positive. Every other cut is a false positive."""
        self.predicted_count += len(cut_times_s)
        unmatched_times_s = sorted(cut_times_s)
        for transition in transitions:
            start_s, end_s = transition.start_s - TOLERANCE_S, transition.end_s + TOLERANCE_S
            self.transitions_by_kind[transition.kind] += 1
            if matches_s := [time_s for time_s in unmatched_times_s if start_s <= time_s <= end_s]:
                unmatched_times_s.remove(matches_s[0])
                self.true_positives_by_kind[transition.kind] += 1


def read_reference_videos(directory: Path) -> dict[Path, list[Transition]]:
    transitions_by_path = defaultdict(list)
    with (directory / "boundaries.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            start_s, end_s = float(row["start_s"]), float(row["end_s"])
            kind = "gradual" if end_s - start_s > TOLERANCE_S else "cut"
            transitions_by_path[directory / row["file"]].append(Transition(kind, start_s, end_s))
    return transitions_by_path


def read_shot(clip_path: Path, rng: random.Random) -> list[RgbImage]:
    """Return a random number of frames from the start of the clip, possibly with a flash."""
    with av.open(clip_path) as container:
        frame_count = rng.randint(MIN_SHOT_FRAMES, MAX_SHOT_FRAMES)
        frames = [
            frame.to_ndarray(width=FRAME_SIZE.width, height=FRAME_SIZE.height, format="rgb24")
            for frame in islice(container.decode(video=0), frame_count)
        ]
    if rng.random() < FLASH_PROBABILITY and len(frames) > 2 * FLASH_MARGIN_FRAMES:
        flash_start = rng.randrange(FLASH_MARGIN_FRAMES, len(frames) - FLASH_MARGIN_FRAMES)
        intensity = rng.uniform(MIN_FLASH_INTENSITY, 1)
        for index in range(flash_start, flash_start + FLASH_FRAMES):
            frames[index] = blend_frames(frames[index], 255, intensity)
    return frames


def blend_frames(first: RgbImage, second: RgbImage | int, alpha: float) -> RgbImage:
    return (first * (1 - alpha) + second * alpha).astype(np.uint8)


def append_shot(frames: list[RgbImage], shot: list[RgbImage], kind: str) -> Transition:
    """Append `shot` to `frames` in place, with a transition of `kind`."""
    blend_count = {"cut": 0, "dissolve": TRANSITION_FRAMES, "fade": TRANSITION_FRAMES // 2}[kind]
    start_index = len(frames) - blend_count
    for step, index in enumerate(range(start_index, len(frames))):
        if kind == "dissolve":
            frames[index] = blend_frames(frames[index], shot[step], (step + 1) / (blend_count + 1))
        else:
            frames[index] = blend_frames(frames[index], 0, (step + 1) / blend_count)
            shot[step] = blend_frames(shot[step], 0, 1 - step / blend_count)
    frames += shot[blend_count:] if kind == "dissolve" else shot
    end_index = start_index if kind == "cut" else start_index + TRANSITION_FRAMES
    return Transition(kind, start_index / FPS, end_index / FPS)


def generate_video(clip_paths: list[Path], seed: int) -> LabeledVideo:
    rng = random.Random(seed)
    frames, *shots = (read_shot(path, rng) for path in rng.sample(clip_paths, SHOTS_PER_VIDEO))
    transitions = [append_shot(frames, shot, rng.choice(TRANSITION_KINDS)) for shot in shots]
    return LabeledVideo(frames, transitions)


def encode_h264(path: Path, frames: Iterable[RgbImage], size: FrameSize) -> None:
    """Encode at x264's default quality, which is typical of uploads and lower than the tests'."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "veryfast"})
        stream.cctx.width, stream.cctx.height = size
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())


def detect_cuts_with_videotovecs(path: Path) -> list[float]:
    return scan_file(path).cut_times_s


def detect_cuts_with_pyscenedetect(detector_class_name: str, path: Path) -> list[float]:
    import scenedetect

    scenes = scenedetect.detect(str(path), getattr(scenedetect, detector_class_name)())
    return [start.seconds for start, _ in scenes[1:]]


def format_table_row(detector_name: str, counts: DetectionCounts, kinds: tuple[str, ...]) -> str:
    true_positive_count = counts.true_positives_by_kind.total()
    transition_count = counts.transitions_by_kind.total()
    f1 = 2 * true_positive_count / (counts.predicted_count + transition_count)
    precision = true_positive_count / max(counts.predicted_count, 1)
    recall = true_positive_count / transition_count
    recall_by_kind = " | ".join(
        f"{counts.true_positives_by_kind[kind]}/{counts.transitions_by_kind[kind]}"
        for kind in kinds
    )
    return f"| {detector_name} | {f1:.3f} | {precision:.3f} | {recall:.3f} | {recall_by_kind} |"


def write_spliced_videos(
    clip_paths: list[Path], seeds: range, size: FrameSize
) -> Iterator[tuple[Path, list[Transition]]]:
    """Each file is overwritten by the next."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory, "video.mp4")
        for seed in seeds:
            video = generate_video(clip_paths, seed)
            encode_h264(path, video.frames, size)
            yield path, video.transitions


def print_accuracy_table(
    title: str,
    videos: Iterable[tuple[Path, list[Transition]]],
    detectors: dict[str, Callable[[Path], list[float]]],
    kinds: tuple[str, ...],
) -> None:
    counts_by_detector = {name: DetectionCounts() for name in detectors}
    for path, transitions in videos:
        for name, detect_cuts in detectors.items():
            counts_by_detector[name].add_video(detect_cuts(path), transitions)
    column_names = ("Detector", "F1", "Precision", "Recall", *map(str.capitalize, kinds))
    print(f"\n{title}\n\n| {' | '.join(column_names)} |")
    print("| --- " * len(column_names) + "|")
    for name, counts in counts_by_detector.items():
        print(format_table_row(name, counts, kinds), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--video-count", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1000, help="the seed of the first video")
    parser.add_argument(
        "--size", type=int, nargs=2, default=FRAME_SIZE, help="the encoded width and height"
    )
    parser.add_argument("--skip-pyscenedetect", action="store_true")
    args = parser.parse_args()
    detectors: dict[str, Callable[[Path], list[float]]] = {
        "VideoToVecs": detect_cuts_with_videotovecs
    }
    for name in () if args.skip_pyscenedetect else PYSCENEDETECT_DETECTORS:
        detectors[f"PySceneDetect {name}"] = partial(
            detect_cuts_with_pyscenedetect, f"{name}Detector"
        )
    reference_videos = read_reference_videos(args.data_directory / "shots").items()
    print_accuracy_table("Real edited video", reference_videos, detectors, REFERENCE_KINDS)
    clip_paths = sorted((args.data_directory / "actions").glob("*/*.avi"))
    seeds = range(args.seed, args.seed + args.video_count)
    spliced_videos = write_spliced_videos(clip_paths, seeds, FrameSize(*args.size))
    print_accuracy_table("Spliced clips", spliced_videos, detectors, TRANSITION_KINDS)


if __name__ == "__main__":
    main()
