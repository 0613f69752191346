"""The directory of model files. A file is downloaded at its first use, and never again."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from filelock import FileLock

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.exceptions import ModelError, summarize_exception
from videotovecs.inference.registry import WEIGHTS_FILENAME, ModelSpec, list_model_specs
from videotovecs.inference.weights import huggingface, retinanet_checkpoint
from videotovecs.settings import Settings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelCache:
    directory: Path
    retinanet_weights: Path | None = None
    """Replaces torchvision's download: a `.pth` checkpoint, or a converted `.safetensors` file."""

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(settings.cache_dir / "models", settings.retinanet_weights)

    def get_path(self, spec: ModelSpec, filename: str = WEIGHTS_FILENAME) -> Path:
        """Return the path from which the model's file is loaded. It may not exist yet."""
        model_name = (spec.repository or spec.name).rpartition("/")[-1]
        path = self.directory / model_name / spec.revision / filename
        if spec.repository is None and not path.exists():
            checkpoint = self._find_checkpoint(spec)
            if checkpoint and retinanet_checkpoint.is_converted(checkpoint):
                return checkpoint
        return path

    def list_required_files(self, profile: Profile) -> list[Path]:
        """Return the path of every file that `profile` needs, without downloading any."""
        return [
            self.get_path(spec, filename)
            for spec in list_model_specs(profile)
            for filename in spec.filenames
        ]

    def fetch_models(self, profile: Profile) -> None:
        """Download and convert the missing files of `profile`."""
        for spec in list_model_specs(profile):
            for filename in spec.filenames:
                self.fetch_file(spec, filename)

    def fetch_file(self, spec: ModelSpec, filename: str = WEIGHTS_FILENAME) -> Path:
        """Return the path of the model's file, after downloading it if it is missing."""
        path = self.get_path(spec, filename)
        try:
            if not path.exists():
                _write_atomically(path, self._select_writer(spec, filename))
        except OSError as error:
            raise ModelError(
                f"Cannot write {path} ({summarize_exception(error)}). "
                "Set VIDEOTOVECS_CACHE_DIR to a writable directory with 2 GB free."
            ) from error
        return path

    def _select_writer(self, spec: ModelSpec, filename: str) -> Callable[[Path], None]:
        if spec.repository is None:
            return self._select_retinanet_writer(spec)
        if spec.tensor_names and filename == WEIGHTS_FILENAME:
            return partial(
                huggingface.download_tensors, spec.repository, spec.revision, spec.tensor_names
            )
        return partial(huggingface.download_file, spec.repository, spec.revision)

    def _select_retinanet_writer(self, spec: ModelSpec) -> Callable[[Path], None]:
        if checkpoint := self._find_checkpoint(spec):
            return partial(retinanet_checkpoint.convert_checkpoint, checkpoint)
        if spec.revision == retinanet_checkpoint.PUBLISHED_REVISION:
            return retinanet_checkpoint.convert_published_checkpoint
        raise ModelError(
            f"This library needs the RetinaNet weights whose SHA-256 starts with {spec.revision}. "
            "Set VIDEOTOVECS_RETINANET_WEIGHTS to that file."
        )

    def _find_checkpoint(self, spec: ModelSpec) -> Path | None:
        """Return `retinanet_weights` if it has the revision of `spec`."""
        path = self.retinanet_weights
        return (
            path if path and retinanet_checkpoint.compute_revision(path) == spec.revision else None
        )


def _write_atomically(path: Path, write_file: Callable[[Path], None]) -> None:
    """Call `write_file` with a temporary path in one process only, and rename it to `path`."""
    temporary_path = path.with_name(f"{path.name}.partial") / path.name
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f"{path.name}.lock")):
        if path.exists():
            return
        logger.info("Fetching %s", path)
        temporary_path.parent.mkdir(exist_ok=True)
        # When offline, the hub client accepts an existing file even if it is truncated.
        temporary_path.unlink(missing_ok=True)
        write_file(temporary_path)
        temporary_path.replace(path)
        shutil.rmtree(temporary_path.parent)
