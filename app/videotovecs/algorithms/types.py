"""Array types and the per-keyframe features that the models produce."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float32]
BoolArray = NDArray[np.bool_]
IndexArray = NDArray[np.intp]
RgbImage = NDArray[np.uint8]
"""(height, width, 3)"""

MIN_NORM = 1e-12
"""Lower bound for a norm that is used as a divisor, so that a zero vector does not give NaN."""


@dataclass(frozen=True)
class Detections:
    """The n objects detected in one image, in descending order of score."""

    classes: NDArray[np.int64]
    """(n,) indexes into the 80 COCO classes."""
    scores: FloatArray
    """(n,) confidence scores, from 0 to 1."""
    boxes: FloatArray
    """(n, 4) as x0, y0, x1, y1, in fractions of the image's width and height."""

    def __post_init__(self) -> None:
        object_count = len(self.classes)
        if self.scores.shape != (object_count,) or self.boxes.shape != (object_count, 4):
            raise ValueError(
                f"For {object_count} classes, scores must have shape ({object_count},) and boxes "
                f"({object_count}, 4), but they have {self.scores.shape} and {self.boxes.shape}."
            )


@dataclass(frozen=True)
class KeyframeFeatures:
    detections: Detections
    dffm: FloatArray
    """(368,) OV, SV, BV and ConvPV."""
    scene: FloatArray
    """(d,) the scene vector, centered and L2-normalized. The encoder determines d."""


def l2_normalize(vectors: FloatArray) -> FloatArray:
    """Scale `vectors`, (..., d), to norm 1 along the last axis. A zero vector stays zero."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(norms, MIN_NORM), dtype=np.float32)
