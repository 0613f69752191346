"""Reads the byte ranges of a safetensors file's tensors, which `safetensors` does not expose."""

import json
from dataclasses import dataclass
from typing import IO

_LENGTH_PREFIX_BYTES = 8
"""The file starts with the size of its JSON header, as a little-endian uint64."""
_MAX_HEADER_BYTES = 16 * 1024**2
"""A larger value means that the file has another format."""


@dataclass(frozen=True)
class TensorEntry:
    dtype: str
    shape: tuple[int, ...]
    offset_bytes: int
    """From the start of the file."""
    size_bytes: int


def read_tensor_entries(file: IO[bytes]) -> dict[str, TensorEntry]:
    """Parse the header only. Raises `ValueError` if `file` has another format."""
    header_bytes = int.from_bytes(file.read(_LENGTH_PREFIX_BYTES), "little")
    if header_bytes > _MAX_HEADER_BYTES:
        raise ValueError("not a safetensors file")
    header = json.loads(file.read(header_bytes))
    header.pop("__metadata__", None)
    data_offset = _LENGTH_PREFIX_BYTES + header_bytes
    entries = {}
    for name, fields in header.items():
        start, end = fields["data_offsets"]
        entries[name] = TensorEntry(
            fields["dtype"], tuple(fields["shape"]), data_offset + start, end - start
        )
    return entries
