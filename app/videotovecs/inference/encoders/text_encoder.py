"""The text encoder, for search queries and for genre and label names."""

import string
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from videotovecs.algorithms.types import FloatArray, l2_normalize
from videotovecs.inference.registry import TOKENIZER_FILENAME, EncoderSpec
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.runtime.session import open_session
from videotovecs.inference.weights.cache import ModelCache

# tokenizer.json removes most punctuation, but keeps the / < > that SigLIP's tokenizer removes.
_DELETE_PUNCTUATION = str.maketrans("", "", string.punctuation)


class TextEncoder:
    """Thread-safe."""

    def __init__(self, cache: ModelCache, spec: EncoderSpec, runtime: RuntimeConfig) -> None:
        self._dimension = spec.dimension
        self._session = open_session(spec.text_graph, cache.fetch_file(spec), runtime)
        self._batch_size = runtime.batch_size
        self._tokenizer = Tokenizer.from_file(str(cache.fetch_file(spec, TOKENIZER_FILENAME)))
        self._tokenizer.enable_truncation(spec.token_count)
        self._tokenizer.enable_padding(
            length=spec.token_count,
            pad_id=self._tokenizer.token_to_id(spec.padding_token),
            pad_token=spec.padding_token,
        )

    def encode(self, texts: Sequence[str]) -> FloatArray:
        """Return uncentered unit vectors of shape (n, spec.dimension)."""
        if not texts:
            return np.zeros((0, self._dimension), dtype=np.float32)
        [embeddings] = self._session.run(self.tokenize(texts), self._batch_size)
        return l2_normalize(embeddings)

    def tokenize(self, texts: Sequence[str]) -> NDArray[np.int64]:
        """Return token ids of shape (n, spec.token_count). Longer texts are truncated."""
        token_ids = [self._tokenizer.encode(_normalize_text(text)).ids for text in texts]
        return np.array(token_ids, dtype=np.int64)


def _normalize_text(text: str) -> str:
    # JSON strings can contain lone surrogates, which the tokenizer rejects.
    return text.encode(errors="ignore").decode().lower().translate(_DELETE_PUNCTUATION)
