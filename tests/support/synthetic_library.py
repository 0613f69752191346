"""A large synthetic library: perturbed mixtures of real keyframe features.

    python -m tests.support.synthetic_library FEATURES.npz [VIDEO_COUNT]

The command prints statistics of the library. Benchmarks import `generate_videos`.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from videotovecs.algorithms.dffm import BV, CONVPV, OV, SV
from videotovecs.algorithms.distances import compute_mean_vector
from videotovecs.algorithms.types import FloatArray, l2_normalize

MAX_SHOT_COUNT = 2000
# Log-normal shot counts: a median of 3, a mean near 10, and over 1,000 in about 1 of 10,000.
_LOG_SHOT_COUNT_MEAN = 1.0
_LOG_SHOT_COUNT_STD = 1.6
_MIN_SHOT_DURATION_S = 0.5
_MEAN_EXTRA_SHOT_DURATION_S = 4
_NEIGHBOR_COUNT = 20
"""The real videos nearest to the source, from which the secondary keyframes are drawn."""
_SECONDARY_VIDEO_COUNT = 3
_MIN_SECONDARY_WEIGHT = 0.15
_SECONDARY_WEIGHT_RANGE = 0.3
"""The weight stays below ½, so that the source remains the most similar real video."""
_PERTURBATION_SCALE = 0.2


@dataclass(frozen=True)
class SyntheticVideo:
    scene: FloatArray
    """(k, d)"""
    dffm: FloatArray
    """(k, 368)"""
    time_s: FloatArray
    """(k,)"""
    source_index: int
    """The index of the most similar real video."""


def generate_videos(
    features_path: Path | str, video_count: int, seed: int, max_shot_count: int | None = None
) -> Iterator[SyntheticVideo]:
    """Yield videos whose keyframes mix a source's keyframe, a neighbor's and a perturbation.

    Perturbations are differences of real keyframes, so they have the covariance of real features.
    """
    with np.load(features_path) as archive:
        keyframe_counts = archive["counts"]
        scene, dffm = archive["scene"].astype(np.float32), archive["dffm"].astype(np.float32)
    start_rows = np.cumsum(keyframe_counts) - keyframe_counts
    means = np.stack([compute_mean_vector(frames) for frames in np.split(scene, start_rows[1:])])
    neighbors = np.argsort(-means @ means.T, axis=1)[:, : _NEIGHBOR_COUNT + 1]
    rng = np.random.default_rng(seed)

    def sample_keyframe_rows(video_indexes):
        offsets = rng.random(len(video_indexes)) * keyframe_counts[video_indexes]
        return start_rows[video_indexes] + offsets.astype(int)

    def sample_perturbations(count):
        first, second = scene[rng.integers(len(scene), size=(2, count))]
        return _PERTURBATION_SCALE * (first - second)

    for _ in range(video_count):
        shot_count = int(np.ceil(rng.lognormal(_LOG_SHOT_COUNT_MEAN, _LOG_SHOT_COUNT_STD)))
        shot_count = min(shot_count, max_shot_count or MAX_SHOT_COUNT)
        source_index = int(rng.integers(len(keyframe_counts)))
        primary_rows = sample_keyframe_rows(np.full(shot_count, source_index))
        secondary_videos = rng.choice(neighbors[source_index], _SECONDARY_VIDEO_COUNT)
        secondary_rows = sample_keyframe_rows(rng.choice(secondary_videos, shot_count))
        uniform_samples = rng.random((shot_count, 1), dtype=np.float32)
        weights = _MIN_SECONDARY_WEIGHT + _SECONDARY_WEIGHT_RANGE * uniform_samples
        mixed_scene = (1 - weights) * scene[primary_rows] + weights * scene[secondary_rows]
        mixed_scene += sample_perturbations(1) + sample_perturbations(shot_count)
        durations_s = _MIN_SHOT_DURATION_S + rng.exponential(
            _MEAN_EXTRA_SHOT_DURATION_S, shot_count
        )
        time_s = (durations_s.cumsum() - durations_s / 2).astype(np.float32)
        mixed_dffm = _mix_dffms(dffm[primary_rows], dffm[secondary_rows], weights, rng)
        yield SyntheticVideo(l2_normalize(mixed_scene), mixed_dffm, time_s, source_index)


def _mix_dffms(
    primary: FloatArray, secondary: FloatArray, weights: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Take each class's objects from one of the two keyframes, so the blocks stay consistent."""
    is_secondary = rng.random(primary[:, OV].shape) < weights
    mixed = (1 - weights) * primary + weights * secondary
    for block in (OV, SV, BV):
        mixed[:, block] = np.where(is_secondary, secondary[:, block], primary[:, block])
    mixed[:, SV] *= rng.uniform(0.95, 1, weights.shape)
    mixed[:, CONVPV] *= mixed[:, BV].any(axis=1, keepdims=True)
    return mixed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features_path", type=Path)
    parser.add_argument("video_count", type=int, nargs="?", default=100_000)
    options = parser.parse_args()
    videos = generate_videos(options.features_path, options.video_count, seed=0)
    shot_counts = np.array([len(video.scene) for video in videos])
    print(f"{len(shot_counts):,} videos, {shot_counts.sum():,} keyframes")
    print(
        f"Shots: mean {shot_counts.mean():.1f}, median {np.median(shot_counts):.0f}, "
        f"maximum {shot_counts.max():,}"
    )
    print(f"Videos with over 1,000 shots: {(shot_counts > 1000).sum()}")


if __name__ == "__main__":
    main()
