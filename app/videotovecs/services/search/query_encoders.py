"""The encoders for queries and for genre and label names. Each loads on the CPU at first use."""

import threading
from functools import lru_cache
from typing import TYPE_CHECKING

from videotovecs.algorithms.types import FloatArray, RgbImage, l2_normalize
from videotovecs.algorithms.zero_shot import build_prompts
from videotovecs.inference.encoders.embedding_centering import center_text_embeddings
from videotovecs.inference.registry import EncoderSpec
from videotovecs.settings import Settings

if TYPE_CHECKING:  # ONNX Runtime is slow to import, and many processes never need it.
    from videotovecs.inference.encoders.image_encoder import ImageEncoder
    from videotovecs.inference.encoders.text_encoder import TextEncoder
    from videotovecs.inference.runtime.device import RuntimeConfig
    from videotovecs.inference.weights.cache import ModelCache

_NAME_CACHE_SIZE = 2048
_QUERY_CACHE_SIZE = 256
_MAX_LOADED_ENCODERS = 2
"""The active profile's, and the pending profile's."""


class QueryEncoders:
    """Each method returns one vector of shape (encoder.dimension,)."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # One run at a time: that bounds memory, and each run uses all cores.
        self._text_lock, self._image_lock = threading.Lock(), threading.Lock()
        self._get_text_encoder = lru_cache(_MAX_LOADED_ENCODERS)(self._load_text_encoder)
        self._get_image_encoder = lru_cache(_MAX_LOADED_ENCODERS)(self._load_image_encoder)
        self.encode_name = lru_cache(max(_NAME_CACHE_SIZE, settings.max_genres))(self._encode_name)
        self.encode_query = lru_cache(_QUERY_CACHE_SIZE)(self._encode_query)

    def encode_image(self, encoder: EncoderSpec, image: RgbImage) -> FloatArray:
        with self._image_lock:
            vector: FloatArray = self._get_image_encoder(encoder).encode([image])[0]
            return vector

    def _encode_query(self, encoder: EncoderSpec, text: str) -> FloatArray:
        return center_text_embeddings(self._encode_texts(encoder, [text])[0], encoder)

    def _encode_name(self, encoder: EncoderSpec, name: str, description: str | None) -> FloatArray:
        return l2_normalize(
            self._encode_texts(encoder, build_prompts(name, description)).mean(axis=0)
        )

    def _encode_texts(self, encoder: EncoderSpec, texts: list[str]) -> FloatArray:
        with self._text_lock:
            return self._get_text_encoder(encoder).encode(texts)

    def _load_text_encoder(self, encoder: EncoderSpec) -> "TextEncoder":
        from videotovecs.inference.encoders.text_encoder import TextEncoder

        return TextEncoder(self._open_model_cache(), encoder, self._build_runtime_config())

    def _load_image_encoder(self, encoder: EncoderSpec) -> "ImageEncoder":
        from videotovecs.inference.encoders.image_encoder import ImageEncoder

        return ImageEncoder(self._open_model_cache(), encoder, self._build_runtime_config())

    def _open_model_cache(self) -> "ModelCache":
        from videotovecs.inference.weights.cache import ModelCache

        return ModelCache.from_settings(self._settings)

    def _build_runtime_config(self) -> "RuntimeConfig":
        from videotovecs.inference.runtime.device import RuntimeConfig, select_precision

        precision = select_precision("cpu", self._settings.precision)
        return RuntimeConfig("cpu", self._settings.thread_count, precision)
