import math

import numpy as np
import pytest

from videotovecs.algorithms.dffm import COCO_CLASSES
from videotovecs.inference.detectors.coco import build_detections
from videotovecs.inference.detectors.retinanet import decode_boxes, suppress_non_maxima
from videotovecs.inference.preprocessing import crop_box


def test_category_ids_map_to_classes_by_descending_score_without_unannotated_ids():
    category_ids, scores = np.array([1, 12, 13, 90]), np.float32([0.7, 0.99, 0.8, 0.9])

    detections = build_detections(category_ids, scores, np.float32([[-0.1, 0.5, 1.2, 1]] * 4))

    names = [COCO_CLASSES[index] for index in detections.classes]
    assert names == ["toothbrush", "stop sign", "person"]
    assert detections.boxes[0].tolist() == [0, 0.5, 1, 1]


def test_deltas_translate_and_scale_an_anchor():
    boxes = decode_boxes(np.float32([[100, 50, 20, 10]]), np.float32([[0.5, -1, math.log(2), 0]]))

    np.testing.assert_allclose(boxes, [[90, 35, 130, 45]], rtol=1e-6)


def test_a_box_is_suppressed_only_by_a_higher_score_in_its_category():
    left, shifted, right = [0, 0, 0.4, 1], [0.05, 0, 0.45, 1], [0.5, 0, 1, 1]
    boxes, scores = np.float32([left, shifted, left, right]), np.float32([0.8, 0.9, 0.6, 0.7])

    assert suppress_non_maxima(boxes, scores, np.array([1, 1, 2, 1])).tolist() == [1, 3, 2]


def test_suppression_accepts_zero_boxes():
    assert len(suppress_non_maxima(np.zeros((0, 4), np.float32), np.float32([]), np.int64([]))) == 0


@pytest.mark.parametrize(
    ("box", "expected"),
    [([0.25, 0.5, 0.6, 1], [[5, 6]]), ([1, 1, 1, 1], [[7]]), ([0, 0, 0, 0], [[0]])],
)
def test_a_crop_contains_the_pixels_that_its_box_overlaps(box, expected):
    image = np.arange(8, dtype=np.uint8).reshape(2, 4, 1).repeat(3, axis=2)

    assert crop_box(image, np.float32(box))[..., 0].tolist() == expected
