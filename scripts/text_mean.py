"""Compute the mean text embedding that the package ships, from video captions.

Usage: python -m scripts.text_mean CAPTIONS.csv
"""

import argparse
import csv
from pathlib import Path

import numpy as np

from videotovecs.inference.encoders.text_encoder import TextEncoder
from videotovecs.inference.registry import SIGLIP
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv_path", type=Path, help="a CSV file with a caption column")
    with parser.parse_args().csv_path.open(encoding="utf-8") as file:
        captions = [row["caption"] for row in csv.DictReader(file)]
    settings = Settings()
    runtime = RuntimeConfig("cpu", settings.thread_count)
    encoder = TextEncoder(ModelCache.from_settings(settings), SIGLIP, runtime)
    header = f"The mean SigLIP vector of {len(captions)} captions, written by scripts/text_mean.py."
    mean = encoder.encode(captions).mean(axis=0)
    np.savetxt(SIGLIP.text_mean_path, mean, fmt="%.7f", header=header)


if __name__ == "__main__":
    main()
