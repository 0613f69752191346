"""The layout of arrays in `bytea` columns: row-major and little-endian."""

from dataclasses import dataclass

import cv2
import numpy as np

from videotovecs.algorithms.types import FloatArray


@dataclass(frozen=True)
class ArrayCodec:
    dtype: str

    def encode(self, rows: FloatArray) -> bytes:
        return rows.astype(self.dtype).tobytes()

    def decode(self, data: bytes, row_count: int) -> FloatArray:
        """Return a float32 array of shape (row_count, dimension)."""
        if row_count == 0:
            return np.zeros((0, 0), np.float32)
        rows = np.frombuffer(data, self.dtype).reshape(row_count, -1)
        if rows.dtype == np.float16:
            # OpenCV converts with the F16C instruction, seven times as fast as NumPy.
            return np.asarray(cv2.multiply(rows, 1.0, dtype=cv2.CV_32F))
        return rows.astype(np.float32, copy=False)


SCENE_CODEC = ArrayCodec("<f2")
DFFM_CODEC = ArrayCodec("<f4")
CODECS_BY_METRIC = {"scene": SCENE_CODEC, "dffm": DFFM_CODEC}
