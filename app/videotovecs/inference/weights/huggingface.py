"""Downloads from the Hugging Face Hub."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy
from huggingface_hub import HfFileSystem, hf_hub_download

from videotovecs.exceptions import ModelError, summarize_exception
from videotovecs.inference.weights.safetensors_header import read_tensor_entries

_READ_AHEAD_BYTES = 4096
"""Small, so that a range request downloads little more than the requested tensor."""


def download_file(repository: str, revision: str, output_path: Path) -> None:
    """Download the repository's file that is named `output_path.name`."""
    with _translate_errors(repository):
        hf_hub_download(
            repository, output_path.name, revision=revision, local_dir=output_path.parent
        )


def download_tensors(
    repository: str, revision: str, tensor_names: Iterable[str], output_path: Path
) -> None:
    """Download the named float32 tensors of the file `output_path.name`, with range requests."""
    tensors = {}
    remote_path = f"{repository}@{revision}/{output_path.name}"
    with (
        _translate_errors(repository),
        HfFileSystem().open(remote_path, "rb", block_size=_READ_AHEAD_BYTES) as file,
    ):
        entries = read_tensor_entries(file)
        for name in tensor_names:
            entry = entries[name]
            file.seek(entry.offset_bytes)
            values = np.frombuffer(file.read(entry.size_bytes), np.float32)
            tensors[name] = values.reshape(entry.shape)
    output_path.write_bytes(safetensors.numpy.save(tensors))


@contextmanager
def _translate_errors(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub client and its transports have no common base exception.
        raise ModelError(
            f"Cannot download {repository} ({summarize_exception(error)}). Connect to the internet "
            "once, or copy the models directory of another machine into VIDEOTOVECS_CACHE_DIR."
        ) from error
