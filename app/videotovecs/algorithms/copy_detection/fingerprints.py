"""A video's fingerprint, a sequence of grayscale thumbnails at a fixed rate, and its format."""

import math
import struct
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 2
SAMPLE_SIZE_PX = 16
"""The width and height of a sample."""
SAMPLE_INTERVAL_S = 0.5
SAMPLES_PER_BLOCK = 120
"""Blocks are compressed independently, so a range can be read without the rest of the video."""

Fingerprint = NDArray[np.uint8]
"""(samples, 16, 16), in display orientation and without bars.

Sample i is centered on the time (i + ½) · SAMPLE_INTERVAL_S.
"""

_HEADER = struct.Struct("<BI")
"""The format version and the sample count."""
_BLOCK_SIZE_DTYPE = "<u2"


def pack_fingerprint(fingerprint: Fingerprint) -> bytes:
    """Serialize `fingerprint` as the header, each block's size in bytes, and the blocks."""
    blocks = [
        _compress_block(fingerprint[start : start + SAMPLES_PER_BLOCK])
        for start in range(0, len(fingerprint), SAMPLES_PER_BLOCK)
    ]
    block_sizes = np.array(list(map(len, blocks)), _BLOCK_SIZE_DTYPE)
    return _HEADER.pack(FORMAT_VERSION, len(fingerprint)) + block_sizes.tobytes() + b"".join(blocks)


def unpack_fingerprint(data: bytes) -> Fingerprint:
    return PackedFingerprint(data)[:]


@dataclass(frozen=True)
class PackedFingerprint:
    """A serialized fingerprint that decompresses only the blocks that a slice needs.

    Data of another format version has length 0, so it matches nothing until it is recomputed.
    """

    data: bytes

    def __len__(self) -> int:
        if self.data[:1] != bytes([FORMAT_VERSION]):
            return 0
        _version, sample_count = _HEADER.unpack_from(self.data)
        return int(sample_count)

    def __getitem__(self, sample_range: slice) -> Fingerprint:
        start, stop, _step = sample_range.indices(len(self))
        if start >= stop:
            return np.zeros((0, SAMPLE_SIZE_PX, SAMPLE_SIZE_PX), np.uint8)
        block_count = math.ceil(len(self) / SAMPLES_PER_BLOCK)
        block_sizes = np.frombuffer(self.data, _BLOCK_SIZE_DTYPE, block_count, _HEADER.size)
        byte_offsets = np.cumsum([_HEADER.size + block_sizes.nbytes, *block_sizes.tolist()])
        blocks = [
            _decompress_block(self.data[byte_offsets[index] : byte_offsets[index + 1]])
            for index in range(start // SAMPLES_PER_BLOCK, (stop - 1) // SAMPLES_PER_BLOCK + 1)
        ]
        return np.concatenate(blocks)[start % SAMPLES_PER_BLOCK :][: stop - start]


def _compress_block(samples: Fingerprint) -> bytes:
    """Delta-encode `samples` along the time axis, modulo 256, and deflate the result."""
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    deltas = np.diff(samples, axis=0, prepend=np.uint8(0))
    return compressor.compress(deltas.tobytes()) + compressor.flush()


def _decompress_block(block: bytes) -> Fingerprint:
    deltas = np.frombuffer(zlib.decompress(block), np.uint8)
    return deltas.reshape(-1, SAMPLE_SIZE_PX, SAMPLE_SIZE_PX).cumsum(axis=0, dtype=np.uint8)
