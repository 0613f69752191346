"""Maps COCO's 91 category ids, which both detectors predict, to the 80 class indexes."""

import numpy as np
from numpy.typing import NDArray

from videotovecs.algorithms.types import Detections, FloatArray

CATEGORY_ID_COUNT = 91
_UNANNOTATED_CATEGORY_IDS = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
CATEGORY_IDS = np.setdiff1d(np.arange(CATEGORY_ID_COUNT), _UNANNOTATED_CATEGORY_IDS)
"""Shape (80,): the category id of each class index."""


def build_detections(
    category_ids: NDArray[np.intp], scores: FloatArray, boxes: FloatArray
) -> Detections:
    """Drop unannotated categories, sort by descending score, and clip `boxes` to 0..1."""
    order = np.argsort(-scores, kind="stable")
    order = order[np.isin(category_ids[order], CATEGORY_IDS)]
    return Detections(
        classes=np.searchsorted(CATEGORY_IDS, category_ids[order]).astype(np.int64),
        scores=scores[order].astype(np.float32),
        boxes=boxes[order].clip(0, 1).astype(np.float32),
    )
