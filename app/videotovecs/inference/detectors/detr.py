"""DETR, which predicts a box and category probabilities for each of 100 object queries."""

from collections.abc import Sequence

import numpy as np
from PIL.Image import Resampling

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.algorithms.types import Detections, FloatArray, RgbImage
from videotovecs.inference.detectors.coco import build_detections
from videotovecs.inference.preprocessing import (
    ImageSize,
    get_image_size,
    map_size_groups,
    resize_images,
    scale_to_short_side,
)
from videotovecs.inference.runtime.session import ModelSession

_BACKBONE_STRIDE_PX = 32


class DetrDetector:
    def __init__(self, session: ModelSession, profile: Profile, batch_size: int) -> None:
        self._session = session
        self._profile = profile
        self._batch_size = batch_size

    def detect(self, images: Sequence[RgbImage]) -> list[Detections]:
        return map_size_groups(images, self.compute_input_size, self._detect_group)

    def compute_input_size(self, image: RgbImage) -> ImageSize:
        """Round each side to a multiple of the stride, which limits the number of input shapes."""
        size = scale_to_short_side(get_image_size(image), self._profile.detector_size)
        return ImageSize(
            *(max(round(side / _BACKBONE_STRIDE_PX), 1) * _BACKBONE_STRIDE_PX for side in size)
        )

    def _detect_group(self, images: list[RgbImage], input_size: ImageSize) -> list[Detections]:
        pixels = resize_images(images, input_size, Resampling.BILINEAR)
        probabilities, boxes = self._session.run(pixels, self._batch_size)
        return [self._decode_output(*output) for output in zip(probabilities, boxes, strict=True)]

    def _decode_output(self, probabilities: FloatArray, boxes: FloatArray) -> Detections:
        """`probabilities` has shape (100, 91), and `boxes` (100, 4), as center and size."""
        is_kept = probabilities.max(axis=1) > self._profile.score_threshold
        probabilities = probabilities[is_kept]
        centers, sizes = boxes[is_kept, :2], boxes[is_kept, 2:]
        corners = np.hstack([centers - sizes / 2, centers + sizes / 2], dtype=np.float32)
        return build_detections(probabilities.argmax(axis=1), probabilities.max(axis=1), corners)
