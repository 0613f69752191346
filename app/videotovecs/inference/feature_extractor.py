"""Computes the features of keyframes: detections, DFFM and scene vector."""

from collections.abc import Sequence

import numpy as np

from videotovecs.algorithms.dffm import compute_dffm
from videotovecs.algorithms.feature_profile import Profile
from videotovecs.algorithms.types import Detections, FloatArray, KeyframeFeatures, RgbImage
from videotovecs.inference.detectors.loader import load_detector
from videotovecs.inference.encoders.convpool import ConvPoolEncoder
from videotovecs.inference.encoders.image_encoder import ImageEncoder
from videotovecs.inference.preprocessing import crop_box
from videotovecs.inference.registry import get_encoder_spec
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.weights.cache import ModelCache

_SELF_TEST_SHAPE = (360, 640, 3)
"""A 16:9 frame, so that the self-test prepares the most common input shape."""
_MID_GRAY = 128


class FeatureExtractor:
    """The models of one profile. Extractors share the sessions of the models they have in common.

    Callers use only `extract` and `run_self_test`, so any object with those can replace it.
    """

    def __init__(self, cache: ModelCache, profile: Profile, runtime: RuntimeConfig) -> None:
        self._detector = load_detector(cache, profile, runtime)
        self._convpool = ConvPoolEncoder(cache, profile, runtime)
        self._image_encoder = ImageEncoder(cache, get_encoder_spec(profile), runtime)

    def extract(self, images: Sequence[RgbImage]) -> list[KeyframeFeatures]:
        """`images` may differ in size. An image's features do not depend on the other images."""
        if not images:
            return []
        detections_per_image = self._detector.detect(images)
        return [
            KeyframeFeatures(detections, compute_dffm(detections, crop_vectors), scene_vector)
            for detections, crop_vectors, scene_vector in zip(
                detections_per_image,
                self._encode_crops(images, detections_per_image),
                self._image_encoder.encode(images),
                strict=True,
            )
        ]

    def run_self_test(self) -> None:
        """Run every model on a valid input, so that an exception indicates a runtime fault."""
        image = np.full(_SELF_TEST_SHAPE, _MID_GRAY, np.uint8)
        self.extract([image])
        self._convpool.encode([image])  # `extract` skips ConvPool when there are no detections.

    def _encode_crops(
        self, images: Sequence[RgbImage], detections_per_image: list[Detections]
    ) -> list[FloatArray]:
        """Return shape (object_count, 128) for each image. All images' crops share batches."""
        crops = [
            crop_box(image, box)
            for image, detections in zip(images, detections_per_image, strict=True)
            for box in detections.boxes
        ]
        end_indexes = np.cumsum([len(detections.boxes) for detections in detections_per_image])
        return np.split(self._convpool.encode(crops), end_indexes[:-1])
