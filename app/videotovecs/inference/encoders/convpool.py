"""The paper's ConvPool: conv, conv, max-pool, conv, conv, average-pool on each object's crop."""

from collections.abc import Sequence

import numpy as np

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.algorithms.types import FloatArray, RgbImage
from videotovecs.inference.preprocessing import ImageSize, resize_images
from videotovecs.inference.registry import get_convpool_spec
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.runtime.session import open_session
from videotovecs.inference.weights.cache import ModelCache


class ConvPoolEncoder:
    def __init__(self, cache: ModelCache, profile: Profile, runtime: RuntimeConfig) -> None:
        self._spec = get_convpool_spec(profile)
        self._session = open_session(self._spec.graph, cache.fetch_file(self._spec), runtime)
        self._input_size = ImageSize(profile.crop_size, profile.crop_size)
        self._batch_size = runtime.crop_batch_size

    def encode(self, crops: Sequence[RgbImage]) -> FloatArray:
        """Return vectors of shape (n, spec.dimension)."""
        if not crops:
            return np.zeros((0, self._spec.dimension), dtype=np.float32)
        pixels = resize_images(crops, self._input_size, self._spec.resampling)
        [vectors] = self._session.run(pixels, self._batch_size)
        return vectors
