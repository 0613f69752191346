"""Compute the mean image embedding that the package ships, from each video's middle frame.

Usage: python -m scripts.image_mean VIDEO_DIRECTORY

Every stored scene vector depends on this mean, so a new mean requires a new profile.
"""

import argparse
from pathlib import Path

import av
import numpy as np
from rich.progress import track

from videotovecs.inference.encoders.image_encoder import ImageEncoder
from videotovecs.inference.registry import SIGLIP
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings


def read_middle_frame(video_path):
    with av.open(video_path) as container:
        frames = list(container.decode(video=0))
    return frames[len(frames) // 2].to_ndarray(format="rgb24")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video_directory", type=Path, help="short .mp4 videos on varied subjects")
    video_directory = parser.parse_args().video_directory
    paths = sorted(video_directory.glob("*.mp4"))
    if not paths:
        parser.error(f"{video_directory} contains no .mp4 files")
    settings = Settings()
    runtime = RuntimeConfig("cpu", settings.thread_count)
    encoder = ImageEncoder(ModelCache.from_settings(settings), SIGLIP, runtime)
    vectors = [encoder.encode_uncentered([read_middle_frame(path)])[0] for path in track(paths)]
    header = f"The mean SigLIP vector of {len(paths)} clips, written by scripts/image_mean.py."
    np.savetxt(SIGLIP.image_mean_path, np.mean(vectors, axis=0), fmt="%.7f", header=header)


if __name__ == "__main__":
    main()
