"""The image encoder, which computes the scene vectors of keyframes and query images."""

from collections.abc import Sequence

import numpy as np

from videotovecs.algorithms.types import FloatArray, RgbImage, l2_normalize
from videotovecs.inference.encoders.embedding_centering import center_image_embeddings
from videotovecs.inference.preprocessing import ImageSize, resize_images
from videotovecs.inference.registry import EncoderSpec
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.runtime.session import open_session
from videotovecs.inference.weights.cache import ModelCache


class ImageEncoder:
    def __init__(self, cache: ModelCache, spec: EncoderSpec, runtime: RuntimeConfig) -> None:
        self._spec = spec
        self._session = open_session(spec.image_graph, cache.fetch_file(spec), runtime)
        self._batch_size = runtime.batch_size

    def encode(self, images: Sequence[RgbImage]) -> FloatArray:
        """Return centered unit vectors of shape (n, spec.dimension)."""
        return center_image_embeddings(self.encode_uncentered(images), self._spec)

    def encode_uncentered(self, images: Sequence[RgbImage]) -> FloatArray:
        """Return unit vectors of shape (n, spec.dimension), without subtracting the mean."""
        if not images:
            return np.zeros((0, self._spec.dimension), dtype=np.float32)
        size = ImageSize(self._spec.image_size_px, self._spec.image_size_px)
        pixels = resize_images(images, size, self._spec.resampling)
        [embeddings] = self._session.run(pixels, self._batch_size)
        return l2_normalize(embeddings)
