"""RetinaNet's PyTorch checkpoint: its revision, its download, and its conversion to safetensors.

The image build runs this module without the product's other dependencies.
"""

import argparse
import hashlib
import importlib
from pathlib import Path
from types import ModuleType

import safetensors
import safetensors.numpy

from videotovecs.exceptions import ModelError, summarize_exception

PUBLISHED_REVISION = "5905b1c5"
PUBLISHED_URL = (
    f"https://download.pytorch.org/models/retinanet_resnet50_fpn_v2_coco-{PUBLISHED_REVISION}.pth"
)
_REVISION_LENGTH = 8
"""Hexadecimal digits of the SHA-256, as in torchvision's filenames."""
_SOURCE_HASH_KEY = "source_sha256"
"""The metadata key under which a converted file stores its checkpoint's hash."""


def is_converted(path: Path) -> bool:
    return path.suffix == ".safetensors"


def compute_revision(path: Path) -> str:
    """Return a prefix of the file's SHA-256, or of its source's if it is a converted file."""
    try:
        return (_read_source_hash(path) or _compute_sha256(path))[:_REVISION_LENGTH]
    except (OSError, safetensors.SafetensorError) as error:
        raise ModelError(
            f"Cannot read the RetinaNet weights {path} ({summarize_exception(error)}). "
            "Specify a .pth file from torchvision, or a converted .safetensors file."
        ) from error


def convert_checkpoint(checkpoint_path: Path, output_path: Path) -> None:
    """Write a PyTorch state dict as safetensors, without executing code from the pickle."""
    torch = _import_torch()
    try:
        state_dict = torch.load(checkpoint_path, map_location="cpu", weights_only=True)
        tensors = {name: tensor.float().contiguous().numpy() for name, tensor in state_dict.items()}
    except Exception as error:  # Unpickling a file of another format can raise any exception.
        raise ModelError(
            f"{checkpoint_path} is not a PyTorch state dict ({type(error).__name__}). "
            "Specify a file saved from the state_dict() of torchvision's retinanet_resnet50_fpn_v2."
        ) from error
    metadata = {_SOURCE_HASH_KEY: _compute_sha256(checkpoint_path)}
    output_path.write_bytes(safetensors.numpy.save(tensors, metadata))


def convert_published_checkpoint(output_path: Path) -> None:
    """Download torchvision's checkpoint next to `output_path`, verify its hash, and convert it."""
    checkpoint_path = output_path.with_suffix(".pth")
    torch = _import_torch()
    try:
        torch.hub.download_url_to_file(PUBLISHED_URL, str(checkpoint_path), PUBLISHED_REVISION)
    except (OSError, RuntimeError) as error:
        raise ModelError(
            f"Cannot download {PUBLISHED_URL} ({summarize_exception(error)}). "
            "Try again, or download it separately and set VIDEOTOVECS_RETINANET_WEIGHTS to it."
        ) from error
    convert_checkpoint(checkpoint_path, output_path)


def _read_source_hash(path: Path) -> str | None:
    if not is_converted(path):
        return None
    with safetensors.safe_open(path, "numpy") as file:
        return (file.metadata() or {}).get(_SOURCE_HASH_KEY)


def _compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _import_torch() -> ModuleType:
    try:
        return importlib.import_module("torch")
    except ImportError as error:
        raise ModelError(
            "Converting RetinaNet's weights needs PyTorch. Install videotovecs[convert], "
            "or set VIDEOTOVECS_RETINANET_WEIGHTS to a converted .safetensors file."
        ) from error


def main() -> None:
    """Entry point for the image build, which converts these weights and fetches no others."""
    parser = argparse.ArgumentParser(description="Convert RetinaNet's weights to safetensors.")
    parser.add_argument("output_path", type=Path)
    parser.add_argument("--source", type=Path, help="a .pth file (default: torchvision's download)")
    arguments = parser.parse_args()
    try:
        if arguments.source:
            convert_checkpoint(arguments.source, arguments.output_path)
        else:
            convert_published_checkpoint(arguments.output_path)
    except ModelError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
