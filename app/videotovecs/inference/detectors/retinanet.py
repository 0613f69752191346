"""RetinaNet's postprocessing: anchors, box decoding and per-class non-maximum suppression.

The graph resizes and pads the image, and returns only the top anchors of each pyramid level.
The constants are those of torchvision's `retinanet_resnet50_fpn_v2`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.algorithms.types import Detections, FloatArray, RgbImage
from videotovecs.inference.detectors.coco import build_detections
from videotovecs.inference.preprocessing import (
    ImageSize,
    get_image_size,
    map_size_groups,
    scale_to_short_side,
)
from videotovecs.inference.runtime.session import ModelSession

MAX_CANDIDATES_PER_LEVEL = 1000
_PYRAMID_LEVELS = range(3, 8)
"""P3 to P7. Level n has a stride of 2**n pixels."""
_SIZE_DIVISOR_PX = 32
"""The padded input's sides are multiples of it."""
_ANCHOR_SIDE_STRIDES = 4
"""The side of a level's smallest square anchor, in strides of that level."""
_ANCHOR_SCALE_COUNT = 3
"""The scales are 2**0, 2**(1/3) and 2**(2/3)."""
_ANCHOR_ASPECT_RATIOS = np.array([0.5, 1.0, 2.0])
"""Height divided by width."""
_NMS_IOU_THRESHOLD = 0.5
_MAX_DETECTION_COUNT = 300
_MAX_LOG_SCALE = math.log(1000 / 16)
"""Limits the predicted scale of a box relative to its anchor, so that `exp` cannot overflow."""

IntArray = NDArray[np.int64]


class _GraphOutput(NamedTuple):
    """The top k anchors of one image."""

    logits: FloatArray
    """Shape (k, 91)."""
    deltas: FloatArray
    """Shape (k, 4)."""
    level_indexes: IntArray
    """Shape (k,): indexes into `_PYRAMID_LEVELS`."""
    anchor_indexes: IntArray
    """Shape (k,): each anchor's index within its level."""


class RetinaNetDetector:
    def __init__(self, session: ModelSession, profile: Profile, batch_size: int) -> None:
        self._session = session
        self._profile = profile
        self._batch_size = batch_size

    def detect(self, images: Sequence[RgbImage]) -> list[Detections]:
        return map_size_groups(images, get_image_size, self._detect_group)

    def _detect_group(self, images: list[RgbImage], image_size: ImageSize) -> list[Detections]:
        size = np.array(scale_to_short_side(image_size, self._profile.detector_size), np.int64)
        padded_size = size + -size % _SIZE_DIVISOR_PX
        outputs = self._session.run(
            np.stack(images), self._batch_size, size=size, padded_size=padded_size
        )
        return [
            self._decode_output(_GraphOutput(*output), size, padded_size)
            for output in zip(*outputs, strict=True)
        ]

    def _decode_output(
        self, output: _GraphOutput, size: IntArray, padded_size: IntArray
    ) -> Detections:
        """`size` and `padded_size` are the input's height and width, before and after padding."""
        rows, category_ids = _select_candidates(output, self._profile.score_threshold)
        scores = expit(output.logits[rows, category_ids])
        anchors = compute_anchors(
            output.level_indexes[rows], output.anchor_indexes[rows], padded_size
        )
        boxes = decode_boxes(anchors, output.deltas[rows])
        boxes = (boxes / np.tile(size[::-1], 2)).clip(0, 1).astype(np.float32)
        kept_indexes = suppress_non_maxima(boxes, scores, category_ids)[:_MAX_DETECTION_COUNT]
        return build_detections(
            category_ids[kept_indexes], scores[kept_indexes], boxes[kept_indexes]
        )


def compute_anchors(
    level_indexes: IntArray, anchor_indexes: IntArray, padded_size: IntArray
) -> FloatArray:
    """Return shape (n, 4): center and size, in pixels. `padded_size` is (height, width).

    Within a level, anchors are ordered by row, column, aspect ratio and scale.
    """
    strides = 2 ** (level_indexes[:, None] + _PYRAMID_LEVELS.start)
    padded_size_xy = padded_size[::-1]
    grid_sizes_xy = np.ceil(padded_size_xy / strides).astype(np.int64)
    anchors_per_cell = len(_ANCHOR_ASPECT_RATIOS) * _ANCHOR_SCALE_COUNT
    cell_indexes, shape_indexes = np.divmod(anchor_indexes, anchors_per_cell)
    rows, columns = np.divmod(cell_indexes, grid_sizes_xy[:, 0])
    ratio_indexes, scale_indexes = np.divmod(shape_indexes, _ANCHOR_SCALE_COUNT)
    centers = np.stack([columns, rows], axis=1) * (padded_size_xy // grid_sizes_xy)
    scales = 2 ** (scale_indexes[:, None] / _ANCHOR_SCALE_COUNT)
    sides = np.floor(_ANCHOR_SIDE_STRIDES * strides * scales)
    height_factors = np.sqrt(_ANCHOR_ASPECT_RATIOS[ratio_indexes])
    sizes = 2 * np.round(sides * np.stack([1 / height_factors, height_factors], axis=1) / 2)
    return np.hstack([centers, sizes], dtype=np.float32)


def decode_boxes(anchors: FloatArray, deltas: FloatArray) -> FloatArray:
    """Translate and scale (n, 4) `anchors` by (n, 4) `deltas`, and return x0, y0, x1, y1."""
    centers = anchors[:, :2] + deltas[:, :2] * anchors[:, 2:]
    sizes = anchors[:, 2:] * np.exp(np.minimum(deltas[:, 2:], _MAX_LOG_SCALE))
    return np.hstack([centers - sizes / 2, centers + sizes / 2], dtype=np.float32)


def suppress_non_maxima(boxes: FloatArray, scores: FloatArray, category_ids: IntArray) -> IntArray:
    """Return the indexes of the boxes that per-category NMS keeps, by descending score."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    rectangles = np.hstack([boxes[:, :2], sizes]).tolist()
    # A box of zero area overlaps nothing, but OpenCV gives any two of them an IoU of 1.
    is_kept = sizes.prod(axis=1) == 0
    nms_scores = np.where(is_kept, 0, scores).tolist()
    nms_indexes = cv2.dnn.NMSBoxesBatched(
        rectangles, nms_scores, category_ids.tolist(), 0, _NMS_IOU_THRESHOLD
    )
    is_kept[list(nms_indexes)] = True
    order = np.argsort(-scores, kind="stable")
    return order.compress(is_kept[order])


def _select_candidates(output: _GraphOutput, score_threshold: float) -> tuple[IntArray, IntArray]:
    """Return the rows and category ids of each level's top scores above `score_threshold`."""
    rows, category_ids = np.nonzero(output.logits > logit(score_threshold))
    order = np.argsort(-output.logits[rows, category_ids], kind="stable")
    sorted_level_indexes = output.level_indexes[rows[order]]
    selected = np.concatenate(
        [
            order[sorted_level_indexes == level_index][:MAX_CANDIDATES_PER_LEVEL]
            for level_index in range(len(_PYRAMID_LEVELS))
        ]
    )
    return rows[selected], category_ids[selected]
