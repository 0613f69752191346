"""Related videos among labeled clips, through the API: P@10 of both metrics.

Usage: python -m benchmarks.retrieval_quality DIRECTORY [--clip-count N]

DIRECTORY holds the clips and a labels.csv with the columns file, genre and group. A result is
relevant when it has the query's genre; the query's own group is excluded. The library is cached
between runs, and the features that other benchmarks need are written beside it.
"""

import argparse
import csv
import io
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.measurement import CACHE_DIRECTORY, FEATURES_PATH
from tests.support.service_harness import ServeProcess

LIBRARY_DIRECTORY = CACHE_DIRECTORY / "retrieval"
RESULT_COUNT = 10
REQUESTED_COUNT = 30
"""Enough to leave `RESULT_COUNT` after the query's group is excluded."""


def read_labels(directory):
    with (directory / "labels.csv").open(encoding="utf-8") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def index_files(api, paths):
    """Return each file's video, by file name."""
    videos = {path.name: api.upload_video(path, wait=0).raise_for_status().json() for path in paths}
    return {name: api.wait_for_video(video) for name, video in videos.items()}


def export_features(api, videos, path):
    archives = [
        np.load(io.BytesIO(api.get(f"/videos/{video['id']}/features?format=npz").content))
        for video in videos.values()
    ]
    dffm_blocks = ("ov", "sv", "bv", "convpv")
    np.savez(
        path,
        files=list(videos),
        counts=[len(arrays["time_s"]) for arrays in archives],
        scene=np.concatenate([arrays["scene"] for arrays in archives]),
        dffm=np.concatenate(
            [np.hstack([arrays[key] for key in dffm_blocks]) for arrays in archives]
        ),
        time_s=np.concatenate([arrays["time_s"] for arrays in archives]),
    )


def report_precision(api, videos, labels, metric):
    precisions, occurrences = [], Counter()
    for name, video in videos.items():
        response = api.get_json(
            f"/videos/{video['id']}/similar", metric=metric, limit=REQUESTED_COUNT
        )
        rows = [labels[item["video"]["filename"]] for item in response["items"]]
        top_rows = [row for row in rows if row["group"] != labels[name]["group"]][:RESULT_COUNT]
        precisions.append(np.mean([row["genre"] == labels[name]["genre"] for row in top_rows]))
        occurrences.update(row["file"] for row in top_rows)
    print(
        f"{metric}: P@10 {np.mean(precisions):.3f}; one video is in {max(occurrences.values())} "
        f"lists, and {1 - len(occurrences) / len(videos):.0%} are in none"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--library", type=Path, default=LIBRARY_DIRECTORY)
    parser.add_argument("--features", type=Path, default=FEATURES_PATH)
    parser.add_argument("--clip-count", type=int, help="Index only the first clips.")
    arguments = parser.parse_args()
    labels = read_labels(arguments.directory)
    paths = [arguments.directory / name for name in islice(labels, arguments.clip_count)]
    with ServeProcess(arguments.library) as service:
        videos = index_files(service.api, paths)
        export_features(service.api, videos, arguments.features)
        print(f"{len(videos)} videos, {np.load(arguments.features)['counts'].sum()} keyframes")
        for metric in ("scene", "dffm"):
            report_precision(service.api, videos, labels, metric)


if __name__ == "__main__":
    main()
