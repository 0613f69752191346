"""Search by caption and by image, through the API.

Usage: python -m benchmarks.search DIRECTORY [--image-count 200]

This uses the DIRECTORY and the library of benchmarks.retrieval_quality.
Its labels.csv needs a caption column.
"""

import argparse
import io
import random
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.retrieval_quality import LIBRARY_DIRECTORY, index_files, read_labels
from tests.support.service_harness import ServeProcess


def is_found_by_image(api, video, rng):
    shots = api.get_json(f"/videos/{video['id']}/shots")["items"]
    keyframe = rng.choice([keyframe for shot in shots for keyframe in shot["keyframes"]])
    half = io.BytesIO()
    Image.open(io.BytesIO(api.get(keyframe["image_url"]).content)).reduce(2).save(half, "JPEG")
    best = api.post("/search", content=half.getvalue()).raise_for_status().json()["items"][0]
    return best["video"]["id"] == video["id"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--library", type=Path, default=LIBRARY_DIRECTORY)
    parser.add_argument("--image-count", type=int, default=200)
    arguments, rng = parser.parse_args(), random.Random(0)
    labels = read_labels(arguments.directory)
    with ServeProcess(arguments.library) as service:
        api = service.api
        videos = index_files(api, [arguments.directory / name for name in labels])
        hits = np.array(
            [
                [
                    item["video"]["filename"] == name
                    for item in api.get_json("/search", q=row["caption"])["items"]
                ]
                for name, row in labels.items()
            ]
        )
        print(
            f"{len(hits)} captions: R@1 {hits[:, 0].mean():.3f}, R@10 {hits.any(axis=1).mean():.3f}"
        )
        sample = rng.sample(list(videos.values()), arguments.image_count)
        top_1_rate = np.mean([is_found_by_image(api, video, rng) for video in sample])
        print(f"{len(sample)} keyframes at half size: their video is first for {top_1_rate:.1%}")


if __name__ == "__main__":
    main()
