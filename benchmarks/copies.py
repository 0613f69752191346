"""Copy detection on edited excerpts and on look-alikes, beside videohash2.

    python -m benchmarks.copies DIRECTORY [--seed 1] [--work-directory DIR] [--scene FEATURES.npz]

DIRECTORY holds `actions/`, `clips/` and `msrvtt/`. The thresholds were chosen on seed 0.
videohash2 runs if it can be imported, and needs `ffmpeg` on the path.
"""

import argparse
import tempfile
from collections import defaultdict
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tests.support.copy_cases import CopyCase, CopyCaseGenerator
from videotovecs.algorithms.copy_detection.fingerprints import SAMPLE_INTERVAL_S, unpack_fingerprint
from videotovecs.algorithms.copy_detection.matcher import Overlap, Segment, find_overlap
from videotovecs.algorithms.types import FloatArray
from videotovecs.inference.encoders.image_encoder import ImageEncoder
from videotovecs.inference.registry import SIGLIP
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings
from videotovecs_worker.video.messages import Keyframe, VideoLimits
from videotovecs_worker.video.scan import scan_video

MAX_OFFSET_ERROR_S = 1.0
MAX_EDGE_ERROR_S = 1.5
SAMPLE_SIZE = 9
"""The cases of each kind that videohash2 and the scene encoder get."""


@cache
def compute_fingerprint(path: Path) -> bytes:
    with path.open("rb") as file:
        *_, summary = scan_video(file, VideoLimits(max_keyframes=0), thread_count=1)
    return summary.fingerprints


def is_aligned(segment: Segment, query_start_s: float, start_s: float, duration_s: float) -> bool:
    offset_error_s = segment.start_s - segment.query_start_s - (start_s - query_start_s)
    edges_s = (
        segment.query_start_s - query_start_s,
        segment.query_end_s - query_start_s - duration_s,
    )
    return abs(offset_error_s) <= MAX_OFFSET_ERROR_S and max(map(abs, edges_s)) <= MAX_EDGE_ERROR_S


def is_correct(case: CopyCase, overlap: Overlap | None) -> bool:
    if case.expected_segment is None or overlap is None:
        return case.expected_segment is None and overlap is None
    return len(overlap.segments) == 1 and is_aligned(overlap.segments[0], *case.expected_segment)


def find_case_overlap(case: CopyCase) -> Overlap | None:
    return find_overlap(
        unpack_fingerprint(compute_fingerprint(case.query)),
        unpack_fingerprint(compute_fingerprint(case.other)),
    )


def sample_cases(cases: list[CopyCase]) -> list[CopyCase]:
    return cases[:: max(len(cases) // SAMPLE_SIZE, 1)][:SAMPLE_SIZE]


def report_accuracy(cases_by_kind: dict[str, list[CopyCase]]) -> None:
    print(f"{'':26}{'shared':>7}{'pairs':>7}{'reported':>9}{'correct':>8}{'top score':>10}")
    for name, cases in cases_by_kind.items():
        overlaps = list(map(find_case_overlap, cases))
        scores = [overlap.score for overlap in overlaps if overlap]
        correct_count, is_shared = (
            sum(map(is_correct, cases, overlaps)),
            "yes" if cases[0].expected_segment else "no",
        )
        top = max(scores, default=0)
        print(
            f"{name:26}{is_shared:>7}{len(cases):7}{len(scores):9}{correct_count:8}{top:10.2f}",
            flush=True,
        )
    sources = [
        compute_fingerprint(path)
        for path in {case.other for each in cases_by_kind.values() for case in each}
    ]
    hours = sum(len(unpack_fingerprint(each)) for each in sources) * SAMPLE_INTERVAL_S / 3600
    print(f"Fingerprints take {sum(map(len, sources)) / hours / 1e6:.2f} MB for each hour.")


def report_peer(cases_by_kind: dict[str, list[CopyCase]], work_directory: Path) -> None:
    """videohash2 gives no times, so only whether a pair is reported is compared."""

    @cache
    def compute_hash(path: Path) -> object:
        video_hash = import_module("videohash2").VideoHash(
            path=str(path), storage_path=f"{work_directory}/"
        )
        video_hash.delete_storage_path()
        return video_hash

    print(f"\n{'Pairs reported':26}{'pairs':>7}{'ours':>7}{'videohash2':>12}")
    for name, cases in cases_by_kind.items():
        chosen = sample_cases(cases)
        ours = sum(find_case_overlap(case) is not None for case in chosen)
        peer_count = sum(
            compute_hash(case.query).is_similar(compute_hash(case.other)) for case in chosen
        )
        print(f"{name:26}{len(chosen):7}{ours:7}{peer_count:12}", flush=True)


def report_candidates(cases_by_kind: dict[str, list[CopyCase]], features: Path) -> None:
    """How many keyframes of other videos are nearer than the nearest of the shared one's."""
    settings = Settings()
    encoder = ImageEncoder(ModelCache.from_settings(settings), SIGLIP, RuntimeConfig("cpu", 1))
    with np.load(features) as file:
        others = np.sign(file["scene"].astype(np.float32))

    @cache
    def compute_signs(path: Path) -> FloatArray:
        with path.open("rb") as file:
            images = [
                message.image
                for message in scan_video(file, VideoLimits(), 1)
                if isinstance(message, Keyframe)
            ]
        return np.sign(encoder.encode(images))

    def count_nearer_keyframes(query: Path, source: Path) -> int:
        nearest = (compute_signs(query) @ compute_signs(source).T).max(axis=1, keepdims=True)
        return int((compute_signs(query) @ others.T > nearest).sum(axis=1).min())

    print(
        f"\nOf {len(others)} other keyframes, those that rank higher; then from the source's side"
    )
    for name, cases in cases_by_kind.items():
        chosen = sample_cases(
            [c for c in cases if c.expected_segment and c.other.parent.name != "msrvtt"]
        )
        if chosen:
            ranks = [count_nearer_keyframes(case.query, case.other) for case in chosen]
            print(
                f"{name:26}{ranks} {[count_nearer_keyframes(c.other, c.query) for c in chosen]}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--work-directory", type=Path, help="keeps the edited videos for another run"
    )
    parser.add_argument("--scene", type=Path, help="features of msrvtt, to rank candidates among")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        cases_by_kind: dict[str, list[CopyCase]] = defaultdict(list)
        for case in CopyCaseGenerator(
            options.directory, options.work_directory or Path(temporary_directory), options.seed
        ):
            cases_by_kind[case.name].append(case)
        report_accuracy(cases_by_kind)
        if options.scene:
            report_candidates(cases_by_kind, options.scene)
        if find_spec("videohash2"):
            report_peer(cases_by_kind, Path(temporary_directory))


if __name__ == "__main__":
    main()
