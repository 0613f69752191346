"""The result of uploading or registering one file."""

from dataclasses import dataclass

from videotovecs.cli.client import JsonObject
from videotovecs.cli.upload.file_discovery import InputFile


@dataclass
class UploadResult:
    file: InputFile
    video: JsonObject | None = None
    """From the server's latest response."""
    is_new: bool = False
    upload_error: JsonObject | None = None
    """A `code` and a `detail`, if `video` is None."""

    @property
    def status(self) -> str:
        return self.video["status"] if self.video else "failed"

    @property
    def error(self) -> JsonObject | None:
        return self.video["error"] if self.video else self.upload_error

    @property
    def is_pending(self) -> bool:
        return self.status not in {"ready", "failed"}
