"""Subtracts an encoder's mean embedding, which removes the component common to all inputs.

The means are constants, measured on web video, so distances do not change as a library grows.
"""

from functools import cache
from pathlib import Path

import numpy as np

from videotovecs.algorithms.types import FloatArray, l2_normalize
from videotovecs.inference.registry import EncoderSpec


def center_image_embeddings(vectors: FloatArray, spec: EncoderSpec) -> FloatArray:
    """Return unit vectors with the shape of `vectors`, which is (..., spec.dimension)."""
    return l2_normalize(vectors - _load_mean(spec.image_mean_path))


def center_text_embeddings(vectors: FloatArray, spec: EncoderSpec) -> FloatArray:
    """Return unit vectors with the shape of `vectors`, which is (..., spec.dimension)."""
    return l2_normalize(vectors - _load_mean(spec.text_mean_path))


@cache
def _load_mean(path: Path) -> FloatArray:
    return np.loadtxt(path, dtype=np.float32)
