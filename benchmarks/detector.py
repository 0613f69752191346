"""Measure a detector's average precision (AP) on COCO images.

Usage: python -m benchmarks.detector IMAGE_DIRECTORY [--detector retinanet]

IMAGE_DIRECTORY contains val2017 images and their instances_val2017.json.
"""

import argparse
from pathlib import Path

from tests.support.coco_evaluation import (
    EVALUATION_SCORE_THRESHOLD,
    TARGET_AVERAGE_PRECISION,
    build_runtime_config,
    compute_average_precision,
    detect_objects,
    load_annotations,
)
from videotovecs.inference.registry import DETECTOR_SPECS, build_default_profile
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image_directory", type=Path)
    parser.add_argument("--detector", choices=list(DETECTOR_SPECS), default="detr")
    arguments, settings = parser.parse_args(), Settings()
    profile = build_default_profile(arguments.detector, settings.retinanet_weights)
    cache, runtime = ModelCache.from_settings(settings), build_runtime_config(settings)
    annotations = load_annotations(arguments.image_directory)
    results = detect_objects(arguments.image_directory, annotations, cache, profile, runtime)
    thresholded_results = [
        result for result in results if result["score"] > profile.score_threshold
    ]
    average_precision = compute_average_precision(annotations, results)
    print(
        f"{profile.id} in {runtime.precision}, on {len(annotations.imgs)} images\n"
        f"AP, scores above {EVALUATION_SCORE_THRESHOLD}: {average_precision:.3f}"
        f" (target {TARGET_AVERAGE_PRECISION})\n"
        f"AP, scores above {profile.score_threshold}:"
        f" {compute_average_precision(annotations, thresholded_results):.3f}"
    )
    raise SystemExit(average_precision < TARGET_AVERAGE_PRECISION)


if __name__ == "__main__":
    main()
