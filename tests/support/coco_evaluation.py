"""A detector's average precision on COCO images, with the product's pre- and postprocessing."""

import io
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from videotovecs.inference.detectors.coco import CATEGORY_IDS
from videotovecs.inference.detectors.loader import load_detector
from videotovecs.inference.runtime.device import RuntimeConfig, select_device, select_precision

TARGET_AVERAGE_PRECISION = 0.38
EVALUATION_SCORE_THRESHOLD = 0.05
"""AP integrates the whole precision-recall curve, so it needs scores that the product discards."""


def build_runtime_config(settings):
    """Return the device and precision that a worker with `settings` would use."""
    device = select_device(settings.device)
    precision = select_precision(device, settings.precision)
    return RuntimeConfig(device, settings.thread_count, precision)


def load_annotations(image_directory):
    with redirect_stdout(io.StringIO()):
        return COCO(image_directory / "instances_val2017.json")


def detect_objects(image_directory, annotations, cache, profile, runtime):
    """Return the detections above `EVALUATION_SCORE_THRESHOLD`, in COCO's result format."""
    profile = replace(profile, score_threshold=EVALUATION_SCORE_THRESHOLD)
    detector = load_detector(cache, profile, runtime)
    results = []
    for image in annotations.imgs.values():
        with Image.open(image_directory / image["file_name"]) as file:
            (detections,) = detector.detect([np.asarray(file.convert("RGB"))])
        boxes = detections.boxes * np.tile([image["width"], image["height"]], 2)
        boxes[:, 2:] -= boxes[:, :2]
        results += [
            {"image_id": image["id"], "category_id": category_id, "score": score, "bbox": box}
            for category_id, score, box in zip(
                CATEGORY_IDS[detections.classes].tolist(),
                detections.scores.tolist(),
                boxes.tolist(),
                strict=True,
            )
        ]
    return results


def compute_average_precision(annotations, results):
    """Return COCO's AP, averaged over IoU thresholds from 0.5 to 0.95."""
    if not results:
        return 0.0
    with redirect_stdout(io.StringIO()):
        evaluation = COCOeval(annotations, annotations.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0])
