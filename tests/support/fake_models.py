"""Deterministic replacements for the models. Similar images get similar features."""

import zlib
from functools import cache

import cv2
import numpy as np

from videotovecs.algorithms.dffm import COCO_CLASSES, CONVPV_DIMENSION, compute_dffm
from videotovecs.algorithms.types import Detections, KeyframeFeatures, l2_normalize
from videotovecs.inference.registry import get_encoder_spec
from videotovecs.services.search.query_encoders import QueryEncoders

THUMBNAIL_SIZE_PX = 8
_THUMBNAIL_VALUE_COUNT = 3 * THUMBNAIL_SIZE_PX**2
_DETECTION_SCORE = 0.9


class FakeImageEncoder:
    def __init__(self, spec):
        self._spec = spec

    def encode(self, images):
        return _project_images(images, self._spec.id, self._spec.dimension)


class FakeTextEncoder:
    """A text's vector depends only on the text and the encoder. It has no relation to images."""

    def __init__(self, spec):
        self._spec = spec

    def encode(self, texts):
        generators = [_create_generator(f"{self._spec.id} {text}") for text in texts]
        return l2_normalize(np.stack([rng.normal(size=self._spec.dimension) for rng in generators]))


class FakeExtractor:
    """It detects one object, which fills the image and whose class depends on the pixels."""

    def __init__(self, profile):
        self._profile, self._image_encoder = profile, FakeImageEncoder(get_encoder_spec(profile))

    def extract(self, images):
        class_logits = _project_images(images, self._profile.id, len(COCO_CLASSES))
        crop_vectors = np.abs(_project_images(images, "convpool", CONVPV_DIMENSION))
        scene_vectors = self._image_encoder.encode(images)
        return [
            build_keyframe_features(int(logits.argmax()), crop_vector, scene_vector)
            for logits, crop_vector, scene_vector in zip(
                class_logits, crop_vectors, scene_vectors, strict=True
            )
        ]

    def run_self_test(self):
        self.extract([np.zeros((THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX, 3), np.uint8)])


class FakeQueryEncoders(QueryEncoders):
    def _load_text_encoder(self, encoder):
        return FakeTextEncoder(encoder)

    def _load_image_encoder(self, encoder):
        return FakeImageEncoder(encoder)


def install_fake_encoders(context):
    context.encoders = FakeQueryEncoders(context.settings)


def build_keyframe_features(class_index, crop_vector, scene_vector):
    """Return the features of a keyframe with one object of `class_index` that fills it."""
    detections = Detections(
        np.array([class_index]), np.float32([_DETECTION_SCORE]), np.float32([[0, 0, 1, 1]])
    )
    return KeyframeFeatures(detections, compute_dffm(detections, crop_vector[None]), scene_vector)


def _project_images(images, seed_text, dimension):
    """Return unit vectors, (len(images), dimension): a random projection of each thumbnail."""
    size = (THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX)
    thumbnails = [cv2.resize(image, size, interpolation=cv2.INTER_AREA).ravel() for image in images]
    pixels = np.float32(thumbnails) - 127.5  # No uint8 value equals it, so no vector is zero.
    return l2_normalize(pixels @ _get_projection(seed_text, dimension))


@cache
def _get_projection(seed_text, dimension):
    shape = (_THUMBNAIL_VALUE_COUNT, dimension)
    return _create_generator(seed_text).standard_normal(shape, dtype=np.float32)


def _create_generator(seed_text):
    return np.random.default_rng(zlib.crc32(seed_text.encode()))
